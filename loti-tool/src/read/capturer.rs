//! Captures on an interface through dumpcap or tcpdump. Those programs have the right to capture, or
//! know how to get it.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use loti_core::inspect::Protocol;
use loti_core::text::Escaped;

use crate::interrupt;

/// `udp` would drop ICMP errors and frames with a VLAN tag, and `udp port` later fragments too.
const FILTER: &str = "not tcp";

const HOW_TO_GET_THE_RIGHT: &str = "To get that right on Debian or Ubuntu, run `sudo dpkg-reconfigure \
    wireshark-common`, answer yes, run `sudo usermod -aG wireshark $USER`, and log in again. Or let only \
    tcpdump run as root: `sudo tcpdump -U -w - -i INTERFACE not tcp | loti-tool COMMAND -`";

/// The program is stopped when this is dropped.
pub struct Capturer(Arc<Mutex<Child>>);

/// The capture as the program writes it. If the program fails, its own words are the error.
pub struct Captured {
    program: &'static str,
    child: Arc<Mutex<Child>>,
    frames: BufReader<ChildStdout>,
    messages: ChildStderr,
}

impl Capturer {
    pub fn start(interface: &str, protocol: &Protocol) -> Result<(Self, Captured)> {
        let filter = if protocol.streaming.is_some() { "" } else { FILTER };
        // Both programs get a buffer of 16 MiB, since a burst of fragments overflows the default buffer.
        let programs = [
            ("dumpcap", ["-q", "-B", "16", "-w", "-", "-i", interface, "-f", filter]),
            ("tcpdump", ["-U", "-B", "16384", "-w", "-", "-i", interface, "--", filter]),
        ];
        let mut failures = Vec::new();
        for (program, arguments) in programs {
            match Self::run(program, &arguments) {
                Ok(started) => return Ok(started),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => failures.push(error.to_string()),
            }
        }
        let is_refusal = |text: &&String| text.to_lowercase().contains("permi");
        match failures.iter().find(|it| !is_refusal(it)) {
            Some(failure) => bail!("cannot capture on this interface. {failure}"),
            None if failures.is_empty() => {
                bail!("to capture, install dumpcap (it comes with Wireshark) or tcpdump")
            }
            None => bail!("you may not capture on this interface. {HOW_TO_GET_THE_RIGHT}"),
        }
    }

    /// Returns once the program has begun its capture.
    fn run(program: &'static str, arguments: &[&str]) -> io::Result<(Self, Captured)> {
        let mut command = Command::new(program);
        command.args(arguments).env("LC_ALL", "C");
        let mut child =
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let capturer = Self(Arc::new(child.into()));
        let (frames, messages) = pipes.ok_or(ErrorKind::BrokenPipe)?;
        let mut captured = Captured {
            program,
            child: capturer.0.clone(),
            frames: BufReader::new(frames),
            messages,
        };
        if captured.frames.fill_buf()?.is_empty() {
            captured.ending()?;
        }
        Ok((capturer, captured))
    }
}

impl Drop for Capturer {
    fn drop(&mut self) {
        let mut child = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        _ = child.kill().and_then(|()| child.wait());
    }
}

impl Captured {
    fn ending(&mut self) -> io::Result<()> {
        let mut messages = Vec::new();
        self.messages.read_to_end(&mut messages)?;
        let status = self.child.lock().unwrap_or_else(PoisonError::into_inner).wait()?;
        if status.success() || interrupt::asked() {
            return Ok(());
        }
        let (messages, program) = (String::from_utf8_lossy(&messages), self.program);
        let complaint = messages.lines().rev().find(|line| line.starts_with(program));
        Err(io::Error::other(complaint.map_or(format!("{program} ended with {status}"), |it| {
            Escaped(it).to_string().replace("\\\"", "'")
        })))
    }
}

impl Read for Captured {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self.frames.read(bytes)? {
            0 => self.ending().map(|()| 0),
            count => Ok(count),
        }
    }
}
