//! One call: what JavaScript gives it, and what it gives back.

use std::io;
use std::sync::Arc;

use hermitsh::binding::{self, Extras};
use hermitsh::{BoxFuture, Cancel, Exec, NoticeKind, Output, Sink};
use wasm_bindgen::prelude::*;

use crate::policy::{Rights, approver, auditor};
use crate::port::Port;
use crate::task::Task;
use crate::value::{array, bytes, changes, object, pairs};

/// The variables of a result cross as one string, and JavaScript has a longest.
const MOST_VARIABLE_BYTES: usize = 256 << 20;

#[wasm_bindgen]
extern "C" {
    /// A script, and what it is given.
    #[derive(Clone)]
    pub type Request;
    #[wasm_bindgen(method, getter)]
    pub fn script(this: &Request) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    pub fn cwd(this: &Request) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub fn env(this: &Request) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    pub fn stdin(this: &Request) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn args(this: &Request) -> Vec<String>;
    #[wasm_bindgen(method, getter, js_name = replaceEnv)]
    pub fn replace_env(this: &Request) -> bool;
    #[wasm_bindgen(method, getter)]
    fn stdout(this: &Request) -> Option<Port>;
    #[wasm_bindgen(method, getter)]
    fn stderr(this: &Request) -> Option<Port>;
    #[wasm_bindgen(method, getter)]
    fn cancellable(this: &Request) -> bool;
    #[wasm_bindgen(method, getter)]
    fn rollback(this: &Request) -> bool;
    #[wasm_bindgen(method, getter, js_name = dryRun)]
    fn dry_run(this: &Request) -> bool;
    #[wasm_bindgen(method, getter)]
    fn permissions(this: &Request) -> Option<Rights>;
    #[wasm_bindgen(method, getter)]
    fn approver(this: &Request) -> Option<Port>;
    #[wasm_bindgen(method, getter)]
    fn auditor(this: &Request) -> Option<Port>;
    /// Makes its result in one crossing. `variables` is names and values, each ended by a NUL.
    #[wasm_bindgen(method)]
    fn report(
        this: &Request,
        stdout: &[u8],
        stderr: &[u8],
        status: u8,
        variables: &str,
        rest: JsValue,
    ) -> JsValue;
}

fn variables(extras: &Extras) -> String {
    let mut text = String::new();
    for (name, value) in extras.variables.lock().iter().flat_map(|variables| variables.iter()) {
        if text.len() + value.len() <= MOST_VARIABLE_BYTES && !value.contains(&0) {
            text.extend([&*String::from_utf8_lossy(name), "\0", &String::from_utf8_lossy(value), "\0"]);
        }
    }
    text
}

/// What a result has beside its output and status, unless there is nothing.
fn particulars(output: &Output) -> JsValue {
    if output.changes.is_empty() && output.notices.is_empty() && output.limit.is_none() {
        return JsValue::UNDEFINED;
    }
    let notices = output.notices.iter().map(|notice| {
        let (kind, message) = (notice.kind.to_string(), notice.message.as_str());
        object([("kind", kind.into()), ("message", message.into()), ("hint", notice.hint.as_deref().into())])
    });
    object([
        ("limit", output.limit.map(|limit| limit.to_string()).into()),
        ("cancelled", output.notices.iter().any(|notice| notice.kind == NoticeKind::Cancelled).into()),
        ("changes", changes(&output.changes)),
        ("notices", array(notices)),
    ])
}

struct Stream(Port);

impl Sink for Stream {
    fn write<'a>(&'a self, data: &'a [u8]) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async { self.0.ask("write", [bytes(data)]).await.map(drop) })
    }
}

impl Request {
    pub fn extras(&self, custom: &[String]) -> Arc<Extras> {
        let appended = self.args().into_iter().map(String::into_bytes).collect::<Vec<_>>().into();
        Arc::new(Extras { appended, disabled: custom.to_vec(), ..Extras::default() })
    }

    /// The result of a nested script.
    pub fn finish(&self, stdout: &[u8], stderr: &[u8], status: u8, extras: &Extras) -> JsValue {
        self.report(stdout, stderr, status, &variables(extras), JsValue::UNDEFINED)
    }

    pub fn token(&self) -> Option<Cancel> {
        self.cancellable().then(Cancel::default)
    }

    /// Gives a call all but its script.
    pub fn configure(&self, mut exec: Exec, extras: Arc<Extras>, cancel: Option<&Cancel>) -> Exec {
        exec = binding::with_extras(exec, extras).stdin(self.stdin());
        exec = binding::with_policy(exec, self.approver().map(approver), self.auditor().map(auditor));
        exec = pairs(self.env()).fold(exec, |exec, (name, value)| exec.env(name, value));
        exec = self.cwd().into_iter().fold(exec, Exec::cwd);
        exec =
            self.permissions().map(|rights| rights.permissions()).into_iter().fold(exec, Exec::permissions);
        exec = self.stdout().map(Stream).into_iter().fold(exec, Exec::stdout_to);
        exec = self.stderr().map(Stream).into_iter().fold(exec, Exec::stderr_to);
        cancel.into_iter().fold(exec, Exec::cancel).rollback(self.rollback()).dry_run(self.dry_run())
    }

    pub fn start(self, exec: Exec, custom: &[String]) -> Task {
        let (extras, cancel) = (self.extras(custom), self.token());
        let exec = self.configure(exec, extras.clone(), cancel.as_ref());
        let call = async move {
            let output = exec.await;
            let Output { stdout, stderr, exit_code, .. } = &output;
            Ok(self.report(stdout, stderr, *exit_code, &variables(&extras), particulars(&output)))
        };
        Task::new(call).cancelled_by(cancel)
    }
}
