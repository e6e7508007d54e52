//! The catalogue of commands as JSON, a group or a command at a time, inside the sandbox and outside it.

use std::time::Duration;

use futures_lite::future::or;
use hermitsh_kernel::{Args, Error, Process, Result, Status, System, Takes};
use serde_json::{Value, json};

use crate::tool::exact;
use crate::{Opt, Sandbox, Spec, ToolError, block_on};

pub const SPEC: Spec = Spec::new("schema", "describe the commands, or one group or command, as JSON")
    .operands("[COMMAND [SUBCOMMAND]]")
    .version(concat!("schema (hermitsh) ", env!("CARGO_PKG_VERSION")))
    .statuses(2, 2);

fn option(option: &Opt) -> Value {
    let (value, optional) = match option.takes {
        Takes::Nothing => (None, false),
        Takes::Value(value) => (Some(value), false),
        Takes::OptionalValue(value) => (Some(value), true),
    };
    let present = |name: &'static str| Some(name).filter(|name| !name.is_empty());
    json!({
        "short": present(option.short),
        "long": present(option.long),
        "value": value.filter(|_| !option.refused),
        "valueOptional": optional && !option.refused,
        "help": option.help,
        "supported": !option.refused,
    })
}

async fn describe(system: &System, words: &[&str]) -> Option<Value> {
    let (name, member) = match *words {
        [] => {
            let entries =
                system.commands().map(|command| json!({"name": command.name(), "about": command.about()}));
            return Some(json!({"commands": entries.collect::<Value>()}));
        }
        [name] => (name, None),
        [name, member] => (name, Some(member)),
        _ => return None,
    };
    let command = system.command(name)?;
    match (command.catalogue(member, &system.secrets).await, command.spec()) {
        (Some(document), _) => exact::parse(document.as_bytes()).ok(),
        _ if member.is_some() => None,
        (_, None) => Some(json!({"name": name, "about": command.about()})),
        (_, Some(spec)) => {
            let options: Value = spec.options.iter().map(option).collect();
            Some(
                json!({"name": name, "about": spec.about, "operands": spec.operands, "options": options, "notes": spec.notes}),
            )
        }
    }
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let name = String::from_utf8_lossy(&args.operands.join(&b' ')).into_owned();
    let document = describe(p.system(), &name.split_whitespace().collect::<Vec<_>>()).await;
    let document =
        document.ok_or_else(|| Error::new(format!("there is no command {name}; `schema` lists them")))?;
    if let Some(status) = document["exitCode"].as_u64() {
        p.write_stderr(format!("{document}\n").as_bytes()).await;
        return Ok(Status(status as u8));
    }
    p.write((exact::print(&document) + "\n").as_bytes()).await?;
    Ok(Status::SUCCESS)
}

impl Sandbox {
    /// What `schema NAME` prints in a script: with an empty name, the list of commands.
    ///
    /// This blocks while an MCP server is asked, so in async code use [`schema_text`](Self::schema_text). A number
    /// of the server's that a [`Value`] cannot hold makes the document a failure, with `error` and `exitCode`.
    pub fn schema(&self, name: &str) -> Option<Value> {
        let failure = |reason| ToolError::Failed(reason).document(name).0;
        Some(exact::plain(block_on(self.ask_schema(name))?).unwrap_or_else(failure))
    }

    /// What `schema NAME` prints in a script, as JSON text in which every number keeps its digits.
    ///
    /// An MCP server is asked within the time limit. If that fails, the document has `error` and `exitCode`.
    pub async fn schema_text(&self, name: &str) -> Option<String> {
        self.ask_schema(name).await.as_ref().map(exact::print)
    }

    async fn ask_schema(&self, name: &str) -> Option<Value> {
        let (shared, words) = (&self.0, name.split_whitespace().collect::<Vec<_>>());
        let too_slow = async {
            shared.system.host.sleep(shared.limits.time.min(Duration::from_secs(u32::MAX.into()))).await;
            Some(ToolError::Retry("the server did not answer in time".into()).document(name).0)
        };
        or(describe(&shared.system, &words), too_slow).await
    }
}
