//! The arguments that name trusted clocks.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use loti_core::evidence::Question;
use loti_core::inspect::Names;
use loti_core::text::Count;
use loti_core::wire::NodeId;

use crate::read::read_names;

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Trust this node's clock. Give the whole id, and repeat the option to trust several clocks
    #[arg(long = "reference", value_name = "ID", value_delimiter = ',')]
    clocks: Vec<NodeId>,

    /// Trust the clocks in this file, which has ID=NAME on each line
    #[arg(long = "references", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Demand that N of the trusted clocks agree. Other clocks may then dissent [default: one clock is enough, and no clock may dissent]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    require: Option<u16>,
}

impl TrustArgs {
    pub fn is_given(&self) -> bool {
        self.clocks.len() + self.files.len() > 0
    }

    /// The question about these clocks alone. Their names go into `names`.
    pub fn question(&self, names: &mut Names) -> Result<Question> {
        let mut clocks = self.clocks.clone();
        for path in &self.files {
            let listed = read_names(path, names)?;
            ensure!(!listed.is_empty(), "{} names no clock", path.display());
            clocks.extend(listed);
        }
        let mut seen = std::collections::BTreeSet::new();
        clocks.retain(|clock| seen.insert(*clock));
        let required = self.require.map_or(0, usize::from);
        ensure!(
            required <= clocks.len(),
            "--require {required} can never be met with {}. Name the clocks with --reference or --references",
            Count(clocks.len(), "trusted clock")
        );
        Ok(Question { clocks, required, ..Question::default() })
    }
}
