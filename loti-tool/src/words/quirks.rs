//! A simulated node's faults. The caller says which node has them.

use anyhow::{Context, Result, ensure};
use loti_core::craft::FAULTS;
use loti_core::simulate::{Fault, Quirk};
use loti_core::traffic::CAUSES;
use loti_core::verify::Code;

use crate::values;

fn nanoseconds(text: &str) -> Result<i64> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    Ok(sign * values::seconds(digits)?.as_nanos() as i64)
}

pub fn always(quirk: Quirk) -> Fault {
    Fault { node: 0, quirk, during: 0..i64::MAX }
}

pub fn offset(seconds: &str) -> Result<Fault> {
    Ok(always(Quirk::ClockOffset(nanoseconds(seconds)?)))
}

/// `FROM` or `FROM-UNTIL`
pub fn down(times: &str) -> Result<Fault> {
    let during = match times.split_once('-') {
        Some((from, until)) => nanoseconds(from)?..nanoseconds(until)?,
        None => nanoseconds(times)?..i64::MAX,
    };
    ensure!(!during.is_empty(), "the time ends before it starts");
    Ok(Fault { during, ..always(Quirk::Down) })
}

/// `CAUSE`, `CAUSE@FROM` or `CAUSE@FROM-UNTIL`
pub fn cause(text: &str) -> Result<Fault> {
    let (name, times) = text.split_once('@').unwrap_or((text, "0"));
    let quirk = CAUSES.into_iter().find(|cause| cause.name() == name).and_then(Quirk::causing);
    let quirk =
        quirk.with_context(|| format!("expected one of {}", CAUSES.map(Code::name).join(", ")))?;
    Ok(Fault { quirk, ..down(times)? })
}

pub fn tamper(name: &str) -> Result<Fault> {
    // The other faults need a request, or the keys of other nodes.
    let others = [Code::BadPath, Code::InvertedRange, Code::AmbiguousContent, Code::AmbiguousKind];
    let possible = || FAULTS.iter().filter(|fault| !others.contains(fault));
    let names = || possible().map(|fault| fault.name()).collect::<Vec<_>>().join(", ");
    let fault = possible().find(|fault| fault.name() == name);
    Ok(always(Quirk::Tampers(*fault.with_context(|| format!("expected one of {}", names()))?)))
}
