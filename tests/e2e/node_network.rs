//! Daemons on hosts with several addresses, dead neighbors and changing names, and a log nobody reads.

use std::fs;
use std::process::Stdio;

use crate::support::daemon::{eventually, isolated, request};
use crate::support::*;

/// `far` runs a command on a second host, at the other end of the link `near`.
const TWO_HOSTS: &str = r#"
    tool=$0
    trap 'kill $(jobs -p)' EXIT
    await() { until "$@" > /dev/null 2>&1; do sleep 0.05; done; }
    unshare -n sleep 120 &
    host=$!
    is_apart() { [ "$(readlink /proc/$host/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; }
    await is_apart
    far="nsenter -t $host -n"
    ip link set lo up
    ip link add near type veth peer name far netns $host
    ip link set near up
    $far ip link set far up
    flags="--clock-interval 0.05 --expiry 30"
    is_linked() { $tool ctl --control $1.sock peer-ls | grep -q 'hearsUs: yes'; }
    prove() {
        await is_linked 1; await is_linked 2; sleep 0.2
        event=$($tool ctl --control 2.sock publish hello | cut -d' ' -f2)
        $tool ctl --control 1.sock bounds 2:$event
    }
"#;

fn on_two_hosts(scratch: &Scratch, script: &str) -> Ran {
    isolated(&[TWO_HOSTS, script].concat(), &scratch.path("")).exits(0)
}

#[test]
fn a_node_sends_from_the_address_at_which_it_is_reached() {
    for (net, mask, bind) in [
        ("192.0.2.", "/24", "::"),
        ("192.0.2.", "/24", "0.0.0.0"),
        ("2001:db8::", "/64 nodad", "::"),
    ] {
        let scratch = Scratch::new();
        let at = |host: u8| {
            if net.contains(':') {
                format!("[{net}{host}]:7000")
            } else {
                format!("{net}{host}:7000")
            }
        };
        // The kernel would pick the first IPv4 address, and the last IPv6 one.
        let script = format!(
            "for n in 1 2 3; do ip addr add {net}$n{mask} dev near; $far ip addr add {net}1$n{mask} dev far; done
            $tool node --id 1 --bind {bind} $flags --control 1.sock --peer 2:{} --capture 1.pcap &
            $far $tool node --id 2 --bind {bind} $flags --control 2.sock --peer 1:{} &
            prove; $tool ctl --control 1.sock quit; await test ! -S 1.sock",
            at(12),
            at(2)
        );
        on_two_hosts(&scratch, &script);
        let lines =
            tool(&["decode", "--json", "--type", "response", &scratch.path("1.pcap")]).json();
        assert_eq!([&lines[0]["src"], &lines[0]["dst"]], [&at(12), &at(2)]);
        let lines =
            tool(&["decode", "--json", "--type", "request", &scratch.path("1.pcap")]).json();
        assert_eq!(lines[0]["src"], at(2));
    }
}

#[test]
fn a_name_is_looked_up_again_and_a_link_local_address_takes_an_interface() {
    let script = r#"
        ip addr add 192.0.2.1/24 dev near; $far ip addr add 192.0.2.2/24 dev far
        ip addr add fe80::1/64 dev near nodad; $far ip addr add fe80::2/64 dev far nodad
        echo '192.0.2.9 peer.test' > hosts; mount --bind hosts /etc/hosts
        $tool node --id 1 $flags --control 1.sock --peer 2:peer.test:7000 &
        $far $tool node --id 2 $flags --control 2.sock --peer 1:192.0.2.1:7000 &
        is_at() { $tool ctl --control 1.sock peer-ls | grep -qF $1; }
        await is_at 192.0.2.9
        echo '192.0.2.2 peer.test' > hosts
        prove
        $tool ctl --control 1.sock peer-add 2:[fe80::2%near]:7000
        $tool ctl --control 2.sock peer-add 1:[fe80::1%far]:7000
        ip addr del 192.0.2.1/24 dev near
        prove
        $tool ctl --control 1.sock peer-add 2:[fe80::2%absent]:7000 || true
    "#;
    on_two_hosts(&Scratch::new(), script).tells("cannot look up fe80::2%absent");
}

#[test]
fn neighbors_that_are_switched_off_hold_up_nothing() {
    // Nothing answers ARP for them, and the kernel holds what is sent to them for a minute.
    let script = r#"
        ip addr add 192.0.2.1/24 dev near; $far ip addr add 192.0.2.2/24 dev far
        ip ntable change name arp_cache dev near retrans 60000 queue 100000
        $tool node --id 1 $flags --control 1.sock --peer 2:192.0.2.2:7000 $(printf -- '--peer %s:192.0.2.%s:7000 ' $(seq 10 60 | sed p)) 2> log &
        $far $tool node --id 2 $flags --control 2.sock --peer 1:192.0.2.1:7000 &
        await is_linked 1
        for n in $(seq 100); do $tool ctl --control 1.sock bounds 10:$(printf %064x $n) 2> /dev/null & done
        await grep 'buffer is full' log
        timeout 20 $tool ctl --control 1.sock status
        prove
        ss -uam
    "#;
    let limit = |name| {
        fs::read_to_string(format!("/proc/sys/net/core/{name}"))
            .unwrap()
            .trim()
            .parse::<u32>()
            .unwrap()
    };
    // The kernel doubles what it grants.
    let [receive, send] = ["rmem_max", "wmem_max"].map(|name| 2 * limit(name).min(1 << 20));
    on_two_hosts(&Scratch::new(), script)
        .prints(&format!("rb{receive},"))
        .prints(&format!("tb{send},"));
}

#[test]
fn a_log_that_nobody_reads_stops_neither_the_clock_nor_sigterm() {
    let scratch = Scratch::new();
    let control = scratch.path("control");
    let mut node = command(&[
        "node",
        "--id",
        "1",
        "--bind",
        "127.0.0.1",
        "--port",
        "0",
        "--control",
        &control,
    ]);
    let mut node = Running::start(node.args(["--clock-interval", "0.01"]).stderr(Stdio::piped()));
    eventually(|| fs::exists(&control).unwrap());
    // That is more than the pipe and the node's queue hold.
    for number in 0..5000 {
        assert!(request(&control, &format!("publish {number}")).starts_with("LOTI/1 OK"));
    }
    assert!(request(&control, "bounds last").starts_with("LOTI/1 OK"));
    node.signal("TERM");
    eventually(|| node.child.try_wait().unwrap().is_some_and(|status| status.success()));
}
