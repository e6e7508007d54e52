//! Collects what is to be shown, and refuses what must not be: a home, a project, or where a project's link leads.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use hermitsh_vfs::path::MAX_LINKS;

use super::{Request, Toolchains, files};

/// Directories that hold all kinds of things. Neither they nor `/home/NAME` are ever shown whole.
const SHARED: &str = "/ /etc /home /media /mnt /opt /root /run /srv /tmp /var /var/lib /var/tmp";
/// The same kind of directory, inside a home.
const SHARED_IN_HOME: [&str; 5] = [".cache", ".config", ".local", ".local/share", ".local/state"];

/// Where a path leads, and how.
#[derive(Default)]
pub struct Route {
    /// The canonical path, which need not exist.
    pub end: PathBuf,
    /// The links on the way, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Whether a project had a say in where it ends.
    pub is_steered: bool,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub projects: &'a [PathBuf],
    /// The host's `HOME`, as it is spelled there.
    pub home: Option<PathBuf>,
    real_home: Option<PathBuf>,
    /// The directories that have been considered as installations.
    pub visited: HashSet<PathBuf>,
    shown: HashSet<OsString>,
    links: BTreeMap<PathBuf, PathBuf>,
    covered: BTreeSet<PathBuf>,
    /// What `readlink` has answered, since most paths start alike.
    targets: HashMap<OsString, Option<PathBuf>>,
}

impl<'a> Plan<'a> {
    pub fn new(request: &Request<'a>) -> Self {
        let home = request.variable("HOME").map(PathBuf::from).filter(|home| home.is_absolute());
        let real_home = home.as_ref().and_then(|home| home.canonicalize().ok());
        Self { projects: request.projects, home, real_home, ..Self::default() }
    }

    pub fn is_in_project(&self, path: &Path) -> bool {
        self.projects.iter().any(|project| path.starts_with(project))
    }

    fn holds_project(&self, dir: &Path) -> bool {
        self.projects.iter().any(|project| project.starts_with(dir))
    }

    /// Whether a canonical path is that of a directory which is not one program's own.
    pub fn is_shared(&self, dir: &Path) -> bool {
        dir.to_str().is_some_and(|dir| files::fits(dir, SHARED))
            || dir.parent() == Some(Path::new("/home"))
            || SHARED_IN_HOME.iter().any(|name| dir.ends_with(name))
            || self.real_home.as_ref().is_some_and(|home| home.starts_with(dir))
    }

    pub fn is_shown(&self, path: &Path) -> bool {
        path.ancestors().any(|dir| self.shown.contains(dir.as_os_str()))
    }

    /// Whether the jail has something at a canonical path or beneath it.
    pub fn is_visible(&self, path: &Path) -> bool {
        let mut made = self.shown.iter().map(Path::new).chain(self.links.keys().map(PathBuf::as_path));
        self.is_in_project(path) || self.is_shown(path) || made.any(|it| it.starts_with(path))
    }

    /// Follows an absolute path. `is_steered` says that the path itself comes from a project.
    pub fn route(&mut self, path: &Path, is_steered: bool) -> Option<Route> {
        let mut route = Route { is_steered, ..Route::default() };
        path.is_absolute().then(|| self.walk(path, &mut route))??;
        Some(route)
    }

    fn walk(&mut self, path: &Path, route: &mut Route) -> Option<()> {
        let mut has_descended = false;
        for part in path.components() {
            match part {
                // With `LINK/..` a project could have any link of the host made in the jail, and read it there.
                Component::ParentDir if has_descended && route.is_steered => return None,
                Component::ParentDir => _ = route.end.pop(),
                Component::Normal(name) => {
                    has_descended = true;
                    route.end.push(name);
                    if matches!(route.end.as_os_str().as_bytes(), b"/dev" | b"/proc" | b"/sys") {
                        return None;
                    }
                    let known = self.targets.entry(route.end.clone().into());
                    let Some(target) = known.or_insert_with(|| route.end.read_link().ok()).clone() else {
                        continue;
                    };
                    route.is_steered |= self.is_in_project(&route.end);
                    route.links.push((route.end.clone(), target.clone()));
                    route.end.pop();
                    (route.links.len() <= MAX_LINKS).then(|| self.walk(&target, route))??;
                }
                Component::RootDir => route.end = "/".into(),
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        Some(())
    }

    /// Makes links in the jail.
    pub fn link(&mut self, links: impl IntoIterator<Item = (PathBuf, PathBuf)>) {
        self.links.extend(links);
    }

    /// Shows one of the system's directories, even if a project or a home lies in it.
    pub fn show_system(&mut self, dir: &Path) {
        let Some(route) = self.route(dir, false).filter(|route| !route.is_steered) else { return };
        self.link(route.links);
        if !self.is_in_project(&route.end) {
            self.shown.insert(route.end.into());
        }
    }

    /// Shows what a path leads to, with the links on the way, unless that is refused. Returns whether it is shown.
    pub fn show(&mut self, path: &Path) -> bool {
        let Some(Route { end, links, is_steered: false }) = self.route(path, false) else { return false };
        if !self.is_shown(&end) {
            let Ok(kind) = end.metadata() else { return false };
            if !(kind.is_dir() || kind.is_file())
                || self.is_shared(&end)
                || self.is_in_project(&end)
                || self.holds_project(&end)
                || files::is_credential(&if kind.is_dir() { end.join("file") } else { end.clone() })
            {
                return false;
            }
            self.shown.insert(end.into());
        }
        self.link(links);
        true
    }

    /// Shows the entries of a canonical directory that are wanted. A link among them is made but not followed.
    pub fn show_entries(&mut self, dir: &Path, is_wanted: impl Fn(&Path) -> bool) {
        let (wanted, rest): (Vec<_>, Vec<_>) =
            files::entries(dir).map(|entry| entry.path()).partition(|path| is_wanted(path));
        // Each path costs a mount at every start. Covering the rest tells their names, so it has to save many.
        if (rest.is_empty() || wanted.len() > rest.len() + 12) && self.show(dir) {
            return rest.iter().for_each(|path| self.cover(path));
        }
        for path in wanted {
            match path.read_link() {
                Ok(target) => self.link([(path, target)]),
                Err(_) => _ = self.show(&path),
            }
        }
    }

    /// Covers what is at a canonical path, apart from any project in it. A link has nothing to cover.
    pub fn cover(&mut self, path: &Path) {
        if self.is_in_project(path) || path.is_symlink() {
        } else if self.holds_project(path) {
            files::entries(path).for_each(|entry| self.cover(&entry.path()));
        } else {
            self.covered.insert(path.to_owned());
        }
    }

    /// Covers those files of settings beneath `dir` that have a secret. `patterns` is as for [`files::glob`].
    pub fn cover_secrets(&mut self, dir: &Path, patterns: &str) {
        for file in files::glob(dir, patterns).iter().filter(|file| files::has_secret(file)) {
            file.canonicalize().iter().for_each(|file| self.cover(file));
        }
    }

    /// Puts the plan in its smallest form.
    pub fn finish(mut self) -> Toolchains {
        // The jail has a `/home` of its own, so a link there moves down to the users' directories.
        if self.links.remove(Path::new("/home")).is_some() {
            let homes = files::glob(Path::new("/home"), "*").into_iter();
            let homes = homes.filter_map(|home| Some((home.clone(), home.canonicalize().ok()?)));
            self.link(homes.filter(|(_, real)| self.is_visible(real)).collect::<Vec<_>>());
        }
        // A home may lie in `/usr`. Those of daemons are often a `bin`.
        let home = self.real_home.take().filter(|home| !files::fits(files::name(home), "*bin usr"));
        if let Some(home) = home.filter(|home| self.is_shown(home)) {
            self.cover(&home);
        }
        let is_inside = |path: &Path| path.parent().is_some_and(|dir| self.is_shown(dir));
        let mut shown: Vec<_> = self.shown.iter().map(PathBuf::from).filter(|it| !is_inside(it)).collect();
        shown.sort();
        let is_needed = |link: &Path| {
            let is_the_jails = link == Path::new("/tmp") || link == Path::new("/home/user");
            !is_the_jails && !self.is_shown(link) && !self.is_in_project(link)
        };
        let links = self.links.clone().into_iter().filter(|(link, _)| is_needed(link)).collect();
        let mut covered: Vec<_> = self.covered.iter().filter(|it| self.is_shown(it)).cloned().collect();
        covered.dedup_by(|inner, outer| inner.starts_with(outer));
        // A file that would be shown only to be covered is left out.
        shown.retain(|path| covered.binary_search(path).map(|at| covered.remove(at)).is_err());
        Toolchains { shown, links, covered, ..Toolchains::default() }
    }
}
