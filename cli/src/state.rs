//! Which state and which root an invocation works with.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use hermitsh::{Permissions, Sandbox, State, StateError, block_on};
use sha2::{Digest, Sha256};

use crate::Failure;
use crate::options::Options;

/// Where the sandbox has the root.
pub const PROJECT: &str = "/home/user/project";

/// A path as a shell would take it.
pub fn quoted(path: &Path) -> String {
    let quoted = shlex::bytes::try_quote(path.as_os_str().as_bytes()).unwrap_or_default();
    String::from_utf8_lossy(&quoted).replace(char::is_control, "?")
}

fn refused(path: &Path, error: StateError) -> Failure {
    let advice = match &error {
        StateError::OtherRoot(root) => format!("; run there, or give --root {}", quoted(root)),
        _ => String::new(),
    };
    format!("--state {}: {error}{advice}", path.display()).into()
}

pub fn open(path: &Path, sandbox: &Sandbox) -> Result<State, Failure> {
    State::open(path, sandbox).map_err(|error| refused(path, error))
}

pub fn save(state: &State) -> Result<(), Failure> {
    block_on(state.save()).map_err(|error| Failure::io(format!("the last changes were not saved: {error}")))
}

/// The user's directory for default states, which are those not named by `--state`.
fn state_dir() -> io::Result<PathBuf> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    let base = named.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    base.map(|base| base.join("hermitsh")).ok_or_else(|| io::Error::other("there is no home directory"))
}

/// Globs for the sandbox paths at which the state, or the directory of default states, shows through a mount. Each
/// mount is a host directory and its mount point.
pub fn globs<'a>(state: Option<&Path>, mounts: impl Iterator<Item = (&'a Path, &'a [u8])>) -> Vec<String> {
    let canonical = |file: &Path| {
        let file = file.canonicalize().or_else(|_| std::path::absolute(file)).ok()?;
        Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?))
    };
    let unnamed = state_dir().and_then(fs::canonicalize).ok();
    let places: Vec<_> = state.and_then(canonical).into_iter().chain(unnamed).collect();
    let mut globs = Vec::new();
    for (source, at) in mounts.filter(|_| !places.is_empty()) {
        let Ok(source) = source.canonicalize() else { continue };
        for inner in places.iter().filter_map(|place| place.strip_prefix(&source).ok()) {
            let shown = Path::new(OsStr::from_bytes(at)).join(inner).to_string_lossy().into_owned();
            let glob = Permissions::escape(&shown);
            // SQLite keeps its journal beside the file.
            globs.extend(["", "-journal", "-wal"].map(|end| format!("{glob}{end}")));
        }
    }
    globs
}

fn make_state_dir() -> io::Result<PathBuf> {
    let dir = state_dir()?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
    made.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", dir.display()))).map(|()| dir)
}

/// How the names of a root's states start. The root is a canonical path.
fn stem(root: &Path) -> String {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(|c| c.is_alphanumeric() || *c == '_').take(40).collect();
    format!("{name}-{:.16x}", Sha256::digest(root.as_os_str().as_bytes()))
}

/// Makes an empty file for a state that keeps work which would otherwise be lost.
pub fn make_spare(root: &Path) -> io::Result<PathBuf> {
    let prefix = format!("{}-", stem(&fs::canonicalize(root)?));
    let file = tempfile::Builder::new().prefix(&prefix).suffix(".state").tempfile_in(make_state_dir()?)?;
    Ok(file.keep()?.1)
}

fn root_of(path: &Path) -> Result<Option<PathBuf>, Failure> {
    State::find_root(path, ".").map_err(|error| refused(path, error))
}

/// The options of a script. Unless a root is named, a state must be used where it was made.
pub fn for_scripts(options: &Options) -> Result<Options, Failure> {
    let mut options = options.clone();
    let Some(path) = options.state.as_deref().filter(|_| options.root.is_none() && !options.no_root) else {
        return Ok(options);
    };
    // Where the root is there and is not this directory, opening the state says so.
    if let Some(root) = root_of(path)?.filter(|root| !root.is_dir()) {
        let gone = format!("the root of {}, {}, is gone", path.display(), root.display());
        if options.apply || options.diff {
            return Err(format!("{gone}; give --root DIR to use another").into());
        }
        crate::warn(format_args!(
            "{gone}, so only the state's own files are there; --root DIR gives it another"
        ));
        options.no_root = true;
        options.cwd = Some(Path::new(PROJECT).join(options.cwd.unwrap_or_default()).into());
    }
    Ok(options)
}

/// The options of `hermitsh mcp`, which always keeps the changes to a root.
#[cfg(feature = "mcp")]
pub fn for_server(options: &Options) -> Result<Options, Failure> {
    let mut options = for_scripts(options)?;
    let Some(named) = options.root() else { return Ok(options) };
    let root =
        fs::canonicalize(named).map_err(|error| format!("cannot mount {}: {error}", named.display()))?;
    let home = std::env::home_dir().and_then(|home| fs::canonicalize(home).ok());
    if options.root.is_none() && (root.parent().is_none() || home.as_ref() == Some(&root)) {
        let root = quoted(&root);
        return Err(format!(
            "mcp would show all of {root}, where it was started; give --root DIR or --no-root"
        )
        .into());
    } else if options.state.is_none() {
        let dir = make_state_dir()
            .map_err(|error| format!("mcp has nowhere to keep its work: {error}; give --state FILE"))?;
        options.state = Some(dir.join(format!("{}.state", stem(&root))));
    }
    options.root = Some(root);
    Ok(options)
}

/// The options for `status`, `diff`, `apply` and `discard`, completed with the state, if there is one, and its root.
pub fn for_review(options: &Options) -> Result<Options, Failure> {
    let mut options = options.clone();
    if let Some(path) = &options.state {
        fs::metadata(path).map_err(|error| format!("--state {}: {error}", path.display()))?;
        if options.root.is_none() {
            options.root = root_of(path)?;
        }
        return Ok(options);
    }
    let named = options.root().unwrap_or(".".as_ref());
    let start = fs::canonicalize(named).or_else(|_| std::path::absolute(named))?;
    let (dir, depth) = (state_dir()?, if options.root.is_some() { 1 } else { usize::MAX });
    let states = start.ancestors().take(depth).map(|root| (root, dir.join(format!("{}.state", stem(root)))));
    // Choose the nearest state that has changes, as git finds a repository from a directory inside it.
    let states: Vec<_> = states.filter(|(_, state)| state.exists()).collect();
    let busy =
        states.iter().find(|(_, state)| states.len() == 1 || root_of(state).is_ok_and(|root| root.is_some()));
    if let Some((root, state)) = busy.or(states.first()) {
        (options.root, options.state) = (Some(root.into()), Some(state.clone()));
    }
    Ok(options)
}
