//! Operators that read environment variables.

use super::Call;
use crate::document::{Buffer, Place};
use crate::eval::Found;
use crate::failure::{Attempt, Failure};
use crate::format::Format;

fn variable(c: &Call, name: &str) -> Attempt<Option<String>> {
    let value = c.p.env().get(name).map(|bytes| str::from_utf8(bytes).map(String::from));
    value.transpose().map_err(|_| Failure::Final(format!("env variable '{name}' is not UTF-8")))
}

pub fn strenv(c: &Call) -> Attempt<Found> {
    Ok(vec![Place::detached(c.heap.string(variable(c, &c.text_of(0))?.unwrap_or_default()), c.heap)])
}

pub fn env(c: &Call) -> Attempt<Found> {
    let name = c.text_of(0);
    let text = variable(c, &name)?.filter(|text| !text.is_empty());
    let text =
        text.ok_or_else(|| Failure::Final(format!("value for env variable '{name}' not provided in env()")))?;
    let node = Format::Yaml.read_one(&text, &c.options.settings, c.heap)?;
    Ok(vec![Place::detached(node, c.heap)])
}

/// The options are `nu` to fail on a variable that is not set, `ne` on one that is empty, and `ff`, which
/// changes nothing since the first failure always ends it.
pub fn envsubst(c: &Call) -> Attempt<Found> {
    let mut out = c.heap.buffer();
    expand(c, &c.string_input("substitute with")?, &mut out)?;
    c.string(out.into_string())
}

fn expand(c: &Call, mut text: &str, out: &mut Buffer) -> Attempt<()> {
    let options = if c.arguments.is_empty() { String::new() } else { c.text_of(0) };
    while let Some((before, after)) = text.split_once('$') {
        c.heap.descend()?;
        out.push(before);
        let inner = after.strip_prefix('{').unwrap_or(after);
        let (name, rest) =
            inner.split_at(inner.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inner.len()));
        if name.is_empty() || name == "_" {
            out.push("$");
            text = after.strip_prefix('$').unwrap_or(after);
            continue;
        }
        let modifier;
        (modifier, text) = match after.starts_with('{') {
            true => rest.split_once('}').ok_or_else(|| Failure::Final("closing brace expected".into()))?,
            false => ("", rest),
        };
        let value = variable(c, name)?;
        let is_given = value.as_ref().is_some_and(|value| !value.is_empty() || !modifier.starts_with(':'));
        match modifier.strip_prefix(':').unwrap_or(modifier).split_at_checked(1) {
            Some(("-" | "=", default)) if !is_given => expand(c, default, out)?,
            Some(("+", instead)) => expand(c, if is_given { instead } else { "" }, out)?,
            _ => match value.as_deref() {
                None if options.contains("nu") => {
                    return Err(Failure::Final(format!("variable ${{{name}}} not set")));
                }
                Some("") if options.contains("ne") => {
                    return Err(Failure::Final(format!("variable ${{{name}}} set but empty")));
                }
                value => out.push(value.unwrap_or_default()),
            },
        }
    }
    out.push(text);
    Ok(())
}
