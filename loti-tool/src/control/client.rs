//! The client's end of the control socket, for this daemon and for `lotid`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
#[cfg(not(unix))]
use std::net::TcpStream as Stream;
#[cfg(unix)]
use std::os::unix::net::UnixStream as Stream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::wire::NodeId;

use super::{ABORTED, Fields, Refusal, USAGE};
use crate::interrupt;

pub const USUAL_TIMEOUT: Duration = Duration::from_secs(120);

/// A request that has been sent.
pub struct Connection {
    stream: BufReader<Stream>,
    path: PathBuf,
    timeout: Duration,
    publishes: bool,
}

/// Asks the node behind `path`. A refusal comes as an error that is a [`Refusal`].
pub fn call(path: &Path, line: &str) -> Result<Fields> {
    call_within(path, line, USUAL_TIMEOUT)
}

pub fn call_within(path: &Path, line: &str, timeout: Duration) -> Result<Fields> {
    Connection::open(path, line, timeout)?.reply()
}

/// Asks for a proof on `clock`. `question` is such as `bounds last`, and `own` is the node's id.
pub fn prove_on(
    path: &Path,
    question: &str,
    [clock, own]: [NodeId; 2],
    timeout: Duration,
) -> Result<Fields> {
    if clock == own {
        return call_within(path, &format!("prove {question}"), timeout);
    }
    let outcome = call_within(path, &format!("prove-on {clock} {question}"), timeout);
    ensure!(
        !is_unknown(&outcome),
        "this node is lotid, which proves only on its own clock. `loti-tool prove` makes a proof on another clock from the nodes' backups"
    );
    outcome
}

/// Whether the daemon has refused a request because it has no such command.
pub fn is_unknown(outcome: &Result<Fields>) -> bool {
    let refusal = outcome.as_ref().err().and_then(anyhow::Error::downcast_ref::<Refusal>);
    refusal.is_some_and(|it| it.code == USAGE && it.message.starts_with("unknown command"))
}

impl Connection {
    pub fn open(path: &Path, line: &str, timeout: Duration) -> Result<Self> {
        #[cfg(unix)]
        let connection = Stream::connect(path);
        #[cfg(not(unix))]
        let connection: io::Result<Stream> =
            Err(io::Error::other("a control socket works on Unix only"));
        let mut stream =
            connection.with_context(|| format!("no node answers at {}", path.display()))?;
        stream.set_read_timeout(Some(timeout)).and(stream.set_write_timeout(Some(timeout)))?;
        // A node that hangs up early may have said why, so the reply decides.
        let _ = stream.write_all(format!("{line}\n").as_bytes());
        let publishes = line.starts_with("publish");
        Ok(Self { stream: BufReader::new(stream), path: path.into(), timeout, publishes })
    }

    pub fn reply(&mut self) -> Result<Fields> {
        let (path, timeout) = (&self.path, self.timeout);
        let mut lines = self.stream.by_ref().lines();
        let status = lines.next().unwrap_or(Err(ErrorKind::UnexpectedEof.into()));
        let status = status.map_err(|error| {
            let what = match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                    format!("the node gave no reply in {timeout:?}")
                }
                _ => "the node closed the connection without a reply".into(),
            };
            let risk =
                ". The event may have been published: look with `event-find` before you try again";
            anyhow!("{what}{}", if self.publishes { risk } else { "" })
        })?;
        if let Some(refusal) = status.strip_prefix("LOTI/1 ERR ") {
            let (code, message) = refusal.split_once(' ').unwrap_or((refusal, ""));
            return Err(Refusal::new(
                code.parse().ok().filter(|code| *code != 0).unwrap_or(ABORTED),
                message,
            )
            .into());
        }
        ensure!(
            status.starts_with("LOTI/1 OK"),
            "{} does not speak LOTI's control protocol",
            path.display()
        );
        let mut fields = Vec::new();
        for line in lines {
            match line?.split_once('\t') {
                Some((key, value)) => fields.push((key.into(), value.into())),
                None => return Ok(fields),
            }
        }
        Err(anyhow!("the node's reply was cut short"))
    }

    /// Copies the snapshot of `size` bytes that follows a reply.
    pub fn receive(&mut self, size: u64, file: &mut File) -> Result<()> {
        let mut snapshot = BufReader::with_capacity(256 << 10, self.stream.by_ref().take(size));
        // An orderly end removes the half-written file.
        interrupt::catch()?;
        let mut copied = 0;
        while let count @ 1.. = io::copy(&mut snapshot.by_ref().take(1 << 20), file)? {
            ensure!(!interrupt::asked(), "it was interrupted");
            copied += count;
        }
        ensure!(
            copied == size,
            "the node stopped after {copied} of {size} bytes; its log may say why"
        );
        Ok(())
    }

    /// Sends a snapshot, and gives the reply to it.
    pub fn upload(&mut self, mut file: File) -> Result<Fields> {
        let sent = io::copy(&mut file, self.stream.get_mut());
        let _ = self.stream.get_ref().shutdown(Shutdown::Write);
        match sent {
            // A node that refuses the snapshot hangs up early, and says why.
            Err(error)
                if !matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) =>
            {
                Err(error).context("cannot send the snapshot")
            }
            _ => self.reply(),
        }
    }
}

/// The first value of a key.
pub fn value<'a>(fields: &'a Fields, key: &str) -> Result<&'a str> {
    let found = fields.iter().find(|(other, _)| other == key);
    found.map(|(_, value)| &value[..]).with_context(|| format!("the node's reply has no \"{key}\""))
}
