//! The caps on what is remembered of cameras.

use crate::base::limits::{Hides, Limit};

pub const CAMERAS: Limit = Limit {
    what: "OpenMV conversations",
    most: 1024,
    effect: "all conversations start afresh, without their counters and channel names",
    hides: Hides::Warnings,
};
pub const MESSAGE_BYTES: Limit = Limit {
    what: "bytes of OpenMV messages being joined",
    most: 8 << 20,
    effect: "the message is given up",
    hides: Hides::Warnings,
};
