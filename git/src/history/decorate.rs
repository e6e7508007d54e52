//! The names and notes that are shown beside a commit.

use std::collections::HashMap;

use bstr::ByteSlice;
use hermitsh_kernel::{Metering, path};

use crate::color::{RESET, painted};
use crate::fail::Result;
use crate::options::Line;
use crate::pattern::wildcard;
use crate::refs::{Resolved, plain};
use crate::repo::{Data, Git};
use crate::store::tree::TREE;
use crate::store::{Id, Kind};

/// How the names that are shown by default begin, with the slot of `color.decorate` and the usual colour of each.
const KINDS: [(&str, &str, &str); 6] = [
    ("HEAD", "head", "bold cyan"),
    ("refs/heads/", "branch", "bold green"),
    ("refs/remotes/", "remotebranch", "bold red"),
    ("refs/tags/", "tag", "bold yellow"),
    ("refs/stash", "stash", "bold magenta"),
    ("refs/replace/", "grafted", "bold blue"),
];

/// The options of `%(decorate)`, with their usual values.
pub const PUNCTUATION: [(&str, &str); 5] =
    [("prefix", " ("), ("suffix", ")"), ("separator", ", "), ("pointer", " -> "), ("tag", "tag: ")];

/// A value for each of [`PUNCTUATION`].
pub type Punctuation = [Vec<u8>; 5];

pub fn usual_punctuation() -> Punctuation {
    PUNCTUATION.map(|(_, usual)| cat!(usual))
}

pub struct Decorations {
    pub names: HashMap<Id, Vec<Vec<u8>>>,
    head: Resolved,
}

/// The full name of a reference that holds notes.
pub fn notes_ref(typed: &[u8]) -> Vec<u8> {
    let bare = typed.strip_prefix(b"refs/notes/").or(typed.strip_prefix(b"notes/"));
    cat!("refs/notes/", bare.unwrap_or(typed))
}

impl Git {
    /// Whether one of the patterns is a wildcard that matches a name, or names it or a directory above it.
    fn any_covers(&self, patterns: &[&[u8]], name: &[u8]) -> Result<bool> {
        for &typed in patterns {
            let is_whole = typed.starts_with(b"refs/") || typed == b"HEAD";
            let pattern = cat!(if is_whole { "" } else { "refs/" }, typed);
            if path::strip(name, &pattern).is_some()
                || wildcard(&pattern, false, &self.meter)?.matches(name, &self.meter)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Finds the names of commits, as the settings and the options of a `line` of `git log` choose them.
    pub async fn load_decorations(&mut self, line: Option<&Line>) -> Result<&Decorations> {
        let options = line.map_or(&[][..], |line| &line.options);
        let cleared = options.iter().rposition(|given| given.key == "clear-decorations");
        let [wanted, unwanted] = ["decorate-refs", "decorate-refs-exclude"].map(|key| {
            let kept = options[cleared.unwrap_or(0)..].iter();
            Vec::from_iter(kept.filter(|given| given.key == key).map(|given| given.bytes()))
        });
        let (mut names, head) = (HashMap::<Id, Vec<Vec<u8>>>::new(), self.head().await?);
        let refs = self.list_refs(b"refs/").await?;
        for (name, id) in refs.into_iter().chain(head.id.map(|id| (cat!("HEAD"), id))).rev() {
            let hidden =
                Vec::from_iter(self.config.all("log.excludedecoration").filter_map(|it| it.value.as_deref()));
            let is_usual = cleared.is_some()
                || self.config.get("log.initialdecorationset") == Some(b"all")
                || !hidden.is_empty()
                || !unwanted.is_empty()
                || KINDS.iter().any(|kind| name.starts_with(kind.0.as_bytes()));
            let is_wanted = match wanted.is_empty() {
                true => is_usual && !self.any_covers(&hidden, &name)?,
                false => self.any_covers(&wanted, &name)?,
            };
            if !is_wanted || self.any_covers(&unwanted, &name)? {
                continue;
            }
            self.keep(name.len())?;
            let target = match name.strip_prefix(b"refs/replace/").and_then(crate::store::parse_id) {
                Some(old) if self.replacement(old).await? == old => continue,
                Some(old) => Some(old),
                None if name.starts_with(b"refs/tags/") => self.peel(id, None).await?,
                None => None,
            };
            names.entry(target.unwrap_or(id)).or_default().push(name);
        }
        Ok(self.history.decorations.insert(Decorations { names, head }))
    }

    /// ` (HEAD -> main, tag: v1)`, or nothing.
    pub async fn decoration(
        &mut self,
        id: Id,
        full: bool,
        marks: &Punctuation,
        colored: bool,
    ) -> Result<Vec<u8>> {
        if self.history.decorations.is_none() {
            Box::pin(self.load_decorations(None)).await?;
        }
        let is_grafted = self.grafted_parents(id).await?.is_some();
        let Some(Decorations { names, head }) = &self.history.decorations else { return Ok(Vec::new()) };
        let ([prefix, suffix, separator, pointer, tag], names) =
            (marks, names.get(&id).map_or(&[][..], |it| it));
        let frame = if colored { self.color("diff", "commit", "yellow")? } else { String::new() };
        let paint =
            |color: &str, text: &[u8]| if text.is_empty() { Vec::new() } else { painted(color, text) };
        let color_of = |name: &[u8]| match KINDS.iter().find(|kind| name.starts_with(kind.0.as_bytes())) {
            _ if !colored => Ok(String::new()),
            Some((_, slot, usual)) => self.color("decorate", slot, usual),
            None => Ok(RESET.into()),
        };
        let is_joined =
            head.branch().is_some() && names.contains(&cat!("HEAD")) && names.contains(&head.name);
        let mut parts = Vec::new();
        if is_grafted {
            parts.push(paint(&color_of(b"refs/replace/")?, b"grafted"));
        }
        let shown = |name: &[u8]| {
            let color = color_of(name)?;
            let text = if name.starts_with(b"refs/replace/") {
                b"replaced"
            } else if full {
                name
            } else {
                plain(name)
            };
            Ok::<_, crate::fail::Fail>(cat!(
                paint(&color, if name.starts_with(b"refs/tags/") { tag } else { b"" }),
                paint(&color, text)
            ))
        };
        for name in names.iter().filter(|&name| !is_joined || *name != head.name) {
            let leads = is_joined && name == b"HEAD";
            parts.push(cat!(
                shown(name)?,
                if leads { cat!(paint(&frame, pointer), shown(&head.name)?) } else { Vec::new() }
            ));
        }
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        self.meter.admit(parts.len().saturating_mul(separator.len()))?;
        Ok(cat!(paint(&frame, prefix), bstr::join(paint(&frame, separator), parts), paint(&frame, suffix)))
    }

    /// The reference that notes are kept under unless another is named.
    pub fn usual_notes_ref(&self) -> Vec<u8> {
        self.env("GIT_NOTES_REF")
            .or(self.config.get("core.notesref"))
            .unwrap_or(b"refs/notes/commits")
            .to_vec()
    }

    /// The names and trees of the notes that are `named` by patterns, and if `usual` of those that the settings name.
    pub async fn notes_trees(&mut self, usual: bool, named: Vec<Vec<u8>>) -> Result<Vec<(Vec<u8>, Id)>> {
        let mut patterns = Vec::from_iter(usual.then(|| self.usual_notes_ref()));
        match self.env("GIT_NOTES_DISPLAY_REF") {
            _ if !usual => {}
            Some(list) => patterns.extend(list.split_str(":").map(<[u8]>::to_vec)),
            None => patterns.extend(self.config.all("notes.displayref").filter_map(|it| it.value.clone())),
        }
        let mut trees = Vec::<(Vec<u8>, Id)>::new();
        for pattern in patterns.into_iter().chain(named) {
            let glob = wildcard(&pattern, false, &self.meter)?;
            let dir = if pattern.starts_with(b"refs/notes/") { "refs/notes/" } else { "refs/" };
            for (name, id) in self.list_refs(dir.as_bytes()).await? {
                if glob.matches(&name, &self.meter)? && trees.iter().all(|known| known.0 != name) {
                    trees.extend(self.peel(id, Some(Kind::Tree)).await?.map(|tree| (name, tree)));
                }
            }
        }
        Ok(trees)
    }

    /// The path and the blob of an object's note in a tree of notes.
    pub async fn find_note(&mut self, mut tree: Id, id: Id) -> Result<Option<(Vec<u8>, Id)>> {
        let (hex, mut dir) = (cat!(id), Vec::new());
        for level in (0..hex.len()).step_by(2) {
            if let Some(item) = self.item_at(tree, &hex[level..]).await?.filter(|item| item.is_file()) {
                return Ok(Some((cat!(dir, hex[level..]), item.id)));
            }
            let name = &hex[level..level + 2];
            let Some(inner) = self.item_at(tree, name).await?.filter(|item| item.mode == TREE) else { break };
            (tree, dir) = (inner.id, cat!(dir, name, "/"));
        }
        Ok(None)
    }

    /// The text of an object's note. Any blob can be made a note, so one that may not be read is refused.
    pub async fn note(&mut self, tree: Id, id: Id) -> Result<Option<Data>> {
        let Some((_, blob)) = self.find_note(tree, id).await? else { return Ok(None) };
        let text = self.blob(blob).await?;
        self.check_readable(&cat!(blob), blob, &text).await.map(|()| Some(text))
    }
}
