//! Calls of the program's functions, and the statements that abandon them.

use super::{Machine, Result, fatal};
use crate::syntax::ast::Var;
use crate::value::Value;

/// What a call has to restore.
pub struct Frame {
    function: u32,
    return_to: usize,
    base: usize,
    lists: usize,
}

impl Machine<'_> {
    pub(super) fn call(&mut self, function: u32, arguments: u32) -> Result<()> {
        let program = self.program;
        let Some(callee) = &program.functions[function as usize] else {
            return fatal(format!("function `{}' not defined", program.function_names.name(function)));
        };
        self.usage.allocate(size_of::<Frame>() + callee.parameters.len() * size_of::<Value>())?;
        self.frames.push(Frame { function, return_to: self.pc, base: self.base, lists: self.lists.len() });
        self.base = self.stack.len() - arguments as usize;
        self.pc = callee.start as usize;
        self.truncate(self.base + callee.parameters.len());
        self.stack.resize(self.base + callee.parameters.len(), Value::Unset);
        Ok(())
    }

    pub(super) fn finish_call(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        let result = self.pop();
        self.truncate(self.base);
        self.end_lists(frame.lists);
        self.push(result);
        (self.pc, self.base) = (frame.return_to, frame.base);
    }

    /// The address just after the instruction that is running outside all functions.
    fn outermost_pc(&self) -> usize {
        self.frames.first().map_or(self.pc, |frame| frame.return_to)
    }

    fn unwind_to(&mut self, target: u32) {
        self.frames.clear();
        self.end_lists(0);
        self.truncate(self.program.globals.len());
        self.pc = target as usize;
    }

    pub(super) fn next_record(&mut self, keyword: &str) -> Result<()> {
        let rule = match self.outermost_pc() {
            pc if pc <= self.program.next_record as usize => "BEGIN",
            pc if pc > self.program.end_rules as usize => "END",
            _ => {
                self.unwind_to(self.program.next_record);
                return Ok(());
            }
        };
        fatal(format!("`{keyword}' cannot be called from a `{rule}' rule"))
    }

    /// Answers whether the `END` rules are still to run.
    pub(super) fn exit(&mut self, has_status: bool) -> bool {
        if has_status {
            self.status = self.pop_number() as i32;
        }
        let before_end = self.outermost_pc() <= self.program.end_rules as usize;
        if before_end {
            self.input = Default::default();
            self.unwind_to(self.program.end_rules);
        }
        before_end
    }

    pub(super) fn variable_name(&self, variable: Var) -> &str {
        match variable {
            Var::Global(slot) => self.program.globals.name(slot),
            Var::Local(index) => {
                let function = self
                    .frames
                    .last()
                    .and_then(|frame| self.program.functions[frame.function as usize].as_ref());
                function.map_or("", |function| function.parameters.name(index))
            }
        }
    }
}
