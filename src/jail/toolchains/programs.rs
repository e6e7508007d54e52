//! Follows the directories on `PATH` and the granted programs, through links and `#!` lines, to their installations.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::files::{self, fits, name};
use super::plan::Plan;
use super::{Request, installations};

/// The search path of a host that has no `PATH`.
const DEFAULT_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// The names of an installation's directories for programs.
const BIN: &str = "bin sbin condabin";
/// Directories that are too large to search for links that lead out of them.
const DISTRIBUTION: [&str; 6] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/nix", "/gnu"];
/// The programs in `/usr/bin` that are often such links.
const OFTEN_LINKED: &str = "cargo cc clang cmake dotnet go gradle java mvn node npm python python3 ruby yarn";
/// A directory with more entries than this is not searched, unless it is a `bin`.
const MAX_ENTRIES: usize = 64;
/// As many `#!` lines as Linux follows.
const MAX_INTERPRETERS: usize = 4;

/// Shows the programs, and returns the jail's search path.
pub fn show(plan: &mut Plan, request: &Request) -> Vec<PathBuf> {
    let mut dirs: Vec<_> = request.paths("PATH").collect();
    if dirs.is_empty() {
        dirs.extend(DEFAULT_PATH.map(PathBuf::from));
    }
    let mut path = Vec::new();
    for dir in dirs {
        if !path.contains(&dir) && show_directory(plan, &dir) {
            path.push(dir);
        }
    }
    for program in files::glob(Path::new("/usr/bin"), OFTEN_LINKED) {
        show_program(plan, &program, 0);
    }
    for program in request.programs {
        show_program(plan, program, MAX_INTERPRETERS);
        // A script such as `npm` looks for its interpreter on the path, and usually lies beside it.
        let dir = program.parent().filter(|dir| fits(name(dir), BIN) && !path.iter().any(|it| it == dir));
        path.extend(dir.filter(|dir| !dir.as_os_str().as_bytes().contains(&b':')).map(PathBuf::from));
    }
    path
}

/// Shows the programs in a directory on `PATH`. Returns whether the jail has any.
fn show_directory(plan: &mut Plan, spelled: &Path) -> bool {
    // WSL appends Windows' `PATH`. Its drives are slow, and every file on them is executable.
    if spelled.starts_with("/mnt") && spelled.iter().nth(2).is_some_and(|drive| drive.len() == 1) {
        return false;
    }
    let Some(route) = plan.route(spelled, false) else { return false };
    let dir = &route.end;
    if route.is_steered || plan.is_in_project(dir) {
        spelled.parent().inspect(|prefix| installations::show(plan, prefix));
        if !route.is_steered {
            plan.link(route.links);
        }
        return true;
    }
    if plan.is_shared(dir) || !dir.is_dir() {
        return false;
    }
    let is_bin = fits(name(dir), BIN);
    installations::show(plan, dir.parent().filter(|_| is_bin).unwrap_or(dir));
    let is_loose = !plan.is_shown(dir);
    if is_loose {
        let is_other_project = dir.ancestors().any(|it| installations::is_checkout(plan, it));
        if is_other_project || !is_bin && files::entries(dir).nth(MAX_ENTRIES).is_some() {
            return false;
        }
        plan.show_entries(dir, |path| files::is_program(path) && !files::is_credential(path));
    }
    if is_loose || dir == Path::new("/usr/local/bin") {
        files::entries(dir).for_each(|entry| show_program(plan, &entry.path(), MAX_INTERPRETERS));
    } else if !DISTRIBUTION.iter().any(|it| dir.starts_with(it)) {
        // An installation's scripts use its own interpreter, so only a link can lead out of it.
        let leads_out = |target: PathBuf| target.is_absolute() || target.starts_with("../..");
        let links = files::entries(dir).filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
        for link in links.map(|it| it.path()).filter(|link| link.read_link().is_ok_and(leads_out)) {
            show_program(plan, &link, 0);
        }
    }
    plan.is_visible(dir).then(|| plan.link(route.links)).is_some()
}

/// Shows a program with its installation, and as many levels of interpreters as are asked for.
fn show_program(plan: &mut Plan, path: &Path, interpreters: usize) {
    let Some(route) = plan.route(path, false).filter(|route| files::is_program(&route.end)) else { return };
    let file = &route.end;
    let is_trusted = !route.is_steered && !plan.is_in_project(file);
    if is_trusted {
        // A link may be part of an installation too, as `npm` is, and a virtual environment's `python`.
        let dirs = route.links.iter().filter_map(|(link, _)| link.parent()).filter(|it| fits(name(it), BIN));
        for dir in dirs.chain(file.parent()) {
            let prefix = dir.parent().filter(|_| fits(name(dir), BIN)).unwrap_or(dir);
            if !plan.visited.contains(prefix) {
                installations::show(plan, prefix);
            }
        }
        // A package that npm, Yarn, pnpm or Bun installed for the user needs those beside it.
        let packages = file.ancestors().filter(|dir| name(dir) == "node_modules").last();
        if let Some(dir) =
            packages.filter(|it| it.ends_with("lib/node_modules") || it.iter().any(|it| it == "global"))
        {
            plan.show(dir);
        }
        plan.show(path);
    } else {
        path.ancestors()
            .nth(2)
            .filter(|it| it.join("pyvenv.cfg").is_file())
            .inspect(|it| installations::show(plan, it));
        installations::show_python(plan, path);
        if !route.is_steered {
            plan.link(route.links.clone());
        }
    }
    let head = if interpreters > 0 { files::head(file, 256) } else { return };
    let line = head.strip_prefix(b"#!").unwrap_or_default();
    if let Some(interpreter) = line.split(u8::is_ascii_whitespace).find(|word| !word.is_empty()) {
        let interpreter = Path::new(OsStr::from_bytes(interpreter));
        match is_trusted {
            true => show_program(plan, interpreter, interpreters - 1),
            false => installations::show_python(plan, interpreter),
        }
    }
}
