//! All that a section of the page may draw on.

use std::fmt::Display;

use loti_core::internal::loti::analysis::{Health, Incident};
use loti_core::internal::loti::evidence::{Certifier, Demand};
use maud::{Markup, html};

use super::directory::Directory;
use super::gather::Gathered;
use crate::read::{Pipeline, Reading};

/// What the user asked, and in which words.
pub struct Question {
    pub demand: Demand,
    /// The flag that named a document, and its file.
    pub document: Option<(&'static str, String)>,
}

impl Question {
    pub fn is_asked(&self) -> bool {
        self.demand.content.is_some() || !self.demand.clocks.is_empty()
    }
}

pub struct Context<'a> {
    pub all: &'a Gathered<'a>,
    pub pipeline: &'a Pipeline,
    pub reading: &'a Reading,
    pub question: &'a Question,
    pub health: &'a Health,
    /// Those that the selectors pick.
    pub incidents: Vec<Incident>,
    pub directory: Directory<'a>,
    pub certifier: Certifier<'a>,
}

impl Context<'_> {
    /// The only way in which published content reaches the page.
    pub fn content(&self, content: impl Display) -> Markup {
        html! { bdi.content { @if self.pipeline.redacts { "[redacted]" } @else { (content) } } }
    }
}
