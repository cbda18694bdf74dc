//! The findings that rest on several records. A later record may refute such a finding. So each is
//! reported early where that is cheap, and is decided at the end of the inputs.

use foldhash::HashMap;

use super::addresses::Ownership;
use super::body::Evidence;
use super::docket::{Accusation, Grounds, Matter, Site};
use super::forks::Trial;
use super::graph::Succession;
use super::skew::{Moment, Skews};
use super::store::Index;
use crate::base::finding::Code;
use crate::base::origin::Origin;
use crate::base::text::{Brief, Count};
use crate::loti::dissect::Comparison;
use crate::loti::wire::NodeId;

/// The accusations, once every input has ended.
pub(crate) struct Verdicts {
    /// The accusations that stand, in the order of the input. The flag says that the accusation was
    /// already reported with its packet.
    pub standing: Vec<(Accusation, bool)>,
    /// The accusations that were reported with their packets, and no longer stand.
    pub withdrawn: Vec<Accusation>,
}

impl Evidence {
    fn site(&self, index: Index) -> Site {
        let spot = self.graph().store[index].spot;
        let origin = Origin { input: spot.input, frame: spot.frame(), ..Origin::default() };
        let fallback =
            Site { origin, selected: self.graph().store[index].is_selected, place: None };
        self.held.docket.sites.get(&index).copied().unwrap_or(fallback)
    }

    fn fork_matter(&self, place: Succession) -> Matter {
        Matter::Fork(self.graph().store.name(place.predecessor), place.chain)
    }

    fn of_fork(&self, contest @ (node, place): (NodeId, Succession)) -> Option<Accusation> {
        let (code, [a, b], verb, cause) = match self.trial(contest) {
            Trial::Convicted(rivals, _) => (
                Code::Fork,
                rivals,
                "signed",
                "The node is cheating, or was restored from an old backup",
            ),
            // What was forgotten may have cleared the node.
            Trial::Unsettled(rivals) if self.forgot().is_none() => {
                let cause = "One of the two may be an event that poses as a clock event";
                (Code::PossibleFork, rivals, "may have signed", cause)
            }
            _ => return None,
        };
        let (store, site) = (&self.graph().store, self.site(b));
        let what = format!(
            "node {node} {verb} two successors of one clock event on chain {}: expected {}, as in {}, \
             found {}. {cause}",
            place.chain,
            Brief(&store.name_of(a).1.0),
            self.place(store[a].spot, Some(site.origin.input)),
            Brief(&store.name_of(b).1.0),
        );
        Some(site.accuse(node, code, what))
    }

    /// "a clock event", or "an event with 6 bytes of content".
    pub(super) fn reading(&self, index: Index) -> String {
        match self.graph().store[index].tick() {
            Some(_) => "a clock event".into(),
            None => {
                format!(
                    "an event with {} of content",
                    Count(self.graph().store.content_size(index), "byte")
                )
            }
        }
    }

    /// Says which of two readings is false. `names` are what to call them.
    pub(super) fn advice(&self, readings: [Index; 2], names: [&str; 2]) -> String {
        let each = readings.iter().zip(names);
        let each = each.filter_map(|(it, name)| {
            Some(format!("{name} is false: {}", self.graph().falsity(*it)?))
        });
        let reasons: Vec<_> = each.collect();
        match reasons.is_empty() {
            true => "Nothing shows which reading is false, so neither proves anything".into(),
            false => reasons.join(". "),
        }
    }

    fn of_conflict(&self, reading: Index, with_advice: bool) -> Option<(Matter, Accusation)> {
        let (graph, site) = (self.graph(), self.site(reading));
        let (store, name @ (node, hash)) = (&graph.store, graph.store.name_of(reading));
        let first = || store.readings(store[reading].name).next();
        let other = if with_advice { graph.other_reading(reading) } else { first() }?;
        let there = self.place(store[other].spot, Some(site.origin.input));
        let [expected, found] = [other, reading].map(|it| self.reading(it));
        let mut what = format!(
            "expected {hash} to be {expected}, as in {there}, found {found}. The hash holds for both"
        );
        if with_advice {
            let names = ["This reading", &format!("The reading in {there}")];
            what = format!("{what}. {}", self.advice([reading, other], names));
        }
        let length = store[reading].tick().is_none().then(|| store.content_size(reading));
        Some((Matter::Conflict(name, length), site.accuse(node, Code::ContentConflict, what)))
    }

    fn of_skew(&self, suspect: usize) -> Option<Accusation> {
        let (graph, docket) = (self.graph(), &self.held.docket);
        let timing = Some(docket.suspects[suspect])
            .filter(|it| it.weight(graph, &self.announcements) >= Ownership::Likely)
            .filter(|it| !it.is_excused(graph, &self.announcements))?;
        // The records that would show this clock event to be a posing event may have been forgotten.
        if self.forgot().is_some() && graph.may_be_event(timing.tick) {
            return None;
        }
        let (node, here) = (graph.store.name_of(timing.tick).0, timing.seen);
        let timing = timing.without_steps(&self.announcements);
        let fallback =
            Site { origin: here, selected: graph.store[timing.tick].is_selected, place: None };
        let site = docket.suspect_sites.get(&suspect).copied().unwrap_or(fallback);
        let what = match (site.place, timing.moment) {
            (None, Moment::Announced(_)) => {
                let record = self.place(graph.store[timing.tick].spot, Some(here.input));
                format!("in {record}: {}", timing.explain(node, "here"))
            }
            _ => timing.explain(node, self.place(here.into(), Some(site.origin.input))),
        };
        let skew = Some((timing.offset, self.announcements.excuses.time_in_order(here)));
        Some(Accusation { skew, ..site.accuse(node, Code::ClockSkew, what) })
    }

    /// Adds to the packet the accusations that it raises.
    #[inline(always)]
    pub(super) fn tell_fresh(&mut self, comparison: &mut Comparison) -> Vec<Accusation> {
        if self.held.docket.fresh.is_empty() {
            Vec::new()
        } else {
            self.tell_each_fresh(comparison)
        }
    }

    #[cold]
    fn tell_each_fresh(&mut self, comparison: &mut Comparison) -> Vec<Accusation> {
        comparison.accuses = true;
        let mut raised = Vec::new();
        for grounds in std::mem::take(&mut self.held.docket.fresh) {
            let (graph, steps) = (self.graph(), self.graph().steps());
            let is_due =
                |matter| Some(matter).filter(|it| self.credit > 0 && !self.told.contains_key(it));
            let found = match grounds {
                Grounds::Reading(reading) => self.of_conflict(reading, self.credit > 0),
                Grounds::Rival(tick) => graph.succession(tick).and_then(|place| {
                    let matter = is_due(self.fork_matter(place))?;
                    Some((matter, self.of_fork((graph.store.name_of(tick).0, place))?))
                }),
                Grounds::Skew(suspect) => {
                    let node = graph.store.name_of(self.held.docket.suspects[suspect].tick).0;
                    is_due(Matter::Skew(node))
                        .and_then(|matter| Some((matter, self.of_skew(suspect)?)))
                }
            };
            self.credit -= (graph.steps() - steps) as isize;
            if let Some((matter, accusation)) =
                found.filter(|_| self.told.len() < self.room.accusations.most)
            {
                comparison.findings.push(accusation.finding.clone());
                comparison.provisional += 1;
                raised.push(accusation.clone());
                self.told.insert(matter, accusation);
            }
        }
        raised
    }

    /// Every accusation that the records at hand support, with no matter raised twice.
    fn standing(&mut self) -> HashMap<Matter, Accusation> {
        let (held, most) = (&self.held, self.room.steps);
        let mut standing = HashMap::default();
        let mut is_unfinished = false;
        for contest in held.forks.contested() {
            is_unfinished |= matches!(self.trial(contest), Trial::Unfinished);
            standing.extend(self.of_fork(contest).map(|it| (self.fork_matter(contest.1), it)));
        }
        for &reading in &held.docket.second_readings {
            standing.extend(self.of_conflict(reading, held.graph.steps() < most.most));
        }
        let mut skews = None;
        for (suspect, timing) in held.docket.suspects.iter().enumerate() {
            let node = held.graph.store.name_of(timing.tick).0;
            if !standing.contains_key(&Matter::Skew(node))
                && let Some(mut accusation) = self.of_skew(suspect)
            {
                let skews = skews.get_or_insert_with(|| self.skews());
                if timing.is_off(0) && !skews.is_against(node) {
                    accusation.finding.message += ". Other clocks are off by the same amount, so the capture's own clock is wrong";
                }
                standing.insert(Matter::Skew(node), accusation);
            }
        }
        if is_unfinished {
            self.note_limit(most);
        }
        standing
    }

    pub(super) fn skews(&self) -> Skews {
        Skews::new(self.graph(), &self.announcements, &self.held.docket.suspects)
    }

    /// Keeps the accusations that stand, before their records are forgotten. A fork is kept only if
    /// neither rival could be a posing event, since the records that would show a pose may be yet to
    /// come.
    pub(super) fn settle(&mut self) {
        let mut standing = self.standing();
        for contest in self.held.forks.contested() {
            let is_event = |tick: &Index| self.graph().may_be_event(*tick);
            if !matches!(self.trial(contest), Trial::Convicted(rivals, _) if !rivals.iter().any(is_event))
            {
                standing.remove(&self.fork_matter(contest.1));
            }
        }
        for (matter, accusation) in standing {
            if self.settled.len() < self.room.accusations.most {
                self.settled.entry(matter).or_insert(accusation);
            } else {
                self.note_limit(self.room.accusations);
            }
        }
    }

    pub(crate) fn verdicts(&mut self) -> Verdicts {
        let mut standing = self.standing();
        standing.extend(self.settled.clone());
        let withdrawn = self.told.iter().filter(|(matter, told)| {
            standing.get(matter).is_none_or(|it| it.finding.code != told.finding.code)
        });
        let mut withdrawn: Vec<_> = withdrawn.map(|(_, told)| told.clone()).collect();
        let was_told = |matter, it: &Accusation| {
            self.told.get(&matter).is_some_and(|told| told.finding.code == it.finding.code)
        };
        let standing = standing.into_iter().map(|(matter, it)| (was_told(matter, &it), it));
        let mut standing: Vec<_> = standing.map(|(was_told, it)| (it, was_told)).collect();
        let order = |Accusation { origin, finding, .. }: &Accusation| {
            (origin.time, origin.input, origin.frame, origin.number, finding.message.clone())
        };
        standing.sort_by_cached_key(|(it, _)| order(it));
        withdrawn.sort_by_cached_key(order);
        Verdicts { standing, withdrawn }
    }
}
