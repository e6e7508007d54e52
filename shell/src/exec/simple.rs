//! Simple commands. The words are expanded, the assignments bound and the redirections applied, in that
//! order, and then a function, a builtin or a program runs.

use std::sync::Arc;

use bstr::BString;
use hermitsh_engines::{FastPath, quote};
use hermitsh_kernel::{BoxFuture, Env, Errno, Exit, LoadedCommand, Meter, Pid, Signal, Status};

use super::Position;
use crate::expand::{Fields, Mode, is_element};
use crate::shell::Shell;
use crate::state::{ArrayItem, Flag, Flow, Run, Scope, Subscript, parse_number};
use crate::syntax::ast::{AssignedValue, Assignment, Command, Simple, Word};
use crate::syntax::{Alternative, print};

/// The PATH that `command -p` searches.
pub const STANDARD_PATH: &[u8] = b"/bin:/usr/bin";

/// Which kinds of command a name may resolve to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// A function, a builtin or a program.
    Anything,
    /// A builtin or a program, as after `command`.
    NoFunctions,
    /// A builtin, or a program on [`STANDARD_PATH`], as after `command -p`.
    DefaultPath,
    /// A builtin, as after `builtin`. The caller must know that there is one of that name.
    Builtins,
}

impl Shell {
    pub(super) async fn run_simple(
        &mut self,
        command: &Arc<Command>,
        simple: &Simple,
        position: Position,
    ) -> Run {
        if !self.begin_command(command).await? {
            return Ok(Status::SUCCESS);
        }
        (self.substitution_status, self.builtin) = (None, "");
        let rearranged;
        let simple = if self.has(Flag::Keyword) {
            rearranged = self.move_keywords(simple)?;
            &*rearranged
        } else {
            simple
        };
        let mut elements = Vec::new();
        let mut fields = Fields::new(Mode::Split);
        let mut literals = Vec::new();
        fields.done.reserve_exact(simple.words.len().min(64));
        for word in &simple.words {
            match word.assignment {
                Some(_) => Box::pin(self.expand_declared(word, &mut fields, &mut literals)).await?,
                None => self.expand_word(word, &mut fields).await?,
            }
            if !word.plain && is_element(word) {
                fields.reserve(fields.done.last().map_or(0, Vec::len), self.meter())?;
                elements.extend(fields.done.last().cloned());
            }
        }
        let mut argv = std::mem::take(&mut fields.done);
        if self.cx.hook.is_some() && !argv.is_empty() {
            self.cx.hook.take_if(|hook| !hook.call(&mut argv));
            literals.retain(|(at, _)| *at < argv.len());
        }
        if argv.is_empty() {
            return self.run_assignments(command, simple).await;
        }
        let scoped = !simple.assignments.is_empty();
        let options = self.state.options;
        let is_special =
            self.has(Flag::Posix) && self.find_builtin(&argv[0]).is_some_and(|builtin| builtin.special);
        if scoped {
            self.state.vars.open_scope();
        }
        let result = async {
            if scoped {
                let lifetime = self.lifetime_before(&argv);
                Box::pin(self.bind_temporaries(simple, lifetime)).await?;
            }
            if self.has(Flag::XTrace) {
                Box::pin(self.trace_words(&argv, &literals)).await?;
            }
            let undo = match &command.redirects[..] {
                [] => Some(self.no_redirections()),
                redirects => match self.forks_for(&argv, position) {
                    forks if scoped => Box::pin(self.redirect_outside_scope(redirects, forks)).await?,
                    true => Box::pin(self.redirect_as_child(redirects)).await?,
                    false => Box::pin(self.redirect(redirects)).await?,
                },
            };
            let Some(undo) = undo else {
                return if is_special { Err(Flow::Exit(Status::FAILURE)) } else { Ok(Status::FAILURE) };
            };
            if position == Position::Last && self.cx.stage_depth.is_some() {
                self.commit(&undo);
                self.cx.subshells = self.cx.subshells.saturating_add(1);
            }
            let is_redirected = !command.redirects.is_empty();
            let mut last = argv.last().cloned().unwrap_or_default();
            last.pop_if(|_| literals.last().is_some_and(|(at, _)| at + 1 == argv.len()));
            let _last = self.meter().charge_if_large(last.len())?;
            self.literals =
                literals.into_iter().map(|(at, items)| (argv.len().saturating_sub(at), items)).collect();
            self.written_elements = elements;
            let outer_calls = self.cx.redirected_calls;
            self.cx.redirected_calls += u32::from(is_redirected);
            let mut result = self.dispatch(argv, Lookup::Anything, position).await;
            if let (Err(flow), true) = (result, scoped || is_redirected) {
                result = Err(Box::pin(self.before_unwinding(flow)).await);
            }
            self.cx.redirected_calls = if self.cx.failed && is_redirected { 0 } else { outer_calls };
            self.cx.last_argument = last;
            if !std::mem::take(&mut self.keep_redirections) {
                self.undo(undo);
            } else {
                self.commit(&undo);
                self.note_closed_coproc_ends()?;
            }
            result
        }
        .await;
        if scoped {
            // In POSIX mode, the assignments before a special builtin outlive it.
            for assignment in simple.assignments.iter().filter(|_| is_special) {
                self.keep_temporary(&assignment.name, Scope::Visible)?;
                self.prolong_temporary(&assignment.name)?;
            }
            let was_posix = self.has(Flag::Posix);
            self.close_scope()?;
            if was_posix && !self.has(Flag::Posix) {
                // After `POSIXLY_CORRECT=1 command`, the options that go with POSIX mode are as they were.
                for flag in [Flag::ExpandAliases, Flag::ShiftVerbose, Flag::InheritErrExit] {
                    self.state.options.set(flag, options.has(flag));
                }
            }
        }
        result
    }

    /// Whether bash would start a process for this command, and apply its redirections there.
    fn forks_for(&self, argv: &[Vec<u8>], position: Position) -> bool {
        let name = argv.iter().find(|word| *word != b"command");
        name.is_some_and(|name| !name.starts_with(b"-") && self.find_builtin(name).is_none())
            && !self.state.functions.contains_key(&argv[0])
            && !self.is_replaced_at(position)
    }

    /// Whether a program at this position replaces the shell's process. It does if the shell has nothing left
    /// to run, not even a trap.
    fn is_replaced_at(&self, position: Position) -> bool {
        position == Position::Last && (self.cx.stage_depth.is_some() || !self.state.traps.any_active())
    }

    /// Expands an argument of `declare` or the like that has the form of an assignment, and so is not split.
    /// An array literal goes into `literals`, and leaves only `name=` in the fields.
    async fn expand_declared(
        &mut self,
        word: &Word,
        fields: &mut Fields,
        literals: &mut Vec<(usize, Vec<ArrayItem>)>,
    ) -> Run<()> {
        if word.braces && self.has(Flag::BraceExpand) {
            let alternatives = self.alternatives(word)?;
            if alternatives.len() > 1 {
                for alternative in alternatives {
                    match alternative {
                        Alternative::Plain(text) => fields.push_field(text.into(), self.meter())?,
                        Alternative::Word(word) => {
                            self.expand_word(&Word { braces: false, ..word }, fields).await?
                        }
                    }
                }
                return Ok(());
            }
        }
        let evaluates = fields.done.first().is_some_and(|name| name == b"eval" || name == b"let");
        let text = match word.assignment.as_deref() {
            Some(Assignment {
                name, subscript: None, append, value: AssignedValue::Array(elements), ..
            }) if !evaluates => {
                let assoc =
                    fields.done.iter().any(|option| option.starts_with(b"-") && option.contains(&b'A'))
                        || self.var(name).is_some_and(|var| var.value.is_assoc());
                let items = self.expand_array(elements, assoc).await?;
                fields.reserve(items.iter().map(ArrayItem::bytes).sum(), self.meter())?;
                literals.push((fields.done.len(), items));
                [&name[..], if *append { b"+=" } else { b"=" }].concat()
            }
            _ => self.expand_string(word).await?,
        };
        Ok(fields.push_field(text, self.meter())?)
    }

    /// Runs a command that has no name, only assignments and redirections. Its status is that of its last
    /// command substitution.
    async fn run_assignments(&mut self, command: &Command, simple: &Simple) -> Run {
        for assignment in &simple.assignments {
            let assigned = match assignment {
                Assignment {
                    name,
                    subscript: None,
                    append: false,
                    value: AssignedValue::Scalar(word),
                    ..
                } if !self.has(Flag::XTrace) && FastPath::ShellAssignment.is_on() => {
                    let text = self.expand_string(word).await?;
                    self.assign_name(name, text).await?
                }
                _ => Box::pin(self.run_assignment(assignment)).await?,
            };
            match assignment.value {
                _ if assigned => {}
                _ if !self.is_unassignable(&assignment.name) => {
                    return Err(self.fatal_in_posix(self.expansion_failure()));
                }
                AssignedValue::Array(_) => return Err(Flow::Abort),
                // `GROUPS=x` succeeds, and `GROUPS=$(id -Gn)` fails.
                AssignedValue::Scalar(_) => {
                    self.substitution_status = self.substitution_status.and(Some(Status::FAILURE))
                }
            }
        }
        self.cx.last_argument.clear();
        if !command.redirects.is_empty() {
            let Some(undo) = Box::pin(self.redirect(&command.redirects)).await? else {
                return Ok(Status::FAILURE);
            };
            self.undo(undo);
        }
        Ok(self.substitution_status.unwrap_or_default())
    }

    /// Expands and carries out an assignment of any form. Returns whether it was allowed.
    async fn run_assignment(&mut self, assignment: &Assignment) -> Run<bool> {
        let Assignment { name, subscript, append, value, raw } = assignment;
        let subscript = subscript.as_ref().map(Subscript::Word);
        match value {
            AssignedValue::Scalar(word) => {
                let text = self.expand_string(word).await?;
                let _text = self.meter().charge_if_large(text.len())?;
                self.trace_assignment(assignment, &text).await?;
                let Some(target) = self.target(name, subscript).await? else {
                    if let (Some(_), Some((reference, _))) = (subscript, self.follow_namerefs(name)) {
                        self.not_an_identifier(&reference);
                    }
                    return Ok(false);
                };
                self.assign(&target, text, *append).await
            }
            AssignedValue::Array(elements) => {
                if self.has(Flag::XTrace) {
                    self.trace(&[raw]).await?;
                }
                let Some(target) = self.target(name, subscript).await? else { return Ok(false) };
                let assoc = self.var_of(&target).is_some_and(|var| var.value.is_assoc());
                let items = self.expand_array(elements, assoc).await?;
                self.assign_array(&target, items, *append).await
            }
        }
    }

    /// Under `set -x`, prints an assignment with its expanded value.
    pub(super) async fn trace_assignment(&mut self, assignment: &Assignment, text: &[u8]) -> Run<()> {
        if !self.has(Flag::XTrace) {
            return Ok(());
        }
        let subscript = assignment.subscript.as_ref().map(|index| [b"[", &index.word.raw[..], b"]"].concat());
        let (operator, value) = (if assignment.append { "+=" } else { "=" }, quote::listed(text));
        self.trace(&[&assignment.name, &subscript.unwrap_or_default(), operator.as_bytes(), &value]).await
    }

    /// Runs the function, builtin or program that `argv[0]` names. `argv` must not be empty.
    pub fn dispatch(
        &mut self,
        mut argv: Vec<Vec<u8>>,
        lookup: Lookup,
        position: Position,
    ) -> BoxFuture<'_, Run> {
        let builtin = self.find_builtin(&argv[0]);
        let overrides = lookup == Lookup::Anything
            && !(self.has(Flag::Posix) && builtin.is_some_and(|found| found.special));
        match (self.state.functions.get(&argv[0]).filter(|_| overrides).cloned(), builtin) {
            (Some(function), _) => Box::pin(self.call(function, argv)),
            // After `command server &`, `$!` is the server.
            (_, Some(builtin))
                if position == Position::Last
                    && builtin.name == "command"
                    && argv
                        .get(1)
                        .is_some_and(|name| !name.starts_with(b"-") && self.find_builtin(name).is_none()) =>
            {
                argv.remove(0);
                Box::pin(self.run_external(argv, Lookup::NoFunctions, position))
            }
            (_, Some(builtin)) => Box::pin(self.run_builtin(builtin, argv, lookup)),
            _ => Box::pin(self.run_external(argv, lookup, position)),
        }
    }

    /// Loads a program. If it cannot be run, reports why and returns the status for that, 126 or 127.
    pub async fn load_program(&mut self, path: &[u8], argv: Vec<Vec<u8>>) -> Result<LoadedCommand, Status> {
        let errno = match self.p.load(path, argv).await {
            Ok(program) => return Ok(program),
            Err(errno) => errno,
        };
        let reason = match (errno, self.p.stat(path).await) {
            (_, Ok(found)) if found.is_dir() => Errno::EISDIR.message(),
            (Errno::ENOENT, Ok(_)) => "cannot execute: required file not found",
            (Errno::ENOEXEC, _) => "cannot execute binary file: Exec format error",
            _ => errno.message(),
        };
        self.complain(&[path, b": ", reason.as_bytes()]);
        Err(Status(if errno == Errno::ENOENT { 127 } else { 126 }))
    }

    /// Finds a program and runs it, as a child or in place of the shell.
    async fn run_external(&mut self, mut argv: Vec<Vec<u8>>, lookup: Lookup, position: Position) -> Run {
        if self.forbids_path(&argv[0], ": restricted: cannot specify `/' in command names") {
            return Ok(Status::FAILURE);
        }
        let is_replaced = self.is_replaced_at(position);
        let path = match lookup {
            Lookup::DefaultPath => self.p.search_path(&argv[0], STANDARD_PATH).await,
            _ if self.setting("PATH").is_none_or(<[u8]>::is_empty) => Some(argv[0].clone()),
            // A shell that is about to be replaced has no use for its hash table.
            _ if is_replaced && self.state.hashed.is_empty() => self.search_path(&argv[0]).await,
            _ => self.locate_command(&argv[0]).await?,
        };
        let Some(path) = path else {
            const HANDLER: &[u8] = b"command_not_found_handle";
            if self.state.functions.contains_key(HANDLER) {
                argv.insert(0, HANDLER.to_vec());
                return Box::pin(self.run_subshell(super::Body::Words(argv))).await;
            }
            let printable = str::from_utf8(&argv[0]).is_ok_and(|name| name.chars().all(quote::is_printable));
            self.complain(&[
                &if printable { argv[0].clone() } else { quote::ansi_c(&argv[0]) },
                b": command not found",
            ]);
            self.p.notice_missing(&argv[0]);
            return Ok(Status(127));
        };
        let program = match self.load_program(&path, argv).await {
            Ok(program) => program,
            Err(status) => return Ok(status),
        };
        let mut env = self.environment()?;
        env.set_program(&path);
        self.flush_quietly().await;
        if is_replaced {
            return self.replace_with(program, env).await;
        }
        let mut child = self.p.fork()?;
        self.enter_job_group(&child, None);
        *child.env_mut() = env;
        let child = child.start_program(program);
        let exit = self.wait_for(&child).await?;
        Ok(self.foreground_status(child.pid(), exit))
    }

    /// Runs a program in place of the shell, and returns [`Flow::Replaced`] when it ends. The shell no longer
    /// counts in the program's SHLVL.
    pub async fn replace_with(&mut self, program: LoadedCommand, mut env: Env) -> Run {
        let level = env.get("SHLVL").and_then(parse_number).filter(|&level| level > 0);
        if let (Some(level), false) = (level, self.cx.stage_depth.is_some()) {
            env.set("SHLVL", (level - 1).to_string());
        }
        *self.p.env_mut() = env;
        self.flush_quietly().await;
        self.saved_fds.clear();
        Err(Flow::Replaced(self.p.exec(program).await))
    }

    /// The status of a foreground child that has ended. If a signal killed it, that is reported.
    pub(super) fn foreground_status(&mut self, pid: Pid, exit: Exit) -> Status {
        if let Exit::Signal(_) = exit {
            let command = self.cx.command.clone();
            self.report_exit(pid, exit, |meter| print::command(command.as_ref()?, meter).ok());
        }
        exit.status()
    }

    /// Reports a command that a signal killed, as bash does for every signal but INT and PIPE. `text` is
    /// called for the command's text if the message needs it.
    pub fn report_exit(&mut self, pid: Pid, exit: Exit, text: impl FnOnce(&Meter) -> Option<BString>) {
        match exit {
            Exit::Signal(Signal::INT | Signal::PIPE) | Exit::Status(_) => {}
            Exit::Signal(Signal::TERM) => self.print_to(2, b"Terminated\n".to_vec()),
            Exit::Signal(signal) => {
                let command = text(self.meter());
                self.complain(&[
                    format!("{pid:5} {:<24}", signal.description()).as_bytes(),
                    &command.unwrap_or_default(),
                ]);
            }
        }
    }
}
