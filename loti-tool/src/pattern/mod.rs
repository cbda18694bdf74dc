//! Which live datagrams a script, a rule of the proxy or `send --expect` means.

mod comparison;

use anyhow::{Result, ensure};
use loti_core::inspect::{Inspected, Names, codes};
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, Timestamp};

use crate::environment;
use crate::read::{Moment, Selectors, Who};
use crate::words::SelectorArgs;
use comparison::Comparison;

/// A time before this, in 1973, was meant as seconds from now.
const LATEST_RELATIVE: i64 = 100_000_000 * Timestamp::SECOND;

#[derive(clap::Args)]
pub struct PatternArgs {
    #[command(flatten)]
    selectors: SelectorArgs,

    /// Such as `loti.hop_limit == 3`. A type alone stands for --type
    #[arg(value_name = "COMPARISON", allow_negative_numbers = true)]
    words: Vec<String>,
}

pub struct Pattern {
    pub selectors: Selectors,
    comparisons: Vec<Comparison>,
    names: Names,
}

impl PatternArgs {
    pub fn resolve(self, names: &Names) -> Result<Pattern> {
        let mut selectors = self.selectors.resolve(names)?;
        ensure!(
            selectors.discoveries.is_empty() && selectors.frames.is_empty(),
            "only a capture has --discovery and --frames"
        );
        ensure!(
            selectors.receivers.iter().all(Who::is_address),
            "a datagram does not hold its receiver's id, so give --receiver an address"
        );
        for moment in [&mut selectors.since, &mut selectors.until].into_iter().flatten() {
            if let Moment::At(time @ Timestamp(..LATEST_RELATIVE)) = moment {
                *time = environment::now().plus(time.0);
            }
        }
        let mut words = &self.words[..];
        while let [first, rest @ ..] = words
            && let Some(kind) = Kind::ALL.into_iter().find(|kind| kind.name() == first)
        {
            selectors.kinds.push(kind);
            words = rest;
        }
        Ok(Pattern {
            selectors,
            comparisons: Comparison::all_in(words, names)?,
            names: names.clone(),
        })
    }
}

impl Pattern {
    /// The answer, if the datagram's first byte decides it. That saves checking the datagram.
    pub fn matches_by_type(&self, payload: &[u8]) -> Option<bool> {
        let kinds = &self.selectors.kinds;
        if !kinds.is_empty() && !Kind::of(payload).is_some_and(|kind| kinds.contains(&kind)) {
            return Some(false);
        }
        (self.comparisons.is_empty() && self.selectors.pick_by_type_alone()).then_some(true)
    }

    pub fn matches(&self, datagram: &Inspected) -> bool {
        self.selectors.matches(datagram)
            && (self.comparisons.is_empty() || {
                let tree = datagram.tree(&self.names);
                self.comparisons.iter().all(|it| it.holds(&tree, &datagram.packet.payload))
            })
    }

    pub fn asks_for_gossip(&self) -> bool {
        self.selectors.kinds.contains(&Kind::Notification)
            || self.comparisons.iter().any(Comparison::is_about_gossip)
    }

    /// Whether the datagram breaks an `expect-none`. Gossip breaks it only if the pattern asks for gossip.
    pub fn forbids(&self, datagram: &Inspected) -> bool {
        (self.asks_for_gossip() || !is_gossip(datagram)) && self.matches(datagram)
    }

    /// Whether the datagram meets an `expect`. The datagram must be sound, unless the pattern speaks of soundness.
    pub fn is_met_by(&self, datagram: &Inspected, allows_unsigned: bool) -> bool {
        let is_sound = match datagram.loti() {
            Some(loti) => loti.report.is_correct(allows_unsigned),
            None => datagram.verdict() == Verdict::Valid,
        };
        let judges = !self.selectors.verdicts.is_empty()
            || self.comparisons.iter().any(Comparison::is_about_soundness);
        (is_sound || judges) && self.forbids(datagram)
    }

    /// One line with the datagram's verdict, its summary, and its values of the compared fields.
    pub fn describe(&self, datagram: &Inspected) -> String {
        let mut marks = vec![datagram.verdict().name()];
        marks.extend(codes(datagram.findings()));
        let mut line = format!("[{}] ", marks.join(", "));
        datagram.summarise(&self.names, &mut line);
        let tree = datagram.tree(&self.names);
        for comparison in
            self.comparisons.iter().filter(|it| !it.holds(&tree, &datagram.packet.payload))
        {
            line += &format!(", with {}", comparison.found(&tree, &datagram.packet.payload));
        }
        line
    }
}

/// A notification that parses.
pub fn is_gossip(datagram: &Inspected) -> bool {
    datagram.loti().is_some()
        && Kind::of(&datagram.packet.payload) == Some(Kind::Notification)
        && datagram.verdict() != Verdict::Malformed
}
