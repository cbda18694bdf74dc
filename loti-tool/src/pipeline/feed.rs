//! The threads: one picks LOTI out of the inputs, and one per core verifies it in batches.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded};
use indicatif::ProgressBar;
use loti_core::recognise::{Recogniser, too_short_to_tell};
use loti_core::verify::Report;

use super::{Checker, Pipeline};
use crate::capture::Unread;
use crate::input::{Ending, Merged};
use crate::sighting::{Cause, Form, Packet, Seen, Sighting};
use crate::{interrupt, output};

/// Large enough to make the hand-over between threads cheap, small enough to stay in cache.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_SIGHTINGS: usize = 1024;
const MOST_WORKERS: usize = 16;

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
    pub fn start(pipeline: &Pipeline, checker: Arc<Checker>, progress: ProgressBar) -> Self {
        let workers = thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS);
        let (to_workers, jobs) = bounded::<Job>(workers);
        let (to_consumer, batches) = bounded(2 * workers);
        let spawn_worker = |_| {
            let (jobs, checker) = (jobs.clone(), checker.clone());
            thread::spawn(move || jobs.iter().for_each(|job| work(&checker, job)))
        };
        let threads = (0..workers).map(spawn_worker).collect();
        let (inputs, ports, reading) =
            (pipeline.inputs.clone(), pipeline.ports.clone(), pipeline.reading.clone());
        let reader = thread::spawn(move || {
            let batcher = Batcher { to_workers, to_consumer, batch: Vec::new(), bytes: 0, step: 1 };
            read(Merged::open(&inputs, &reading, &progress), &ports, &checker, batcher)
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

fn read(mut inputs: Merged, ports: &[u16], checker: &Checker, batcher: Batcher) -> Result<Ending> {
    // Until the inputs have begun there is nothing to sum up, so Ctrl-C may just end the program.
    interrupt::catch()?;
    let mut recogniser = Recogniser::default();
    let batcher = RefCell::new(batcher);
    while let Some(Sighting { origin, seen }) = inputs.next(&mut || batcher.borrow_mut().send()) {
        let mut batcher = batcher.borrow_mut();
        let step = batcher.step + batcher.batch.len() as u64;
        let Some(seen) = admit(seen, step, ports, &mut recogniser) else { continue };
        recogniser.reached().into_iter().for_each(output::note_limit);
        if let Seen::Packet(packet) = &seen {
            checker.learn(packet, step);
            batcher.bytes += packet.payload.len();
        }
        batcher.batch.push((Sighting { origin, seen }, None));
        if batcher.bytes >= BATCH_BYTES || batcher.batch.len() >= BATCH_SIGHTINGS {
            batcher.send();
        }
    }
    batcher.borrow_mut().send();
    Ok(inputs.end())
}

/// Drops what is plainly not about LOTI.
fn admit(seen: Seen, step: u64, ports: &[u16], recogniser: &mut Recogniser) -> Option<Seen> {
    let forced = |flow: loti_core::recognise::Flow| {
        ports.contains(&flow.src.port()) || ports.contains(&flow.dst.port())
    };
    match &seen {
        Seen::Packet(packet @ Packet { form: Form::Captured, flow: Some(flow), .. }) => {
            if recogniser.admit(step, *flow, &packet.payload, Some(packet.length()))
                || forced(*flow)
            {
                return Some(seen);
            }
            match packet.shortfall?.cause {
                Cause::Snapped => {
                    too_short_to_tell(&packet.payload).then_some(Seen::Unread(Unread::CutHeaders))
                }
                Cause::Overstated => None,
                _ => Some(Seen::Unread(Unread::Foreign { frames: packet.fragments })),
            }
        }
        Seen::Icmp(error, _) => {
            (recogniser.knows(step, error.about) || forced(error.about)).then_some(seen)
        }
        _ => Some(seen),
    }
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
