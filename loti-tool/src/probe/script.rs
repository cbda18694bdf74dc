//! Reads a script, and finds its mistakes before anything is sent.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use loti_core::craft::Keyring;
use loti_core::identity::Identity;
use loti_core::limits;
use loti_core::random::Random;
use loti_core::simulate::{Fault, Quirk};
use loti_core::text::Escaped;
use loti_core::wire::{Digest, Kind, MAX_DATAGRAM, ReferenceBuf};

use super::actor::Role;
use super::cast::{ANY, Cast, FaultArgs, Member, NODE, Owner};
use crate::crafting::{Faults, Fields, Maker};
use crate::environment::SEEDED_TIME;
use crate::values;
use crate::words::{self, quirks};

const VERBS: [&str; 5] = ["neighbor", "pause", "control", "wait", "shell"];

pub struct Script {
    pub lines: Vec<Line>,
    /// The neighbors' names, in the order in which they start.
    pub neighbors: Vec<String>,
}

pub struct Line {
    pub number: usize,
    pub text: String,
    pub step: Step,
}

/// The words of a step are read again as it runs, when the ids and events behind its names are known.
pub enum Step {
    /// Without a role, the neighbor runs already, and is linked again.
    Neighbor(usize, Option<Role>),
    Send(usize, Vec<String>),
    Publish(usize, Vec<u8>),
    Answer(usize, Faults),
    /// Without a neighbor, any will do.
    Expect {
        by: Option<usize>,
        words: Vec<String>,
        is_wanted: bool,
    },
    Pause(Duration),
    Control {
        words: Vec<String>,
        code: u8,
        in_background: bool,
    },
    Wait,
    Shell(String),
}

/// What the command line gives a script.
#[derive(Clone, Copy)]
pub struct Means {
    pub has_control: bool,
    pub has_event: bool,
}

#[derive(clap::Args)]
struct NeighborArgs {
    name: String,
    #[arg(long)]
    answers: bool,
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true, value_parser = quirks::offset)]
    offset: Option<Fault>,
    #[arg(long, value_name = "FROM[-UNTIL]", value_parser = quirks::down)]
    down: Vec<Fault>,
    #[arg(long, value_name = "CODE", num_args = 0..=1, default_missing_value = "hash-mismatch", value_parser = quirks::tamper)]
    tamper: Vec<Fault>,
    #[arg(long)]
    fork: bool,
    #[arg(long, value_name = "CAUSE[@FROM[-UNTIL]]", value_parser = quirks::cause)]
    fault: Vec<Fault>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct PublishArgs {
    text: Vec<String>,
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u16).range(..=MAX_DATAGRAM as i64))]
    size: Option<u16>,
}

#[derive(clap::Args)]
struct ControlArgs {
    #[arg(value_name = "COMMAND", required = true, allow_negative_numbers = true)]
    words: Vec<String>,
    #[arg(long, value_name = "N", default_value = "0")]
    code: u8,
}

/// Reads line after line, with made-up ids and events behind the names.
struct Reader {
    cast: Cast,
    means: Means,
    /// A `control … &` has not been waited for.
    has_background: bool,
}

impl Script {
    /// An error starts with its line.
    pub fn parse(text: &str, means: Means) -> Result<Self> {
        let cast = Cast {
            node: (1.into(), (Ipv4Addr::LOCALHOST, 1).into()),
            members: Vec::new(),
            proof: None,
        };
        let (mut reader, mut lines) = (Reader { cast, means, has_background: false }, Vec::new());
        for (number, text) in (1..).zip(text.lines().map(str::trim)) {
            if !text.is_empty() && !text.starts_with('#') {
                let step = reader.step(text).with_context(|| place(number, text))?;
                lines.push(Line { number, text: text.into(), step });
            }
        }
        ensure!(!lines.is_empty(), "the script has no step");
        Ok(Self { lines, neighbors: reader.cast.members.into_iter().map(|it| it.name).collect() })
    }
}

/// How a message names a line.
pub fn place(number: usize, text: &str) -> String {
    format!("line {number}, `{:.200}`", text.replace(char::is_control, " "))
}

impl Reader {
    fn step(&mut self, text: &str) -> Result<Step> {
        if let Some(("shell", command)) = text.split_once(char::is_whitespace) {
            return Ok(Step::Shell(command.trim().into()));
        }
        let words = words::split(text)?;
        let (first, rest) = words.split_first().context("the line has no word")?;
        let (means, has_neighbor) = (self.means, !self.cast.members.is_empty());
        let events = &mut |owner| {
            let is_known = means.has_control || means.has_event;
            ensure!(
                owner != Owner::Node || is_known,
                "asking for an event of the node needs --control or --event"
            );
            ensure!(has_neighbor, "an event's name needs a `neighbor` line before it");
            Ok(ReferenceBuf { creator: 1.into(), hash: Digest([0; 32]).into() })
        };
        let by = self.cast.members.iter().position(|it| it.name == *first);
        Ok(match (&first[..], by, rest) {
            ("neighbor" | "neighbour", ..) => self.neighbor(rest)?,
            ("pause", _, [seconds]) => Step::Pause(values::seconds(seconds)?),
            ("pause", ..) => bail!("expected `pause SECONDS`"),
            ("shell", ..) => bail!("expected `shell COMMAND`"),
            ("wait", _, []) if std::mem::take(&mut self.has_background) => Step::Wait,
            ("wait", ..) => bail!(
                "`wait` stands alone, after a `control` line that ends with &. `pause` lets time pass"
            ),
            ("control", ..) => {
                ensure!(means.has_control, "this needs --control");
                let in_background = rest.last().is_some_and(|it| it == "&");
                let ControlArgs { words, code } =
                    words::parse(&rest[..rest.len() - usize::from(in_background)])?;
                self.cast.control_line(&words, events)?;
                self.has_background |= in_background;
                Step::Control { words, code, in_background }
            }
            (_, _, [verb, words @ ..])
                if (by.is_some() || (first == ANY && has_neighbor))
                    && matches!(&verb[..], "expect" | "expect-none") =>
            {
                self.cast.pattern(words, events)?;
                Step::Expect { by, words: words.into(), is_wanted: verb == "expect" }
            }
            (_, Some(by), [verb, words @ ..]) if verb == "send" => {
                self.cast.datagram(by, words, events)?;
                Step::Send(by, words.into())
            }
            (_, Some(by), [verb, words @ ..]) if verb == "answer" => {
                let faults = Faults::of(&words::parse::<FaultArgs>(words)?.faults)?;
                let keys = Keyring::default();
                let fields = Fields::bearing(&faults).filter(|_| faults.mistake.is_some());
                let mut maker = Maker::new(&keys, Random::from_seed(0), SEEDED_TIME);
                faults
                    .plant(maker.datagram(fields.unwrap_or(Fields::of(Kind::Response)))?, &keys)?;
                Step::Answer(by, faults)
            }
            (_, Some(by), [verb, words @ ..]) if verb == "publish" => {
                let PublishArgs { text, size } = words::parse(words)?;
                Step::Publish(
                    by,
                    size.map_or(text.join(" ").into(), |size| vec![b'.'; size.into()]),
                )
            }
            (_, Some(_), _) => {
                bail!("a neighbor can send, answer, publish, expect and expect-none")
            }
            _ => bail!(
                "no neighbor is called {} so far. A line starts with a neighbor's name, or with {}",
                Escaped(first),
                VERBS.join(", ")
            ),
        })
    }

    fn neighbor(&mut self, words: &[String]) -> Result<Step> {
        let NeighborArgs { name, answers, offset, down, tamper, fork, fault } =
            words::parse(words)?;
        let members = &mut self.cast.members;
        if let Some(index) = members.iter().position(|it| it.name == name) {
            ensure!(
                words.len() == 1,
                "{name} runs already, and keeps the options of its first line"
            );
            return Ok(Step::Neighbor(index, None));
        }
        ensure!(
            name.starts_with(char::is_alphabetic)
                && name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)),
            "a name starts with a letter, and has only letters, digits, - and _"
        );
        ensure!(
            ![&VERBS[..], &[NODE, ANY, "neighbour"]].concat().contains(&&name[..]),
            "{name} is a keyword of scripts"
        );
        ensure!(members.len() < limits::NEIGHBORS.most, limits::NEIGHBORS);
        let forks = fork.then(|| quirks::always(Quirk::Forks));
        let faults: Vec<_> =
            offset.into_iter().chain(down).chain(tamper).chain(forks).chain(fault).collect();
        ensure!(
            faults.iter().all(|it| it.quirk != Quirk::NoRoute),
            "a neighbor relays nothing, so it cannot lack a route"
        );
        let (index, address) = (members.len(), SocketAddr::from((Ipv4Addr::LOCALHOST, 2)));
        members.push(Member { name, identity: Identity::sample(index), address });
        Ok(Step::Neighbor(index, Some(Role { faults, answers })))
    }
}

#[cfg(test)]
mod tests {
    use super::super::CHECKS;
    use super::*;

    const MEANS: Means = Means { has_control: true, has_event: false };

    #[test]
    fn a_damaged_script_is_read_or_refused_with_its_line() {
        let random = &mut Random::from_seed(34);
        for text in CHECKS.iter().filter_map(|check| check.script()) {
            Script::parse(text, MEANS).unwrap();
            for _ in 0..30 {
                let mut letters: Vec<_> = text.chars().collect();
                let at = random.below(letters.len());
                letters[at] = ['\n', ' ', '\'', '=', ',', 'é', '-', '9'][random.below(8)];
                let error = Script::parse(&String::from_iter(letters), MEANS).err();
                assert!(error.is_none_or(|it| it.to_string().starts_with("line ")));
            }
        }
    }
}
