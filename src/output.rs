//! What a call gives back.

use std::borrow::Cow;

use hermitsh_kernel::{Ending, Report};

use crate::{ChangeKind, Limit, Notice};

/// The result of a call. With serde, it is written as the JSON that `hermitsh --json` prints.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// Standard output, unless it was streamed.
    pub stdout: Vec<u8>,
    /// Standard error, unless it was streamed.
    pub stderr: Vec<u8>,
    /// The script's status; 124 after the time limit, 125 after another, and 130 if cancelled.
    pub exit_code: u8,
    /// The limit that ended the call. The output so far is kept.
    pub limit: Option<Limit>,
    /// The files that the call changed, in path order.
    pub changes: Vec<Change>,
    /// What was unsupported, refused or cut short, whatever the script did with standard error.
    pub notices: Vec<Notice>,
    /// The names and values of the shell's variables when the script ended, if
    /// [`Exec::collect_variables`](crate::Exec::collect_variables) asked for them.
    ///
    /// Arrays, namerefs and the variables that bash itself maintains are left out. There are none if a limit or
    /// cancellation stopped the script.
    pub variables: Vec<(Vec<u8>, Vec<u8>)>,
}

/// A file that a call changed. A directory is listed only if no change lies beneath it, or for its mode.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The file's absolute path, with symbolic links resolved. Bytes that are not UTF-8 are U+FFFD: see
    /// [`Change::path_bytes`].
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// The exact path, if it is not UTF-8.
    bytes: Option<Box<[u8]>>,
}

impl Change {
    pub(crate) fn from_tree(change: hermitsh_vfs::Change) -> Self {
        let path = String::from_utf8_lossy(&change.path);
        let bytes = matches!(path, Cow::Owned(_)).then(|| change.path[..].into());
        Self { path: path.into(), kind: change.kind, bytes }
    }

    /// The exact bytes of its path, which [`Files`](crate::Files) accepts even if they are not UTF-8.
    pub fn path_bytes(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or(self.path.as_bytes())
    }
}

impl Output {
    pub(crate) fn from_report(report: Report) -> Self {
        let Report { status, ending, stdout, stderr, changes, notices } = report;
        let limit = if let Some(Ending::Limit(limit)) = ending { Some(limit) } else { None };
        Self {
            stdout,
            stderr,
            exit_code: status.0,
            limit,
            changes: changes.into_iter().map(Change::from_tree).collect(),
            notices,
            variables: Vec::new(),
        }
    }

    /// Whether the status is 0.
    pub fn success(&self) -> bool {
        self.exit_code == 0
    }

    /// The value of one of the [`variables`](Self::variables).
    pub fn variable(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.variables.iter().find(|(own, _)| own == name.as_ref()).map(|(_, value)| &value[..])
    }

    /// Standard output as text, with U+FFFD for what is not UTF-8.
    pub fn stdout_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    /// Standard error as text, with U+FFFD for what is not UTF-8.
    pub fn stderr_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }
}

impl std::fmt::Debug for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Output").field("stdout", &self.stdout_text()).field("stderr", &self.stderr_text()))
            .field("exit_code", &self.exit_code)
            .field("limit", &self.limit)
            .field("changes", &self.changes)
            .field("notices", &self.notices)
            .finish_non_exhaustive()
    }
}
