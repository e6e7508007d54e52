//! JavaScript's functions as commands, and a shell as one tool. JSON crosses as text.

use std::io;
use std::sync::Arc;

use hermitsh::{Tool, ToolError};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::call::Request;
use crate::port::Port;
use crate::shell::Shell;
use crate::task::Task;
use crate::value::object;

#[wasm_bindgen]
extern "C" {
    /// A tool of the host.
    pub type Offer;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Offer) -> String;
    #[wasm_bindgen(method, getter)]
    fn about(this: &Offer) -> String;
    #[wasm_bindgen(method, getter)]
    fn schema(this: &Offer) -> String;
    #[wasm_bindgen(method, getter, js_name = readOnly)]
    fn read_only(this: &Offer) -> bool;
    #[wasm_bindgen(method, getter)]
    fn port(this: &Offer) -> Port;

    /// The JSON of a tool's result, or the kind and message of its failure.
    type Answer;
    #[wasm_bindgen(method, getter)]
    fn kind(this: &Answer) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn text(this: &Answer) -> String;
}

async fn run(port: Port, input: String) -> Result<String, ToolError> {
    let answer = port.ask("run", [input.into()]).await;
    let answer: Answer = answer.map_err(|error| ToolError::Failed(error.to_string()))?.unchecked_into();
    let text = answer.text();
    Err(match answer.kind().as_deref() {
        None => return Ok(text),
        Some("fix") => ToolError::Fix(text),
        Some("retry") => ToolError::Retry(text),
        Some("ask") => ToolError::Ask(text),
        Some(_) => ToolError::Failed(text),
    })
}

impl Offer {
    pub fn tool(&self) -> io::Result<Tool> {
        let (name, port) = (self.name(), self.port());
        let call = move |input| run(port.clone(), input);
        let tool = Tool::from_json_text(&name, self.about(), &self.schema(), call)
            .map_err(|error| io::Error::other(format!("the schema of {name} cannot be read: {error}")))?;
        Ok(tool.read_only(self.read_only()))
    }
}

/// A shell as it was when this was made, as the one tool `bash`.
#[wasm_bindgen]
pub struct BashTool {
    own: Arc<hermitsh::BashTool>,
    custom: Arc<[String]>,
}

#[wasm_bindgen]
impl BashTool {
    #[wasm_bindgen(constructor)]
    pub fn new(shell: &Shell, max_bytes: Option<f64>) -> Self {
        let tool = hermitsh::BashTool::new(shell.sandbox.clone());
        let tool = max_bytes.into_iter().fold(tool, |tool, most| tool.max_bytes(most as usize));
        Self { own: Arc::new(tool), custom: shell.custom.clone() }
    }

    pub fn definitions(&self) -> String {
        json!({"anthropic": self.own.anthropic(), "openai": self.own.openai()}).to_string()
    }

    /// Runs what a model sent, which is the request's script.
    pub fn call(&self, request: Request) -> Task {
        let (tool, custom, cancel) = (self.own.clone(), self.custom.clone(), request.token());
        let token = cancel.clone();
        let call = async move {
            // The tool tells the model what the input must be, if it is anything else.
            let input = serde_json::from_slice(&request.script()).unwrap_or_default();
            let reply = tool.call_with(&input, |exec| request.configure(exec, &custom, token.as_ref())).await;
            Ok(object([("text", reply.text.into()), ("isError", reply.is_error.into())]))
        };
        Task::new(call).cancelled_by(cancel)
    }
}
