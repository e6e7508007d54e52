//! Sorting a command line's words into revisions and paths.

use bstr::ByteSlice;

use crate::bytes::number;
use crate::fail::Result;
use crate::options::Line;
use crate::pattern::any_matches;
use crate::repo::Git;
use crate::store::{Id, Kind, NULL};

pub struct Revision {
    pub name: Vec<u8>,
    pub id: Id,
    pub is_hidden: bool,
}

#[derive(Default)]
pub struct Named {
    pub revisions: Vec<Revision>,
    /// The sides of `A...B`.
    pub symmetric: Option<(Id, Id)>,
    /// Whether anything was asked for, even if it named nothing.
    pub is_given: bool,
    pub paths: Vec<Vec<u8>>,
    /// Whether `--not` is in force.
    pub is_negated: bool,
    /// The patterns of `--exclude`, for the next option that adds references.
    pub excluded: Vec<Vec<u8>>,
}

impl Named {
    fn add(&mut self, name: &[u8], id: Id, is_hidden: bool) {
        self.revisions.push(Revision { name: name.to_vec(), id, is_hidden });
    }
}

impl Git {
    async fn add_range(&mut self, named: &mut Named, word: &[u8], not: bool) -> Result<bool> {
        let Some((left, right)) = word.split_once_str("..") else { return Ok(false) };
        let is_symmetric = right.starts_with(b".");
        let [left, right] = [left, &right[usize::from(is_symmetric)..]]
            .map(|name| if name.is_empty() { &b"HEAD"[..] } else { name });
        let (Some(a), Some(b), false) =
            (self.resolve(left).await?, self.resolve(right).await?, word == b"..")
        else {
            return Ok(false);
        };
        if is_symmetric {
            let sides = self.peel(a, Some(Kind::Commit)).await?.zip(self.peel(b, Some(Kind::Commit)).await?);
            let (a, b) = sides.ok_or_else(|| fatal!("Invalid symmetric difference expression ", word))?;
            named.symmetric = Some((a, b));
            self.merge_bases(a, &[b]).await?.into_iter().for_each(|base| named.add(&cat!(base), base, !not));
        }
        named.add(left, a, not == is_symmetric);
        named.add(right, b, not);
        Ok(true)
    }

    /// Adds what a word names, and says whether it names anything.
    pub async fn add_revision(&mut self, named: &mut Named, word: &[u8], not: bool) -> Result<bool> {
        if Box::pin(self.add_range(named, word, not)).await? {
            return Ok(true);
        }
        let (word, is_hidden) = word.strip_prefix(b"^").map_or((word, not), |rest| (rest, !not));
        let Some((name, [sign @ (b'!' | b'@' | b'-'), which @ ..])) = word.rsplit_once_str("^") else {
            return Ok(self.resolve(word).await?.map(|id| named.add(word, id, is_hidden)).is_some());
        };
        let Some(id) = self.resolve_as(name, Kind::Commit).await? else { return Ok(false) };
        let (commit, wanted) =
            (self.commit(id).await?, if which.is_empty() { 1 } else { number(which).unwrap_or(0) });
        if if *sign == b'-' { !(1..=commit.parents.len()).contains(&wanted) } else { !which.is_empty() } {
            return Ok(false);
        }
        for (at, &parent) in (1..).zip(&commit.parents) {
            if *sign != b'-' || at == wanted {
                named.add(&cat!(name, "^", at), parent, is_hidden == (*sign == b'@'));
            }
        }
        if *sign != b'@' {
            named.add(name, id, is_hidden);
        }
        Ok(true)
    }

    /// The references of `--all`, `--branches` and their like, each under the name that patterns see.
    async fn references_for(&mut self, key: &str, pattern: Option<&[u8]>) -> Result<Vec<(Vec<u8>, Id)>> {
        let dir = match key {
            "all" | "glob" => Vec::new(),
            "branches" => cat!("refs/heads/"),
            kind => cat!("refs/", kind, "/"),
        };
        let wanted = pattern.map(|text| {
            let lead = if key == "glob" && !text.starts_with(b"refs/") { "refs/" } else { "" };
            let is_wild = text.find_byteset(b"*?[").is_some();
            cat!(
                lead,
                text,
                if is_wild {
                    ""
                } else if text.ends_with(b"/") {
                    "*"
                } else {
                    "/*"
                }
            )
        });
        let mut found = Vec::new();
        for (name, id) in self.list_refs(if dir.is_empty() { b"refs/" } else { &dir }).await? {
            if any_matches(wanted.as_slice(), &name[dir.len()..], &self.meter)? {
                found.push((name[dir.len()..].to_vec(), id));
            }
        }
        Ok(found)
    }

    /// `HEAD`, and the names under which the other work trees' are known.
    pub async fn all_heads(&mut self) -> Vec<Vec<u8>> {
        let linked = self.p.fs().read_dir(&self.path("worktrees")).await.unwrap_or_default();
        let main = (self.dir != self.common).then(|| cat!("main-worktree/HEAD"));
        let linked = linked.into_iter().map(|entry| cat!("worktrees/", entry.name, "/HEAD"));
        [cat!("HEAD")].into_iter().chain(main).chain(linked).collect()
    }

    /// Follows an option that names revisions, or changes how they are taken. Says whether `key` is one.
    pub async fn take_revision_option(
        &mut self,
        named: &mut Named,
        key: &str,
        value: Option<&[u8]>,
    ) -> Result<bool> {
        let not = named.is_negated;
        match key {
            "not" => named.is_negated = !not,
            "exclude" => named.excluded.extend(value.map(<[u8]>::to_vec)),
            "all" | "branches" | "tags" | "remotes" | "glob" => {
                let (mut found, excluded) =
                    (self.references_for(key, value).await?, std::mem::take(&mut named.excluded));
                for name in if key == "all" { self.all_heads().await } else { Vec::new() } {
                    found.extend(self.ref_id(&name).await?.map(|id| (name, id)));
                }
                for (name, id) in found {
                    if excluded.is_empty() || !any_matches(&excluded, &name, &self.meter)? {
                        named.add(&name, id, not);
                    }
                }
            }
            "reflog" => {
                for name in self.logged_refs().await? {
                    for id in Vec::from_iter(self.reflog(&name).await?.iter().flat_map(|it| [it.old, it.new]))
                    {
                        if id != NULL && self.has_object(id).await? {
                            named.add(b"", id, not);
                        }
                    }
                }
            }
            "bisect" => {
                let terms = self.read_state("BISECT_TERMS").await?.unwrap_or(cat!("bad\ngood"));
                for (term, is_hidden) in Vec::from_iter(terms.lines().zip([not, !not])) {
                    for (name, id) in self.list_refs(b"refs/bisect/").await? {
                        if name[b"refs/bisect/".len()..].starts_with(term) {
                            named.add(&name, id, is_hidden);
                        }
                    }
                }
            }
            _ => return Ok(false),
        }
        named.is_given |= !matches!(key, "not" | "exclude");
        Ok(true)
    }

    /// Takes revisions and options from standard input, and after a line `--` paths.
    async fn read_revisions(&mut self, named: &mut Named, skips_missing: bool) -> Result<()> {
        let (text, outer) = (self.read_stdin().await?, std::mem::take(&mut named.is_negated));
        self.charge(text.len().saturating_mul(64))?;
        let (mut lines, mut has_options) = (text.lines(), true);
        while let Some(word) = lines.next().filter(|word| !word.is_empty()) {
            match word.strip_prefix(b"--") {
                Some(b"") => named.paths.extend(lines.by_ref().map(<[u8]>::to_vec)),
                Some(b"end-of-options") if has_options => has_options = false,
                Some(option) if has_options => {
                    let (key, value) =
                        option.split_once_str("=").map_or((option, None), |it| (it.0, Some(it.1)));
                    if !self.take_revision_option(named, &key.to_str_lossy(), value).await? {
                        die!("invalid option '", word, "' in --stdin mode");
                    }
                }
                _ if self.add_revision(named, word, named.is_negated).await? || skips_missing => {
                    named.is_given = true
                }
                _ => die!("bad revision '", word, "'"),
            }
        }
        named.is_negated = outer;
        Ok(())
    }

    /// Names both sides of the merge or its like that is under way, and limits them to the paths that conflict.
    async fn name_conflicts(&mut self, named: &mut Named) -> Result<()> {
        for other in ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"] {
            if self.add_revision(named, &cat!("HEAD...", other), false).await? {
                let (index, paths) = (self.index().await?, self.pathspec(&std::mem::take(&mut named.paths))?);
                for path in index.conflicts.keys() {
                    named.paths.extend(paths.matches(path)?.then(|| cat!(":(top,literal)", path)));
                }
                named.is_given = true;
                return Ok(());
            }
        }
        die!(
            "--merge requires one of the pseudorefs MERGE_HEAD, CHERRY_PICK_HEAD, REVERT_HEAD or REBASE_HEAD"
        )
    }

    /// Sorts `operands`, which end the line's, into revisions and paths.
    pub async fn name_revisions(&mut self, line: &Line, operands: &[Vec<u8>]) -> Result<Named> {
        let (mut named, skipped, mut paths) =
            (Named::default(), line.operands.len() - operands.len(), Vec::new());
        let (mut options, skips_missing) =
            (line.options.iter().peekable(), line.last_of(&["ignore-missing"]).is_some());
        for at in 0..=operands.len() {
            while let Some(given) = options.next_if(|given| given.position <= at + skipped) {
                match given.key {
                    "stdin" if line.spec().options.iter().any(|it| it.help == super::select::STDIN.help) => {
                        Box::pin(self.read_revisions(&mut named, skips_missing)).await?
                    }
                    key => drop(
                        Box::pin(self.take_revision_option(&mut named, key, given.value.as_deref())).await?,
                    ),
                }
            }
            let Some(word) = operands.get(at) else { break };
            let not = named.is_negated;
            if paths.is_empty() && self.add_revision(&mut named, word, not).await? {
                named.is_given = true;
                if line.paths.is_none() {
                    self.check_is_not_path(word).await?;
                }
            } else if skips_missing {
                named.is_given = true;
            } else if line.paths.is_some() || word.starts_with(b"^") {
                die!("bad revision '", word, "'");
            } else {
                self.check_is_path(word, paths.is_empty()).await?;
                paths.push(word.clone());
            }
        }
        named.paths.extend(paths.into_iter().chain(line.paths.iter().flatten().cloned()));
        if line.last_of(&["merge"]).is_some() {
            Box::pin(self.name_conflicts(&mut named)).await?;
        }
        Ok(named)
    }

    /// Adds HEAD if nothing else was named.
    pub async fn default_to_head(&mut self, named: &mut Named) -> Result<()> {
        if !named.is_given {
            let head = self.head().await?;
            let unborn = || {
                fatal!(
                    "your current branch '",
                    crate::refs::plain(&head.name),
                    "' does not have any commits yet"
                )
            };
            named.add(b"HEAD", head.id.ok_or_else(unborn)?, false);
        }
        Ok(())
    }
}
