//! Flat formats: Java's properties, whose dotted keys are paths, and shell variables.

use super::format::{Document, Source};
use super::loss::Loss;
use crate::jq::value::{Fallible, List, Text, Value};
use crate::jq::{budget, json};

pub fn read(text: &str) -> Fallible<Document> {
    let (entries, has_comments) = entries(text)?;
    let mut value = Value::Null;
    for (key, text) in entries.iter() {
        let step =
            |part: &str| part.parse::<u16>().map_or_else(|_| part.into(), |index| f64::from(index).into());
        let path: Value = key.as_str().split('.').map(step).collect();
        value = value.set_path(path.as_path()?, text.clone().into())?;
    }
    Ok(Document { value, source: if has_comments { Source::Lossy("a comment") } else { Source::Plain } })
}

/// What `text` has that writing its `value` would not give back.
pub fn loss(text: &str, value: &Value) -> Fallible<Loss> {
    let mut written = List::new();
    write(&mut written, value)?;
    let sorted = |text| {
        let mut entries = entries(text)?.0;
        entries.sort_unstable_by(|one, other| one.0[..].cmp(&other.0[..]));
        Fallible::Ok(entries)
    };
    Ok(if sorted(text)?[..] != sorted(str::from_utf8(&written).unwrap_or_default())?[..] {
        Some("keys that repeat, overlap or are numbered with gaps")
    } else {
        // Java reads such a file as Latin-1.
        (text.is_ascii() && !written.is_ascii()).then_some("the \\u escapes")
    })
}

/// Each key with its text, and whether there are comments.
fn entries(text: &str) -> Fallible<(List<(Text, Text)>, bool)> {
    let (mut entries, mut has_comments) = (List::new(), false);
    let mut lines = text.lines().map(str::trim_start);
    while let Some(line) = lines.next() {
        budget::spend(4)?;
        if line.starts_with(['#', '!']) {
            has_comments = true;
        } else if !line.is_empty() {
            let mut entry = line.to_owned();
            let mut last = line;
            while (last.len() - last.trim_end_matches('\\').len()) % 2 == 1 {
                entry.pop();
                last = lines.next().unwrap_or_default();
                entry.push_str(last);
            }
            let (key, text) = split_entry(&entry);
            entries.push((unescape(key).as_str().into(), unescape(text).as_str().into()))?;
        }
    }
    Ok((entries, has_comments))
}

/// A key ends at the first blank, `=` or `:` that is not escaped.
fn split_entry(entry: &str) -> (&str, &str) {
    let mut is_escaped = false;
    let end = entry.find(|c: char| {
        let ends = !is_escaped && (c.is_ascii_whitespace() || c == '=' || c == ':');
        is_escaped = !is_escaped && c == '\\';
        ends
    });
    let (key, rest) = entry.split_at(end.unwrap_or(entry.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn unescape(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some(at) = text.find('\\') {
        plain.push_str(&text[..at]);
        let (character, len) =
            json::unescape(&text.as_bytes()[at..]).map_or((None, 1), |(c, len)| (Some(c), len));
        plain.extend(character);
        text = &text[at + len..];
    }
    plain + text
}

pub fn write(out: &mut List<u8>, value: &Value) -> Fallible<()> {
    let escape = |text: &str| {
        text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
    };
    each_leaf(value, '.', &mut String::new(), &mut |path, text| {
        let key = escape(path).replace(' ', "\\ ").replace(':', "\\:").replace('=', "\\=");
        let guard = if text.starts_with(' ') { "\\" } else { "" };
        Ok(out.extend(format!("{key} = {guard}{}\n", escape(text)).as_bytes())?)
    })
}

pub fn write_shell(out: &mut List<u8>, value: &Value) -> Fallible<()> {
    each_leaf(value, '_', &mut String::new(), &mut |path, text| {
        let name = path.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let prefix = if name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
        let is_bare = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let word = if is_bare { text.into() } else { format!("'{}'", text.replace('\'', "'\"'\"'")) };
        Ok(out.extend(format!("{prefix}{name}={word}\n").as_bytes())?)
    })
}

/// Visits each scalar with the keys that lead to it, joined by `separator`.
fn each_leaf(
    value: &Value,
    separator: char,
    path: &mut String,
    visit: &mut dyn FnMut(&str, &str) -> Fallible<()>,
) -> Fallible<()> {
    budget::descend()?;
    let Ok(children) = value.children() else {
        let text = if value.is_null() { Text::from("") } else { value.to_text()? };
        budget::admit((path.len() + text.len()).saturating_mul(8))?;
        return visit(path, text.as_str());
    };
    let len = path.len();
    for (position, child) in children.enumerate() {
        path.extend((len > 0).then_some(separator));
        path.push_str(value.key_at(position).to_text()?.as_str());
        budget::admit(path.len())?;
        each_leaf(child, separator, path, visit)?;
        path.truncate(len);
    }
    Ok(())
}
