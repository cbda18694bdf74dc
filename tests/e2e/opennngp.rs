//! OpenNNGP, against datagrams built from its published description.

use serde_json::{Value, json};

use crate::support::tshark::Tshark;
use crate::support::*;

const CAPTURE: &str = "opennngp/opennngp_udp.pcap";

fn datagrams() -> Vec<Value> {
    json_file("opennngp/expected.json")["datagrams"].as_array().unwrap().clone()
}

fn verdict_and_code(datagram: &Value) -> (&'static str, &'static str) {
    match datagram["verdict"].as_str().unwrap() {
        "ok" | "header_only" => ("valid", ""),
        "unknown_command" => ("valid", "unknown-command"),
        "bad_version" => ("malformed", "bad-version"),
        _ => ("malformed", "bad-length"),
    }
}

fn decoded() -> Ran {
    tool(&["decode", "--json", "--protocol", "opennngp", "--port", "40100", &sample(CAPTURE)])
        .exits(0)
}

#[test]
fn datagrams_decode_as_expected() {
    let (lines, datagrams) = (decoded().json(), datagrams());
    assert_eq!(column(&lines, "frame"), column(&datagrams, "frame"));
    for (line, datagram) in lines.iter().zip(&datagrams) {
        let mut codes = codes(line);
        codes.dedup();
        assert_eq!(
            (line["verdict"].as_str().unwrap(), &codes.concat()[..]),
            verdict_and_code(datagram)
        );
        let mut records = datagram["records"].as_array().unwrap().clone();
        records
            .iter_mut()
            .for_each(|record| drop(record.as_object_mut().unwrap().shift_remove("data_hex")));
        let fields = json!({"version": datagram["version"], "length": datagram["length"], "records": records});
        assert_eq!(
            line["opennngp"],
            if datagram["length"].is_null() { Value::Null } else { fields }
        );
    }
}

#[test]
fn wireshark_reads_it_only_when_asked() {
    let (tshark, capture) = (Tshark::new(), sample(CAPTURE));
    assert_eq!(tshark.read(&capture, &["-Y", "opennngp"]).out, "");
    assert_eq!(tool(&["decode", &capture]).out, "");
    let fields = [
        "verdict",
        "version",
        "length",
        "id",
        "value",
        "expert.bad_version",
        "expert.bad_length",
        "expert.unknown_command",
    ];
    let fields = fields.map(|field| format!("opennngp.{field}"));
    for asked in [["-d", "udp.port==40100,opennngp"], ["--enable-heuristic", "opennngp_udp"]] {
        let rows = tshark.fields(&capture, &asked, &fields.each_ref().map(String::as_str));
        assert_eq!(rows.len(), datagrams().len());
        for (row, datagram) in rows.iter().zip(datagrams()) {
            let ((verdict, code), records) =
                (verdict_and_code(&datagram), datagram["records"].as_array().unwrap());
            let ids: Vec<_> = records.iter().map(|record| record["id"].to_string()).collect();
            let length =
                datagram["length"].as_u64().map(|length| length.to_string()).unwrap_or_default();
            assert_eq!(
                row[..4],
                [verdict.into(), datagram["version"].to_string(), length, ids.join(",")]
            );
            let raised: Vec<_> = row[5..].iter().map(|found| !found.is_empty()).collect();
            assert_eq!(
                raised,
                ["bad-version", "bad-length", "unknown-command"].map(|known| known == code)
            );
            let values =
                records.iter().map(|record| &record["value"]).filter(|value| !value.is_null());
            for (shown, value) in row[4].split(',').zip(values) {
                match value.as_f64() {
                    // Wireshark prints six digits.
                    Some(value) => {
                        assert!((shown.parse::<f64>().unwrap() - value).abs() <= value.abs() * 1e-5)
                    }
                    None => assert_eq!(*value, shown),
                }
            }
        }
    }
}

#[test]
fn decode_then_craft_gives_the_same_bytes() {
    let crafted = tool_with(&["craft", "--from-json", "-"], decoded().out).exits(0);
    assert_eq!(crafted.out.lines().collect::<Vec<_>>(), column(&datagrams(), "raw_hex"));
    // The special floats need no raw bytes to come back, and a NaN with other bits does.
    assert_eq!(decoded().json()[4]["raw"], Value::Null);
    let odd_nan = "010a010002010100c0ff";
    let line = tool(&["decode", "--json", "--protocol", "opennngp", "--hex", odd_nan]).out;
    assert_eq!(tool_with(&["craft", "--from-json", "-"], line).out.trim(), odd_nan);
}

#[test]
fn craft_takes_pairs_up_to_the_limit() {
    assert_eq!(tool(&["craft", "opennngp", "0x0102=1.5"]).out, "010a010002010000c03f\n");
    let craft = |count| tool(&[vec!["craft", "opennngp"], vec!["7=-inf"; count]].concat());
    assert_eq!(craft(31).exits(0).out.trim().len(), 2 * 250);
    craft(32).exits(2).tells("32 records are too many").tells("holds 31");
    tool(&["craft", "opennngp", "7=1e39"]).exits(2).tells("32-bit float");
    tool(&["craft", "opennngp", "65536=1"]).exits(2).tells("2^16");
    for fault in ["bad-version", "bad-length", "unknown-command"] {
        let line = tool(&["craft", "--fault", fault, "--format", "json"]).json().remove(0);
        assert!(
            !codes(&line).is_empty() && codes(&line).iter().all(|code| *code == fault),
            "{line}"
        );
    }
}

#[test]
fn raw_bytes_hold_messages_back_to_back() {
    let datagrams = &datagrams()[..5];
    let bytes: Vec<_> = datagrams
        .iter()
        .flat_map(|datagram| hex::decode(datagram["raw_hex"].as_str().unwrap()).unwrap())
        .collect();
    let lines =
        tool_with(&["decode", "--json", "--protocol", "opennngp", "-"], bytes).exits(0).json();
    assert_eq!(column(&column(&lines, "opennngp"), "length"), column(datagrams, "length"));
}
