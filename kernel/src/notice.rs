//! Notices: messages from a call to its caller. They are separate from the output, so no redirection can hide them.

use std::fmt;

use hermitsh_engines::quote::shell_escape;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Obstacle, Restriction, System};

/// What a notice is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoticeKind {
    /// The script used a command, option or feature that is not here.
    Unsupported,
    /// The script tried something that it has not been granted.
    Denied,
    /// A limit ended the call.
    Limit,
    /// The call was cancelled.
    Cancelled,
    /// Jobs were still running when the script ended.
    Jobs,
    /// A lazy file, a mount or a command failed on the host's side.
    Host,
    /// A result is not what the real tool's would be.
    Inexact,
    /// A read-write mount was changed, which nothing can undo.
    Shared,
    /// An external effect was shown and not carried out.
    DryRun,
}

impl fmt::Display for NoticeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unsupported => "unsupported",
            Self::Denied => "denied",
            Self::Limit => "limit",
            Self::Cancelled => "cancelled",
            Self::Jobs => "jobs",
            Self::Host => "host",
            Self::Inexact => "inexact",
            Self::Shared => "shared",
            Self::DryRun => "dry-run",
        })
    }
}

/// Something that the caller should know, which `2>/dev/null` cannot hide.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// What the notice is about.
    pub kind: NoticeKind,
    /// What happened.
    pub message: String,
    /// What to do instead, where there is something.
    pub hint: Option<String>,
}

/// An object with `kind`, `message` and `hint`, which is null if there is none.
impl Serialize for Notice {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(3))?;
        map.serialize_entry("kind", &format_args!("{}", self.kind))?;
        map.serialize_entry("message", self.message.as_str())?;
        map.serialize_entry("hint", &self.hint.as_deref())?;
        map.end()
    }
}

impl Notice {
    /// A notice without a hint.
    pub fn new(kind: NoticeKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None }
    }

    /// Adds a hint.
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl System {
    /// `notice`, with the advice for `obstacle` as its hint.
    pub fn advised(&self, notice: Notice, obstacle: Obstacle) -> Notice {
        Notice { hint: (self.advice)(obstacle), ..notice }
    }

    /// The notice that something was refused, with the advice for `obstacle` as its hint.
    pub(crate) fn refused(&self, message: impl Into<String>, obstacle: Obstacle) -> Notice {
        self.advised(Notice::new(NoticeKind::Denied, message), obstacle)
    }

    /// The notice that a change to one of git's settings on the host was refused.
    pub fn git_setting_refused(&self, path: &[u8]) -> Notice {
        let path = shell_escape(path);
        let message = format!("{path} was not changed on the host, since it can tell git to run programs");
        self.refused(message, Obstacle::GitSetting)
    }

    /// The notice that a file was withheld from the script: by a rule if `is_denied`, or else because it holds
    /// credentials.
    pub(crate) fn file_kept(&self, path: &[u8], what: Restriction, is_denied: bool) -> Notice {
        let shown = shell_escape(path);
        let why = if is_denied { "reading it is denied" } else { "it holds credentials" };
        let message = match what {
            Restriction::Contents if is_denied => format!("{shown} may not be read"),
            Restriction::Contents => format!("{shown} may not be read, since {why}"),
            Restriction::Credentials => format!("the credentials in {shown} are masked"),
            Restriction::Name => format!("{shown} may not have that name, since {why}"),
            Restriction::Change => format!("{shown} may not be changed in that way, since {why}"),
        };
        self.refused(message, if is_denied { Obstacle::ReadDenied } else { Obstacle::Credentials(path) })
    }
}

const MOST_NOTICES: usize = 50;
/// The most withheld files that are named. One search may meet hundreds of a project's test keys.
const MOST_KEPT: usize = 8;
const LONGEST_MESSAGE: usize = 1000;

/// The notices of one call: each once, and few enough that a loop cannot fill memory with them.
#[derive(Default)]
pub(crate) struct Notices {
    pub all: Vec<Notice>,
    /// How many notices have been about withheld files.
    kept: usize,
}

impl Notices {
    pub fn add_kept(&mut self, notice: Notice) {
        if self.all.contains(&notice) {
            return;
        }
        self.kept += 1;
        let rest = || Notice::new(NoticeKind::Denied, "further files that may not be read are not named");
        self.add(if self.kept > MOST_KEPT { rest() } else { notice });
    }

    pub fn add(&mut self, mut notice: Notice) {
        // A dry run is there to show the exact request.
        let longest = if notice.kind == NoticeKind::DryRun { 64 * LONGEST_MESSAGE } else { LONGEST_MESSAGE };
        if notice.message.len() > longest {
            notice.message = format!("{}…", &notice.message[..notice.message.floor_char_boundary(longest)]);
        }
        if self.all.iter().filter(|earlier| earlier.kind == notice.kind).count() >= MOST_NOTICES {
            notice = Notice::new(notice.kind, "further notices of this kind are left out");
        }
        if !self.all.contains(&notice) {
            self.all.push(notice);
        }
    }
}

/// The candidate that `wanted` is most likely a typo of, if any is close enough.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let close = |candidate: &'a str| {
        let allowed = (wanted.len() / 3).clamp(1, 3);
        let distance = (wanted.len().abs_diff(candidate.len()) <= allowed)
            .then(|| strsim::osa_distance(wanted, candidate))?;
        (distance <= allowed).then_some((distance, candidate))
    };
    candidates.into_iter().filter_map(close).min().map(|(_, candidate)| candidate)
}
