//! `node`

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use loti_core::identity::Identity;
use loti_core::node::{History, Node, Route};
use loti_core::wire::NodeId;

use super::behaviour::{BehaviourArgs, RoutingName};
use crate::daemon::{Daemon, Store, Udp, log};
use crate::exit::Status;
use crate::output::{self};
use crate::read::Input;
use crate::values::Place;
use crate::write::{Force, Precious, Target};
use crate::{environment, interrupt, keys, values};

/// Run a LOTI node, with lotid's flags and control protocol
#[derive(clap::Args)]
#[command(after_help = "\
An id is 32 hex digits, or an unsigned node's number. SIGINT and SIGTERM stop the node cleanly.

Examples:
  loti-tool node --key a.key --port 7000 --control a.sock
  loti-tool node --key b.key --port 7001 --peer ID:192.0.2.2:7000")]
pub struct Args {
    /// The private key, which is made if the file does not exist
    #[arg(long, value_name = "FILE", required_unless_present = "id")]
    key: Option<PathBuf>,

    /// Run unsigned, with this id
    #[arg(long, value_name = "N", conflicts_with = "key")]
    id: Option<NodeId>,

    /// The UDP port; 0 takes a free port
    #[arg(long, default_value = "7000")]
    port: u16,

    /// The address to listen on [default: all addresses, IPv4 and IPv6]
    #[arg(long, value_name = "ADDR", value_parser = values::ip)]
    bind: Option<IpAddr>,

    /// A neighbor. HOST is a name, an IPv4 address, [IPV6] or [IPV6%INTERFACE]
    #[arg(long = "peer", value_name = "ID:HOST:PORT", value_parser = values::peer)]
    peers: Vec<(NodeId, Place)>,

    /// Send requests for node DEST to the neighbor NEXTHOP. With @LO..HI added, the route holds only for events in that time
    #[arg(long = "route", value_name = "DEST:NEXTHOP", value_parser = values::route)]
    routes: Vec<(NodeId, Route)>,

    /// Keep the node's records in this file [default: a.redb beside a.key; with --id, in memory]
    #[arg(long, value_name = "PATH")]
    store: Option<PathBuf>,

    /// Keep the node's records in memory only, and lose them when it stops
    #[arg(long, conflicts_with = "store")]
    no_store: bool,

    /// Start from this snapshot, with each clock chain begun anew. The store must be new
    #[arg(long, value_name = "SNAPSHOT")]
    restore: Option<PathBuf>,

    /// Take commands on this Unix socket
    #[arg(long, value_name = "SOCKET")]
    control: Option<PathBuf>,

    /// Add the node's own traffic to this file: pcapng if the name ends in .pcapng, else pcap. SIGHUP reopens it
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,

    #[command(flatten)]
    force: Force,

    /// Say why each ignored datagram was ignored
    #[arg(short, long)]
    verbose: bool,

    /// A flag of lotid that has no effect here: the store grows by itself
    #[arg(long, value_name = "GIB")]
    store_mapsize: Option<f64>,

    /// A flag of lotid that has no effect here: the store syncs every write
    #[arg(long, value_name = "S")]
    store_sync_interval: Option<f64>,

    #[command(flatten)]
    behaviour: BehaviourArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let outcome = start(args);
    // The log's reader may have stalled, and must not keep the process from ending.
    if let Err(error) = &outcome {
        log::plain(output::error, format!("{error:#}"));
    }
    log::flush();
    Ok(outcome.map_or(Status::Trouble, |()| Status::Done))
}

/// `a.redb` for `a.key`. Any other ending stays, so that `node.1` and `node.2` get two stores.
fn store_beside(key: &Path) -> PathBuf {
    match key.extension() {
        Some(ending) if ending == "key" => key.with_extension("redb"),
        _ => key.with_added_extension("redb"),
    }
}

fn open_store(args: &Args, owner: NodeId, keep: usize) -> Result<(Store, History)> {
    let cannot =
        |path: &Path| format!("cannot use the store {}, and left it untouched", path.display());
    match (&args.store, &args.key) {
        (Some(path), _) => Store::open(path, owner, keep).with_context(|| cannot(path)),
        (None, Some(key)) if !args.no_store => {
            const ADVICE: &str = "Name another with --store, or give --no-store to keep nothing";
            ensure!(
                key.is_file(),
                "the key is not a plain file, so no store can be beside it. {ADVICE}"
            );
            let path = store_beside(key);
            Store::open(&path, owner, keep)
                .map_err(|why| anyhow!("{}: {why:#}. {ADVICE}", cannot(&path)))
        }
        _ => Ok((Store::new(None, owner)?, History::default())),
    }
}

fn start(args: Args) -> Result<()> {
    interrupt::hangups()?;
    let config = args.behaviour.config(RoutingName::Auto)?;
    let identity = match (&args.key, args.id) {
        (Some(path), _) if path.exists() => keys::read_own_key(path)?,
        (Some(path), _) => {
            ensure!(
                args.restore.is_none(),
                "there is no {}, and a snapshot needs its own key",
                path.display()
            );
            let identity = keys::make_key(path)?;
            output::note(format_args!(
                "there was no {}, so this is a new node with a new key",
                path.display()
            ));
            identity
        }
        (None, id) => {
            output::warning(
                "this node is unsigned: anyone can forge its records, and signed nodes refuse them",
            );
            Identity::unsigned(id.unwrap_or_default())
        }
    };
    let (store, history) = open_store(&args, identity.id, config.keep)?;
    let udp = Udp::bind(args.bind, args.port)
        .with_context(|| format!("cannot listen on UDP port {}", args.port))?;
    ensure!(
        args.restore.is_none() || history.tick_count() == 0,
        "the store {} has records already, which --restore would replace. Leave the option out, or give a new --store",
        store.name()
    );
    let node = Node::new(identity, config, history, environment::random()?, Default::default());

    let precious: Vec<_> = args.key.iter().chain(&store.path).cloned().collect();
    let inputs: Vec<_> = precious.iter().cloned().map(Input::File).collect();
    let capture = args
        .capture
        .as_deref()
        .map(|path| Target::new(Some(path), true, &inputs, args.force.or(&[Precious::Capture])))
        .transpose()?;
    let own_files = precious.into_iter().chain(args.capture).chain(args.control.clone()).collect();
    let mut daemon = Daemon::new(node, udp, store, own_files, args.verbose);
    daemon.set_links(&args.peers, &args.routes)?;
    if let Some(path) = &args.restore {
        daemon.start_from(environment::now(), path)?;
    }
    daemon.run(args.control.as_deref(), capture)
}
