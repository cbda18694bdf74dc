//! `keygen`

use std::path::PathBuf;

use anyhow::Result;

use crate::exit::Status;
use crate::keys;
use crate::output::Out;

/// Make a key file, and print the node id that comes from the key
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  loti-tool keygen a.key\n  loti-tool keygen --show a.key")]
pub struct Args {
    /// The new key file. An existing file is never overwritten
    #[arg(value_name = "FILE", required_unless_present = "output")]
    file: Option<PathBuf>,

    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    output: Option<PathBuf>,

    /// Print the id and public key of an existing key file, and make no key
    #[arg(long)]
    show: bool,

    /// Write one JSON object, with `node` and `publicKey`
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let path = args.file.or(args.output).unwrap_or_default();
    let identity = if args.show { keys::read_key(&path)? } else { keys::make_key(&path)? };
    let mut out = Out::new();
    let (node, key) =
        (format!("0x{}", identity.id), identity.public_key().unwrap_or_default().to_string());
    if args.json {
        loti_core::json::line(
            &mut out.buffer,
            &serde_json::json!({"node": node, "publicKey": key}),
        );
    } else {
        out.line(format_args!("node: {node}\npublicKey: {key}"));
    }
    out.flush().map(|()| Status::Done)
}
