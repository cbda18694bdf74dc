//! Which records of a proof file the captures beside it bear out.

use loti_core::evidence::Evidence;
use loti_core::inspect::{Names, Origin};
use loti_core::text::{Brief, Count, Span};
use loti_core::wire::{Position, ReferenceBuf, Timestamp};
use serde_json::{Value, json};

use crate::output::{BOLD, Out};

/// A proof file's records, kept until the captures have been read.
pub struct ProofRecords {
    pub input: u32,
    pub records: Vec<(Position, ReferenceBuf, Option<Timestamp>)>,
}

impl ProofRecords {
    fn sightings(&self, evidence: &Evidence) -> Vec<[Option<Origin>; 2]> {
        let find = |(_, name, _): &(_, ReferenceBuf, _)| evidence.corroboration(name.view());
        self.records.iter().map(find).map(|found| [found.announced, found.carried]).collect()
    }

    pub fn write(&self, evidence: &Evidence, inputs: &[String], names: &Names, out: &mut Out) {
        let sightings = self.sightings(evidence);
        let borne_out = sightings.iter().filter(|found| **found != [None; 2]).count();
        let input = out.painter.paint(BOLD, &inputs[self.input as usize]);
        let all = Count(sightings.len(), "record");
        out.line(format_args!("{input}: the capture corroborates {borne_out} of {all}"));
        let place = |origin: Origin| {
            origin.frame.map_or(String::new(), |frame| format!("frame {frame} of "))
                + &inputs[origin.input as usize]
        };
        for ((position, name, stamp), found) in self.records.iter().zip(sightings) {
            let story = match found {
                [Some(announced), _] => {
                    let delay = announced.time.zip(*stamp).map(|(time, stamp)| {
                        format!(", {} from its timestamp", Span(time.since(stamp)))
                    });
                    format!("announced in {}{}", place(announced), delay.unwrap_or_default())
                }
                [None, Some(carried)] => format!("carried in {}", place(carried)),
                [None, None] => "not in the capture".into(),
            };
            out.line(format_args!(
                "    {:8} {} by {}: {story}",
                position.to_string(),
                Brief(name.hash.view().0),
                names.of(name.creator)
            ));
        }
    }

    pub fn as_json(&self, evidence: &Evidence, inputs: &[String]) -> Value {
        let place = |origin: Option<Origin>| {
            origin.map(
                |origin| json!({"input": inputs[origin.input as usize], "frame": origin.frame}),
            )
        };
        let records = self.records.iter().zip(self.sightings(evidence)).map(|((position, name, _), [announced, carried])| {
            json!({"record": position.to_string(), "hash": name.hash.view().to_string(), "announced": place(announced), "carried": place(carried)})
        });
        json!({"input": inputs[self.input as usize], "records": records.collect::<Vec<_>>()})
    }
}
