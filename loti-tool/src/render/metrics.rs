//! The network's state for Prometheus.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use loti_core::inspect::{Names, Settings};
use loti_core::json::seconds;
use loti_core::limits;
use loti_core::traffic::{Analysis, Discovery, Incident, Outcome};
use loti_core::wire::NodeId;

use super::serve::serve;
use crate::output;

/// In seconds.
const BUCKETS: [f64; 9] = [0.001, 0.005, 0.02, 0.05, 0.1, 0.25, 1.0, 5.0, f64::INFINITY];
/// The page is written anew no more often.
const FRESH_FOR: Duration = Duration::from_millis(80);

type Series = (&'static str, Option<NodeId>, Option<SocketAddr>);

#[derive(Default)]
pub struct Metrics {
    page: Arc<Mutex<String>>,
    written: Option<Instant>,
    /// How many incidents have opened, and how many have closed.
    incidents: BTreeMap<Series, [u64; 2]>,
    outcomes: [u64; Outcome::ALL.len()],
    latencies: [u64; BUCKETS.len()],
    latency_sum: f64,
}

impl Metrics {
    pub fn serve(address: SocketAddr) -> Result<Self> {
        let mut metrics = Self::default();
        let mut settings = Settings::default();
        settings.incidents = true;
        metrics.publish(&Analysis::new(&settings), &Names::default());
        let address =
            serve(address, "text/plain; version=0.0.4; charset=utf-8", metrics.page.clone())
                .with_context(|| format!("cannot serve metrics on {address}"))?;
        output::note(format_args!("metrics are at http://{address}/metrics"));
        Ok(metrics)
    }

    pub fn count(&mut self, discovery: &Discovery) {
        self.outcomes[discovery.ending.outcome as usize] += 1;
        if let Some(latency) = discovery.latency().map(seconds) {
            self.latency_sum += latency;
            BUCKETS
                .iter()
                .zip(&mut self.latencies)
                .for_each(|(most, count)| *count += u64::from(latency <= *most));
        }
    }

    pub fn note(&mut self, incident: &Incident) {
        if self.incidents.len() >= 2 * limits::INCIDENTS.most {
            self.incidents.retain(|_, [opened, closed]| opened > closed);
        }
        let counts = self
            .incidents
            .entry((incident.cause.name(), incident.node, incident.address))
            .or_default();
        counts[usize::from(incident.until.is_some())] += 1;
    }

    pub fn publish(&mut self, analysis: &Analysis, names: &Names) {
        if self.written.is_some_and(|then| then.elapsed() < FRESH_FOR) {
            return;
        }
        let Some((health, scope)) = analysis.health().zip(analysis.scope()) else { return };
        self.written = Some(Instant::now());
        let host = |node: Option<NodeId>, address: Option<SocketAddr>| {
            let name = node
                .map(|node| names.of(node).to_string().replace('\\', r"\\").replace('"', "\\\""));
            let [node, name, address] =
                [node.map(|it| it.to_string()), name, address.map(|it| it.to_string())]
                    .map(Option::unwrap_or_default);
            format!(r#"node="{node}",name="{name}",address="{address}""#)
        };
        let incidents = self.incidents.iter().map(|(&(cause, node, address), counts)| {
            (format!(r#"cause="{cause}",{}"#, host(node, address)), *counts)
        });
        let nodes: Vec<_> =
            health.vitals().map(|it| (host(Some(it.node), Some(it.address)), it)).collect();
        let outcomes =
            Outcome::ALL.iter().map(|it| format!(r#"outcome="{}""#, it.name())).zip(self.outcomes);
        let page = &mut Page::default();
        page.family("loti_incidents_open", "gauge", "Incidents that are still open");
        incidents.clone().for_each(|(labels, [opened, closed])| {
            page.sample("", &labels, opened.saturating_sub(closed))
        });
        page.family("loti_doubts", "gauge", "Reasons why the network could not be called healthy");
        page.sample("", "", scope.doubts.len());
        page.family("loti_incidents_total", "counter", "Incidents that have opened");
        incidents.for_each(|(labels, [opened, _])| page.sample("", &labels, opened));
        page.family(
            "loti_node_last_tick_timestamp_seconds",
            "gauge",
            "When the node last gossiped, on the capture's clock",
        );
        nodes.iter().for_each(|(labels, node)| page.sample("", labels, seconds(node.last_tick.0)));
        page.family(
            "loti_node_clock_offset_seconds",
            "gauge",
            "How far the node's clock is ahead of the capture's",
        );
        for (labels, node) in &nodes {
            node.clock_offset.iter().for_each(|offset| page.sample("", labels, seconds(*offset)));
        }
        page.family("loti_discoveries_total", "counter", "Queries that have ended");
        outcomes.for_each(|(labels, count)| page.sample("", &labels, count));
        page.family(
            "loti_discovery_latency_seconds",
            "histogram",
            "Time from a query's first request to its answer",
        );
        for (most, count) in BUCKETS.iter().zip(self.latencies) {
            page.sample("_bucket", &format!(r#"le="{most}""#).replace("inf", "+Inf"), count);
        }
        page.sample("_sum", "", self.latency_sum);
        page.sample("_count", "", self.latencies[BUCKETS.len() - 1]);
        *self.page.lock().unwrap_or_else(PoisonError::into_inner) = std::mem::take(&mut page.text);
    }
}

/// Writing to a String cannot fail.
#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = writeln!(self.text, "# HELP {name} {help}.\n# TYPE {name} {kind}");
    }

    fn sample(&mut self, suffix: &str, labels: &str, value: impl Display) {
        let labels = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
        let _ = writeln!(self.text, "{}{suffix}{labels} {value}", self.family);
    }
}
