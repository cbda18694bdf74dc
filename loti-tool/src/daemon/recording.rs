//! Writes the node's capture on a thread of its own, so that a stalled reader stalls nothing else.

use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use loti_core::internal::flow::Flow;
use loti_core::wire::Timestamp;

use super::log;
use crate::write::{CaptureWriter, Writer};

const MOST_WAITING: usize = 1024;
/// How long a stop waits for the last datagrams to be written.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Recording {
    queue: Sender<(Timestamp, Flow, Vec<u8>)>,
    /// It closes when the thread ends.
    ended: Receiver<()>,
}

impl Recording {
    pub fn start(mut capture: CaptureWriter<Writer>) -> Self {
        let (queue, waiting) = bounded::<(_, _, Vec<u8>)>(MOST_WAITING);
        let (alive, ended) = bounded(0);
        thread::spawn(move || {
            let written = capture.flush().and_then(|()| {
                waiting.iter().try_for_each(|(time, flow, payload)| {
                    capture.write(time, flow, &payload, None)?;
                    if waiting.is_empty() { capture.flush() } else { Ok(()) }
                })
            });
            if let Err(error) = written {
                log::warning(format_args!(
                    "the node goes on, but cannot record any more: {error:#}"
                ));
            }
            drop(alive);
        });
        Self { queue, ended }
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
