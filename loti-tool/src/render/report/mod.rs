//! The HTML report. All text goes through maud, which escapes it. The page has no script, and
//! nothing on it is folded, so paper shows what a screen does.

mod certificate;
mod conclusion;
mod context;
mod directory;
mod discoveries;
mod findings;
mod gather;
mod layout;
mod parts;
mod path;
mod proofs;
mod recheck;
mod standing;
mod tables;
mod topology;
mod traffic;
mod writing;

pub use context::Asked;
pub use gather::Gathered;

use std::path::Path;

use anyhow::Result;
use loti_core::text::{Count, Escaped};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::output;
use crate::read::{Input, Pipeline, Reading};
use context::Context;
use directory::Directory;
use topology::Map;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn page(
    all: &Gathered,
    pipeline: &Pipeline,
    reading: &Reading,
    asked: &Asked,
) -> Result<Markup> {
    all.statistics.reached().for_each(output::note_limit);
    let health = reading.health()?;
    let every_incident = health.incidents();
    let context = &Context {
        all,
        pipeline,
        reading,
        asked,
        health,
        incidents: every_incident
            .iter()
            .filter_map(|it| pipeline.selectors.pick_incident(it))
            .collect(),
        directory: Directory::new(&pipeline.names, &all.statistics),
    };
    let name = |path: &Path| {
        Escaped(&path.file_name().unwrap_or(path.as_os_str()).to_string_lossy()).to_string()
    };
    let title = match (&pipeline.document, &pipeline.inputs[..]) {
        (Some(path), _) | (_, [Input::File(path)]) => name(path),
        (_, inputs @ [_, _, _, _, ..]) => format!("LOTI report: {}", Count(inputs.len(), "input")),
        (_, inputs) => format!(
            "LOTI report: {}",
            inputs.iter().map(Input::label).collect::<Vec<_>>().join(", ")
        ),
    };
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                h1 { (title) }
                (conclusion::scope(context))
                (proofs::of_files(context))
                @if all.has_traffic() {
                    (network(context))
                } @else if all.proofs.file_count != 1 && !all.findings.by_code.is_empty() || all.proofs.snapshots > 0 {
                    h2 { "Findings" }
                    (findings::write(context))
                }
                footer { "Made by loti-tool " (env!("CARGO_PKG_VERSION")) ". Times are in UTC." }
            }
        }
    })
}

fn network(context: &Context) -> Markup {
    let map = Map::new(context);
    let sections = [
        ("Topology", map.draw()),
        ("Findings", findings::write(context)),
        ("Queries", discoveries::write(context)),
        ("Traffic", context.all.traffic.draw()),
        ("A proof", proofs::featured(context)),
        ("Events", proofs::events(context)),
        ("Nodes", tables::nodes(context, &map)),
        ("Links", tables::links(context)),
        ("Sizes", tables::sizes(context)),
    ];
    let id = |title: &str| title.to_lowercase().replace(' ', "-");
    html! {
        (conclusion::verdict(context))
        nav { "Contents: " @for (title, _) in &sections { a href={ "#" (id(title)) } { (title) } " " } }
        (conclusion::incidents(context))
        (conclusion::overview(context))
        @for (title, body) in sections { h2 id=(id(title)) { (title) } (body) }
    }
}
