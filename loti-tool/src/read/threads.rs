//! The threads. Each thread reads a batch and checks it. The thread that finishes the batch that is due
//! hands that batch on, with all later batches that waited for it. Only the checks run side by side.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{process, thread};

use anyhow::Result;
use crossbeam_channel::{Sender, bounded};
use loti_core::inspect::{Arrival, Checker, Inspected, Recognised, Recogniser, Step};

use super::merge::{Merged, ReadEnd};
use crate::exit::Status;

/// Large enough to make the hand-over cheap, small enough to stay in a core's cache.
const BATCH_BYTES: usize = 512 << 10;
const BATCH_STEPS: usize = 1024;
const BATCHES_PER_THREAD: usize = 2;
/// More threads would only wait for the steps that go in order.
const MOST_THREADS: usize = 8;

type Batch = Vec<Step<Inspected>>;
type Take<'a> = &'a mut (dyn FnMut(&mut [Step<Inspected>]) -> Result<()> + Send);

struct Reader {
    inputs: Merged,
    recogniser: Recogniser,
    batches: u64,
}

struct Order<'a> {
    due: u64,
    checked: BTreeMap<u64, Batch>,
    /// `None` while a thread uses the taker. Once the taker has failed, no batch comes back, and so all threads end.
    taker: Option<(Take<'a>, Sender<Batch>)>,
}

/// Without this, the other threads would wait for ever for the batch of a thread that has panicked.
struct EndOnPanic;

impl Drop for EndOnPanic {
    fn drop(&mut self) {
        if thread::panicking() {
            process::exit(Status::Trouble.code().into());
        }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reader {
    /// Returns the batch's number; `None` at the end. This waits for a pipe only while the batch is empty.
    fn fill(&mut self, steps: &mut Vec<Step<Recognised>>) -> Option<u64> {
        let mut bytes = 0;
        while bytes < BATCH_BYTES && steps.len() < BATCH_STEPS {
            let before = steps.len();
            if let Some((origin, frame)) = self.inputs.ready_frame() {
                self.recogniser.recognise_into(origin, Arrival::Frame(frame), steps);
            } else if (steps.is_empty() || !self.inputs.must_read())
                && let Some((origin, arrival)) = self.inputs.next()
            {
                self.recogniser.recognise_into(origin, arrival, steps);
            } else {
                break;
            }
            bytes += steps[before..].iter().map(Step::size).sum::<usize>();
        }
        self.batches += 1;
        (!steps.is_empty()).then_some(self.batches - 1)
    }
}

/// Returns one of the batches that were handed on, for reuse. That batch's memory is still in this core's cache.
fn hand_on(shared: &Mutex<Order>, number: u64, batch: Batch) -> Result<Option<Batch>> {
    let (mut order, mut kept) = (lock(shared), None);
    order.checked.insert(number, batch);
    while let Order { due, checked, taker: Some(_) } = &mut *order
        && let Some(mut batch) = checked.remove(due)
        && let Some((take, spent)) = order.taker.take()
    {
        order.due += 1;
        drop(order);
        if let Some(earlier) = kept.take() {
            spent.send(earlier).ok();
        }
        take(&mut batch)?;
        kept = Some(batch);
        order = lock(shared);
        order.taker = Some((take, spent));
    }
    Ok(kept)
}

/// Calls `take` with every batch in order, until it fails.
pub fn run(
    inputs: Merged,
    recogniser: Recogniser,
    checker: &Checker,
    take: Take,
) -> Result<ReadEnd> {
    let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let (spent, spare) = bounded(BATCHES_PER_THREAD * count);
    while spent.try_send(Batch::new()).is_ok() {}
    let reader = Mutex::new(Reader { inputs, recogniser, batches: 0 });
    let order = Mutex::new(Order { due: 0, checked: BTreeMap::new(), taker: Some((take, spent)) });
    let work = || {
        let (_guard, mut steps, mut kept) = (EndOnPanic, Vec::new(), None);
        while let Some(mut batch) = kept.or_else(|| spare.recv().ok()) {
            // The last batch lets go of its bytes first, so that the allocator hands the same memory back.
            batch.clear();
            std::mem::swap(&mut steps, &mut batch);
            let Some(number) = lock(&reader).fill(&mut steps) else { break };
            checker.check_all(&mut steps, &mut batch);
            kept = hand_on(&order, number, batch)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..count).map(|_| scope.spawn(work)).collect();
        let own: Result<()> = work();
        others.into_iter().filter_map(|other| other.join().ok()).fold(own, Result::and)
    })?;
    let Reader { inputs, recogniser, .. } =
        reader.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(ReadEnd { other: recogniser.other_traffic(), ..inputs.end() })
}
