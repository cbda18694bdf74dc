//! `wireshark install`, `check` and `uninstall`, as an ordinary user with a home of their own.

use std::fs;

use crate::support::tshark::{VERSION, as_user, is_root};
use crate::support::*;

struct User {
    home: Scratch,
    /// The tool and the plugin as a build leaves them, and an empty stand-in for the global folders.
    build: Scratch,
}

impl User {
    fn new() -> Self {
        let build = Scratch::new();
        for file in ["loti-tool", "libloti_dissector.so"] {
            program("cp", &[BUILT.join(file).to_str().unwrap(), &build.path(file)]);
        }
        // Without its global extcap folder, Wireshark 4.4 lists no personal extcap either.
        fs::create_dir(build.path("extcap")).unwrap();
        Self { home: Scratch::new(), build }
    }

    fn run(&self, program: &str, args: &[&str]) -> Ran {
        run(
            as_user(program, &self.home)
                .env("WIRESHARK_PLUGIN_DIR", self.build.path("global"))
                .env("WIRESHARK_EXTCAP_DIR", self.build.path("extcap"))
                .args(args),
            b"",
        )
    }

    fn wireshark(&self, args: &[&str]) -> Ran {
        self.run(&self.build.path("loti-tool"), &[&["wireshark"], args].concat())
    }

    fn plugin(&self) -> Vec<u8> {
        fs::read(self.build.path("libloti_dissector.so")).unwrap()
    }

    /// With the number that Wireshark compares with its own minor version changed to 9.
    fn plugin_for_another_version(&self) -> Vec<u8> {
        let symbols = program("nm", &["-D", &self.build.path("libloti_dissector.so")]).out;
        let address = symbols.lines().find(|line| line.ends_with("plugin_want_minor")).unwrap();
        let mut plugin = self.plugin();
        // Read-only data lies at the same place in the file as in memory.
        plugin[usize::from_str_radix(&address[..16], 16).unwrap()] = 9;
        plugin
    }

    fn files(&self) -> String {
        program("find", &[&self.home.path(""), "-mindepth", "1", "-printf", "%P\n"]).out
    }
}

fn personal(place: &str) -> String {
    format!(".local/lib/wireshark/plugins/{}", place.replace("VERSION", &VERSION))
}

#[test]
fn install_makes_tshark_decode_and_uninstall_leaves_nothing() {
    let user = User::new();
    user.wireshark(&["check"]).exits(1).prints("Not installed").prints("wireshark install");
    for _again in 0..2 {
        user.wireshark(&["install"]).exits(0).prints("and decodes LOTI with it");
    }
    let capture = user.build.file("capture", fs::read(sample("faults.pcap")).unwrap());
    user.run("tshark", &["-C", "LOTI", "-r", &capture]).exits(0).prints("LOTI invalid 1 [invalid");
    assert_eq!(user.run("tshark", &["-D"]).out.contains("loti-sim"), *VERSION != "4.0");
    user.wireshark(&["uninstall"]).exits(0).prints("Removed");
    assert_eq!(user.files(), "");
    user.wireshark(&["uninstall"]).exits(0).prints("Nothing was installed");
}

#[test]
fn what_the_user_changed_or_added_is_kept() {
    let user = User::new();
    user.wireshark(&["install"]).exits(0);
    let theirs =
        [".config/wireshark/profiles/LOTI/colorfilters".into(), personal("VERSION/epan/notes.txt")];
    let theirs = theirs.map(|file| user.home.file(&file, "# mine"));
    user.wireshark(&["install"]).exits(0).prints("Kept");
    user.wireshark(&["uninstall"]).exits(0).prints("Kept");
    assert_eq!(theirs.map(|file| fs::read_to_string(file).unwrap()), ["# mine"; 2]);
    assert!(!user.files().contains("loti.so") && !user.files().contains("dfilter_buttons"));
}

#[test]
fn install_refuses_what_would_not_load_and_changes_nothing() {
    let user = User::new();
    let other = user.build.file("other.so", user.plugin_for_another_version());
    user.wireshark(&["install", "--plugin", &other]).exits(2).tells("built for Wireshark 4.9");
    user.wireshark(&["install", "--plugin", "/usr/bin/env"]).exits(2).tells("not the LOTI plugin");
    user.wireshark(&["install", "--tshark", "/nonexistent"])
        .exits(2)
        .tells("apt-get install tshark");
    user.wireshark(&["install", "--global"]).exits(2).tells("needs sudo");
    assert_eq!(user.files(), "");
}

#[test]
fn without_a_built_plugin_the_lua_dissector_is_installed_until_there_is_one() {
    let user = User::new();
    let (beside, plugin) =
        (user.build.path("libloti_dissector.so"), user.build.path("elsewhere.so"));
    fs::rename(beside, &plugin).unwrap();
    user.wireshark(&["install"])
        .exits(0)
        .prints("loti.lua, and decodes LOTI")
        .prints("checks nothing");
    let capture = user.build.file("capture", fs::read(sample("pair-signed.pcap")).unwrap());
    user.run("tshark", &["-r", &capture]).exits(0).prints("[unverified] Response from");
    user.wireshark(&["install", "--plugin", &plugin]).exits(0).prints("loti.so, and decodes LOTI");
    assert!(!user.files().contains("loti.lua"));
    user.wireshark(&["install"]).exits(2).tells("the binary plugin is installed");
    user.wireshark(&["uninstall"]).exits(0);
    assert_eq!(user.files(), "");
}

#[test]
fn check_names_each_way_to_fail() {
    let (sound, other) = (User::new().plugin(), User::new().plugin_for_another_version());
    let (right, off) = (personal("VERSION/epan/loti.so"), ".config/wireshark/");
    let cases: [(_, Vec<(_, &[u8])>); _] = [
        ("Wrong version", vec![(right.clone(), &other)]),
        ("Wrong version", vec![(personal("4.9/epan/loti.so"), &other)]),
        ("Wrong folder", vec![(personal("VERSION/loti.so"), &sound)]),
        ("Wrong folder", vec![(format!("{off}plugins/loti.so"), &sound)]),
        ("is damaged", vec![(right.clone(), &sound[..5000])]),
        ("Duplicate", vec![(right.clone(), &sound), (personal("VERSION/epan/copy.so"), &sound)]),
        (
            "Disabled: loti is",
            vec![(right.clone(), &sound), (format!("{off}disabled_protos"), b"loti\n")],
        ),
        (
            "Disabled: loti_udp",
            vec![(right.clone(), &sound), (format!("{off}heuristic_protos"), b"loti_udp,0\n")],
        ),
    ];
    for (cause, files) in cases {
        let user = User::new();
        files.iter().for_each(|(path, bytes)| drop(user.home.file(path, bytes)));
        let checked = user.wireshark(&["check"]).exits(1).prints(cause).prints("Fix: ");
        assert!(!checked.out.contains('✓'), "{}", checked.out);
    }
}

#[test]
fn a_global_copy_is_never_doubled() {
    let user = User::new();
    let global = user.build.file(&format!("global/{}/epan/loti.so", *VERSION), user.plugin());
    user.wireshark(&["check"]).exits(0).prints(&global);
    user.wireshark(&["install"]).exits(2).tells("two copies clash");
    user.home.file(&personal("VERSION/epan/loti.so"), user.plugin());
    user.wireshark(&["check"]).exits(1).prints("Duplicate");
}

#[test]
fn root_is_told_that_personal_plugins_are_ignored() {
    let user = User::new();
    user.home.file(&personal("VERSION/epan/loti.so"), user.plugin());
    let as_root = |action| {
        // A user namespace makes an ordinary user root. Root ignores WIRESHARK_PLUGIN_DIR, so the
        // machine's own global plugins are hidden under an empty folder, in this namespace alone.
        let hide = r#"plugins=$(pkg-config --variable=plugindir wireshark)
            [ ! -d "$plugins" ] || mount -t tmpfs none "$plugins" || exit; exec "$0" wireshark "$1""#;
        let mut command = std::process::Command::new("unshare");
        command.args((!is_root()).then_some("--map-root-user"));
        command.args(["--mount", "sh", "-c", hide, &user.build.path("loti-tool"), action]);
        run(command.env("HOME", user.home.path("")), b"")
    };
    as_root("install").exits(2).tells("Add --global");
    as_root("check").prints("Running as root");
}

#[test]
fn a_copied_home_never_reaches_into_the_original() {
    let (original, copy) = (User::new(), User::new());
    original.wireshark(&["install"]).exits(0);
    let files = original.files();
    program("cp", &["-a", &original.home.path("."), &copy.home.path("")]);
    copy.wireshark(&["uninstall"]).exits(0).prints("Nothing was installed");
    assert_eq!(original.files(), files);
}
