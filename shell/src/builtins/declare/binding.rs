//! Finds the binding that a declaration changes. That may mean making a new local, or following a nameref.

use std::borrow::Cow;

use hermitsh_kernel::Status;

use super::{Operand, Request};
use crate::shell::Shell;
use crate::state::{
    Attributes, Lifetime, MAX_REFERENCES, Run, Scope, Target, is_identifier, split_reference,
};

/// The binding of `name` in the request's scope. A new local is made here. Returns `None` after reporting
/// that it would hide a global that cannot be assigned.
fn bind<'a>(sh: &mut Shell, request: &Request, name: Cow<'a, [u8]>) -> Run<Option<Target<'a>>> {
    let mut target = Target { name, scope: request.scope, ..Target::whole(b"") };
    let name = &target.name[..];
    let Scope::At(level @ 1..) = request.scope else { return Ok(Some(target)) };
    let outer = sh.state.vars.get(name).cloned();
    if let Some(prefix) = outer
        .as_ref()
        .filter(|var| matches!(var.lifetime, Lifetime::Eval | Lifetime::EvalLocal) && var.level > level)
    {
        // In `v=1 eval 'local v=2'`, the local ends with the `eval`.
        target.scope = Scope::At(prefix.level);
        sh.edit(name, target.scope, |var| var.lifetime = Lifetime::EvalLocal)?;
    } else if sh.state.vars.get_in(name, request.scope).is_none() {
        if outer.as_ref().is_some_and(|outer| outer.is(Attributes::READONLY) && outer.level == 0) {
            sh.fail(&[name, b": readonly variable"]);
            return Ok(None);
        }
        if sh.is_unassignable(name) {
            sh.fail(&[name, b": variable may not be assigned value"]);
            return Ok(None);
        }
        let adopts =
            outer.as_ref().is_some_and(|outer| outer.lifetime == Lifetime::Call && outer.level + 1 == level);
        if adopts {
            sh.state.vars.remove(name, level - 1, sh.p.meter())?;
        }
        sh.edit(name, request.scope, |var| match outer {
            Some(outer) if request.inherits || outer.lifetime != Lifetime::Ordinary => {
                if request.inherits || request.kind.is_none() {
                    (var.value, var.is_set) = (outer.value.clone(), outer.is_set);
                }
                var.attributes = outer.attributes.without(Attributes::NAMEREF);
                var.lifetime = if adopts { Lifetime::Adopted } else { Lifetime::Ordinary };
            }
            Some(outer) => var.attributes = outer.attributes.only(Attributes::EXPORT),
            None => {}
        })?;
    }
    Ok(Some(target))
}

/// The name that `name` refers to, if its binding in `scope` is a nameref with a value.
pub(super) fn referent(sh: &Shell, name: &[u8], scope: Scope) -> Option<Vec<u8>> {
    sh.state.vars.get_in(name, scope).filter(|var| var.is(Attributes::NAMEREF))?.text().map(<[u8]>::to_vec)
}

/// Finds the variable that an operand declares. A nameref is followed, unless `-n` is given. Returns `None`
/// if there is no valid target.
pub(super) async fn locate<'a>(
    sh: &mut Shell,
    request: &Request,
    operand: &Operand<'a>,
) -> Run<Option<Target<'a>>> {
    let name = operand.name;
    let Some(next) = referent(sh, name, request.scope).filter(|_| !request.on.has(Attributes::NAMEREF))
    else {
        return bind(sh, request, name.into());
    };
    let is_local = matches!(request.scope, Scope::At(1..));
    if operand.subscript.is_some() && !is_local {
        let own = Target { scope: request.scope, ..Target::whole(name) };
        sh.demote_nameref(&own)?;
        return Ok(Some(own));
    }
    // With `-g`, a local of the same name may hide the nameref that is meant.
    let start = if request.scope == Scope::GLOBAL && is_identifier(&next) { &next } else { name };
    Ok(match sh.target(start, None).await?.map(Target::into_owned) {
        Some(target) if is_local && target.is_whole() && target.scope == Scope::Visible => {
            bind(sh, request, target.name)?
        }
        other => other,
    })
}

/// Carries out `+n`, which makes the last nameref of a chain an ordinary variable. Returns false after
/// reporting that it is readonly.
pub(super) fn detach(sh: &mut Shell, request: &Request, name: &[u8]) -> Run<bool> {
    let (mut name, mut scope) = (name.to_vec(), request.scope);
    for _ in 0..MAX_REFERENCES {
        match referent(sh, &name, scope) {
            Some(next) if referent(sh, &next, Scope::Visible).is_some() => {
                (name, scope) = (next, Scope::Visible)
            }
            _ => break,
        }
    }
    if sh.state.vars.get_in(&name, scope).is_some_and(|var| var.is(Attributes::READONLY)) {
        return Ok(sh.fail(&[&name, b": readonly variable"]).is_success());
    }
    sh.edit(&name, scope, |var| var.attributes = var.attributes.without(Attributes::NAMEREF))?;
    Ok(true)
}

/// Checks the name that `-n` would make a variable refer to: the operand's value, or else the variable's
/// `current` value. Returns false after reporting an invalid one.
pub(super) fn check_reference(
    sh: &mut Shell,
    request: &Request,
    operand: &Operand,
    current: Option<&[u8]>,
) -> bool {
    match operand.text.or(current).filter(|_| !operand.append) {
        Some(text) if split_reference(text).is_none() => {
            sh.fail(&[b"`", text, b"': invalid variable name for name reference"])
        }
        Some(text) if text == operand.name && !matches!(request.scope, Scope::At(1..)) => {
            sh.fail(&[text, b": nameref variable self references not allowed"])
        }
        Some(text) if text == operand.name => {
            sh.fail(&[b"warning: ", text, b": circular name reference"]);
            sh.complain(&[b"warning: ", text, b": circular name reference"]);
            Status::SUCCESS
        }
        _ => Status::SUCCESS,
    }
    .is_success()
}
