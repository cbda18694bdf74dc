//! `prove`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use loti_core::evidence::{Claim, Claims, Evidence, Outcome, Prefix, Question, Refusal, Statement};
use loti_core::json;
use loti_core::json::BoundsJson;
use loti_core::proof::Order;
use loti_core::wire::{Digest, NodeId};
use serde_json::json;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::{self, DOUBTFUL, GOOD, Out};
use crate::read::Pipeline;
use crate::render::answer;
use crate::write::{Force, Precious, Target, proof_file};

/// Make a proof from captures, backups and other proofs, without asking any node
#[derive(clap::Args)]
#[command(after_help = "\
An EVENT is a hash or its start, as `events` lists it. What cannot be proven gives no file, and
status 1. The status is 3 if a limit was reached or frames went unread.

Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:
  loti-tool prove order 3eb89a79 97184964 captures/backups -o order.json")]
pub struct Args {
    #[command(subcommand)]
    question: Asked,
}

#[derive(clap::Subcommand)]
enum Asked {
    /// Prove when an event happened: write a proof file with its narrowest bounds on one clock
    #[command(
        after_help = "Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:\n  loti-tool prove bounds 3eb89a79 captures/backups --reference 00902344ff1652db70179af504371d47"
    )]
    Bounds {
        /// The event's hash, or its first digits
        event: Prefix,
        /// The node whose clock is to give the bounds
        #[arg(long, value_name = "ID")]
        reference: NodeId,
        #[command(flatten)]
        common: Common,
    },
    /// Prove which of two events came first: write an evidence file with the records between them
    #[command(
        after_help = "Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:\n  loti-tool prove order 3eb89a79 97184964 captures/backups -o order.json"
    )]
    Order {
        /// One event's hash, or its first digits
        #[arg(value_name = "EVENT_A")]
        a: Prefix,
        /// The other event, named in the same way as EVENT_A
        #[arg(value_name = "EVENT_B")]
        b: Prefix,
        /// If no records lead from one event to the other, write a proof file with their bounds on this node's clock
        #[arg(long, value_name = "ID")]
        reference: Option<NodeId>,
        #[command(flatten)]
        common: Common,
    },
    /// Prove that a node's clock has forked: write an evidence file with the two rival clock events, and any records that show that neither is a posing event
    #[command(
        after_help = "Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:\n  loti-tool prove fork f55a9b08 captures/gallery/forked.pcapng -o fork.json"
    )]
    Fork {
        /// The node's id, the first digits of that id, or the node's --name
        node: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Common {
    /// Save the proof in this file; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    force: Force,

    /// Write one JSON line
    #[arg(long)]
    json: bool,

    /// Also take unsigned records, which anyone could have made
    #[arg(long)]
    allow_unsigned: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    match args.question {
        Asked::Bounds { event, reference, common } => {
            common.prove(vec![event.clone()], Some(reference), |evidence, question, _| {
                let event = find_event(evidence, &event)?;
                Ok((
                    event.and_then(|hash| {
                        evidence.ask(&Question { event: Some(hash), ..question.clone() })
                    }),
                    None,
                ))
            })
        }
        Asked::Order { a, b, reference, common } => {
            common.prove(vec![a.clone(), b.clone()], reference, |evidence, question, _| {
                let [a, b] = [find_event(evidence, &a)?, find_event(evidence, &b)?];
                let outcome = a.clone().and_then(|a| evidence.prove_order([a, b?], question));
                let order = match outcome.claimed().map(|(_, claim)| claim) {
                    Some(Claim::Statement(Statement::Order { earlier: (_, hash), .. })) => {
                        if a.is_ok_and(|a| a == *hash) { Order::Before } else { Order::After }
                    }
                    _ if let [a, b] = outcome.dates() => a.bounds.order(&b.bounds),
                    _ => Order::Undetermined,
                };
                Ok((outcome, Some(order)))
            })
        }
        Asked::Fork { node, common } => common.prove(Vec::new(), None, |evidence, _, pipeline| {
            let patterns = crate::words::node_patterns(&node, &pipeline.names)?;
            let mut found =
                evidence.clocks().filter(|node| patterns.iter().any(|it| it.starts(&node.0)));
            let first = found.next();
            if let Some((a, b)) = first.zip(found.next()) {
                bail!("several node ids start with those digits, such as {a} and {b}. Give more digits");
            }
            Ok((
                first.map_or_else(|| Err(evidence.no_such_clock()), |it| evidence.prove_fork(it)),
                None,
            ))
        }),
    }
}

fn find_event(evidence: &Evidence, prefix: &Prefix) -> Result<Result<Digest, Refusal>> {
    let found = evidence.find_events(prefix);
    if let Ok([a, b, ..]) = found.as_deref() {
        bail!(
            "several event hashes start with those digits, such as {a} and {b}. Give more digits"
        );
    }
    Ok(found.map(|hashes| hashes[0]))
}

impl Common {
    /// `attempt` also gives the order, if that was asked for.
    fn prove(
        self,
        events: Vec<Prefix>,
        clock: Option<NodeId>,
        attempt: impl FnOnce(&Evidence, &Question, &Pipeline) -> Result<(Outcome, Option<Order>)>,
    ) -> Result<Status> {
        let mut pipeline = self.input.pipeline_for(Some(events))?;
        let precious = self.force.or(&[Precious::Proof, Precious::Evidence]);
        let target = |path| Target::new(Some(path), true, &pipeline.inputs, precious);
        let target = self.output.as_deref().map(target).transpose()?;
        target.iter().try_for_each(|_| pipeline.refuse_to_redact("a proof"))?;
        let is_piped = target.as_ref().is_some_and(Target::is_stdout);
        ensure!(!(is_piped && self.json), "standard output cannot take both the proof and JSON");
        let (allow_unsigned, redacts) = (self.allow_unsigned, pipeline.redacts);
        let question = Question {
            clocks: clock.into_iter().collect(),
            allow_unsigned,
            redacts,
            ..Question::default()
        };
        let reading = pipeline.gather(allow_unsigned)?;
        let (outcome, order) = attempt(reading.evidence()?, &question, &pipeline)?;
        let out = &mut Out::new();
        let mut line = json!({"proven": outcome.is_ok()});
        if let Some(order) = order {
            line["order"] = ["before", "unknown", "after"][(order as i8 + 1) as usize].into();
        }
        let refusal = question.failure(&outcome);
        if let Some(refusal) = refusal {
            line["missing"] = refusal.message[..].into();
            line["reason"] = refusal.reason.name().into();
            line["backups"] = refusal.holders.iter().map(NodeId::to_string).collect();
            tell_refusal(refusal, &pipeline);
        } else if let Some((sound, _)) = outcome.claimed() {
            let (file, summary) = proof_file(sound, &pipeline)?;
            target.map_or(Ok(()), |target| target.write_whole(&file))?;
            let bounds = outcome.dates().iter().map(|it| it.bounds);
            line["signed"] = sound.is_signed().into();
            line["bounds"] =
                bounds.clone().map(|it| json!(BoundsJson(it, outcome.is_ok()))).collect();
            if !self.json && !is_piped {
                let (style, heading) =
                    if outcome.is_ok() { (GOOD, "Proven") } else { (DOUBTFUL, answer::UNSIGNED) };
                out.line(format_args!("{}: {summary}", out.painter.paint(style, heading)));
                for bounds in bounds {
                    answer::write_bounds(bounds, &pipeline.names, out);
                }
            }
        }
        if self.json {
            json::line(&mut out.buffer, &line);
        }
        out.flush()?;
        Ok(reading.trouble.or(refusal.map(Status::of_refusal)).unwrap_or(Status::Done))
    }
}

fn tell_refusal(refusal: &Refusal, pipeline: &Pipeline) {
    output::error(format_args!("not proven: {refusal}"));
    let holders: Vec<_> =
        refusal.holders.iter().map(|it| pipeline.names.full(*it).to_string()).collect();
    if !holders.is_empty() {
        output::note(format_args!(
            "what is missing is likely to be in a backup of {}",
            holders.join(", and of ")
        ));
    }
}
