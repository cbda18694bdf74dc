//! `stamp`

use std::path::PathBuf;

use anyhow::Result;
use loti_core::inspect::Names;

use super::trust::TrustArgs;
use crate::documents;
use crate::exit::Status;

/// Prove that documents exist now: publish each document's SHA-256, and save the proofs beside the document
#[derive(clap::Args)]
#[command(after_help = "\
Each document gets a file DOCUMENT.CLOCK.loti for each clock. A clock is the node's own, or that of
one of its neighbors. With no --reference, every neighbor that answers is used. Only digests leave
the machine. A proof is never replaced, so a second run does only what is missing.
A document counts as stamped once it has a proof on every clock, or on as many as --require says.

Examples:
  loti-tool stamp deeds --control a.sock --references clocks.txt
  loti-tool verify --documents deeds --references clocks.txt")]
pub struct Args {
    /// Documents, or folders of them. Proof files, and hidden files in a folder, are skipped
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// The node's control socket
    #[arg(long, value_name = "SOCKET", env = "LOTI_CONTROL", default_value = "loti.sock")]
    control: PathBuf,

    #[command(flatten)]
    trust: TrustArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let mut names = Names::default();
    let question = args.trust.question(&mut names)?;
    documents::stamp(&args.paths, &args.control, &question, &names)
}
