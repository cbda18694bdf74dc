//! The settings of a node, as arguments.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use loti_core::node::{Config, Flood, Routing};

use crate::values;

/// What a real node and a simulated one share.
#[derive(clap::Args)]
#[command(next_help_heading = "Clocks and routing")]
pub struct BehaviourArgs {
    /// Seconds between the ticks of chain 0; each further chain is 8 times slower
    #[arg(long, value_name = "S", default_value = "1", value_parser = values::seconds)]
    clock_interval: Duration,

    /// Seconds after which a query is given up
    #[arg(long, value_name = "S", default_value = "5", value_parser = values::seconds)]
    expiry: Duration,

    /// How many clock events each clock chain keeps. The coarsest chain, and the clock events beside an event, are never pruned
    #[arg(long, value_name = "N", default_value_t = Config::DEFAULT.keep as u32, value_parser = clap::value_parser!(u32).range(2..))]
    keep: u32,

    /// How requests find an event's creator [default: auto for `node`, static for `simulate`]
    #[arg(long)]
    routing: Option<RoutingName>,

    /// Flood: the most neighbors that get one request
    #[arg(long, value_name = "N", default_value_t = Flood::DEFAULT.fan_out as u16, value_parser = clap::value_parser!(u16).range(1..))]
    fan_out: u16,

    /// Flood: the longest path of this node's requests; 0 is no limit
    #[arg(long, value_name = "N", default_value_t = Flood::DEFAULT.hop_limit as u32)]
    hop_limit: u32,

    /// Flood: how often to forward one originator's request for one event
    #[arg(long, value_name = "N", default_value_t = Flood::DEFAULT.forward_cap as u8, value_parser = clap::value_parser!(u8).range(1..))]
    forward_cap: u8,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RoutingName {
    Auto,
    Static,
    Flood,
}

impl BehaviourArgs {
    pub fn config(&self, usual: RoutingName) -> Result<Config> {
        let least = Duration::from_millis(1);
        ensure!(
            self.clock_interval >= least && self.expiry >= least,
            "--clock-interval and --expiry must be at least 0.001"
        );
        let flood = Flood {
            fan_out: self.fan_out.into(),
            hop_limit: self.hop_limit.into(),
            forward_cap: self.forward_cap.into(),
        };
        let routing = match self.routing.unwrap_or(usual) {
            RoutingName::Flood => Routing::Flood(flood),
            _ if flood != Flood::DEFAULT => {
                bail!("--fan-out, --hop-limit and --forward-cap need --routing flood")
            }
            RoutingName::Static => Routing::Static,
            RoutingName::Auto => Routing::Auto,
        };
        let interval = self.clock_interval.as_nanos() as i64;
        let expiry = self.expiry.as_nanos() as i64;
        Ok(Config { interval, expiry, keep: self.keep as usize, routing })
    }
}
