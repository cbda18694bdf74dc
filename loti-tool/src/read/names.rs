//! A file of node names: as typed, or as Wireshark saves its table.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use loti_core::inspect::Names;
use loti_core::limits;
use loti_core::text::Escaped;
use loti_core::wire::{NodeId, parse_hex};

use super::unpack::as_utf8;
use crate::files::read_at_most;

/// A small text file that somebody has typed, with `\n` between its lines.
pub fn read_typed(path: &Path) -> Result<String> {
    let mut text = Vec::new();
    as_utf8(&read_at_most(path, limits::TEXT_BYTES.most)?[..]).read_to_end(&mut text)?;
    let text =
        String::from_utf8(text).ok().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Adds the names in a file to `names`, and returns the nodes that the file lists.
pub fn read_names(path: &Path, names: &mut Names) -> Result<BTreeSet<NodeId>> {
    let mut own = Names::default();
    for (number, line) in (1..).zip(read_typed(path)?.lines().map(str::trim)) {
        if line.trim_matches([',', ';']).is_empty() || line.starts_with('#') {
            continue;
        }
        let place = || format!("{}, line {number}", path.display());
        let (node, name) = entry(line).with_context(place)?;
        ensure!(
            own.get(node).is_none_or(|it| it == Escaped(&name).to_string()),
            "{}: {node} has another name above",
            place()
        );
        own.insert(node, &name);
        names.insert(node, &name);
    }
    Ok(own.nodes().collect())
}

fn entry(line: &str) -> Result<(NodeId, String)> {
    const FORM: &str = r#"expected ID=NAME, ID NAME or "ID","NAME""#;
    let is_separator = |c: char| c.is_whitespace() || "=,;".contains(c);
    let (node, rest) = line.split_at(line.find(is_separator).context(FORM)?);
    let name = rest.trim_start_matches(is_separator);
    // In a table, the name is the second column.
    let delimiter = rest[..rest.len() - name.len()].bytes().find(|it| b",;\t".contains(it));
    let name = match delimiter.or(name.starts_with('"').then_some(b',')) {
        Some(delimiter) => {
            let mut table = csv::ReaderBuilder::new();
            let mut table =
                table.has_headers(false).delimiter(delimiter).from_reader(name.as_bytes());
            let row = table.records().next().context(FORM)??;
            unescaped(row.get(0).unwrap_or_default().trim())
        }
        None => name.into(),
    };
    ensure!(!name.is_empty(), FORM);
    Ok((node.trim_matches('"').parse().context(FORM)?, name))
}

/// Wireshark writes a quote, a backslash and each byte outside ASCII as `\xNN`.
fn unescaped(text: &str) -> String {
    let mut parts = text.split("\\x");
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part
            .split_at_checked(2)
            .and_then(|(digits, rest)| Some((parse_hex(digits).ok()?, rest)))
        {
            Some((byte, rest)) => bytes.extend(byte.iter().chain(rest.as_bytes())),
            None => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}
