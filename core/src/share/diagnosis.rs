//! What a capture shows, in a form that can be compared with a cut of that capture.

use std::collections::BTreeMap;
use std::fmt;

use crate::base::finding::{Code, Finding, Verdict};
use crate::base::ids::NodeId;
use crate::base::origin::Origin;
use crate::loti::traffic::{Discovery, Incident, Outcome};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    Verdict(Verdict),
    Finding(Code, Option<&'static str>),
    Ending(Outcome, Option<&'static str>),
    Incident { cause: Code, is_open: bool },
    Unread,
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Verdict(verdict) => write!(f, "the verdict `{verdict}`"),
            Self::Finding(code, None) => write!(f, "the finding `{code}`"),
            Self::Finding(code, Some(hint)) => {
                write!(f, "the finding `{code}` with the hint `{hint}`")
            }
            Self::Ending(outcome, None) => write!(f, "a query's outcome `{}`", outcome.name()),
            Self::Ending(_, Some(cause)) => write!(f, "an unanswered query's cause `{cause}`"),
            Self::Incident { cause, is_open: true } => write!(f, "the open incident `{cause}`"),
            Self::Incident { cause, .. } => write!(f, "the closed incident `{cause}`"),
            Self::Unread => f.write_str("a frame that cannot be read"),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    all: u64,
    selected: u64,
    /// The frame of the first selected case.
    frame: Option<u64>,
}

/// How often a capture has each verdict, finding, outcome and incident.
#[derive(Clone, Default)]
pub struct Diagnosis(BTreeMap<(Fact, Option<NodeId>), Tally>);

impl Diagnosis {
    fn add(&mut self, fact: Fact, node: Option<NodeId>, origin: Origin, is_selected: bool) {
        let tally = self.0.entry((fact, node)).or_default();
        tally.all += 1;
        if is_selected {
            (tally.selected, tally.frame) = (tally.selected + 1, tally.frame.or(origin.frame));
        }
    }

    /// Counts a packet's verdict.
    pub fn verdict(&mut self, origin: Origin, verdict: Verdict, is_selected: bool) {
        self.add(Fact::Verdict(verdict), None, origin, is_selected);
    }

    /// Counts a finding.
    pub fn finding(&mut self, origin: Origin, finding: &Finding, is_selected: bool) {
        // The query's ending already stands for the finding `unanswered`.
        if finding.code != Code::Unanswered {
            self.add(Fact::Finding(finding.code, finding.hint), None, origin, is_selected);
        }
    }

    /// Counts a query of which every datagram is selected.
    pub fn discovery(&mut self, discovery: &Discovery) {
        let stop = discovery.ending.stop;
        let ending = Fact::Ending(discovery.ending.outcome, stop.map(|it| it.cause.name()));
        self.add(ending, stop.and_then(|it| it.node), discovery.began(), true);
    }

    /// Counts an incident as it stands at the end.
    pub fn incident(&mut self, incident: &Incident, is_selected: bool) {
        let fact = Fact::Incident { cause: incident.cause, is_open: incident.until.is_none() };
        self.add(fact, incident.node, incident.began, is_selected);
    }

    /// Counts a frame that might be LOTI.
    pub fn unread(&mut self, origin: Origin) {
        self.add(Fact::Unread, None, origin, true);
    }

    /// A sentence for all that was selected and that `cut` lacks, and for each fault that only `cut`
    /// shows. `alias` gives a node's id in the cut.
    pub fn differences(&self, cut: &Self, alias: impl Fn(NodeId) -> NodeId) -> Vec<String> {
        let renamed =
            self.0.iter().map(|(&(fact, node), tally)| ((fact, node.map(&alias)), *tally));
        let own: BTreeMap<_, _> = renamed.collect();
        // By fact, whatever the node: how many are lost, of how many, and the first frame of those.
        let mut lost = BTreeMap::<Fact, (u64, u64, Option<u64>)>::new();
        for (key, tally) in &own {
            let missing = tally.selected.saturating_sub(cut.0.get(key).map_or(0, |it| it.all));
            if missing > 0 {
                let (count, of, frame) = lost.entry(key.0).or_default();
                (*count, *of) = (*count + missing, *of + tally.selected);
                *frame = frame.iter().copied().chain(tally.frame).min();
            }
        }
        let lost = lost.into_iter().map(|(fact, (count, of, frame))| {
            let frame = frame.map_or("the input".into(), |it| format!("frame {it} of the input"));
            match of {
                1 => format!("the cut does not keep {fact}, which is in {frame}"),
                _ => format!("the cut does not keep {fact} in {count} of {of} cases. The first of the {of} is in {frame}"),
            }
        });
        // A part may tell a fault at the other end of its link, or on an earlier datagram than the input does.
        let code = |fact: &Fact| match *fact {
            Fact::Finding(code, None) | Fact::Incident { cause: code, .. } => Some(code),
            _ => None,
        };
        let is_known = |fact: &Fact| {
            matches!(fact, Fact::Ending(..) | Fact::Verdict(Verdict::Valid))
                || own
                    .keys()
                    .any(|(it, _)| it == fact || code(it).is_some_and(|it| code(fact) == Some(it)))
        };
        let is_all_selected = own.values().all(|tally| tally.all == tally.selected);
        let is_gained = |(key, tally): &(&(Fact, _), &Tally)| match is_all_selected {
            true => tally.all > own.get(*key).map_or(0, |it| it.all),
            false => !is_known(&key.0),
        };
        let mut gained: Vec<_> =
            cut.0.iter().filter(is_gained).map(|((fact, _), _)| *fact).collect();
        gained.dedup();
        lost.chain(
            gained.iter().map(|fact| format!("the cut shows {fact} where the input does not")),
        )
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_lost_or_invented_is_named_and_what_was_not_selected_is_not_missed() {
        let at = |frame| Origin { frame: Some(frame), ..Origin::default() };
        let finding = |code| Finding::new(code, String::new());
        let (mut whole, mut cut) = (Diagnosis::default(), Diagnosis::default());
        whole.finding(at(7), &finding(Code::Fork), true);
        whole.finding(at(8), &finding(Code::BadPath), false);
        whole.finding(at(9), &finding(Code::OneWayLink), false);
        cut.finding(at(1), &finding(Code::OneWayLink), true);
        cut.finding(at(2), &finding(Code::UnknownKey), true);
        assert_eq!(
            whole.differences(&cut, |node| node),
            [
                "the cut does not keep the finding `fork`, which is in frame 7 of the input",
                "the cut shows the finding `unknown-key` where the input does not"
            ]
        );
    }
}
