//! Programs that were compiled to WASI, as commands.
#![allow(clippy::disallowed_methods)]

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hermitsh_kernel::Command;
use hermitsh_wasi::{Library, Program, RUNNER, Source};

use crate::Error;

/// Each ready runtime's command, its module's name, and what it is.
const RUNTIMES: [(&str, &str, &str); 4] = [
    ("python3", "python3", "the Python interpreter"),
    ("python", "python3", "the Python interpreter"),
    ("sqlite3", "sqlite3", "query SQLite databases"),
    ("js", "js", "run JavaScript, on QuickJS"),
];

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
    runtimes: Option<PathBuf>,
    cache: Option<PathBuf>,
    runs_files: bool,
}

impl Wasi {
    /// No programs, and no cache.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a module as the command `name`, in place of any program of that name.
    pub fn module(mut self, name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        self.modules.push((name.into(), Source::Bytes(bytes.into())));
        self
    }

    /// The same for a file of the host, which is read when the command first runs.
    pub fn module_file(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.modules.push((name.into(), Source::File(path.into())));
        self
    }

    /// Adds those of `python3`, `python`, `sqlite3` and `js` that `hermitsh install` has put in `dir`.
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

    pub(crate) fn into_commands(self) -> Result<Vec<Arc<dyn Command>>, Error> {
        let mut commands: Vec<Arc<dyn Command>> = Vec::new();
        let mut add = |name: &str, about, source, library| {
            commands.push(Arc::new(Program::new(name.into(), about, source, library, self.cache.clone())));
        };
        if let Some(dir) = &self.runtimes {
            for (name, module, about) in RUNTIMES {
                let path = dir.join(module).join("main.wasm");
                if path.is_file() {
                    let library = (module == "python3").then(|| python_library(dir));
                    let library = library.filter(|library| library.dir.is_dir());
                    add(name, about, Source::File(path), library);
                }
            }
        }
        for (name, source) in self.modules {
            if let Source::File(path) = &source {
                std::fs::metadata(path).map_err(|source| Error::Module { path: path.clone(), source })?;
            }
            add(&name, "a WASI program", source, None);
        }
        commands.extend(self.runs_files.then(|| Arc::new(RUNNER) as _));
        Ok(commands)
    }
}

fn python_library(runtimes: &Path) -> Library {
    Library {
        dir: runtimes.join("python3/lib"),
        at: "/usr/local/lib/python3.12",
        except: "/usr/local/lib/python3.12/site-packages",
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
