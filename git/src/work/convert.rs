//! The conversions between a file and its blob that we make: of its encoding, its line endings and `$Id$`.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use super::attributes::Attribute;
use super::encoding::{Encoding, Flaw};
use super::filter::Direction;
use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::tree::Item;
use crate::store::{Id, Kind, NULL};

/// How a text file's lines end.
struct Endings {
    /// Only if it looks like text.
    auto: bool,
    /// In the work tree. The repository always has LF.
    crlf: bool,
}

fn looks_binary(bytes: &[u8]) -> bool {
    let is_odd = |&&byte: &&u8| byte == 127 || byte < 32 && !b"\x08\t\n\x0c\r\x1b".contains(&byte);
    let odd = bytes.strip_suffix(b"\x1a").unwrap_or(bytes).iter().filter(is_odd).count();
    let (returns, feeds) = (bytes.find_iter("\r").count(), bytes.find_iter("\n").count());
    bytes.contains(&0)
        || returns > bytes.find_iter("\r\n").count()
        || (bytes.len() - odd - returns - feeds) >> 7 < odd
}

/// Puts `new` in place of each `$Id$` and `$Id: ... $`. If `spares_foreign`, one of several words stays.
fn replace_idents(mut text: &[u8], new: &[u8], spares_foreign: bool) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once_str("$Id") {
        let inner = rest.find_byte(b'$').map(|end| &rest[..end]).filter(|inner| match inner {
            [] => true,
            [b':', words @ ..] => {
                let is_foreign = matches!(words, [_, middle @ .., _] if middle.contains(&b' '));
                !(words.contains(&b'\n') || spares_foreign && is_foreign)
            }
            _ => false,
        });
        put!(out, before, if inner.is_some() { new } else { b"$Id" });
        text = &rest[inner.map_or(0, |inner| inner.len() + 1)..];
    }
    put!(out, text);
    out
}

impl Git {
    async fn endings(&mut self, path: &[u8]) -> Result<Option<Endings>> {
        let (mut text, eol) = (self.attribute(path, "text").await?, self.attribute(path, "eol").await?);
        if text == Attribute::Unspecified {
            // The older name of the same attribute.
            text = self.attribute(path, "crlf").await?;
        }
        let automatic = match self.config.get("core.autocrlf") {
            Some(b"input") => Some(false),
            _ => self.config.flag("core.autocrlf").filter(|&on| on),
        };
        let auto = text == Attribute::Value(cat!("auto"));
        Ok(match (text, eol) {
            (Attribute::Unset, _) => None,
            (_, Attribute::Value(eol)) => Some(Endings { auto, crlf: eol == b"crlf" }),
            (Attribute::Value(text), _) if text == b"input" => Some(Endings { auto, crlf: false }),
            (Attribute::Unspecified, _) => automatic.map(|crlf| Endings { auto: true, crlf }),
            _ => Some(Endings {
                auto,
                crlf: automatic.unwrap_or(
                    self.config.get("core.eol").is_some_and(|eol| eol.eq_ignore_ascii_case(b"crlf")),
                ),
            }),
        })
    }

    /// How lines end in a blob and in the file at its path, and what the attributes ask for, as `ls-files --eol` says.
    pub async fn describe_endings(&mut self, path: &[u8], item: Item) -> Result<[String; 3]> {
        let describe = |bytes: &[u8]| match (bytes.find_iter("\r\n").count(), bytes.find_iter("\n").count()) {
            _ if looks_binary(bytes) => "-text",
            (_, 0) => "none",
            (0, _) => "lf",
            (pairs, feeds) => ["mixed", "crlf"][usize::from(pairs == feeds)],
        };
        let staged = if item.is_file() { describe(&self.blob(item.id).await?) } else { "" };
        let is_file = self.file_at(path).await?.is_some_and(|found| found.is_file());
        let present = if is_file {
            self.try_read(&cat!("./", path)).await.map_or("", |bytes| describe(&bytes))
        } else {
            ""
        };
        let wanted = match (self.attribute(path, "text").await?, self.attribute(path, "eol").await?) {
            (Attribute::Unset, _) => "-text".into(),
            (text, eol) => {
                let kind = if text == Attribute::Value(cat!("auto")) { "text=auto" } else { "text" };
                match eol {
                    Attribute::Value(eol) => format!("{kind} eol={}", eol.as_bstr()),
                    _ if text == Attribute::Unspecified => String::new(),
                    _ => kind.into(),
                }
            }
        };
        Ok([staged.into(), present.into(), wanted])
    }

    /// The encoding of a file and its name, unless there is nothing to convert.
    async fn encoding(&mut self, path: &[u8], bytes: &[u8]) -> Result<Option<(Encoding, Vec<u8>)>> {
        let Attribute::Value(name) = self.attribute(path, "working-tree-encoding").await? else {
            return Ok(None);
        };
        let Some(encoding) =
            Encoding::named(&name).filter(|&found| found != Encoding::Utf8 && !bytes.is_empty())
        else {
            return Ok(None);
        };
        self.meter.admit(bytes.len().saturating_mul(4))?;
        self.p.work(bytes.len() / 8).await;
        Ok(Some((encoding, name)))
    }

    async fn decode(&mut self, path: &[u8], bytes: Data, is_stored: bool) -> Result<Data> {
        let Some((encoding, name)) = self.encoding(path, &bytes).await? else { return Ok(bytes) };
        let about_mark = |rule| cat!("BOM is ", rule, " in '", path, "' if encoded as ", name);
        let (hint, complaint) = match encoding.decode(&bytes) {
            Ok(text) => return Data::new(text, &self.meter),
            Err(_) if !is_stored => return Ok(bytes),
            Err(Flaw::Invalid) => (None, cat!("failed to encode '", path, "' from ", name, " to UTF-8")),
            Err(Flaw::HasMark(bits)) => (
                Some(format!("contains a byte order mark (BOM). Please use UTF-{bits}")),
                about_mark("prohibited"),
            ),
            Err(Flaw::LacksMark(bits)) => {
                let names = format!("UTF-{bits}BE or UTF-{bits}LE (depending on the byte order)");
                (
                    Some(format!("is missing a byte order mark (BOM). Please use {names}")),
                    about_mark("required"),
                )
            }
        };
        if let Some(hint) = hint {
            tell!(self, "hint: The file '", path, "' ", hint, " as working-tree-encoding.");
        }
        die!(complaint)
    }

    async fn encode(&mut self, path: &[u8], bytes: Data) -> Result<Data> {
        let Some((encoding, name)) = self.encoding(path, &bytes).await? else { return Ok(bytes) };
        let Some(encoded) = encoding.encode(&bytes) else {
            tell!(self, "error: failed to encode '", path, "' from UTF-8 to ", name);
            return Ok(bytes);
        };
        Data::new(encoded, &self.meter)
    }

    /// Converts a file for the repository, where the index has the blob `old`.
    ///
    /// If it `is_stored`, and not just compared, doubtful line endings get a warning and a bad encoding is fatal.
    pub async fn clean(&mut self, path: &[u8], bytes: Data, old: Id, is_stored: bool) -> Result<Data> {
        let bytes = self.decode(path, bytes, is_stored).await?;
        let bytes = self.clean_endings(path, bytes, old, is_stored).await?;
        if self.attribute(path, "ident").await? != Attribute::Set {
            return Ok(bytes);
        }
        self.meter.admit(bytes.len())?;
        self.p.work(bytes.len() / 16).await;
        Data::new(replace_idents(&bytes, b"$Id$", false), &self.meter)
    }

    /// Converts a blob for the work tree.
    pub async fn smudge(&mut self, path: &[u8], mut bytes: Data) -> Result<Data> {
        if self.attribute(path, "ident").await? == Attribute::Set {
            let ident = cat!("$Id: ", self.hash(Kind::Blob, &bytes)?, " $");
            let added = bytes.find_iter("$Id").count().saturating_mul(ident.len());
            self.meter.admit(bytes.len().saturating_add(added).saturating_mul(2))?;
            bytes = Data::new(replace_idents(&bytes, &ident, true), &self.meter)?;
        }
        let bytes = self.smudge_endings(path, bytes).await?;
        self.encode(path, bytes).await
    }

    async fn clean_endings(&mut self, path: &[u8], bytes: Data, old: Id, warn: bool) -> Result<Data> {
        let Some(Endings { auto, crlf }) = self.endings(path).await? else { return Ok(bytes) };
        self.p.work(bytes.len() / 16).await;
        let pairs = bytes.find_iter("\r\n").count();
        if auto && (pairs > 0 || crlf) && looks_binary(&bytes) {
            return Ok(bytes);
        }
        // A file that was committed with CRLF keeps it.
        if auto
            && pairs > 0
            && old != NULL
            && self.try_object(old).await?.is_some_and(|(_, old)| old.contains_str("\r\n"))
        {
            return Ok(bytes);
        }
        let is_altered = if crlf { bytes.find_iter("\n").count() > pairs } else { pairs > 0 };
        let (from, to) = if crlf { ("LF", "CRLF") } else { ("CRLF", "LF") };
        match self.config.flag("core.safecrlf") {
            _ if !warn || !is_altered => {}
            Some(false) => {}
            Some(true) => die!(from, " would be replaced by ", to, " in ", path),
            None => tell!(
                self,
                "warning: in the working copy of '",
                path,
                "', ",
                from,
                " will be replaced by ",
                to,
                " the next time Git touches it"
            ),
        }
        self.meter.admit(bytes.len())?;
        if pairs == 0 { Ok(bytes) } else { Data::new(bytes.replace("\r\n", "\n"), &self.meter) }
    }

    /// Warns if a file's line endings would not come back from the repository as they are.
    pub async fn warn_of_endings(&mut self, path: &[u8], old: Id) -> Result<()> {
        if self.config.flag("core.safecrlf").is_none()
            && self.endings(path).await?.is_some()
            && self.filter_of(path, Direction::Clean).await?.is_none()
        {
            let raw = self.raw_contents(path).await?;
            let text = self.decode(path, raw, false).await?;
            self.clean_endings(path, text, old, true).await?;
        }
        Ok(())
    }

    async fn smudge_endings(&mut self, path: &[u8], bytes: Data) -> Result<Data> {
        match self.endings(path).await? {
            Some(Endings { auto, crlf: true })
                if !(auto && (bytes.contains(&b'\r') || looks_binary(&bytes))) =>
            {
                self.meter.admit(bytes.len().saturating_mul(5))?;
                self.p.work(bytes.len() / 16).await;
                Data::new(bytes.replace("\r\n", "\n").replace("\n", "\r\n"), &self.meter)
            }
            _ => Ok(bytes),
        }
    }
}
