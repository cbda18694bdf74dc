//! The incidents of `health`, as they come or at the end, and its summary.

use anyhow::Result;
use loti_core::inspect::{Inspected, Recorder};
use loti_core::json;
use loti_core::text::{Count, Date, Span};
use loti_core::traffic::{Condition, Discovery, Incident, Outcome};
use serde_json::json;

use super::coverage::Coverage;
use super::incidents::{self, IncidentJson};
use super::metrics::Metrics;
use crate::exit::Status;
use crate::output::{BAD, DOUBTFUL, GOOD, Out};
use crate::read::{Consumer, Pipeline, Reading};

pub struct Watch<'a> {
    pipeline: &'a Pipeline,
    json: bool,
    is_live: bool,
    metrics: Option<Metrics>,
    coverage: Coverage,
    queries: u64,
    failed: u64,
    /// The queries whose end the capture does not show.
    unsettled: u64,
}

impl Consumer for Watch<'_> {
    const LOTI_ONLY: bool = true;

    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        self.coverage.see(inspected);
        Ok(())
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        self.queries += 1;
        self.failed += u64::from(discovery.ending.outcome.is_failure());
        self.unsettled +=
            u64::from(matches!(discovery.ending.outcome, Outcome::Pending | Outcome::Unknown));
        self.metrics.iter_mut().for_each(|metrics| metrics.count(discovery));
    }

    fn incident(&mut self, incident: &Incident, out: &mut Out) {
        self.metrics.iter_mut().for_each(|metrics| metrics.note(incident));
        if let Some(incident) =
            self.pipeline.selectors.pick_incident(incident).filter(|_| self.is_live)
        {
            self.write(&incident, out);
        }
    }

    fn flush(&mut self, recorder: &Recorder, _: &mut Out) -> Result<()> {
        if let Some((metrics, analysis)) = self.metrics.as_mut().zip(recorder.analysis()) {
            metrics.publish(analysis, &self.pipeline.names);
        }
        Ok(())
    }
}

impl<'a> Watch<'a> {
    pub fn new(pipeline: &'a Pipeline, json: bool, metrics: Option<Metrics>) -> Self {
        Self {
            pipeline,
            json,
            is_live: pipeline.is_live(),
            metrics,
            coverage: Coverage::default(),
            queries: 0,
            failed: 0,
            unsettled: 0,
        }
    }

    fn write(&self, incident: &Incident, out: &mut Out) {
        let start = self.coverage.span.map_or(incident.since, |[first, _]| first);
        match self.json {
            true => json::line(&mut out.buffer, &IncidentJson::from(incident)),
            false => incidents::write(incident, &self.pipeline.names, start, out),
        }
    }

    pub fn conclude(self, reading: &Reading, out: &mut Out) -> Result<Status> {
        let health = reading.health()?;
        let (mut incidents, mut open_outside) = (Vec::new(), 0);
        for incident in health.incidents() {
            match self.pipeline.selectors.pick_incident(incident) {
                Some(picked) => incidents.push(picked),
                None => open_outside += usize::from(incident.until.is_none()),
            }
        }
        incidents
            .iter()
            .filter(|it| !self.is_live || it.has_changed)
            .for_each(|it| self.write(it, out));
        let open = incidents.iter().filter(|it| it.until.is_none()).count();
        let closed = incidents.len() - open;
        let scope = reading.scope();
        let nodes = scope.nodes;
        let unread = reading.unread + self.coverage.cut;
        let condition = self.coverage.condition(open, reading);
        let lost: u64 = incidents.iter().map(|it| it.queries_lost).sum();
        if self.json {
            let [start, end] = [0, 1].map(|at| self.coverage.span.map(|span| span[at].to_string()));
            let summary = json!({
                "healthy": condition == Condition::Healthy, "open": open, "closed": closed, "nodes": nodes,
                "start": start, "end": end, "queries": self.queries, "queries_failed": self.failed,
                "queries_lost": lost, "unread_frames": unread, "links": scope.links, "clocks_checked": scope.clocks,
                "doubts": if let Condition::CannotTell(doubts) = &condition { &doubts[..] } else { &[] },
                "open_unselected": open_outside,
            });
            json::line(&mut out.buffer, &json!({"summary": summary}));
        } else {
            if let Some([first, last]) = self.coverage.span {
                // Selectors pick queries and incidents apart, so the two counts would not match.
                let unexplained = self.failed.saturating_sub(lost);
                let unexplained = (unexplained > 0 && !self.pipeline.selectors.any()).then(|| {
                    format!(", {unexplained} of them in no incident (`loti-tool trace` tells why)")
                });
                out.line(format_args!(
                    "{} over {} from {}; {} of {} failed{}",
                    Count(nodes, "node"),
                    Span(last.since(first)),
                    Date::millis(first),
                    self.failed,
                    Count(self.queries, "query"),
                    unexplained.unwrap_or_default(),
                ));
                let unsettled = (self.unsettled > 0).then(|| {
                    format!("; the end of {} is not in view", Count(self.unsettled, "query"))
                });
                out.line(format_args!("{scope}{}", unsettled.unwrap_or_default()));
            }
            let mut counts = format!("{} open, {closed} closed", Count(open, "incident"));
            if open_outside > 0 {
                counts += &format!(" in what is selected, and {open_outside} open outside it");
            }
            let (style, heading, rest) = match &condition {
                Condition::Healthy => (GOOD, "Healthy", counts),
                Condition::Broken => (BAD, "Broken", counts),
                Condition::CannotTell(doubts) => {
                    (DOUBTFUL, "Cannot tell", format!("{counts}, but {}", doubts.join("; ")))
                }
            };
            out.line(format_args!("{}: {rest}", out.painter.paint(style, heading)));
        }
        Ok(reading.trouble.unwrap_or(match condition {
            Condition::Healthy => Status::Done,
            Condition::Broken => Status::Failed,
            _ => Status::Unchecked,
        }))
    }
}
