//! `proxy`, between two sockets and between two real nodes.

use std::net::UdpSocket;
use std::process::Stdio;

use serde_json::Value;

use crate::support::daemon::Daemon;
use crate::support::frames::case;
use crate::support::*;

struct Bench {
    proxy: Running,
    nodes: [UdpSocket; 2],
}

fn start(a: &str, b: &str, options: &[&str]) -> (Running, [String; 2]) {
    let mut proxy =
        command(&["proxy", "--a", a, "--b", b, "--as-a", "127.0.0.1:0", "--as-b", "127.0.0.1:0"]);
    let proxy = Running::start(proxy.args(options).stderr(Stdio::piped()));
    let peers = [(); 2]
        .map(|()| proxy.line().split_once("--peer ").unwrap().1.split_once(':').unwrap().1.into());
    (proxy, peers)
}

impl Bench {
    fn new(options: &[&str]) -> Self {
        let [(a, at_a), (b, at_b)] = [(); 2].map(|()| listener("127.0.0.1"));
        let (proxy, peers) = start(&at_a, &at_b, options);
        a.connect(&peers[0]).and(b.connect(&peers[1])).unwrap();
        Self { proxy, nodes: [a, b] }
    }

    /// Sends each datagram from one side, and gives the first `count` that reach the other.
    fn carry(&self, from: usize, datagrams: &[Vec<u8>], count: usize) -> Vec<Vec<u8>> {
        for datagram in datagrams {
            self.nodes[from].send(datagram).unwrap();
        }
        let mut buffer = vec![0; 1 << 16];
        let receive = |_| {
            let length = self.nodes[1 - from].recv(&mut buffer).unwrap();
            buffer[..length].to_vec()
        };
        (0..count).map(receive).collect()
    }

    /// The reply, after any lines about datagrams.
    fn tell(&mut self, line: &str) -> String {
        self.proxy.feed(format!("{line}\n").as_bytes());
        std::iter::repeat_with(|| self.proxy.line()).find(|it| !it.starts_with("rule ")).unwrap()
    }
}

/// Datagrams of the type response, which hold only a number.
fn numbered(numbers: impl IntoIterator<Item = u8>) -> Vec<Vec<u8>> {
    numbers.into_iter().map(|number| vec![2, number]).collect()
}

fn decoded(payload: &[u8]) -> Value {
    tool(&["decode", "--json", "--hex", &hex::encode(payload)]).json().remove(0)
}

#[test]
fn without_a_rule_nothing_changes_and_the_capture_has_what_passed() {
    let scratch = Scratch::new();
    let mut bench = Bench::new(&["--capture", &scratch.path("out.pcap")]);
    drop(bench.proxy.child.stdin.take());
    listener("127.0.0.1").0.send_to(&case(1), bench.nodes[0].peer_addr().unwrap()).unwrap();
    let datagrams = [numbered(0..50), vec![Vec::new(), case(3), vec![7; 65_507]]].concat();
    for from in [0, 1] {
        assert_eq!(bench.carry(from, &datagrams, datagrams.len()), datagrams);
    }
    bench.proxy.signal("TERM");
    bench
        .proxy
        .finish()
        .exits(0)
        .tells("got 106 datagrams and sent 106")
        .tells("1 came from other addresses");
    assert_eq!(frames::read_pcap(&std::fs::read(scratch.path("out.pcap")).unwrap()).len(), 106);
}

#[test]
fn each_action_acts_on_what_its_rule_picks() {
    let mut bench = Bench::new(&[]);
    for (rule, expected) in [
        ("drop --type response --nth 2", vec![1, 3, 4]),
        ("drop --nth 2-3,9", vec![1, 4]),
        ("drop --from b", vec![1, 2, 3, 4]),
        ("drop --type request", vec![1, 2, 3, 4]),
        ("drop --since 500", vec![1, 2, 3, 4]),
        ("drop --until 500 --nth 1", vec![2, 3, 4]),
        ("duplicate --nth 3 --sender a", vec![1, 2, 3, 3, 4]),
        ("reorder --within 60", vec![2, 1, 4, 3]),
        ("reorder --nth 2 --within 60", vec![1, 3, 2, 4]),
        ("delay 1 --nth 1,2", vec![3, 4, 1, 2]),
    ] {
        assert!(bench.tell(rule).starts_with("added rule "));
        assert_eq!(bench.carry(0, &numbered(1..=4), expected.len()), numbered(expected), "{rule}");
        assert!(bench.tell("clear").ends_with(rule));
    }
    assert_eq!(bench.tell("add mtu 128"), "added rule 11: mtu 128");
    assert_eq!(bench.carry(1, &[vec![9; 101], vec![9; 100]], 1), [vec![9; 100]]);
    assert_eq!(bench.tell("remove 12"), "error: there is no rule 12");
    assert!(bench.tell("set lower[0].time=1").starts_with("error: no datagram has a field"));
    assert_eq!(bench.tell("remove 11"), "removed rule 11: mtu 128");
}

#[test]
fn a_seed_repeats_the_choices() {
    let survivors = |seed| {
        let bench = Bench::new(&["--seed", seed, "--rule", "drop --chance 0.5 --type response"]);
        bench.carry(0, &[numbered(0..100), vec![vec![9]]].concat(), 0);
        std::iter::repeat_with(|| bench.carry(0, &[], 1).remove(0))
            .take_while(|it| it != &[9])
            .collect::<Vec<_>>()
    };
    let first = survivors("1");
    assert!((30..70).contains(&first.len()) && first == survivors("1") && first != survivors("2"));
}

#[test]
fn a_response_is_broken_or_changed_and_signed_again() {
    let (scratch, mut bench) = (Scratch::new(), Bench::new(&[]));
    let key = scratch.path("b.key");
    let id = tool(&["keygen", "--json", &key]).exits(0).json().remove(0)["node"].clone();
    let response = hex::decode(tool(&["craft", "response", "--key", &key]).out.trim()).unwrap();
    assert_eq!(format!("0x{}", hex::encode(&response[1..17])), id);
    let set = "set lower[0].timestamp=2020-01-01T00:00:00Z";
    for (rule, findings) in [
        ("fault hash-mismatch".into(), &["hash-mismatch"][..]),
        (set.into(), &["hash-mismatch"]),
        (format!("{set} --rehash --key {key}"), &[]),
    ] {
        bench.tell(&rule);
        let passed = bench.carry(1, &[case(1), response.clone()], 2);
        let changed = decoded(&passed[1]);
        assert_eq!((&passed[0], &codes(&changed)[..]), (&case(1), findings), "{rule}");
        assert_eq!(
            changed["loti"]["lower"][0]["timestamp"] == "1577836800000000000",
            rule.starts_with("set")
        );
        bench.tell("clear");
    }
}

#[test]
fn a_real_node_gets_its_proof_through_the_proxy_after_a_dropped_response() {
    let scratch = Scratch::new();
    let [a, b] = ["a", "b"].map(|name| {
        Daemon::start(&scratch.path(name), &["--key", &scratch.path(&format!("{name}.key"))])
    });
    let (proxy, [as_b, as_a]) =
        start(&a.address, &b.address, &["--rule", "drop --type response --nth 1"]);
    a.ask(&["peer-add", &format!("{}:{as_b}", b.id)]);
    b.ask(&["peer-add", &format!("{}:{as_a}", a.id)]);
    a.await_ticks(10);
    b.await_ticks(2);
    a.ask(&["bounds", &b.publish("deed")]);
    let line = proxy.line();
    assert!(line.starts_with("rule 1 dropped: ") && line.contains("\"deed\""), "{line}");
}

#[test]
fn two_rules_count_the_same_datagrams() {
    let bench = Bench::new(&["--rule", "drop --nth 1", "--rule", "drop --nth 2"]);
    assert_eq!(bench.carry(0, &numbered(1..=4), 2), numbered([3, 4]));
}
