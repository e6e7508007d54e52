//! The two users of a sandbox, each of which has a group of the same name and number.

use hermitsh_kernel::USER_ID;

pub fn name(id: u32) -> &'static str {
    if id == 0 { "root" } else { "user" }
}

/// The id that a name or a number stands for. A number need not belong to anyone.
pub fn id(text: &[u8]) -> Option<u32> {
    match text {
        b"root" => Some(0),
        b"user" => Some(USER_ID),
        _ => std::str::from_utf8(text).ok()?.parse().ok(),
    }
}
