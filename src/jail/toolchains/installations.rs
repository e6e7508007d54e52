//! Recognises the directory that a toolchain is installed in, and shows the parts of it that make it run.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::files::{self, fits, glob, name};
use super::plan::Plan;

/// The parts of any installation. `etc` and `var` are not among them.
const PARTS: &str = "bin sbin include lib lib32 lib64 libexec man share CHANGELOG.md LICENSE README.md";
/// What proves that a directory has Python's standard library.
const PYTHON: &str = "lib/python*/os.py lib64/python*/os.py lib/pypy*/os.py";
/// For each kind of installation: the paths of which any one marks it, and its further parts.
const KINDS: [(&str, &str); 10] = [
    ("pyvenv.cfg", "pyvenv.cfg .gitignore .lock CACHEDIR.TAG"),
    ("conda-meta", "*-linux-gnu compiler_compat condabin fonts go ssl"),
    ("Cellar", "Cellar Homebrew opt"),
    ("lib/jvm.cfg jre/lib/rt.jar", "conf jmods jre legal release"),
    ("pkg/tool", "api go.env misc pkg src VERSION"),
    ("bin/m2.conf", "boot"),
    ("host/fxr", "dotnet host packs sdk sdk-manifests shared templates"),
    (
        "include/node lib/node_modules lib/gcc lib/clang lib/rustlib lib/ruby/gems lib/perl5 lib/R",
        "*-linux-* *-eabi",
    ),
    ("lib/erlang lib/elixir lib/std/std.zig lib/gradle-launcher-* share/cmake-*", ""),
    (PYTHON, "BUILD"),
];
/// What is shown where the installation shares its directory with other things, as in `~/.local`.
const SHARED_PARTS: &str = "include/python* lib/libpython* lib/pypy* lib/python*";
/// What in an installation may have credentials. It matters where all of one is shown, as in `/usr` or pyenv's.
const PRIVATE: &str = "conda-meta etc pkgs conf/settings.xml conf/management/jmxremote.password";
const SETTINGS: &str =
    ".condarc condarc pip.conf envs/*/pip.conf bin/activate bin/postactivate lib/node_modules/npm/npmrc";

/// How many entries of a project's top directory are looked at for virtual environments.
const MAX_ENTRIES: usize = 256;

/// Shows the installation at a path that the host's environment gave, if it is one.
pub fn show(plan: &mut Plan, prefix: &Path) {
    let Some(route) = plan.route(prefix, false) else { return };
    let is_venv = route.end.join("pyvenv.cfg").is_file();
    // A project's `.venv` may be a link to an environment that is kept elsewhere.
    if is_venv || !route.is_steered {
        show_parts(plan, &route.end);
        if plan.is_visible(&route.end) {
            plan.link(route.links);
        }
    }
    if is_venv {
        show_base(plan, &route.end);
    }
}

/// Whether a directory is somebody's checkout, and so another project whatever else it looks like.
pub fn is_checkout(plan: &Plan, dir: &Path) -> bool {
    !plan.is_shared(dir) && [".git", ".hg", ".jj"].iter().any(|name| dir.join(name).exists())
}

fn show_parts(plan: &mut Plan, prefix: &Path) {
    if !plan.visited.insert(prefix.to_owned()) || plan.is_in_project(prefix) {
        return;
    }
    let has = |marks: &str| marks.split(' ').any(|mark| !glob(prefix, mark).is_empty());
    if plan.is_shown(prefix) {
        // The system's rules have seen to `/usr` and `/usr/local`, whose `etc` is needed in part.
        if prefix.components().count() > 3 {
            cover_credentials(plan, prefix);
        }
    } else if plan.is_shared(prefix) {
        if has(PYTHON) {
            show_within(plan, prefix, SHARED_PARTS);
        }
    } else if !is_checkout(plan, prefix) {
        let is_for_software = prefix.starts_with("/opt") || prefix.iter().any(|part| part == ".sdkman");
        let kind = KINDS.iter().find(|(marks, _)| has(marks)).map(|(_, parts)| *parts);
        let Some(parts) = kind.or(is_for_software.then_some("")) else { return };
        plan.show_entries(prefix, |part| fits(name(part), PARTS) || fits(name(part), parts));
        // Maven's `conf` is left out for its `settings.xml`, apart from this.
        show_within(plan, prefix, "conf/logging");
        cover_credentials(plan, prefix);
    }
}

/// Shows paths beneath an installation, except those that a link leads out of it.
fn show_within(plan: &mut Plan, prefix: &Path, patterns: &str) {
    let is_within = |part: &&PathBuf| part.canonicalize().is_ok_and(|it| it.parent() == part.parent());
    glob(prefix, patterns).iter().filter(is_within).for_each(|part| _ = plan.show(part));
}

/// Covers the credentials that an installation at a canonical path may have.
pub fn cover_credentials(plan: &mut Plan, prefix: &Path) {
    // Maven does not start with empty settings, so they are covered only if they have a password.
    let is_harmless = |path: &Path| name(path) == "settings.xml" && !has_maven_password(path);
    let private = glob(prefix, PRIVATE).into_iter().filter(|path| !is_harmless(path));
    private
        .flat_map(|path| path.canonicalize())
        .filter(|it| it.starts_with(prefix))
        .for_each(|it| plan.cover(&it));
    plan.cover_secrets(prefix, SETTINGS);
}

/// Whether Maven's settings have a credential outside their comments, where the stock file has its examples.
fn has_maven_password(settings: &Path) -> bool {
    let text = files::head(settings, 1 << 20);
    let mut live = text.split_str("-->").filter_map(|piece| piece.split_str("<!--").next());
    live.any(|piece| ["<pass", "<httpHeaders", "@"].iter().any(|sign| piece.contains_str(sign)))
}

/// Shows the interpreters that the virtual environments at the top of each project were made from.
pub fn show_bases_of_projects(plan: &mut Plan) {
    for project in plan.projects {
        let entries = files::entries(project).take(MAX_ENTRIES);
        let dirs = entries.filter(|it| it.file_type().is_ok_and(|it| !it.is_file())).map(|it| it.path());
        let mut venvs: Vec<_> =
            dirs.chain([project.clone(), project.join(".venv"), project.join("venv")]).collect();
        venvs.sort();
        venvs.dedup();
        venvs.iter().filter(|dir| dir.join("pyvenv.cfg").is_file()).for_each(|venv| show_base(plan, venv));
    }
}

/// Shows the interpreter that a virtual environment was made from.
fn show_base(plan: &mut Plan, venv: &Path) {
    show_python(plan, &venv.join("bin/python"));
    // The interpreter is a copy if the environment was made with `--copies`.
    for line in files::head(&venv.join("pyvenv.cfg"), 4096).lines() {
        if let Some((key, home)) = line.split_once_str("=")
            && key.trim_ascii() == b"home"
        {
            let home = Path::new(OsStr::from_bytes(home.trim_ascii()));
            return ["python3", "python"].iter().for_each(|name| show_python(plan, &home.join(name)));
        }
    }
}

/// Follows a path that a project may have chosen, provided that it ends at an installed Python.
pub fn show_python(plan: &mut Plan, path: &Path) {
    let Some(route) = plan.route(path, true) else { return };
    let Some(prefix) = route.end.parent().filter(|dir| name(dir) == "bin").and_then(Path::parent) else {
        return;
    };
    let is_python = fits(name(&route.end), "python* pypy*") && files::is_program(&route.end);
    if is_python
        && (plan.is_shown(&route.end) || !is_checkout(plan, prefix) && !glob(prefix, PYTHON).is_empty())
    {
        show_parts(plan, prefix);
        plan.show(&route.end);
        plan.link(route.links);
    }
}
