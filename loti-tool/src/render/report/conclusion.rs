//! What the page says first: healthy or not, and each incident.

use loti_core::internal::ids::Names;
use loti_core::internal::loti::analysis::{Condition, Health, Incident};
use loti_core::internal::text::{Count, Date};
use loti_core::wire::Timestamp;
use maud::{Markup, html};

use super::gather::Gathered;
use crate::read::Reading;

const MOST_INCIDENTS: usize = 200;

pub fn write(
    all: &Gathered,
    incidents: &[Incident],
    health: &Health,
    reading: &Reading,
    names: &Names,
) -> Markup {
    let open = incidents.iter().filter(|it| it.until.is_none()).count();
    let nodes = all.span.map_or(0, |_| health.vitals().count());
    let is_whole = reading.unread + reading.unread_files + all.cut + all.left_out == 0
        && reading.trouble.is_none();
    let (class, verdict) = match Condition::of(open, nodes, is_whole) {
        Condition::Healthy => ("valid", "Healthy: no incident is open at the end".into()),
        Condition::Broken => {
            ("error", format!("Broken: {} open at the end", Count(open, "incident")))
        }
        Condition::NothingToJudge => ("warning", "Cannot tell: no node is seen to gossip".into()),
        Condition::PartlyRead => {
            ("warning", "Cannot tell: this page covers only a part of the traffic".into())
        }
    };
    html! {
        p class={ "verdict " (class) } { (verdict) }
        @for incident in incidents.iter().take(MOST_INCIDENTS) { (tell(incident, all.span, names)) }
        @if incidents.len() > MOST_INCIDENTS {
            p.advice { "… and " (incidents.len() - MOST_INCIDENTS) " more; loti-tool health lists them all." }
        }
    }
}

fn tell(incident: &Incident, span: Option<[Timestamp; 2]>, names: &Names) -> Markup {
    let share = |time: Timestamp| {
        let share = span.map_or(0.0, |[first, last]| {
            time.since(first) as f64 / last.since(first).max(1) as f64
        });
        100.0 * share.clamp(0.0, 1.0)
    };
    let (from, to) = (share(incident.since), incident.until.map_or(100.0, share));
    html! {
        div class={ "incident " (if incident.until.is_none() { "error" } else { "warning" }) } {
            p {
                span.tag { (incident.cause.name()) } " "
                b {
                    @if let Some(node) = incident.node { (names.of(node)) " " }
                    @if let Some(address) = incident.address { "(" (address) ")" }
                }
                " since " (Date::millis(incident.since)) ", "
                @match incident.until {
                    Some(until) => { "until " (Date::millis(until)) },
                    None => "still open",
                }
                ". " (Count(incident.queries_lost, "query")) " lost."
            }
            p { (incident.message) " " b { (incident.fix) } }
            svg.timeline role="img" aria-label="When in the capture it lasted" {
                rect.track width="100%" height="100%" {}
                rect.bar x=(format!("{from:.1}%")) width=(format!("{:.1}%", (to - from).max(0.5))) height="100%" {}
            }
        }
    }
}
