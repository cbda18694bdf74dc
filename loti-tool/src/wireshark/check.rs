//! Tells whether the plugin works, and each reason why it does not.

use std::fs;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::Result;
use loti_core::inspect::{Flow, PROTOCOLS};
use loti_core::wire::{DatagramBuf, Digest, MessageBuf, NotificationBuf, Timestamp};

use super::Tshark;
use super::plugin::{HOW_TO_BUILD, Plugin};
use crate::exit::Status;
use crate::output::{BAD, DOUBTFUL, GOOD, Out};
use crate::write::CaptureWriter;

fn how_to_install(flags: &str) -> String {
    format!("run `loti-tool wireshark install{flags}`")
}

/// How Wireshark's lists say that LOTI or its heuristic is switched off.
const LOTI_OFF: &[&str] = &["loti", "loti_udp,0"];

struct SetupFault {
    cause: String,
    fix: String,
}

fn obstacle(cause: String, fix: impl Into<String>) -> SetupFault {
    SetupFault { cause, fix: fix.into() }
}

pub fn check(tshark: &Tshark, out: &mut Out) -> Result<Status> {
    let mut problems = Vec::new();
    let mut copies = Vec::new();
    for found in Plugin::find_installed(tshark) {
        match found {
            Ok(copy) => copies.push(copy),
            Err(error) => problems.push(obstacle(
                format!("{error:#}"),
                format!("make it readable, or remove it and {}", how_to_install("")),
            )),
        }
    }
    let (tried, strays): (Vec<_>, Vec<_>) =
        copies.iter().partition(|copy| tshark.looks_at(&copy.path));
    problems.extend(tried.iter().filter_map(|copy| wrong_version(tshark, copy)));
    if let [first, second, ..] = &tried[..] {
        let cause = format!(
            "Duplicate: Wireshark finds both {} and {}",
            first.path.display(),
            second.path.display()
        );
        problems.push(obstacle(
            cause,
            "remove one of them; `loti-tool wireshark uninstall` removes the copy that `install` made",
        ));
    }
    let listed = tshark.run(&["-G", "plugins"], Stdio::null())?;
    let mut paths = listed.out.lines().filter_map(|row| row.rsplit('\t').next()).map(Path::new);
    let script = paths.find(|path| path.ends_with("loti.lua")).filter(|_| tried.is_empty());
    if tried.is_empty() && script.is_none() {
        problems.extend(strays.iter().map(|copy| why_stray(tshark, copy)));
        problems.extend(problems.is_empty().then(|| absent(tshark)));
    }
    let in_use = [&tshark.personal, &tshark.global].map(|folders| &folders.configuration);
    problems.extend(in_use.into_iter().flat_map(|folder| switched_off(folder, LOTI_OFF)));

    let loaded = tried
        .iter()
        .map(|copy| &*copy.path)
        .find(|path| listed.out.contains(&*path.to_string_lossy()));
    let loaded = loaded.or(script);
    let works = loaded.is_some() && decodes_a_sample(tshark)?;
    if !works && problems.is_empty() {
        let cause = match loaded {
            Some(_) => "The plugin loads, but a sample datagram is not decoded as LOTI".into(),
            None => format!("tshark does not load the plugin. It says: {}", listed.err.trim()),
        };
        let fix = format!(
            "in Analyze > Enabled Protocols, check that IPv4 and UDP are on, and look at Decode As. {HOW_TO_BUILD}"
        );
        problems.push(obstacle(cause, fix));
    }

    let paint = out.painter;
    let version = tshark.version;
    for SetupFault { cause, fix } in &problems {
        out.line(format_args!("{} {cause}\n  Fix: {fix}", paint.paint(BAD, "✗")));
    }
    for SetupFault { cause, fix } in lesser_problems(tshark) {
        out.line(format_args!("{} {cause}\n  Fix: {fix}", paint.paint(DOUBTFUL, "!")));
    }
    if let Some(path) = loaded.filter(|_| works) {
        let mark = paint.paint(GOOD, "✓");
        out.line(format_args!(
            "{mark} tshark {version} loads {}, and decodes LOTI with it",
            path.display()
        ));
        if script.is_some() {
            out.line(format_args!(
                "  That is the Lua dissector, which shows the fields and checks nothing. `loti-tool cut` adds verdicts \
                 as comments.\n  The binary plugin has the checks. {HOW_TO_BUILD}"
            ));
        }
        if path.starts_with(&tshark.personal.plugins) || path == tshark.personal.script() {
            out.line("  That is for this user alone: under sudo, Wireshark loads only a --global install");
        }
    }
    Ok(if problems.is_empty() { Status::Done } else { Status::Failed })
}

fn wrong_version(tshark: &Tshark, copy: &Plugin) -> Option<SetupFault> {
    let path = copy.path.display();
    let built_for = copy.built_for;
    let version = tshark.version;
    let cause =
        format!("Wrong version: {path} was built for Wireshark {built_for}, and this is {version}");
    (built_for != version).then(|| obstacle(cause, format!("remove it. {HOW_TO_BUILD}")))
}

fn why_stray(tshark: &Tshark, copy: &Plugin) -> SetupFault {
    if tshark.is_root && copy.path.parent() == Some(&tshark.personal.dissectors()) {
        return as_root(&format!("so it ignores {}", copy.path.display()));
    }
    let folders = if tshark.is_root { &tshark.global } else { &tshark.personal };
    wrong_version(tshark, copy).unwrap_or_else(|| {
        let cause =
            format!("Wrong folder or name: Wireshark does not look at {}", copy.path.display());
        obstacle(cause, format!("move it to {}", folders.dissectors().join("loti.so").display()))
    })
}

fn as_root(effect: &str) -> SetupFault {
    let cause = format!("Running as root: Wireshark loads no personal plugins, {effect}");
    obstacle(
        cause,
        format!("run Wireshark as an ordinary user, or {}", how_to_install(" --global")),
    )
}

fn absent(tshark: &Tshark) -> SetupFault {
    let [personal, global] = [&tshark.personal, &tshark.global].map(|folders| folders.dissectors());
    match tshark.is_root {
        true => as_root(&format!("and there is none in {}", global.display())),
        false => obstacle(
            format!(
                "Not installed: it is in neither {} nor {}",
                personal.display(),
                global.display()
            ),
            how_to_install(""),
        ),
    }
}

/// Those of `entries` that stand in a configuration folder's lists of what is off.
fn switched_off(folder: &Path, entries: &[&str]) -> Vec<SetupFault> {
    let mut problems = Vec::new();
    for file in ["disabled_protos", "heuristic_protos"].map(|name| folder.join(name)) {
        let text = fs::read_to_string(&file).unwrap_or_default();
        for line in text.lines().map(str::trim).filter(|line| entries.contains(line)) {
            let name = line.trim_end_matches(",0");
            let fix =
                format!("tick it in Analyze > Enabled Protocols, or delete the line \"{line}\"");
            problems.push(obstacle(
                format!("Disabled: {name} is switched off in {}", file.display()),
                fix,
            ));
        }
    }
    problems
}

/// What leaves LOTI working in the default profile.
fn lesser_problems(tshark: &Tshark) -> Vec<SetupFault> {
    let configuration = &tshark.personal.configuration;
    let names = PROTOCOLS.iter().map(|protocol| protocol.name).collect::<Vec<_>>();
    let profiles = fs::read_dir(configuration.join("profiles")).into_iter().flatten().flatten();
    let mut profiles: Vec<PathBuf> = profiles.map(|profile| profile.path()).collect();
    profiles.sort();
    let in_profiles = profiles.iter().flat_map(|profile| switched_off(profile, LOTI_OFF));
    switched_off(configuration, &names[1..]).into_iter().chain(in_profiles).collect()
}

fn decodes_a_sample(tshark: &Tshark) -> Result<bool> {
    let tick = NotificationBuf {
        chain: 0,
        last_hash: Digest([1; 32]).into(),
        neighbor_hash: Default::default(),
    };
    let payload = DatagramBuf::new(1.into(), MessageBuf::Notification(tick)).encode();
    let flow = Flow { src: ([192, 0, 2, 1], 7000).into(), dst: ([192, 0, 2, 2], 7000).into() };
    let mut file = tempfile::tempfile()?;
    let mut capture = CaptureWriter::new(file.try_clone()?, false, None)?;
    capture.write(Timestamp(0), flow, &payload, None)?;
    capture.flush()?;
    file.rewind()?;
    let chain = tshark.run(&["-n", "-r", "-", "-T", "fields", "-e", "loti.chain"], file)?.out;
    Ok(chain.trim() == "0")
}
