//! A tool's `--help`, which is what a model reads in place of its schema.

use std::fmt::Write;

use serde_json::Value;

use super::exact;
use super::flags::{WHOLE, find, flag};
use super::shape::{Shape, distinct, items, names, property, shapes};

/// The outline of a nested value is shown to this depth, or to less if it would be longer than this.
const DEEPEST: usize = 3;
const LONGEST: usize = 240;

pub fn help(name: &str, about: &str, schema: &Value) -> String {
    let mut help = format!("Usage: {name} [--FLAG VALUE]...\n{}\n", about.trim());
    let whole = shapes(schema);
    let keys = names(&whole);
    for &key in &keys {
        let shapes = property(&whole, key);
        let keyword = |keyword| shapes.iter().find_map(|shape| shape.get(keyword));
        let need = match keyword("default") {
            _ if is_required(&whole, key) => " (required)".into(),
            Some(value) if !value.is_null() => format!(" (default {})", exact::print(value)),
            _ => String::new(),
        };
        let spelling = Some(flag(key)).filter(|flag| find(&keys, flag) == Some(key)).unwrap_or(key.into());
        let about = keyword("description").and_then(Value::as_str).unwrap_or_default();
        let line =
            format!("  --{spelling}{}{need}  {}", operand(&shapes), about.trim().replace('\n', "\n    "));
        let _ = writeln!(help, "{}", line.trim_end());
    }
    let _ =
        writeln!(help, "  --{WHOLE} JSON  the whole input, or - to read it; `schema {name}` has its shape");
    help
}

fn is_required(shapes: &[Shape], key: &str) -> bool {
    shapes.iter().all(|shape| shape.required().any(|name| name == key))
}

/// What follows the flag, with the space before it.
fn operand(shapes: &[Shape]) -> String {
    let mut outlines = (1..=DEEPEST).rev().map(|depth| outline(shapes, depth, true));
    match outlines.find(|outline| outline.len() <= LONGEST).unwrap_or_else(|| outline(shapes, 0, true)) {
        outline if outline == "BOOLEAN" => String::new(),
        outline => format!(" {outline}"),
    }
}

/// Such as `STRING...` or `{name:STRING,tags?:[STRING]}`. That a value may be null is left out.
fn outline(shapes: &[Shape], depth: usize, is_flag: bool) -> String {
    let forms = shapes.iter().flat_map(|shape| match (shape.choices(), shape.types()) {
        (Some(choices), _) => choices.iter().map(exact::print).collect(),
        (_, types) if types.is_empty() => vec!["JSON".into()],
        (_, types) => types.into_iter().map(|name| form(shape, name, depth, is_flag)).collect(),
    });
    let mut forms = distinct(forms);
    if forms.len() > 1 {
        forms.retain(|form| !form.eq_ignore_ascii_case("null"));
    }
    forms.join("|")
}

fn form(shape: &Shape, name: &str, depth: usize, is_flag: bool) -> String {
    let only = std::slice::from_ref(shape);
    match (name, depth.checked_sub(1)) {
        ("array", Some(depth)) => match outline(&items(only), depth, false) {
            item if !is_flag || item.contains(['{', '[']) => format!("[{item}]"),
            item if item.contains('|') => format!("({item})..."),
            item => format!("{item}..."),
        },
        ("object", Some(depth)) if (1..=LONGEST / 8).contains(&names(only).len()) => {
            let field = |key| {
                let mark = if is_required(only, key) { "" } else { "?" };
                format!("{key}{mark}:{}", outline(&property(only, key), depth, false))
            };
            format!("{{{}}}", names(only).into_iter().map(field).collect::<Vec<_>>().join(","))
        }
        _ => name.to_uppercase(),
    }
}
