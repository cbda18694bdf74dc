//! Counts what could not be read, and explains it once at the end.

use std::collections::BTreeMap;

use loti_core::inspect::{Loss, Origin, Packet, Unread};
use loti_core::text::Count;

use super::input::Input;
use crate::output;

pub struct Gaps<'a> {
    inputs: &'a [Input],
    tell_incomplete: bool,
    /// By input and explanation: how many frames, and the first.
    unread: BTreeMap<(u32, String), (u64, Option<u64>)>,
    /// By input and loss: how many datagrams, the first frame, and its explanation.
    incomplete: BTreeMap<(u32, Loss), (u64, Option<u64>, String)>,
    in_doubt: u64,
}

impl<'a> Gaps<'a> {
    pub fn new(inputs: &'a [Input], tell_incomplete: bool) -> Self {
        let (unread, incomplete) = Default::default();
        Self { inputs, tell_incomplete, unread, incomplete, in_doubt: 0 }
    }

    #[inline(always)]
    pub fn packet(&mut self, origin: Origin, packet: &Packet) {
        if let Some(shortfall) = packet.shortfall.filter(|_| self.tell_incomplete) {
            let first = || (0, origin.frame, packet.explain_shortfall().unwrap_or_default());
            self.incomplete.entry((origin.input, shortfall.loss)).or_insert_with(first).0 += 1;
        }
    }

    pub fn unread(&mut self, origin: Origin, unread: &Unread) {
        let explanation = unread.explain();
        let (frames, _) =
            self.unread.entry((origin.input, explanation)).or_insert((0, origin.frame));
        // On a pipe the end may be hours away, and nothing at all would be shown until then.
        if *frames == 0
            && matches!(
                (unread, &self.inputs[origin.input as usize]),
                (
                    Unread::Wrapped { .. } | Unread::UnknownLink(_),
                    Input::Stdin | Input::Interface(_)
                )
            )
        {
            output::warning(unread.explain());
        }
        *frames += unread.frames();
        self.in_doubt += if unread.leaves_doubt() { unread.frames() } else { 0 };
    }

    /// Tells the user, and gives the number of unread frames that might be LOTI.
    pub fn finish(self) -> u64 {
        let label = |input: u32| self.inputs[input as usize].label();
        let from = |frame: Option<u64>| {
            frame.map_or(String::new(), |frame| format!(", from frame {frame}"))
        };
        for ((input, explanation), (frames, first)) in &self.unread {
            let input = label(*input);
            let frames = Count(*frames, "frame");
            let first = from(*first);
            output::warning(format_args!("{input}: could not read {frames}{first}: {explanation}"));
        }
        for ((input, _), (count, first, explanation)) in &self.incomplete {
            let input = label(*input);
            let count = Count(*count, "incomplete datagram");
            let first = from(*first);
            output::warning(format_args!("{input}: {count}{first}: {explanation}"));
        }
        self.in_doubt
    }
}
