//! What `--help` says of the program as a whole.

use std::fmt::Write;

use clap::Command;

const JOBS: [(&str, &[&str]); 5] = [
    ("Read traffic", &["decode", "verify", "stats", "wireshark"]),
    ("Find what broke", &["health", "trace", "report", "cut"]),
    ("Prove when something happened", &["stamp", "events", "prove", "extract"]),
    ("Test an implementation", &["craft", "send", "probe", "proxy", "simulate"]),
    ("Run a node", &["node", "ctl", "keygen"]),
];

/// clap has one heading for all commands, so this writes the list.
pub fn describe(command: Command) -> Command {
    let (heading, name) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let is_other = |it: &&str| JOBS.iter().all(|(_, names)| !names.contains(it));
    let others: Vec<_> =
        command.get_subcommands().map(Command::get_name).filter(is_other).collect();
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (job, names) in JOBS.into_iter().chain([("Other", &others[..])]) {
        // Writing to a String cannot fail.
        let _ = writeln!(template, "\n{heading}{job}:{heading:#}");
        for it in names.iter().filter_map(|it| command.find_subcommand(it)) {
            let about = it.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(template, "  {name}{:10}{name:#} {about}", it.get_name());
        }
    }
    let _ = write!(template, "\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

/// The other commands for the job that `name` does.
pub fn same_job(name: &str) -> impl Iterator<Item = &'static str> {
    let jobs = JOBS.into_iter().filter(move |(_, names)| names.contains(&name));
    jobs.flat_map(|(_, names)| names).copied().filter(move |it| *it != name)
}
