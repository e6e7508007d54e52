//! The names of hermitsh's own files on the host, which no script may make, change, link or move there.

use std::io;
use std::path::Path;

use hermitsh_vfs::{APPLY_DIR, HostDir, path};

/// How the names of cached native code end. Whoever can write such a file can run anything on the host.
const CODE_SUFFIX: &str = ".hermit-code";

// The suffix is reserved in builds without the cache too, so it is spelled in both places. They must agree.
#[cfg(feature = "wasi")]
const _: () = assert!(CODE_SUFFIX.eq_ignore_ascii_case(hermitsh_wasi::CACHE_SUFFIX));

/// Whether a path ends in a name that is hermitsh's own.
pub fn is_reserved(path: &[u8]) -> bool {
    // Some filesystems ignore case, invisible characters, or final dots and spaces.
    let letters = path::basename(path).iter().filter(|byte| byte.is_ascii_graphic());
    let name: String = letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect();
    name.trim_end_matches('.').ends_with(CODE_SUFFIX) || name.starts_with(APPLY_DIR)
}

/// Opens a directory of the host, in which reserved names cannot be made or changed.
pub fn open_dir(path: &Path) -> io::Result<HostDir> {
    HostDir::open(path, is_reserved)
}
