//! How a subcommand ends early.

use std::fmt::Display;

use hermitsh_kernel::{Error, Stop};

pub type Result<T = u8, E = Fail> = std::result::Result<T, E>;

pub enum Fail {
    /// Git's own words for standard error, and the exit status.
    Said(Vec<u8>, u8),
    /// What the kernel reports: a limit, a write error or a refusal with its notice.
    Kernel(Error),
}

impl From<Error> for Fail {
    fn from(error: Error) -> Self {
        Self::Kernel(error)
    }
}

impl From<Stop> for Fail {
    fn from(stop: Stop) -> Self {
        Self::Kernel(stop.into())
    }
}

/// Refuses something by name, with a notice.
pub fn refuse(what: impl Display) -> Fail {
    Error::unsupported(what).with_status(128).into()
}

pub fn refuse_with(what: impl Display, hint: &str) -> Fail {
    Error::unsupported(what).with_hint(hint).with_status(128).into()
}

/// A line or more for standard error, and a status.
macro_rules! exit {
    ($status:expr, $($piece:expr),+ $(,)?) => {
        $crate::fail::Fail::Said(cat!($($piece),+, "\n"), $status)
    };
}

macro_rules! fatal {
    ($($piece:expr),+ $(,)?) => { exit!(128, "fatal: ", $($piece),+) };
}

/// Returns with a fatal error.
macro_rules! die {
    ($($piece:expr),+ $(,)?) => { return Err(fatal!($($piece),+)) };
}

/// Writes pieces to standard output.
macro_rules! say {
    ($git:expr, $($piece:expr),+ $(,)?) => {{
        let text = cat!($($piece),+);
        $git.p.write(&text).await?
    }};
}

/// Writes pieces and a newline to standard error.
macro_rules! tell {
    ($git:expr, $($piece:expr),+ $(,)?) => {{
        let text = cat!($($piece),+, "\n");
        $git.p.write_stderr(&text).await
    }};
}
