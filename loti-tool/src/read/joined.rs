//! A file that holds several captures one after another, as `mergecap -a` writes it.

use std::ops::Range;

use indicatif::ProgressBar;
use loti_core::inspect::{Inspector, Settings};
use loti_core::text::Count;
use loti_core::traffic::MOST_DISORDER;

use super::input::{Input, ReadOptions};
use super::pipeline::Pipeline;
use super::source::Source;
use super::unpack::FileKind;
use crate::output;

/// The file is read once for each part.
const MOST_PARTS: usize = 64;

/// The frames of each capture in the file, if it has several.
fn parts(input: &Input, options: &ReadOptions, settings: &Settings) -> Option<Vec<Range<u64>>> {
    let arrivals = || {
        let source = Source::open(input, options, &ProgressBar::hidden()).ok();
        let mut source = source.filter(|it| it.kind == FileKind::Capture)?;
        Some(std::iter::from_fn(move || source.next()))
    };
    let mut before = None;
    let mut times = arrivals()?.filter_map(|(origin, _)| origin.time);
    // Nearly every file is in order, and that is quickly seen.
    times.find(|time| {
        before.replace(*time).is_some_and(|before| before.since(*time) > MOST_DISORDER)
    })?;
    let mut settings = settings.clone();
    (settings.checks, settings.incidents) = (false, false);
    let mut inspector = Inspector::new(&settings);
    arrivals()?.for_each(|(origin, arrival)| inspector.inspect(origin, arrival, &mut drop));
    let joins = inspector.recorder.analysis()?.joins();
    let edges: Vec<_> = [0].iter().chain(joins).chain(&[u64::MAX]).copied().collect();
    (1..MOST_PARTS)
        .contains(&joins.len())
        .then(|| edges.array_windows().map(|&[from, to]| from..to).collect())
}

impl Pipeline {
    /// Asks for incidents.
    pub fn find_incidents(&mut self) {
        self.settings.incidents = true;
        self.split_joined();
    }

    /// Incidents and the numbers of queries need the frames in time order, so a joined file becomes several inputs.
    pub fn split_joined(&mut self) {
        if !self.frames_of_inputs.is_empty() {
            return;
        }
        for input in std::mem::take(&mut self.inputs) {
            let parts =
                input.is_stored().then(|| parts(&input, &self.options, &self.settings)).flatten();
            if let Some(parts) = &parts {
                let count = Count(parts.len(), "capture");
                output::note(format_args!(
                    "{} holds {count} one after another, which are merged by time",
                    input.label()
                ));
            }
            for frames in parts.unwrap_or(vec![0..u64::MAX; 1]) {
                self.inputs.push(input.clone());
                self.frames_of_inputs.push(frames);
            }
        }
        self.settings.input_names = self.inputs.iter().map(Input::title).collect();
        self.settings.several_clocks = self.inputs.len() > 1;
    }
}
