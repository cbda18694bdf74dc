//! Tables as CSV, with values spelled as in the JSON.

use anyhow::Result;
use serde_json::Value;

use crate::output::Out;

/// What a spreadsheet takes for the start of a formula.
const FORMULA_SIGNS: [char; 4] = ['=', '+', '-', '@'];

pub fn write_row(cells: impl IntoIterator<Item = impl AsRef<str>>, out: &mut Out) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(&mut out.buffer);
    writer.write_record(cells.into_iter().map(|cell| inert(cell.as_ref())))?;
    Ok(writer.flush()?)
}

/// A spreadsheet shows a cell as text if it starts with an apostrophe. Where the separator is a
/// semicolon, a new cell starts after each of those.
fn inert(cell: &str) -> String {
    let is_number =
        |part: &str| part.split(',').all(|it| it.parse::<f64>().is_ok_and(f64::is_finite));
    let guard =
        |part: &str| match part.trim_start_matches([' ', '"', '\\']).starts_with(FORMULA_SIGNS)
            && !is_number(part)
        {
            true => format!("'{part}"),
            false => part.into(),
        };
    cell.split(';').map(guard).collect::<Vec<_>>().join(";")
}

/// Columns that are named by their keys in a JSON object, as in `stopped.cause`.
pub struct Columns(pub &'static [&'static str]);

impl Columns {
    pub fn write_header(&self, out: &mut Out) -> Result<()> {
        write_row(self.0, out)
    }

    pub fn write(&self, object: &Value, out: &mut Out) -> Result<()> {
        let value = |name: &&str| object.pointer(&format!("/{}", name.replace('.', "/"))).map(cell);
        write_row(self.0.iter().map(|name| value(name).unwrap_or_default()), out)
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(list) => list.iter().map(cell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
