//! The results of `probe`, as the JUnit XML that CI systems read.

use std::time::Duration;

use maud::{PreEscaped, html};

use super::CheckResult;

/// How many checks had the result with this name.
pub fn count(results: &[(String, CheckResult, Duration)], name: &str) -> usize {
    results.iter().filter(|(_, it, _)| it.name_and_evidence().0 == name).count()
}

pub fn document(results: &[(String, CheckResult, Duration)]) -> String {
    let count = |name| count(results, name);
    let markup = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name="loti-probe" tests=(results.len()) failures=(count("fail")) errors="0" skipped=(count("skip")) {
                @for (id, result, time) in results {
                    testcase classname="loti-probe" name=(id) time=(format!("{:.3}", time.as_secs_f64())) {
                        @match result {
                            CheckResult::Pass(evidence) => system-out { (evidence) },
                            CheckResult::Warn(evidence) => system-out { "warning: " (evidence) },
                            CheckResult::Fail(evidence) => failure message=(evidence) {},
                            CheckResult::Skip(evidence) => skipped message=(evidence) {},
                        }
                    }
                }
            }
        }
    };
    markup.into_string() + "\n"
}
