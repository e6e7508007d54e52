//! The host's tools as commands: a name, a JSON Schema and an async function.

mod decimal;
pub(crate) mod exact;
mod flags;
mod help;
mod shape;
mod validate;

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::sync::Arc;

use hermitsh_kernel::net::Mask;
use hermitsh_kernel::{Process, Status, UNAPPROVED, nearest};
use serde_json::{Value, json};

use crate::{BoxFuture, Effect};

/// Why a [`Tool`] failed, which tells the model what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolError {
    /// The call is wrong and should be changed. Status 2.
    Fix(String),
    /// The same call may work later. Status 75.
    Retry(String),
    /// A person must be asked. Status 77.
    Ask(String),
    /// Anything else. Status 1.
    Failed(String),
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Fix(message) | Self::Retry(message) | Self::Ask(message) | Self::Failed(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for ToolError {}

impl ToolError {
    /// The error as a JSON document, and its exit status. `name` is the command whose `--help` a `Fix` error points to.
    pub(crate) fn document(self, name: &str) -> (Value, Status) {
        let (kind, status, message) = match self {
            Self::Fix(message) => ("fix", 2, format!("{message}; see {name} --help")),
            Self::Retry(message) => ("retry", 75, message),
            Self::Ask(message) => ("ask", UNAPPROVED.0, message),
            Self::Failed(message) => ("failed", 1, message),
        };
        (json!({"error": {"kind": kind, "message": message}, "exitCode": status}), Status(status))
    }
}

pub(crate) async fn report(p: &mut Process, name: &str, error: ToolError) -> Status {
    let (document, status) = error.document(name);
    p.write_stderr(format!("{document}\n").as_bytes()).await;
    status
}

type Run = dyn Fn(Value) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;

/// A function of the host that scripts run as a command, with flags made from its JSON Schema.
///
/// Its result is one JSON document on standard output, and a failure is one on standard error.
///
/// No number is rounded on its way in. One that a [`Value`] cannot hold, such as an integer beyond 64 bits, fails
/// the call with status 2, unless your program turns on serde_json's `arbitrary_precision`.
///
/// ```
/// use serde_json::json;
///
/// let schema = json!({"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a", "b"]});
/// let add = hermitsh::Tool::new("math add", "add two numbers", schema, |input| async move {
///     Ok(json!({"sum": input["a"].as_i64().zip(input["b"].as_i64()).and_then(|(a, b)| a.checked_add(b))}))
/// });
/// let sandbox = hermitsh::Sandbox::builder().tool(add.read_only(true)).build()?;
/// assert_eq!(sandbox.exec("math add --a 2 --b 3 | jq .sum").blocking().stdout_text(), "5\n");
/// # Ok::<(), hermitsh::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tool {
    pub(crate) name: String,
    about: String,
    schema: Value,
    read_only: bool,
    /// Whether `run` knows the [marked strings](exact) that stand for numbers.
    takes_marked: bool,
    run: Arc<Run>,
}

impl Tool {
    /// A tool whose input is an object that `schema` describes. A name of two words is a group and a subcommand.
    pub fn new<Fut>(
        name: impl Into<String>,
        about: impl Into<String>,
        schema: Value,
        run: impl Fn(Value) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Value, ToolError>> + Send + 'static,
    {
        let run = Arc::new(move |input| Box::pin(run(input)) as BoxFuture<_>);
        Self { name: name.into(), about: about.into(), schema, read_only: false, takes_marked: false, run }
    }

    /// A tool whose schema, input and result are JSON text, in which every number keeps its digits.
    ///
    /// This suits a binding to another language, which has a JSON reader of its own. It fails if `schema` is not JSON.
    pub fn from_json_text<Fut>(
        name: impl Into<String>,
        about: impl Into<String>,
        schema: &str,
        run: impl Fn(String) -> Fut + Send + Sync + 'static,
    ) -> serde_json::Result<Self>
    where
        Fut: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        let call = move |input| {
            let answer = run(exact::print(&input));
            let unreadable = |error| ToolError::Failed(format!("its result cannot be read as JSON: {error}"));
            async move { exact::parse(answer.await?.as_bytes()).map_err(unreadable) }
        };
        Ok(Self::new(name, about, exact::parse(schema.as_bytes())?, call).taking_marked())
    }

    /// Passes the function its input as [`exact::parse`] read it, with marked strings for numbers.
    pub(crate) fn taking_marked(self) -> Self {
        Self { takes_marked: true, ..self }
    }

    /// Declares that the tool changes nothing, so that it needs no approval and runs in a read-only call.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    fn summary(&self) -> &str {
        let line = self.about.trim().lines().next().unwrap_or_default();
        line.split_once(". ").map_or(line, |(sentence, _)| sentence)
    }

    fn catalogue(&self) -> Value {
        json!({"name": self.name, "about": self.about, "readOnly": self.read_only, "inputSchema": self.schema})
    }

    async fn call(&self, p: &mut Process, words: &[Vec<u8>]) -> Result<String, ToolError> {
        let shapes = shape::shapes(&self.schema);
        let Some((input, _charge)) = flags::input(p, &shapes, words).await.map_err(ToolError::Fix)? else {
            return Ok(help::help(&self.name, &self.about, &self.schema));
        };
        validate::check(&shapes, &input, "").map_err(ToolError::Fix)?;
        let shown = p.policy().map(|_| exact::print(&input));
        let input = if self.takes_marked { input } else { exact::plain(input).map_err(ToolError::Fix)? };
        if let Some(shown) = shown
            && !p.approve(Effect::tool(self.name.clone(), shown, self.read_only)).await
        {
            return Err(ToolError::Ask("the call was not approved, and was not made".into()));
        }
        Ok(exact::print(&(self.run)(input).await?) + "\n")
    }
}

/// The tools whose names share a first word, keyed by their second word. A tool with no second word has the empty key.
#[derive(Clone, Default)]
pub(crate) struct Group {
    pub name: String,
    pub tools: BTreeMap<String, Tool>,
}

type Words<'w> = &'w [Vec<u8>];

impl Group {
    fn help(&self) -> String {
        let mut help = format!("Usage: {0} COMMAND [--FLAG VALUE]...; see {0} COMMAND --help\n", self.name);
        for (name, tool) in &self.tools {
            let _ = writeln!(help, "  {name}: {}", tool.summary());
        }
        help
    }

    fn choose<'w>(&self, words: Words<'w>) -> Result<Option<(&Tool, Words<'w>)>, ToolError> {
        let first = words.first().map(|word| String::from_utf8_lossy(word)).unwrap_or_default();
        match (self.tools.get(&*first).filter(|_| !first.is_empty()), self.tools.get("")) {
            (Some(tool), _) => Ok(Some((tool, &words[1..]))),
            (_, Some(tool)) => Ok(Some((tool, words))),
            _ if matches!(&*first, "--help" | "-h") => Ok(None),
            _ if first.is_empty() => Err(ToolError::Fix("name a command".into())),
            _ => {
                let near = nearest(&first, self.tools.keys().map(String::as_str));
                let advice = near.map(|near| format!("; the nearest is {near}")).unwrap_or_default();
                Err(ToolError::Fix(format!("there is no command {first}{advice}")))
            }
        }
    }
}

impl hermitsh_kernel::Command for Group {
    fn name(&self) -> &str {
        &self.name
    }

    fn spec(&self) -> Option<&'static crate::Spec> {
        None
    }

    fn about(&self) -> String {
        self.tools
            .get("")
            .map_or_else(|| format!("a group of {} tools", self.tools.len()), |tool| tool.summary().into())
    }

    fn catalogue<'a>(&'a self, member: Option<&'a str>, _: &'a Arc<Mask>) -> BoxFuture<'a, Option<String>> {
        let entry = |tool: &Tool| json!({"name": tool.name, "about": tool.summary()});
        let listing =
            || json!({"name": self.name, "commands": self.tools.values().map(entry).collect::<Value>()});
        let only = self.tools.get("").filter(|_| self.tools.len() == 1);
        let found = member.map_or_else(
            || Some(only.map_or_else(listing, Tool::catalogue)),
            |name| self.tools.get(name).map(Tool::catalogue),
        );
        Box::pin(std::future::ready(found.as_ref().map(exact::print)))
    }

    fn run<'a>(
        &'a self,
        p: &'a mut Process,
        words: Vec<Vec<u8>>,
    ) -> BoxFuture<'a, hermitsh_kernel::Result<Status>> {
        Box::pin(async move {
            let (name, result) = match self.choose(&words) {
                Ok(Some((tool, words))) => (&tool.name, tool.call(p, words).await),
                Ok(None) => (&self.name, Ok(self.help())),
                Err(error) => (&self.name, Err(error)),
            };
            match result {
                Ok(text) => p.write(text.as_bytes()).await.map(|()| Status::SUCCESS),
                Err(error) => Ok(report(p, name, error).await),
            }
        })
    }
}
