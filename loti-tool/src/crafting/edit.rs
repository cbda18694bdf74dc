//! Gives one field of a datagram another value, by that field's path in our JSON.

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::craft::Keyring;
use loti_core::inspect::{Checker, LOTI, Origin};
use loti_core::json::{Json, Labels, Sealer, Sealing, read_line, write_line};
use loti_core::random::Random;
use loti_core::text::parse_number;
use loti_core::wire::Kind;
use serde_json::{Value, json};

use super::{Fields, Maker};
use crate::environment::SEEDED_TIME;

pub struct Edit {
    /// As a JSON pointer.
    place: String,
    value: String,
    sealer: Sealer,
}

/// An edited datagram.
pub struct Edited {
    pub payload: Vec<u8>,
    /// Why a record could not be signed again.
    pub unsigned: Option<String>,
}

fn pointer<'a>(steps: impl Iterator<Item = &'a str>) -> String {
    steps.flat_map(|step| ["/", step]).collect()
}

impl Edit {
    /// `assignment` is such as `lower[0].timestamp=2020-01-01T00:00:00Z`. It must fit some type of datagram.
    pub fn new(assignment: &str, sealer: Sealer, checker: &Checker) -> Result<Self> {
        let (path, value) =
            assignment.split_once('=').context("expected FIELD=VALUE, as in hop_limit=1")?;
        let path = path.trim_start_matches('.').trim_start_matches("loti.");
        let steps = || path.split(['.', '[', ']']).filter(|step| !step.is_empty());
        // The samples' lists are short.
        let first = steps().map(|step| if step.parse::<usize>().is_ok() { "0" } else { step });
        let trial = Self { place: pointer(first), value: value.into(), sealer };
        let keys = Keyring::default();
        let mut maker = Maker::new(&keys, Random::from_seed(0), SEEDED_TIME);
        let mut fits = false;
        for kind in Kind::ALL {
            fits |= trial.apply(&maker.datagram(Fields::of(kind))?.encode(), checker)?.is_some();
        }
        ensure!(
            fits && !trial.place.is_empty(),
            "no datagram has a field {path:?}. `loti-tool craft response --format json` shows the fields, under \"loti\""
        );
        Ok(Self { place: pointer(steps()), ..trial })
    }

    /// `None` if the datagram has no such field.
    pub fn apply(&self, payload: &[u8], checker: &Checker) -> Result<Option<Edited>> {
        let inspected = checker.check_alone(Origin::default(), &LOTI, LOTI.given(payload.to_vec()));
        let mut line = Vec::new();
        write_line(&mut line, &inspected, &Labels { input: None, time: None, ends: None });
        let mut fields = serde_json::from_slice::<Value>(&line)?["loti"].take();
        let Some(field) = fields.pointer_mut(&self.place) else { return Ok(None) };
        *field = match field {
            Value::Number(_) => parse_number::<u64>(&self.value)?.into(),
            Value::Array(_) => self.value.split(',').filter(|it| !it.is_empty()).collect(),
            _ => self.value.clone().into(),
        };
        let mut sealing = Sealing { sealer: Some(&self.sealer), warnings: Vec::new() };
        let text = json!({"loti": fields}).to_string();
        let (_, _, packet) = read_line(&Json::new(&text, 1), &LOTI, &mut sealing)
            .map_err(|error| anyhow!("{}: {}", error.path, error.cause))?;
        let unsigned = sealing.warnings.pop().map(|it| format!("{}: {}", it.path, it.cause));
        Ok(Some(Edited { payload: packet.payload.to_vec(), unsigned }))
    }
}
