//! What a node hands back to its driver.

use std::net::SocketAddr;

use super::errors::{Dropped, QueryError};
use super::query::QueryId;
use crate::loti::proof::ProofBuf;

/// What the driver must do, in this order.
#[derive(Debug)]
pub enum Output {
    /// [Save](super::History::save) the history before anything that follows is done.
    Store,
    /// Send these bytes to this address.
    Send(SocketAddr, Vec<u8>),
    /// A proof on this node's clock, or why there is none.
    Answered(QueryId, Result<Box<ProofBuf>, QueryError>),
    /// Something that the operator should know.
    Warning(String),
    /// A warning that no neighbor can cause. It cannot flood the log, so the log must never drop it.
    Alarm(String),
    /// Something for the log.
    Note(String),
    /// Why a datagram from this address had no effect.
    Ignored(SocketAddr, Dropped),
}
