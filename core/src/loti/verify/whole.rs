//! Checks a whole datagram or proof file.

use super::chain;
use super::mistake::Mistake;
use super::records::Anchor;
use super::report::{ChainReport, Report};
use super::shape::{self, Oddities};
use super::verifier::Verifier;
use crate::base::finding::{Code, Finding};
use crate::base::ids::PublicKey;
use crate::base::reader::Reader;
use crate::loti::proof::{self, Proof};
use crate::loti::wire::{self, Chain};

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
        let chain = datagram.chain().map(|chain| {
            chain::check(self, chain, (datagram.sender, Anchor::default()), &mut findings)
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
        let key = self.checks.then(|| reference_key(&proof, &mut findings)).flatten();
        let check = |(index, chain): (u8, Chain)| {
            let number = proof.second.map(|_| index);
            let anchor = (proof.reference, Anchor { key, number, ..Anchor::default() });
            chain::check(self, &chain, anchor, &mut findings)
        };
        let chains: Vec<_> = (0..).zip(proof.chains()).map(check).collect();
        if self.checks {
            check_order(&proof, &chains, &mut findings);
        }
        shape::check_end(file, proof.trailing, &mut findings);
        Report::new(findings, chains)
    }
}

/// The key in a proof's header, if it is the reference node's.
fn reference_key(proof: &Proof, findings: &mut Vec<Finding>) -> Option<PublicKey> {
    let what = match proof.public_key.try_into().map(PublicKey) {
        Ok(key) if key.fingerprint() == proof.reference => return Some(key),
        Ok(key) => {
            format!("expected the key of {}, found that of {}", proof.reference, key.fingerprint())
        }
        Err(_) if proof.public_key.is_empty() => return None,
        Err(_) => format!("expected 0 or 32 bytes, found {}", proof.public_key.len()),
    };
    let span = proof::KEY_OFFSET..proof::KEY_OFFSET + proof.public_key.len();
    findings.push(Finding::at(Code::WrongSigner, "public_key", span, what));
    None
}

fn check_order(proof: &Proof, chains: &[ChainReport], findings: &mut Vec<Finding>) {
    if let (Some((chain, claimed)), [first, second]) = (proof.second, chains)
        && let (Some(first), Some(second)) = (first.bounds, second.bounds)
        && first.order(&second) as i8 != claimed
    {
        let at = chain.span().end;
        let order = first.order(&second) as i8;
        let what = format_args!("expected {order}, which the bounds give, found {claimed}");
        findings.push(Finding::at(Code::WrongOrder, "order", at..at + 1, what));
    }
}
