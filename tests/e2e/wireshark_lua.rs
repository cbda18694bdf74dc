//! The Lua dissector, held to the plugin through real tshark.

use std::fs;

use loti_core::random::Random;

use crate::support::frames::*;
use crate::support::tshark::Tshark;
use crate::support::*;

/// Each field's name and type.
fn registered(tshark: &Tshark) -> Vec<(String, String)> {
    let listed = run(tshark.command("tshark").args(["-G", "fields"]), b"").exits(0).out;
    let rows = listed.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    rows.filter(|row| row[0] == "F" && row[2].starts_with("loti."))
        .map(|row| (row[2].into(), row[3].into()))
        .collect()
}

/// The plugin's line starts with the codes of all findings, and the script knows only a few.
fn without_codes(line: &str) -> String {
    let bare = |part: &str| {
        part.strip_prefix('[')
            .and_then(|it| it.split_once("] "))
            .map_or(part, |it| it.1)
            .to_string()
    };
    line.split(" | ").map(bare).collect::<Vec<_>>().join(" | ")
}

/// Gives the number of frames with LOTI.
fn compare([plugin, script]: &[Tshark; 2], names: &[String], capture: &str) -> usize {
    let fields: Vec<_> = ["frame.number", "_ws.col.Info"]
        .into_iter()
        .chain(names.iter().map(String::as_str))
        .collect();
    let filter = ["-Y", "loti || loti.quoted"];
    let theirs =
        plugin.fields(capture, &[&filter[..], &["-o", "loti.verify:false"]].concat(), &fields);
    let ours = script.fields(capture, &filter, &fields);
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_eq!(
            without_codes(&ours[1]),
            without_codes(&theirs[1]),
            "{capture}, frame {}",
            theirs[0]
        );
        for index in (0..fields.len()).filter(|index| *index != 1) {
            assert_eq!(
                ours[index], theirs[index],
                "{capture}, frame {}: {}",
                theirs[0], fields[index]
            );
        }
    }
    assert_eq!(ours.len(), theirs.len(), "{capture}");
    ours.len()
}

fn both() -> ([Tshark; 2], Vec<String>) {
    let both = [Tshark::new(), Tshark::with_lua()];
    let [plugin, script] = both.each_ref().map(registered);
    assert!(script.len() > 35 && script.iter().all(|it| plugin.contains(it)), "{script:?}");
    (both, script.into_iter().map(|(name, _)| name).collect())
}

#[test]
fn wireshark_shows_the_same_fields_on_every_sample() {
    let (both, names) = both();
    let frames: usize = all_captures().iter().map(|capture| compare(&both, &names, capture)).sum();
    assert!(frames > 10_000, "{frames}");
}

#[test]
fn wireshark_shows_the_same_fields_on_damaged_datagrams_and_on_owned_ports() {
    let ((both, names), random) = (both(), &mut Random::from_seed(33));
    let sound = read_pcap(&fs::read(sample("pair-signed.pcap")).unwrap());
    let mut frames = vec![packet(&case(1)), packet(&case(1).repeat(3))];
    for (_, frame) in sound.iter().cycle().take(1000) {
        let mut payload = frame[42..].to_vec();
        let at = random.below(payload.len());
        match random.below(4) {
            0 => payload.truncate(at + 1),
            1 => payload.push(7),
            _ => payload[at] = [0, 1, 31, 0xff, b'%'][random.below(5)],
        }
        frames.push(packet(&payload));
    }
    for content in [
        "%s%n \"a\" \\ \n\u{1b}[2J \u{202e} Zoë 漢",
        "a long text that does not fit into the preview",
    ] {
        frames.push(packet(
            &hex::decode(tool(&["craft", "response", "--content", content]).out.trim()).unwrap(),
        ));
    }
    let owned = [53, 123, 5060, 7003].map(|port| ipv4((5, 6), 0, 0, &udp((port, port), &case(3))));
    let owned = both[1].home.file("owned.pcap", pcap(101, &owned));
    let listed = both[1].read(&owned, &["-Y", "loti.type == 2"]).out;
    assert_eq!(listed.matches("Response from b3c26663").count(), 4, "{listed}");
    let capture = both[0].home.file("damaged.pcap", pcap(101, &frames));
    assert_eq!(compare(&both, &names, &capture), frames.len());
    let cut = both[0].home.path("cut.pcap");
    program("editcap", &["-s", "130", &sample("pair-signed.pcap"), &cut]);
    assert_eq!(compare(&both, &names, &cut), sound.len());
}

#[test]
fn wireshark_with_the_script_gives_no_verdict_and_leaves_afs_its_own() {
    let (script, plugin) = (Tshark::with_lua(), Tshark::new());
    let tree = script
        .read(&sample("faults.pcap"), &["-V", "-P", "-O", "loti"])
        .prints("checks no hash")
        .prints("[malformed: truncated]")
        .out;
    assert!(!tree.contains("proven") && !tree.contains("valid"), "{tree}");
    let capture = sample("shared-with-rx.pcap");
    let afs = |tshark: &Tshark| tshark.fields(&capture, &["-Y", "rx"], &["frame.number"]);
    assert!(!afs(&script).is_empty() && afs(&script) == afs(&plugin));
    plugin.add_lua();
    assert_eq!(plugin.read(&capture, &["-V"]).out, Tshark::new().read(&capture, &["-V"]).out);
}
