//! A command that is written in JavaScript.
//!
//! Rust asks JavaScript for one step at a time. Each step is either a nested script to run, or the command's result. So
//! a nested script runs within the command's own process, under the call's limits.

use std::io;
use std::sync::Arc;

use hermitsh::Context;
use wasm_bindgen::prelude::*;

use crate::call::Request;
use crate::files::Files;
use crate::port::Port;
use crate::value::{array, bytes, flatten, object, text};

#[wasm_bindgen]
extern "C" {
    type Step;
    #[wasm_bindgen(method, getter)]
    fn request(this: &Step) -> Option<Request>;
    #[wasm_bindgen(method, getter)]
    fn stdout(this: &Step) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn stderr(this: &Step) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn status(this: &Step) -> u8;
    #[wasm_bindgen(method, getter, js_name = sawStdin)]
    fn saw_stdin(this: &Step) -> bool;
}

/// A guard that tells the JavaScript command that it has ended, however that came about.
struct Dialogue(Port);

impl Drop for Dialogue {
    fn drop(&mut self) {
        self.0.ask("close", []);
    }
}

pub async fn run(mut cx: Context, commands: Port, name: JsValue, custom: Arc<[String]>) -> io::Result<u8> {
    let stdin = cx.read_to_end().await?;
    let start = object([
        ("name", name),
        ("args", array(cx.args().iter().map(|arg| text(arg)))),
        ("cwd", cx.cwd()?.into()),
        ("env", flatten(cx.vars())),
        ("stdin", bytes(&stdin)),
        ("hasPolicy", cx.has_policy().into()),
        ("files", Files(cx.files()).into()),
    ]);
    let dialogue = Dialogue(commands.ask("start", [start]).await?.unchecked_into());
    let mut answer = JsValue::UNDEFINED;
    let result = loop {
        let step: Step = dialogue.0.ask("next", [answer]).await?.unchecked_into();
        let Some(request) = step.request() else { break step };
        let aborted = async { drop(dialogue.0.ask("aborted", []).await) };
        let nested = request.configure_nested(cx.nested(request.script()), &custom);
        answer = request.finish(&nested.output_until(aborted).await?);
    };
    // As in `while read line; do command; done <list`, where a program that reads nothing takes nothing.
    if !result.saw_stdin() {
        cx.unread(stdin).await?;
    }
    let (stdout, stderr) = (result.stdout(), result.stderr());
    if !stdout.is_empty() {
        cx.write(stdout).await?;
    }
    if !stderr.is_empty() {
        cx.write_stderr(stderr).await?;
    }
    Ok(result.status())
}
