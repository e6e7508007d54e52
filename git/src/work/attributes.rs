//! `.gitattributes`, and the conversion of line endings that it and `core.autocrlf` ask for.

use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_kernel::Fuel;

use super::ignore::{Pattern, levels};
use crate::fail::{Result, refuse_with};
use crate::repo::{Data, Git};
use crate::store::{Id, NULL};

#[derive(Clone, PartialEq)]
pub enum Attribute {
    Set,
    Unset,
    Value(Vec<u8>),
    Unspecified,
}

pub struct Rule {
    pattern: Pattern,
    assignments: Vec<(Vec<u8>, Attribute)>,
}

fn assignments(word: &[u8]) -> Vec<(Vec<u8>, Attribute)> {
    let one = |name: &[u8], value| vec![(name.to_vec(), value)];
    match (word, word.split_once_str("=")) {
        (b"binary", _) => ["diff", "merge", "text"].map(|name| (name.into(), Attribute::Unset)).into(),
        ([b'-', name @ ..], _) => one(name, Attribute::Unset),
        ([b'!', name @ ..], _) => one(name, Attribute::Unspecified),
        (_, Some((name, value))) => one(name, Attribute::Value(value.to_vec())),
        _ => one(word, Attribute::Set),
    }
}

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

impl Git {
    async fn load_attributes(&mut self, dir: &[u8]) -> Result<Arc<[Rule]>> {
        let global = self
            .config
            .get("core.attributesfile")
            .map_or(self.user_file("attributes"), |file| self.expand_home(file));
        let text = match dir {
            b"/info" => self.read(&self.path("info/attributes")).await?.unwrap_or_default(),
            b"/global" => self.read(&global).await?.unwrap_or_default(),
            _ => self.read_rules(&cat!(dir, ".gitattributes")).await?,
        };
        let mut rules = Vec::new();
        for line in text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).lines().map(<[u8]>::trim_ascii) {
            let (pattern, end) = match line.first() {
                None | Some(b'#' | b'!') => continue,
                Some(b'"') if let Ok((pattern, end)) = gix_quote::ansi_c::undo(line.as_bstr()) => {
                    (pattern.to_vec(), end)
                }
                _ => {
                    let end = line.find_byteset(b" \t").unwrap_or(line.len());
                    (line[..end].to_vec(), end)
                }
            };
            self.keep(line.len() * 64)?;
            let words = line[end..].split(|byte| b" \t".contains(byte)).filter(|word| !word.is_empty());
            let assignments = words.flat_map(assignments).collect();
            rules.push(Rule { pattern: Pattern::new(&pattern, false, &self.meter)?, assignments });
        }
        self.keep(dir.len())?;
        Ok(self.work.attributes.entry(dir.to_vec()).or_insert(rules.into()).clone())
    }

    pub async fn attribute(&mut self, path: &[u8], name: &str) -> Result<Attribute> {
        if self.dir.is_empty() {
            return Ok(Attribute::Unspecified);
        }
        for dir in [&b"/info"[..]].into_iter().chain(levels(path).rev()).chain([&b"/global"[..]]) {
            let rules = match self.work.attributes.get(dir) {
                Some(rules) => rules.clone(),
                None => Box::pin(self.load_attributes(dir)).await?,
            };
            for rule in rules.iter().rev() {
                self.meter.spend(1 + rule.assignments.len() / 8)?;
                if let Some((_, value)) =
                    rule.assignments.iter().rfind(|assigned| assigned.0 == name.as_bytes())
                    && rule.pattern.matches(path.strip_prefix(dir).unwrap_or(path), false, &self.meter)?
                {
                    return Ok(value.clone());
                }
            }
        }
        Ok(Attribute::Unspecified)
    }

    async fn endings(&mut self, path: &[u8]) -> Result<Option<Endings>> {
        let (text, eol) = (self.attribute(path, "text").await?, self.attribute(path, "eol").await?);
        let automatic = match self.config.get("core.autocrlf") {
            Some(b"input") => Some(false),
            _ => self.config.flag("core.autocrlf").filter(|&on| on),
        };
        let auto = text == Attribute::Value(cat!("auto"));
        Ok(match (text, eol) {
            (Attribute::Unset, _) => None,
            (_, Attribute::Value(eol)) => Some(Endings { auto, crlf: eol == b"crlf" }),
            (Attribute::Unspecified, _) => automatic.map(|crlf| Endings { auto: true, crlf }),
            _ => Some(Endings {
                auto,
                crlf: automatic.unwrap_or(self.config.get("core.eol") == Some(b"crlf")),
            }),
        })
    }

    /// The conversion of a path that git would make and we do not.
    async fn filter_of(&mut self, path: &[u8]) -> Result<Option<String>> {
        if let Attribute::Value(name) = self.attribute(path, "filter").await?
            && ["clean", "smudge", "process"]
                .iter()
                .any(|role| self.config.get(cat!("filter.", name, ".", role)).is_some())
        {
            return Ok(Some(format!("the filter '{}'", name.as_bstr())));
        }
        for name in ["ident", "working-tree-encoding"] {
            if matches!(self.attribute(path, name).await?, Attribute::Set | Attribute::Value(_)) {
                return Ok(Some(format!("the attribute '{name}'")));
            }
        }
        Ok(None)
    }

    /// Refuses to store a file that git would have passed through a program.
    pub async fn check_no_filter(&mut self, path: &[u8]) -> Result<()> {
        match self.filter_of(path).await? {
            Some(filter) => {
                Err(refuse_with(format_args!("{filter} of {}", path.as_bstr()), "filters are never run"))
            }
            None => Ok(()),
        }
    }

    /// Converts a file for the repository, where the index has the blob `old`.
    pub async fn clean(&mut self, path: &[u8], bytes: Data, old: Id, warn: bool) -> Result<Data> {
        self.filter_of(path).await?.inspect(|filter| self.inexact(format_args!("{filter} was not applied")));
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
        if self.config.flag("core.safecrlf").is_none() && self.endings(path).await?.is_some() {
            self.contents(path, crate::store::tree::FILE, old, true).await?;
        }
        Ok(())
    }

    /// Converts a blob for the work tree.
    pub async fn smudge(&mut self, path: &[u8], bytes: Data) -> Result<Data> {
        self.filter_of(path).await?.inspect(|filter| self.inexact(format_args!("{filter} was not applied")));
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
