//! One rule of the proxy: which datagrams it picks, and what happens to them.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use loti_core::craft::Keyring;
use loti_core::inspect::{Checker, Inspected, Names};
use loti_core::random::Random;
use loti_core::wire::{self, Kind};

use super::side::Side;
use crate::crafting::{Edit, Fault, Faults, LOTI_FAULTS};
use crate::pattern::{Pattern, PatternArgs};
use crate::values::{self, one_of};
use crate::{keys, words};

#[derive(clap::Args)]
struct RuleArgs {
    #[command(subcommand)]
    action: ActionArgs,
}

#[derive(clap::Subcommand)]
enum ActionArgs {
    Drop(Scope),
    Delay {
        #[arg(value_parser = values::seconds)]
        seconds: Duration,
        #[arg(long, value_name = "S", default_value = "0", value_parser = values::seconds)]
        jitter: Duration,
        #[command(flatten)]
        scope: Scope,
    },
    Duplicate {
        #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u8).range(1..))]
        copies: u8,
        #[command(flatten)]
        scope: Scope,
    },
    Reorder {
        #[arg(long, value_name = "S", default_value = "2", value_parser = values::seconds)]
        within: Duration,
        #[command(flatten)]
        scope: Scope,
    },
    Fault {
        #[arg(value_name = "CODE", value_parser = one_of(&LOTI_FAULTS, Fault::name))]
        fault: Fault,
        #[arg(long = "key", value_name = "FILE")]
        keys: Vec<PathBuf>,
        #[command(flatten)]
        scope: Scope,
    },
    Set {
        #[arg(value_name = "FIELD=VALUE")]
        assignment: String,
        #[arg(long)]
        rehash: bool,
        #[arg(long = "key", value_name = "FILE")]
        keys: Vec<PathBuf>,
        #[command(flatten)]
        scope: Scope,
    },
    Mtu {
        bytes: u16,
        #[command(flatten)]
        scope: Scope,
    },
}

#[derive(clap::Args)]
struct Scope {
    #[arg(long)]
    from: Option<Side>,
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = words::number_range)]
    nth: Vec<RangeInclusive<u64>>,
    #[arg(long, value_name = "FRACTION", default_value = "1", value_parser = values::fraction)]
    chance: f64,
    #[command(flatten)]
    pattern: PatternArgs,
}

pub enum Action {
    Drop,
    Delay {
        least: Duration,
        jitter: Duration,
    },
    Duplicate(u8),
    /// Waits until the next datagram that the rule selects, or for this long.
    Reorder(Duration),
    Fault(Faults, Keyring),
    Set(Edit),
    Mtu(usize),
}

pub struct Rule {
    /// From 1, in the order of adding.
    pub number: u64,
    pub text: String,
    pub action: Action,
    from: Option<Side>,
    pattern: Pattern,
    nth: Vec<RangeInclusive<u64>>,
    chance: f64,
    /// How many datagrams the rule could have acted on.
    counted: u64,
    pub acted: u64,
    /// One generator for each direction, so that a seed gives the same choices however the directions interleave.
    randoms: [Random; 2],
    pub has_warned: bool,
}

impl Rule {
    /// `nodes` are the addresses for which `a` and `b` stand in a selector.
    pub fn parse(text: &str, nodes: [String; 2], checker: &Checker) -> Result<Self> {
        let meaning = |name: &str| {
            Ok(["a", "b"]
                .iter()
                .zip(&nodes)
                .find(|it| *it.0 == name)
                .map_or(name, |it| it.1)
                .into())
        };
        let words = words::replace_values(
            &words::split(text)?,
            &["--node", "--sender", "--receiver"],
            meaning,
        )?;
        ensure!(
            words.first().is_some_and(|it| <ActionArgs as clap::Subcommand>::has_subcommand(it)),
            "a rule starts with drop, delay, duplicate, reorder, fault, set or mtu"
        );
        let (action, scope) = match words::parse::<RuleArgs>(&words)?.action {
            ActionArgs::Drop(scope) => (Action::Drop, scope),
            ActionArgs::Delay { seconds, jitter, scope } => {
                (Action::Delay { least: seconds, jitter }, scope)
            }
            ActionArgs::Duplicate { copies, scope } => (Action::Duplicate(copies), scope),
            ActionArgs::Reorder { within, scope } => (Action::Reorder(within), scope),
            ActionArgs::Fault { fault, keys, scope } => {
                (Action::Fault(Faults::of(&[fault])?, keys::read_keyring(&keys)?), scope)
            }
            ActionArgs::Set { assignment, rehash, keys, scope } => (
                Action::Set(Edit::new(
                    &assignment,
                    keys::read_keyring(&keys)?.sealer(rehash),
                    checker,
                )?),
                scope,
            ),
            ActionArgs::Mtu { bytes, scope } => (Action::Mtu(bytes.into()), scope),
        };
        let Scope { from, nth, chance, pattern } = scope;
        ensure!(nth.iter().all(|it| *it.end() > 0), "--nth counts from 1");
        let mut pattern = pattern.resolve(&Names::default())?;
        let selectors = &mut pattern.selectors;
        if let Action::Fault(faults, _) = &action
            && let Some(kind) = faults
                .simplest_kind()
                .filter(|it| *it != Kind::Notification && faults.mistake.is_none())
        {
            let kinds = &mut selectors.kinds;
            ensure!(
                kinds.is_empty() || kinds.contains(&kind),
                "only a {} can have that fault",
                kind.name()
            );
            *kinds = vec![kind];
        }
        let (text, randoms) = (text.trim().into(), [0, 1].map(Random::from_seed));
        Ok(Self {
            number: 0,
            text,
            action,
            from,
            pattern,
            nth,
            chance,
            counted: 0,
            acted: 0,
            randoms,
            has_warned: false,
        })
    }

    /// Gives the rule its place among the rules, and its choices.
    pub fn enlist(&mut self, number: u64, random: &mut Random) {
        (self.number, self.randoms) = (number, [random.split(), random.split()]);
    }

    pub fn selects<'a>(
        &self,
        from: Side,
        payload: &[u8],
        inspect: impl FnOnce() -> &'a Inspected,
    ) -> bool {
        self.from.is_none_or(|it| it == from)
            && self
                .pattern
                .matches_by_type(payload)
                .unwrap_or_else(|| self.pattern.matches(inspect()))
    }

    /// Counts one more datagram, and tells whether --nth and --chance pick it.
    pub fn picks_next(&mut self, from: Side) -> bool {
        self.counted += 1;
        (self.nth.is_empty() || self.nth.iter().any(|it| it.contains(&self.counted)))
            && (self.chance == 1.0 || self.fraction(from) < self.chance)
    }

    pub fn fraction(&mut self, from: Side) -> f64 {
        self.randoms[from as usize].fraction()
    }

    /// The bytes that the action makes of `payload`, and perhaps a warning. `Ok(None)` if the action
    /// changes no bytes, or the datagram has nothing to change.
    pub fn altered(
        &self,
        payload: &[u8],
        checker: &Checker,
    ) -> Result<Option<(Vec<u8>, Option<String>)>> {
        match (&self.action, wire::parse(payload)) {
            (Action::Fault(faults, keys), Ok(datagram)) => {
                Ok(Some((faults.plant(datagram.to_buf(), keys)?, None)))
            }
            (Action::Set(edit), Ok(_)) => {
                Ok(edit.apply(payload, checker)?.map(|it| (it.payload, it.unsigned)))
            }
            _ => Ok(None),
        }
    }
}
