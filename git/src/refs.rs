//! References, loose and packed, and their logs.
//!
//! `gix-ref` is not used. Its store and its transactions read, lock and write through `std::fs`, and cannot be given
//! another filesystem. What it parses from bytes, a packed reference or a line of a log, takes a few lines here.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hermitsh_engines::git_files::packed_refs;
use hermitsh_kernel::path;

use crate::bytes::ancestors;
use crate::fail::Result;
use crate::repo::Git;
use crate::store::object::Person;
use crate::store::{Id, NULL, parse_id};

/// What a short name is tried between, in order.
const RULES: [(&str, &str); 6] = [
    ("", ""),
    ("refs/", ""),
    ("refs/tags/", ""),
    ("refs/heads/", ""),
    ("refs/remotes/", ""),
    ("refs/remotes/", "/HEAD"),
];

#[derive(Default)]
pub struct Cache {
    packed: Option<BTreeMap<Vec<u8>, Id>>,
    /// Where `HEAD` led when this run first looked, until the run itself changes a reference.
    head: Option<Resolved>,
}

/// Where a reference leads.
#[derive(Clone)]
pub struct Resolved {
    /// The last name in the chain: `HEAD` itself when that is detached.
    pub name: Vec<u8>,
    /// An unborn branch has none.
    pub id: Option<Id>,
}

impl Resolved {
    pub fn branch(&self) -> Option<&[u8]> {
        self.name.strip_prefix(b"refs/heads/")
    }
}

pub struct LogEntry {
    pub old: Id,
    pub new: Id,
    pub who: Person,
    pub message: Vec<u8>,
}

impl LogEntry {
    pub fn line(&self) -> Vec<u8> {
        let tab = if self.message.is_empty() { "" } else { "\t" };
        cat!(self.old, " ", self.new, " ", self.who.line(), tab, self.message, "\n")
    }
}

/// The directory, in the shared one, of the work tree that `worktrees/NAME/HEAD` or `main-worktree/HEAD` asks of.
fn split_work_tree(name: &[u8]) -> (Option<&[u8]>, &[u8]) {
    let linked = name.strip_prefix(b"worktrees/").and_then(|rest| rest.split_once_str("/"));
    match (linked, name.strip_prefix(b"main-worktree/")) {
        (Some((_, inner)), _) => (Some(&name[..name.len() - inner.len()]), inner),
        (_, Some(inner)) => (Some(b""), inner),
        _ => (None, name),
    }
}

/// Whether this may name a reference, and so is a safe path in the git directory.
pub fn is_valid(name: &[u8]) -> bool {
    let inner = split_work_tree(name).1;
    let is_root = inner.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    (is_root || inner.starts_with(b"refs/")) && gix_validate::reference::name_partial(name.as_bstr()).is_ok()
}

/// A name without `refs/heads/` or its like.
pub fn plain(name: &[u8]) -> &[u8] {
    ["refs/heads/", "refs/tags/", "refs/remotes/"]
        .iter()
        .find_map(|start| name.strip_prefix(start.as_bytes()))
        .unwrap_or(name)
}

impl Git {
    /// The file of a reference, or with the `lead` `logs/` that of its log.
    pub fn ref_file(&self, lead: &str, name: &[u8]) -> Vec<u8> {
        match split_work_tree(name) {
            (Some(dir), inner) => cat!(self.common, "/", dir, lead, inner),
            _ => self.path(cat!(lead, name)),
        }
    }

    /// The references that have a log.
    pub async fn logged_refs(&mut self) -> Result<std::collections::BTreeSet<Vec<u8>>> {
        let (mut names, mut pending) = (std::collections::BTreeSet::new(), vec![Vec::new(), cat!("refs/")]);
        while let Some(dir) = pending.pop() {
            for entry in self.p.fs().read_dir(&self.ref_file("logs/", &dir)).await.unwrap_or_default() {
                let name = cat!(dir, entry.name);
                self.charge(name.len())?;
                match entry.metadata.is_dir() {
                    true => pending.extend((!dir.is_empty()).then(|| cat!(name, "/"))),
                    false => names.extend(is_valid(&name).then_some(name)),
                }
            }
        }
        Ok(names)
    }

    async fn packed_refs(&mut self) -> Result<&BTreeMap<Vec<u8>, Id>> {
        if self.refs.packed.is_none() {
            let text = self.read(&self.path("packed-refs")).await?.unwrap_or_default();
            let mut packed = Vec::new();
            for record in packed_refs(&text).filter(|record| !record.is_header()) {
                let line = record.line();
                let entry = record.reference().and_then(|(name, id)| Some((name.to_vec(), parse_id(id)?)));
                let entry = entry.ok_or_else(|| fatal!("unexpected line in .git/packed-refs: ", line))?;
                self.keep(line.len())?;
                packed.extend(is_valid(&entry.0).then_some(entry));
            }
            self.refs.packed = Some(packed.into_iter().collect());
        }
        Ok(self.refs.packed.get_or_insert_default())
    }

    /// Follows symbolic references from a full name.
    pub async fn resolve_ref(&mut self, name: &[u8]) -> Result<Resolved> {
        let mut name = name.to_vec();
        for _ in 0..5 {
            if !is_valid(&name) {
                break;
            }
            let Some(text) = self.read(&self.ref_file("", &name)).await? else {
                let id = Box::pin(self.packed_refs()).await?.get(&name).copied();
                return Ok(Resolved { name, id });
            };
            match text.strip_prefix(b"ref:") {
                Some(target) => name = target.trim_ascii().to_vec(),
                None => return Ok(Resolved { name, id: text.get(..40).and_then(parse_id) }),
            }
        }
        Ok(Resolved { name, id: None })
    }

    /// The reference that `name` itself leads to, if it is symbolic.
    pub async fn link_target(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let text = if is_valid(name) { self.read(&self.ref_file("", name)).await? } else { None };
        Ok(text.and_then(|text| Some(text.strip_prefix(b"ref:")?.trim_ascii().to_vec())))
    }

    pub async fn ref_id(&mut self, name: &[u8]) -> Result<Option<Id>> {
        Ok(self.resolve_ref(name).await?.id)
    }

    pub async fn head(&mut self) -> Result<Resolved> {
        let head = self.resolve_ref(b"HEAD").await?;
        self.refs.head.get_or_insert_with(|| head.clone());
        Ok(head)
    }

    pub async fn head_tree(&mut self) -> Result<Id> {
        let head = self.head().await?;
        self.tree_of(head.id).await
    }

    /// The full names that a short one may mean, the preferred one first.
    pub async fn expand_ref(&mut self, short: &[u8]) -> Result<Vec<(Vec<u8>, Id)>> {
        let mut found = Vec::new();
        for (before, after) in RULES {
            let name = cat!(before, short, after);
            found.extend(self.ref_id(&name).await?.map(|id| (name, id)));
        }
        Ok(found)
    }

    /// The shortest name that means only this reference.
    pub async fn shorten_ref(&mut self, name: &[u8]) -> Result<Vec<u8>> {
        for (before, after) in RULES[1..].iter().rev() {
            if let Some(short) =
                name.strip_prefix(before.as_bytes()).and_then(|rest| rest.strip_suffix(after.as_bytes()))
                && self.expand_ref(short).await?.iter().all(|found| found.0 == name)
            {
                return Ok(short.to_vec());
            }
        }
        Ok(name.to_vec())
    }

    /// The references under `dir`, which ends in a slash.
    pub async fn list_refs(&mut self, dir: &[u8]) -> Result<BTreeMap<Vec<u8>, Id>> {
        let packed =
            self.packed_refs().await?.range(dir.to_vec()..).take_while(|entry| entry.0.starts_with(dir));
        let mut all: BTreeMap<_, _> = packed.map(|(name, &id)| (name.clone(), id)).collect();
        self.charge(all.keys().map(|name| name.len() + 80).sum())?;
        let mut pending = vec![dir.to_vec()];
        while let Some(dir) = pending.pop() {
            for entry in self.p.fs().read_dir(&self.path(&dir)).await.unwrap_or_default() {
                let name = cat!(dir, entry.name);
                self.charge(name.len())?;
                if entry.metadata.is_dir() {
                    pending.push(cat!(name, "/"));
                } else if let Some(id) = self.ref_id(&name).await? {
                    all.insert(name, id);
                }
            }
        }
        Ok(all)
    }

    /// A reference's log, oldest first.
    pub async fn reflog(&mut self, name: &[u8]) -> Result<Vec<LogEntry>> {
        let text = self.read(&self.ref_file("logs/", name)).await?.unwrap_or_default();
        self.charge(text.len() * 3)?;
        let parse = |line: &[u8]| {
            let (head, message) = line.split_once_str("\t").unwrap_or((line, b""));
            let (old, new) = (parse_id(head.get(..40)?)?, parse_id(head.get(41..81)?)?);
            Some(LogEntry { old, new, who: Person::parse(head.get(82..)?), message: message.to_vec() })
        };
        Ok(text.lines().filter_map(parse).collect())
    }

    pub async fn log_ref(&mut self, name: &[u8], old: Option<Id>, new: Id, why: &[u8]) -> Result<()> {
        let file = self.ref_file("logs/", name);
        let is_usual = name == b"HEAD"
            || ["refs/heads/", "refs/remotes/", "refs/notes/"].iter().any(|dir| name.starts_with_str(dir));
        let is_wanted = is_usual && self.config.flag("core.logallrefupdates").unwrap_or(self.top.is_some())
            || self
                .config
                .get("core.logallrefupdates")
                .is_some_and(|when| when.eq_ignore_ascii_case(b"always"));
        if !(is_wanted || name == b"refs/stash" || self.exists(&file).await) {
            return Ok(());
        }
        let message =
            bstr::join(" ", why.split(|&byte| crate::bytes::is_space(byte)).filter(|word| !word.is_empty()));
        let entry =
            LogEntry { old: old.unwrap_or(NULL), new, who: self.identity("committer", false)?, message };
        self.append(&file, &entry.line()).await
    }

    /// Fails if a reference of this name cannot be written.
    pub async fn check_ref_is_free(&mut self, name: &[u8]) -> Result<()> {
        if !is_valid(name) {
            die!("refusing to update ref with bad name '", name, "'");
        }
        let mut clash = self.list_refs(&cat!(name, "/")).await?.into_keys().next();
        for above in ancestors(name) {
            clash = self.ref_id(above).await?.map(|_| above.to_vec()).or(clash);
        }
        if let Some(other) = clash {
            die!("cannot lock ref '", name, "': '", other, "' exists; cannot create '", name, "'");
        }
        self.check_unlocked(name).await
    }

    /// Fails if another git has locked a reference.
    pub async fn check_unlocked(&mut self, name: &[u8]) -> Result<()> {
        let lock = cat!(self.ref_file("", name), ".lock");
        if self.exists(&lock).await {
            die!("cannot lock ref '", name, "': Unable to create '", lock, "': File exists.");
        }
        Ok(())
    }

    /// Makes `name` itself hold `id`, and logs that for it and for HEAD if HEAD leads to it.
    pub async fn set_ref(&mut self, name: &[u8], id: Id, why: &[u8]) -> Result<()> {
        Box::pin(async {
            self.check_ref_is_free(name).await?;
            let old = self.resolve_ref(name).await?;
            // Someone else's commit since then would be dropped from the branch.
            if let Some(seen) = self.refs.head.take().filter(|seen| seen.name == name && seen.id != old.id) {
                let (is, expected) = (old.id.unwrap_or(NULL), seen.id.unwrap_or(NULL));
                die!("cannot lock ref 'HEAD': is at ", is, " but expected ", expected);
            }
            if old.id != Some(id) || old.name != name {
                // An empty directory may be left from references that were under this name.
                let _ = self.p.fs().rmdir(&self.ref_file("", name)).await;
                self.write(&self.ref_file("", name), &cat!(id, "\n"), 0o666).await?;
                self.log_ref(name, old.id, id, why).await?;
            }
            if name != b"HEAD" && self.head().await?.name == name {
                self.log_ref(b"HEAD", old.id, id, why).await?;
            }
            Ok(())
        })
        .await
    }

    /// Makes `name` lead to the reference `target`. It is logged if there is a reason.
    pub async fn link_ref(&mut self, name: &[u8], target: &[u8], why: Option<&[u8]>) -> Result<()> {
        self.check_ref_is_free(name).await?;
        self.refs.head = None;
        let old = self.ref_id(name).await?;
        self.write(&self.ref_file("", name), &cat!("ref: ", target, "\n"), 0o666).await?;
        match why.zip(self.ref_id(target).await?) {
            Some((why, new)) => self.log_ref(name, old, new, why).await,
            None => Ok(()),
        }
    }

    pub async fn delete_ref(&mut self, name: &[u8]) -> Result<()> {
        if !is_valid(name) {
            die!("refusing to update ref with bad name '", name, "'");
        }
        self.check_unlocked(name).await?;
        self.refs.head = None;
        if self.packed_refs().await?.contains_key(name) {
            let file = self.path("packed-refs");
            let mut kept = Vec::new();
            for record in packed_refs(&self.read(&file).await?.unwrap_or_default()) {
                if record.reference().is_none_or(|(other, _)| other != name) {
                    kept.extend_from_slice(record.text);
                }
            }
            self.write(&file, &kept, 0o666).await?;
            self.refs.packed = None;
        }
        for start in ["", "logs/"] {
            self.remove(&self.ref_file(start, name)).await?;
            for dir in ancestors(name).rev().filter(|dir| path::components(dir).count() > 2) {
                // This fails, as it should, for a directory that still has references.
                let _ = self.p.fs().rmdir(&self.path(cat!(start, dir))).await;
            }
        }
        Ok(())
    }
}
