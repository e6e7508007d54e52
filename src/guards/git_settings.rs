//! The paths of a real directory that tell the host's git what programs to run.

use hermitsh_engines::git_files::OPERATIONS;
use hermitsh_vfs::path;

/// The entries of a git directory that can name programs to run, or that say where such settings are.
const SETTINGS: [&str; 6] = ["commondir", "config", "config.worktree", "hooks", "rebase-merge", "sequencer"];

/// Normalises a name as a case-insensitive filesystem would, dropping the characters that HFS+ and NTFS ignore.
fn folded(name: &[u8]) -> String {
    let is_invisible = |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let name = String::from_utf8_lossy(name).replace(is_invisible, "").to_uppercase().to_lowercase();
    match name.split(':').next().unwrap_or_default().trim_end_matches([' ', '.']) {
        "git~1" => ".git".into(),
        plain => plain.into(),
    }
}

/// Whether changing `path`, which is relative and has no link in it, could make git run a program.
///
/// `is_dir` says that it is a directory before and after. `has_head` says whether a directory has a file named
/// `HEAD`, and so may be a repository whatever it is called.
pub fn is_git_setting(path: &[u8], is_dir: bool, has_head: impl Fn(&[u8]) -> bool) -> bool {
    let parts: Vec<_> = path::components(path).collect();
    let names: Vec<_> = parts.iter().map(|part| folded(part)).collect();
    let is_outside = |end: usize| !names[..end].iter().any(|name| name == ".git");
    let is_repository = |end: usize| match &names[..end] {
        [.., last] if last == ".git" => true,
        [.., dir, worktrees, _] if dir == ".git" && worktrees == "worktrees" => true,
        _ => is_outside(end) && has_head(&parts[..end].join(&b'/')),
    };
    let Some(last) = parts.len().checked_sub(1) else { return false };
    // A file or link named .git leads to settings elsewhere, and a HEAD makes a repository of any directory.
    let is_head = parts[last] == b"HEAD" || cfg!(target_os = "macos") && names[last] == "head";
    // A git directory under another name, such as one mounted alone, already has a HEAD, with more under logs and refs.
    let is_own_head = || {
        let is_kept_in = |end: usize| end == last || matches!(&names[end][..], "logs" | "refs");
        (0..=last).any(|end| is_kept_in(end) && has_head(&parts[..end].join(&b'/')))
    };
    // In `modules`, only the repository of a submodule that is there already may be changed, settings aside.
    let is_submodule_setting = |modules: usize| {
        let innermost = names.iter().rposition(|name| name == "modules").unwrap_or(modules);
        !(innermost + 2..=last).any(|end| has_head(&parts[..end].join(&b'/')))
            || names[modules..].iter().any(|name| SETTINGS.contains(&&name[..]))
    };
    let is_am_setting = |at: usize| names.get(at + 1).map_or(!is_dir, |name| name == "apply-opt");
    (0..=last).any(|at| names[at] == "modules" && is_repository(at) && is_submodule_setting(at))
        || !is_dir && (names[last] == ".git" || is_head && is_outside(last) && !is_own_head())
        || (0..=last).any(|at| names[at] == "rebase-apply" && is_repository(at) && is_am_setting(at))
        || (0..=last).any(|at| SETTINGS.contains(&&names[at][..]) && is_repository(at))
}

/// The directory of a stopped rebase or series of picks, if `path` is that or one of its files, and is a setting for
/// no other reason. Of a stopped `git am` it is the one file that is guarded. Only names that no filesystem would fold
/// count.
pub fn operation_of(path: &[u8], is_dir: bool, has_head: impl Fn(&[u8]) -> bool) -> Option<&[u8]> {
    let (dir, name) = (if is_dir { path } else { path::dirname(path) }, path::basename(path));
    let is_plain =
        name.iter().all(|byte| byte.is_ascii_lowercase() || b"-_.".contains(byte)) && !name.ends_with(b".");
    let operation = path::basename(dir);
    let is_for_am = operation == b"rebase-apply" && name == b"apply-opt";
    let is_known = is_for_am || OPERATIONS.iter().any(|known| operation == known.as_bytes());
    let neighbour = [&dir[..dir.len() - operation.len()], b"index"].concat();
    (is_plain && is_known && !is_git_setting(&neighbour, false, has_head)).then_some(if is_for_am {
        path
    } else {
        dir
    })
}
