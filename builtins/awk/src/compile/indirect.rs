//! Lets `@name(…)` call a built-in function.
//!
//! Built-in functions are instructions, and several need more than one. So for each number of arguments that the
//! program's indirect calls have, each gets a function of its own that only passes them on.

use super::Compiler;
use crate::code::{Function, Op};
use crate::names::{Builtin, Names};
use crate::syntax::Result;
use crate::syntax::ast::{Expr, Path, Target, Var};

impl Compiler<'_> {
    pub(super) fn builtin_stand_ins(&mut self) -> Result<()> {
        for (count, line) in std::mem::take(&mut self.indirect_calls) {
            self.line = line;
            for &builtin in Builtin::ALL.iter().filter(|builtin| can_call(**builtin, count)) {
                let mut parameters = Names::default();
                let argument = |index| {
                    let variable = Var::Local(parameters.intern(&format!("argument {}", index + 1)));
                    Expr::Target(Target::Path(Path { variable, subscripts: Vec::new() }))
                };
                let call = Expr::Builtin(builtin, (0..count).map(argument).collect());
                self.program.function_names.intern(&builtin.stand_in(count));
                self.program.functions.push(Some(Function { start: self.here(), parameters }));
                self.expression(&call)?;
                self.emit(Op::Return);
            }
        }
        Ok(())
    }
}

fn can_call(builtin: Builtin, count: u32) -> bool {
    match builtin {
        // An argument is a copy, so `sub` could change nothing but `$0`.
        Builtin::Sub | Builtin::Gsub => count == 2,
        Builtin::Length | Builtin::Typeof => count == 1,
        Builtin::Bindtextdomain => false,
        _ => builtin.arity().contains(&(count as usize)),
    }
}
