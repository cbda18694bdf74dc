//! The daemon's log, on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;

use loti_core::internal::text::Date;

use crate::{environment, output};

pub fn note(text: impl Display) {
    output::note(format_args!("{}: {text}", Date::millis(environment::now())));
}

pub fn warning(text: impl Display) {
    output::warning(format_args!("{}: {text}", Date::millis(environment::now())));
}

/// The troubles that last, each told as it begins and as it ends.
#[derive(Default)]
pub struct Troubles(BTreeSet<String>);

impl Troubles {
    /// `what` names the trouble, and `cause` is set while it lasts.
    pub fn update(&mut self, what: impl Display, cause: Option<impl Display>) {
        match cause {
            Some(cause) if self.0.insert(what.to_string()) => {
                warning(format_args!("{what}: {cause}"))
            }
            None if !self.0.is_empty() && self.0.remove(&what.to_string()) => {
                note(format_args!("this has ended: {what}"))
            }
            _ => {}
        }
    }
}
