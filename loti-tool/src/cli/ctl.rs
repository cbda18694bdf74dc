//! `ctl`

use std::io::{self, IsTerminal};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use loti_core::json;
use loti_core::text::{Date, Hex, Span};
use loti_core::wire::{MAX_DATAGRAM, NodeId, TimeRange, Timestamp, parse_hex};
use serde_json::{Map, Value, json};

use crate::control::client::{self, Connection, is_unknown};
use crate::daemon::control::{Fields, Refusal, fields};
use crate::daemon::open_snapshot;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::write::{Force, Precious, Target, ensure_replaceable};
use crate::{draft, files, values};

/// Send one command to a running node, which may be `loti-tool node` or lotid
#[derive(clap::Args)]
#[command(after_help = "\
Commands:
  status | key | events | peer-ls | save | db-stat | db-gc | quit
  publish TEXT...                 event EVENT              event-find TEXT...
  bounds EVENT [LO HI]            chain EVENT [LO HI]      order EVENT EVENT [LO HI]
  prove bounds|chain EVENT        prove order EVENT EVENT  peer-add ID:HOST:PORT
  db-backup PATH                  db-restore PATH          peer-rm ID
  route-add DEST:NEXTHOP          route-rm DEST[:NEXTHOP]  route-ls

An EVENT is `last`, the hash of one of the node's own events, its first digits, or CREATOR:HASH.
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

    /// With `prove`: prove one of the node's own events on the clock of this neighbor
    #[arg(long, value_name = "ID")]
    reference: Option<NodeId>,

    /// Write over a capture, proof, evidence file or snapshot; with `db-restore`, give up newer events
    #[arg(long)]
    force: bool,

    /// How many seconds to wait for the reply [default: 120]
    #[arg(long, value_name = "S", value_parser = values::positive)]
    timeout: Option<f64>,

    /// With a query: the event is from this time or later, in nanoseconds since 1970 or as 2026-12-26T16:38:22Z
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    from: Option<Timestamp>,

    /// With a query: the event is from this time or earlier
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    to: Option<Timestamp>,

    /// Print neither the reply nor a refusal; the exit status tells
    #[arg(short, long)]
    quiet: bool,

    /// Write one JSON object; a key that can repeat has an array
    #[arg(long)]
    json: bool,

    #[arg(value_name = "COMMAND", required = true, allow_negative_numbers = true)]
    words: Vec<String>,
}

/// Turns the spellings of the reference's client into the protocol's.
fn respell(Args { words, output, from, to, .. }: &mut Args) -> Result<()> {
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["stop"] | ["node", "stop"] => *words = vec!["quit".into()],
        ["node", "status"] => drop(words.remove(0)),
        ["event", "show", _] | ["key", "show"] => drop(words.remove(1)),
        ["event", "find", _, ..] | ["peer" | "route" | "db", _, ..] => {
            let second = words.remove(1);
            words[0] += &format!("-{second}");
        }
        ["verify", ..] => bail!("`loti-tool verify FILE --reference ID` checks a proof"),
        ["proof", "show", ..] => bail!("`loti-tool decode -V FILE` shows a proof"),
        ["init", ..] => bail!("`loti-tool keygen FILE` makes a key, and the node makes its store"),
        _ => {}
    }
    if words == &["db-backup"] {
        words.extend(output.take().map(|path| path.display().to_string()));
    }
    // `loti` too takes the range with any command, and uses it with these.
    if from.or(*to).is_some() && matches!(&words[0][..], "bounds" | "chain" | "order" | "prove") {
        let range = [from.unwrap_or(TimeRange::ANY.lo), to.unwrap_or(TimeRange::ANY.hi)];
        words.extend(range.map(|time| time.0.to_string()));
    }
    Ok(())
}

impl Args {
    fn timeout(&self) -> Duration {
        self.timeout.map_or(client::USUAL_TIMEOUT, Duration::from_secs_f64)
    }

    fn call(&self, line: &str) -> Result<Fields> {
        ensure!(!line.contains('\n'), "a command is one line");
        client::call_within(&self.control, line, self.timeout())
    }

    fn publish(&self, text: &str) -> Result<Fields> {
        let content = match (&self.digest_of, &self.file) {
            (Some(file), _) => return self.call(&format!("publish {}", files::digest_of(file)?)),
            (_, Some(file)) => {
                let file = if file == "-" { "/dev/stdin".as_ref() } else { file.as_path() };
                files::read_at_most(file, MAX_DATAGRAM)?
            }
            // The node splits a line into words, which would change such text.
            _ if text.split_ascii_whitespace().collect::<Vec<_>>().join(" ") != text => text.into(),
            _ => return self.call(&format!("publish {text}")),
        };
        let outcome = self.call(&format!("publish-hex 0x{}", Hex(&content)));
        ensure!(
            !is_unknown(&outcome),
            "this node is lotid, which takes only words with single spaces. Publish a hash with --digest-of"
        );
        outcome
    }

    /// This program writes the file, since the daemon may see other folders than its user does.
    fn back_up(&self, path: &Path) -> Result<Fields> {
        ensure_replaceable(path, Force { force: self.force }.or(&[Precious::Snapshot]))?;
        let mut connection = Connection::open(&self.control, "db-send", self.timeout())?;
        let reply = connection.reply();
        if is_unknown(&reply) {
            return self.leave_to_lotid("db-backup", path);
        }
        let mut reply = reply?;
        let size = client::value(&reply, "bytes")?.parse().context("the node gave no size")?;
        draft::replace_with(path, draft::PRIVATE, |file| connection.receive(size, file))
            .map_err(Refusal::aborted)?;
        reply.retain(|(key, _)| key != "bytes");
        Ok([fields! {"backup": path.display()}, reply].concat())
    }

    fn restore(&self, path: &Path) -> Result<Fields> {
        let verb = if self.force { "db-take-force" } else { "db-take" };
        let file = open_snapshot(path)?;
        let mut connection = Connection::open(&self.control, verb, self.timeout())?;
        let readiness = connection.reply();
        if is_unknown(&readiness) {
            return self.leave_to_lotid("db-restore", path);
        }
        let reply = readiness.and_then(|_| connection.upload(file))?;
        Ok([fields! {"restored": path.display()}, reply].concat())
    }

    fn leave_to_lotid(&self, verb: &str, path: &Path) -> Result<Fields> {
        let path = path.display().to_string();
        ensure!(
            !path.contains(|it: char| it.is_ascii_whitespace()),
            "this node opens the file itself, and lotid would cut the path at its first space. Give a whole path that has none"
        );
        self.call(&format!("{verb} {path}"))
    }
}

pub fn run(mut args: Args) -> Result<Status> {
    respell(&mut args)?;
    let verb = &args.words[0][..];
    let rest = args.words[1..].join(" ");
    ensure!(args.output.is_none() || verb == "prove", "-o goes with `prove`");
    ensure!(args.reference.is_none() || verb == "prove", "--reference goes with `prove`");
    if let ["publish", word] = args.words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        let quoted = shlex::try_quote(word).unwrap_or_default();
        ensure!(
            !Path::new(word).is_file(),
            "{0} is the name of a file, and only that name would be published. For the file, use `loti-tool stamp {0}` \
             or `publish --digest-of {0}`. For the name itself, use `printf %s {0} | loti-tool ctl publish --file -`",
            quoted.replace(char::is_control, " ")
        );
    }
    for (flag, file) in [("--file", &args.file), ("--digest-of", &args.digest_of)] {
        let fits = verb == "publish" && rest.is_empty();
        ensure!(file.is_none() || fits, "{flag} goes with `publish`, in place of text");
    }
    let replaceable = Force { force: args.force }.or(&[Precious::Proof]);
    let target = |path| Target::new(Some(path), true, &[], replaceable);
    let target = args.output.as_deref().map(target).transpose()?;
    let outcome = match verb {
        "publish" => args.publish(&rest),
        "prove" if let Some(clock) = args.reference => {
            ensure!(!rest.contains('\n'), "a command is one line");
            let own = client::value(&args.call("status")?, "node")?.parse()?;
            client::prove_on(&args.control, &rest, [clock, own], args.timeout())
        }
        "db-backup" if !rest.is_empty() => args.back_up(&path::absolute(&rest)?),
        "db-restore" if !rest.is_empty() => args.restore(&path::absolute(&rest)?),
        _ => args.call(&args.words.join(" ")),
    };
    let mut out = Out::new();
    let mut fields = match outcome.map_err(anyhow::Error::downcast::<Refusal>) {
        Ok(fields) => fields,
        Err(Err(error)) => return Err(error),
        Err(Ok(Refusal { code, message })) => {
            if args.json {
                json::line(&mut out.buffer, &json!({"ok": false, "code": code, "error": message}));
            }
            if !args.quiet {
                output::error(message.replace(char::is_control, " "));
            }
            return out.flush().map(|()| Status::Refused(code));
        }
    };
    if let Some(target) = &target {
        target.write_whole(&parse_hex(client::value(&fields, "proof")?)?)?;
        fields.retain(|(key, _)| key != "proof");
    }
    if target.is_some_and(|it| it.is_stdout()) {
        return Ok(Status::Done);
    } else if args.json {
        json::line(&mut out.buffer, &as_json(verb, fields));
    } else if !args.quiet {
        let is_terminal = io::stdout().is_terminal();
        for (key, value) in &fields {
            let gloss = gloss(key, value).filter(|_| is_terminal);
            let gloss = gloss.map_or(String::new(), |gloss| format!(" ({gloss})"));
            out.line(format!("{key}: {value}{gloss}").replace(char::is_control, " "));
        }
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
    add_lotis_keys(verb, &mut object);
    object
}

/// The keys that scripts for `loti` read.
fn add_lotis_keys(verb: &str, object: &mut Map<String, Value>) {
    let list = |key: &str| object.get(key).and_then(Value::as_array).into_iter().flatten();
    let tick = |line: &Value| {
        let mut parts =
            line.as_str().unwrap_or_default().split(' ').map(|it| it.rsplit('=').next());
        json!({"creator": parts.next(), "hash": parts.next(), "timestamp": parts.next()})
    };
    let found = |(event, content)| json!({"event": event, "content": content});
    let lists: Vec<(&str, Value)> = match verb {
        "chain" => vec![
            ("lowerBound", list("lower").map(tick).collect()),
            ("upperBound", list("upper").map(tick).collect()),
        ],
        "event-find" => vec![("matches", list("event").zip(list("content")).map(found).collect())],
        _ => Vec::new(),
    };
    let keys = [("ok", true.into()), ("code", 0.into())].into_iter().chain(lists);
    object.extend(keys.map(|(key, value)| (key.into(), value)));
}
