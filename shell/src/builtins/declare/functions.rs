//! The declaration builtins with `-f` or `-F`: showing functions, and changing their attributes.

use hermitsh_kernel::Status;

use super::Request;
use crate::builtins::flags::Flags;
use crate::shell::Shell;
use crate::state::{Attributes, Flag, Function, Run};
use crate::syntax::print;

/// Prints the named functions, or all of them, or changes their attributes if the request has any.
pub(super) fn functions(sh: &mut Shell, flags: &Flags, request: &Request) -> Run {
    let attributes =
        |function: &Function| [(function.readonly, b'r'), (function.traced, b't'), (function.exported, b'x')];
    let letters = |function: &Function| {
        attributes(function).into_iter().filter(|pair| pair.0).map(|pair| pair.1).collect::<Vec<_>>()
    };
    let show = |sh: &mut Shell, function: &Function, in_full: bool| -> Run<()> {
        let (name, letters) = (&function.definition.name[..], letters(function));
        if !flags.has(b'F') {
            sh.println(print::function(&function.definition, sh.meter())?);
        }
        match flags.has(b'F') {
            is_name_only if in_full && (is_name_only || !letters.is_empty()) => {
                sh.print(&[b"declare -f", &letters, b" ", name, b"\n"])
            }
            true if sh.has(Flag::ExtDebug) => {
                sh.print(&[name, format!(" {} ", function.line).as_bytes(), &function.source, b"\n"])
            }
            true => sh.println(name),
            false => {}
        }
        Ok(())
    };
    if flags.operands.is_empty() {
        for function in sh.state.functions.clone().values() {
            if request.on == Attributes::NONE
                || letters(function).iter().any(|&letter| request.on.has(Attributes::from_letter(letter)))
            {
                show(sh, function, true)?;
            }
        }
    }
    if let Some(letter) = flags.last_of(b"aAin").filter(|_| !flags.operands.is_empty() && !request.only_marks)
    {
        return Ok(sh.fail(&[b"-", &[letter], b": invalid option"]));
    }
    let mut status = Status::SUCCESS;
    for name in flags.operands {
        match sh.state.functions.get(name).map(|function| Function::clone(function)) {
            // A child shell could not import a function with such a name.
            Some(_) if request.on.has(Attributes::EXPORT) && name.iter().any(|byte| b"=/".contains(byte)) => {
                status = sh.fail(&[name, b": cannot export"]);
            }
            None if request.only_marks => status = sh.fail(&[name, b": not a function"]),
            None if name.contains(&b'=') => status = sh.fail(&[b"cannot use `-f' to make functions"]),
            None if flags.has(b'p') => status = sh.fail(&[name, b": not found"]),
            None => status = Status::FAILURE,
            Some(function) if request.on.with(request.off) == Attributes::NONE => {
                show(sh, &function, flags.has(b'p'))?
            }
            Some(function) => {
                let set =
                    |old: bool, attribute| (old || request.on.has(attribute)) && !request.off.has(attribute);
                sh.store_function(Function {
                    exported: set(function.exported, Attributes::EXPORT),
                    traced: set(function.traced, Attributes::TRACE),
                    readonly: function.readonly || request.on.has(Attributes::READONLY),
                    ..function
                })?;
            }
        }
    }
    Ok(status)
}
