//! The formats that yq reads and writes.

mod hcl;
mod ini;
pub mod json;
mod kyaml;
mod properties;
mod shell;
mod strings;
mod table;
pub mod toml;
mod xml;
pub mod yaml;

use std::borrow::Cow;

use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8};
use hermitsh_kernel::Error;

use super::document::{Buffer, Heap, Kind, Merging, Node, STR};
use super::failure::{Attempt, Failure, rejected};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Yaml,
    /// Kubernetes' subset of YAML: flow style, with every string in double quotes.
    Kyaml,
    Json,
    Toml,
    Xml,
    Csv,
    Tsv,
    Properties,
    Shell,
    Hcl,
    Ini,
    Base64,
    Uri,
}

/// How documents are read and results are written.
#[derive(Clone)]
pub struct Settings {
    /// The format of the results.
    pub format: Format,
    pub indent: usize,
    /// Whether a result that is a scalar is written bare.
    pub unwraps: bool,
    pub has_separators: bool,
    pub compacts_lists: bool,
    /// Whether a file is written back in its own format, and so must lose nothing.
    pub is_edit: bool,
    /// Whether an alias is written out in full if its anchor is not in the same result.
    pub mends_aliases: bool,
    /// Whether the comments that open a file are kept apart, on the root, rather than on its first entry.
    pub takes_leading: bool,
    pub merges_as_specified: bool,
    pub csv_separator: u8,
    /// Whether a field of CSV that is a collection in YAML's syntax is read as one.
    pub parses_fields: bool,
    pub properties_separator: String,
    pub has_index_brackets: bool,
    pub shell_separator: String,
    pub xml: XmlSettings,
}

/// The keys under which XML's other parts stand beside its elements, and which of those parts are read.
#[derive(Clone)]
pub struct XmlSettings {
    pub attribute: String,
    pub content: String,
    pub instruction: String,
    pub directive: String,
    pub skips_instructions: bool,
    pub skips_directives: bool,
    pub keeps_namespaces: bool,
    /// Whether an unknown entity is an error.
    pub is_strict: bool,
}

/// What a file has that writing its documents would not give back, in words that follow "would lose".
pub type Loss = Option<&'static str>;

#[derive(Default)]
pub struct Documents {
    pub roots: Vec<Node>,
    pub loss: Loss,
}

impl From<Node> for Documents {
    fn from(root: Node) -> Self {
        Self { roots: vec![root], loss: None }
    }
}

fn text(bytes: &[u8]) -> Attempt<&str> {
    let text = str::from_utf8(bytes).map_err(|error| Failure::Final(error.to_string()))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// YAML may also be UTF-16 with a byte order mark, which is what Windows PowerShell writes.
fn yaml_text<'b>(bytes: &'b [u8], heap: &Heap) -> Attempt<Cow<'b, str>> {
    let Some((encoding, mark)) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8) else {
        return text(bytes).map(Cow::Borrowed).map_err(|_| Failure::Unsupported {
            message: "YAML that is neither UTF-8 nor UTF-16 is not supported".into(),
            hint: "convert it first, as with iconv -f latin1 -t utf-8",
        });
    };
    heap.admit(bytes.len().saturating_mul(2))?;
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    text.ok_or_else(|| Failure::Final("invalid UTF-16".into()))
}

impl Format {
    pub fn named(name: &[u8]) -> hermitsh_kernel::Result<Self> {
        Ok(match name {
            b"yaml" | b"yml" | b"y" => Self::Yaml,
            b"kyaml" | b"ky" => Self::Kyaml,
            b"json" | b"j" => Self::Json,
            b"toml" => Self::Toml,
            b"xml" | b"x" => Self::Xml,
            b"csv" | b"c" => Self::Csv,
            b"tsv" | b"t" => Self::Tsv,
            b"props" | b"properties" | b"p" => Self::Properties,
            b"shell" | b"sh" | b"s" => Self::Shell,
            b"hcl" | b"tf" | b"h" => Self::Hcl,
            b"base64" => Self::Base64,
            b"uri" => Self::Uri,
            b"ini" | b"i" => Self::Ini,
            b"lua" | b"l" => {
                return Err(Error::unsupported(format_args!("the format '{}'", name.as_bstr())));
            }
            _ => return Err(Error::usage(format!("unknown format '{}'", name.as_bstr()))),
        })
    }

    /// The format that a file's extension names, or else YAML.
    pub fn of_file(name: &[u8]) -> hermitsh_kernel::Result<Self> {
        let extension = name.rsplit_once_str(".").map(|(_, extension)| extension.to_ascii_lowercase());
        match extension.as_deref().unwrap_or_default() {
            known @ b"lua" => Self::named(known),
            [] | [_] | b"sh" | b"shell" => Ok(Self::Yaml),
            other => Ok(Self::named(other).unwrap_or(Self::Yaml)),
        }
    }

    pub fn is_yaml(self) -> bool {
        matches!(self, Self::Yaml | Self::Kyaml)
    }

    fn read(self, bytes: &[u8], settings: &Settings, heap: &Heap) -> Attempt<Documents> {
        match self {
            Self::Yaml | Self::Kyaml => yaml::read(text(bytes)?, settings, heap),
            Self::Json => json::read(bytes, settings, heap),
            Self::Toml => toml::read(text(bytes)?, heap),
            Self::Xml => xml::read(text(bytes)?, &settings.xml, heap),
            Self::Csv => table::read(bytes, settings.csv_separator, settings, heap),
            Self::Tsv => table::read(bytes, b'\t', settings, heap),
            Self::Properties => properties::read(text(bytes)?, settings, heap),
            Self::Hcl => hcl::read(text(bytes)?, heap).map(Documents::from),
            Self::Ini => ini::read(text(bytes)?, heap),
            Self::Base64 => Ok(heap.string(strings::from_base64(text(bytes)?)?).into()),
            Self::Uri => Ok(heap.string(strings::from_uri(text(bytes)?)).into()),
            Self::Shell => Err(Failure::Final("shell variables can only be written".into())),
        }
    }

    /// Reads the documents in `bytes`, which come after so many lines of their file. Other jobs have their turns
    /// during a long YAML document.
    pub async fn read_in_turns(
        self,
        bytes: &[u8],
        lines_before: usize,
        anchors: &mut yaml::Anchors,
        settings: &Settings,
        heap: &Heap,
    ) -> Attempt<Documents> {
        if !self.is_yaml() {
            return self.read(bytes, settings, heap);
        }
        yaml::read_in_turns(yaml_text(bytes, heap)?, lines_before, anchors, settings, heap).await
    }

    /// The first document in a string, or null.
    pub fn read_one(self, text: &str, settings: &Settings, heap: &Heap) -> Attempt<Node> {
        let documents = self.read(text.as_bytes(), &settings.inside_filter(self, 0), heap)?;
        Ok(documents.roots.into_iter().next().unwrap_or_else(|| heap.null()))
    }
}

impl Settings {
    /// yq's own rule for merge keys in some operation, unless the option asks for YAML's.
    pub fn merging(&self, usual: Merging) -> Merging {
        match usual {
            Merging::Looking if self.merges_as_specified => Merging::SpecifiedInPath,
            _ if self.merges_as_specified => Merging::Specified,
            _ => usual,
        }
    }

    /// The settings for an operator such as `to_json`.
    pub fn inside_filter(&self, format: Format, indent: usize) -> Self {
        Self {
            format,
            indent,
            unwraps: format != Format::Json,
            has_separators: true,
            is_edit: false,
            ..self.clone()
        }
    }

    /// Appends a result.
    pub fn write(&self, node: &Node, out: &mut Buffer, heap: &Heap) -> Attempt<()> {
        if self.format == Format::Yaml {
            return yaml::write(node, self, out, heap);
        }
        let node = &node.without_aliases(self.merging(Merging::Exploding), heap)?;
        let is_scalar = node.kind() == Kind::Scalar;
        heap.admit(node.read().text.len().saturating_mul(4))?;
        match self.format {
            Format::Base64 | Format::Uri if node.read().standard_tag() != STR => {
                return Err(rejected!("cannot encode {}, can only operate on strings", node.tag()));
            }
            Format::Base64 => out.push(&strings::to_base64(&node.text())),
            Format::Uri => out.push(&strings::to_uri(&node.text())),
            Format::Shell => shell::write(node, &self.shell_separator, out, heap)?,
            Format::Xml => xml::write(node, self, out, heap)?,
            Format::Json if !(is_scalar && self.unwraps) => json::write(node, self, out, heap)?,
            Format::Kyaml if !(is_scalar && self.unwraps) => kyaml::write(node, self, out, heap)?,
            _ if is_scalar => out.push(&(node.text() + "\n")),
            Format::Toml => toml::write(node, out, heap)?,
            Format::Ini => ini::write(node, out, heap)?,
            Format::Csv => table::write(node, self.csv_separator, out, heap)?,
            Format::Tsv => table::write(node, b'\t', out, heap)?,
            Format::Properties => properties::write(node, self, out, heap)?,
            Format::Hcl | Format::Yaml | Format::Kyaml | Format::Json => {
                let message = "writing HCL is not supported".into();
                return Err(Failure::Unsupported {
                    message,
                    hint: "add -oy or -oj to read it, and edit it with sed or patch",
                });
            }
        }
        Ok(heap.spend(0)?)
    }
}
