//! Checks a whole datagram or file, by the rules of `loti-proof`.

use loti_proof::checks::{Checked, Fault};
use loti_proof::{Refusal, evidence, rules};

use super::cache::Cache;
use super::keys::Keys;
use super::mistake::Mistake;
use super::report::{ChainReport, Report};
use super::shape;
use super::verifier::Verifier;
use super::wording::{self, List};
use crate::base::finding::{Code, Finding};
use crate::loti::bundle::BundleHead;
use crate::loti::parsed::{Form, Outline, Parsed, Records};
use crate::loti::proof::Proof;
use crate::loti::wire::{Chain, Datagram, NodeId};

impl Verifier<'_> {
    /// Checks one UDP payload. A response's reference node is its sender.
    pub fn datagram(&self, payload: &[u8]) -> Report {
        self.check(&Outline::of_datagram(payload).view(payload))
    }

    /// Checks a proof file.
    pub fn proof(&self, file: &[u8]) -> Report {
        self.check(&Outline::of_proof(file).view(file))
    }

    /// Checks a proof file, a snapshot or an evidence file.
    pub(crate) fn file(&self, file: &[u8]) -> Report {
        self.check(&Outline::new(file, true).view(file))
    }

    #[inline]
    pub(crate) fn check(&self, parsed: &Parsed) -> Report {
        // Nothing authenticates a notification, so its parse is all that there is to check.
        match parsed.is_plain_notification() {
            true => Report::new(Vec::new(), Vec::new()),
            false => self.check_fully(parsed),
        }
    }

    #[inline(never)]
    fn check_fully(&self, parsed: &Parsed) -> Report {
        let mut findings = parsed.oddities().to_vec();
        let chains = match &parsed.form() {
            Form::Datagram(Ok(datagram)) => self
                .of_datagram(datagram, parsed.all_records(), &mut findings)
                .into_iter()
                .collect(),
            Form::Proof(Ok(proof)) => self.of_proof(proof, parsed, &mut findings),
            Form::Bundle(Ok(_)) if !self.checks => {
                return Report::new(Vec::new(), vec![ChainReport::UNCHECKED]);
            }
            Form::Bundle(Ok(head)) => {
                vec![self.of_bundle(head, parsed.all_records(), &mut findings)]
            }
            Form::Datagram(Err(error)) | Form::Proof(Err(error)) | Form::Bundle(Err(error)) => {
                findings.push(Finding::unparsed(*error, parsed.bytes.len()));
                Vec::new()
            }
        };
        shape::check_end(parsed.bytes, parsed.trailing().unwrap_or_default(), &mut findings);
        if !findings.is_empty() && !parsed.is_file() {
            Mistake::explain_encoding(parsed.bytes, &mut findings);
        }
        Report::new(findings, chains)
    }

    fn of_datagram(
        &self,
        datagram: &Datagram,
        records: Records,
        findings: &mut Vec<Finding>,
    ) -> Option<ChainReport> {
        shape::check_request(datagram, findings);
        let (chain, clock) = (datagram.chain()?, datagram.sender);
        if !self.checks {
            return Some(ChainReport::unchecked(records, clock));
        }
        let checked = records.as_slice(|it| rules::check_chain(it, clock, None, &mut self.quick()));
        Some(self.word(checked, (chain, None), clock, findings))
    }

    fn of_proof(
        &self,
        proof: &Proof,
        parsed: &Parsed,
        findings: &mut Vec<Finding>,
    ) -> Vec<ChainReport> {
        if !self.checks {
            return parsed.lists().map(|it| ChainReport::unchecked(it, proof.reference)).collect();
        }
        let (checked, faults) = rules::check_proof(proof, &mut self.quick());
        let (of_header, of_end): (Vec<_>, _) =
            faults.into_iter().partition(|fault| *fault == Fault::HeaderKey);
        findings.extend(of_header.into_iter().map(|fault| wording::of_proof(fault, proof)));
        let word = |((index, chain), checked)| {
            let number = proof.second.map(|_| index);
            self.word(checked, (&chain, number), proof.reference, findings)
        };
        let chains: Vec<_> = (0..).zip(proof.chains()).zip(checked).map(word).collect();
        // The bounds of an unsound chain give no order.
        let has_order = |_: &Fault| chains.iter().all(|chain| chain.bounds.is_some());
        let of_end = of_end.into_iter().filter(has_order);
        findings.extend(of_end.map(|fault| wording::of_proof(fault, proof)));
        chains
    }

    /// The words for why `loti-proof` has refused a file.
    pub(crate) fn explain(file: &[u8], refusal: &Refusal) -> Finding {
        let Report { verdict, findings, .. } =
            Verifier::new(&Keys::default(), &Cache::plain()).file(file);
        let cause = findings.into_iter().find(|finding| finding.code.verdict() == verdict);
        cause.unwrap_or_else(|| Finding::new(Code::NotProven, refusal.to_string()))
    }

    /// The report has all the records as one chain, without bounds.
    fn of_bundle(
        &self,
        head: &BundleHead,
        records: Records,
        findings: &mut Vec<Finding>,
    ) -> ChainReport {
        let records: Vec<_> = records.iter().collect();
        let checked = match head.claim {
            Some((statement, is_signed)) => {
                let file =
                    evidence::EvidenceFile { statement, is_signed, records: records.clone() };
                rules::check_evidence(&file, &mut self.quick())
            }
            None => rules::check_each(&records, &mut self.quick()),
        };
        wording::report(checked, List::Bundle(&records), self.cache, findings)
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
