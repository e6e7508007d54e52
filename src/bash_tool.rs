//! The sandbox as one tool for a model.

use std::fmt::Write;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::image::IMAGE;
use crate::{Exec, Kind, Output, Sandbox};

const NAME: &str = "bash";
/// Those of the standard commands that a model would not take for granted.
const NOTABLE: [&str; 12] =
    ["awk", "bc", "diff", "jq", "yq", "patch", "rg", "sed", "tar", "tree", "zip", "html-to-markdown"];
/// How much of the description the host's own commands may take.
const LISTED_BYTES: usize = 400;
/// How many files of long output are kept, and the mode that identifies them.
const KEPT_SPILLS: usize = 8;
const SPILL_MODE: u32 = 0o444;

/// A sandbox as the one tool `bash`: its definition for a model's API, and the handler of its calls.
///
/// ```
/// let tool = hermitsh::BashTool::new(hermitsh::Sandbox::new());
/// assert_eq!(tool.anthropic()["input_schema"]["required"][0], "command");
/// let reply = hermitsh::block_on(tool.call(&serde_json::json!({"command": "echo hi; false"})));
/// assert_eq!((&reply.text[..], reply.is_error), ("hi\n[exit status 1]\n", true));
/// ```
#[derive(Debug)]
pub struct BashTool {
    sandbox: Sandbox,
    max_bytes: usize,
    spills: AtomicU32,
}

/// What goes back to the model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// Standard output, then standard error, notices and a status that is not 0.
    pub text: String,
    /// Whether the status was not 0.
    pub is_error: bool,
}

impl BashTool {
    /// The tool for a sandbox.
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, max_bytes: 16_000, spills: AtomicU32::new(0) }
    }

    /// Sets how much of each stream is returned whole; the default is 16,000 bytes. Of a longer stream, the model gets
    /// the head, the tail and the name of a file that has it all. The latest eight such files are kept.
    #[must_use]
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// The tool's description for the model, built from the sandbox's actual commands, limits and grants.
    pub fn description(&self) -> String {
        let shared = &self.sandbox.0;
        let has = |name: &&str| shared.system.command(name).is_some();
        let mut text = format!(
            "Run a bash script in a sandbox, starting in {}. Files persist between calls; variables and the directory do \
             not. It has the GNU core tools, grep, find, xargs, {}. `ls /usr/bin` lists every command, and there are no others. \
             Nothing is interactive. A call has {:?}. Filter large output in the script.",
            String::from_utf8_lossy(&shared.cwd),
            NOTABLE.into_iter().filter(has).collect::<Vec<_>>().join(", "),
            shared.limits.time,
        );
        text += if shared.system.network.is_some() {
            " curl reaches only granted URLs."
        } else {
            " There is no network."
        };
        let native = shared.system.native.as_ref();
        text.extend(native.map(|native| format!(" {}", native.summary())));
        text += &shared.policy.summary();
        let mut own = String::new();
        let is_own = |name: &str| {
            IMAGE.commands.get(name).is_none() && native.is_none_or(|native| !native.is_jailed(name))
        };
        for command in shared.system.commands().filter(|command| is_own(command.name())) {
            let line = format!("\n{}: {:.60}", command.name(), command.about());
            if own.len() + line.len() > LISTED_BYTES {
                own += "\n`schema` lists the rest.";
                break;
            }
            own += &line;
        }
        if own.is_empty() { text } else { format!("{text}\nFurther commands; read NAME --help first:{own}") }
    }

    /// The JSON Schema of the tool's input.
    pub fn input_schema(&self) -> Value {
        let properties = json!({"command": {"type": "string", "description": "The script"}});
        json!({"type": "object", "properties": properties, "required": ["command"], "additionalProperties": false})
    }

    /// The tool's entry in the `tools` of Anthropic's Messages API.
    pub fn anthropic(&self) -> Value {
        json!({"name": NAME, "description": self.description(), "input_schema": self.input_schema()})
    }

    /// The tool's entry in the `tools` of OpenAI's Responses API.
    pub fn openai(&self) -> Value {
        json!({"type": "function", "name": NAME, "description": self.description(), "parameters": self.input_schema(), "strict": true})
    }

    /// Runs the script in the tool input that the model sent, and returns the reply. Malformed input is an error reply.
    pub async fn call(&self, input: &Value) -> Reply {
        self.call_with(input, |exec| exec).await
    }

    /// Runs the model's input as [`BashTool::call`] does. `adjust` can first give the call permissions, a token to
    /// cancel it and so on.
    pub async fn call_with(&self, input: &Value, adjust: impl FnOnce(Exec) -> Exec) -> Reply {
        match input["command"].as_str() {
            Some(script) => self.reply(&adjust(self.sandbox.exec(script)).await).await,
            None => Reply { text: r#"The input must be {"command": "SCRIPT"}."#.into(), is_error: true },
        }
    }

    async fn reply(&self, output: &Output) -> Reply {
        let mut text = String::new();
        for (heading, bytes) in [("", &output.stdout), ("[stderr]\n", &output.stderr)] {
            if !bytes.is_empty() {
                let shown = self.shorten(bytes).await;
                let _ = write!(text, "{heading}{shown}{}", if shown.ends_with('\n') { "" } else { "\n" });
            }
        }
        for notice in &output.notices {
            let _ = writeln!(text, "[{}: {notice}]", notice.kind);
        }
        if !output.success() || text.is_empty() {
            let _ = writeln!(text, "[exit status {}]", output.exit_code);
        }
        Reply { text, is_error: !output.success() }
    }

    /// Removes all but the latest files of long output, and returns the path for the next one.
    ///
    /// Such files outlast this value if the sandbox is saved and loaded. Their mode tells them from a script's own.
    async fn next_spill(&self) -> String {
        let (files, mut spills, mut taken) = (self.sandbox.files(), Vec::new(), Vec::new());
        for (name, stat) in files.read_dir("/tmp").await.unwrap_or_default() {
            let number =
                name.strip_prefix("output-").and_then(|rest| rest.strip_suffix(".txt")?.parse::<u32>().ok());
            taken.extend(number.filter(|_| stat.kind != Kind::Symlink));
            spills.extend(
                number.filter(|_| (stat.kind, stat.mode) == (Kind::File, SPILL_MODE)).zip(Some(name)),
            );
        }
        spills.sort();
        self.spills.fetch_max(spills.last().map_or(0, |(number, _)| *number), Relaxed);
        // Where `/tmp` is a link, the files are somewhere else and are not ours.
        if files.lstat("/tmp").await.is_ok_and(|tmp| tmp.kind == Kind::Directory) {
            for (_, name) in spills.iter().rev().skip(KEPT_SPILLS - 1) {
                let _ = files.remove(format!("/tmp/{name}")).await;
            }
        }
        loop {
            let number = self.spills.fetch_add(1, Relaxed).wrapping_add(1);
            if !taken.contains(&number) {
                return format!("/tmp/output-{number}.txt");
            }
        }
    }

    async fn shorten(&self, bytes: &[u8]) -> String {
        let text = String::from_utf8_lossy(bytes);
        if text.len() <= self.max_bytes {
            return text.into();
        }
        let head = &text[..text.floor_char_boundary(self.max_bytes / 2)];
        let tail = &text[text.ceil_char_boundary(text.len() - self.max_bytes / 2)..];
        let head = head.rsplit_once('\n').map_or(head, |(lines, _)| lines);
        let tail =
            tail.split_once('\n').filter(|(_, lines)| !lines.is_empty()).map_or(tail, |(_, lines)| lines);
        let path = self.next_spill().await;
        // A script may have left a link there, which must not turn this into a write elsewhere.
        let place = match self.sandbox.files().write_in_place(path.as_bytes(), bytes, SPILL_MODE).await {
            Ok(()) => format!("all of it is in {path}"),
            Err(error) => format!("it could not be kept in {path}: {error}"),
        };
        format!("{head}\n[{} bytes left out; {place}]\n{tail}", text.len() - head.len() - tail.len())
    }
}
