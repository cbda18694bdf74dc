//! The arguments that name the content of an event.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use loti_core::evidence::{Question, Wanted};
use loti_core::limits;

use super::trust::TrustArgs;
use crate::files::{digest_of, read_at_most};
use crate::read::Pipeline;

#[derive(clap::Args)]
pub struct ContentArgs {
    /// The event must hold exactly this file's bytes
    #[arg(long, value_name = "FILE")]
    content: Option<PathBuf>,

    /// The event must hold this file's SHA-256: as 32 bytes, in hex, or in a line of sha256sum or openssl dgst
    #[arg(long, value_name = "FILE", conflicts_with = "content")]
    digest_of: Option<PathBuf>,
}

impl ContentArgs {
    /// The flag that was given, and its file.
    pub fn document(&self) -> Option<(&'static str, &Path)> {
        let content = self.content.as_deref().map(|path| ("--content", path));
        content.or(self.digest_of.as_deref().map(|path| ("--digest-of", path)))
    }

    /// The question about this content and these clocks.
    pub fn question(&self, trust: &TrustArgs, pipeline: &mut Pipeline) -> Result<Question> {
        pipeline.document = self.document().map(|(_, path)| path.into());
        Ok(Question {
            content: self.wanted()?,
            redacts: pipeline.redacts,
            ..trust.question(&mut pipeline.names)?
        })
    }

    fn wanted(&self) -> Result<Option<Wanted>> {
        Ok(match (&self.content, &self.digest_of) {
            (Some(path), _) => {
                let is_large =
                    path.metadata().is_ok_and(|it| it.len() > limits::PROOF_BYTES.most as u64);
                let option =
                    if is_large { "--content (did you mean --digest-of?)" } else { "--content" };
                Some(Wanted::Bytes(read_at_most(path, limits::PROOF_BYTES.most).context(option)?))
            }
            (_, Some(path)) => Some(Wanted::DigestOf(digest_of(path).context("--digest-of")?)),
            _ => None,
        })
    }
}
