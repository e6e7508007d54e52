//! `unset`. Without `-f` or `-v`, a name means a variable if there is one, and otherwise a function.

use hermitsh_kernel::Status;

use super::Words;
use super::flags::flags;
use crate::shell::Shell;
use crate::state::{Attributes, Run, Target, recover};

/// Removes a function, if there is one. Returns false after reporting that it is readonly.
fn unset_function(sh: &mut Shell, name: &[u8]) -> bool {
    if sh.state.functions.get(name).is_some_and(|function| function.readonly) {
        return sh.fail(&[name, b": cannot unset: readonly function"]).is_success();
    } else if sh.state.functions.remove_mut(name) {
        sh.state.vars.forget_environment();
    }
    true
}

pub async fn unset(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "fnv");
    if flags.has(b'f') && flags.has(b'v') {
        return Ok(sh.fail(&[b"cannot simultaneously unset a function and a variable"]));
    }
    let mut status = Status::SUCCESS;
    for word in flags.operands {
        sh.meter().tick(2).await;
        let succeeded = match sh.split_operand(word) {
            None if flags.has(b'v') => sh.not_an_identifier(word).is_success(),
            Some((name, _)) if flags.has(b'n') => {
                !sh.var(name).is_some_and(|var| var.is(Attributes::NAMEREF))
                    || sh.unset(&Target::whole(name))?
            }
            Some((name, subscript))
                if !flags.has(b'f') && (flags.has(b'v') || subscript.is_some() || sh.var(name).is_some()) =>
            {
                match recover(sh.target_named(word).await)? {
                    Some(Some(target)) => sh.unset(&target)?,
                    _ => false,
                }
            }
            _ => unset_function(sh, word),
        };
        status = status.max(Status::from_success(succeeded));
    }
    Ok(status)
}
