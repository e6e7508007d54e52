//! Reading and running text one complete command at a time: scripts, `eval`, `source` and traps.
//!
//! A command is parsed only after the one before it has run, because that one may define an alias or change
//! an option.

use hermitsh_kernel::{BoxFuture, Metering, Status};

use super::Position;
use crate::shell::{Frame, Origin, Shell};
use crate::state::{Event, Flag, Flow, Parameters, Run};
use crate::syntax::{self, ErrorKind, Next, Parser, SyntaxError};

/// An unfinished command from standard input is parsed again after each line until it has this many bytes.
/// After that, several lines are read at a time.
const LONG_COMMAND: usize = 2048;

/// What kind of text is being run, which decides how its errors are worded and what they end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// The shell's own script.
    Script,
    /// One call of a session, after which the shell lives on.
    Session,
    Eval,
    /// A file that `source` runs, or a startup file.
    File,
    /// The text of a substitution that was not parsed in advance, such as that of backquotes.
    Substitution,
    Trap(Event),
}

impl Shell {
    /// Runs every command that the parser gives, and returns the status of the last.
    pub fn run_source(&mut self, mut parser: Parser, reading: Reading) -> BoxFuture<'_, Run> {
        Box::pin(async move {
            let _text = self.charged((), parser.rest().len())?;
            self.enter_nested()?;
            let is_nested = !matches!(reading, Reading::Trap(Event::Exit))
                && matches!(reading, Reading::Eval | Reading::File | Reading::Trap(_));
            let (tree, line, builtin) =
                (self.cx.tree.take(), self.cx.line, std::mem::take(&mut self.builtin));
            self.cx.trace_depth += u32::from(is_nested);
            let was_tested = self.cx.in_tested_eval;
            self.cx.in_tested_eval |=
                self.cx.in_condition && matches!(reading, Reading::Eval | Reading::File);
            let result = self.read_and_run(&mut parser, reading).await;
            self.cx.in_tested_eval = was_tested;
            self.cx.trace_depth -= u32::from(is_nested);
            (self.cx.tree, self.cx.line, self.builtin) = (tree, line, builtin);
            self.cx.depth -= 1;
            result
        })
    }

    async fn read_and_run(&mut self, parser: &mut Parser, reading: Reading) -> Run {
        let mut status = Status::SUCCESS;
        loop {
            self.meter().tick(1).await;
            let next = parser.next_command(self.syntax_options(), self.meter());
            if self.has(Flag::Verbose)
                && reading != Reading::Substitution
                && !matches!(next, Ok(Next::NeedsInput))
            {
                let text = parser.consumed();
                self.print_to(
                    2,
                    [text, if text.is_empty() || text.ends_with(b"\n") { b"" } else { b"\n" }].concat(),
                );
            }
            for warning in parser.take_warnings() {
                self.cx.line = warning.line;
                self.complain(&[&warning.message]);
            }
            self.flush_quietly().await;
            let list = match next {
                Ok(Next::Command(list)) => list,
                Ok(Next::End) => return Ok(status),
                Ok(Next::NeedsInput) => {
                    self.feed(parser).await?;
                    continue;
                }
                Err(syntax::Error::Syntax(error)) => {
                    self.report_syntax_error(&error, reading);
                    status = Status(error.status);
                    match error.kind {
                        ErrorKind::Array if !self.has(Flag::Posix) => self.state.status = status,
                        ErrorKind::Substitution
                            if reading == Reading::Script && self.cx.origin != Origin::String =>
                        {
                            return Ok(status);
                        }
                        ErrorKind::Substitution => return Err(Flow::Fatal),
                        ErrorKind::Conditional
                            if reading == Reading::Script && self.cx.origin != Origin::File =>
                        {
                            return Ok(self.state.status);
                        }
                        _ if self.is_strict() && reading == Reading::Eval => {
                            return Err(Flow::Exit(status));
                        }
                        _ => return Ok(status),
                    }
                    continue;
                }
                Err(other) => return self.parsed(Err(other)),
            };
            if self.has(Flag::HistExpand)
                && self.has(Flag::History)
                && matches!(reading, Reading::Script | Reading::Session)
                && parser.refers_to_history()
            {
                self.cx.line = parser.line().saturating_sub(1).max(1);
                status = self.unsupported("history expansion");
                self.state.status = status;
                if self.has(Flag::ErrExit) {
                    return Err(Flow::Exit(status));
                }
                continue;
            }
            self.cx.tree = Some(self.charged((), parser.tree_size())?);
            let is_last =
                reading == Reading::Script && self.cx.origin == Origin::String && parser.rest().is_empty();
            status = match self.run_list(&list, if is_last { Position::Last } else { Position::Inner }).await
            {
                Err(Flow::Abort) if !self.cx.in_subshell => {
                    (self.state.status, self.cx.pipe_status) = (Status::FAILURE, vec![Status::FAILURE]);
                    Status::FAILURE
                }

                other => other?,
            };
            if self.has(Flag::OneCmd) && reading == Reading::Script && self.cx.origin != Origin::String {
                return Ok(status);
            }
        }
    }

    /// Gives the parser the next line of standard input. The script's commands read the same input, so
    /// nothing is read ahead unless a command is very long.
    async fn feed(&mut self, parser: &mut Parser) -> Run<()> {
        let pending = parser.rest().len();
        let mut text = Vec::new();
        let mut charge = self.meter().charge();
        while let Ok(stdin) = self.p.fd(0)
            && let Ok(1..) = stdin.read(&self.p, &mut text, 1 << 16, Some(b'\n')).await
        {
            charge.set(pending + text.len())?;
            // Parsing a long heredoc afresh for each of its lines would take quadratic time.
            let reads_ahead = pending > LONG_COMMAND && text.len() < pending / 8 && stdin.is_ready(&self.p);
            if text.ends_with(b"\n") && !reads_ahead {
                parser.push(&text);
                return Ok(self.meter().spend(pending / 64)?);
            }
        }
        parser.push(&text);
        parser.finish();
        Ok(())
    }

    fn report_syntax_error(&mut self, error: &SyntaxError, reading: Reading) {
        let place = match reading {
            Reading::Script | Reading::Session if self.cx.origin == Origin::String => ": -c",
            Reading::Script | Reading::Session | Reading::File => "",
            Reading::Eval => ": eval",
            Reading::Substitution => ": command substitution",
            Reading::Trap(Event::Exit) => ": exit trap",
            Reading::Trap(Event::Err) => ": error trap",
            Reading::Trap(Event::Debug) => ": debug trap",
            Reading::Trap(Event::Return) => ": return trap",
            Reading::Trap(Event::Signal(_)) => ": trap",
        };
        for diagnostic in &error.diagnostics {
            let position = format!("{place}: line {}: ", diagnostic.line);
            self.print_to(2, [self.error_source(), position.as_bytes(), &diagnostic.message, b"\n"].concat());
        }
    }

    /// Runs the text of a file in this shell, as `source` does. Any `arguments` are the positional parameters
    /// while it runs.
    pub async fn run_file(&mut self, path: &[u8], text: Vec<u8>, arguments: Vec<Vec<u8>>) -> Run {
        let has_arguments = !arguments.is_empty();
        let arguments = Parameters::new(arguments, 0, self.meter())?;
        let outer = has_arguments.then(|| std::mem::replace(&mut self.state.parameters, arguments.clone()));
        let (name, source, call_line) = (b"source"[..].into(), path.into(), self.cx.line);
        self.cx.frames.push_front_mut(Frame { name, source, call_line, arguments: arguments.clone() });
        let hidden = if self.has(Flag::FuncTrace) { None } else { self.hide_trap(Event::Debug) };
        let mut result = match self.run_source(Parser::of(text, 1), Reading::File).await {
            Err(Flow::Return(status)) => Ok(status),
            Err(flow) => Err(Box::pin(self.before_unwinding(flow)).await),
            other => other,
        };
        self.cx.frames.drop_first_mut();
        // Parameters that the file sets with `set --` outlive it, unless it was sourced within a function.
        let was_set =
            !self.state.parameters.is_shifted_from(&arguments) && self.state.vars.function_level == 0;
        if let Some(outer) = outer.filter(|_| !was_set) {
            self.state.parameters = outer;
        }
        if result.is_ok() {
            result = self.run_trap(Event::Return).await.and(result);
        }
        self.restore_traps(hidden.into_iter().collect());
        result
    }
}
