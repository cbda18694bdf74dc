//! Drives a node with real time, UDP, a store and a control socket.

pub mod control;
mod links;
mod log;
mod recording;
mod requests;
mod run;
mod store;
mod telling;

pub use store::Store;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::Instant;

use crossbeam_channel::Sender;
use loti_core::internal::loti::node::{Node, QueryId};

use crate::udp::Udp;
use control::ControlReply;
use recording::Recording;
use telling::Telling;

pub struct Daemon {
    node: Node,
    udp: Udp,
    store: Option<Store>,
    capture: Option<Recording>,
    /// The files that no backup may replace.
    own_files: Vec<PathBuf>,
    verbose: bool,
    waiting: BTreeMap<QueryId, (Sender<ControlReply>, Telling)>,
    /// Held until what they speak of is on disk.
    replies: Vec<(Sender<ControlReply>, ControlReply)>,
    /// Content that waits for its turn.
    unpublished: VecDeque<(Sender<ControlReply>, Vec<u8>)>,
    /// The stored lines of the peers and routes that came from flags.
    by_flag: BTreeSet<String>,
    troubles: log::Troubles,
    must_commit: bool,
    stopping: bool,
    last_warning: Option<Instant>,
}

impl Daemon {
    pub fn new(
        node: Node,
        udp: Udp,
        store: Option<Store>,
        own_files: Vec<PathBuf>,
        verbose: bool,
    ) -> Self {
        Self {
            node,
            udp,
            store,
            own_files,
            verbose,
            capture: None,
            waiting: BTreeMap::new(),
            replies: Vec::new(),
            must_commit: false,
            stopping: false,
            last_warning: None,
            unpublished: VecDeque::new(),
            by_flag: BTreeSet::new(),
            troubles: log::Troubles::default(),
        }
    }
}
