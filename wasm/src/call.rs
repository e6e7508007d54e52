//! One call: what JavaScript gives it, and what it gives back.

use std::io;
use std::ops::ControlFlow;

use hermitsh::{BoxFuture, Cancel, Exec, Nested, NoticeKind, Output, Sink};
use wasm_bindgen::prelude::*;

use crate::policy::{Rights, approver, auditor};
use crate::port::Port;
use crate::task::Task;
use crate::value::{bytes, json_array, object, pairs};

/// A result's variables cross as one string, and JavaScript limits the length of a string. Variables that are longer
/// than this, or that would take the total past it, are left out.
const LONGEST_VALUE: usize = 64 << 20;
const MOST_VARIABLE_BYTES: usize = 256 << 20;

#[wasm_bindgen]
extern "C" {
    /// A script, and what it is given.
    #[derive(Clone)]
    pub type Request;
    #[wasm_bindgen(method, getter)]
    pub fn script(this: &Request) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn cwd(this: &Request) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn env(this: &Request) -> Vec<String>;
    #[wasm_bindgen(method, getter)]
    fn stdin(this: &Request) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn args(this: &Request) -> Vec<String>;
    #[wasm_bindgen(method, getter, js_name = replaceEnv)]
    fn replace_env(this: &Request) -> bool;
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
    /// Builds the JavaScript result in a single call. `variables` is names and values, each ended by a NUL.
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

fn variables(output: &Output) -> String {
    let mut text = String::new();
    for (name, value) in &output.variables {
        if value.len() <= LONGEST_VALUE.min(MOST_VARIABLE_BYTES.saturating_sub(text.len()))
            && !value.contains(&0)
        {
            text.extend([&*String::from_utf8_lossy(name), "\0", &String::from_utf8_lossy(value), "\0"]);
        }
    }
    text
}

/// The rarely present parts of a result (limit, changes and notices), or `undefined` if there are none.
fn particulars(output: &Output) -> JsValue {
    if output.changes.is_empty() && output.notices.is_empty() && output.limit.is_none() {
        return JsValue::UNDEFINED;
    }
    object([
        ("limit", output.limit.map(|limit| limit.to_string()).into()),
        ("cancelled", output.notices.iter().any(|notice| notice.kind == NoticeKind::Cancelled).into()),
        ("changes", json_array(&output.changes)),
        ("notices", json_array(&output.notices)),
    ])
}

struct Stream(Port);

impl Sink for Stream {
    fn write<'a>(&'a self, data: &'a [u8]) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async { self.0.ask("write", [bytes(data)]).await.map(drop) })
    }
}

/// just-bash's `args` are not positional parameters. They go at the end of the first command that runs.
fn append_to_first(args: Vec<String>) -> impl FnMut(&mut Vec<Vec<u8>>) -> ControlFlow<()> {
    let mut args = args.into_iter();
    move |words| {
        words.extend(args.by_ref().map(String::into_bytes));
        ControlFlow::Break(())
    }
}

impl Request {
    fn hook(&self) -> Option<impl FnMut(&mut Vec<Vec<u8>>) -> ControlFlow<()> + use<>> {
        Some(self.args()).filter(|args| !args.is_empty()).map(append_to_first)
    }

    /// The result of a call or of a nested script, as JavaScript wants it.
    pub fn finish(&self, output: &Output) -> JsValue {
        self.report(&output.stdout, &output.stderr, output.exit_code, &variables(output), particulars(output))
    }

    pub fn token(&self) -> Option<Cancel> {
        self.cancellable().then(Cancel::default)
    }

    /// Applies the request's settings to a call. As in just-bash, the `custom` commands override builtins of the same
    /// name.
    pub fn configure(&self, mut exec: Exec, custom: &[String], cancel: Option<&Cancel>) -> Exec {
        exec = exec.stdin(self.stdin()).env_clear(self.replace_env()).disable_builtins(custom);
        exec = self.hook().into_iter().fold(exec, Exec::before_command);
        exec = self.approver().map(approver).into_iter().fold(exec, Exec::approver);
        exec = self.auditor().map(auditor).into_iter().fold(exec, Exec::audit);
        exec = pairs(self.env()).fold(exec, |exec, (name, value)| exec.env(name, value));
        exec = self.cwd().into_iter().fold(exec, Exec::cwd);
        exec =
            self.permissions().map(|rights| rights.permissions()).into_iter().fold(exec, Exec::permissions);
        exec = self.stdout().map(Stream).into_iter().fold(exec, Exec::stdout_to);
        exec = self.stderr().map(Stream).into_iter().fold(exec, Exec::stderr_to);
        cancel.into_iter().fold(exec, Exec::cancel).rollback(self.rollback()).dry_run(self.dry_run())
    }

    /// Applies the request's settings to a nested script. JavaScript has already worked out its whole environment.
    pub fn configure_nested<'a>(&self, mut nested: Nested<'a>, custom: &[String]) -> Nested<'a> {
        nested = nested.stdin(self.stdin()).env_clear(true).disable_builtins(custom).collect_variables(true);
        nested = self.hook().into_iter().fold(nested, Nested::before_command);
        nested = pairs(self.env()).fold(nested, |nested, (name, value)| nested.env(name, value));
        self.cwd().into_iter().fold(nested, Nested::cwd)
    }

    pub fn start(self, exec: Exec, custom: &[String]) -> Task {
        let cancel = self.token();
        let exec = self.configure(exec, custom, cancel.as_ref()).collect_variables(true);
        Task::new(async move { Ok(self.finish(&exec.await)) }).cancelled_by(cancel)
    }
}
