//! What the page calls. This crate hashes a document, hands the files to the judge in `loti-core`, and
//! words the answer.

#![cfg(target_arch = "wasm32")]

use loti_core::evidence::{
    Dating, Evidence, ONLY_IF_TRUSTED, PROVEN, Question, Reason, Refusal, Wanted,
};
use loti_core::inspect::Names;
use loti_core::text::{Count, Date, Escaped};
use loti_core::wire::{Digest, MAX_DATAGRAM, NodeId};
use loti_core::{limits, proof};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};
use wasm_bindgen::prelude::wasm_bindgen;

/// A document that comes piece by piece.
#[wasm_bindgen]
#[derive(Default)]
pub struct Paper {
    hasher: Sha256,
    /// Enough of the document to tell whether an event could hold all of it.
    start: Vec<u8>,
}

#[wasm_bindgen]
impl Paper {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.hasher.update(piece);
        self.start.extend(piece.iter().take(MAX_DATAGRAM + 1 - self.start.len()));
    }

    fn forms(&self) -> Vec<Wanted> {
        let whole = (self.start.len() <= MAX_DATAGRAM).then(|| Wanted::Bytes(self.start.clone()));
        [Wanted::DigestOf(Digest(self.hasher.clone().finalize().into()))]
            .into_iter()
            .chain(whole)
            .collect()
    }
}

/// The most bytes that a proof file can have.
#[wasm_bindgen]
pub fn largest_proof() -> usize {
    limits::PROOF_BYTES.most
}

/// The proofs of one document.
#[wasm_bindgen]
#[derive(Default)]
pub struct Proofs(Vec<(String, Vec<u8>)>);

#[wasm_bindgen]
impl Proofs {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(&mut self, name: &str, bytes: &[u8]) {
        self.0.push((Escaped(name).to_string(), bytes.into()));
    }

    /// JSON with `tone`, `headline`, `sentence` and `details`, and with `proven`, `reason` and `existed_by` as the command line has them.
    pub fn answer(&self, paper: &Paper, name: &str, clocks: &str, required: usize) -> String {
        let (question, names) = match question(clocks, required) {
            Ok(asked) => asked,
            Err(sentence) => return json!({"tone": "request", "headline": "Not checked", "sentence": sentence, "details": []}).to_string(),
        };
        let mut evidence = Evidence::default();
        for (name, bytes) in &self.0 {
            evidence.add_proof(name, bytes);
        }
        let files: Vec<_> = self.0.iter().map(|(_, bytes)| &bytes[..]).collect();
        match evidence.documents(&question).judge(&paper.forms(), &files) {
            Ok(dating) => self.proven(&dating, name, &names),
            Err((place, refusal)) => self.refused(place, &refusal, &names),
        }
        .to_string()
    }

    fn proven(&self, dating: &Dating, name: &str, names: &Names) -> Value {
        let said = |it: &loti_core::verify::Bounds| {
            format!(
                "The clock of {} dates the record between {} and {}.",
                names.full(it.clock),
                Date::millis(it.lower),
                Date::millis(it.upper)
            )
        };
        let mut details: Vec<_> = dating.dates.iter().map(|it| said(&it.bounds)).collect();
        details.extend(
            dating
                .support
                .iter()
                .flat_map(|it| &it.dissenting)
                .map(|it| format!("One clock dissents. {}", said(it))),
        );
        details.extend(dating.set_aside.iter().map(|(at, it)| {
            format!("{} was set aside. {}", self.0[*at].0, it.reason.in_plain_words())
        }));
        details.push("This does not prove that the document is true, who wrote it, or that it did not exist earlier.".into());
        let sentence = format!(
            "The document {} existed by {}.",
            Escaped(name),
            Date::by_the_second(dating.existed_by)
        );
        json!({"tone": "good", "headline": PROVEN, "sentence": sentence, "details": details, "proven": true, "existed_by": dating.existed_by.to_string()})
    }

    fn refused(&self, place: Option<usize>, refusal: &Refusal, names: &Names) -> Value {
        let file = place.map(|at| &self.0[at]);
        let mut details = vec![format!(
            "{}{}.",
            file.map_or(String::new(), |it| format!("{}: ", it.0)),
            names.fill_in(&refusal.message)
        )];
        let mut sentence = refusal.reason.in_plain_words().to_string();
        if let Some((name, _)) = file.filter(|(_, bytes)| proof::parse(bytes).is_err()) {
            sentence = format!(
                "{name} is not a proof file, or it is damaged. Choose the files that end with .loti, or ask for a fresh copy."
            );
        }
        let (tone, headline) = match refusal.reason {
            Reason::NoClock => ("request", ONLY_IF_TRUSTED),
            _ => ("error", "Not proven"),
        };
        details.extend(matches!(refusal.reason, Reason::NoClock | Reason::OtherClock).then(|| {
            "Get a clock's id from its keeper, and not from the proof or from whoever sent it. Then paste that id above.".into()
        }));
        json!({"tone": tone, "headline": headline, "sentence": sentence, "details": details, "proven": false, "reason": refusal.reason.name()})
    }
}

/// Each line has ids, or one id and its name.
fn question(text: &str, required: usize) -> Result<(Question, Names), String> {
    let (mut clocks, mut names) = (Vec::new(), Names::default());
    let is_gap = |it: char| it.is_whitespace() || "=,;\"\u{feff}".contains(it);
    // A short number would be taken for a node without a key.
    let id =
        |word: &str| word.parse::<NodeId>().ok().filter(|_| word.len() >= 2 * size_of::<NodeId>());
    for line in text.lines().map(str::trim).filter(|it| !it.starts_with('#')) {
        let words: Vec<_> = line.split(is_gap).filter(|it| !it.is_empty()).collect();
        let Some((first, rest)) = words.split_first() else { continue };
        let clock = id(first).ok_or_else(|| {
            format!(
                "\"{}\" is not a clock's id. Paste all 32 digits and letters of the id.",
                Escaped(first)
            )
        })?;
        clocks.push(clock);
        match rest.iter().map(|word| id(word)).collect::<Option<Vec<_>>>() {
            Some(others) => clocks.extend(others),
            None => names.insert(clock, &rest.join(" ")),
        }
    }
    clocks.sort();
    clocks.dedup();
    if required > clocks.len() {
        return Err(format!(
            "{required} clocks must agree, and you have named {}. Paste more ids, or lower the number.",
            Count(clocks.len(), "clock")
        ));
    }
    Ok((Question { clocks, required, ..Question::default() }, names))
}
