//! Files that follow one another are one capture.

use std::fs;

use serde_json::Value;

use crate::support::frames::*;
use crate::support::*;

fn frames(scratch: &Scratch, name: &str) -> Vec<(u64, Vec<u8>)> {
    program("editcap", &["-F", "pcap", &sample(name), &scratch.path("whole")]);
    read_pcap(&fs::read(scratch.path("whole")).unwrap())
}

/// As `tcpdump -C` names them, which is not how the shell sorts them.
fn rotate(scratch: &Scratch, name: &str, frames: &[(u64, Vec<u8>)], size: usize) -> Vec<String> {
    let parts = frames.chunks(size).enumerate();
    let mut files: Vec<_> = parts
        .map(|(index, it)| scratch.file(&format!("{name}{index}"), timed_pcap(1, it)))
        .collect();
    files.sort();
    files
}

fn stories(inputs: &[String]) -> Vec<[Value; 4]> {
    let args: Vec<_> =
        ["trace", "--json"].into_iter().chain(inputs.iter().map(|it| &it[..])).collect();
    let lines = tool(&args).exits(0).json();
    lines
        .iter()
        .map(|it| ["discovery", "outcome", "latency", "stopped"].map(|key| it[key].clone()))
        .collect()
}

#[test]
fn parts_of_any_size_tell_the_story_of_the_whole() {
    let scratch = Scratch::new();
    let mut frames = frames(&scratch, "line-fragmented.pcapng");
    for size in [1, 7, 160] {
        // The kernel may give the last frame of one file a later time than the first of the next.
        if size == 160 {
            frames[159].0 = frames[160].0 + 20;
        }
        let whole = stories(&[scratch.file("whole", timed_pcap(1, &frames))]);
        assert_eq!(whole.iter().filter(|[_, outcome, ..]| outcome == "unanswered").count(), 3);
        assert_eq!(
            stories(&rotate(&scratch, &format!("{size}/part"), &frames, size)),
            whole,
            "{size}"
        );
        assert_eq!(stories(&[scratch.path(&size.to_string())]), whole, "{size}");
    }
}

#[test]
fn two_hosts_rotated_files_stay_two_captures() {
    let scratch = Scratch::new();
    let frames = frames(&scratch, "line-fragmented.pcapng");
    let later: Vec<_> =
        frames.iter().map(|(time, frame)| (time + 300_000, frame.clone())).collect();
    rotate(&scratch, "all/host1-", &frames, 11);
    rotate(&scratch, "all/host2-", &later, 13);
    assert_eq!(stories(&[scratch.path("all")]), stories(&[scratch.path("whole")]));
}

#[test]
fn many_parts_need_few_open_files() {
    let scratch = Scratch::new();
    rotate(&scratch, "parts/part", &frames(&scratch, "line-fragmented.pcapng"), 1);
    let binary = BUILT.join("loti-tool").display().to_string();
    let script = "ulimit -n 32 && \"$0\" verify --json \"$1\"/*";
    assert_eq!(
        program("sh", &["-c", script, &binary, &scratch.path("parts")]).summary()["valid"],
        227
    );
}

#[test]
fn what_a_folder_holds_besides_is_named_and_does_not_pass() {
    let scratch = Scratch::new();
    let folder = scratch.path("case");
    scratch.file("case/just-opened.pcap", "");
    tool(&["verify", &folder]).exits(2).tells("nothing that can be read");
    scratch.file("case/deep/proof", fs::read(sample("bounds.loti")).unwrap());
    tool(&["verify", &folder]).exits(0).prints("1 proof");
    scratch.file("case/notes.txt", "Taken on Monday");
    scratch.file("case/sum", "ab".repeat(32));
    tool(&["verify", &folder]).exits(3).tells("notes.txt").tells("sum").prints("Not read: 2 files");
}
