//! The formats that yq reads and writes.

use bstr::ByteSlice;
use hermitsh_kernel::Error;

use super::loss::{Loss, Trace};
use super::{properties, table, toml, xml, yaml};
use crate::jq::json;
use crate::jq::value::{Fallible, Fault, List, Text, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Yaml,
    Json,
    Toml,
    Xml,
    Csv,
    Tsv,
    Properties,
    Shell,
}

/// How results are written.
#[derive(Clone, Copy)]
pub struct Settings {
    pub format: Format,
    pub indent: usize,
    /// Whether a result that is a scalar is written bare.
    pub unwrap: bool,
    pub pretty: bool,
    pub compact_lists: bool,
    pub separators: bool,
    pub nul: bool,
    pub csv_separator: u8,
}

pub struct Document {
    pub value: Value,
    pub source: Source,
}

/// What a document had besides its value.
pub enum Source {
    Plain,
    Yaml(yaml::Layout),
    /// The whole text, which is edited rather than written anew.
    Toml(Text),
    /// What it has that no value holds.
    Lossy(&'static str),
}

impl Format {
    pub fn named(name: &[u8]) -> hermitsh_kernel::Result<Self> {
        Ok(match name.strip_prefix(b"=").unwrap_or(name) {
            b"yaml" | b"yml" | b"y" => Self::Yaml,
            b"json" | b"j" => Self::Json,
            b"toml" => Self::Toml,
            b"xml" | b"x" => Self::Xml,
            b"csv" | b"c" => Self::Csv,
            b"tsv" | b"t" => Self::Tsv,
            b"props" | b"properties" | b"p" => Self::Properties,
            b"shell" | b"sh" | b"s" => Self::Shell,
            other => return Err(Error::unsupported(format_args!("the format '{}'", other.as_bstr()))),
        })
    }

    pub fn of_file(name: &[u8]) -> Self {
        let extension =
            name.rsplit_once_str(".").map_or(Vec::new(), |(_, extension)| extension.to_ascii_lowercase());
        Self::named(&extension)
            .ok()
            .filter(|format| extension.len() > 2 && *format != Self::Shell)
            .unwrap_or(Self::Yaml)
    }

    pub fn read(self, bytes: &[u8], csv_separator: u8) -> Fallible<List<Document>> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let text = || str::from_utf8(bytes).map_err(|error| Fault::new(error.to_string()));
        let plain = |value| Document { value, source: Source::Plain };
        let document = match self {
            Self::Yaml => return yaml::read(text()?),
            Self::Json => return Ok(List::collect(json::parse_all(bytes)?.drain(..).map(plain))?),
            Self::Toml => toml::read(text()?)?,
            Self::Xml => xml::read(text()?)?,
            Self::Csv => plain(table::read(bytes, csv_separator)?),
            Self::Tsv => plain(table::read(bytes, b'\t')?),
            Self::Properties => properties::read(text()?)?,
            Self::Shell => return Err(Fault::new("shell variables can only be written")),
        };
        Ok(vec![document].into())
    }

    /// What a file would lose if its `documents` were written back, whatever was done to them.
    pub fn loss(self, bytes: &[u8], documents: &[Document], csv_separator: u8) -> Fallible<Loss> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let Ok(text) = str::from_utf8(bytes) else { return Ok(Some("bytes that are not UTF-8")) };
        match (self, documents) {
            (_, [Document { source: Source::Lossy(what), .. }]) => Ok(Some(what)),
            (Self::Csv, [document]) => table::loss(bytes, &document.value, csv_separator),
            (Self::Tsv, [document]) => table::loss(bytes, &document.value, b'\t'),
            (Self::Properties, [document]) => properties::loss(text, &document.value),
            _ => Ok(None),
        }
    }
}

impl Settings {
    /// What yq uses inside a filter, as in `to_yaml`.
    pub fn of(format: Format) -> Self {
        let (pretty, compact_lists, separators, nul) = Default::default();
        Self { format, indent: 2, unwrap: true, pretty, compact_lists, separators, nul, csv_separator: b',' }
    }

    /// Appends a result that came from `source`.
    pub fn write(
        &self,
        out: &mut List<u8>,
        value: &Value,
        source: &Source,
        trace: Option<&mut Trace>,
    ) -> Fallible<()> {
        match (self.format, source) {
            (Format::Yaml, Source::Yaml(layout)) => {
                return yaml::write(out, value, Some(layout), self, trace);
            }
            (Format::Yaml, _) => return yaml::write(out, value, None, self, trace),
            _ if !value.is_container() && (self.unwrap || self.format != Format::Json) => {
                out.extend(&value.to_text()?)?;
                out.push(b'\n')?;
            }
            (Format::Json, _) => {
                let indent = (self.indent > 0).then(|| vec![b' '; self.indent]);
                json::write(out, value, &json::Style { indent, ..Default::default() })?;
                out.push(b'\n')?;
            }
            (Format::Toml, Source::Toml(text)) => return toml::write(out, value, text.as_str(), trace),
            (Format::Toml, _) => return toml::write(out, value, "", trace),
            (Format::Xml, _) => xml::write(out, value, self.indent)?,
            (Format::Csv, _) => table::write(out, value, self.csv_separator)?,
            (Format::Tsv, _) => table::write(out, value, b'\t')?,
            (Format::Properties, _) => properties::write(out, value)?,
            (Format::Shell, _) => properties::write_shell(out, value)?,
        }
        Ok(())
    }
}
