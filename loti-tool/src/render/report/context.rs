//! All that a section of the page may draw on.

use std::fmt::Display;

use loti_core::evidence::{Answer, Inquiry, Question};
use loti_core::traffic::{Health, Incident};
use maud::{Markup, html};

use super::directory::Directory;
use super::gather::Gathered;
use crate::read::{Pipeline, Reading};

/// What the user asked, in which words, and what came of it.
pub struct Asked<'a> {
    pub question: &'a Question,
    /// The flag that named a document, and its file.
    pub document: Option<(&'static str, String)>,
    pub inquiry: Inquiry<'a>,
    /// `None` if nothing was asked.
    pub answer: Option<Answer>,
}

pub struct Context<'a, 'e> {
    pub all: &'a Gathered<'a>,
    pub pipeline: &'a Pipeline,
    pub reading: &'a Reading,
    pub asked: &'a Asked<'e>,
    pub health: &'a Health,
    /// The incidents that the selectors pick.
    pub incidents: Vec<Incident>,
    pub directory: Directory<'a>,
}

impl Context<'_, '_> {
    /// Published content on one line, unless that is to be hidden.
    pub fn content(&self, content: impl Display) -> Markup {
        html! { bdi.content { @if self.pipeline.redacts { "[redacted]" } @else { (content) } } }
    }
}
