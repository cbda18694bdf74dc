//! Checks a whole datagram or file, by the rules of `loti-proof`.

use loti_proof::checks::{Checked, Fault};
use loti_proof::{Refusal, evidence, proof, rules};

use super::cache::Cache;
use super::keys::Keys;
use super::mistake::Mistake;
use super::report::{ChainReport, Report};
use super::shape::{self, Oddities};
use super::verifier::Verifier;
use super::wording::{self, List};
use crate::base::finding::{Code, Finding};
use crate::base::reader::Reader;
use crate::loti::bundle::{self, Bundle};
use crate::loti::wire::{self, Chain, NodeId};

impl Verifier<'_> {
    /// Checks one UDP payload. A response's reference node is its sender.
    #[inline(always)]
    pub fn datagram(&self, payload: &[u8]) -> Report {
        match wire::usual::notification(payload) {
            Some(_) => Report::new(Vec::new(), Vec::new()),
            None => self.any_datagram(payload),
        }
    }

    #[inline(never)]
    fn any_datagram(&self, payload: &[u8]) -> Report {
        let mut report = self.judge_datagram(payload);
        if !report.findings.is_empty() {
            Mistake::explain_encoding(payload, &mut report.findings);
        }
        report
    }

    fn judge_datagram(&self, payload: &[u8]) -> Report {
        let mut reader = Reader::new(payload, Oddities::default());
        let parsed = wire::parse::datagram(&mut reader);
        let mut findings = reader.observer.findings;
        let datagram = match &parsed {
            Ok(datagram) => datagram,
            Err(error) => return Report::malformed(findings, *error, payload.len()),
        };
        shape::check_request(datagram, &mut findings);
        let chain = datagram.chain().map(|chain| match self.checks {
            true => {
                let clock = datagram.sender;
                let checked =
                    chain.labelled(|it| rules::check_chain(it, clock, None, &mut self.quick()));
                self.word(checked, (chain, None), clock, &mut findings)
            }
            false => ChainReport::unchecked(chain, datagram.sender),
        });
        shape::check_end(payload, datagram.trailing, &mut findings);
        Report::new(findings, chain.map_or_else(Vec::new, |chain| vec![chain]))
    }

    /// Checks a proof file.
    pub fn proof(&self, file: &[u8]) -> Report {
        let mut reader = Reader::new(file, Oddities::default());
        let parsed = proof::proof(&mut reader);
        let mut findings = reader.observer.findings;
        let proof = match parsed {
            Ok(proof) => proof,
            Err(error) => return Report::malformed(findings, error, file.len()),
        };
        let chains = if self.checks {
            let (checked, faults) = rules::check_proof(&proof, &mut self.quick());
            let (of_header, of_end): (Vec<_>, _) =
                faults.into_iter().partition(|fault| *fault == Fault::HeaderKey);
            findings.extend(of_header.into_iter().map(|fault| wording::of_proof(fault, &proof)));
            let word = |((index, chain), checked)| {
                let number = proof.second.map(|_| index);
                self.word(checked, (&chain, number), proof.reference, &mut findings)
            };
            let chains: Vec<_> = (0..).zip(proof.chains()).zip(checked).map(word).collect();
            // The bounds of an unsound chain give no order.
            let has_order = |_: &Fault| chains.iter().all(|chain| chain.bounds.is_some());
            let of_end = of_end.into_iter().filter(has_order);
            findings.extend(of_end.map(|fault| wording::of_proof(fault, &proof)));
            chains
        } else {
            proof.chains().map(|chain| ChainReport::unchecked(&chain, proof.reference)).collect()
        };
        shape::check_end(file, proof.trailing, &mut findings);
        Report::new(findings, chains)
    }

    /// The words for why `loti-proof` has refused a file.
    pub(crate) fn explain(file: &[u8], refusal: &Refusal) -> Finding {
        let Report { verdict, findings, .. } =
            Verifier::new(&Keys::default(), &Cache::plain()).file(file);
        let cause = findings.into_iter().find(|finding| finding.code.verdict() == verdict);
        cause.unwrap_or_else(|| Finding::new(Code::NotProven, refusal.to_string()))
    }

    /// Checks a proof file, a snapshot or an evidence file.
    pub(crate) fn file(&self, file: &[u8]) -> Report {
        if bundle::is_bundle(file) { self.bundle(file) } else { self.proof(file) }
    }

    /// The report has all the records as one chain, without bounds.
    fn bundle(&self, file: &[u8]) -> Report {
        let Bundle { claim, records, trailing } = match bundle::parse(file) {
            Ok(bundle) => bundle,
            Err(error) => return Report::malformed(Vec::new(), error, file.len()),
        };
        if !self.checks {
            return Report::new(Vec::new(), vec![ChainReport::UNCHECKED]);
        }
        let checked = match claim {
            Some((statement, is_signed)) => {
                let file =
                    evidence::EvidenceFile { statement, is_signed, records: records.clone() };
                rules::check_evidence(&file, &mut self.quick())
            }
            None => rules::check_each(&records, &mut self.quick()),
        };
        let mut findings = Vec::new();
        let report = wording::report(checked, List::Bundle(&records), self.cache, &mut findings);
        shape::check_end(file, trailing, &mut findings);
        Report::new(findings, vec![report])
    }

    #[inline(always)]
    fn word(
        &self,
        checked: Checked,
        (chain, number): (&Chain, Option<u8>),
        clock: NodeId,
        findings: &mut Vec<Finding>,
    ) -> ChainReport {
        let known = findings.len();
        let report = wording::report(checked, List::Chain(chain, number), self.cache, findings);
        if findings[known..].iter().any(|finding| finding.code == Code::BrokenLink) {
            Mistake::explain_order(chain, clock, &mut findings[known..]);
        }
        report
    }
}
