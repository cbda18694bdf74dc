//! Files as they arrive: converted, wrapped, joined, or among other files.

use std::fs;

use crate::support::frames::*;
use crate::support::*;

fn with_returns(bytes: &[u8]) -> Vec<u8> {
    bytes.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}

#[test]
fn the_cause_is_named_and_editcap_is_not_advised() {
    let scratch = Scratch::new();
    let [proof, pcap, pcapng] =
        ["three-hops.loti", "pair-signed.pcap", "line-fragmented.pcapng"].map(sample);
    let read = |path: &String| fs::read(path).unwrap();
    let utf16 = |bytes: Vec<u8>| {
        [0xff, 0xfe].into_iter().chain(bytes.iter().flat_map(|it| [*it, 0])).collect()
    };
    let after_banner = |path| [&b"tcpdump: listening on eth0\n"[..], &read(path)].concat();
    let cases: [(Vec<u8>, &str); 12] = [
        (program("base64", &[&proof]).bytes, "base64 -d"),
        (program("base64", &[&pcapng]).bytes, "base64 -d"),
        (with_returns(&read(&proof)), "line ends"),
        (with_returns(&read(&pcap)), "line ends"),
        (with_returns(&read(&pcapng)), "line ends"),
        (with_returns(&after_banner(&pcapng)), "docker run -t"),
        (after_banner(&pcapng), "2>&1"),
        (utf16(read(&proof)), "PowerShell"),
        (b"<!DOCTYPE html>\n<html></html>".into(), "web page"),
        (b"%PDF-1.7\n".into(), "pdf"),
        (program("tar", &["cz", "-C", &sample(""), "bounds.loti"]).bytes, "tar xf"),
        (program("bzip2", &["-c", &pcap]).bytes, "bzcat"),
    ];
    for (bytes, cause) in cases {
        let ran = tool(&["verify", &scratch.file("file", bytes)]).exits(2).tells(cause);
        assert!(!ran.err.contains("editcap"), "{}", ran.err);
    }
    let twice = [read(&pcap), read(&pcapng), read(&pcap)].concat();
    let count = |path: &str| tool(&["decode", path]).exits(0).out.lines().count();
    assert_eq!(count(&scratch.file("joined", twice)), 2 * count(&pcap) + count(&pcapng));
}

#[test]
fn the_advice_for_wifi_that_is_called_ethernet_works() {
    let scratch = Scratch::new();
    let frame =
        [&[8, 0][..], &[10; 22], &[0xaa, 0xaa, 3, 0, 0, 0, 8, 0], &packet(&case(1))].concat();
    let (wrong, right) = (scratch.file("wrong", pcap(1, &[frame])), scratch.path("right"));
    tool(&["verify", &wrong]).tells("`editcap -T ieee-802-11 FILE OUT.pcapng`");
    program("editcap", &["-T", "ieee-802-11", &wrong, &right]);
    tool(&["verify", &right]).exits(0).prints("1 valid");
}

#[test]
fn a_folder_passes_with_hidden_files_and_with_what_extract_wrote() {
    let scratch = Scratch::new();
    tool(&["extract", &sample("line-fragmented.pcapng"), "-o", &scratch.path("proofs")]).exits(0);
    let hidden = scratch.file("proofs/.DS_Store", [0, 0, 0, 1, b'B']);
    scratch.file("proofs/.git/config", "[core]");
    tool(&["verify", &scratch.path("proofs")]).exits(0);
    tool(&["verify", &hidden]).exits(2);
    scratch.file("proofs/notes.txt", "no proof");
    tool(&["verify", &scratch.path("proofs")]).exits(3).tells("notes.txt");
}

#[test]
fn digests_match_in_every_usual_form_and_content_shows_its_first_difference() {
    let scratch = Scratch::new();
    let text = format!("{}\nSold to Alice for 100 crowns.\n", "DEED OF SALE. ".repeat(5));
    let document = scratch.file("deed.txt", &text);
    let ask = |content: &str, flag: &str, file: &str| {
        let response = tool(&["craft", "response", "--content", content]).exits(0).out;
        let line = tool(&["decode", "--json", "--hex", response.trim()]).json().remove(0);
        tool(&[
            "verify",
            "--hex",
            response.trim(),
            flag,
            file,
            "--reference",
            line["loti"]["sender"].as_str().unwrap(),
        ])
    };
    let digest = &program("sha256sum", &[&document]).out[..64];
    for form in [
        "SHA2-256(my deed.txt)= HEX\n",
        "SHA256(deed.txt)= HEX",
        "(stdin)= HEX",
        "sha256:HEX",
        "0xHEX",
    ] {
        ask(&form.replace("HEX", digest), "--digest-of", &document).exits(0);
    }
    for form in ["SHA2-256(HEX)= 00", "md5:HEX", "HEX0", "not HEX"] {
        ask(&form.replace("HEX", digest), "--digest-of", &document).exits(1);
    }
    let other = scratch.file("other.txt", text.replace("100", "900"));
    ask(&text, "--content", &other)
        .exits(1)
        .prints("on line 2")
        .prints("900 crowns")
        .prints("100 crowns");
    ask(&text, "--content", &scratch.file("other.txt", with_returns(text.as_bytes())))
        .exits(1)
        .prints("line ends");
}

#[test]
fn a_third_column_is_no_part_of_a_name_and_a_bad_line_ends_the_reading() {
    let (scratch, hex) = (Scratch::new(), hex::encode(case(1)));
    for (line, name) in [
        (r#""ID","A, b","x""#, "A, b"),
        ("ID;A, b;x", "A, b"),
        ("ID\tA b\tx", "A b"),
        ("ID=A, b", "A, b"),
    ] {
        let names = scratch.file("names", line.replace("ID", &hex[2..34]));
        tool(&["decode", "--hex", &hex, "--names", &names])
            .exits(0)
            .prints(&format!("from {name}: "));
    }
    tool_with(&["decode", "-"], format!("{hex}\noops\n{hex}\n"))
        .exits(2)
        .tells("line 2")
        .tells("lines after it were not read");
}
