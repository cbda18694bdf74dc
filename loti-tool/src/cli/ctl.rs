//! `ctl`

use std::io::{self, IsTerminal};
use std::path::{self, PathBuf};

use anyhow::{Result, bail, ensure};
use loti_core::internal::json;
use loti_core::internal::text::{Date, Hex, Span};
use loti_core::wire::{MAX_DATAGRAM, Timestamp, parse_hex};
use serde_json::{Map, Value};

use crate::daemon::control::{self, Fields, Refusal};
use crate::exit::Status;
use crate::files;
use crate::output::{self, Out};
use crate::write::Target;

/// Send one command to a running node: this one, or lotid
#[derive(clap::Args)]
#[command(after_help = "\
Commands:
  status | key | events | peer-ls | save | db-stat | db-gc | quit
  publish TEXT...                 event EVENT              event-find TEXT...
  bounds EVENT [LO HI]            chain EVENT [LO HI]      order EVENT EVENT [LO HI]
  prove bounds|chain EVENT        prove order EVENT EVENT  peer-add ID:IP:PORT
  db-backup PATH                  db-restore PATH

An EVENT is `last`, a hash of the node's own or its start, or CREATOR:HASH.
On a refusal the exit status is the node's code: 2 usage, 4 not found, 6 aborted or invalid.

Examples:
  loti-tool ctl --control a.sock publish my first idea
  loti-tool ctl --control a.sock prove bounds last -o idea.loti")]
pub struct Args {
    /// The node's control socket
    #[arg(long, value_name = "SOCKET", env = "LOTI_CONTROL")]
    control: PathBuf,

    /// With `publish`: publish this file's exact bytes
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,

    /// With `publish`: publish this file's SHA-256, in hex
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    digest_of: Option<PathBuf>,

    /// With `prove`: save the proof
    #[arg(short, long, alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,

    /// Write one JSON object; a key that can repeat has an array
    #[arg(long)]
    json: bool,

    #[arg(value_name = "COMMAND", required = true, allow_negative_numbers = true)]
    words: Vec<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let verb = &args.words[0][..];
    let rest = args.words[1..].join(" ");
    ensure!(args.output.is_none() || verb == "prove", "-o goes with `prove`");
    let target =
        args.output.as_deref().map(|path| Target::new(Some(path), true, &[])).transpose()?;
    let line = match (verb, &args.file) {
        _ if let Some(file) = &args.digest_of => {
            ensure!(
                verb == "publish" && rest.is_empty(),
                "--digest-of goes with `publish`, in place of text"
            );
            format!("publish {}", files::digest_of(file)?)
        }
        ("publish", Some(file)) if rest.is_empty() => {
            format!("publish-hex 0x{}", Hex(&files::read_at_most(file, MAX_DATAGRAM)?))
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
    let mut fields =
        match control::call(&args.control, &line).map_err(anyhow::Error::downcast::<Refusal>) {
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
        "peer-ls" => &["peer"],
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
