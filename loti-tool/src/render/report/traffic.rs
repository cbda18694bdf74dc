//! Traffic over time.

use std::collections::BTreeMap;

use loti_core::text::Span;
use loti_core::wire::{Kind, Timestamp};
use maud::{Markup, html};

use super::parts::Axis;

const MOST_BUCKETS: usize = 120;

/// Datagrams of each type in equal spans of time, which widen as the capture grows.
pub struct Traffic {
    width: i64,
    buckets: BTreeMap<i64, [u64; Kind::ALL.len()]>,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { width: Timestamp::SECOND / 1000, buckets: BTreeMap::new() }
    }
}

impl Traffic {
    pub fn count(&mut self, time: Timestamp, kind: Kind) {
        self.buckets.entry(time.0.div_euclid(self.width)).or_default()[kind as usize] += 1;
        while self.span() > MOST_BUCKETS as u64 {
            // 1, 2, 10, 20, 100: each is a multiple of the last, so that buckets merge whole.
            let factor = if self.width / 10_i64.pow(self.width.ilog10()) == 1 { 2 } else { 5 };
            self.width *= factor;
            for (index, counts) in std::mem::take(&mut self.buckets) {
                let merged = self.buckets.entry(index.div_euclid(factor)).or_default();
                merged.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
        }
    }

    /// The number of buckets from the first to the last, empty ones included.
    fn span(&self) -> u64 {
        self.buckets
            .keys()
            .next()
            .zip(self.buckets.keys().next_back())
            .map_or(0, |(first, last)| last.abs_diff(*first) + 1)
    }

    pub fn draw(&self) -> Markup {
        let Some(&first) = self.buckets.keys().next() else {
            return html! { p { "The input has no times." } };
        };
        let most =
            self.buckets.values().map(|counts| counts.iter().sum::<u64>()).max().unwrap_or(1);
        let start = Timestamp(first.saturating_mul(self.width));
        html! {
            p.advice {
                "Datagrams in each " (Span(self.width)) ", at most " (most) ": "
                @for kind in Kind::ALL { span class={ "tag " (kind.name()) } { (kind.name()) } " " }
            }
            figure {
                svg.traffic viewBox={ "0 0 " (self.span()) " " (most) } preserveAspectRatio="none" role="img" aria-label="Traffic over time" {
                    @for (index, counts) in &self.buckets {
                        @for kind in Kind::ALL.into_iter().filter(|kind| counts[*kind as usize] > 0) {
                            rect class={ "bar " (kind.name()) } x=(index - first) width=".9"
                                y=(most - counts[..=kind as usize].iter().sum::<u64>()) height=(counts[kind as usize]) {}
                        }
                    }
                }
                (Axis([start, start.plus(self.width.saturating_mul(self.span() as i64))]).ends())
            }
        }
    }
}
