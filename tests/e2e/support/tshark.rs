//! Real tshark, with the plugin that was just built.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

use super::{BUILT, Ran, Scratch, program, root, run};

const NOBODY: u32 = 65534;

/// As in "4.0".
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let banner = program("tshark", &["--version"]).out;
    let version = banner.split_whitespace().nth(2).unwrap();
    version.split('.').take(2).collect::<Vec<_>>().join(".")
});

pub fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// Runs as an ordinary user with `home` for a home. As root, Wireshark would ignore the plugin.
pub fn as_user(program: &str, home: &Scratch) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", "/usr/bin:/bin").env("LANG", "C.UTF-8");
    command.env("HOME", home.path("")).current_dir(home.path(""));
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

pub struct Tshark {
    pub home: Scratch,
}

impl Tshark {
    /// Fails unless the plugin loads: tshark itself would carry on without it.
    pub fn new() -> Self {
        let tshark = Self { home: Scratch::new() };
        let plugin = fs::read(BUILT.join("libloti_dissector.so")).unwrap();
        tshark.home.file(&format!("plugins/{}/epan/loti.so", *VERSION), plugin);
        let plugins = tshark.run(&["-G", "plugins"]);
        assert!(plugins.out.contains("loti.so"), "tshark did not load the plugin: {}", plugins.err);
        tshark
    }

    /// With the Lua dissector in place of the plugin.
    pub fn with_lua() -> Self {
        let tshark = Self { home: Scratch::new() };
        tshark.add_lua();
        tshark
    }

    pub fn add_lua(&self) {
        self.home.file(
            ".local/lib/wireshark/plugins/loti.lua",
            fs::read(root().join("dissector/loti.lua")).unwrap(),
        );
        let plugins = self.run(&["-G", "plugins"]);
        assert!(plugins.out.contains("loti.lua") && plugins.err.is_empty(), "{}", plugins.err);
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = as_user(program, &self.home);
        command.env("WIRESHARK_PLUGIN_DIR", self.home.path("plugins"));
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        let ran = run(self.command("tshark").args(args), b"").exits(0);
        for sign in ["Dissector bug", "the plugin failed", "Lua Error:", "Lua: Error"] {
            assert!(!ran.err.contains(sign) && !ran.out.contains(sign), "{args:?}: {}", ran.err);
        }
        ran
    }

    /// A copy that the user who runs tshark can read.
    pub fn copy(&self, capture: &str) -> String {
        self.home.file("capture", fs::read(capture).unwrap())
    }

    pub fn read(&self, capture: &str, options: &[&str]) -> Ran {
        self.run(&[&["-n", "-r", &self.copy(capture)], options].concat())
    }

    /// A row for each frame that `options` select.
    pub fn fields(&self, capture: &str, options: &[&str], fields: &[&str]) -> Vec<Vec<String>> {
        let mut args = [options, &["-T", "fields"]].concat();
        args.extend(fields.iter().flat_map(|field| ["-e", field]));
        let ran = self.read(capture, &args);
        ran.out.lines().map(|row| row.split('\t').map(String::from).collect()).collect()
    }

    /// The frame number and verdict of each LOTI datagram.
    pub fn verdicts(&self, capture: &str, options: &[&str]) -> Vec<(u64, String)> {
        let rows = self.fields(
            capture,
            &[options, &["-Y", "loti"]].concat(),
            &["frame.number", "loti.verdict"],
        );
        rows.into_iter().map(|row| (row[0].parse().unwrap(), row[1].clone())).collect()
    }
}
