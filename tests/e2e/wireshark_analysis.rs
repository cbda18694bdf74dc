//! What the plugin shows across frames, its dialogs' data, the profile and the extcap.

use std::fs;

use crate::support::tshark::Tshark;
use crate::support::*;

#[test]
fn frames_are_linked() {
    let (tshark, capture) = (Tshark::new(), sample("line-fragmented.pcapng"));
    let fields = ["frame.number", "loti.request_in", "loti.response_in"];
    let rows = tshark.fields(&capture, &["-2", "-Y", "loti.discovery == 1"], &fields);
    assert_eq!(
        rows,
        [
            ["160", "", "167"],
            ["161", "", "165"],
            ["162", "", "163"],
            ["163", "162", ""],
            ["165", "161", ""],
            ["167", "160", ""]
        ]
    );
    let row = tshark
        .fields(
            &capture,
            &["-Y", "frame.number == 163"],
            &[
                "loti.response_time",
                "frame.time_delta",
                "loti.clock.announced_in",
                "loti.clock.hash",
            ],
        )
        .remove(0);
    assert_eq!(row[0], row[1]);
    assert_eq!(row[2].split(',').count(), 2);
    for (frame, hash) in row[2].split(',').zip(row[3].split(',')) {
        assert_eq!(
            tshark.fields(
                &capture,
                &["-Y", &format!("frame.number == {frame}")],
                &["loti.last_hash"]
            ),
            [[hash]]
        );
    }
}

#[test]
fn statistics_and_exports_work() {
    let (tshark, capture) = (Tshark::new(), sample("line-fragmented.pcapng"));
    let row = |table: &str, label: &str| {
        let out = tshark.read(&capture, &["-2", "-q", "-z", table]).out;
        out.lines()
            .find_map(|line| line.split_once(label))
            .expect(&out)
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .to_string()
    };
    assert_eq!(
        [
            row("loti,tree", " valid "),
            row("loti,tree", " response "),
            row("loti,tree", " unanswered ")
        ],
        ["227", "6", "3"]
    );
    assert_eq!([row("loti,srt", "To the originator"), row("loti,srt", "To a relay")], ["2", "4"]);
    tshark.read(&capture, &["-q", "--export-objects", "loti,objects"]);
    let extracted = tool(&["extract", &capture, "-o", &tshark.home.path("extracted")]).out;
    assert_eq!(fs::read_dir(tshark.home.path("objects")).unwrap().count(), 4);
    for path in extracted.lines() {
        assert_eq!(
            fs::read(path.replace("/extracted/", "/objects/")).unwrap(),
            fs::read(path).unwrap()
        );
    }
}

#[test]
fn the_profile_colours_rows_and_adds_columns() {
    let tshark = Tshark::new();
    for file in ["colorfilters", "dfilter_buttons", "preferences"] {
        tshark.home.file(
            &format!(".config/wireshark/profiles/LOTI/{file}"),
            fs::read(root().join("loti-tool/profile").join(file)).unwrap(),
        );
    }
    // The sample's frames are dated before its records, which `clock-skew` would colour.
    let later = tshark.home.path("later.pcap");
    program("editcap", &["-t", "86400", &sample("faults.pcap"), &later]);
    let rules =
        tshark.fields(&later, &["-C", "LOTI", "--color"], &["frame.coloring_rule.name"]).concat();
    assert_eq!(
        [&rules[..5], &rules[16..17], &rules[29..30]].concat(),
        ["notification", "request", "response", "incident", "error", "unverified", "warning"]
            .map(|rule| format!("LOTI {rule}"))
    );
    assert_eq!(
        tshark.read(&sample("faults.pcap"), &["-C", "LOTI"]).prints("LOTI invalid 1 [invalid").err,
        ""
    );
}

#[test]
fn the_extcap_plays_a_network_into_wiresharks_pipe() {
    let (tshark, extcap) = (Tshark::new(), BUILT.join("loti-tool"));
    fs::create_dir(tshark.home.path("extcap")).unwrap();
    program("cp", &[extcap.to_str().unwrap(), &tshark.home.path("extcap")]);
    let mut live = tshark.command("tshark");
    live.env("WIRESHARK_EXTCAP_DIR", tshark.home.path("extcap")).args([
        "-i",
        "loti-sim",
        "-c",
        "5",
        "-T",
        "fields",
        "-e",
        "loti.verdict",
    ]);
    assert_eq!(run(&mut live, b"").exits(0).out, "valid\n".repeat(5));
}

#[test]
fn a_frame_takes_no_query_from_a_frame_that_a_read_filter_dropped() {
    let options = ["-2", "-R", "loti.type == 0"];
    let rows = Tshark::new().fields(&sample("pair-signed.pcap"), &options, &["loti.discovery"]);
    assert!(rows.len() > 50 && rows.iter().all(|row| row == &[""]), "{rows:?}");
}
