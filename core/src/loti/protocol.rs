//! LOTI as the inspector knows it.

use super::{bundle, fields, json, proof, recognise};
use crate::base::finding::Code;
use crate::base::limits;
use crate::base::protocol::{Marks, Protocol, Scope};

static FINDINGS: [Code; Code::LOTI.len() + Code::INCIDENTS.len()] = {
    let mut all = [Code::Fork; _];
    let (own, incidents) = all.split_at_mut(Code::LOTI.len());
    own.copy_from_slice(Code::LOTI);
    incidents.copy_from_slice(Code::INCIDENTS);
    all
};

/// Hash-linked clocks.
pub static PROTOCOL: Protocol = Protocol {
    name: "loti",
    short_title: "LOTI",
    title: "LOTI Hash-Linked Clocks",
    fields: fields::FIELDS,
    findings: &FINDINGS,
    limits: &[],
    usual_port: 7000,
    marks: Marks {
        has_shape: recognise::has_loti_shape,
        is_too_short: recognise::too_short_to_tell,
        merged_size: recognise::merged_size,
        is_sought: true,
        scope: Scope::Sender,
        why_missed: "a damaged datagram with no sound one before it does not look like LOTI",
    },
    files: &[
        (proof::MAGIC, limits::PROOF_BYTES),
        (super::snapshot::MAGIC, limits::SNAPSHOT_BYTES),
        (bundle::EVIDENCE_MAGIC, limits::TEXT_BYTES),
    ],
    cut: None,
    streaming: None,
    json: json::read::SHAPES,
    unverified: None,
};
