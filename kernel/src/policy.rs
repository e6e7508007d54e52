//! The [`Policy`] trait and the effects that it judges. Permission is checked at the effect itself, after symbolic
//! links are resolved.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use hermitsh_engines::quote;

use crate::{BoxFuture, Call, Notice, Process, Reach, Status};

/// The status of a command whose effect was not approved.
pub const UNAPPROVED: Status = Status(77);

/// Something that a script does.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// A program of the sandbox starts. Shell builtins and functions are not reported.
    #[non_exhaustive]
    Command {
        /// The command's name, then its arguments.
        words: Vec<Vec<u8>>,
    },
    /// A file is about to be made, written, renamed, linked, removed or have its attributes set.
    #[non_exhaustive]
    Change {
        /// The file's absolute path, with links resolved.
        path: String,
        /// Whether the file is in the sandbox's memory or on a read-write mount.
        reach: Reach,
    },
    /// An HTTP request, or one hop of a redirect.
    #[non_exhaustive]
    Request {
        /// The request's method.
        method: String,
        /// The request's URL.
        url: String,
        /// The request's headers as they will be sent, with secrets masked.
        headers: Vec<(String, String)>,
        /// The request's body.
        body: Vec<u8>,
    },
    /// A tool of the host is called.
    #[non_exhaustive]
    Tool {
        /// The words that name it.
        name: String,
        /// The tool's input, as JSON.
        input: String,
        /// Whether the tool was declared to change nothing.
        read_only: bool,
    },
    /// A real program of the host starts. Its standard input streams, and is not known beforehand.
    #[non_exhaustive]
    Program {
        /// The program's path, then its arguments.
        words: Vec<Vec<u8>>,
        /// Whether the program was declared to change nothing.
        read_only: bool,
    },
}

impl Effect {
    #[doc(hidden)]
    pub fn tool(name: String, input: String, read_only: bool) -> Self {
        Self::Tool { name, input, read_only }
    }

    #[doc(hidden)]
    pub fn program(words: Vec<Vec<u8>>, read_only: bool) -> Self {
        Self::Program { words, read_only }
    }

    /// The name of its variant in lower case, as the audit file and the npm package show it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Command { .. } => "command",
            Self::Change { .. } => "change",
            Self::Request { .. } => "request",
            Self::Tool { .. } => "tool",
            Self::Program { .. } => "program",
        }
    }

    /// How far the effect reaches. An effect that only reads is [`Reach::Local`].
    pub fn reach(&self) -> Reach {
        match self {
            Self::Change { reach, .. } => *reach,
            Self::Request { method, .. } if !matches!(&method[..], "GET" | "HEAD") => Reach::External,
            Self::Tool { read_only: false, .. } | Self::Program { read_only: false, .. } => Reach::External,
            _ => Reach::Local,
        }
    }
}

/// For a person to read. Control characters are escaped, so a script cannot disguise what is asked.
impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let safe = |text: &[u8]| quote::c_escaped(text, &[]);
        let quoted = |words: &[Vec<u8>]| {
            words.iter().map(|word| quote::shell_escape(word)).collect::<Vec<_>>().join(" ")
        };
        match self {
            Self::Command { words } => write!(f, "run {}", quoted(words)),
            Self::Program { words, .. } => write!(f, "run on the host: {}", quoted(words)),
            Self::Change { path, .. } => write!(f, "change {}", quote::shell_escape(path.as_bytes())),
            Self::Tool { name, input, .. } => {
                write!(f, "call {name} with {}", input.replace(char::is_control, "\u{fffd}"))
            }
            Self::Request { method, url, headers, body } => {
                write!(f, "{method} {url}")?;
                headers
                    .iter()
                    .try_for_each(|(name, value)| write!(f, "\n{name}: {}", safe(value.as_bytes())))?;
                if body.is_empty() { Ok(()) } else { write!(f, "\n\n{}", safe(body)) }
            }
        }
    }
}

/// Decides what a call may do. A refusal is the notice that the caller gets; the script sees a failure.
pub trait Policy: Send + Sync {
    /// Whether `path` may be made, written, renamed, linked, removed or have its attributes set.
    fn change(&self, path: &[u8], reach: Reach) -> Result<(), Notice>;

    /// Whether a rule allows (`Some(true)`) or denies (`Some(false)`) reading the file at `path`.
    fn read(&self, path: &[u8]) -> Option<bool>;

    /// Whether [`Policy::read`] ever returns `Some`.
    fn has_read_rules(&self) -> bool;

    /// A text that is the same only for policies whose [`Policy::read`] gives the same answers.
    fn read_rules(&self) -> String;

    /// Whether the command registered as `name` may run, by whatever path it was reached.
    fn command(&self, name: &str) -> Result<(), Notice>;

    /// Whether an external effect may happen. This may take hours.
    fn approve<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), Notice>>;

    /// Whether [`Policy::audit`] should be called.
    fn audits(&self) -> bool;

    /// Records an effect, and whether it was allowed.
    fn audit(&self, effect: &Effect, allowed: bool);
}

impl Call {
    /// Audits a verdict, leaves a notice if it is a refusal, and returns whether the effect may happen.
    pub(crate) fn record_verdict(
        &self,
        verdict: Result<(), Notice>,
        effect: impl FnOnce() -> Effect,
    ) -> bool {
        if let Some(policy) = self.policy.as_ref().filter(|policy| policy.audits()) {
            policy.audit(&effect(), verdict.is_ok());
        }
        verdict.map_err(|refusal| self.notice(refusal)).is_ok()
    }
}

/// A guard for a pending approval. While one exists, the call's idle time does not count against its time limit.
struct Waiting<'a>(&'a Call);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.approvals.fetch_sub(1, Relaxed);
    }
}

impl Process {
    /// The call's policy, if it has one. Without one, [`Process::approve`] allows every effect unseen.
    pub fn policy(&self) -> Option<&std::sync::Arc<dyn Policy>> {
        self.call().policy.as_ref()
    }

    /// Whether the policy would let a canonical path be changed. Asking leaves no notice, and is not audited.
    pub fn may_change(&self, path: &[u8]) -> bool {
        self.call().judge_change(path, Reach::Local).is_ok()
    }

    /// Asks permission for an effect, waiting for approval if it is external. A refusal returns `false` and leaves a
    /// notice, and the command should then end with [`UNAPPROVED`].
    pub async fn approve(&self, effect: Effect) -> bool {
        let call = self.call();
        let verdict = match &call.policy {
            Some(policy) if effect.reach() == Reach::External => {
                call.approvals.fetch_add(1, Relaxed);
                let _waiting = Waiting(call);
                policy.approve(&effect).await
            }
            _ => Ok(()),
        };
        call.record_verdict(verdict, || effect)
    }
}
