//! Runs the built programs.

pub mod browser;
pub mod daemon;
pub mod frames;
pub mod tshark;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::Duration;

use serde_json::Value;

/// How long a test waits for something that should come at once. It guards against a hang only.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The captures for which the reference implementation's own reading is known.
pub const RECORDED: [&str; 7] = [
    "pair-signed.pcap",
    "line-fragmented.pcapng",
    "line-unsigned-any.pcap",
    "mesh-flood.pcap",
    "ipv6-vlan-reordered.pcap",
    "shared-with-rx.pcap",
    "faults.pcap",
];

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The folder with the binary and the plugin, which `cargo test` alone would not build.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_path_buf();
    let mut build = Command::new(env!("CARGO"));
    // Naming a test gives the features that `cargo test` has built with.
    build
        .args(["build", "--workspace", "--lib", "--bins", "--test", "e2e", "--quiet"])
        .current_dir(root());
    build.args(folder.ends_with("release").then_some("--release"));
    // Build scripts that watch these would run again, and all that follows them would be rebuilt.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        build.env_remove(name);
    }
    assert!(build.status().unwrap().success(), "the workspace does not build");
    folder
});

pub fn sample(name: &str) -> String {
    root().join("captures").join(name).display().to_string()
}

/// What the reference implementation made of a capture.
pub fn expected(capture: &str) -> Vec<Value> {
    let stem = capture.split('.').next().unwrap();
    let file = fs::File::open(sample(&format!("expected/{stem}.expected.jsonl.gz"))).unwrap();
    json_lines(&std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap())
}

pub fn json_file(name: &str) -> Value {
    serde_json::from_slice(&fs::read(sample(name)).unwrap()).unwrap()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

/// One key of every line.
pub fn column(lines: &[Value], key: &str) -> Vec<Value> {
    lines.iter().map(|line| line[key].clone()).collect()
}

pub fn codes(line: &Value) -> Vec<&str> {
    line["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["code"].as_str().unwrap())
        .collect()
}

pub fn command(args: &[&str]) -> Command {
    let mut command = Command::new(BUILT.join("loti-tool"));
    command.args(args).env_remove("CLICOLOR_FORCE");
    command
}

/// The commands that a `--help` lists under any heading before its options.
pub fn commands_in(help: &str) -> Vec<&str> {
    let lists = help.split_once("\nUsage:").unwrap().1.split("\nOptions:").next().unwrap();
    let rows = lists.lines().filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
    rows.filter(|name| name.starts_with(char::is_lowercase) && *name != "help").collect()
}

pub fn tool(args: &[&str]) -> Ran {
    tool_with(args, b"")
}

pub fn tool_with(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(&mut command(args), input.as_ref())
}

/// Runs one of Wireshark's file tools, or any other program, and expects it to succeed.
pub fn program(name: &str, args: &[&str]) -> Ran {
    run(Command::new(name).args(args), b"").exits(0)
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // The program may rightly stop reading early.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let (out, err) = (
        String::from_utf8_lossy(&output.stdout).into(),
        String::from_utf8_lossy(&output.stderr).into(),
    );
    let ran = Ran { status: output.status.code().unwrap_or(-1), bytes: output.stdout, out, err };
    assert!(!ran.err.contains("panicked"), "{command:?}: {}", ran.err);
    ran
}

pub struct Ran {
    pub status: i32,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            status,
            "\n{}\n{}",
            self.out.chars().take(2000).collect::<String>(),
            self.err
        );
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "no {text:?} in:\n{}", self.out);
        self
    }

    #[track_caller]
    pub fn tells(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no {text:?} in:\n{}", self.err);
        self
    }

    pub fn json(&self) -> Vec<Value> {
        json_lines(&self.out)
    }

    /// The last line of `verify --json`.
    pub fn summary(&self) -> Value {
        self.json().pop().unwrap()["summary"].take()
    }
}

/// A program that runs beside the test, and is killed with it.
pub struct Running {
    pub child: Child,
    lines: mpsc::Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("no line came")
    }

    pub fn signal(&self, name: &str) {
        program("sh", &["-c", &format!("kill -{name} {}", self.child.id())]);
    }

    /// Waits for the end, with standard input still open.
    pub fn finish(mut self) -> Ran {
        let out: String = self.lines.iter().map(|line| line + "\n").collect();
        let mut err = String::new();
        self.child.stderr.take().map(|mut stderr| stderr.read_to_string(&mut err));
        Ran { status: self.child.wait().unwrap().code().unwrap_or(-1), bytes: Vec::new(), out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// A folder that goes away with the test, and that an unprivileged tshark can use.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
        Self(folder)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

/// Every capture under `captures/`, but for those of the companion protocols.
pub fn all_captures() -> Vec<String> {
    let found =
        program("find", &[&sample(""), "-name", "*.pcap*", "!", "-path", "*/captures/open*"]);
    let mut captures: Vec<_> = found.out.lines().map(String::from).collect();
    captures.sort();
    captures
}

/// A socket on a free port of a loopback address, and that address.
pub fn listener(host: &str) -> (std::net::UdpSocket, String) {
    let socket = std::net::UdpSocket::bind(format!("{host}:0")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

/// An address that nothing is bound to. Its port is below those that the system hands out, so no
/// other test can take it meanwhile.
pub fn unused_address(host: &str) -> String {
    static NEXT: AtomicU16 = AtomicU16::new(21_000);
    format!("{host}:{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
