//! Gathers the records of all inputs, for the commands that work on the evidence graph.

use anyhow::{Result, bail};
use loti_core::internal::loti::dissect::{Checked, Loti};
use loti_core::internal::loti::evidence::Pool;
use loti_core::internal::protocol::Inspected;
use loti_core::internal::text::Count;
use loti_core::verify::Verdict;

use super::pipeline::{Consumer, Pipeline, Reading};
use crate::output::{self, Out};

impl Consumer for Pool {
    const LOTI_ONLY: bool = true;
    const NEEDS_CONTENT: bool = true;

    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        self.unselected(inspected);
        match self.reached {
            Some(limit) => {
                bail!("the inputs are past the limit of {} {}. Give fewer", limit.most, limit.what)
            }
            None => Ok(()),
        }
    }

    fn unselected(&mut self, inspected: &Inspected) {
        let is_bare =
            |it: &Checked| it.report.chains.is_empty() && it.report.verdict == Verdict::Valid;
        if !Checked::of(inspected).is_some_and(is_bare) {
            Loti::of(inspected).iter().for_each(|loti| self.add(loti, inspected.selected));
        }
    }
}

impl Pipeline {
    /// Tells the user of what was left out.
    pub fn gather(&self, allow_unsigned: bool) -> Result<(Pool, Reading)> {
        let mut pool = Pool::new(allow_unsigned, &self.settings.keys);
        let reading = self.run(&mut pool, &mut Out::new())?;
        let [unsound, unsigned] =
            [pool.with_unsound, pool.with_unsigned].map(|count| match count {
                1 => "1 datagram or file".into(),
                _ => format!("{} or files", Count(count, "datagram")),
            });
        if pool.with_unsound > 0 {
            output::warning(format_args!(
                "left out unsound or doubtful records of {unsound}; `verify` names them"
            ));
        }
        if pool.with_unsigned > 0 {
            output::note(format_args!(
                "left out the unsigned records of {unsigned}; --allow-unsigned takes them"
            ));
        }
        Ok((pool, reading))
    }
}
