//! `wireshark`

use std::path::PathBuf;

use anyhow::Result;

use crate::exit::Status;
use crate::output::Out;
use crate::wireshark::{Audience, Tshark, check, install, uninstall};

/// Put the plugin where Wireshark loads it, or find out why it does not load
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loti-tool wireshark install
  loti-tool wireshark check")]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    /// Which tshark to use, if several versions of Wireshark are installed
    #[arg(long, global = true, value_name = "PROGRAM", default_value = "tshark")]
    tshark: PathBuf,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install the plugin and its profile, or the Lua dissector if no plugin was built, then check that tshark loads it
    #[command(after_help = "\
Examples:
  loti-tool wireshark install
  sudo loti-tool wireshark install --global --plugin target/release/libloti_dissector.so")]
    Install {
        /// Install for every user. When Wireshark runs as root, it loads only such plugins
        #[arg(long)]
        global: bool,

        /// The built plugin [default: libloti_dissector.so beside this program]
        #[arg(long, value_name = "FILE")]
        plugin: Option<PathBuf>,
    },
    /// Remove just what `install` put there. A file that was changed since is kept
    #[command(after_help = "Example:\n  loti-tool wireshark uninstall")]
    Uninstall {
        /// Remove what was installed for every user
        #[arg(long)]
        global: bool,
    },
    /// Tell whether the plugin works and, if not, why and how to mend it. The status is 0 if it works
    #[command(after_help = "Example:\n  loti-tool wireshark check")]
    Check,
}

pub fn run(args: Args) -> Result<Status> {
    let tshark = Tshark::ask(args.tshark)?;
    let out = &mut Out::new();
    let scope = |global| if global { Audience::Global } else { Audience::Personal };
    let status = match args.action {
        Action::Install { global, plugin } => {
            install(&tshark, scope(global), plugin, out).and_then(|()| check(&tshark, out))
        }
        Action::Uninstall { global } => {
            uninstall(&tshark, scope(global), out).map(|()| Status::Done)
        }
        Action::Check => check(&tshark, out),
    };
    out.flush().and(status)
}
