//! `.gitattributes`, and the other files that give paths attributes.
//!
//! gix-attributes is not used: it matches with gix-glob, which backtracks and cannot be metered, and its parser, which
//! would save a few lines, does not give git's warnings and brings gix-glob and gix-fs with it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bstr::ByteSlice;
use hermitsh_engines::git_files::Pattern;
use hermitsh_kernel::Metering;

use super::ignore::levels;
use super::index::Index;
use crate::bytes::split_name;
use crate::fail::Result;
use crate::repo::{Data, Git};
use crate::store::tree::{Files, Item};
use crate::store::{Id, Kind};

const FILE_NAME: &[u8] = b".gitattributes";
const LONGEST_LINE: usize = 2048;
const BUILT_IN: &[u8] = b"[attr]binary -diff -merge -text";

#[derive(Clone, PartialEq)]
pub enum Attribute {
    Set,
    Unset,
    Value(Vec<u8>),
    Unspecified,
}

type Assignments = Vec<(Vec<u8>, Attribute)>;
/// All that one path has, by name.
type Attributes = HashMap<Vec<u8>, Attribute>;

/// One file of attributes.
#[derive(Default)]
struct Rules {
    patterns: Vec<(Pattern, Assignments)>,
    macros: HashMap<Vec<u8>, Assignments>,
    /// Every attribute that it mentions, in order.
    names: Vec<Vec<u8>>,
}

/// Each map is by directory: empty for the top, else with a final slash.
#[derive(Default)]
pub struct Cache {
    /// The files outside the work tree are under names that start with a slash.
    rules: HashMap<Vec<u8>, Arc<Rules>>,
    /// The index's files, which count where the work tree has none.
    staged: HashMap<Vec<u8>, Item>,
    /// The files that a checkout goes by, in place of the work tree's.
    expected: HashMap<Vec<u8>, Item>,
    /// The path that was last asked about, and all its attributes.
    recent: Option<(Vec<u8>, Attributes)>,
}

pub fn is_valid_name(name: &[u8]) -> bool {
    !matches!(name, [] | [b'-', ..])
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte))
}

fn assignment(word: &[u8]) -> (Vec<u8>, Attribute) {
    match (word, word.split_once_str("=")) {
        ([b'-', name @ ..], _) => (name.to_vec(), Attribute::Unset),
        ([b'!', name @ ..], _) => (name.to_vec(), Attribute::Unspecified),
        (_, Some((name, value))) => (name.to_vec(), Attribute::Value(value.to_vec())),
        _ => (word.to_vec(), Attribute::Set),
    }
}

/// The files of attributes among these, by directory.
fn attribute_files<'a>(files: impl Iterator<Item = (&'a Vec<u8>, Item)>) -> HashMap<Vec<u8>, Item> {
    let named = files.filter(|(path, _)| path.ends_with(FILE_NAME) && split_name(path).1 == FILE_NAME);
    named.map(|(path, item)| (split_name(path).0.to_vec(), item)).collect()
}

impl Git {
    pub(super) fn note_staged_attributes(&mut self, index: &Index) {
        let cache = &mut self.work.attributes;
        let staged = attribute_files(index.entries.iter().map(|(path, entry)| (path, entry.item)));
        if staged != cache.staged {
            *cache = Cache { staged, ..Cache::default() };
        }
    }

    /// Gives paths the attributes that they will have once these files are written or removed.
    ///
    /// With `prefers_index`, the index's other files of attributes come before the work tree's.
    pub fn expect_attributes(&mut self, files: &Files, prefers_index: bool) {
        let cache = &mut self.work.attributes;
        let mut expected = if prefers_index { cache.staged.clone() } else { HashMap::new() };
        expected.extend(attribute_files(files.iter().map(|(path, &item)| (path, item))));
        *cache = Cache { expected, staged: std::mem::take(&mut cache.staged), ..Cache::default() };
    }

    /// The tree whose files of attributes count in place of the work tree's, if the user has named one.
    async fn attribute_source(&mut self) -> Result<Option<Id>> {
        let (given, set) = (
            self.env("GIT_ATTR_SOURCE").map(<[u8]>::to_vec),
            self.config.get("attr.tree").map(<[u8]>::to_vec),
        );
        let Some(name) = given.as_ref().or(set.as_ref()) else { return Ok(None) };
        match self.resolve_as(name, Kind::Tree).await? {
            None if given.is_some() => die!("bad --attr-source or GIT_ATTR_SOURCE"),
            tree => Ok(tree),
        }
    }

    async fn attributes_text(&mut self, dir: &[u8]) -> Result<Data> {
        let file = match dir {
            b"/built-in" => return Data::new(BUILT_IN.to_vec(), &self.meter),
            b"/info" => self.path("info/attributes"),
            b"/system" if self.env("GIT_ATTR_NOSYSTEM").is_some() => return Ok(Data::default()),
            b"/system" => cat!("/etc/gitattributes"),
            _ if dir != b"/global"
                && let Some(tree) = self.attribute_source().await? =>
            {
                let item = self.item_at(tree, &cat!(dir, FILE_NAME)).await?.filter(|item| item.is_file());
                return if let Some(item) = item { self.blob(item.id).await } else { Ok(Data::default()) };
            }
            b"/global" => self.configured_file("core.attributesfile", "attributes").await,
            _ => {
                let (cache, file) = (&self.work.attributes, cat!(dir, FILE_NAME));
                let item = match (cache.expected.get(dir), cache.staged.get(dir)) {
                    (Some(&item), _) => item,
                    (_, item) if self.work.takes_staged_attributes => item.copied().unwrap_or(Item::ABSENT),
                    (_, Some(&item)) if !self.exists(&file).await => item,
                    _ => return self.read_rules(&file).await,
                };
                return if item.is_file() { self.blob(item.id).await } else { Ok(Data::default()) };
            }
        };
        Ok(self.read(&file).await?.unwrap_or_default())
    }

    async fn load_attributes(&mut self, dir: &[u8]) -> Result<Arc<Rules>> {
        let (text, mut rules) = (self.attributes_text(dir).await?, Rules::default());
        let (lines, mut warnings) = (text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).lines(), Vec::new());
        let file = if dir == b"/info" {
            self.shown_path(&self.path("info/attributes"))
        } else {
            cat!(dir, FILE_NAME)
        };
        for (number, line) in (1_usize..).zip(lines.map(<[u8]>::trim_ascii)) {
            let (pattern, end) = match line.first() {
                None | Some(b'#') => continue,
                _ if line.len() >= LONGEST_LINE => {
                    put!(warnings, "warning: ignoring overly long attributes line ", number, "\n");
                    continue;
                }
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
            let assignments: Assignments = words.map(assignment).collect();
            if let Some((name, _)) =
                assignments.iter().find(|(name, _)| !is_valid_name(name) || name.starts_with(b"builtin_"))
            {
                put!(warnings, name, " is not a valid attribute name: ", file, ":", number, "\n");
                continue;
            } else if pattern.starts_with(b"!") {
                put!(warnings, "warning: Negative patterns are ignored in git attributes\n");
                put!(warnings, "Use '\\!' for literal leading exclamation.\n");
                continue;
            }
            let defined = pattern.strip_prefix(b"[attr]").into_iter();
            rules
                .names
                .extend(defined.chain(assignments.iter().map(|(name, _)| &name[..])).map(<[u8]>::to_vec));
            match pattern.strip_prefix(b"[attr]").filter(|name| !name.is_empty()) {
                // Git takes no macro from a subdirectory.
                Some(_) if dir.ends_with(b"/") => {
                    put!(warnings, line, " not allowed: ", file, ":", number, "\n")
                }
                Some(name) => drop(rules.macros.insert(name.to_vec(), assignments)),
                None => rules
                    .patterns
                    .push((Pattern::new(&pattern, self.ignores_case(), &self.meter)?, assignments)),
            }
        }
        if !warnings.is_empty() {
            self.p.write_stderr(&warnings).await;
        }
        self.keep(dir.len())?;
        Ok(self.work.attributes.rules.entry(dir.to_vec()).or_insert(rules.into()).clone())
    }

    async fn all_attributes(&mut self, path: &[u8]) -> Result<Attributes> {
        let mut files = Vec::new();
        for dir in [&b"/info"[..]].into_iter().chain(levels(path).rev()).chain([
            &b"/global"[..],
            b"/system",
            b"/built-in",
        ]) {
            let rules = match self.work.attributes.rules.get(dir) {
                Some(rules) => rules.clone(),
                None => Box::pin(self.load_attributes(dir)).await?,
            };
            files.push((path.strip_prefix(dir).unwrap_or(path), rules));
        }
        // Assignments are taken from the strongest to the weakest, and the first for a name decides.
        let mut found = HashMap::new();
        for (inner, rules) in &files {
            for (pattern, assignments) in rules.patterns.iter().rev() {
                if !pattern.matches(
                    inner.strip_suffix(b"/").unwrap_or(inner),
                    inner.ends_with(b"/"),
                    &self.meter,
                )? {
                    continue;
                }
                let mut pending = Vec::from_iter(assignments);
                while let Some((name, value)) = pending.pop() {
                    self.meter.spend(1)?;
                    if !found.contains_key(name) {
                        found.insert(name.clone(), value.clone());
                        let body = files.iter().find_map(|(_, rules)| rules.macros.get(name));
                        pending.extend(body.filter(|_| *value == Attribute::Set).into_iter().flatten());
                    }
                }
            }
        }
        Ok(found)
    }

    /// The attributes that the files for a path mention, in the order in which git meets them.
    pub async fn attribute_names(&mut self, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.all_attributes(path).await?;
        let dirs = [&b"/built-in"[..], b"/system", b"/global", b"", b"/info"]
            .into_iter()
            .chain(levels(path).skip(1));
        let (files, mut seen) = (dirs.filter_map(|dir| self.work.attributes.rules.get(dir)), HashSet::new());
        Ok(files.flat_map(|rules| &rules.names).filter(|&name| seen.insert(name)).cloned().collect())
    }

    pub async fn attribute(&mut self, path: &[u8], name: &str) -> Result<Attribute> {
        if !self.dir.is_empty() && self.work.attributes.recent.as_ref().is_none_or(|recent| recent.0 != path)
        {
            self.work.attributes.recent = Some((path.to_vec(), Box::pin(self.all_attributes(path)).await?));
        }
        let found = self.work.attributes.recent.as_ref().and_then(|recent| recent.1.get(name.as_bytes()));
        Ok(found.cloned().unwrap_or(Attribute::Unspecified))
    }
}
