//! The body of evidence: all that the inputs hold, and all that is missing from them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use foldhash::HashMap;

use super::announcements::Announcements;
use super::docket::{Accusation, Docket, Matter};
use super::excuses::Excuses;
use super::forks::{Forks, Trial};
use super::graph::{Graph, Succession};
use super::store::{Index, Spot};
use crate::base::hex::Prefix;
use crate::base::limits::{Limit, Room};
use crate::base::origin::Origin;
use crate::base::remedies::Remedies;
use crate::base::text::Escaped;
use crate::loti::wire::{NodeId, PublicKey, Reference};

/// The records of all inputs. Its answers depend on which records those are, and not on their order.
#[derive(Clone)]
pub struct Evidence {
    pub(super) room: Room,
    pub(super) inputs: Vec<String>,
    pub(super) given_keys: Vec<PublicKey>,
    pub(super) held: Held,
    pub(super) announcements: Announcements,
    /// A 64-byte signature has failed under a key that came after it.
    pub(super) has_late_failure: bool,
    pub(super) has_cut_file: bool,
    /// The accusations that were reported with their packets.
    pub(super) told: HashMap<Matter, Accusation>,
    /// The accusations that stood for certain when their records were forgotten.
    pub(super) settled: HashMap<Matter, Accusation>,
    /// How many more steps may be spent on reporting accusations early.
    pub(super) credit: isize,
    /// By input: what could not be read.
    unread: BTreeMap<String, String>,
    pub(super) reached: Vec<Limit>,
    /// How many packets had a record that is unsound, doubtful or could not be checked.
    pub(super) with_unsound: u64,
    /// How many packets had unsigned records.
    pub(super) with_unsigned: u64,
    pub(crate) remedies: Remedies,
}

/// All that is forgotten at once when the room is used up.
#[derive(Clone, Default)]
pub(super) struct Held {
    pub graph: Graph,
    pub forks: Forks,
    pub docket: Docket,
    pub trials: std::cell::RefCell<BTreeMap<(NodeId, Succession), Trial>>,
    /// For each node: the 64-byte signatures that wait for its key, and whether their records may then
    /// be used in proofs.
    pub unchecked: HashMap<NodeId, HashMap<(Index, [u8; 64]), bool>>,
    /// The selected proof files.
    pub files: Vec<(Origin, Vec<u8>)>,
    /// For each event, the first sound chain that a selected packet held.
    pub first_chains: HashMap<Index, FirstChain>,
    /// For records that first came in a file: the first response that held them.
    pub carried: HashMap<Index, Origin>,
    /// The memory that `unchecked`, `files` and `first_chains` take.
    pub extra_bytes: usize,
}

#[derive(Clone)]
pub(super) struct FirstChain {
    pub records: Box<[Index]>,
    /// Whether the chain came with signatures. The first signed chain replaces an unsigned chain.
    pub is_signed: bool,
}

/// What the captures showed of one record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corroboration {
    /// The first notification with the record's hash, from its creator's address.
    pub announced: Option<Origin>,
    /// The first response that held the record.
    pub carried: Option<Origin>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self::new(Room::QUESTIONS, &[], &[])
    }
}

impl Evidence {
    pub(crate) fn new(room: Room, inputs: &[String], keys: &[PublicKey]) -> Self {
        let mut evidence = Self {
            room,
            inputs: inputs.to_vec(),
            given_keys: keys.to_vec(),
            held: Held::default(),
            announcements: Announcements::new(&room),
            has_late_failure: false,
            has_cut_file: false,
            told: HashMap::default(),
            settled: HashMap::default(),
            credit: 1 << 23,
            unread: BTreeMap::new(),
            reached: Vec::new(),
            with_unsound: 0,
            with_unsigned: 0,
            remedies: Remedies::default(),
        };
        evidence.start_afresh();
        evidence
    }

    pub(super) fn start_afresh(&mut self) {
        let sought = self.held.graph.store.sought.take();
        self.held = Held::default();
        self.held.graph.store.sought = sought;
        for key in &self.given_keys {
            self.held.graph.store.learn(*key);
        }
    }

    /// Says that only these events will be asked about. The other events keep their place among the
    /// records, so every verdict stays the same. Their contents are dropped, so that a large backup
    /// needs little memory.
    pub fn seek_only(&mut self, events: &[Prefix]) {
        self.held.graph.store.sought = Some(events.into());
    }

    /// Says that some of an input could not be read, and why. After that nothing is proven, since
    /// the part that is missing may speak against any proof.
    pub fn note_unread(&mut self, input: &str, why: impl Display) {
        self.unread.entry(input.into()).or_insert_with(|| why.to_string());
    }

    /// Names a frame, with its input if there are several.
    pub(crate) fn place_of(&self, origin: Origin) -> String {
        self.place(origin.into(), (self.inputs.len() <= 1).then_some(origin.input))
    }

    pub(crate) fn excuses(&mut self) -> &mut Excuses {
        &mut self.announcements.excuses
    }

    pub(crate) fn note_unread_at(&mut self, origin: Origin, why: impl Display) {
        let frame = fmt::from_fn(|f| origin.frame.map_or(Ok(()), |it| write!(f, "frame {it}: ")));
        self.note_unread(&self.input_name(origin.input), format_args!("{frame}{why}"));
    }

    pub(super) fn unread(&self) -> impl ExactSizeIterator<Item = (Escaped<'_>, &str)> {
        self.unread.iter().map(|(input, why)| (Escaped(input), &why[..]))
    }

    /// Says that a limit has kept records out, or has caused records to be forgotten.
    pub(crate) fn note_limit(&mut self, limit: Limit) {
        if !self.reached.contains(&limit) {
            self.reached.push(limit);
        }
    }

    /// The limits that were reached. After any of them nothing is proven.
    pub fn limits(&self) -> impl Iterator<Item = Limit> {
        self.reached.iter().copied().chain(self.announcements.reached())
    }

    /// The limit at which records were forgotten, if any were.
    pub fn forgot(&self) -> Option<Limit> {
        self.limits().find(|limit| [self.room.records, self.room.bytes].contains(limit))
    }

    pub(super) fn graph(&self) -> &Graph {
        &self.held.graph
    }

    pub(super) fn trial(&self, contest: (NodeId, Succession)) -> Trial {
        let Held { graph, forks, trials, .. } = &self.held;
        let mut trials = trials.borrow_mut();
        trials
            .entry(contest)
            .or_insert_with(|| {
                forks.trial(graph, contest, self.room.steps, self.forgot().is_some())
            })
            .clone()
    }

    fn input_name(&self, input: u32) -> String {
        self.inputs.get(input as usize).cloned().unwrap_or_else(|| format!("input {}", input + 1))
    }

    pub(super) fn input_label(&self, input: u32) -> String {
        Escaped(&self.input_name(input)).to_string()
    }

    /// Names a place in the inputs, for a message about the input `here`.
    pub(super) fn place(&self, spot: Spot, here: Option<u32>) -> String {
        match (spot.frame(), here == Some(spot.input)) {
            (Some(frame), true) => format!("frame {frame}"),
            (Some(frame), false) => format!("frame {frame} of {}", self.input_label(spot.input)),
            (None, true) => "an earlier record".into(),
            (None, false) => self.input_label(spot.input),
        }
    }

    /// What the captures showed of a record.
    pub fn corroboration(&self, record: Reference) -> Corroboration {
        let store = &self.graph().store;
        let carried = |index: Index| match &store[index] {
            entry if entry.came_in_file => self.held.carried.get(&index).copied(),
            entry => Some(Origin {
                input: entry.spot.input,
                frame: entry.spot.frame(),
                ..Origin::default()
            }),
        };
        Corroboration {
            announced: self.announcements.likely(record).map(|(_, origin)| origin),
            carried: store.find(record).and_then(|id| store.readings(id).find_map(carried)),
        }
    }

    /// Whether every 64-byte signature that lacked its key has since been checked, and holds.
    pub fn has_every_key(&self) -> bool {
        self.held.unchecked.is_empty() && !self.has_late_failure
    }

    /// Whether a proof file or a snapshot ends too soon, or has bytes after its end that may hold a record.
    pub fn has_cut_file(&self) -> bool {
        self.has_cut_file
    }

    /// The content of every event.
    pub fn contents(&self) -> impl Iterator<Item = &[u8]> {
        self.graph()
            .store
            .events()
            .filter(|it| self.graph().store.is_whole(*it))
            .map(|it| self.graph().store.content(it))
    }

    /// Every node that has a clock event in the inputs.
    pub fn clocks(&self) -> impl Iterator<Item = NodeId> {
        self.graph().clocks().keys().copied()
    }

    /// How many packets had unsound or doubtful records, and how many had unsigned records.
    pub fn left_out(&self) -> [u64; 2] {
        [self.with_unsound, self.with_unsigned]
    }
}
