//! Permissions, approvers and auditors, and the policy that combines them for a call.

use std::sync::Arc;

use hermitsh_engines::Unmetered;
use hermitsh_engines::glob::{self, PathGlob, PathOptions};
use hermitsh_kernel::{Policy, path};

use crate::{BoxFuture, Effect, Notice, NoticeKind, Reach};

/// What scripts may do. By default that is everything but reading the credentials in a directory of the host.
///
/// A sandbox has one, and a call may add its own: an effect must then be allowed by both. They are checked where
/// the effect happens, so they hold through `eval`, `xargs`, links and nested shells.
///
/// ```
/// use hermitsh::{Permissions, Sandbox};
///
/// let planning = Permissions::read_only().allow_write("PLAN.md");
/// let output = Sandbox::new().exec("echo step > PLAN.md; echo oops > main.rs").permissions(planning).blocking();
/// assert_eq!((output.changes.len(), output.exit_code), (1, 1));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Permissions {
    writable: Option<Vec<String>>,
    commands: Option<Vec<String>>,
    stays_inside: bool,
    readable: Vec<String>,
    unreadable: Vec<String>,
}

impl Permissions {
    /// No file may be changed, not even in `/tmp`, and no effect may be external.
    pub fn read_only() -> Self {
        Self { writable: Some(Vec::new()), stays_inside: true, ..Self::default() }
    }

    /// A glob that matches exactly this path, whatever characters it has.
    pub fn escape(path: &str) -> String {
        let mut glob = Vec::new();
        glob::escape(path.as_bytes(), &mut glob);
        String::from_utf8_lossy(&glob).into()
    }

    /// Allows changes to the paths that `glob` matches. After the first such call, no other path may be changed.
    ///
    /// A relative glob is from the sandbox's starting directory. `*` stays within one name, and `**` is any
    /// number of names, so `src/**` is that directory and all in it. So is `src/`.
    pub fn allow_write(mut self, glob: impl Into<String>) -> Self {
        let glob = glob.into();
        self.writable.get_or_insert_default().push(if glob.ends_with('/') { glob + "**" } else { glob });
        self
    }

    /// Allows reading the files that `glob` matches, even if they hold credentials. A directory covers everything in
    /// it.
    ///
    /// Globs are as for [`Permissions::allow_write`]. It is enough that the sandbox or the call grants a file.
    pub fn allow_read(mut self, glob: impl Into<String>) -> Self {
        self.readable.push(glob.into());
        self
    }

    /// Denies reading the files that `glob` matches, wherever they are and whatever else grants them.
    ///
    /// A directory covers all in it, and a glob without a slash is for a name at any depth.
    pub fn deny_read(mut self, glob: impl Into<String>) -> Self {
        self.unreadable.push(glob.into());
        self
    }

    /// Allows the program `name` to run. After the first such call, no other program may, except the shell and its
    /// builtins.
    pub fn allow_command(mut self, name: impl Into<String>) -> Self {
        self.commands.get_or_insert_default().push(name.into());
        self
    }
}

/// Compiles an absolute glob, for canonical paths.
fn compile(glob: &[u8]) -> Option<PathGlob> {
    let options =
        PathOptions { includes_directory: true, ignores_extra_slashes: true, ..PathOptions::default() };
    PathGlob::new(glob, options, &Unmetered).ok()
}

fn any_matches(globs: &[PathGlob], path: &[u8]) -> bool {
    globs.iter().any(|glob| glob.matches(path, &Unmetered) == Ok(true))
}

/// The rules on reading, compiled once for a call. Each glob covers what is beneath its matches too.
#[derive(Default)]
struct ReadGlobs {
    denied: Vec<PathGlob>,
    /// These are for a name at any depth.
    denied_names: Vec<PathGlob>,
    allowed: Vec<PathGlob>,
}

impl ReadGlobs {
    /// `base` is the glob of the directory that relative globs start from.
    fn new(permissions: &[Permissions], base: &[u8]) -> Self {
        let beneath = |glob: &[u8]| compile(&path::join(glob, b"**"));
        let from_start = |glob: &String| beneath(&path::normalize(base, glob.as_bytes()));
        let mut globs = Self::default();
        for glob in permissions.iter().flat_map(|rules| &rules.unreadable) {
            match glob.trim_end_matches('/') {
                name if name.contains('/') || matches!(name, "" | "." | "..") => {
                    globs.denied.extend(from_start(glob))
                }
                name => globs.denied_names.extend(beneath(&[b"/**/", name.as_bytes()].concat())),
            }
        }
        globs.allowed.extend(permissions.iter().flat_map(|rules| &rules.readable).filter_map(from_start));
        globs
    }
}

pub(crate) type Approver = Arc<dyn Fn(Effect) -> BoxFuture<'static, bool> + Send + Sync>;
pub(crate) type Auditor = Arc<dyn Fn(&Effect, bool) + Send + Sync>;

/// The combined permissions, approvers and auditors of a sandbox and one of its calls.
#[derive(Clone, Default)]
pub(crate) struct CallPolicy {
    pub permissions: Vec<Permissions>,
    /// Every one of them must approve an external effect.
    pub approvers: Vec<Approver>,
    pub auditors: Vec<Auditor>,
    pub dry_run: bool,
    /// The directory that relative globs start from.
    cwd: Vec<u8>,
    read_globs: Option<Arc<ReadGlobs>>,
    /// The compiled globs of each list in [`CallPolicy::writable`].
    write_globs: Arc<Vec<Vec<PathGlob>>>,
}

impl CallPolicy {
    /// The lists of paths that may be changed. A path must be in every one.
    fn writable(&self) -> impl Iterator<Item = &Vec<String>> {
        self.permissions.iter().filter_map(|rules| rules.writable.as_ref())
    }

    /// The permissions in a sentence or two for a model, each after a space. A list too long to show is not named.
    pub fn summary(&self) -> String {
        let only = |lists: Vec<&Vec<String>>, things: &str, rule: &str| match &lists[..] {
            [] => String::new(),
            _ if lists.iter().any(|list| list.is_empty()) => format!(" No {things} {rule}."),
            [list] if list.join(" ").len() <= 80 => {
                format!(" Only these {things} {rule}: {}.", list.join(" "))
            }
            _ => format!(" Only some {things} {rule}."),
        };
        let commands = self.permissions.iter().filter_map(|rules| rules.commands.as_ref());
        only(self.writable().collect(), "paths", "may be changed")
            + &only(commands.collect(), "programs", "may be run")
    }

    /// The policy for a call that starts in `cwd`, or `None` if there is nothing to check.
    pub fn into_policy(mut self, cwd: &[u8]) -> Option<Arc<dyn Policy>> {
        if self.permissions.is_empty()
            && self.approvers.is_empty()
            && self.auditors.is_empty()
            && !self.dry_run
        {
            return None;
        }
        let mut base = Vec::new();
        glob::escape(cwd, &mut base);
        self.cwd = cwd.into();
        self.read_globs = self.has_read_rules().then(|| Arc::new(ReadGlobs::new(&self.permissions, &base)));
        let from_start = |glob: &String| compile(&path::normalize(&base, glob.as_bytes()));
        let compiled = self.writable().map(|globs| globs.iter().filter_map(from_start).collect());
        self.write_globs = Arc::new(compiled.collect());
        Some(Arc::new(self))
    }
}

fn denied(message: String) -> Notice {
    Notice::new(NoticeKind::Denied, message)
}

impl Policy for CallPolicy {
    fn change(&self, path: &[u8], _: Reach) -> Result<(), Notice> {
        let mut lists = self.writable().zip(self.write_globs.iter());
        let Some((globs, _)) = lists.find(|(_, compiled)| !any_matches(compiled, path)) else {
            return Ok(());
        };
        let hint = if globs.is_empty() {
            "this call is read-only".into()
        } else {
            format!("only these may be: {}", globs.join(" "))
        };
        Err(denied(format!("{} may not be changed", String::from_utf8_lossy(path))).with_hint(hint))
    }

    fn read(&self, path: &[u8]) -> Option<bool> {
        let ReadGlobs { denied, denied_names, allowed } = self.read_globs.as_deref()?;
        // The names of the starting directory itself do not count, or `p*` would cover a whole project.
        if any_matches(denied, path)
            || any_matches(denied_names, path::strip(path, &self.cwd).unwrap_or(path))
        {
            return Some(false);
        }
        any_matches(allowed, path).then_some(true)
    }

    fn has_read_rules(&self) -> bool {
        self.permissions.iter().any(|rules| !rules.readable.is_empty() || !rules.unreadable.is_empty())
    }

    fn read_rules(&self) -> String {
        let rules = self.permissions.iter().map(|rules| (&rules.readable, &rules.unreadable));
        format!("{:?}", (&self.cwd, rules.filter(|(yes, no)| yes.len() + no.len() > 0).collect::<Vec<_>>()))
    }

    fn command(&self, name: &str) -> Result<(), Notice> {
        let mut lists = self.permissions.iter().filter_map(|rules| rules.commands.as_ref());
        match lists
            .find(|names| !matches!(name, "bash" | "sh") && !names.iter().any(|allowed| allowed == name))
        {
            Some(names) => Err(denied(format!("{name} may not be run"))
                .with_hint(format!("only these may: {}", names.join(" ")))),
            None => Ok(()),
        }
    }

    fn approve<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), Notice>> {
        Box::pin(async move {
            if self.permissions.iter().any(|rules| rules.stays_inside) {
                return Err(denied(format!("not allowed in a read-only call: {effect}")));
            } else if self.dry_run {
                return Err(Notice::new(NoticeKind::DryRun, effect.to_string()));
            }
            for approver in &self.approvers {
                if !approver(effect.clone()).await {
                    return Err(denied(format!("not approved: {effect}"))
                        .with_hint("ask the user; on the command line, --yes approves"));
                }
            }
            Ok(())
        })
    }

    fn audits(&self) -> bool {
        !self.auditors.is_empty()
    }

    fn audit(&self, effect: &Effect, allowed: bool) {
        self.auditors.iter().for_each(|auditor| auditor(effect, allowed));
    }
}
