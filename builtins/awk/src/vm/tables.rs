//! Variables and functions found by name while the program runs: `SYMTAB`, `FUNCTAB` and `@name(…)`.

use bstr::ByteSlice;
use hermitsh_kernel::Error;

use super::{Machine, Result, fatal};
use crate::names::{Builtin, Special, without_default_namespace};
use crate::syntax::is_identifier;
use crate::value::Value;

/// `name` as the program's tables have it, unless no program could have written it.
fn key(name: &[u8]) -> Option<&str> {
    without_default_namespace(name).to_str().ok().filter(|_| is_identifier(name))
}

fn missing<T>(table: &str, name: &[u8]) -> Result<T> {
    fatal(format!("reference to uninitialized element `{table}[\"{}\"] is not allowed'", name.as_bstr()))
}

impl Machine<'_> {
    fn find_variable(&self, name: &[u8]) -> Option<usize> {
        let slot = self.program.globals.find(key(name)?)? as usize;
        (slot != Special::Symtab as usize && slot != Special::Functab as usize).then_some(slot)
    }

    pub(super) fn has_variable(&mut self) -> Result<()> {
        let name = self.pop_text()?;
        self.push(self.find_variable(&name).is_some().into());
        Ok(())
    }

    /// Where `SYMTAB[name]` is on the stack.
    pub(super) fn variable_named(&self, name: &Value) -> Result<usize> {
        let name = self.text(name)?;
        match self.find_variable(&name) {
            // The record keeps its own count.
            Some(slot) if slot == Special::Nf as usize => Err(Error::unsupported("SYMTAB[\"NF\"]").into()),
            Some(slot) => Ok(slot),
            None => missing("SYMTAB", &name),
        }
    }

    /// One of the program's own functions.
    pub(super) fn find_function(&self, name: &[u8]) -> Option<u32> {
        let function = self.program.function_names.find(key(name)?)?;
        self.program.functions[function as usize].is_some().then_some(function)
    }

    /// Pops a name, and pushes whether a function has it or, with `must_exist`, the name again.
    pub(super) fn look_up_function(&mut self, must_exist: bool) -> Result<()> {
        let name = self.pop_text()?;
        let exists = self.find_function(&name).is_some() || key(&name).and_then(Builtin::named).is_some();
        match (must_exist, exists) {
            (true, true) => self.push(Value::String(name)),
            (true, false) => return missing("FUNCTAB", &name),
            (false, _) => self.push(exists.into()),
        }
        Ok(())
    }

    pub(super) fn call_indirect(&mut self, arguments: u32) -> Result<()> {
        let name = self.pop_text()?;
        if let Some(function) = self.find_function(&name) {
            return self.call(function, arguments);
        }
        let Some(builtin) = key(&name).and_then(Builtin::named) else {
            return fatal(format!(
                "`{}' is not a function, so it cannot be called indirectly",
                name.as_bstr()
            ));
        };
        match (self.program.function_names.find(&builtin.stand_in(arguments)), builtin) {
            (Some(function), _) => self.call(function, arguments),
            (None, Builtin::Sub | Builtin::Gsub) => {
                fatal(format!("{}: can be called indirectly only with two arguments", builtin.name()))
            }
            (None, Builtin::Bindtextdomain | Builtin::Typeof)
                if builtin.arity().contains(&(arguments as usize)) =>
            {
                Err(Error::unsupported(format_args!("this call of {}", builtin.name())).into())
            }
            (None, _) => fatal(format!("{}: called with {arguments} arguments", builtin.name())),
        }
    }
}
