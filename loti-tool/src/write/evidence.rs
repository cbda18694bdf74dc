//! A result of `prove` as the file that is saved.

use anyhow::{Result, ensure};
use loti_core::bundle;
use loti_core::evidence::Sound;
use loti_core::inspect::{Inspector, LOTI};
use loti_core::json::{self, EvidenceJson, Json, read_line};
use loti_core::limits;

use crate::read::Pipeline;

/// The file's bytes, and a line that says what the file shows. This fails if a reader would not get the
/// same records back.
pub fn proof_file(sound: &Sound, pipeline: &Pipeline) -> Result<(Vec<u8>, String)> {
    let mut file = sound.file().to_vec();
    let mut limit = limits::PROOF_BYTES;
    if bundle::is_bundle(sound.file()) {
        let mut line = Vec::new();
        json::line(&mut line, &EvidenceJson(bundle::parse(sound.file())?));
        let text = format!("{:#}\n", serde_json::from_slice::<serde_json::Value>(&line)?);
        let (.., read) = read_line(&Json::new(&text, 1), &LOTI, &mut Default::default())?;
        ensure!(read.payload == sound.file(), "the evidence does not read back as it was written");
        (file, limit) = (text.into_bytes(), limits::TEXT_BYTES);
    }
    ensure!(
        file.len() <= limit.most,
        "it would take {} bytes, past the limit of {} {}",
        file.len(),
        limit.most,
        limit.what
    );
    let checker = Inspector::new(&Default::default()).checker;
    let mut summary = String::new();
    let mut inspected =
        checker.check_alone(Default::default(), &LOTI, LOTI.given(sound.file().to_vec()));
    if pipeline.redacts {
        inspected.redact();
    }
    inspected.summarise(&pipeline.names, &mut summary);
    Ok((file, summary))
}
