//! What is odd about a datagram, though nodes accept it.

use foldhash::HashSet;

use super::{Code, Finding};
use crate::base::text::{Count, Date};
use crate::loti::wire::layout::{ID, NUMBER, PREFIX};
use crate::loti::wire::{Datagram, Message, NodeId, Request};

pub(super) fn check_end(all: &[u8], trailing: &[u8], findings: &mut Vec<Finding>) {
    if !trailing.is_empty() {
        let what = format!("expected nothing more, found {}", Count(trailing.len(), "byte"));
        let span = all.len() - trailing.len()..all.len();
        findings.push(Finding::at(Code::TrailingBytes, "the end", span, what));
    }
}

pub(super) fn check_request(datagram: &Datagram, findings: &mut Vec<Finding>) {
    let Message::Request(request) = &datagram.message else { return };
    let range = request.range;
    if range.lo > range.hi {
        let hop_limit = request.path.span().start - NUMBER;
        let what = format!(
            "expected lo no later than hi, found lo {} ({}) and hi {} ({})",
            range.lo.0,
            Date::millis(range.lo),
            range.hi.0,
            Date::millis(range.hi),
        );
        let span = hop_limit - 2 * NUMBER..hop_limit;
        findings.push(Finding::at(Code::InvertedRange, "range", span, what));
    }
    check_path(request, datagram.sender, findings);
}

fn check_path(request: &Request, sender: NodeId, findings: &mut Vec<Finding>) {
    let path = request.path;
    let (Some(first), Some(last)) = (path.iter().next(), path.iter().next_back()) else {
        let what = "expected at least the originator, found no node";
        return findings.push(Finding::at(Code::BadPath, "path", path.span(), what));
    };
    let mut fault = |index: usize, what: String| {
        let start = path.span().start + PREFIX + index * ID;
        let place = format_args!("path[{index}]");
        findings.push(Finding::at(Code::BadPath, place, start..start + ID, what));
    };
    if first != request.originator {
        fault(0, format!("expected the originator {}, found {first}", request.originator));
    }
    let mut passed = HashSet::default();
    let is_repeat = |&(index, node): &(usize, NodeId)| match path.len() {
        ..=16 => path.iter().take(index).any(|earlier| earlier == node),
        _ => !passed.insert(node),
    };
    if let Some((index, node)) = path.iter().enumerate().find(is_repeat) {
        fault(index, format!("expected a node not yet passed, found {node} again"));
    }
    if last != sender {
        fault(path.len() - 1, format!("expected the sender {sender}, found {last}"));
    }
}
