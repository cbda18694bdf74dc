//! An incident as text and as JSON.

use std::net::SocketAddr;

use loti_core::inspect::Names;
use loti_core::text::Count;
use loti_core::traffic::Incident;
use loti_core::wire::Timestamp;
use serde::Serialize;

use crate::output::{BAD, DIM, Out};

#[derive(Serialize)]
pub struct IncidentJson<'a> {
    cause: &'static str,
    node: Option<String>,
    address: Option<SocketAddr>,
    since: String,
    until: Option<String>,
    queries_lost: u64,
    message: String,
    fix: &'a str,
    peer: Option<SocketAddr>,
}

impl<'a> From<&'a Incident> for IncidentJson<'a> {
    fn from(incident: &'a Incident) -> Self {
        Self {
            cause: incident.cause.name(),
            node: incident.node.map(|node| node.to_string()),
            address: incident.address,
            since: incident.since.to_string(),
            until: incident.until.map(|time| time.to_string()),
            queries_lost: incident.queries_lost,
            message: incident.message(),
            fix: incident.fix(),
            peer: incident.peer,
        }
    }
}

/// The incident's node and address.
pub fn place(incident: &Incident, names: &Names) -> String {
    let node = incident.node.map_or("unknown node".into(), |node| names.of(node).to_string());
    incident.address.map_or(node.clone(), |address| format!("{node} ({address})"))
}

/// To the second, in UTC, with the date only if that is not the date of `start`.
pub fn clock_time(time: Timestamp, start: Timestamp) -> String {
    let [time, start] = [time, start].map(|it| it.to_string());
    let [(date, clock), (first_date, _)] =
        [&time, &start].map(|it| it.split_once('T').unwrap_or_default());
    let clock = clock.split('.').next().unwrap_or_default();
    if date == first_date { clock.into() } else { format!("{date} {clock}") }
}

pub fn write(incident: &Incident, names: &Names, start: Timestamp, out: &mut Out) {
    let style = if incident.until.is_some() { DIM } else { BAD };
    let end = incident
        .until
        .map_or("still open".into(), |until| format!("closed at {}", clock_time(until, start)));
    out.line(format_args!(
        "{}  {}  since {}, {end}  {} lost",
        out.painter.paint(style, incident.cause),
        place(incident, names),
        clock_time(incident.since, start),
        Count(incident.queries_lost, "query"),
    ));
    if incident.until.is_none() {
        out.line(format_args!("  {} {}", incident.message(), incident.fix()));
    }
}
