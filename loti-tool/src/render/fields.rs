//! A row for each packet, with the fields that the user names.

use anyhow::{Result, bail};
use loti_core::inspect::{Hindsight, Inspected, Names, PROTOCOLS, codes};
use loti_core::json::Labeller;
use loti_core::text::Escaped;
use loti_core::tree::{Field, Tree};

use super::table::write_row;
use crate::output::Out;

#[derive(Clone, Copy)]
pub enum Column {
    Input,
    Frame,
    Time,
    Src,
    Dst,
    Findings,
    Field(&'static Field),
}

impl Column {
    const OWN: [Self; 6] =
        [Self::Frame, Self::Time, Self::Src, Self::Dst, Self::Input, Self::Findings];

    fn name(&self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Frame => "frame",
            Self::Time => "time",
            Self::Src => "src",
            Self::Dst => "dst",
            Self::Findings => "findings",
            Self::Field(field) => field.name,
        }
    }

    pub fn named(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase();
        let fields = PROTOCOLS.iter().flat_map(|it| it.fields).map(|field| Self::Field(field));
        let all = || Self::OWN.into_iter().chain(fields.clone());
        if let Some(column) = all().find(|it| it.name() == name) {
            return Ok(column);
        }
        let last_word = name.rsplit('.').next().unwrap_or_default();
        let alike =
            all().map(|it| it.name()).filter(|it| !last_word.is_empty() && it.ends_with(last_word));
        match alike.take(4).collect::<Vec<_>>().join(" or ") {
            none if none.is_empty() => bail!(
                "there is no such field. Use frame, time, src, dst, input, findings, or a name from the \
                 manual's page on Wireshark, such as loti.sender"
            ),
            alike => bail!("there is no such field. Did you mean {alike}?"),
        }
    }

    /// The field's name, if only later packets give its value.
    pub fn needs_hindsight(&self) -> Option<&'static str> {
        matches!(self, Self::Field(field) if Hindsight::is_needed_for(field)).then(|| self.name())
    }
}

pub struct FieldTable<'a> {
    columns: Vec<Column>,
    names: &'a Names,
    labeller: Labeller,
}

impl<'a> FieldTable<'a> {
    /// Writes the header row.
    pub fn start(
        columns: Vec<Column>,
        names: &'a Names,
        inputs: Vec<String>,
        out: &mut Out,
    ) -> Result<Self> {
        write_row(columns.iter().map(Column::name), out)?;
        let labeller = Labeller::new(inputs.iter().map(|it| Escaped(it).to_string()).collect());
        Ok(Self { columns, names, labeller })
    }

    pub fn write(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let has_fields = self.columns.iter().any(|it| matches!(it, Column::Field(_)));
        let tree = if has_fields { inspected.tree(self.names) } else { Tree::default() };
        let (bytes, labels) =
            (&inspected.packet.payload, self.labeller.label(inspected.origin, &inspected.packet));
        let joined = inspected.dissection.joined(bytes);
        let cell = |column: &Column| match column {
            Column::Input => labels.input.map(String::from),
            Column::Frame => inspected.origin.frame.map(|frame| frame.to_string()),
            Column::Time => labels.time.map(String::from),
            Column::Src => labels.ends.map(|[src, _]| src.clone()),
            Column::Dst => labels.ends.map(|[_, dst]| dst.clone()),
            Column::Findings => Some(codes(inspected.findings()).join(",")),
            Column::Field(field) => {
                let trees = [(&bytes[..], &tree)]
                    .into_iter()
                    .chain(joined.iter().map(|(it, tree)| (*it, tree)));
                let items =
                    trees.flat_map(|(bytes, tree)| tree.items.iter().map(move |it| (bytes, it)));
                let values = items
                    .filter(|(_, it)| it.field.name == field.name)
                    .map(|(bytes, it)| it.plain(bytes));
                Some(values.collect::<Vec<_>>().join(","))
            }
        };
        write_row(self.columns.iter().map(|it| cell(it).unwrap_or_default()), out)
    }
}
