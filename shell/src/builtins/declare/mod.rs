//! The declaration builtins: `declare`, `typeset`, `local`, `export` and `readonly`.
//!
//! They share one function. The builtin's name and options become a [`Request`], which is applied to each
//! operand in turn.

mod binding;
mod functions;

use hermitsh_kernel::Status;

use self::binding::{check_reference, detach, locate, referent};
use self::functions::functions;
use super::Words;
use super::flags::{Flags, flags};
use crate::shell::Shell;
use crate::state::{
    ArrayItem, Attributes, Family, Flag, Flow, Lifetime, Run, Scope, Subscript, Target, Value, Var,
    is_identifier,
};
use crate::syntax;
use crate::syntax::arith::closing_bracket;

/// What a declaration's name and options ask for.
struct Request {
    /// The attributes to add.
    on: Attributes,
    /// The attributes to remove.
    off: Attributes,
    /// The letter `a` or `A`, if the variables are to be arrays.
    kind: Option<u8>,
    /// Whether `+a` or `+A` was given, which is an error for an array.
    unmakes_array: bool,
    /// The scope to declare the variables in. `export` and `readonly` use the visible binding.
    scope: Scope,
    /// Whether a new local starts with the value and attributes of the variable that it hides.
    inherits: bool,
    /// Whether the builtin is `export` or `readonly`, which mark a variable and never make a local.
    only_marks: bool,
}

impl Request {
    fn new(sh: &Shell, flags: &Flags) -> Self {
        let only_marks = matches!(sh.builtin, "export" | "readonly");
        let (mut on, mut off) = (Attributes::NONE, Attributes::NONE);
        for &(letter, is_on, _) in flags.given.iter().filter(|_| !only_marks) {
            let side = if is_on { &mut on } else { &mut off };
            *side = side.with(Attributes::from_letter(letter));
        }
        match (sh.builtin, flags.has(b'n')) {
            ("export", false) => on = Attributes::EXPORT,
            ("export", true) => off = Attributes::EXPORT,
            ("readonly", false) => on = Attributes::READONLY,
            _ => {}
        }
        // A case attribute replaces the other two. Two given together cancel out: `declare -lu x=aB` keeps
        // `aB`.
        if on.has(Attributes::CASES) {
            let is_one = [Attributes::LOWER, Attributes::UPPER, Attributes::CAPITAL]
                .contains(&on.only(Attributes::CASES));
            on = if is_one { on } else { on.without(Attributes::CASES) };
            off = off.with(Attributes::CASES.without(on));
        }
        let scope = match sh.state.vars.function_level {
            _ if flags.has(b'g') => Scope::GLOBAL,
            level @ 1.. if !only_marks => Scope::At(level),
            _ => Scope::Visible,
        };
        Self {
            on: on.without(off),
            off,
            kind: [b'A', b'a'].into_iter().find(|&letter| flags.has(letter)),
            unmakes_array: flags.given.iter().any(|given| !given.1 && b"aA".contains(&given.0)),
            scope,
            inherits: flags.has(b'I') || sh.has(Flag::LocalVarInherit),
            only_marks,
        }
    }

    /// Whether a listing such as `declare -x` includes this variable.
    fn selects(&self, var: &Var) -> bool {
        self.kind.is_none_or(|kind| var.letters().first() == Some(&kind))
            && (self.on == Attributes::NONE || var.is(self.on))
    }
}

/// One operand of a declaration, from `name` to `name[subscript]+=text`.
struct Operand<'a> {
    name: &'a [u8],
    subscript: Option<Subscript<'a>>,
    append: bool,
    text: Option<&'a [u8]>,
}

impl<'a> Operand<'a> {
    /// Splits an operand, or returns `None` if it is malformed.
    fn parse(sh: &Shell, word: &'a [u8]) -> Option<Self> {
        let length = word.iter().position(|byte| b"[+=".contains(byte)).unwrap_or(word.len());
        let (name, mut rest) = word.split_at(length);
        let mut subscript = None;
        if rest.starts_with(b"[") {
            let is_verbatim = sh.has(Flag::AssocExpandOnce)
                && sh.written_elements.iter().any(|written| written == word)
                && sh.is_assoc(name);
            let close = if is_verbatim { memchr::memchr(b']', rest) } else { closing_bracket(rest, 0) };
            let inner = &rest[1..close.filter(|&close| close > 1)?];
            subscript = Some(if is_verbatim { Subscript::Verbatim(inner) } else { Subscript::Text(inner) });
            rest = &rest[inner.len() + 2..];
        }
        let (append, text) = match rest {
            [] => (false, None),
            [b'=', text @ ..] => (false, Some(text)),
            [b'+', b'=', text @ ..] => (true, Some(text)),
            _ => return None,
        };
        is_identifier(name).then_some(Self { name, subscript, append, text })
    }
}

pub async fn declare(sh: &mut Shell, words: &Words) -> Run {
    let mut literals = std::mem::take(&mut sh.literals).into_iter().peekable();
    if sh.builtin == "local" && sh.state.vars.function_level == 0 {
        return Ok(sh.fail(&[b"can only be used in a function"]));
    }
    let flags = flags!(
        sh,
        words,
        if matches!(sh.builtin, "export" | "readonly") { "aAfnp" } else { "+acfgilnprtuxAFI" }
    );
    let request = Request::new(sh, &flags);
    if flags.has(b'f') || flags.has(b'F') {
        return functions(sh, &flags, &request);
    } else if flags.operands.is_empty() {
        return Ok(list(sh, &flags, &request));
    }
    let mut status = Status::SUCCESS;
    for (index, word) in flags.operands.iter().enumerate() {
        sh.meter().tick(2).await;
        let literal = literals
            .next_if(|(from_end, _)| *from_end == flags.operands.len() - index)
            .map(|(_, items)| items);
        let succeeded = match Operand::parse(sh, word)
            .filter(|operand| operand.subscript.is_none() || !request.only_marks)
        {
            _ if flags.has(b'p') && !request.only_marks => show(sh, word),
            _ if word == b"-" && sh.builtin == "local" => {
                let saved = Value::Scalar(sh.state.options.list(Family::Set));
                sh.edit(word, request.scope, |var| (var.value, var.is_set) = (saved, true)).is_ok()
            }
            None => sh.not_an_identifier(word).is_success(),
            Some(operand) => declare_one(sh, &request, operand, literal).await?,
        };
        status = status.max(Status::from_success(succeeded));
    }
    Ok(status)
}

/// Prints a variable for `declare -p name`. Returns false after reporting that there is none.
fn show(sh: &mut Shell, name: &[u8]) -> bool {
    let is_local = |var: &std::sync::Arc<Var>| var.level == sh.state.vars.function_level;
    let is_hidden = sh.builtin == "local" && !sh.state.vars.get(name).is_some_and(is_local);
    match sh.var(name).filter(|_| !is_hidden) {
        Some(var) if !sh.charge_for_printing(&var) => {}
        Some(var) => sh.println(var.declaration(name)),
        None => return sh.fail(&[name, b": not found"]).is_success(),
    }
    true
}

/// Lists the variables that the request selects, for a declaration without operands.
fn list(sh: &mut Shell, flags: &Flags, request: &Request) -> Status {
    if flags.given.is_empty() && matches!(sh.builtin, "declare" | "typeset") {
        sh.list_everything();
        return Status::SUCCESS;
    }
    if sh.builtin == "local" && sh.state.vars.get_in(b"-", request.scope).is_some() {
        sh.println("local -");
    }
    for name in sh.variable_names().iter().filter(|name| is_identifier(name)) {
        let Some(var) = sh.listed_var(name).filter(|var| request.selects(var) && sh.charge_for_printing(var))
        else {
            continue;
        };
        if request.only_marks && sh.has(Flag::Posix) {
            let kind: &[u8] = match var.value {
                Value::Scalar(_) => b" ",
                Value::Indexed(_) => b" -a ",
                Value::Assoc(_) => b" -A ",
            };
            sh.print(&[
                sh.builtin.as_bytes(),
                kind,
                name,
                &var.assignment(hermitsh_engines::quote::double),
                b"\n",
            ]);
        } else if sh.builtin != "local" || var.level == sh.state.vars.function_level {
            sh.println(var.declaration(name));
        }
    }
    Status::SUCCESS
}

/// The reason why the request cannot be applied to an existing variable, if there is one. `assigns` says that
/// the operand has a value.
fn obstacle(request: &Request, var: &Var, assigns: bool) -> Option<&'static [u8]> {
    Some(match (&var.value, request.kind) {
        _ if var.is(Attributes::READONLY) && (assigns || request.off.has(Attributes::READONLY)) => {
            b"readonly variable"
        }
        (Value::Indexed(_), Some(b'A')) => b"cannot convert indexed to associative array",
        (Value::Assoc(_), Some(b'a')) => b"cannot convert associative to indexed array",
        (value, _) if value.is_array() && request.unmakes_array => {
            b"cannot destroy array variables in this way"
        }
        (value, _) if value.is_array() && request.on.has(Attributes::NAMEREF) => {
            b"reference variable cannot be an array"
        }
        _ => return None,
    })
}

/// Applies the request to one operand, and returns whether that succeeded. `literal` is the operand's array
/// literal, if the script wrote one.
async fn declare_one(
    sh: &mut Shell,
    request: &Request,
    operand: Operand<'_>,
    literal: Option<Vec<ArrayItem>>,
) -> Run<bool> {
    let makes_reference = request.on.has(Attributes::NAMEREF) && request.kind.is_none();
    if makes_reference && let Some(Subscript::Text(inner) | Subscript::Verbatim(inner)) = operand.subscript {
        return Ok(sh
            .fail(&[operand.name, b"[", inner, b"]: reference variable cannot be an array"])
            .is_success());
    } else if makes_reference && literal.is_none() {
        let current = sh.state.vars.get_in(operand.name, request.scope).cloned();
        if !check_reference(sh, request, &operand, current.as_ref().and_then(|var| var.text())) {
            return Ok(false);
        }
    }
    if request.on.has(Attributes::EXPORT.with(Attributes::READONLY)) {
        if request.only_marks {
            sh.prolong_temporary(operand.name)?;
        }
        let is_own = sh.state.vars.get(operand.name).is_some_and(|var| var.lifetime == Lifetime::Command);
        if is_own || !request.only_marks && request.scope == Scope::Visible {
            sh.keep_temporary(operand.name, request.scope)?;
        }
    }
    let detaches =
        request.off.has(Attributes::NAMEREF) && referent(sh, operand.name, request.scope).is_some();
    if detaches
        && operand.text.is_none()
        && request.on.with(request.off) == Attributes::NAMEREF
        && request.kind.is_none()
    {
        return detach(sh, request, operand.name);
    }
    let Some(mut target) = locate(sh, request, &operand).await? else { return Ok(false) };
    if detaches && !detach(sh, request, operand.name)? {
        return Ok(false);
    } else if request.only_marks && !target.is_whole() {
        sh.not_an_identifier(&target.shown());
        return Ok(true);
    }
    let name = target.name.clone();
    if let Some(problem) = sh.var_of(&target).and_then(|var| obstacle(request, &var, operand.text.is_some()))
    {
        if request.only_marks {
            // `export fixed=new` fails to assign, and exports the old value.
            sh.edit(&name, target.scope, |var| {
                var.attributes = var.attributes.with(request.on.only(Attributes::EXPORT))
            })?;
        }
        if request.only_marks || literal.is_some() {
            sh.complain_or_exit(&[&name, b": ", problem])?;
        } else {
            sh.fail(&[&name, b": ", problem]);
        }
        let is_survived = problem.starts_with(b"cannot convert") && matches!(target.scope, Scope::At(1..));
        return if literal.is_some() && !is_survived { Err(Flow::Abort) } else { Ok(false) };
    }
    if sh.is_dynamic(&name) && !matches!(target.scope, Scope::At(1..)) {
        if request.on.with(request.off).has(Attributes::EXPORT) {
            sh.export_dynamic(&name, request.on.has(Attributes::EXPORT));
        }
        let Some(text) = operand.text else { return Ok(true) };
        return match literal {
            Some(_) if sh.is_unassignable(&name) => Err(Flow::Abort),
            Some(items) => Box::pin(sh.assign_array(&target, items, operand.append)).await,
            None if request.only_marks && sh.is_unassignable(&name) => Ok(true),
            None => sh.assign(&Target::whole(&name), text.to_vec(), operand.append).await,
        };
    } else if request.only_marks
        && request.on == Attributes::NONE
        && operand.text.is_none()
        && sh.var_of(&target).is_none()
    {
        return Ok(true);
    }
    let makes_array = request.kind.is_some() && (!request.only_marks || operand.text.is_some())
        || operand.subscript.is_some()
        || !target.is_whole();
    if makes_array && referent(sh, &name, target.scope).is_some() {
        sh.demote_nameref(&target)?;
    }
    let (is_array, is_assoc, is_blank_reference) = sh.edit(&name, target.scope, |var| {
        if request.on.has(Attributes::NAMEREF) {
            var.attributes = var.attributes.without(Attributes::INTEGER.with(Attributes::CASES));
        }
        var.attributes = var.attributes.with(request.on.without(Attributes::READONLY)).without(request.off);
        if makes_array {
            var.make_array(request.kind == Some(b'A'));
            var.attributes = var.attributes.without(Attributes::NAMEREF);
        }
        (var.value.is_array(), var.value.is_assoc(), var.is(Attributes::NAMEREF) && !var.is_set)
    })?;
    let in_parentheses = operand.text.and_then(|text| text.strip_prefix(b"(")?.strip_suffix(b")"));
    let literal = match in_parentheses.filter(|_| is_array && (makes_array || !request.only_marks)) {
        Some(text) if request.kind.is_some() || operand.subscript.is_none() => {
            let elements = syntax::parse_array(text, sh.syntax_options(), sh.meter());
            let elements = sh.parsed(elements)?;
            Some(sh.expand_array(&elements, is_assoc).await?)
        }
        _ => literal,
    };
    let assigned = match (literal, operand.text) {
        (Some(items), _) => {
            Box::pin(sh.assign_array(&target, items, operand.append)).await?
                && (!makes_reference
                    || sh.fail(&[&name, b": reference variable cannot be an array"]).is_success())
        }
        (None, Some(text)) => {
            if let Some(subscript) = operand.subscript {
                Box::pin(sh.apply_subscript(&mut target, subscript)).await?;
            }
            if request.only_marks && sh.has(Flag::XTrace) {
                Box::pin(sh.trace(&[operand.name, b"=", &hermitsh_engines::quote::listed(text)])).await?;
            }
            sh.assign(&target, text.to_vec(), operand.append).await?
        }
        (None, None) => true,
    };
    if !assigned && is_blank_reference && sh.var_of(&target).is_some_and(|var| !var.is_set && var.level == 0)
    {
        // Bash removes a new global nameref if its first value is refused.
        sh.unset(&target)?;
    } else if request.on.has(Attributes::READONLY) {
        sh.edit(&name, target.scope, |var| var.attributes = var.attributes.with(Attributes::READONLY))?;
    }
    Ok(assigned)
}
