//! How a command fails.

use std::fmt::Display;

use crate::{Errno, Status, Stop};

/// What a command's functions return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that ends the command. The kernel prints it after the command's name.
///
/// The status is the [`Spec`](crate::Spec)'s unless [`Error::with_status`] gives another.
#[derive(Debug)]
pub struct Error(pub(crate) Box<Failure>);

#[derive(Debug)]
pub(crate) struct Failure {
    pub cause: Cause,
    pub message: Vec<u8>,
    pub status: Option<Status>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Cause {
    Failed,
    Usage,
    Unsupported {
        hint: Option<String>,
    },
    /// A usage error that may also be an option of the real tool which hermitsh lacks, so it leaves a notice too.
    UnknownOption {
        hint: Option<String>,
    },
    Stopped,
}

impl Error {
    pub(crate) fn of(cause: Cause, message: Vec<u8>) -> Self {
        Self(Box::new(Failure { cause, message, status: None }))
    }

    /// An error that prints as `NAME: message`. With an empty message, nothing is printed.
    pub fn new(message: impl Into<Vec<u8>>) -> Self {
        Self::of(Cause::Failed, message.into())
    }

    /// An error that prints as `NAME: subject: reason`.
    pub fn about(subject: impl AsRef<[u8]>, reason: impl Display) -> Self {
        Self::new([subject.as_ref(), format!(": {reason}").as_bytes()].concat())
    }

    /// A usage error, which prints as `NAME: message` and then `Try 'NAME --help' for more information.`
    pub fn usage(message: impl Into<Vec<u8>>) -> Self {
        Self::of(Cause::Usage, message.into())
    }

    /// An error that prints as `NAME: what is not supported`, and also leaves a notice.
    pub fn unsupported(what: impl Display) -> Self {
        Self::of(Cause::Unsupported { hint: None }, format!("{what} is not supported").into_bytes())
    }

    /// Gives the notice of an unsupported feature a hint.
    pub fn with_hint(mut self, text: impl Into<String>) -> Self {
        if let Cause::Unsupported { hint } = &mut self.0.cause {
            *hint = Some(text.into());
        }
        self
    }

    /// Ends the command with this status.
    pub fn with_status(mut self, status: u8) -> Self {
        self.0.status = Some(Status(status));
        self
    }

    /// The message, without the command's name.
    pub fn message(&self) -> &[u8] {
        &self.0.message
    }

    /// Whether this is a plain failure, whose message is all there is to report.
    pub fn is_failure(&self) -> bool {
        self.0.cause == Cause::Failed
    }

    /// Whether this is a [`Stop`], which must be passed up and not reported.
    pub fn is_stop(&self) -> bool {
        self.0.cause == Cause::Stopped
    }
}

impl From<Stop> for Error {
    fn from(_: Stop) -> Self {
        Self::of(Cause::Stopped, Vec::new())
    }
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::new(errno.message())
    }
}
