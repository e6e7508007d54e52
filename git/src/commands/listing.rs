//! The lines of `ls-files` and `ls-tree`. Each of their styles is a `--format`.

use hermitsh_kernel::Metering;

use super::prelude::*;
use crate::bytes::{padded, relative};
use crate::store::Kind;
use crate::store::tree::{Item, TREE};

/// The fields that a format may have. A tree's entries have only the first few.
const FIELDS: [&str; 11] = [
    "objectmode",
    "objecttype",
    "objectname",
    "objectsize",
    "objectsize:padded",
    "path",
    "stage",
    "eolinfo:index",
    "eolinfo:worktree",
    "eolattr",
    "eol",
];
const TREE_FIELDS: usize = 6;

/// The fields that `ls-files --eol` shows. A user's format cannot hold this byte.
pub const ENDINGS: &str = "%\0";

pub struct Listing {
    /// Each run of plain text, and the field after it.
    pieces: Vec<(Vec<u8>, &'static str)>,
    digits: Option<usize>,
    /// The directory from which paths are shown.
    prefix: Vec<u8>,
    nul: bool,
}

impl Listing {
    /// The line has `--abbrev`, `--full-name` and `-z`.
    pub fn new(g: &Git, line: &Line, mut format: &[u8]) -> Result<Self> {
        let (command, mut pieces, mut text) = (&line.spec().name["git ".len()..], Vec::new(), Vec::new());
        let known = &FIELDS[..if command == "ls-tree" { TREE_FIELDS } else { FIELDS.len() - 1 }];
        while let Some((before, rest)) = format.split_once_str("%") {
            put!(text, before);
            let hex = rest.get(1..3).and_then(|digits| u8::from_str_radix(digits.to_str().ok()?, 16).ok());
            let (byte, field, len) = match (rest, hex, rest.find_byte(b')')) {
                ([b'%', ..], ..) => (Some(b'%'), None, 1),
                ([b'n', ..], ..) => (Some(b'\n'), None, 1),
                ([0, ..], ..) => (None, FIELDS.last(), 1),
                ([b'x', ..], Some(byte), _) => (Some(byte), None, 3),
                ([b'(', ..], _, Some(end)) => {
                    let field = known.iter().find(|field| field.as_bytes() == &rest[1..end]);
                    (
                        None,
                        Some(field.ok_or_else(|| fatal!("bad ", command, " format: %", rest[..=end]))?),
                        end + 1,
                    )
                }
                ([b'(', ..], ..) => {
                    die!("bad ", command, " format: element '", rest, "' does not end in ')'")
                }
                _ => die!("bad ", command, " format: element '", rest, "' does not start with '('"),
            };
            text.extend(byte);
            pieces.extend(field.map(|&field| (std::mem::take(&mut text), field)));
            format = &rest[len..];
        }
        pieces.push((cat!(text, format, if line.has("z") { "\0" } else { "\n" }), ""));
        let digits = if line.has("abbrev") { line.integer("abbrev")? } else { Some(40) };
        let prefix = if line.has("full-name") { Vec::new() } else { g.prefix.clone() };
        Ok(Self { pieces, digits, prefix, nul: line.has("z") })
    }

    /// Prints the line for a path, after `tag`. The path of a tree ends in a slash.
    pub async fn show(&self, g: &mut Git, tag: &str, path: &[u8], item: Item, stage: usize) -> Result<()> {
        g.meter.admit(self.pieces.len().saturating_mul(4 * path.len()))?;
        let mut out = cat!(tag);
        for (text, field) in &self.pieces {
            put!(out, text);
            match *field {
                "" => {}
                "path" => {
                    let mut name = relative(path, &self.prefix);
                    name.truncate(name.len() - usize::from(item.mode == TREE && !name.ends_with(b"./")));
                    put!(out, if self.nul { name[..].into() } else { g.quote(&name) });
                }
                "objectmode" => put!(out, format!("{:06o}", item.mode)),
                "objecttype" => put!(out, item.kind()),
                "objectname" => put!(out, g.abbreviate(item.id, self.digits).await?),
                "stage" => put!(out, stage),
                "objectsize" | "objectsize:padded" => {
                    let size = if item.kind() == Kind::Blob {
                        g.blob(item.id).await?.len().to_string()
                    } else {
                        "-".into()
                    };
                    put!(out, format!("{size:>0$}", if *field == "objectsize" { 0 } else { 7 }));
                }
                _ => match (Box::pin(g.describe_endings(path, item)).await?, *field) {
                    ([staged, ..], "eolinfo:index") => put!(out, staged),
                    ([_, present, _], "eolinfo:worktree") => put!(out, present),
                    ([.., wanted], "eolattr") => put!(out, wanted),
                    ([staged, present, wanted], _) => {
                        put!(
                            out,
                            format!("i/{staged:5} w/{present:5} attr/"),
                            padded(wanted.as_bytes(), 17),
                            "\t"
                        )
                    }
                },
            }
        }
        Ok(g.p.write(&out).await?)
    }
}
