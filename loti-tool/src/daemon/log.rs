//! The daemon's log, on standard error. A thread of its own writes it, so a reader that stalls
//! costs lines and stops nothing.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Sender, bounded};
use loti_core::text::{Count, Date};

use crate::{environment, output};

const MOST_WAITING: usize = 4096;
/// How long a stop waits for the last lines to be written.
const PATIENCE: Duration = Duration::from_secs(1);

type Line = Box<dyn FnOnce() + Send>;

static LEFT_OUT: AtomicUsize = AtomicUsize::new(0);
static QUEUE: LazyLock<Sender<Line>> = LazyLock::new(|| {
    let (queue, waiting) = bounded::<Line>(MOST_WAITING);
    thread::spawn(move || {
        for write in &waiting {
            write();
            if waiting.is_empty()
                && let count @ 1.. = LEFT_OUT.swap(0, Ordering::Relaxed)
            {
                let lines = Count(count, "line");
                output::warning(dated(format_args!(
                    "the log's reader was too slow, and missed {lines}"
                )));
            }
        }
    });
    queue
});

fn dated(text: impl Display) -> String {
    format!("{}: {text}", Date::millis(environment::now()))
}

/// Has `write` called with the text, as soon as the reader takes it.
pub fn plain(write: fn(String), text: String) {
    if QUEUE.try_send(Box::new(move || write(text))).is_err() {
        LEFT_OUT.fetch_add(1, Ordering::Relaxed);
    }
}

pub fn note(text: impl Display) {
    plain(output::note, dated(text));
}

pub fn warning(text: impl Display) {
    plain(output::warning, dated(text));
}

pub fn flush() {
    let (alive, ended) = bounded::<()>(0);
    if QUEUE.send_timeout(Box::new(|| drop(alive)), PATIENCE).is_ok() {
        let _ = ended.recv_timeout(PATIENCE);
    }
}

/// The troubles that last. Each is logged when it begins and when it ends.
#[derive(Default)]
pub struct Troubles(BTreeSet<String>);

impl Troubles {
    /// `what` names the trouble, and `cause` is set while it lasts.
    pub fn update(&mut self, what: impl Display, cause: Option<impl Display>) {
        match cause {
            Some(cause) if self.0.insert(what.to_string()) => {
                warning(format_args!("{what}: {cause}"))
            }
            None if !self.0.is_empty() && self.0.remove(&what.to_string()) => {
                note(format_args!("this has ended: {what}"))
            }
            _ => {}
        }
    }
}
