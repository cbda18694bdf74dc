//! `generate`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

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

pub fn run(args: Args, mut command: clap::Command) -> Result<Status> {
    let mut out = Out::new();
    if let Some(shell) = args.completions {
        clap_complete::generate(shell, &mut command, "loti-tool", &mut out.buffer);
    }
    if let Some(folder) = args.man {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(with_usage(command), &folder))
            .with_context(|| format!("cannot write man pages into {}", folder.display()))?;
    }
    out.flush().map(|()| Status::Done)
}
