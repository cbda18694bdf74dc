//! What the pictures share.

use maud::{Markup, html};

/// A picture that scrolls sideways if it is wider than the page.
pub fn picture(width: f64, height: f64, label: &str, content: Markup) -> Markup {
    html! { div.wide { svg width=(width.round()) height=(height.round()) role="img" aria-label=(label) { (content) } } }
}

/// A line with a head at its second end.
pub fn arrow((x1, y1): (f64, f64), (x2, y2): (f64, f64), class: &str) -> Markup {
    let angle = (y2 - y1).atan2(x2 - x1);
    let barb = |turn: f64| {
        format!("{:.1},{:.1}", x2 - 9.0 * (angle + turn).cos(), y2 - 9.0 * (angle + turn).sin())
    };
    html! { path class={ "arrow " (class) } d=(format!("M{x1:.1},{y1:.1} L{x2:.1},{y2:.1} L{} L{} L{x2:.1},{y2:.1}", barb(0.35), barb(-0.35))) {} }
}

/// The index of `item` among `lanes`, where it is added if it is new.
pub fn lane<T: PartialEq>(lanes: &mut Vec<T>, item: T) -> usize {
    lanes.iter().position(|known| *known == item).unwrap_or_else(|| {
        lanes.push(item);
        lanes.len() - 1
    })
}
