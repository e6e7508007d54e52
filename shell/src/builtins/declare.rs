//! `declare`, `typeset`, `local`, `export`, `readonly` and `unset`.

use hermitsh_kernel::Status;

use super::Words;
use super::flags::{Flags, flags};
use crate::expand::ArrayItem;
use crate::flow::{Flow, Run, recover};
use crate::options::{Family, Flag};
use crate::shell::{Function, Shell};
use crate::syntax::{self, print};
use crate::vars::{
    Attributes, Lifetime, Scope, Subscript, Target, Value, Var, is_identifier, split_reference,
};

/// What the options ask for.
struct Request {
    on: Attributes,
    off: Attributes,
    /// `a` or `A`, if the variables are to be arrays.
    kind: Option<u8>,
    /// `+a` or `+A`.
    unmakes_array: bool,
    /// Where the variables go. `export` and `readonly` leave them where they are.
    scope: Scope,
    inherits: bool,
    /// Whether it is `export` or `readonly`, which only add an attribute.
    marks: bool,
}

impl Request {
    fn new(sh: &Shell, flags: &Flags) -> Self {
        let marks = matches!(sh.builtin, "export" | "readonly");
        let (mut on, mut off) = (Attributes::NONE, Attributes::NONE);
        for &(letter, is_on, _) in flags.given.iter().filter(|_| !marks) {
            let side = if is_on { &mut on } else { &mut off };
            *side = side.with(Attributes::from_letter(letter));
        }
        match (sh.builtin, flags.has(b'n')) {
            ("export", false) => on = Attributes::EXPORT,
            ("export", true) => off = Attributes::EXPORT,
            ("readonly", false) => on = Attributes::READONLY,
            _ => {}
        }
        // One case takes the place of the others, and two cancel out.
        if on.has(Attributes::CASES) {
            let is_one = [Attributes::LOWER, Attributes::UPPER, Attributes::CAPITAL]
                .contains(&on.only(Attributes::CASES));
            on = if is_one { on } else { on.without(Attributes::CASES) };
            off = off.with(Attributes::CASES.without(on));
        }
        let scope = match sh.state.vars.function_level {
            _ if flags.has(b'g') => Scope::GLOBAL,
            level @ 1.. if !marks => Scope::At(level),
            _ => Scope::Visible,
        };
        Self {
            on: on.without(off),
            off,
            kind: [b'A', b'a'].into_iter().find(|&letter| flags.has(letter)),
            unmakes_array: flags.given.iter().any(|given| !given.1 && b"aA".contains(&given.0)),
            scope,
            inherits: flags.has(b'I') || sh.has(Flag::LocalVarInherit),
            marks,
        }
    }

    fn selects(&self, var: &Var) -> bool {
        self.kind.is_none_or(|kind| var.letters().first() == Some(&kind))
            && (self.on == Attributes::NONE || var.is(self.on))
    }
}

/// One operand: `name`, `name[subscript]+=text` or the like.
struct Operand<'a> {
    name: &'a [u8],
    subscript: Option<&'a [u8]>,
    append: bool,
    text: Option<&'a [u8]>,
}

impl<'a> Operand<'a> {
    fn parse(word: &'a [u8]) -> Option<Self> {
        let mut depth = 0_usize;
        let equals = word.iter().position(|&byte| {
            depth = (depth + usize::from(byte == b'[')).saturating_sub(usize::from(byte == b']'));
            byte == b'=' && depth == 0
        });
        let left = &word[..equals.unwrap_or(word.len())];
        let appended = left.strip_suffix(b"+").filter(|_| equals.is_some());
        let (name, subscript) = split_reference(appended.unwrap_or(left))?;
        Some(Self { name, subscript, append: appended.is_some(), text: equals.map(|at| &word[at + 1..]) })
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
        let succeeded =
            match Operand::parse(word).filter(|operand| operand.subscript.is_none() || !request.marks) {
                _ if flags.has(b'p') && !request.marks => show(sh, word),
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

fn show(sh: &mut Shell, name: &[u8]) -> bool {
    let is_local = |var: &std::sync::Arc<Var>| var.level == sh.state.vars.function_level;
    let is_hidden = sh.builtin == "local" && !sh.state.vars.get(name).is_some_and(is_local);
    match sh.var(name).filter(|_| !is_hidden) {
        Some(var) if !sh.can_show(&var) => {}
        Some(var) => sh.println(var.declaration(name)),
        None => return sh.fail(&[name, b": not found"]).is_success(),
    }
    true
}

fn list(sh: &mut Shell, flags: &Flags, request: &Request) -> Status {
    if flags.given.is_empty() && matches!(sh.builtin, "declare" | "typeset") {
        sh.list_everything();
        return Status::SUCCESS;
    }
    if sh.builtin == "local" && sh.state.vars.get_in(b"-", request.scope).is_some() {
        sh.println("local -");
    }
    for name in sh.variable_names().iter().filter(|name| is_identifier(name)) {
        let Some(var) = sh.var(name).filter(|var| request.selects(var) && sh.can_show(var)) else { continue };
        if request.marks && sh.has(Flag::Posix) {
            sh.print(&[
                sh.builtin.as_bytes(),
                b" ",
                name,
                &var.assignment(hermitsh_text::quote::double),
                b"\n",
            ]);
        } else if sh.builtin != "local" || var.level == sh.state.vars.function_level {
            sh.println(var.declaration(name));
        }
    }
    Status::SUCCESS
}

/// Finds the variable that an operand means, making it if it is to be a new local.
async fn locate<'a>(sh: &mut Shell, request: &Request, name: &'a [u8]) -> Run<Option<Target<'a>>> {
    let own = Target { scope: request.scope, ..Target::whole(name) };
    let existing = sh.state.vars.get_in(name, request.scope).map(|var| var.attributes);
    if let (None, Scope::At(level @ 1..)) = (existing, request.scope) {
        let outer = sh.state.vars.get(name).cloned();
        if outer.as_ref().is_some_and(|outer| outer.is(Attributes::READONLY) && outer.level == 0) {
            sh.fail(&[name, b": readonly variable"]);
            return Ok(None);
        }
        if outer.as_ref().is_some_and(|outer| outer.lifetime == Lifetime::Call && outer.level + 1 == level) {
            sh.state.vars.remove(name, level - 1, sh.p.meter())?;
        }
        sh.edit(name, request.scope, |var| match outer {
            Some(outer) if request.inherits || outer.lifetime != Lifetime::Ordinary => {
                (var.value, var.is_set) = (outer.value.clone(), outer.is_set);
                var.attributes = outer.attributes.without(Attributes::NAMEREF);
            }
            Some(outer) => var.attributes = outer.attributes.only(Attributes::EXPORT),
            None => {}
        })?;
    }
    let follows = existing.is_some_and(|existing| existing.has(Attributes::NAMEREF));
    if follows && !request.on.with(request.off).has(Attributes::NAMEREF) {
        sh.target(name, None).await
    } else {
        Ok(Some(own))
    }
}

/// Why the request cannot be applied to a variable as it is.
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

fn check_reference(sh: &mut Shell, request: &Request, operand: &Operand, current: Option<&[u8]>) -> bool {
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

async fn declare_one(
    sh: &mut Shell,
    request: &Request,
    operand: Operand<'_>,
    literal: Option<Vec<ArrayItem>>,
) -> Run<bool> {
    if request.on.has(Attributes::NAMEREF) {
        let current = sh.state.vars.get_in(operand.name, request.scope).cloned();
        if !check_reference(sh, request, &operand, current.as_ref().and_then(|var| var.text())) {
            return Ok(false);
        }
    }
    if request.on.has(Attributes::EXPORT.with(Attributes::READONLY)) {
        sh.keep_temporary(operand.name, request.scope)?;
    }
    let Some(mut target) = locate(sh, request, operand.name).await? else { return Ok(false) };
    let name = target.name.clone();
    if let Some(problem) = sh.var_of(&target).and_then(|var| obstacle(request, &var, operand.text.is_some()))
    {
        if request.marks || literal.is_some() {
            sh.complain(&[&name, b": ", problem]);
        } else {
            sh.fail(&[&name, b": ", problem]);
        }
        return if literal.is_some() { Err(Flow::Abort) } else { Ok(false) };
    }
    if sh.is_dynamic(&name) && !matches!(target.scope, Scope::At(1..)) {
        if request.on.with(request.off).has(Attributes::EXPORT) {
            sh.export_dynamic(&name, request.on.has(Attributes::EXPORT));
        }
        let Some(text) = operand.text else { return Ok(true) };
        return sh.assign(&Target::whole(&name), text.to_vec(), operand.append).await;
    } else if request.marks
        && request.on == Attributes::NONE
        && operand.text.is_none()
        && sh.var_of(&target).is_none()
    {
        return Ok(true);
    }
    let makes_array =
        request.kind.is_some() && (!request.marks || operand.text.is_some()) || operand.subscript.is_some();
    let (is_array, is_assoc) = sh.edit(&name, target.scope, |var| {
        if makes_array {
            var.make_array(request.kind == Some(b'A'));
        }
        var.attributes = var.attributes.with(request.on.without(Attributes::READONLY)).without(request.off);
        (var.value.is_array(), var.value.is_assoc())
    })?;
    let in_parentheses = operand.text.and_then(|text| text.strip_prefix(b"(")?.strip_suffix(b")"));
    let literal = match in_parentheses.filter(|_| is_array && (makes_array || !request.marks)) {
        Some(text) if request.kind.is_some() || operand.subscript.is_none() => {
            let elements = syntax::parse_array(text, sh.syntax_options(), sh.meter());
            let elements = sh.parsed(elements)?;
            Some(sh.expand_array(&elements, is_assoc).await?)
        }
        _ => literal,
    };
    let assigned = match (literal, operand.text) {
        (Some(items), _) => Box::pin(sh.assign_array(&target, items, operand.append)).await?,
        (None, Some(text)) => {
            if let Some(subscript) = operand.subscript {
                Box::pin(sh.select(&mut target, Subscript::Text(subscript))).await?;
            }
            if request.marks && sh.has(Flag::XTrace) {
                Box::pin(sh.trace(&[operand.name, b"=", &hermitsh_text::quote::listed(text)])).await?;
            }
            sh.assign(&target, text.to_vec(), operand.append).await?
        }
        (None, None) => true,
    };
    if request.on.has(Attributes::READONLY) {
        sh.edit(&name, target.scope, |var| var.attributes = var.attributes.with(Attributes::READONLY))?;
    }
    Ok(assigned)
}

fn functions(sh: &mut Shell, flags: &Flags, request: &Request) -> Run {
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
    let mut status = Status::SUCCESS;
    for name in flags.operands {
        match sh.state.functions.get(name).map(|function| Function::clone(function)) {
            None if request.marks => status = sh.fail(&[name, b": not a function"]),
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
        let succeeded = match split_reference(word) {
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
