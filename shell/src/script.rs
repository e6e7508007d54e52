//! How the library runs a script: in a new shell, or in the one that a session has kept.

use std::sync::{Arc, Mutex};

use hermitsh_engines::Unmetered;
use hermitsh_kernel::{Env, Exit, Process, Status, Suspended, lock};

use crate::exec::Reading;
use crate::shell::{Context, Origin, Shell};
use crate::state::{Attributes, CommandHook, Flag, Flow, Parameters, Run, Scope, State};
use crate::syntax::{self, Next, Parser};

/// Where a script's text is.
pub enum ScriptText {
    /// Here, as with `bash -c`.
    Inline(Vec<u8>),
    /// Here, and it came from the file that `$0` names.
    File(Vec<u8>),
    /// On standard input.
    Stdin,
}

/// A script, and how its shell starts.
pub struct Script {
    /// Its text.
    pub text: ScriptText,
    /// `$0`.
    pub name: Vec<u8>,
    /// `$1` and on. In a session, having none keeps those that it has.
    pub arguments: Vec<Vec<u8>>,
    /// The directory that a new shell starts in.
    pub home: Vec<u8>,
    /// A directory for this call, from that one or from the session's.
    pub cwd: Option<Vec<u8>>,
    /// Variables for this call, on top of the process's environment or of the session's variables.
    pub env: Env,
    /// Whether to start with `set -e`.
    pub errexit: bool,
    /// The session, if the shell is to live on.
    pub session: Option<SavedShell>,
    /// Builtins to turn off, as `enable -n` does. Other names are ignored.
    pub disabled_builtins: Vec<String>,
    /// A callback that sees each simple command before it runs.
    pub hook: Option<Arc<CommandHook>>,
    /// Where to put the variables when the script ends. A limit or cancellation leaves it empty.
    pub final_variables: Option<FinalVariables>,
}

/// The names and values of a shell's scalar variables, other than those that bash itself maintains.
pub type FinalVariables = Arc<Mutex<Vec<(Vec<u8>, Vec<u8>)>>>;

/// A shell between calls. A call that a limit or cancellation ends leaves it as it was before.
#[derive(Clone, Default)]
pub struct SavedShell(Arc<Mutex<SessionState>>);

#[derive(Default)]
struct SessionState {
    shell: Option<(State, Suspended)>,
    exited: bool,
}

impl SavedShell {
    /// The shell's working directory, once it has run something.
    pub fn cwd(&self) -> Option<Vec<u8>> {
        lock(&self.0).shell.as_ref().map(|(state, _)| state.cwd.to_vec())
    }

    /// The names of its functions and aliases.
    pub fn command_names(&self) -> Vec<Vec<u8>> {
        let kept = lock(&self.0);
        kept.shell
            .iter()
            .flat_map(|(state, _)| state.functions.keys().chain(state.aliases.keys()))
            .cloned()
            .collect()
    }

    /// Whether the last call ended the shell, so that the next starts a new one.
    pub fn has_exited(&self) -> bool {
        lock(&self.0).exited
    }
}

/// Whether text is whole commands, or the start of one that needs more lines.
pub fn is_complete(text: &[u8]) -> bool {
    let mut parser = Parser::new(1);
    parser.push(text);
    parser.push(b"\n");
    loop {
        match parser.next_command(syntax::Options { extglob: true, ..Default::default() }, &Unmetered) {
            Ok(Next::Command(_)) => {}
            Ok(_) => return parser.rest().is_empty(),
            Err(_) => return true,
        }
    }
}

impl Script {
    /// A script that starts a new shell in the directory `home`, with nothing else given.
    pub fn new(text: ScriptText, home: Vec<u8>) -> Self {
        Self {
            text,
            name: b"bash".to_vec(),
            arguments: Vec::new(),
            home,
            cwd: None,
            env: Env::default(),
            errexit: false,
            session: None,
            disabled_builtins: Vec::new(),
            hook: None,
            final_variables: None,
        }
    }

    /// Runs as the call's first process.
    pub async fn run(self, p: Process) -> Exit {
        let session = self.session.clone();
        let mut shell = Box::new(Shell::new(p, State::default(), Context::default()));
        let final_variables = self.final_variables.clone();
        let result = self.run_in(&mut shell).await;
        if let Some(variables) = final_variables.filter(|_| !matches!(result, Err(Flow::Stop))) {
            *lock(&variables) = shell.scalar_variables();
        }
        let Some(session) = session else { return shell.finish(result).await };
        match result {
            Err(Flow::Stop) => Status::FAILURE.into(),
            // As at a prompt, an error in an expansion ends the command and not the shell.
            Ok(_) | Err(Flow::Abort | Flow::Fatal) => {
                shell.flush_quietly().await;
                shell.state.status = result.unwrap_or(Status::FAILURE);
                *lock(&session.0) =
                    SessionState { shell: Some((shell.state.clone(), shell.p.suspend())), exited: false };
                shell.state.status.into()
            }
            _ => {
                *lock(&session.0) = SessionState { shell: None, exited: true };
                shell.finish(result).await
            }
        }
    }

    async fn run_in(self, shell: &mut Shell) -> Run {
        let resumed = self.session.as_ref().is_some_and(|session| {
            let kept = lock(&session.0);
            let Some((state, process)) = &kept.shell else { return false };
            shell.state = state.clone();
            shell.p.resume(process);
            true
        });
        if resumed {
            shell.state.shell_pid = shell.p.pid();
            shell.apply_traps();
            shell.import(&self.env)?;
        } else {
            shell.state.zero = self.name.into();
            if let Err(errno) = shell.p.fs_mut().chdir(&self.home).await {
                return Err(Flow::Exit(shell.fail_with(&self.home, errno)));
            }
            self.env.iter().for_each(|(name, value)| shell.p.env_mut().set(name, value));
            shell.initialize().await?;
            shell.state.options.set(Flag::ExpandAliases, self.session.is_some());
        }
        if let Some(dir) = &self.cwd {
            if let Err(errno) = shell.change_directory(dir, false).await? {
                return Ok(shell.fail_with(dir, errno));
            } else if !resumed {
                shell.edit(b"OLDPWD", Scope::GLOBAL, |var| {
                    (var.is_set, var.attributes) = (false, Attributes::EXPORT)
                })?;
            }
        }
        shell.cx.hook = self.hook;
        for name in self.disabled_builtins {
            if crate::builtins::names().any(|builtin| builtin == name) {
                shell.state.disabled.insert_mut(name.into_bytes(), shell.charged((), 0)?);
            }
        }
        if self.errexit {
            shell.state.options.set(Flag::ErrExit, true);
        }
        if !self.arguments.is_empty() {
            shell.state.parameters = Parameters::new(self.arguments, 0, shell.meter())?;
        }
        let reading = if self.session.is_some() { Reading::Session } else { Reading::Script };
        shell.run_script(self.text, reading).await
    }
}

impl Shell {
    /// The contents of [`FinalVariables`].
    fn scalar_variables(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let is_bashs_own = |name: &[u8]| {
            name.starts_with(b"BASH") || matches!(name, b"_" | b"EUID" | b"PPID" | b"SHELLOPTS" | b"UID")
        };
        let vars = &self.state.vars;
        let scalar = |name: &[u8]| {
            let var = vars.get(name).filter(|var| !var.value.is_array() && !var.is(Attributes::NAMEREF))?;
            Some((name.to_vec(), var.text()?.to_vec()))
        };
        vars.names().iter().filter(|name| !is_bashs_own(name)).filter_map(|name| scalar(name)).collect()
    }

    pub async fn run_script(&mut self, text: ScriptText, reading: Reading) -> Run {
        if let (ScriptText::Inline(text), Reading::Script) = (&text, reading) {
            self.set_text("BASH_EXECUTION_STRING", text.clone())?;
        }
        self.cx.is_session = reading == Reading::Session;
        self.cx.script_arguments = self.state.parameters.clone();
        let parser;
        (parser, self.cx.origin) = match text {
            ScriptText::Inline(text) => (Parser::of(text, 1), Origin::String),
            ScriptText::File(text) => (Parser::of(text, 1), Origin::File),
            ScriptText::Stdin => (Parser::new(1), Origin::Stdin),
        };
        self.run_source(parser, reading).await
    }
}
