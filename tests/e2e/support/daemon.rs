//! A real `loti-tool node` on loopback.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{BUILT, PATIENCE, Ran, Running, command, run, tool};

pub struct Daemon {
    pub process: Running,
    pub control: String,
    pub id: String,
    pub address: String,
}

impl Daemon {
    /// Ticks 20 times a second on a free port of 127.0.0.1, unless `flags` say otherwise.
    pub fn start(control: &str, flags: &[&str]) -> Self {
        let mut node = command(&[&["node", "--control", control], flags].concat());
        for default in [
            ["--port", "0"],
            ["--bind", "127.0.0.1"],
            ["--clock-interval", "0.05"],
            ["--expiry", "30"],
        ] {
            node.args(default.iter().filter(|_| !flags.contains(&default[0])));
        }
        let mut process = Running::start(node.stderr(Stdio::piped()));
        let mut log =
            BufReader::new(process.child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let banner =
            log.find(|line| line.contains("is listening on") || line.starts_with("error")).unwrap();
        let ["note:", "node", id, "is", "listening", "on", address] =
            banner.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{banner}")
        };
        thread::spawn(move || log.count());
        Self { process, control: control.into(), id: id[2..].into(), address: address.into() }
    }

    pub fn ctl(&self, words: &[&str]) -> Ran {
        tool(&[&["ctl", "--control", &self.control], words].concat())
    }

    /// The reply to a command that must succeed.
    pub fn ask(&self, words: &[&str]) -> Value {
        self.ctl(&[&["--json"], words].concat()).exits(0).json().remove(0)
    }

    /// Gives the event's name, as CREATOR:HASH.
    pub fn publish(&self, text: &str) -> String {
        format!("{}:{}", self.id, self.ask(&["publish", text])["event"].as_str().unwrap())
    }

    pub fn link(&self, other: &Self) {
        for (near, far) in [(self, other), (other, self)] {
            near.ask(&["peer-add", &format!("{}:{}", far.id, far.address)]);
        }
    }

    /// Returns once the node holds `count` more clock events.
    pub fn await_ticks(&self, count: u64) {
        let ticks =
            || self.ask(&["status"])["clockEvents"].as_str().unwrap().parse::<u64>().unwrap();
        let goal = ticks() + count;
        eventually(|| ticks() >= goal);
    }
}

pub fn stop(node: Daemon) {
    node.ask(&["stop"]);
    node.process.finish().exits(0);
}

/// One request, without the cost of starting `ctl`.
pub fn request(control: &str, line: &str) -> String {
    let mut stream = UnixStream::connect(control).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    writeln!(stream, "{line}").unwrap();
    std::io::read_to_string(stream).unwrap()
}

/// Runs a bash script in network and mount namespaces of its own, in `folder`. `$0` is `loti-tool`.
pub fn isolated(script: &str, folder: &str) -> Ran {
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    let mut shell = std::process::Command::new("timeout");
    shell
        .env("PATH", path)
        .current_dir(folder)
        .args(["120", "unshare", "-rnm", "bash", "-euc", script]);
    run(shell.arg(BUILT.join("loti-tool")), b"")
}

pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to hold");
        thread::sleep(Duration::from_millis(30));
    }
}
