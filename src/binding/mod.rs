//! What only the npm package's binding needs. It is no part of the API, and may change in any release.

mod nested;
mod volume;

use std::sync::Arc;

pub use hermitsh_kernel::{Errno, View};
pub use hermitsh_shell::Extras;
pub use nested::{Nested, capture, has_policy, unread};
pub use volume::{Layout, Volume};

use crate::permissions::{Approver, Auditor};
use crate::sandbox::Shared;
use crate::tool::exact;
use crate::{Access, Backend, Entry, Exec, Files, Sandbox, Session, Tool, ToolError};

/// A copy-on-write view of a backend.
pub fn overlay(backend: impl Backend) -> Entry {
    Entry(hermitsh_vfs::Entry::mount(Arc::new(backend), Access::CopyOnWrite))
}

/// A mount whose changes go straight to a backend.
pub fn pass_through(backend: impl Backend) -> Entry {
    Entry(hermitsh_vfs::Entry::mount(Arc::new(backend), Access::ReadWrite))
}

/// The same sandbox with no environment.
pub fn without_env(sandbox: &Sandbox) -> Sandbox {
    let Shared { system, cwd, limits, policy, .. } = &*sandbox.0;
    let (system, cwd, limits, policy) = (system.clone(), cwd.clone(), limits.clone(), policy.clone());
    Sandbox(Arc::new(Shared { system, env: Default::default(), cwd, limits, policy }))
}

/// The same shell in another sandbox of its volume.
pub fn move_session(session: &Session, sandbox: &Sandbox) -> Session {
    Session { sandbox: sandbox.clone(), ..session.clone() }
}

/// Gives a call its extras.
pub fn with_extras(mut exec: Exec, extras: Arc<Extras>) -> Exec {
    exec.script.extras = Some(extras);
    exec
}

/// Gives a call an approver and an auditor of its own, so that a failure of theirs can be told in its result.
pub fn with_policy(mut exec: Exec, approver: Option<Approver>, auditor: Option<Auditor>) -> Exec {
    exec.policy.approver = approver;
    exec.policy.auditors.extend(auditor);
    exec
}

/// A tool whose schema, input and result are JSON text, in which every number keeps its digits.
pub fn text_tool<Fut>(
    name: &str,
    about: &str,
    schema: &str,
    run: impl Fn(String) -> Fut + Send + Sync + 'static,
) -> serde_json::Result<Tool>
where
    Fut: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    let call = move |input| {
        let answer = run(exact::print(&input));
        let unreadable = |error| ToolError::Failed(format!("its result cannot be read as JSON: {error}"));
        async move { exact::parse(answer.await?.as_bytes()).map_err(unreadable) }
    };
    Ok(Tool::new(name, about, exact::parse(schema.as_bytes())?, call).taking_marked())
}

/// The system calls behind `files`.
pub fn view(files: &Files) -> &View {
    &files.view
}
