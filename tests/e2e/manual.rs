//! The manual tells the truth: its commands run, its lists match the code, and its links lead somewhere.

use std::collections::BTreeSet;
use std::fs;

use loti_core::evidence::{Limit, Reason};
use loti_core::inspect::{PROTOCOLS, Protocol};
use loti_core::limits;
use loti_core::tree::{Field, FieldKind};
use loti_core::verify::{Code, Mistake};

use crate::support::tshark::Tshark;
use crate::support::*;

fn pages() -> Vec<String> {
    let docs = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    docs.filter(|page| page.ends_with(".md"))
        .chain(["README.md", "CHANGELOG.md", "captures/README.md"].map(String::from))
        .collect()
}

fn read(page: &str) -> String {
    fs::read_to_string(root().join(page)).unwrap()
}

/// With `UPDATE` set, it rewrites the file instead.
fn assert_current(file: &str, text: String) {
    if std::env::var_os("UPDATE").is_some() {
        fs::write(root().join(file), &text).unwrap();
    }
    assert!(read(file) == text, "{file} is out of date; run `UPDATE=1 scripts/test manual`");
}

fn table(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    format!("| {} |\n{}|\n{rows}", heading.join(" | "), "|---".repeat(heading.len()))
}

fn fields(protocol: &Protocol) -> String {
    let kind = |kind| match kind {
        FieldKind::Group => "group",
        FieldKind::Bytes | FieldKind::NodeId | FieldKind::Hash | FieldKind::Content => "bytes",
        FieldKind::Flag { .. } => "flag",
        FieldKind::Timestamp => "nanoseconds",
        FieldKind::Date => "date",
        FieldKind::Duration => "seconds",
        FieldKind::Text => "text",
        FieldKind::Frame(_) => "frame",
        _ => "number",
    };
    let mut fields = protocol.fields.to_vec();
    fields.sort_by_key(|field| field.name);
    let rows = fields
        .iter()
        .map(|field| vec![format!("`{}`", field.name), kind(field.kind).into(), field.help.into()]);
    table(&["Field", "Type", "Meaning"], rows)
}

fn findings(protocol: &Protocol) -> String {
    let of_verify = if protocol.name == "loti" { Code::AUDIT } else { &[] };
    let row = |code: &Code| {
        let cells = [
            &format!("`{code}`"),
            code.severity().name(),
            code.verdict().name(),
            code.meaning(),
            code.advice(),
        ];
        cells.map(String::from).into()
    };
    table(
        &["Code", "Severity", "Verdict", "Meaning", "What to do"],
        protocol.findings.iter().chain(of_verify).map(row),
    )
}

fn generated(name: &str) -> String {
    let protocol = |name| PROTOCOLS.iter().find(|protocol| protocol.name == name).unwrap();
    let size = |most: usize| match (most % (1 << 20), most % (1 << 10)) {
        (0, _) => format!("{} Mi", most >> 20),
        (_, 0) if most > 4096 => format!("{} Ki", most >> 10),
        _ => most.to_string(),
    };
    let bars = |limit: &Limit| match [false, true]
        .map(|warnings_fail| limit.bars_passing(warnings_fail))
    {
        [true, _] => "Yes",
        [_, true] => "With `--fail-on`",
        _ => "",
    };
    match name.split_once(" of ") {
        Some(("fields", name)) => fields(protocol(name)),
        Some(("mistakes", _)) => table(
            &["`hint`", "The sender", "What is right"],
            Mistake::ALL.iter().map(|it| {
                vec![format!("`{}`", it.name()), it.story()[0].into(), it.story()[1].into()]
            }),
        ),
        Some(("reasons", _)) => table(
            &["`reason`", "Status", "Meaning"],
            Reason::ALL.iter().map(|it| {
                vec![
                    format!("`{}`", it.name()),
                    if it.leaves_doubt() { "3" } else { "1" }.into(),
                    it.meaning().into(),
                ]
            }),
        ),
        Some((_, name)) => findings(protocol(name)),
        None => table(
            &["At most", "Past that", "Bars \"Passed\""],
            limits::ALL.iter().chain(PROTOCOLS.iter().flat_map(|it| it.limits)).map(|limit| {
                vec![
                    format!("{} {}", size(limit.most), limit.what),
                    limit.effect.into(),
                    bars(limit).into(),
                ]
            }),
        ),
    }
}

#[test]
fn the_lists_come_from_the_codes_tables() {
    const START: &str = "<!-- generated: ";
    for page in pages() {
        let text = read(&page);
        let mut parts = text.split(START);
        let mut current = parts.next().unwrap().to_string();
        for part in parts {
            let (name, after) =
                (part.split_once(" -->").unwrap().0, part.split_once("<!-- end -->").unwrap().1);
            current += &format!("{START}{name} -->\n{}<!-- end -->{after}", generated(name));
        }
        assert_current(&page, current);
    }
}

#[test]
fn the_lua_dissectors_fields_come_from_the_codes_table() {
    const MARKS: [&str; 2] = ["    -- generated: fields\n", "    -- end\n"];
    let script = read("dissector/loti.lua");
    let (before, after) =
        (script.split_once(MARKS[0]).unwrap().0, script.split_once(MARKS[1]).unwrap().1);
    let row = |field: &&Field| {
        let (kind, base) = match field.kind {
            FieldKind::Group => ("NONE".into(), "NONE"),
            FieldKind::Prefix => ("UINT32".into(), "DEC"),
            FieldKind::Unsigned { bits } | FieldKind::Named { bits, .. } => {
                (format!("UINT{bits}"), "DEC")
            }
            FieldKind::Hex { bits } => (format!("UINT{bits}"), "HEX"),
            FieldKind::Timestamp => ("INT64".into(), "DEC"),
            FieldKind::Date => ("ABSOLUTE_TIME".into(), "UTC"),
            FieldKind::Text => ("STRING".into(), "NONE"),
            _ => ("BYTES".into(), "NONE"),
        };
        format!(
            "    {{ {:?}, {:?}, {kind:?},\n        {:?}, {base:?} }},\n",
            field.name, field.label, field.help
        )
    };
    let shown =
        PROTOCOLS[0].fields.iter().filter(|field| after.contains(&format!("{:?}", field.name)));
    assert_current(
        "dissector/loti.lua",
        [before, MARKS[0], &shown.map(row).collect::<String>(), MARKS[1], after].concat(),
    );
}

#[test]
fn wiresharks_fields_keep_their_names_and_types() {
    let listed = run(Tshark::new().command("tshark").args(["-G", "fields"]), b"").exits(0).out;
    let rows = listed.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let ours = rows
        .filter(|row| row[0] == "F" && PROTOCOLS.iter().any(|protocol| protocol.name == row[4]));
    let mut lines: Vec<_> = ours.map(|row| format!("{} {}\n", row[2], row[3])).collect();
    lines.sort();
    assert_current("tests/wireshark-fields.txt", lines.concat());
}

/// Whether `text` is `pattern`, in which each `…` stands for anything, line ends too.
fn fits(text: &str, pattern: &str) -> bool {
    let mut parts = pattern.split('…').peekable();
    let Some(mut rest) = text.strip_prefix(parts.next().unwrap()) else { return false };
    while let Some(part) = parts.next() {
        if parts.peek().is_none() {
            return rest.ends_with(part);
        }
        // A line that is only `…` may stand for no line at all.
        let part = part.trim_matches('\n');
        let Some(at) = rest.find(part) else { return false };
        rest = &rest[at + part.len()..];
    }
    rest.is_empty()
}

/// Each `$` line of the `console` blocks, with what it should print.
fn transcript(text: &str) -> Vec<(&str, &str)> {
    let blocks = text.split("```console").skip(1).map(|block| block.split_once("\n```").unwrap().0);
    blocks
        .flat_map(|block| block.split("\n$ ").skip(1))
        .map(|step| step.split_once('\n').unwrap_or((step, "")))
        .collect()
}

/// Runs the steps in one shell, as an ordinary user in a folder with the samples.
fn follow(steps: &[(&str, &str)]) {
    const MARK: &str = "@@ status ";
    let tshark = Tshark::new();
    fs::create_dir(tshark.home.path("bin")).unwrap();
    program("cp", &["-r", &sample(""), &tshark.home.path("captures")]);
    program("cp", &[BUILT.join("loti-tool").to_str().unwrap(), &tshark.home.path("bin")]);
    let script: String =
        steps.iter().map(|(command, _)| format!("{command}\necho \"{MARK}$?\"\n")).collect();
    let script = format!(
        "exec 2>&1; set -o pipefail; PATH=~/bin:$PATH; trap 'kill $(jobs -p) 2>/dev/null' EXIT\n{script}"
    );
    let ran = run(tshark.command("bash").args(["-c", &script]), b"");
    let mut rest = &ran.out[..];
    for (command, expected) in steps {
        let (printed, after) = rest.split_once(MARK).expect(command);
        let status;
        (status, rest) = after.split_once('\n').unwrap();
        assert!(fits(printed.trim_end(), expected), "$ {command}\n{printed}\nis not\n{expected}");
        let fails = expected.contains("Failed:") || expected.contains("Broken:");
        let is_unchecked = expected.contains("Not everything could be checked");
        assert_eq!(
            status,
            if fails {
                "1"
            } else if is_unchecked {
                "3"
            } else {
                "0"
            },
            "$ {command}\n{printed}"
        );
    }
}

#[test]
fn the_commands_of_every_page_print_what_it_says() {
    std::thread::scope(|scope| {
        for text in pages().iter().map(|page| read(page)).filter(|text| text.contains("```console"))
        {
            scope.spawn(move || follow(&transcript(&text)));
        }
    });
}

#[test]
fn the_readmes_first_commands_work() {
    let readme = read("README.md");
    let first = readme.split_once("```sh\n").unwrap().1.split_once("```").unwrap().0;
    for line in first.lines().map(|line| line.split('#').next().unwrap().trim()) {
        match line.strip_prefix("cargo run --") {
            Some(arguments) => follow(&[(&format!("loti-tool{arguments}"), "…\nPassed: …")]),
            // One command is this very test run, and the other would change the machine's Wireshark.
            None => drop(program("test", &["-x", root().join(line).to_str().unwrap()])),
        }
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    for page in pages() {
        for link in read(&page).split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = root().join(&page);
            let path = if file.is_empty() { path } else { path.with_file_name(file) };
            let target = fs::read_to_string(&path).unwrap_or_default().replace([',', '`'], "");
            assert!(path.exists(), "{page}: {link}");
            let heading = format!("# {}\n", anchor.replace('-', " "));
            assert!(
                anchor.is_empty() || target.to_lowercase().contains(&heading),
                "{page}: {link}"
            );
        }
    }
}

/// Each command's words, and its `--help`.
fn helps() -> Vec<(Vec<String>, String)> {
    let (mut waiting, mut all) = (vec![Vec::<String>::new()], Vec::new());
    while let Some(path) = waiting.pop() {
        let words: Vec<_> = path.iter().map(String::as_str).chain(["--help"]).collect();
        let help = tool(&words).exits(0).out;
        waiting.extend(commands_in(&help).into_iter().map(|it| [&path[..], &[it.into()]].concat()));
        all.push((path, help));
    }
    all
}

#[test]
fn every_command_has_a_man_page_and_an_example_that_runs() {
    let scratch = Scratch::new();
    tool(&["generate", "--man", &scratch.path("")]).exits(0);
    tool(&["generate", "--completions", "bash"]).exits(0).prints("--allow-unsigned");
    let page = fs::read_to_string(scratch.path("loti-tool-prove-bounds.1")).unwrap();
    let synopsis = page.split_once(".SH SYNOPSIS\n").unwrap().1.lines().next().unwrap();
    assert!(synopsis.contains(r"[OPTIONS] \-\-reference <ID> <EVENT>"), "{synopsis}");
    let (examples, related) =
        page.split_once(".SH EXAMPLES\n").unwrap().1.split_once("SEE ALSO").unwrap();
    assert!(
        examples.contains("prove bounds 3eb89a79")
            && related.contains(r"loti\-tool\-stamp")
            && !page.contains("EXTRA")
    );
    let (helps, mut examples) = (helps(), BTreeSet::new());
    let (mut node, mut with_node) = (String::new(), Vec::new());
    assert!(helps.len() > 25);
    for (path, help) in &helps {
        let name = [&["loti-tool".into()], &path[..]].concat();
        assert!(fs::exists(scratch.path(&format!("{}.1", name.join("-")))).unwrap(), "{name:?}");
        let lines: Vec<_> =
            help.split_once("\nExample").expect(help).1.lines().skip(1).map(str::trim).collect();
        assert!(lines.iter().all(|line| line.contains("loti-tool ")), "{help}");
        assert!(lines[0].contains(&name.join(" ")), "{help}");
        match name.get(1).map(String::as_str) {
            // The examples of `wireshark` are the commands that its own tests run.
            Some("wireshark") => {}
            // The first runs until it is stopped, and the second needs neighbors. The manual's pages run both.
            Some("proxy" | "stamp") => {}
            Some("node") => node = lines[0].into(),
            Some("ctl" | "probe") => with_node.push(lines[0].to_string()),
            _ => drop(examples.insert(lines[0].to_string())),
        }
    }
    // All that is sent goes to a port of the test's own.
    let ((_socket, address), of_node) = (listener("127.0.0.1"), unused_address("127.0.0.1"));
    let own = |line: &String| {
        line.replace("127.0.0.1:7000", &address)
            .replace("127.0.0.1:7007", &unused_address("127.0.0.1"))
    };
    let port = of_node.split_once(':').unwrap().1;
    let node = node.replace("--port 7000", &format!("--bind 127.0.0.1 --port {port}"));
    let steps: Vec<_> = ["cp captures/line-fragmented.pcapng capture.pcap".into()]
        .into_iter()
        .chain(examples.iter().map(own))
        .chain([
            format!("{node} --clock-interval 0.1 2>/dev/null &"),
            "until [[ -S a.sock ]]; do kill -0 $! && sleep 0.1 || exit; done".into(),
        ])
        .chain(with_node.iter().map(|line| {
            line.replace("127.0.0.1:7000", &of_node).replace("--control", "--timeout 30 --control")
        }))
        .collect();
    let outcome =
        |line: &str| if line.contains("node-down.pcap") { "…\nBroken: …" } else { "…" };
    follow(&steps.iter().map(|line| (&line[..], outcome(line))).collect::<Vec<_>>());
}
