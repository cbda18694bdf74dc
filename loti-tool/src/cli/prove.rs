//! `prove`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use loti_core::internal::hex::Prefix;
use loti_core::internal::json;
use loti_core::internal::loti::BoundsJson;
use loti_core::internal::loti::evidence::{Graph, Index, Proven, Unproven};
use loti_core::proof::Order;
use loti_core::wire::NodeId;
use serde_json::json;

use super::inputs::InputArgs;
use crate::exit::Status;
use crate::output::{self, DOUBTFUL, GOOD, Out};
use crate::read::Pipeline;
use crate::render::verify::write_bounds;
use crate::write::{Force, Precious, Target, proof_file};

/// Make a proof from captures, backups and other proofs, without asking any node
#[derive(clap::Args)]
#[command(after_help = "\
An EVENT is a hash or its start, as `events` lists it. What cannot be proven gives status 1 and no file.

Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:
  loti-tool prove order 3eb89a79 97184964 captures/backups -o order.json")]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// An event's tightest bounds on one clock, as a proof file
    #[command(
        after_help = "Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:\n  loti-tool prove bounds 3eb89a79 captures/backups --reference 00902344ff1652db70179af504371d47"
    )]
    Bounds {
        /// Its hash, or the start of that
        event: Prefix,
        /// The node on whose clock
        #[arg(long, value_name = "ID")]
        reference: NodeId,
        #[command(flatten)]
        common: Common,
    },
    /// Which of two events came first, as an evidence file with the records between them
    #[command(
        after_help = "Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:\n  loti-tool prove order 3eb89a79 97184964 captures/backups -o order.json"
    )]
    Order {
        /// A hash, or the start of one
        #[arg(value_name = "EVENT_A")]
        a: Prefix,
        /// Likewise
        #[arg(value_name = "EVENT_B")]
        b: Prefix,
        /// If no records lead from one to the other, write a proof file on this node's clock
        #[arg(long, value_name = "ID")]
        reference: Option<NodeId>,
        #[command(flatten)]
        common: Common,
    },
    /// That a node told two stories, as an evidence file with its two clock events
    #[command(
        after_help = "Example, in a clone or with a copy of /usr/share/doc/loti-tool/captures:\n  loti-tool prove fork f55a9b08 captures/gallery/forked.pcapng -o fork.json"
    )]
    Fork {
        /// Its id, the start of its id, or its --name
        node: String,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Common {
    /// Save it; - is standard output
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

type Attempt = Result<Proven, Unproven>;

pub fn run(args: Args) -> Result<Status> {
    match args.question {
        Question::Bounds { event, reference, common } => common.prove(false, |graph, _| {
            Ok(find_event(graph, &event)?.and_then(|event| graph.prove_bounds(event, reference)))
        }),
        Question::Order { a, b, reference, common } => common.prove(true, |graph, _| {
            let [a, b] = [find_event(graph, &a)?, find_event(graph, &b)?];
            Ok(a.and_then(|a| graph.prove_order(a, b?, reference)))
        }),
        Question::Fork { node, common } => common.prove(false, |graph, pipeline| {
            Ok(find_node(graph, pipeline, &node)?.and_then(|it| graph.prove_fork(it)))
        }),
    }
}

fn find_event(graph: &Graph, prefix: &Prefix) -> Result<Result<Index, Unproven>> {
    let found = graph.pool.find(prefix);
    let Some(&first) = found.first() else { return Ok(Err(graph.no_such_event(prefix))) };
    let hash = graph.pool.record(first).hash;
    if let Some(other) = found.iter().map(|it| graph.pool.record(*it).hash).find(|it| *it != hash) {
        bail!("several events start so, such as {hash} and {other}. Give more digits");
    }
    Ok(Ok(first))
}

fn find_node(graph: &Graph, pipeline: &Pipeline, text: &str) -> Result<Result<NodeId, Unproven>> {
    let patterns = super::inputs::node_patterns(text, &pipeline.names)?;
    let found: Vec<_> =
        graph.clocks().filter(|node| patterns.iter().any(|it| it.starts(&node.0))).collect();
    match found[..] {
        [] => Ok(Err("the inputs hold no signed clock event of that node".to_string().into())),
        [node] => Ok(Ok(node)),
        [a, b, ..] => bail!("several nodes start so, such as {a} and {b}. Give more digits"),
    }
}

impl Common {
    fn prove(
        self,
        asks_order: bool,
        attempt: impl FnOnce(&Graph, &Pipeline) -> Result<Attempt>,
    ) -> Result<Status> {
        let pipeline = self.input.pipeline()?;
        let target = self
            .output
            .as_deref()
            .map(|path| {
                Target::new(
                    Some(path),
                    true,
                    &pipeline.inputs,
                    self.force.or(&[Precious::Proof, Precious::Evidence]),
                )
            })
            .transpose()?;
        target.iter().try_for_each(|_| pipeline.refuse_to_redact("a proof"))?;
        let is_piped = target.as_ref().is_some_and(Target::is_stdout);
        ensure!(!(is_piped && self.json), "standard output cannot take both the proof and JSON");
        let (pool, reading) = pipeline.gather(self.allow_unsigned)?;
        // What was not read might hold a fork.
        if let Some(trouble) = reading.trouble {
            return Ok(trouble);
        }
        let trust = reading.analysis()?.trust();
        let attempt = attempt(&Graph::new(&pool, &trust), &pipeline)?;
        let out = &mut Out::new();
        let mut line = json!({"proven": attempt.as_ref().is_ok_and(|it| it.is_signed)});
        if asks_order {
            line["order"] = match attempt.as_ref().ok().and_then(|it| it.order) {
                Some(Order::Before) => "before",
                Some(Order::After) => "after",
                _ => "unknown",
            }
            .into();
        }
        match &attempt {
            Ok(proven) => {
                let (file, summary) = proof_file(proven, &pipeline)?;
                target.map_or(Ok(()), |target| target.write_whole(&file))?;
                line["signed"] = proven.is_signed.into();
                line["bounds"] = json!(
                    proven
                        .bounds
                        .iter()
                        .map(|it| BoundsJson(*it, proven.is_signed))
                        .collect::<Vec<_>>()
                );
                if !self.json && !is_piped {
                    let (style, heading) = if proven.is_signed {
                        (GOOD, "Proven")
                    } else {
                        (DOUBTFUL, "Linked, but unsigned")
                    };
                    out.line(format_args!("{}: {summary}", out.painter.paint(style, heading)));
                    proven
                        .bounds
                        .iter()
                        .for_each(|bounds| write_bounds(*bounds, &pipeline.names, out));
                }
            }
            Err(Unproven { missing, holders }) => {
                line["missing"] = missing[..].into();
                line["backups"] = holders.iter().map(NodeId::to_string).collect();
                output::error(format_args!("not proven: {missing}"));
                let holders: Vec<_> =
                    holders.iter().map(|it| pipeline.names.full(*it).to_string()).collect();
                if !holders.is_empty() {
                    output::note(format_args!(
                        "what is missing is likely to be in a backup of {}",
                        holders.join(", and of ")
                    ));
                }
            }
        }
        if self.json {
            json::line(&mut out.buffer, &line);
        }
        out.flush().map(|()| if attempt.is_ok() { Status::Done } else { Status::Failed })
    }
}
