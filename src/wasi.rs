//! Programs that were compiled to WASI, as commands.
#![allow(clippy::disallowed_methods)]

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermitsh_kernel::{Command, HostDirectory, path};
use hermitsh_wasi::{Library, ModuleCommand, RUNNER, ScriptCommand, Source};

use crate::Error;

/// The installable runtimes: the command, its module's name, and its description.
const RUNTIMES: [(&str, &str, &str); 4] = [
    ("python3", "python3", "the Python interpreter"),
    ("python", "python3", "the Python interpreter"),
    ("sqlite3", "sqlite3", "query SQLite databases"),
    ("js", "js", "run JavaScript, on QuickJS"),
];

const LIBRARY: &str = "/usr/local/lib/python3.13";
/// Where Python sees the prefix of the packages that every sandbox has.
const PACKAGES_AT: &str = "/usr/local/python3-packages";

/// The WASI preview 1 programs that a sandbox has. Give it to [`Builder::wasi`](crate::Builder::wasi).
///
/// Each runs as a process like any other, on the sandbox's files, pipes and limits. A module is compiled when it
/// first runs, and every sandbox of this process then shares the code.
///
/// ```no_run
/// use hermitsh::{Sandbox, Wasi};
///
/// let wasi = Wasi::new().runtimes("runtimes").module_file("lua", "lua.wasm").cache("cache");
/// let sandbox = Sandbox::builder().wasi(wasi).build()?;
/// assert_eq!(sandbox.exec("python3 -c 'print(6 * 7)'").blocking().stdout_text(), "42\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Wasi {
    modules: Vec<(String, Source)>,
    pub(crate) runtimes: Option<PathBuf>,
    cache: Option<PathBuf>,
    runs_files: bool,
}

impl Wasi {
    /// The file that `hermitsh install` marks a runtime with. It is renamed when earlier ones must be installed again.
    #[doc(hidden)]
    pub const EDITION: &str = "edition-3";

    /// The directory, beside the runtimes, of the Python packages that every sandbox has.
    #[doc(hidden)]
    pub const PACKAGES: &str = "python3-packages";

    /// The directory, beside the runtimes, that `hermitsh install` works in.
    #[doc(hidden)]
    pub const STAGING: &str = ".installing";

    /// No programs, and no cache.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a module as the command `name`, in place of any program of that name.
    pub fn module(mut self, name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        self.modules.push((name.into(), Source::Bytes(bytes.into())));
        self
    }

    /// Adds a module file of the host as the command `name`. The file is read when the command first runs.
    pub fn module_file(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.modules.push((name.into(), Source::File(path.into())));
        self
    }

    /// Adds those of `python3`, `python`, `sqlite3` and `js` that `hermitsh install` has put in `dir`, with
    /// `pip` and the commands of the Python packages there.
    ///
    /// No script of this sandbox may change them, even if it has that directory mounted.
    pub fn runtimes(self, dir: impl Into<PathBuf>) -> Self {
        Self { runtimes: Some(dir.into()), ..self }
    }

    /// Keeps compiled code in `dir`, for later processes. It is made when it is first needed.
    ///
    /// The code is trusted as the program itself is. [`Builder::mount_dir`](crate::Builder::mount_dir) never lets a
    /// script write it; a writable mount of any other kind must not reach it.
    pub fn cache(self, dir: impl Into<PathBuf>) -> Self {
        Self { cache: Some(dir.into()), ..self }
    }

    /// Lets scripts run modules that are files of the sandbox: `wasm FILE`, or `./FILE` if it is executable.
    ///
    /// Compiling is not bounded as running is: it goes on, on other threads, after the call has ended.
    pub fn allow_files(self, allowed: bool) -> Self {
        Self { runs_files: allowed, ..self }
    }

    /// The console scripts of the packages that every sandbox has, pip's first.
    pub(crate) fn scripts(&self) -> Vec<Arc<dyn Command>> {
        let Some(dir) = self.runtimes.as_ref().filter(|dir| dir.join("python3/image").is_file()) else {
            return Vec::new();
        };
        let prefixes =
            [("python3/lib/bundled", &format!("{LIBRARY}/bundled")[..]), (Self::PACKAGES, PACKAGES_AT)];
        let mut scripts: Vec<Arc<dyn Command>> = Vec::new();
        for (prefix, at) in prefixes {
            for entry in std::fs::read_dir(dir.join(prefix).join("bin")).into_iter().flatten().flatten() {
                if let Ok(name) = entry.file_name().into_string()
                    && entry.file_type().is_ok_and(|kind| kind.is_file())
                {
                    scripts.push(Arc::new(ScriptCommand {
                        at: format!("{at}/bin/{name}"),
                        name,
                        file: entry.path(),
                    }));
                }
            }
        }
        scripts
    }

    pub(crate) fn into_commands(self) -> Result<Vec<Arc<dyn Command>>, Error> {
        let mut commands: Vec<Arc<dyn Command>> = Vec::new();
        let program = |name: &str, about, source, library| {
            ModuleCommand::new(name.into(), about, source, library, self.cache.clone())
        };
        if let Some(dir) = &self.runtimes {
            for (name, module, about) in RUNTIMES {
                let file = |name: &str| Some(dir.join(module).join(name)).filter(|file| file.is_file());
                let Some(main) = file("main.wasm") else { continue };
                let library = (module == "python3").then(|| python_library(dir));
                let ready =
                    program(name, about, Source::File(main), library.filter(|library| library.dir.is_dir()));
                // A build of the user's own has neither an edition nor a recipe.
                commands.push(Arc::new(match (file(Self::EDITION), module) {
                    (Some(_), "python3") => ready.threaded(file("image")),
                    (None, _) if file("recipe").is_some() => ready.outdated(module),
                    _ => ready,
                }));
            }
        }
        for (name, source) in self.modules {
            if let Source::File(path) = &source {
                std::fs::metadata(path).map_err(|source| Error::Module { path: path.clone(), source })?;
            }
            commands.push(Arc::new(program(&name, "a WASI program", source, None)));
        }
        commands.extend(self.runs_files.then(|| Arc::new(RUNNER) as _));
        Ok(commands)
    }
}

/// The paths of a sandbox where its mounts show the runtimes in `dir`, or would if they were installed.
pub(crate) fn mounted(dir: &Path, mounts: &[HostDirectory]) -> Vec<Vec<u8>> {
    let Some(dir) = mounts.first().and_then(|_| std::path::absolute(dir).ok()) else { return Vec::new() };
    let real = dir
        .ancestors()
        .find_map(|there| Some(there.canonicalize().ok()?.join(dir.strip_prefix(there).ok()?)));
    let names = RUNTIMES.iter().map(|(_, module, ..)| module).chain([&Wasi::PACKAGES, &Wasi::STAGING]);
    let places = names.filter_map(|name| Some(real.as_ref()?.join(name)));
    let in_mounts = |place: PathBuf| {
        mounts.iter().filter_map(move |mount| match path::strip(place.as_os_str().as_bytes(), &mount.path) {
            Some(inner) => Some(path::normalize(&mount.at, inner)),
            None => path::strip(&mount.path, place.as_os_str().as_bytes()).map(|_| mount.at.clone()),
        })
    };
    places.flat_map(in_mounts).collect()
}

fn python_library(runtimes: &Path) -> Library {
    Library {
        dir: runtimes.join("python3/lib"),
        at: LIBRARY,
        except: "/usr/local/lib/python3.13/site-packages",
        packages: Some((runtimes.join(Wasi::PACKAGES), PACKAGES_AT)),
    }
}

impl fmt::Debug for Wasi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wasi")
            .field("modules", &self.modules.iter().map(|(name, _)| name).collect::<Vec<_>>())
            .field("runtimes", &self.runtimes)
            .field("cache", &self.cache)
            .field("runs_files", &self.runs_files)
            .finish()
    }
}
