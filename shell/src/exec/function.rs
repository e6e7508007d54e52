//! Defining and calling functions.

use std::sync::Arc;

use hermitsh_kernel::Status;

use super::Position;
use crate::shell::{Frame, Origin, Shell};
use crate::state::{
    Charged, Event, Family, Flag, Flow, Function, Parameters, Run, Scope, is_identifier, parse_number,
};
use crate::syntax::ast;

impl Shell {
    /// Runs a function definition, after checking that the name is allowed and not that of a readonly
    /// function.
    pub(super) fn run_definition(&mut self, definition: &Arc<ast::Function>, line: u32) -> Run {
        let name = &definition.name[..];
        let is_posix = self.has(Flag::Posix);
        if name.iter().any(|byte| b"$'\"\\`".contains(byte)) || is_posix && !is_identifier(name) {
            self.not_an_identifier(name);
            return if is_posix { Err(Flow::Exit(Status(2))) } else { Ok(Status::FAILURE) };
        } else if is_posix && self.find_builtin(name).is_some_and(|builtin| builtin.special) {
            self.complain(&[b"`", name, b"': is a special builtin"]);
            return Err(Flow::Exit(Status(2)));
        }
        let old = self.state.functions.get(name);
        if old.is_some_and(|old| old.readonly) {
            return Ok(self.fail(&[name, b": readonly function"]));
        }
        let exported = old.is_some_and(|old| old.exported) || self.has(Flag::AllExport);
        let source = match (self.cx.frames.first(), self.cx.origin) {
            (Some(frame), _) => frame.source.clone(),
            (None, Origin::File) => self.state.zero.clone(),
            (None, Origin::Stdin) => b"main"[..].into(),
            (None, _) => b"environment"[..].into(),
        };
        self.cx.line = line;
        self.define_function(definition, source, exported)?;
        Ok(Status::SUCCESS)
    }

    /// Calls a function with its own parameters, scope and frame, and restores the caller's afterwards.
    /// `argv[0]` is the function's name.
    pub(super) async fn call(&mut self, function: Arc<Charged<Function>>, argv: Vec<Vec<u8>>) -> Run {
        let name = &function.definition.name[..];
        let most = self.setting("FUNCNEST").and_then(parse_number).filter(|&most| most > 0);
        if let Some(most) = most.filter(|&most| self.cx.frames.len() as i64 >= most) {
            return self
                .abort(&[name, format!(": maximum function nesting level exceeded ({most})").as_bytes()]);
        }
        self.enter_nested()?;
        let arguments = Parameters::new(argv, 1, self.meter())?;
        let parameters = std::mem::replace(&mut self.state.parameters, arguments.clone());
        let (source, call_line) = (function.source.clone(), self.cx.line);
        self.cx.frames.push_front_mut(Frame { name: name.into(), source, call_line, arguments });
        self.state.vars.open_scope();
        let level = self.state.vars.level;
        let function_level = std::mem::replace(&mut self.state.vars.function_level, level);
        let loops = std::mem::take(&mut self.cx.loops);
        let hidden = self.hide_traps(function.traced);

        let body = &function.definition.body;
        let getopts = self.state.getopts;
        let mut result = Ok(Status::SUCCESS);
        if self.has_trap(Event::Debug) {
            self.cx.line = function.definition.body_line;
            result = Box::pin(self.run_trap(Event::Debug)).await.and(result);
        }
        if result.is_ok() {
            result = self.run_command(body, Position::Inner).await;
        }
        if let Err(Flow::Return(status)) = result {
            result = Ok(status);
        } else if result.is_ok() {
            self.cx.line = function.definition.body_line;
        }
        if result.is_ok() && self.has_trap(Event::Return) {
            result = Box::pin(self.run_trap(Event::Return)).await.and(result);
        }
        if let Err(flow) = result {
            result = Err(Box::pin(self.before_unwinding(flow)).await);
        }

        self.restore_traps(hidden);
        if let Some(saved) = self.state.vars.get(b"-").filter(|var| var.level == level).cloned() {
            self.restore_set_options(saved.text().unwrap_or_default())?;
        }
        // Removing a `local OPTIND` resets `getopts`, but the caller must resume where it was within a word
        // such as `-abc`.
        let resumes =
            getopts.is_within_word() && self.state.vars.get_in(b"OPTIND", Scope::At(level)).is_some();
        self.close_scope()?;
        if resumes {
            self.state.getopts = getopts;
        }
        (self.state.vars.function_level, self.cx.loops, self.cx.line) = (function_level, loops, call_line);
        self.state.parameters = parameters;
        self.cx.frames.drop_first_mut();
        self.cx.depth -= 1;
        result
    }

    /// Restores the options of `set` that `local -` saved. `list` names those that were on, separated by
    /// colons.
    fn restore_set_options(&mut self, list: &[u8]) -> Run<()> {
        for flag in Family::Set.flags() {
            let on = list.split(|&byte| byte == b':').any(|name| name == flag.name().as_bytes());
            if on != self.has(flag) {
                self.switch_option(flag, on)?;
            }
        }
        Ok(())
    }
}
