//! CSV, read back by Python's reader, and what each hop adds.

use serde_json::Value;

use crate::support::tshark::Tshark;
use crate::support::*;

fn rows(args: &[&str]) -> Vec<Value> {
    let script = "import csv, json, sys\nfor row in csv.DictReader(sys.stdin, strict=True): print(json.dumps(row))";
    run(std::process::Command::new("python3").args(["-c", script]), &tool(args).exits(0).bytes)
        .exits(0)
        .json()
}

fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string().replace("null", ""), String::from)
}

#[test]
fn fields_are_spelled_as_in_json_and_named_as_in_wireshark() {
    let capture = sample("line-fragmented.pcapng");
    let same = [
        ("frame", "/frame"),
        ("time", "/time"),
        ("dst", "/dst"),
        ("loti.type", "/loti/type"),
        ("loti.sender", "/loti/sender"),
        ("loti.verdict", "/verdict"),
        ("loti.event.data", "/loti/event/data"),
        ("loti.event.salt", "/loti/event/salt"),
        ("loti.range.lo", "/loti/range/lo"),
        ("loti.bounds.upper", "/bounds/upper"),
    ];
    let table = rows(&["decode", &capture, "--fields", &same.map(|it| it.0).join(",")]);
    let lines = tool(&["decode", "--json", &capture]).json();
    assert_eq!(table.len(), lines.len());
    for (row, line) in table.iter().zip(&lines) {
        for (name, pointer) in same {
            assert_eq!(row[name], line.pointer(pointer).map(spelled).unwrap_or_default(), "{name}");
        }
    }
    let late =
        ["loti.response_in", "loti.discovery.outcome", "loti.receiver.name", "loti.path.node"];
    let ours = rows(&["decode", &capture, "--fields", &late.join(",")]);
    let ours: Vec<Vec<_>> =
        ours.iter().map(|row| late.iter().map(|it| spelled(&row[it])).collect()).collect();
    assert_eq!(ours, Tshark::new().fields(&capture, &["-2", "-Y", "loti"], &late));
    tool_with(&["decode", "-", "--fields", late[0]], "").exits(2).tells("as a file");
    tool(&["decode", &capture, "--fields", "sender"]).exits(2).tells("loti.sender");
}

#[test]
fn nothing_becomes_a_formula() {
    let response =
        tool(&["craft", "response", "--content", "=1+1;=cmd|' /C calc'!A0,\n@x"]).exits(0).out;
    let sender = &tool(&["decode", "--json", "--hex", response.trim()]).json()[0]["loti"]["sender"];
    let name = format!("{}==2+2", spelled(sender));
    let fields = "loti.event.data,loti.event,loti.timeline.record,loti.sender.name";
    let row =
        rows(&["decode", "--hex", response.trim(), "--name", &name, "--fields", fields]).remove(0);
    assert_eq!(row["loti.sender.name"], "'=2+2");
    for cell in row.as_object().unwrap().values().map(spelled) {
        assert!(
            cell.split([';', '\n', '\t']).all(|it| !it.starts_with(['=', '+', '-', '@'])),
            "{cell}"
        );
    }
}

#[test]
fn stats_and_trace_have_tables_with_the_values_of_their_json() {
    let capture = sample("incidents/node-down.pcap.gz");
    let stats = tool(&["stats", "--json", &capture]).json().remove(0);
    for (table, keys) in
        [("nodes", ["id", "dropped", "clock_offset"]), ("links", ["src", "bytes", "loss"])]
    {
        let rows = rows(&["stats", "--csv", table, &capture]);
        for key in keys {
            let expected: Vec<_> =
                stats[table].as_array().unwrap().iter().map(|it| spelled(&it[key])).collect();
            assert_eq!(column(&rows, key), expected);
        }
    }
    // The third node is down, and six of the eight queries need it.
    let causes = column(&rows(&["trace", "--csv", &capture]), "stopped.address");
    assert_eq!((causes.len(), causes.iter().filter(|it| *it == "10.77.0.3:7000").count()), (8, 6));
    tool(&["stats", &capture]).prints("Most queries stopped at: a3d007da (6)\n");
}

#[test]
fn the_hops_add_up_to_the_wait_and_to_the_width() {
    let capture = sample("line-fragmented.pcapng");
    let datagrams = tool(&["decode", "--json", &capture]).json();
    let answered = tool(&["trace", "--json", "--outcome", "answered", &capture]).json();
    assert!(answered.iter().any(|it| it["hops"].as_array().unwrap().len() == 3));
    for query in answered {
        let hops = query["hops"].as_array().unwrap();
        let sum = |key| hops.iter().map(|hop| hop[key].as_f64().unwrap()).sum::<f64>();
        let bound = |side| spelled(&hops[0]["response"]["bounds"][side]).parse::<i64>().unwrap();
        assert!((sum("delay") - query["latency"].as_f64().unwrap()).abs() < 1e-9);
        assert!((sum("widened") - (bound("upper") - bound("lower")) as f64 / 1e9).abs() < 1e-9);
        for hop in hops {
            let response = &datagrams
                .iter()
                .find(|it| it["frame"] == hop["response"]["frame"])
                .unwrap()["loti"];
            let ends =
                [&response["lower"][0], response["upper"].as_array().unwrap().last().unwrap()];
            assert_eq!(
                hop["chain"].as_u64(),
                ends.iter().filter_map(|it| it["chain"].as_u64()).max()
            );
        }
    }
    tool(&["stats", &capture]).prints("Bounds were widened most by: ");
}
