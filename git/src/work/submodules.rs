//! The changes inside submodules, which `status` and `diff` report.

use hermitsh_kernel::path;

use super::index::{ASSUMED_UNCHANGED, Index, SKIPPED};
use super::untracked::Search;
use crate::config::Config;
use crate::diff::{Change, Source};
use crate::fail::Result;
use crate::pathspec::Pathspec;
use crate::repo::Git;
use crate::store::Id;
use crate::store::tree::SUBMODULE;

/// Each level takes stack, and real projects have two or three.
const DEEPEST: usize = 8;

/// How a submodule's work tree differs from the commit that the index has for it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Dirt {
    pub has_moved: bool,
    pub has_edits: bool,
    pub has_untracked: bool,
}

impl Dirt {
    pub fn is_dirty(self) -> bool {
        self.has_edits || self.has_untracked
    }
}

/// Which changes are left out, in the words of `--ignore-submodules`: none, untracked, dirty or all.
#[derive(Clone, Copy)]
pub struct Ignoring<'a> {
    /// What the command line asks for.
    pub given: Option<&'a [u8]>,
    /// What holds when neither that nor a setting says.
    pub usual: &'a [u8],
}

impl Ignoring<'_> {
    /// What `diff` leaves out.
    pub const UNTRACKED: Self = Self { given: None, usual: b"untracked" };
}

impl Git {
    /// The `ignore` setting of the submodule at a path.
    async fn configured_ignoring(&mut self, dir: &[u8]) -> Result<Option<Vec<u8>>> {
        let text = self.read_rules(b".gitmodules").await?;
        let mark = self.charged();
        let modules = Config(self.parse_config(&text, b".gitmodules", "local")?.settings);
        self.release(mark);
        let paths = modules.0.iter().filter(|setting| setting.value.as_deref() == Some(dir));
        let key = paths.filter_map(|setting| setting.key.strip_suffix(b".path")).next_back();
        let key = cat!(key.unwrap_or_default(), ".ignore");
        let level = self.config.get(&key).or(modules.get(&key)).or(self.config.get("diff.ignoresubmodules"));
        Ok(level.map(<[u8]>::to_vec))
    }

    /// The repository of a submodule, if it is checked out.
    pub async fn open_nested(&mut self, dir: &[u8]) -> Result<Option<Box<Self>>> {
        let top = path::normalize(self.top.as_deref().unwrap_or_default(), dir);
        let mut inner = Box::new(Self::new(self.p.duplicate()));
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].iter().for_each(|name| inner.p.env_mut().remove(name));
        if inner.p.fs_mut().chdir(&top).await.is_err() {
            return Ok(None);
        }
        Box::pin(inner.set_up(true, Vec::new())).await?;
        Ok((inner.top == Some(top)).then_some(inner))
    }

    /// Looks into a submodule as its own `git status` would.
    pub async fn look_inside(&mut self, dir: &[u8], wants_untracked: bool, depth: usize) -> Result<Dirt> {
        let inner = self.open_nested(dir).await?.filter(|_| depth < DEEPEST);
        let mut inner = inner.ok_or_else(|| fatal!("cannot look into the submodule '", dir, "'"))?;
        let (index, tree, all) = (inner.index().await?, inner.head_tree().await?, inner.everything());
        let mut changes = inner.diff_work(None, &index, &all, false).await?;
        let ignoring = Ignoring { given: None, usual: if wants_untracked { b"none" } else { b"untracked" } };
        inner.add_dirt_at(&mut changes, &index, &all, ignoring, depth + 1).await?;
        let mut dirt =
            Dirt { has_edits: !inner.diff_index(tree, &index, &all).await?.is_empty(), ..Dirt::default() };
        for change in changes {
            let own = change.dirt().unwrap_or(Dirt { has_edits: true, ..Dirt::default() });
            dirt.has_edits |= own.has_edits || own.has_moved;
            dirt.has_untracked |= own.has_untracked;
        }
        if wants_untracked {
            let search = Search { standard: true, sample: true, ..Search::default() };
            dirt.has_untracked |=
                !Box::pin(inner.untracked(&index, &all, &search)).await?.untracked.is_empty();
        }
        Ok(dirt)
    }

    async fn dirt_of(&mut self, dir: &[u8], staged: Id, level: &[u8], depth: usize) -> Result<Option<Dirt>> {
        let Some(head) = self.nested_head(dir).await? else { return Ok(None) };
        let mut dirt = Dirt::default();
        if level != b"dirty" {
            match Box::pin(self.look_inside(dir, level == b"none", depth)).await {
                Ok(found) => dirt = found,
                // One that we cannot read must not hide the rest. An exhausted limit ends the call all the same.
                Err(_) => {
                    self.inexact(format_args!("the submodule {} could not be read", dir.escape_ascii()))
                }
            }
        }
        Ok(Some(Dirt { has_moved: head != staged, ..dirt }))
    }

    fn add_dirt_at<'a>(
        &'a mut self,
        changes: &'a mut Vec<Change>,
        index: &'a Index,
        paths: &'a Pathspec,
        ignoring: Ignoring<'a>,
        depth: usize,
    ) -> hermitsh_kernel::BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for (dir, entry) in &index.entries {
                if entry.item.mode != SUBMODULE
                    || entry.is(SKIPPED | ASSUMED_UNCHANGED)
                    || !paths.matches(dir)?
                {
                    continue;
                }
                let configured = self.configured_ignoring(dir).await?;
                let level = ignoring.given.or(configured.as_deref()).unwrap_or(ignoring.usual);
                let place = changes.binary_search_by(|change| change.new.path.cmp(dir));
                if level == b"all" {
                    place.into_iter().for_each(|at| drop(changes.remove(at)));
                } else if let Some(dirt) = self.dirt_of(dir, entry.item.id, level, depth).await? {
                    let at = place.unwrap_or_else(|at| at);
                    if place.is_err() && dirt.is_dirty() {
                        changes.insert(at, Change::new(dir, entry.item, entry.item));
                    }
                    if place.is_ok() || dirt.is_dirty() {
                        changes[at].new.source = Source::Submodule(dirt);
                    }
                }
            }
            Ok(())
        })
    }

    /// Adds what has happened inside submodules to changes from [`Git::diff_work`], which knows only their commits.
    pub async fn add_dirt(
        &mut self,
        changes: &mut Vec<Change>,
        index: &Index,
        paths: &Pathspec,
        ignoring: Ignoring<'_>,
    ) -> Result<()> {
        self.add_dirt_at(changes, index, paths, ignoring, 0).await
    }
}
