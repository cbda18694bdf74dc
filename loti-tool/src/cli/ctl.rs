//! `ctl`

use std::io::{self, IsTerminal};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use loti_core::internal::json;
use loti_core::internal::text::{Date, Hex, Span};
use loti_core::wire::{MAX_DATAGRAM, Timestamp, parse_hex};
use serde_json::{Map, Value};

use crate::daemon::control::{self, Fields, Refusal};
use crate::exit::Status;
use crate::output::{self, Out};
use crate::write::{Force, Precious, Target, ensure_replaceable};
use crate::{files, values};

/// Send one command to a running node: this one, or lotid
#[derive(clap::Args)]
#[command(after_help = "\
Commands:
  status | key | events | peer-ls | save | db-stat | db-gc | quit
  publish TEXT...                 event EVENT              event-find TEXT...
  bounds EVENT [LO HI]            chain EVENT [LO HI]      order EVENT EVENT [LO HI]
  prove bounds|chain EVENT        prove order EVENT EVENT  peer-add ID:IP:PORT
  db-backup PATH                  db-restore PATH          peer-rm ID
  route-add DEST:NEXTHOP          route-rm DEST[:NEXTHOP]  route-ls

An EVENT is `last`, a hash of the node's own or its start, or CREATOR:HASH.
On a refusal the exit status is the node's code: 2 usage, 4 not found, 6 aborted or invalid.

Examples:
  loti-tool ctl --control a.sock publish my first idea
  loti-tool ctl --control a.sock prove bounds last -o idea.loti")]
pub struct Args {
    /// The node's control socket
    #[arg(long, value_name = "SOCKET", env = "LOTI_CONTROL", default_value = "loti.sock")]
    control: PathBuf,

    /// With `publish`: publish this file's exact bytes; - is standard input
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// With `publish`: publish this file's SHA-256, in hex
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    digest_of: Option<PathBuf>,

    /// With `prove`: save the proof
    #[arg(short, long, alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write over a capture, proof, evidence file or snapshot; with `db-restore`, give up newer events
    #[arg(long)]
    force: bool,

    /// How many seconds to wait for the reply [default: 120]
    #[arg(long, value_name = "S", value_parser = values::positive)]
    timeout: Option<f64>,

    /// Write one JSON object; a key that can repeat has an array
    #[arg(long)]
    json: bool,

    #[arg(value_name = "COMMAND", required = true, allow_negative_numbers = true)]
    words: Vec<String>,
}

/// Turns the spellings of the reference's client into the protocol's.
fn respell(Args { words, output, .. }: &mut Args) {
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["stop"] => words[0] = "quit".into(),
        ["event", "show", _] => drop(words.remove(1)),
        ["event", "find", _, ..] | ["peer" | "route" | "db", _, ..] => {
            let second = words.remove(1);
            words[0] += &format!("-{second}");
        }
        _ => {}
    }
    if words == &["db-backup"] {
        words.extend(output.take().map(|path| path.display().to_string()));
    }
}

/// What `lotid` would make of a request that only this daemon reads rightly.
fn misreading(verb: &str, line: &str) -> Option<&'static str> {
    match verb {
        _ if line.starts_with("publish-hex") && verb == "publish" => {
            Some("takes only words with single spaces. Publish a hash with --digest-of")
        }
        "db-backup" | "db-restore" if line.split_ascii_whitespace().count() > 2 => {
            Some("would cut the path at its first space. Give a whole path that has none")
        }
        _ => None,
    }
}

/// Every daemon refuses this request. Only the wording tells `lotid` from an earlier release of ours.
fn is_lotid(control: &Path, timeout: Duration) -> Result<bool> {
    match control::call_within(control, "publish-hex", timeout) {
        Ok(_) => Ok(false),
        Err(error) => Ok(error.downcast::<Refusal>()?.message.starts_with("unknown command: ")),
    }
}

pub fn run(mut args: Args) -> Result<Status> {
    respell(&mut args);
    let verb = &args.words[0][..];
    let rest = args.words[1..].join(" ");
    ensure!(args.output.is_none() || verb == "prove", "-o goes with `prove`");
    let force = Force { force: args.force };
    let target = args
        .output
        .as_deref()
        .map(|path| Target::new(Some(path), true, &[], force.or(&[Precious::Proof])))
        .transpose()?;
    let mut line = match (verb, &args.file) {
        _ if let Some(file) = &args.digest_of => {
            ensure!(
                verb == "publish" && rest.is_empty(),
                "--digest-of goes with `publish`, in place of text"
            );
            format!("publish {}", files::digest_of(file)?)
        }
        ("publish", Some(file)) if rest.is_empty() => {
            format!(
                "publish-hex 0x{}",
                Hex(&files::read_at_most(
                    if file == "-" { "/dev/stdin".as_ref() } else { file },
                    MAX_DATAGRAM
                )?)
            )
        }
        (_, Some(_)) => bail!("--file goes with `publish`, in place of text"),
        // The node splits a line into words, which would change such text.
        ("publish", _) if rest.split_ascii_whitespace().collect::<Vec<_>>().join(" ") != rest => {
            format!("publish-hex {}", Hex(rest.as_bytes()))
        }
        // The node has a working directory of its own.
        ("db-backup" | "db-restore", _) if !rest.is_empty() => {
            format!("{verb} {}", path::absolute(&rest)?.display())
        }
        _ => args.words.join(" "),
    };
    ensure!(!line.contains('\n'), "a command is one line");
    let timeout = args.timeout.map_or(control::USUAL_TIMEOUT, Duration::from_secs_f64);
    let (misreading, takes_path) =
        (misreading(verb, &line), matches!(verb, "db-backup" | "db-restore"));
    if misreading.is_some() || takes_path {
        let status = control::call_within(&args.control, "status", timeout)?;
        let is_current = control::value(&status, "clockStep").is_ok();
        if let Some(misreading) = misreading.filter(|_| !is_current) {
            ensure!(!is_lotid(&args.control, timeout)?, "this node is lotid, which {misreading}");
        }
        if !is_current && verb == "db-backup" {
            // That node would not look.
            ensure_replaceable(rest.as_ref(), force.or(&[Precious::Snapshot]))?;
        } else if is_current && takes_path && args.force {
            line = line.replacen(' ', "-force ", 1);
        }
    }
    let mut fields = match control::call_within(&args.control, &line, timeout)
        .map_err(anyhow::Error::downcast::<Refusal>)
    {
        Ok(fields) => fields,
        Err(Err(error)) => return Err(error),
        Err(Ok(refusal)) => {
            output::error(refusal.message.replace(char::is_control, " "));
            return Ok(Status::Refused(refusal.code));
        }
    };
    if let Some(target) = target {
        target.write_whole(&parse_hex(control::value(&fields, "proof")?)?)?;
        fields.retain(|(key, _)| key != "proof" && !target.is_stdout());
    }
    let mut out = Out::new();
    if args.json {
        json::line(&mut out.buffer, &as_json(verb, fields));
    } else {
        fields.iter().for_each(|(key, value)| {
            let gloss = gloss(key, value).filter(|_| io::stdout().is_terminal());
            let gloss = gloss.map_or(String::new(), |gloss| format!(" ({gloss})"));
            out.line(format!("{key}: {value}{gloss}").replace(char::is_control, " "))
        });
    }
    out.flush().map(|()| Status::Done)
}

/// What a number means, for a person. A script gets the node's own words alone.
fn gloss(key: &str, value: &str) -> Option<String> {
    match (key, value.parse().ok()?) {
        ("lower" | "upper", time) => Some(Date::millis(Timestamp(time)).to_string()),
        ("interval", width) => Some(Span(width).to_string()),
        ("order", order) => {
            Some(["before", "undetermined", "after"][(order.signum() + 1) as usize].into())
        }
        _ => None,
    }
}

fn as_json(verb: &str, fields: Fields) -> Map<String, Value> {
    let repeating: &[&str] = match verb {
        "events" => &["event"],
        "event-find" => &["event", "content"],
        "peer-ls" => &["peer", "lastHeard", "hearsUs"],
        "route-ls" => &["route"],
        "chain" => &["lower", "upper"],
        _ => &[],
    };
    let mut object: Map<_, _> =
        repeating.iter().map(|key| (key.to_string(), Value::Array(Vec::new()))).collect();
    for (key, value) in fields {
        match object.get_mut(&key) {
            Some(Value::Array(values)) => values.push(value.into()),
            _ => drop(object.insert(key, value.into())),
        }
    }
    object
}
