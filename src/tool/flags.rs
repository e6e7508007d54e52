//! A tool's flags, which are the properties of its schema.

use std::collections::BTreeMap;

use hermitsh_kernel::{Charge, Process, nearest};
use serde_json::{Map, Value};

use super::exact;
use super::shape::{Shape, items, names, property, type_of, types};
use super::validate::{check, is_of};

/// The flag that gives the whole input as JSON. No property is likely to have this name.
pub const WHOLE: &str = "json-input";
/// How much larger than its text a parsed value can be.
const VALUE_COST: usize = 32;

/// `page_size` and `pageSize` are both `--page-size`.
pub fn flag(property: &str) -> String {
    let mut flag = String::new();
    for (before, c) in " ".chars().chain(property.chars()).zip(property.chars()) {
        if c.is_uppercase() && before.is_lowercase() {
            flag.push('-');
        }
        flag.extend(if c == '_' { '-' } else { c }.to_lowercase());
    }
    flag
}

/// The property that a flag names.
pub fn find<'s>(keys: &[&'s str], name: &str) -> Option<&'s str> {
    keys.iter().find(|key| **key == name).or_else(|| keys.iter().find(|key| flag(key) == name)).copied()
}

/// Converts a flag's word to JSON. It stays text wherever the schema accepts that text, so `--id 007` is kept as typed.
fn convert(word: &str, shapes: &[Shape]) -> Value {
    let (text, types) = (Value::from(word), types(shapes));
    let fits = |value: &Value| check(shapes, value, "").is_ok();
    match exact::parse(word.as_bytes()) {
        Ok(parsed) if !types.contains(&"string") => parsed,
        Ok(parsed) if (parsed.is_array() || parsed.is_object()) && fits(&parsed) => parsed,
        Ok(parsed) if is_of(&parsed, &types) && !fits(&text) => parsed,
        _ => text,
    }
}

/// The value of a flag that was given once for each of `words`. If the schema has no array there, the last word wins.
fn value(words: &[&str], shapes: &[Shape]) -> Value {
    let item = items(shapes);
    let last = convert(words.last().unwrap_or(&""), shapes);
    if item.is_empty() || words.len() == 1 && check(shapes, &last, "").is_ok() {
        return last;
    }
    let is_nested = types(&item).contains(&"array");
    let values = words.iter().flat_map(|word| match exact::parse(word.as_bytes()) {
        Ok(Value::Array(values)) if !is_nested => values,
        _ => vec![convert(word, &item)],
    });
    values.collect()
}

/// What one flag says.
enum Setting<'w> {
    Word(&'w str),
    Switch(bool),
}

/// Builds the tool's JSON input from its arguments, with a charge for its memory. Returns `None` if they ask for help.
pub async fn input(
    p: &mut Process,
    shapes: &[Shape<'_>],
    words: &[Vec<u8>],
) -> Result<Option<(Value, Charge)>, String> {
    let (mut input, mut charge) = (Map::new(), p.meter().charge());
    let mut add =
        |bytes: usize| charge.grow(bytes.saturating_mul(VALUE_COST)).map_err(|_| "the input is too large");
    add(words.iter().map(Vec::len).sum())?;
    let words: Result<Vec<_>, _> = words.iter().map(|word| str::from_utf8(word)).collect();
    let mut words = words.map_err(|_| "an argument is not UTF-8")?.into_iter().peekable();
    let (keys, mut given) = (names(shapes), BTreeMap::<_, Vec<_>>::new());
    let types_of = |key| types(&property(shapes, key));
    while let Some(word) = words.next() {
        p.work(keys.len() + 1).await;
        let option = match word.strip_prefix("--") {
            None if word == "-h" => return Ok(None),
            option => option.ok_or_else(|| format!("{word:?} is not a flag; each value needs its --NAME"))?,
        };
        let (name, attached) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let is_switch = |key: &_| attached.is_none() && types_of(*key).contains(&"boolean");
        let negated = name.strip_prefix("no-").and_then(|name| find(&keys, name)).filter(is_switch);
        let missing = || format!("--{name} needs a value");
        let (key, setting) = match (find(&keys, name), negated) {
            (Some(key), _) if is_switch(&key) => {
                let is_only = types_of(key).iter().all(|name| matches!(*name, "boolean" | "null"));
                let is_value =
                    |next: &&str| matches!(*next, "true" | "false") || !is_only && !next.starts_with("--");
                match words.next_if(is_value) {
                    None | Some("true") => (key, Setting::Switch(true)),
                    Some("false") => (key, Setting::Switch(false)),
                    Some(text) => (key, Setting::Word(text)),
                }
            }
            (Some(key), _) => (key, Setting::Word(attached.or_else(|| words.next()).ok_or_else(missing)?)),
            (_, Some(key)) => (key, Setting::Switch(false)),
            _ if name == "help" => return Ok(None),
            _ if name == WHOLE => {
                let parsed = match attached.or_else(|| words.next()).ok_or_else(missing)? {
                    "-" => {
                        let text =
                            p.read_file(b"-").await.map_err(|errno| format!("standard input: {errno}"))?;
                        add(text.len())?;
                        exact::parse(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text))
                    }
                    text => exact::parse(text.as_bytes()),
                };
                let whole = match parsed {
                    Ok(Value::Object(whole)) => whole,
                    Ok(other) => {
                        return Err(format!(
                            "--{WHOLE} must be a JSON object, and is of type {}",
                            type_of(&other)
                        ));
                    }
                    Err(error) => return Err(format!("--{WHOLE} must be a JSON object: {error}")),
                };
                given.retain(|key: &&str, _| !whole.contains_key(*key));
                input.extend(whole);
                continue;
            }
            _ => {
                let known: Vec<_> = keys.iter().map(|key| flag(key)).collect();
                let near = nearest(name, known.iter().map(String::as_str));
                return Err(format!(
                    "there is no --{name}{}",
                    near.map(|near| format!("; the nearest is --{near}")).unwrap_or_default()
                ));
            }
        };
        match setting {
            Setting::Word(text) => given.entry(key).or_default().push(text),
            Setting::Switch(switch) => {
                given.remove(key);
                input.insert(key.into(), switch.into());
            }
        }
    }
    input.extend(given.into_iter().map(|(key, words)| (key.into(), value(&words, &property(shapes, key)))));
    Ok(Some((input.into(), charge)))
}
