//! Which paths git would ignore and does not track, by the sandbox's present files.
//!
//! Each directory is judged once. Inside an ignored one no rule is read or matched.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use hermitsh_engines::Unmetered;
use hermitsh_engines::git_files::{Pattern, ignore_lines, linked_git_dir};
use hermitsh_kernel::{HostDirectory, Metadata, System, path};

use crate::Files;
use crate::apply::git::tracked_paths;

/// The largest ignore file that is read. Nobody writes a larger one by hand.
const LARGEST: u64 = 1 << 20;
/// The user's global ignore file: the sandbox's own, or else the one that the host gave.
const GLOBAL: [&[u8]; 2] = [b"/home/user/.config/git/ignore", b"/etc/git/ignore"];
/// How a `CACHEDIR.TAG` starts, by the Cache Directory Tagging Specification.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// The rules of one ignore file.
struct Rules {
    /// The directory that they are matched from.
    dir: Vec<u8>,
    /// For a file of the host above a mount, the way from its directory to the mount, which is then `dir`.
    lead: Vec<u8>,
    /// Each pattern, with whether it ignores or makes an exception.
    patterns: Vec<(Pattern, bool)>,
}

impl Rules {
    fn new(dir: &[u8], lead: Vec<u8>, text: &[u8]) -> Arc<Self> {
        let rule = |(_, line): (usize, &[u8])| {
            let excepted = line.strip_prefix(b"!");
            Some((Pattern::new(excepted.unwrap_or(line), false, &Unmetered).ok()?, excepted.is_none()))
        };
        Arc::new(Self { dir: dir.into(), lead, patterns: ignore_lines(text).filter_map(rule).collect() })
    }

    /// What the last pattern that matches says of a path from the file's own directory.
    fn verdict(&self, inner: &[u8], is_dir: bool) -> Option<bool> {
        let matches = |pattern: &Pattern| pattern.matches(inner, is_dir, &Unmetered) == Ok(true);
        self.patterns.iter().rfind(|(pattern, _)| matches(pattern)).map(|(_, ignores)| *ignores)
    }
}

/// What holds for the entries of one directory.
#[derive(Clone, Default)]
struct Level {
    /// The ignore files that have a say, the weakest first.
    rules: Vec<Arc<Rules>>,
    /// The length of the path of the topmost ignored directory that this is, or lies in.
    ignored_from: Option<usize>,
    /// The length of the path of the work tree or the mount that it belongs to.
    project: usize,
    is_in_git_dir: bool,
}

impl Level {
    fn ignores(&self, at: &[u8], is_dir: bool) -> bool {
        let verdict = |rules: &Arc<Rules>| {
            rules.verdict(&path::join(&rules.lead, path::strip(at, &rules.dir)?), is_dir)
        };
        self.rules.iter().rev().find_map(verdict) == Some(true)
    }
}

/// Tells where build output may lie. It keeps what it has read, and sees the files as they were when it was made.
pub(crate) struct Ignores {
    files: Files,
    /// The host's files, which speak for a directory that the sandbox has removed.
    initial: Files,
    mounts: Vec<HostDirectory>,
    levels: HashMap<Vec<u8>, Arc<Level>>,
    /// The paths in each project's index, or `None` if that cannot be read.
    tracked: HashMap<Vec<u8>, Option<BTreeSet<Vec<u8>>>>,
    /// The `.git` entries that jailed programs made. In an ignored directory they are output too, as when a build
    /// clones a dependency. Any other repository there is a project of its own.
    pub(super) clones: BTreeSet<Vec<u8>>,
}

async fn look_up(files: &Files, at: &[u8]) -> Option<Metadata> {
    files.view().look_up(at, false).await.ok()?.ok()
}

/// A small regular file. As in git, a link is not followed.
async fn read(files: &Files, at: &[u8]) -> Option<Vec<u8>> {
    look_up(files, at).await.filter(|found| found.is_file() && found.size <= LARGEST)?;
    files.read(at).await.ok()
}

impl Ignores {
    /// For the files of `tree`. What is read here does not count as read by a script.
    pub fn new(system: &System, tree: &hermitsh_vfs::Snapshot) -> Self {
        let [files, initial] = [tree.clone(), tree.initial()].map(|tree| Files::of_tree(tree, system));
        let (levels, tracked, clones) = Default::default();
        Self { files, initial, mounts: system.host_directories.clone(), levels, tracked, clones }
    }

    /// Whether a jailed program's change at an absolute path, which need not exist, would be build output.
    #[cfg(any(feature = "jail", test))]
    pub async fn covers(&mut self, at: &[u8], is_dir: bool) -> bool {
        let existed = look_up(&self.initial, at).await.is_some();
        self.topmost(at, is_dir, existed).await.is_some()
    }

    /// The length of the topmost ignored path that `at` is or lies in, unless `at` is tracked.
    ///
    /// Where the index cannot be read, any file that `existed` before the sandbox changed it may be tracked.
    pub(super) async fn topmost(&mut self, at: &[u8], is_dir: bool, existed: bool) -> Option<usize> {
        if is_dir {
            return self.level(at).await.ignored_from;
        }
        let level = self.level(path::dirname(at)).await;
        let is_ignored = || !level.is_in_git_dir && path::basename(at) != b".git" && level.ignores(at, false);
        let top = level.ignored_from.or_else(|| is_ignored().then_some(at.len()))?;
        let project = &at[..level.project];
        if !self.tracked.contains_key(project) {
            let tracked = self.read_tracked(project).await;
            self.tracked.insert(project.into(), tracked);
        }
        let inner = path::strip(at, project)?;
        (!self.tracked[project].as_ref().map_or(existed, |tracked| tracked.contains(inner))).then_some(top)
    }

    async fn level(&mut self, dir: &[u8]) -> Arc<Level> {
        if let Some(level) = self.levels.get(dir) {
            return level.clone();
        }
        let mut level = Arc::<Level>::default();
        for dir in [&b"/"[..]].into_iter().chain(path::ancestors(dir)).chain([dir]) {
            level = match self.levels.get(dir) {
                Some(known) => known.clone(),
                None => {
                    let entered = Arc::new(Box::pin(self.enter(&level, dir)).await);
                    self.levels.insert(dir.into(), entered.clone());
                    entered
                }
            };
        }
        level
    }

    /// The level of a directory, given that of the one above it.
    async fn enter(&self, above: &Level, dir: &[u8]) -> Level {
        let (mut level, name) = (above.clone(), path::basename(dir));
        if level.ignored_from.is_none() {
            level.is_in_git_dir |= name == b".git";
            if level.is_in_git_dir {
                return level;
            }
            level.ignored_from = (name == b"__pycache__" || above.ignores(dir, true)).then_some(dir.len());
        }
        let mount = self.mounts.iter().find(|mount| mount.at == dir);
        let is_clone = level.ignored_from.is_some() && self.clones.contains(&path::join(dir, b".git"));
        let git_dir = if is_clone { None } else { self.git_dir(dir).await };
        let is_project = dir == b"/" || mount.is_some() || git_dir.is_some();
        if is_project {
            let rules = self.project_rules(dir, git_dir, mount).await;
            level = Level { rules, project: dir.len(), ..Level::default() };
        } else if level.ignored_from.is_some() {
            return level;
        }
        let is_there = look_up(&self.files, dir).await.is_some_and(|found| found.is_dir());
        let files = if is_there { &self.files } else { &self.initial };
        let text = read(files, &path::join(dir, b".gitignore")).await.unwrap_or_default();
        let tag = read(files, &path::join(dir, b"CACHEDIR.TAG")).await.unwrap_or_default();
        // A virtual environment, for one, ignores itself with a lone `*`.
        let ignores_itself = ignore_lines(&text).map(|(_, line)| line).eq([b"*"]);
        // One made before Python 3.13 does not.
        let is_environment = look_up(files, &path::join(dir, b"pyvenv.cfg")).await.is_some();
        if !is_project && (ignores_itself || is_environment || tag.starts_with(CACHE_SIGNATURE)) {
            level.ignored_from = Some(dir.len());
        } else if !text.is_empty() {
            level.rules.push(Rules::new(dir, Vec::new(), &text));
        }
        level
    }

    /// The git directory of the work tree `dir`, if it is one. That of a linked work tree may be out of reach.
    async fn git_dir(&self, dir: &[u8]) -> Option<Vec<u8>> {
        let at = path::join(dir, b".git");
        if look_up(&self.files, &at).await?.is_file() {
            return Some(path::normalize(dir, linked_git_dir(&read(&self.files, &at).await?)?));
        }
        look_up(&self.files, &path::join(&at, b"HEAD")).await.map(|_| at)
    }

    /// The rules that hold in a work tree or a mount before any `.gitignore` in it is read.
    async fn project_rules(
        &self,
        dir: &[u8],
        git_dir: Option<Vec<u8>>,
        mount: Option<&HostDirectory>,
    ) -> Vec<Arc<Rules>> {
        let mut rules = Vec::new();
        for file in GLOBAL {
            if let Some(text) = read(&self.files, file).await {
                rules.push(Rules::new(dir, Vec::new(), &text));
                break;
            }
        }
        let outer = mount.map(|mount| (mount.look_around)(&mount.path).ignores).unwrap_or_default();
        let outer = outer.into_iter().filter(|file| file.name.starts_with(".git"));
        let outer: Vec<_> = outer.map(|file| Rules::new(dir, file.lead, &file.text)).collect();
        if !ignores_mount(&outer) {
            rules.extend(outer);
        }
        if let Some(git_dir) = git_dir
            && let Some(text) = read(&self.files, &path::join(&git_dir, b"info/exclude")).await
        {
            rules.push(Rules::new(dir, Vec::new(), &text));
        }
        rules
    }

    /// The paths in the sandbox's index and in the host's, from the top of a project.
    async fn read_tracked(&self, project: &[u8]) -> Option<BTreeSet<Vec<u8>>> {
        let mut indexes = Vec::new();
        if let Some(file) = self.git_dir(project).await.map(|dir| path::join(&dir, b"index"))
            && look_up(&self.files, &file).await.is_some()
        {
            indexes.push((Vec::new(), self.files.read(&file).await.ok()?));
        }
        let on_host = (self.mounts.iter())
            .filter_map(|mount| Some((mount, path::strip(project, &mount.at)?)))
            .max_by_key(|(mount, _)| mount.at.len())
            .map(|(mount, inner)| path::normalize(&mount.path, inner));
        if let Some(dir) = on_host {
            indexes.extend(crate::surroundings::index_around(&dir).ok()?);
        }
        indexes.dedup();
        let mut tracked = BTreeSet::new();
        for (lead, file) in indexes {
            let inside =
                |at: Vec<u8>| if lead.is_empty() { Some(at) } else { path::strip(&at, &lead).map(Vec::from) };
            tracked.extend(tracked_paths(&file)?.into_iter().filter_map(inside));
        }
        Some(tracked)
    }
}

/// Whether the repository around a mount ignores the mount itself, as one of dotfiles does with most of a home
/// directory. The mount is then no part of it, and its rules would turn all the source into build output.
fn ignores_mount(outer: &[Arc<Rules>]) -> bool {
    let depth = outer.iter().map(|rules| path::components(&rules.lead).count()).max().unwrap_or(0);
    (0..depth).any(|up| {
        let verdict = |rules: &Arc<Rules>| {
            let dirs = path::ancestors(&rules.lead).chain([&rules.lead[..]]);
            rules.verdict(dirs.rev().nth(up)?, true)
        };
        outer.iter().rev().find_map(verdict) == Some(true)
    })
}
