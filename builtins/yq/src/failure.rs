//! How yq fails.

use hermitsh_kernel::{Errno, Stop};

pub enum Failure {
    Stop,
    /// The filter or the input makes no sense to yq. The filter may still make sense as jq's.
    Rejected(String),
    /// An error that the filter raised itself, or that the language makes no difference to.
    Final(String),
    /// Something that real yq would do and this one does not. It leaves a notice.
    Unsupported {
        message: String,
        hint: &'static str,
    },
}

pub type Attempt<T> = Result<T, Failure>;

impl From<Stop> for Failure {
    fn from(_: Stop) -> Self {
        Self::Stop
    }
}

impl Failure {
    /// A failure to `open` or `write` a file, in Go's words.
    pub fn of_file(verb: &str, name: &[u8], errno: Errno) -> Self {
        Self::Final(format!("{verb} {}: {}", String::from_utf8_lossy(name), errno.message().to_lowercase()))
    }
}

/// A [`Failure::Rejected`] with a formatted message.
macro_rules! rejected {
    ($($format:tt)*) => { $crate::failure::Failure::Rejected(format!($($format)*)) };
}
pub(super) use rejected;
