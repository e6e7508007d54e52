//! The options that add WASI programs, and where the host keeps runtimes and compiled code.

use std::ffi::OsString;
use std::path::PathBuf;

use hermitsh::Builder;
#[cfg(feature = "wasi")]
use hermitsh::Wasi;

use crate::Failure;

#[derive(Clone, Default)]
pub struct WasiOptions {
    /// Each is `NAME=FILE`.
    pub modules: Vec<OsString>,
    pub runs_files: bool,
    pub runtimes: Option<PathBuf>,
    pub no_runtimes: bool,
}

/// Our directory in one of the XDG base directories.
#[cfg(feature = "wasi")]
fn own_dir(variable: &str, default: &str) -> Option<PathBuf> {
    let given = std::env::var_os(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(given.or_else(|| Some(std::env::home_dir()?.join(default)))?.join("hermitsh"))
}

/// Where compiled code and downloads are kept.
#[cfg(feature = "wasi")]
pub fn cache_dir() -> Option<PathBuf> {
    own_dir("XDG_CACHE_HOME", ".cache")
}

/// Settings with no programs yet, which keep compiled code in the user's cache directory.
#[cfg(feature = "wasi")]
pub fn cached() -> Wasi {
    cache_dir().into_iter().fold(Wasi::new(), Wasi::cache)
}

#[cfg(not(feature = "wasi"))]
impl WasiOptions {
    /// Fails if an option asks for WASI programs.
    pub fn grant(&self, builder: Builder) -> Result<Builder, Failure> {
        if self.modules.is_empty() && !self.runs_files && self.runtimes.is_none() {
            return Ok(builder);
        }
        Err(Failure::needs_feature("each of --wasi, --allow-wasm and --runtimes", "wasi"))
    }
}

#[cfg(feature = "wasi")]
impl WasiOptions {
    pub fn runtimes_dir(&self) -> Option<PathBuf> {
        let dir = self.runtimes.clone().or_else(|| own_dir("XDG_DATA_HOME", ".local/share"));
        dir.filter(|_| !self.no_runtimes)
    }

    /// Adds the installed runtimes, and the programs that the options name.
    pub fn grant(&self, builder: Builder) -> Result<Builder, Failure> {
        use std::ffi::OsStr;
        use std::os::unix::ffi::OsStrExt;

        if let Some(dir) = self.runtimes.as_ref().filter(|dir| !dir.is_dir()) {
            return Err(format!("--runtimes {}: no such directory", dir.display()).into());
        }
        let mut wasi = self.runtimes_dir().into_iter().fold(cached(), Wasi::runtimes);
        for module in &self.modules {
            let [name, file] = module.as_bytes().splitn(2, |&byte| byte == b'=').collect::<Vec<_>>()[..]
            else {
                return Err("--wasi needs NAME=FILE".into());
            };
            wasi = wasi.module_file(str::from_utf8(name)?, OsStr::from_bytes(file));
        }
        Ok(builder.wasi(wasi.allow_files(self.runs_files)))
    }
}
