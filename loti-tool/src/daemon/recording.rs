//! Writes the node's capture on a thread of its own, so that a stalled reader stalls nothing else.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TrySendError, bounded};
use loti_core::inspect::Flow;
use loti_core::wire::Timestamp;

use super::log;
use crate::interrupt;
use crate::write::Target;

const MOST_WAITING: usize = 1024;
/// How often a quiet recording looks for SIGHUP.
const SLICE: Duration = Duration::from_millis(100);
/// How long a stop waits for the last datagrams to be written.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Recording {
    queue: Sender<(Timestamp, Flow, Vec<u8>)>,
    /// This channel closes when the thread ends.
    ended: Receiver<()>,
}

impl Recording {
    pub fn start(target: Target) -> Result<Self> {
        let mut capture = Ok(target.resume_capture()?);
        let must_reopen = interrupt::hangups()?;
        let (queue, waiting) = bounded::<(_, _, Vec<u8>)>(MOST_WAITING);
        let (alive, ended) = bounded(0);
        thread::spawn(move || {
            let mut troubles = log::Troubles::default();
            while let next @ (Ok(_) | Err(RecvTimeoutError::Timeout)) = waiting.recv_timeout(SLICE)
            {
                if must_reopen.swap(false, Ordering::Relaxed) && target.can_reopen() {
                    // Close the old file first, since it holds the lock.
                    drop(capture);
                    capture = target.resume_capture();
                }
                capture = capture.and_then(|mut capture| {
                    next.iter().try_for_each(|(time, flow, payload)| {
                        capture.write(*time, *flow, payload, None)
                    })?;
                    if waiting.is_empty() {
                        capture.flush()?;
                    }
                    Ok(capture)
                });
                let cause =
                    capture.as_ref().err().map(|error: &anyhow::Error| format!("{error:#}"));
                troubles.update("the node goes on, but records nothing until SIGHUP", cause);
            }
            drop(alive);
        });
        Ok(Self { queue, ended })
    }

    /// Tells whether the datagram is left out because too many wait.
    pub fn overflows_with(&self, time: Timestamp, flow: Flow, payload: &[u8]) -> bool {
        matches!(self.queue.try_send((time, flow, payload.to_vec())), Err(TrySendError::Full(_)))
    }

    pub fn finish(self) {
        drop(self.queue);
        let _ = self.ended.recv_timeout(PATIENCE);
    }
}
