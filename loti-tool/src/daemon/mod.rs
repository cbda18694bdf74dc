//! Drives a node with real time, UDP, a store and a control socket.

pub mod control;
mod requests;
mod run;
mod store;
mod telling;

pub use store::Store;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use crossbeam_channel::Sender;
use loti_core::internal::loti::node::{Node, QueryId};
use loti_core::wire::NodeId;

use crate::udp::Udp;
use crate::write::{CaptureWriter, Writer};
use control::ControlReply;
use telling::Telling;

pub struct Daemon {
    node: Node,
    udp: Udp,
    store: Option<Store>,
    capture: Option<CaptureWriter<Writer>>,
    /// The files that no backup may replace.
    own_files: Vec<PathBuf>,
    verbose: bool,
    waiting: BTreeMap<QueryId, (Sender<ControlReply>, Telling)>,
    /// Held until what they speak of is on disk.
    replies: Vec<(Sender<ControlReply>, ControlReply)>,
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
        let (waiting, replies) = Default::default();
        let must_commit = false;
        let stopping = false;
        let capture = None;
        let last_warning = None;
        Self {
            node,
            udp,
            store,
            capture,
            own_files,
            verbose,
            waiting,
            replies,
            must_commit,
            stopping,
            last_warning,
        }
    }

    pub fn add_peer(&mut self, id: NodeId, address: SocketAddr) -> Result<()> {
        ensure!(
            self.udp.can_reach(address),
            "{address} cannot be reached from {}; change --bind",
            self.udp.address
        );
        Ok(self.node.add_neighbor(id, address)?)
    }
}
