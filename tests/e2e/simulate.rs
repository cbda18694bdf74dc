//! `simulate`

use std::fs;

use serde_json::Value;

use crate::support::tshark::Tshark;
use crate::support::*;

/// Gives the report, and the capture's path.
pub fn simulate(scratch: &Scratch, flags: &str) -> (Value, String) {
    let path = scratch.path("simulated.pcap");
    let args: Vec<_> =
        ["simulate", "--json", "-o", &path].into_iter().chain(flags.split_whitespace()).collect();
    (tool(&args).exits(0).json().remove(0), path)
}

#[test]
fn discoveries_complete_with_and_without_loss() {
    for (loss, least) in [(0.0, 0.999), (0.05, 0.99)] {
        let (mut queries, mut completed) = (0.0, 0.0);
        for seed in 1..=3 {
            let (report, _) = simulate(
                &Scratch::new(),
                &format!("--nodes 57 --duration 100 --unsigned --seed {seed} --loss {loss}"),
            );
            queries += report["queries"].as_f64().unwrap();
            completed += report["completed"].as_f64().unwrap();
        }
        assert!(
            queries > 1000.0 && completed / queries >= least,
            "{completed} of {queries} at loss {loss}"
        );
    }
}

#[test]
fn honest_traffic_has_no_error_in_any_shape() {
    let scratch = Scratch::new();
    for (flags, links) in [
        ("--topology line --mtu 576", 6),
        ("--topology ring --ipv6", 7),
        ("--topology star --offset 2=-30", 6),
        ("--topology tree --latency 0.05 --jitter 0.04", 6),
        ("--routing flood", 9),
    ] {
        let (report, capture) = simulate(&scratch, &format!("--nodes 7 --duration 40 {flags}"));
        assert_eq!(
            (report["links"].as_array().unwrap().len(), &report["completed"]),
            (links, &report["queries"]),
            "{flags}"
        );
        assert!(report["queries"].as_u64() > Some(5));
        assert_eq!(
            tool(&["verify", "--json", &capture]).exits(0).summary()["valid"],
            report["datagrams"]
        );
    }
}

#[test]
fn a_seed_gives_one_file_which_tshark_reads() {
    let (tshark, scratch) = (Tshark::new(), Scratch::new());
    let bytes = |seed| {
        fs::read(simulate(&scratch, &format!("--duration 25 --loss 0.1 --seed {seed}")).1).unwrap()
    };
    assert!(bytes(5) == bytes(5) && bytes(5) != bytes(6));
    let (report, capture) = simulate(&scratch, "--duration 25");
    assert_eq!(
        report["datagrams"],
        tshark.verdicts(&capture, &[]).iter().filter(|(_, verdict)| verdict == "valid").count()
    );
}

#[test]
fn planted_faults_are_found_and_cost_discoveries() {
    let scratch = Scratch::new();
    for fault in
        ["hash-mismatch", "broken-link", "bad-signature", "wrong-signer", "inverted-interval"]
    {
        let (_, capture) = simulate(
            &scratch,
            &format!("--nodes 3 --topology line --duration 30 --tamper 2:{fault}"),
        );
        tool(&["verify", &capture]).exits(1).prints(&format!("error[{fault}]"));
    }
    let (report, _) = simulate(&scratch, "--nodes 3 --topology line --duration 40 --down 2@15");
    assert!(report["queries"].as_u64() > Some(0) && report["completed"] == 0);
    // A flood also reaches the creator the other way round, and the bad response must not end it.
    let (report, _) =
        simulate(&scratch, "--nodes 6 --topology ring --duration 60 --routing flood --tamper 1");
    assert!(report["completed"].as_f64().unwrap() > 0.7 * report["queries"].as_f64().unwrap());
    tool(&["simulate", "-o", "-", "--fork", "11"]).exits(2).tells("there is no node 11");
}
