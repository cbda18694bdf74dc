//! `-i`, with real dumpcap and tcpdump in a network namespace of the test's own.

use std::process::Command;

use crate::support::tshark::{as_user, is_root};
use crate::support::*;

/// Runs `script` where loopback is the only interface. `$0` is the tool.
fn in_namespace(script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.arg(if is_root() { "-n" } else { "-rn" }).env("PATH", "/usr/bin:/usr/sbin:/bin:/sbin");
    command
        .args(["bash", "-c", &format!("ip link set lo up mtu 1500; {script}")])
        .arg(BUILT.join("loti-tool"));
    command
}

#[test]
fn fragments_and_errors_come_through_either_program_and_ctrl_c_gives_the_summary() {
    // Without a real root, tcpdump cannot change to its own user.
    for capturer in ["dumpcap", "tcpdump"].into_iter().take(if is_root() { 2 } else { 1 }) {
        let scratch = Scratch::new();
        std::os::unix::fs::symlink(format!("/usr/bin/{capturer}"), scratch.path(capturer)).unwrap();
        let script = format!(
            r#"cd {folder}; set -m
            PATH={folder} $0 decode -i lo > decoded & decode=$!
            PATH={folder} $0 trace -i lo > traced & trace=$!
            for _ in $(seq 8); do
                $0 craft request | $0 send - --to 127.0.0.1:7000
                $0 craft response --content $(printf %04000d 0) | $0 send - --to 127.0.0.1:7000
                sleep 0.25
            done 2>/dev/null
            for _ in $(seq 240); do grep -q 'valid Response' decoded && break; sleep 0.25; done
            kill -INT -- -$trace; kill -TERM $decode
            wait $trace && wait $decode && cat decoded traced"#,
            folder = scratch.path("")
        );
        run(&mut in_namespace(&script), b"")
            .exits(0)
            .prints("valid Response")
            .prints("ICMP port unreachable");
    }
}

#[test]
fn a_refusal_says_how_to_get_the_right_and_a_wrong_name_says_so() {
    run(&mut in_namespace("$0 verify -i nosuch0"), b"").exits(2).tells("nosuch0").tells("device");
    let home = Scratch::new();
    program("cp", &[BUILT.join("loti-tool").to_str().unwrap(), &home.path("")]);
    // A new user namespace has no right to the interfaces around it.
    let mut command = as_user("unshare", &home);
    run(command.args(["-U", "./loti-tool", "health", "-i", "lo"]), b"")
        .exits(2)
        .tells("may not capture")
        .tells("usermod");
}
