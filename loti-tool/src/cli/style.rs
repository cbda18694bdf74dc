//! How packets are shown.

use crate::render::packets::PacketStyle;

#[derive(clap::Args, Clone, Copy)]
pub struct StyleArgs {
    /// Show the field tree, with each check of a chain marked
    #[arg(short = 'V', long)]
    tree: bool,

    /// Show the field tree with the bytes beside it
    #[arg(short = 'x', long)]
    bytes: bool,

    /// Write JSON Lines
    #[arg(long, conflicts_with_all = ["tree", "bytes"])]
    json: bool,
}

impl StyleArgs {
    pub fn style(self) -> PacketStyle {
        match self {
            Self { json: true, .. } => PacketStyle::Json,
            Self { bytes: true, .. } => PacketStyle::Bytes,
            Self { tree: true, .. } => PacketStyle::Tree,
            _ => PacketStyle::Line,
        }
    }
}
