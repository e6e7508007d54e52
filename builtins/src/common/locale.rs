//! The one thing that the locale decides: whether characters are UTF-8 or bytes.

use hermitsh_kernel::Process;

/// False under `LC_ALL=C` and its like.
pub fn is_utf8(p: &Process) -> bool {
    p.is_utf8()
}
