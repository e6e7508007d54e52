//! Names of objects: `HEAD~2`, `main@{1}`, `v1^{tree}`, `HEAD:file` and the rest.

use bstr::ByteSlice;
use hermitsh_engines::regex::Syntax;
use hermitsh_kernel::BoxFuture;

use super::walk::{Rules, Walk};
use crate::bytes::number;
use crate::fail::{Fail, Result};
use crate::pattern::compile;
use crate::repo::Git;
use crate::store::{Id, Kind, NULL, parse_id};

const USE_DASHES: &str =
    "Use '--' to separate paths from revisions, like this:\n'git <command> [<revision>...] -- [<file>...]'";

/// The first of `signs` that is not inside braces.
fn find_outside(text: &[u8], signs: &[u8]) -> Option<usize> {
    let mut depth = 0_usize;
    text.iter().position(|byte| {
        depth = if *byte == b'{' { depth + 1 } else { depth.saturating_sub(usize::from(*byte == b'}')) };
        depth == 0 && signs.contains(byte)
    })
}

/// The revision and the path of `REV:path`.
pub fn split_path(text: &[u8]) -> Option<(&[u8], &[u8])> {
    find_outside(text, b":").map(|colon| (&text[..colon], &text[colon + 1..]))
}

/// The name and selector of `name@{selector}`.
pub fn split_selector(text: &[u8]) -> Option<(&[u8], &[u8])> {
    text.strip_suffix(b"}")?.rsplit_once_str("@{")
}

impl Git {
    /// The branch or commit that was checked out `back` moves ago.
    async fn previous_checkout(&mut self, back: usize) -> Result<Option<Vec<u8>>> {
        let log = self.reflog(b"HEAD").await?;
        let mut moves = log.iter().rev().filter_map(|entry| {
            entry.message.strip_prefix(b"checkout: moving from ")?.split_once_str(" to ")
        });
        Ok(back.checked_sub(1).and_then(|skipped| moves.nth(skipped)).map(|(from, _)| from.to_vec()))
    }

    /// Our copy of the branch that `git push` would update from a branch.
    pub fn push_target(&self, branch: &[u8]) -> Result<Vec<u8>> {
        let (remote, full) =
            (self.remote(&self.usual_remote_name(Some(branch), true).0)?, cat!("refs/heads/", branch));
        let copy_of = |name: &[u8]| {
            let none = || {
                fatal!(
                    "push destination '",
                    name,
                    "' on remote '",
                    remote.name,
                    "' has no local tracking branch"
                )
            };
            remote.copy_of(name).ok_or_else(none)
        };
        let upstream = || {
            self.upstream(branch).ok_or_else(|| fatal!("no upstream configured for branch '", branch, "'"))
        };
        match self.config.get("push.default").unwrap_or(b"simple") {
            _ if !remote.push.is_empty() => match remote.push.iter().find_map(|spec| spec.forward(&full)) {
                Some(name) => copy_of(&name),
                None => die!("push refspecs for '", remote.name, "' do not include '", branch, "'"),
            },
            b"nothing" => die!("push has no destination (push.default is 'nothing')"),
            b"current" | b"matching" => copy_of(&full),
            b"upstream" | b"tracking" => upstream(),
            _ if upstream()? == copy_of(&full)? => upstream(),
            _ => die!("cannot resolve 'simple' push to a single destination"),
        }
    }

    /// Spells out `@`, `@{-1}` and `branch@{upstream}`. Anything else stays as it is.
    pub async fn expand_shorthand(&mut self, name: &[u8]) -> Result<Vec<u8>> {
        let Some((branch, selector)) = split_selector(name) else {
            return Ok(if name == b"@" { cat!("HEAD") } else { name.to_vec() });
        };
        if let (b"", Some(back)) = (branch, selector.strip_prefix(b"-").and_then(number)) {
            return Ok(self.previous_checkout(back).await?.unwrap_or(name.to_vec()));
        } else if !matches!(&selector.to_ascii_lowercase()[..], b"u" | b"upstream" | b"push") {
            return Ok(name.to_vec());
        }
        let earlier = split_selector(branch).and_then(|(_, back)| number(back.strip_prefix(b"-")?));
        let earlier = if let Some(back) = earlier { self.previous_checkout(back).await? } else { None };
        let (head, branch) = (self.head().await?, earlier.as_deref().unwrap_or(branch));
        let branch = if matches!(branch, b"" | b"@" | b"HEAD") { head.branch() } else { Some(branch) };
        let branch = branch.ok_or_else(|| fatal!("HEAD does not point to a branch"))?;
        if selector.eq_ignore_ascii_case(b"push") {
            let target = self.push_target(branch)?;
            return self.shorten_ref(&target).await;
        }
        match self.upstream(branch) {
            Some(upstream) => self.shorten_ref(&upstream).await,
            None if self.ref_id(&cat!("refs/heads/", branch)).await?.is_none() => {
                die!("no such branch: '", branch, "'")
            }
            None => die!("no upstream configured for branch '", branch, "'"),
        }
    }

    /// The full name of the reference that `name` means, before any link is followed.
    pub async fn full_ref_name(&mut self, name: &[u8]) -> Result<Option<Vec<u8>>> {
        let name = Box::pin(self.expand_shorthand(name)).await?;
        Ok(Box::pin(self.expand_ref(&name)).await?.into_iter().next().map(|found| found.0))
    }

    async fn logged_value(&mut self, name: &[u8], selector: &[u8]) -> Result<Option<Id>> {
        let full =
            if name.is_empty() { Some(self.head().await?.name) } else { self.full_ref_name(name).await? };
        let Some(full) = full else { return Ok(None) };
        let (log, shown) =
            (self.reflog(&full).await?, if name.is_empty() { crate::refs::plain(&full) } else { name });
        let Some(first) = log.first() else {
            return match self.exists(&self.ref_file("logs/", &full)).await {
                _ if selector == b"0" => self.ref_id(&full).await,
                true if !selector.starts_with(b"-") => die!("log for ", full, " is empty"),
                _ => Ok(None),
            };
        };
        if let Some(back) = number::<usize>(selector).filter(|&back| back < 100_000_000) {
            let oldest = (first.old != NULL).then_some(first.old);
            let found = log.iter().rev().map(|entry| entry.new).chain(oldest).nth(back);
            return found
                .map(Some)
                .ok_or_else(|| fatal!("log for '", shown, "' only has ", log.len(), " entries"));
        }
        let Some(moment) = self.parse_date(selector).filter(|_| !selector.starts_with(b"-")) else {
            return Ok(None);
        };
        if let Some(entry) = log.iter().rfind(|entry| entry.who.date.seconds <= moment.seconds) {
            return Ok(Some(entry.new));
        }
        let since = self.show_date(first.who.date, &crate::date::Style::named("rfc"))?;
        if !self.history.is_quiet {
            tell!(self, "warning: log for '", shown, "' only goes back to ", since);
        }
        Ok(Some(if first.old == NULL { first.new } else { first.old }))
    }

    async fn base_object(&mut self, name: &[u8], wants_commit: bool) -> Result<Option<Id>> {
        let name = &self.expand_shorthand(name).await?[..];
        if let Some(id) = parse_id(name) {
            return Ok(Some(id));
        } else if let Some((name, selector)) = split_selector(name) {
            return self.logged_value(name, selector).await;
        }
        let found = self.expand_ref(name).await?;
        if found.len() > 1
            && !self.history.is_quiet
            && self.config.flag("core.warnambiguousrefs") != Some(false)
        {
            tell!(self, "warning: refname '", name, "' is ambiguous.");
        }
        let digits = name.rsplit_once_str("-g").map_or(name, |described| described.1);
        if !found.is_empty() || digits.len() < 4 {
            return Ok(found.first().map(|found| found.1));
        }
        let (all, mut commits) = (self.objects_named(digits).await?, Vec::new());
        for &id in if all.len() > 1 && wants_commit { &all[..] } else { &[] } {
            commits.extend(self.peel(id, Some(Kind::Commit)).await?.map(|_| id));
        }
        match (&all[..], &commits[..]) {
            ([id], _) | (_, [id]) => return Ok(Some(*id)),
            ([], _) => {}
            _ => tell!(self, "error: short object ID ", digits, " is ambiguous"),
        }
        Ok(None)
    }

    /// The newest commit from these on whose message matches.
    async fn search_messages(&mut self, tips: Vec<Id>, pattern: &[u8]) -> Result<Option<Id>> {
        let (pattern, wanted) = match pattern {
            [b'!', b'-', rest @ ..] => (rest, false),
            [b'!', b'!', ..] => (&pattern[1..], true),
            [b'!', ..] => return Ok(None),
            _ => (pattern, true),
        };
        let regex = compile(
            pattern,
            &hermitsh_engines::regex::Options::new(Syntax::Extended),
            "invalid regex",
            &self.meter,
        )?;
        let mut starts = Vec::new();
        for tip in tips {
            starts.extend(self.peel(tip, Some(Kind::Commit)).await?.map(|id| (id, false)));
        }
        let mut walk = Walk::new(self, &starts, Rules::default()).await?;
        while let Some(commit) = walk.next(self).await? {
            if regex.is_match(commit.message(), &self.meter)? == wanted {
                return Ok(Some(commit.id));
            }
        }
        Ok(None)
    }

    /// Takes the first of the steps in `rest`, such as `~2` or `^{tree}`.
    async fn step(&mut self, id: Id, rest: &mut &[u8]) -> Result<Option<Id>> {
        let len = find_outside(&rest[1..], b"^~").map_or(rest.len(), |next| next + 1);
        let step = rest.split_off(..len).unwrap_or_default();
        match step.strip_prefix(b"^{").and_then(|inner| inner.strip_suffix(b"}")) {
            Some(b"") => return self.peel(id, None).await,
            Some(b"object") => return Ok(self.has_object(id).await?.then_some(id)),
            Some([b'/', pattern @ ..]) => return Box::pin(self.search_messages(vec![id], pattern)).await,
            Some(kind) if let Ok(kind) = Kind::from_bytes(kind) => return self.peel(id, Some(kind)).await,
            _ => {}
        }
        let count = if len == 1 { Some(1) } else { number::<usize>(&step[1..]) };
        let (Some(count), Some(mut id)) = (count, self.peel(id, Some(Kind::Commit)).await?) else {
            return Ok(None);
        };
        let (hops, which) =
            if step[0] == b'~' { (count, 0) } else { (count.min(1), count.saturating_sub(1)) };
        for _ in 0..hops {
            let Some(&parent) = self.commit(id).await?.parents.get(which) else { return Ok(None) };
            id = parent;
        }
        Ok(Some(id))
    }

    async fn stepped(&mut self, text: &[u8], wants_commit: bool) -> Result<Option<Id>> {
        let (name, mut rest) = text.split_at(find_outside(text, b"^~").unwrap_or(text.len()));
        let mut found = self.base_object(name, wants_commit || !rest.is_empty()).await?;
        while let (Some(id), false) = (found, rest.is_empty()) {
            found = self.step(id, &mut rest).await?;
        }
        Ok(found)
    }

    /// The path of `REV:path`, which is from the top unless it starts with a dot.
    pub fn revision_path(&self, path: &[u8]) -> Result<Vec<u8>> {
        if path.starts_with(b"./") || path.starts_with(b"../") {
            if self.top.as_ref().is_none_or(|top| hermitsh_kernel::path::strip(&self.cwd, top).is_none()) {
                die!("relative path syntax can't be used outside working tree");
            }
            self.tree_path(path)
        } else {
            Ok(path.to_vec())
        }
    }

    async fn name_object(&mut self, text: &[u8]) -> Result<Option<Id>> {
        match split_path(text) {
            None => self.stepped(text, true).await,
            Some((b"", [b'/', pattern @ ..])) if !pattern.is_empty() => {
                let tips =
                    self.list_refs(b"refs/").await?.into_values().chain(self.head().await?.id).collect();
                self.search_messages(tips, pattern).await
            }
            Some((b"", rest)) => {
                let index = self.index().await?;
                let item = match rest {
                    [b'0', b':', path @ ..] => Some(index.item(&self.revision_path(path)?)),
                    [stage @ b'1'..=b'3', b':', path @ ..] => index
                        .conflicts
                        .get(&self.revision_path(path)?)
                        .map(|stages| stages[usize::from(stage - b'1')]),
                    path => Some(index.item(&self.revision_path(path)?)),
                };
                Ok(item.filter(|item| item.exists()).map(|item| item.id))
            }
            Some((revision, path)) => {
                let Some(id) = self.stepped(revision, true).await? else { return Ok(None) };
                let Some(tree) = self.peel(id, Some(Kind::Tree)).await? else { return Ok(None) };
                Ok(self.item_at(tree, &self.revision_path(path)?).await?.map(|item| item.id))
            }
        }
    }

    /// The object that a name means, if it means one.
    pub fn resolve<'a>(&'a mut self, text: &'a [u8]) -> BoxFuture<'a, Result<Option<Id>>> {
        Box::pin(self.name_object(text))
    }

    pub async fn resolve_as(&mut self, text: &[u8], kind: Kind) -> Result<Option<Id>> {
        match self.resolve(text).await? {
            Some(id) => self.peel(id, Some(kind)).await,
            None => Ok(None),
        }
    }

    /// Why `:path` or `:STAGE:path` means nothing, given what follows the first colon.
    async fn explain_staged(&mut self, text: &[u8]) -> Result<Fail> {
        let (stage, typed) = match text {
            [digit @ b'0'..=b'3', b':', rest @ ..] => (usize::from(digit - b'0'), rest),
            _ => (0, text),
        };
        let (path, index) = (self.revision_path(typed)?, self.index().await?);
        let whole = cat!(self.prefix, path);
        let stage_of = |path: &[u8]| index.staged().into_iter().find(|it| it.0 == path).map(|it| it.1);
        Ok(match (stage_of(&path), stage_of(&whole)) {
            (Some(at), _) => {
                let hint = cat!("hint: Did you mean ':", at, ":", path, "'?");
                fatal!("path '", path, "' is in the index, but not at stage ", stage, "\n", hint)
            }
            (_, Some(at)) => {
                let hint = cat!("hint: Did you mean ':", at, ":", whole, "' aka ':", at, ":./", path, "'?");
                fatal!("path '", whole, "' is in the index, but not '", path, "'\n", hint)
            }
            _ if self.exists(&path).await => fatal!("path '", path, "' exists on disk, but not in the index"),
            _ => fatal!("path '", path, "' does not exist (neither on disk nor in the index)"),
        })
    }

    /// Why a name of the form `REV:path` means nothing.
    pub async fn explain_path(&mut self, text: &[u8]) -> Result<Option<Fail>> {
        let Some((revision, typed)) = split_path(text).filter(|(_, path)| !path.starts_with(b"/")) else {
            return Ok(None);
        };
        if revision.is_empty() {
            return if typed.is_empty() { Ok(None) } else { self.explain_staged(typed).await.map(Some) };
        }
        let path = self.revision_path(typed)?;
        let Some(tree) = self.resolve_as(revision, Kind::Tree).await? else {
            return Ok(Some(fatal!("invalid object name '", revision, "'.")));
        };
        let whole = cat!(self.prefix, path);
        Ok(Some(if self.exists(&path).await {
            fatal!("path '", path, "' exists on disk, but not in '", revision, "'")
        } else if self.item_at(tree, &whole).await?.is_some() {
            let hint =
                cat!("hint: Did you mean '", revision, ":", whole, "' aka '", revision, ":./", path, "'?");
            fatal!("path '", whole, "' exists, but not '", path, "'\n", hint)
        } else {
            fatal!("path '", path, "' does not exist in '", revision, "'")
        }))
    }

    /// Whether a word names a file, once the short magic of a pathspec is taken off.
    async fn names_file(&self, word: &[u8]) -> bool {
        let file = match word {
            [] => return false,
            [b':', b'/', rest @ ..] => cat!("./", rest),
            [b':', b'!' | b'^', rest @ ..] => self.typed_path(rest),
            _ => self.typed_path(word),
        };
        self.exists(&file).await
    }

    /// Fails if a word that was taken for a revision, with no `--` to say so, also names a file.
    pub async fn check_is_not_path(&mut self, word: &[u8]) -> Result<()> {
        if self.top.is_some() && self.names_file(word).await {
            die!("ambiguous argument '", word, "': both revision and filename\n", USE_DASHES);
        }
        Ok(())
    }

    /// Fails unless a word that is no revision can be taken for a path. `is_first` if it could have been one.
    pub async fn check_is_path(&mut self, word: &[u8], is_first: bool) -> Result<()> {
        let is_wild = |at: usize| b"*?[".contains(&word[at]) && word[..at].last() != Some(&b'\\');
        if word.starts_with(b":(") || (0..word.len()).any(is_wild) || self.names_file(word).await {
            return Ok(());
        } else if !is_first {
            die!(
                word,
                ": no such path in the working tree.\nUse 'git <command> -- <path>...' to specify paths that do not exist locally."
            );
        }
        let unknown = fatal!(
            "ambiguous argument '",
            word,
            "': unknown revision or path not in the working tree.\n",
            USE_DASHES
        );
        Err(Box::pin(self.explain_path(word)).await?.unwrap_or(unknown))
    }
}
