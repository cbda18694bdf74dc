//! `generate`

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::overview;
use crate::exit::Status;
use crate::output::Out;

/// Write shell completions or man pages
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
#[command(after_help = "\
Examples:
  loti-tool generate --man ~/.local/share/man/man1
  loti-tool generate --completions bash >> ~/.bash_completion")]
pub struct Args {
    /// Write completions for this shell to standard output
    #[arg(long, value_name = "SHELL")]
    completions: Option<Shell>,

    /// Write a man page for each command into this folder
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

/// A man page's own synopsis would list every option without its value.
fn with_usage(mut command: clap::Command) -> clap::Command {
    let usage = command.render_usage().to_string();
    let usage = usage.trim_start_matches("Usage:").to_string();
    command.override_usage(usage).mut_subcommands(with_usage)
}

/// Text whose indented lines keep their layout.
fn add_text(roff: &mut Roff, text: &str) {
    for paragraph in text.trim_matches('\n').split("\n\n") {
        let is_table = paragraph.lines().any(|line| line.starts_with(' '));
        roff.control("PP", []);
        if is_table {
            roff.control("nf", []).text([roman(paragraph)]).control("fi", []);
        } else {
            roff.text([roman(paragraph)]);
        }
    }
}

/// The page of the command that `path` names, and those of the commands beneath it.
fn write_pages(command: &clap::Command, path: &[&str], folder: &Path) -> io::Result<()> {
    let page = |path: &[&str]| [&["loti-tool"], path].concat().join("-");
    let help = command.get_after_help().map(|it| format!("\n{it}")).unwrap_or_default();
    let (notes, examples) = help.split_once("\nExample").unwrap_or((&help, ""));
    let (condition, examples) = examples.split_once(":\n").unwrap_or_default();
    let mut roff = Roff::new();
    if !notes.trim().is_empty() {
        add_text(roff.control("SH", ["NOTES"]), notes);
    }
    roff.control("SH", ["EXAMPLES"]);
    if let Some((_, condition)) = condition.split_once(", ") {
        roff.text([roman(format!("Run these {condition}."))]);
    }
    add_text(&mut roff, examples);
    let parent = path.split_last().map(|(_, parent)| page(parent));
    let kin =
        path.first().into_iter().flat_map(|name| overview::same_job(name)).map(|it| page(&[it]));
    let children = command.get_subcommands().map(|it| page(&[path, &[it.get_name()]].concat()));
    let mut related: Vec<_> = parent
        .into_iter()
        .chain(kin)
        .chain(children)
        .flat_map(|it| [bold(it), roman("(1), ")])
        .collect();
    related.push(roman(
        "and the manual in /usr/share/doc/loti-tool or in the folder docs of a clone.",
    ));
    roff.control("SH", ["SEE ALSO"]).text(related);

    let mut file = File::create(folder.join(format!("{}.1", page(path))))?;
    Man::new(command.clone().after_help(None)).render(&mut file)?;
    file.write_all(roff.to_roff().as_bytes())?;
    command
        .get_subcommands()
        .try_for_each(|it| write_pages(it, &[path, &[it.get_name()]].concat(), folder))
}

pub fn run(args: Args, mut command: clap::Command) -> Result<Status> {
    let mut out = Out::new();
    if let Some(shell) = args.completions {
        clap_complete::generate(shell, &mut command, "loti-tool", &mut out.buffer);
    }
    if let Some(folder) = args.man {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        std::fs::create_dir_all(&folder)
            .and_then(|()| write_pages(&with_usage(command), &[], &folder))
            .with_context(|| format!("cannot write man pages into {}", folder.display()))?;
    }
    out.flush().map(|()| Status::Done)
}
