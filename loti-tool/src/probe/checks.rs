//! The built-in checks: their names, their order, and what each rests on.

use anyhow::Result;

use super::lack::Lack;
use super::script::{Means, Script};
use super::{CheckResult, Probe};

pub struct Check {
    /// The name is stable, since users match it.
    pub name: &'static str,
    /// The check is skipped unless one of these checks has passed.
    pub needs: &'static [&'static str],
    body: Body,
}

enum Body {
    /// A script, whose first line says what it checks.
    Script(&'static str),
    /// A description and a function, for a check that counts, measures or warns.
    Code(&'static str, fn(&mut Probe<'_>) -> Result<CheckResult>),
}

macro_rules! script {
    ($name:literal, $needs:expr) => {
        Check {
            name: $name,
            needs: $needs,
            body: Body::Script(include_str!(concat!("checks/", $name, ".probe"))),
        }
    };
}

const fn code(
    name: &'static str,
    needs: &'static [&'static str],
    about: &'static str,
    run: fn(&mut Probe<'_>) -> Result<CheckResult>,
) -> Check {
    Check { name, needs, body: Body::Code(about, run) }
}

const A_REQUEST: &[&str] = &["answer", "relay-request"];
const A_PROOF: &[&str] = &["answer", "relay-response"];

pub const CHECKS: [Check; 20] = [
    code("gossip", &[], "The node sends notifications.", |it| it.gossip()),
    code(
        "echo",
        &["gossip"],
        "The node's notifications echo our clock events.",
        |it| Ok(it.echo()),
    ),
    script!("answer", &["echo"]),
    script!("relay-request", &["echo"]),
    script!("relay-response", &["relay-request"]),
    script!("fragmented-response", &["relay-response"]),
    code(
        "largest-response",
        &["relay-response"],
        "The node relays a response near UDP's limit.",
        |it| it.largest_response(),
    ),
    script!("hop-limit", &["relay-request"]),
    script!("ignore-loop", &["relay-request"]),
    script!("ignore-stranger", A_REQUEST),
    script!("ignore-wrong-address", A_REQUEST),
    script!("ignore-malformed", A_REQUEST),
    script!("ignore-unasked", A_PROOF),
    script!("time-range", &["relay-request"]),
    code(
        "duplicates",
        &["relay-request"],
        "Given several copies of one flood, the node forwards at least one, and no more than it got.",
        |it| it.duplicates(),
    ),
    code(
        "invalid-then-sound",
        &["relay-response"],
        "The node takes no tampered response for a proof.",
        |it| it.invalid_then_sound(),
    ),
    code(
        "clock-chains",
        &["echo"],
        "Each clock chain of the node references our clock chain of the same number.",
        |it| Ok(it.clock_chains()),
    ),
    code(
        "own-links",
        A_PROOF,
        "Each clock event of the node references the clock event before it.",
        |it| Ok(it.own_links()),
    ),
    code("own-timestamps", A_PROOF, "The node's timestamps never go back.", |it| {
        Ok(it.own_timestamps())
    }),
    code("alive", &["gossip"], "The node still gossips afterwards.", |it| Ok(it.alive())),
];

impl Check {
    pub fn script(&self) -> Option<&'static str> {
        if let Body::Script(text) = self.body { Some(text) } else { None }
    }

    pub fn about(&self) -> &'static str {
        match self.body {
            Body::Script(text) => text.lines().next().unwrap_or_default().trim_start_matches("# "),
            Body::Code(about, _) => about,
        }
    }

    /// Whether `name` is this check, or a check that this check rests on.
    pub fn takes(&self, name: &str) -> bool {
        self.name == name || CHECKS.iter().any(|it| self.needs.contains(&it.name) && it.takes(name))
    }

    /// `has_passed` tells whether an earlier check has passed.
    pub fn run(&self, probe: &mut Probe, has_passed: impl Fn(&str) -> bool) -> Result<CheckResult> {
        if !self.needs.is_empty() && !self.needs.iter().any(|it| has_passed(it)) {
            return Ok(CheckResult::Skip(format!(
                "this check runs only if {} has passed",
                self.needs.join(" or ")
            )));
        }
        match self.body {
            Body::Code(_, run) => {
                probe.stage.lives().for_each(|(_, life)| life.answers = true);
                run(probe)
            }
            Body::Script(text) => match probe
                .play(&Script::parse(text, Means { has_control: true, has_event: true })?)
            {
                Ok(held) => Ok(CheckResult::Pass(format!("{} {held}", self.about()))),
                Err(error) => error.downcast::<Lack>().map(|lack| CheckResult::Skip(lack.0)),
            },
        }
    }
}
