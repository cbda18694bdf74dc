//! `health` on recordings of broken `lotid` networks, on a pipe, and on real daemons in namespaces.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::daemon::eventually;
use crate::support::frames::*;
use crate::support::*;

/// The capture, the cause, the second of 16:38 or 16:40 in which it was planted, and the queries that failed.
pub const RECORDED_FAULTS: [(&str, &str, f64, u64); 7] = [
    ("node-down", "node-down", 22.1, 6),
    ("wrong-peer", "one-way-link", 22.8, 4),
    ("nat", "address-change", 25.0, 4),
    ("new-key", "identity-change", 25.6, 6),
    ("no-route", "no-route", 32.7, 4),
    ("fragments-dropped", "fragments-dropped", 24.3, 4),
    ("store-lost", "history-lost", 26.4, 4),
];

pub fn recording(name: &str) -> String {
    sample(&format!("incidents/{name}.pcap.gz"))
}

#[test]
fn each_recorded_fault_is_one_incident_that_trace_names() {
    for (index, (name, cause, planted, lost)) in RECORDED_FAULTS.into_iter().enumerate() {
        let lines = tool(&["health", "--json", &recording(name)]).exits(1).json();
        let [incident, summary] = &lines[..] else { panic!("{name}: {lines:?}") };
        assert_eq!([&incident["cause"], &incident["address"]], [cause, "10.77.0.3:7000"]);
        assert_eq!((&incident["until"], &incident["queries_lost"]), (&Value::Null, &lost.into()));
        assert_eq!(summary["summary"]["healthy"], false);
        // The last three show only in queries, and the first of those came 15 s later.
        let delay = incident["since"].as_str().unwrap()[17..21].parse::<f64>().unwrap() - planted;
        assert!((delay - if index < 4 { 0.0 } else { 15.0 }).abs() < 1.0, "{name}: {delay}");
        for line in tool(&["trace", "--json", &recording(name)]).json() {
            assert_eq!(
                line["incident"]["cause"] == cause,
                line["outcome"] == "unanswered",
                "{name}"
            );
        }
        let unanswered = format!("{lost} queries went unanswered; `loti-tool health`");
        tool(&["verify", &recording(name)]).exits(0).prints(&unanswered);
        tool(&["verify", &recording(name), "--fail-on", "fork,unanswered"])
            .exits(1)
            .prints("Failed");
        tool(&["verify", &recording(name), "--fail-on", "fork"]).exits(0);
    }
}

#[test]
fn it_says_healthy_only_of_gossip_that_was_all_read() {
    let scratch = Scratch::new();
    tool(&["health", &recording("restart")]).exits(0).prints("Healthy: 0 incidents open, 0 closed");
    for name in ["restart", "publish-burst"] {
        assert!(!tool(&["trace", &recording(name)]).out.contains("stopped gossiping"));
    }
    let snapped = scratch.path("snapped");
    program("editcap", &["-s", "200", &recording("restart"), &snapped]);
    for input in [snapped, sample("look-alikes.pcap"), sample("bounds.loti")] {
        assert!(!tool(&["health", &input]).exits(3).out.to_lowercase().contains("healthy"));
    }
}

#[test]
fn a_node_that_comes_back_is_one_closed_incident() {
    let scratch = Scratch::new();
    let capture = scratch.path("capture");
    let options =
        "simulate --nodes 57 --duration 300 --loss 0.03 --fault node-down:9@100-160 --unsigned -o";
    tool(&options.split(' ').chain([&capture[..]]).collect::<Vec<_>>()).exits(0);
    let lines = tool(&["health", "--json", &capture]).exits(0).json();
    let times = ["since", "until"].map(|key| &lines[0][key].as_str().unwrap()[14..19]);
    assert_eq!(
        (lines.len(), times, &lines[0]["address"]),
        (2, ["01:40", "02:40"], &"10.77.0.9:7000".into())
    );
    tool(&["health", &capture, "--until", "00:02:00"]).exits(1).prints("still open");
    tool(&["health", &capture, "--since", "00:03:00"]).exits(0).prints("0 closed");
}

#[test]
fn trace_tells_an_incident_of_a_long_file_as_health_does() {
    let scratch = Scratch::new();
    let capture = scratch.path("capture");
    let network = ["--nodes", "8", "--duration", "400", "--unsigned", "--topology", "line"];
    tool(&[&["simulate", "--down", "3@100", "-o", &capture], &network[..]].concat()).exits(0);
    let incident = &tool(&["health", &capture, "--json"]).exits(1).json()[0];
    let lines = tool(&["trace", &capture, "--json"]).json();
    let told: Vec<_> = lines.iter().map(|it| &it["incident"]).filter(|it| !it.is_null()).collect();
    assert_eq!(incident["queries_lost"], told.len());
    assert_eq!(told.iter().find(|it| **it != incident), None);
}

#[test]
fn an_open_incident_that_the_selectors_leave_out_is_not_denied() {
    let scratch = Scratch::new();
    let capture = scratch.path("capture");
    tool(&["simulate", "--nodes", "5", "--down", "3@30", "-o", &capture]).exits(0);
    for selector in ["--node", "--sender"] {
        let ran = tool(&["health", &capture, selector, "026a0d6b"]).exits(0);
        let ran =
            ran.prints("0 incidents open, 0 closed in what is selected, and 1 open outside it");
        assert!(ran.out.contains(" queries failed\n"), "{}", ran.out);
        let as_json = tool(&["health", &capture, selector, "026a0d6b", "--json"]);
        as_json.exits(0).prints(r#""open_unselected":1}"#);
    }
    tool(&["health", &capture, "--node", "ea30f6ad"])
        .exits(1)
        .prints("1 incident open, 0 closed\n");
}

#[test]
fn on_a_pipe_silence_opens_incidents_that_prometheus_sees_and_gossip_closes() {
    let scratch = Scratch::new();
    let frames = read_pcap(&fs::read(sample("pair-signed.pcap")).unwrap());
    let mut health = command(&[
        "health",
        "--json",
        "--metrics",
        "0",
        "--name",
        "23d65dd6a03cfe8851c16e3b3453ac45=a\"b",
        "-",
    ]);
    let mut health = Running::start(health.stderr(Stdio::piped()));
    let mut notes = BufReader::new(health.child.stderr.take().unwrap()).lines();
    let url = notes.next().unwrap().unwrap().rsplit(' ').next().unwrap().to_string();
    assert!(url.starts_with("http://127.0.0.1:"));
    let rules = root().join("packaging/alerts.yml").display().to_string();
    let config = format!(
        "global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: [{rules}]\n\
         scrape_configs: [{{job_name: loti, static_configs: [{{targets: ['{}']}}]}}]",
        url.split('/').nth(2).unwrap(),
    );
    let server = unused_address("127.0.0.1");
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file",
        &scratch.file("config", config),
        "--web.listen-address",
        &server,
    ]);
    let _prometheus = Running::start(
        prometheus.args(["--storage.tsdb.path", &scratch.path("data")]).stderr(Stdio::null()),
    );

    health.feed(&timed_pcap(1, &frames[..60]));
    let next = |health: &Running| json_lines(&health.line()).remove(0);
    for line in [next(&health), next(&health)] {
        assert_eq!((&line["cause"], &line["until"]), (&"node-down".into(), &Value::Null));
    }
    let alerts = [
        "query",
        "instant",
        &format!("http://{server}"),
        r#"count(ALERTS{alertname="LotiIncident"})"#,
    ];
    eventually(|| run(Command::new("promtool").args(alerts), b"").out.contains("=> 2 "));
    let page = program("curl", &["-s", "--noproxy", "*", &url])
        .prints("loti_node_clock_offset_seconds{")
        .bytes;
    run(Command::new("promtool").args(["check", "metrics"]), &page).exits(0);

    let later: Vec<_> =
        frames[60..].iter().map(|(time, frame)| (time + 60_000_000, frame.clone())).collect();
    health.feed(&timed_pcap(1, &later)[24..]);
    assert!([next(&health), next(&health)].iter().all(|line| line["until"].is_string()));
    drop(health.child.stdin.take());
    assert_eq!(health.finish().exits(0).summary()["closed"], 2);
}

/// Four daemons in a line, on loopback in a network namespace of their own. The second is made deaf
/// to the first by its firewall, and the fourth is killed.
const BREAK: &str = r#"
    set -e; tool=$0; cd "$1"; ip link set lo up
    for n in 1 2 3 4; do
        peers=$(for m in $((n - 1)) $((n + 1)); do [ $m -lt 1 -o $m -gt 4 ] || echo --peer $m:127.0.0.$m:7000; done)
        $tool node --id $n --bind 127.0.0.$n --clock-interval 0.1 --control $n.sock --capture $n.pcap $peers 2> /dev/null &
    done
    trap 'for n in 1 2 3; do $tool ctl --control $n.sock quit; done; wait' EXIT
    ticks() { $tool ctl --control 3.sock --json status 2> /dev/null | jq -r .clockEvents; }
    await() { until [ "$(ticks)" -ge $1 ] 2> /dev/null; do sleep 0.1; done; }
    await 20
    kill -9 $!
    nft 'add table ip t; add chain ip t c { type filter hook input priority 0; };
         add rule ip t c ip saddr 127.0.0.1 ip daddr 127.0.0.2 drop'
    await $(($(ticks) + 70))
"#;

#[test]
fn two_faults_of_real_daemons_are_two_incidents() {
    let scratch = Scratch::new();
    let binary = BUILT.join("loti-tool").display().to_string();
    let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
    run(
        Command::new("unshare").env("PATH", path).args([
            "-rn",
            "bash",
            "-c",
            BREAK,
            &binary,
            &scratch.path(""),
        ]),
        b"",
    )
    .exits(0);
    let [first, second, third] = [1, 2, 3].map(|node| scratch.path(&format!("{node}.pcap")));
    let lines = tool(&["health", "--json", &first, &second, &third]).exits(1).json();
    let open = lines.iter().filter(|line| line["cause"].is_string() && line["until"].is_null());
    let mut found: Vec<_> =
        open.map(|line| format!("{} {}", line["cause"], line["address"])).collect();
    found.sort();
    assert_eq!(found, [r#""node-down" "127.0.0.4:7000""#, r#""one-way-link" "127.0.0.2:7000""#]);
}
