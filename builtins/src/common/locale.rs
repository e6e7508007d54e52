//! The one thing that the locale decides: whether characters are UTF-8 or bytes.

use hermitsh_kernel::Process;

/// False under `LC_ALL=C` and its like.
pub fn is_utf8(p: &Process) -> bool {
    let name = ["LC_ALL", "LC_CTYPE", "LANG"]
        .iter()
        .find_map(|name| p.env().get(name).filter(|value| !value.is_empty()));
    !matches!(name, None | Some(b"C" | b"POSIX"))
}
