//! The threads: one picks the packets out of the inputs, and one per core checks them in batches.

use std::cell::RefCell;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded};
use indicatif::ProgressBar;
use loti_core::inspect::{Checker, Recognised, Recogniser, Step};
use loti_core::internal::protocol::Inspected;

use super::input::{Input, ReadOptions};
use super::merge::{Merged, ReadEnd};
use super::select::Selectors;
use crate::interrupt;

/// Large enough to make the hand-over between threads cheap, small enough to stay in cache.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_STEPS: usize = 384;
/// More would wait for the reader, and each has batches in memory.
const MOST_WORKERS: usize = 8;

pub type Batch = Vec<Step<Inspected>>;

struct Job {
    steps: Vec<Step<Recognised>>,
    done: Sender<Batch>,
}

fn work(checker: &Checker, selectors: &Selectors, Job { steps, done }: Job) {
    let check = |step| {
        let mut step = checker.check(step);
        if let Some(packet) = step.packet() {
            packet.selected = selectors.matches(packet);
        }
        step
    };
    // The consumer may have stopped early.
    let _ = done.send(steps.into_iter().map(check).collect());
}

pub struct Threads {
    /// Each batch's own channel, in order: that is what keeps the output in order.
    batches: Receiver<Receiver<Batch>>,
    workers: Vec<JoinHandle<()>>,
    reader: JoinHandle<Result<ReadEnd>>,
}

impl Threads {
    pub fn start(
        inputs: &[Input],
        options: &ReadOptions,
        selectors: &Selectors,
        recogniser: Recogniser,
        checker: &Checker,
        progress: &ProgressBar,
    ) -> Self {
        let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS);
        let (to_workers, jobs) = bounded::<Job>(count);
        let (to_consumer, batches) = bounded(2 * count);
        let spawn_worker = |_| {
            let jobs = jobs.clone();
            let checker = checker.clone();
            let selectors = selectors.clone();
            thread::spawn(move || jobs.iter().for_each(|job| work(&checker, &selectors, job)))
        };
        let workers = (0..count).map(spawn_worker).collect();
        let inputs = inputs.to_vec();
        let options = options.clone();
        let progress = progress.clone();
        let batcher = Batcher { to_workers, to_consumer, steps: Vec::new(), bytes: 0 };
        let reader = thread::spawn(move || {
            read(Merged::open(&inputs, &options, &progress), recogniser, batcher)
        });
        Self { batches, workers, reader }
    }

    pub fn next(&self) -> Option<Batch> {
        self.batches.recv().ok()?.recv().ok()
    }

    pub fn finish(self) -> Result<ReadEnd> {
        drop(self.batches);
        let failed = |_| anyhow!("a thread failed, so the results are not whole");
        self.workers.into_iter().try_for_each(JoinHandle::join).map_err(failed)?;
        self.reader.join().map_err(failed)?
    }
}

fn read(mut inputs: Merged, mut recogniser: Recogniser, batcher: Batcher) -> Result<ReadEnd> {
    // Until the inputs have begun there is nothing to sum up, so Ctrl-C may just end the program.
    interrupt::catch()?;
    let batcher = RefCell::new(batcher);
    while let Some((origin, arrival)) = inputs.next(&mut || batcher.borrow_mut().send()) {
        recogniser.recognise(origin, arrival, &mut |step| batcher.borrow_mut().push(step));
    }
    batcher.borrow_mut().send();
    Ok(ReadEnd { other: recogniser.other_traffic(), ..inputs.end() })
}

struct Batcher {
    to_workers: Sender<Job>,
    to_consumer: Sender<Receiver<Batch>>,
    steps: Vec<Step<Recognised>>,
    bytes: usize,
}

impl Batcher {
    fn push(&mut self, step: Step<Recognised>) {
        self.bytes += step.size();
        self.steps.push(step);
        if self.bytes >= BATCH_BYTES || self.steps.len() >= BATCH_STEPS {
            self.send();
        }
    }

    fn send(&mut self) {
        if self.steps.is_empty() {
            return;
        }
        let (done, result) = bounded(1);
        let fresh = Vec::with_capacity(self.steps.len() + 64);
        let job = Job { steps: std::mem::replace(&mut self.steps, fresh), done };
        self.bytes = 0;
        // Both fail only once the consumer has stopped, and the program is about to end.
        if self.to_consumer.send(result).is_ok() {
            let _ = self.to_workers.send(job);
        }
    }
}
