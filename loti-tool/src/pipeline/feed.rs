//! The threads: one picks the packets out of the inputs, and one per core verifies them in batches.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded};
use indicatif::ProgressBar;
use loti_core::verify::Report;

use super::admit::{Gate, Wanted};
use super::{Checker, Pipeline};
use crate::input::{Ending, Merged};
use crate::interrupt;
use crate::sighting::{Seen, Sighting};

/// Large enough to make the hand-over between threads cheap, small enough to stay in cache.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_SIGHTINGS: usize = 1024;
/// More would wait for the reader, and each has batches in memory.
const MOST_WORKERS: usize = 8;

pub type Batch = Vec<(Sighting, Option<Report>)>;

struct Job {
    /// The step of the batch's first sighting.
    step: u64,
    batch: Batch,
    done: Sender<Batch>,
}

fn work(checker: &Checker, Job { step, mut batch, done }: Job) {
    for (step, (sighting, report)) in (step..).zip(&mut batch) {
        if let Seen::Packet(packet) = &sighting.seen {
            *report = Some(checker.check(packet, step));
        }
    }
    // The consumer may have stopped early.
    let _ = done.send(batch);
}

pub struct Feed {
    /// Each batch's own channel, in order: that is what keeps the output in order.
    batches: Receiver<Receiver<Batch>>,
    threads: Vec<JoinHandle<()>>,
    reader: JoinHandle<Result<Ending>>,
}

impl Feed {
    pub fn start(
        pipeline: &Pipeline,
        wanted: Wanted,
        checker: Arc<Checker>,
        progress: ProgressBar,
    ) -> Self {
        let workers = thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS);
        let (to_workers, jobs) = bounded::<Job>(workers);
        let (to_consumer, batches) = bounded(2 * workers);
        let spawn_worker = |_| {
            let (jobs, checker) = (jobs.clone(), checker.clone());
            thread::spawn(move || jobs.iter().for_each(|job| work(&checker, job)))
        };
        let threads = (0..workers).map(spawn_worker).collect();
        let (inputs, reading) = (pipeline.inputs.clone(), pipeline.reading.clone());
        let reader = thread::spawn(move || {
            let batcher = Batcher { to_workers, to_consumer, batch: Vec::new(), bytes: 0, step: 1 };
            read(Merged::open(&inputs, &reading, &progress), Gate::new(wanted), &checker, batcher)
        });
        Self { batches, threads, reader }
    }

    pub fn next(&self) -> Option<Batch> {
        self.batches.recv().ok()?.recv().ok()
    }

    pub fn finish(self) -> Result<Ending> {
        drop(self.batches);
        let failed = |_| anyhow!("a thread failed, so the results are not whole");
        self.threads.into_iter().try_for_each(JoinHandle::join).map_err(failed)?;
        self.reader.join().map_err(failed)?
    }
}

fn read(mut inputs: Merged, mut gate: Gate, checker: &Checker, batcher: Batcher) -> Result<Ending> {
    // Until the inputs have begun there is nothing to sum up, so Ctrl-C may just end the program.
    interrupt::catch()?;
    let batcher = RefCell::new(batcher);
    while let Some(sighting) = inputs.next(&mut || batcher.borrow_mut().send()) {
        let mut batcher = batcher.borrow_mut();
        gate.admit(sighting, &mut |origin, seen| batcher.push(Sighting { origin, seen }, checker));
    }
    batcher.borrow_mut().send();
    Ok(inputs.end())
}

struct Batcher {
    to_workers: Sender<Job>,
    to_consumer: Sender<Receiver<Batch>>,
    batch: Batch,
    bytes: usize,
    /// The step of the batch's first sighting.
    step: u64,
}

impl Batcher {
    fn push(&mut self, sighting: Sighting, checker: &Checker) {
        if let Seen::Packet(packet) = &sighting.seen {
            checker.learn(packet, self.step + self.batch.len() as u64);
            self.bytes += packet.payload.len();
        }
        self.batch.push((sighting, None));
        if self.bytes >= BATCH_BYTES || self.batch.len() >= BATCH_SIGHTINGS {
            self.send();
        }
    }

    fn send(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        let ((done, result), fresh) = (bounded(1), Vec::with_capacity(self.batch.len() + 64));
        let job = Job { step: self.step, batch: std::mem::replace(&mut self.batch, fresh), done };
        (self.step, self.bytes) = (self.step + job.batch.len() as u64, 0);
        // Both fail only once the consumer has stopped, and the program is about to end.
        if self.to_consumer.send(result).is_ok() {
            let _ = self.to_workers.send(job);
        }
    }
}
