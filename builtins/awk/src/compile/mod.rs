//! From the tree to bytecode.
//!
//! The main loop is bytecode too. Moving to the next file is a function, because plain `getline`
//! also does it, `ENDFILE` and `BEGINFILE` rules included.

mod expression;
mod indirect;
mod keys;
mod statement;
mod tables;

use std::collections::BTreeMap;

use hermitsh_engines::Metering;

use super::code::{Address, Bytecode, Function, Io, Keep, Op, Place};
use super::names::Names;
use super::pattern::Patterns;
use super::syntax::ast::{self, Rule, Tree, Var};
use super::syntax::{Error, Line, Result};

/// Compiles `tree`, adding its regexes to `patterns` and to its warnings.
pub fn compile(tree: &mut Tree, patterns: &mut Patterns, meter: &dyn Metering) -> Result<Bytecode> {
    let mut function_names = std::mem::take(&mut tree.function_names);
    let next_file = function_names.intern("<next file>");
    let functions = vec![None; function_names.len()];
    let globals = std::mem::take(&mut tree.globals);
    let mut compiler = Compiler {
        program: Bytecode { globals, function_names, functions, ..Bytecode::default() },
        patterns,
        meter,
        warnings: std::mem::take(&mut tree.warnings),
        line: Line::default(),
        context: Context::Begin,
        loops: Vec::new(),
        loop_keys: Vec::new(),
        next_file,
        indirect_calls: BTreeMap::new(),
    };
    let outcome = compiler.program(tree);
    tree.warnings = compiler.warnings;
    outcome.map(|()| compiler.program)
}

struct Compiler<'a> {
    program: Bytecode,
    patterns: &'a mut Patterns,
    meter: &'a dyn Metering,
    warnings: Vec<(Line, String)>,
    line: Line,
    context: Context,
    loops: Vec<Loop>,
    /// The variables of the enclosing `for (k in a)` loops, until the body assigns them.
    loop_keys: Vec<Var>,
    /// The function that moves to the next file.
    next_file: u32,
    /// Each number of arguments that an indirect call has, and the line of the first such call.
    indirect_calls: BTreeMap<u32, Line>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Begin,
    BeginFile,
    Rule,
    EndFile,
    End,
    Function,
}

/// The jumps that leave a loop or a `switch`, until their targets are known.
#[derive(Default)]
struct Loop {
    breaks: Vec<Address>,
    /// `None` for a `switch`.
    continues: Option<Vec<Address>>,
}

impl Compiler<'_> {
    fn here(&self) -> Address {
        self.program.code.len() as Address
    }

    fn emit(&mut self, op: Op) -> Address {
        self.program.code.push(op);
        self.program.lines.push(self.line);
        self.here() - 1
    }

    /// Points the given jumps at `target`.
    fn patch(&mut self, jumps: impl IntoIterator<Item = Address>, target: Address) {
        for jump in jumps {
            if let Op::Jump(address)
            | Op::JumpIf(_, address)
            | Op::JumpIfCompare(_, _, address)
            | Op::NextKey(address)
            | Op::Read { at_end: address, .. } = &mut self.program.code[jump as usize]
            {
                *address = target;
            }
        }
    }

    /// Points the given jumps at the next instruction.
    fn land(&mut self, jumps: impl IntoIterator<Item = Address>) {
        self.patch(jumps, self.here());
    }

    fn error(&self, message: String) -> Error {
        Error::Plain { line: self.line, message: format!("error: {message}") }
    }

    fn fatal(&self, message: &str) -> Error {
        Error::Fatal { line: self.line, message: message.into() }
    }

    /// A variable that no program can name.
    fn hidden_variable(&mut self) -> Var {
        Var::Global(self.program.globals.intern(&format!("<{}>", self.program.globals.len())))
    }

    fn program(&mut self, tree: &Tree) -> Result<()> {
        tree.functions.iter().try_for_each(|function| self.declare(function))?;
        self.statements(&tree.begin)?;
        self.program.next_record = self.here();
        if tree.reads_input {
            self.context = Context::Rule;
            let read = self.emit(Op::Read { to_record: true, at_end: 0 });
            tree.rules.iter().try_for_each(|rule| self.rule(rule))?;
            self.emit(Op::Jump(read));
            self.retry_in_next_file(read);
        }
        self.context = Context::End;
        self.program.end_rules = self.here();
        self.emit(Op::Io(Io::EndInput));
        self.statements(&tree.end)?;
        self.emit(Op::Halt);
        self.next_file_function(tree)?;
        self.context = Context::Function;
        for function in &tree.functions {
            let start = self.here();
            self.program.functions[function.id as usize]
                .iter_mut()
                .for_each(|declared| declared.start = start);
            self.statements(&function.body)?;
            self.emit(Op::Unassigned);
            self.emit(Op::Return);
        }
        self.builtin_stand_ins()
    }

    fn declare(&mut self, function: &ast::Function) -> Result<()> {
        self.line = function.line;
        let name = self.program.function_names.name(function.id);
        if self.program.functions[function.id as usize].is_some() {
            return Err(self.error(format!("function name `{name}' previously defined")));
        }
        if self.program.globals.find(name).is_some() {
            return Err(self.error(format!(
                "function `{name}' called with space between name and `(',\nor used as a variable or an array"
            )));
        }
        self.program.functions[function.id as usize] =
            Some(Function { start: 0, parameters: function.parameters.clone() });
        Ok(())
    }

    /// What follows the instruction `read` when its file ends. Falls through after the last file.
    fn retry_in_next_file(&mut self, read: Address) {
        self.land([read]);
        self.emit(Op::Call { function: self.next_file, arguments: 0 });
        self.emit(Op::JumpIf(true, read));
    }

    fn next_file_function(&mut self, tree: &Tree) -> Result<()> {
        self.program.functions[self.next_file as usize] =
            Some(Function { start: self.here(), parameters: Names::default() });
        self.context = Context::EndFile;
        self.emit(Op::Io(Io::HasFile));
        let first_file = self.emit(Op::JumpIf(false, 0));
        self.statements(&tree.end_file)?;
        self.land([first_file]);
        self.emit(Op::Io(Io::OpenFile));
        self.emit(Op::Duplicate);
        let no_more = self.emit(Op::JumpIf(false, 0));
        self.context = Context::BeginFile;
        self.statements(&tree.begin_file)?;
        self.emit(Op::Io(Io::CheckFile));
        self.land([no_more]);
        self.emit(Op::Return);
        Ok(())
    }

    fn rule(&mut self, rule: &Rule) -> Result<()> {
        self.line = rule.line;
        let skips = match (&rule.pattern, &rule.until) {
            (Some(from), Some(until)) => self.range(from, until)?,
            (Some(pattern), None) => self.jumps_if(pattern, false)?,
            (None, _) => Vec::new(),
        };
        match &rule.action {
            Some(action) => self.statements(action)?,
            None => self.print(false, &[], None)?,
        }
        self.land(skips);
        Ok(())
    }

    /// Returns the jumps taken outside the range.
    fn range(&mut self, from: &ast::Expr, until: &ast::Expr) -> Result<Vec<Address>> {
        let variable = self.hidden_variable();
        self.emit(Op::Variable(variable));
        let inside = self.emit(Op::JumpIf(true, 0));
        let skips = self.jumps_if(from, false)?;
        self.land([inside]);
        self.expression(until)?;
        self.emit(Op::Not);
        self.emit(Op::Assign(Place::of(variable), Keep::Nothing));
        Ok(skips)
    }
}
