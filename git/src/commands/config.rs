//! `git config`.

use hermitsh_engines::regex::{self, Regex, Syntax};

use super::prelude::*;
use crate::bytes::number;
use crate::config::{Setting, canonical, truth};
use crate::options::value;
use crate::pattern::compile;

pub const SPEC: Spec = spec(
    "git config",
    "read and change settings",
    "[list | get | set | unset] [<name> [<value>]]",
    &[
        flag("", "global", "use the user's file"),
        flag("", "local", "use the repository's"),
        flag("", "system", "use the system's"),
        value("f", "file", "use this file"),
        flag("l", "list", "list all"),
        flag("", "get", "show a value"),
        flag("", "get-all", "show all its values"),
        flag("", "get-regexp", "show the settings whose names match"),
        flag("", "add", "add a value").aliases(&["append"]),
        flag("", "replace-all", "replace all values"),
        flag("", "unset", "remove a value"),
        flag("", "unset-all", "remove all"),
        flag("", "remove-section", "remove a section"),
        flag("", "rename-section", "rename one"),
        flag("", "all", "with get, set or unset: all values"),
        value("", "type", "bool, int or path"),
        flag("", "bool", "the same as --type=bool"),
        flag("", "int", "the same as --type=int"),
        flag("", "path", "the same as --type=path"),
        value("", "default", "the value if there is none"),
        flag("", "show-origin", "show each setting's file"),
        flag("", "show-scope", "show its scope"),
        flag("", "name-only", "show only names"),
        flag("z", "null", "end each with NUL"),
    ],
);

const ACTIONS: &[&str] = &[
    "list",
    "get",
    "get-all",
    "get-regexp",
    "add",
    "replace-all",
    "unset",
    "unset-all",
    "remove-section",
    "rename-section",
];

fn check_key(key: &[u8], status: u8) -> Result<()> {
    let is_plain = |part: &[u8]| part.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-');
    match (key.split_once_str("."), key.rsplit_once_str(".")) {
        (None | Some((b"", _)), _) => Err(exit!(status, "error: key does not contain a section: ", key)),
        (_, Some((_, b""))) => Err(exit!(status, "error: key does not contain variable name: ", key)),
        (Some((section, _)), Some((_, name)))
            if is_plain(section)
                && is_plain(name)
                && name[0].is_ascii_alphabetic()
                && !key.contains(&b'\n') =>
        {
            Ok(())
        }
        _ => Err(exit!(1, "error: invalid key: ", key)),
    }
}

fn typed(g: &Git, line: &Line, key: &[u8], value: Option<&[u8]>) -> Result<Option<Vec<u8>>> {
    let text = value.unwrap_or_default();
    Ok(Some(match line.value("type").or(line.last_of(&["bool", "int", "path"]).map(str::as_bytes)) {
        None => return Ok(value.map(<[u8]>::to_vec)),
        Some(b"bool") => truth(value)
            .ok_or_else(|| fatal!("bad boolean config value '", text, "' for '", key, "'"))?
            .to_string()
            .into(),
        Some(b"int") => {
            let power = text
                .last()
                .and_then(|unit| b"kmg".find_byte(unit.to_ascii_lowercase()))
                .map_or(0, |at| at + 1);
            let scaled = number::<i64>(&text[..text.len() - power.min(1)])
                .and_then(|count| count.checked_mul(1 << (10 * power)));
            cat!(scaled.ok_or_else(|| fatal!(
                "bad numeric config value '",
                text,
                "' for '",
                key,
                "': invalid unit"
            ))?)
        }
        Some(b"path") => g.expand_home(text),
        Some(other) => return Err(crate::fail::refuse(format_args!("--type={}", other.as_bstr()))),
    }))
}

/// Shows settings, with `gap` between name and value if names are shown.
async fn show(g: &mut Git, line: &Line, settings: &[Setting], gap: Option<&str>) -> Result<()> {
    let nul = |usual| if line.has("z") { "\0" } else { usual };
    for setting in settings {
        let mut out = if line.has("show-scope") { cat!(setting.scope, nul("\t")) } else { Vec::new() };
        if line.has("show-origin") {
            put!(out, *setting.origin, nul("\t"));
        }
        let value =
            typed(g, line, &setting.key, setting.value.as_deref())?.filter(|_| !line.has("name-only"));
        match (gap, value) {
            (Some(gap), Some(value)) => put!(out, setting.key, if line.has("z") { "\n" } else { gap }, value),
            (Some(_), None) => put!(out, setting.key),
            (None, value) => put!(out, value.unwrap_or_default()),
        }
        g.tell_of_mask(&out).await;
        say!(g, out, nul("\n"));
    }
    Ok(())
}

fn pattern(g: &Git, text: Option<&Vec<u8>>) -> Result<Option<Regex>> {
    text.map(|text| compile(text, &regex::Options::new(Syntax::Extended), "invalid pattern", &g.meter))
        .transpose()
}

async fn read(g: &mut Git, line: &Line, action: &str, words: &[Vec<u8>]) -> Result {
    let (names, values) =
        (pattern(g, words.first().filter(|_| action == "get-regexp"))?, pattern(g, words.get(1))?);
    let (key, mut found) = (canonical(&words[0]), Vec::new());
    if names.is_none() {
        check_key(&words[0], 1)?;
    }
    for setting in &g.config.0 {
        let is_named =
            names.as_ref().map_or(Ok(setting.key == key), |names| names.is_match(&setting.key, &g.meter))?;
        if is_named
            && values.as_ref().map_or(Ok(true), |values| {
                values.is_match(setting.value.as_deref().unwrap_or_default(), &g.meter)
            })?
        {
            found.push(setting.clone());
        }
    }
    if let (Some(value), true) = (line.value("default"), found.is_empty()) {
        found.push(Setting {
            key,
            value: Some(value.to_vec()),
            scope: "command",
            origin: b"command line:"[..].into(),
            span: 0..0,
        });
    }
    let first = if action == "get" && !line.has("all") { found.len().saturating_sub(1) } else { 0 };
    show(g, line, &found[first..], names.map(|_| " ")).await?;
    Ok(u8::from(found.is_empty()))
}

async fn write(g: &mut Git, line: &Line, file: &[u8], action: &str, words: &[Vec<u8>]) -> Result {
    let (key, removes) = (&words[0], action.starts_with("unset"));
    check_key(key, 2)?;
    let value = if removes {
        None
    } else {
        Some(words.get(1).ok_or_else(|| exit!(129, "error: wrong number of arguments, should be 2"))?)
    };
    let value = if line.has("path") {
        value.cloned()
    } else {
        value.map_or(Ok(None), |value| typed(g, line, key, Some(value)))?
    };
    let (values, meter) = (pattern(g, words.get(2 - usize::from(removes)))?, g.meter.clone());
    let replaces = |old: &Setting| {
        action != "add"
            && values.as_ref().is_none_or(|values| {
                values.is_match(old.value.as_deref().unwrap_or_default(), &meter) == Ok(true)
            })
    };
    let text = g.read(file).await?.unwrap_or_default();
    let count = g
        .parse_config(&text, file, "local")?
        .settings
        .iter()
        .filter(|old| old.key == canonical(key) && replaces(old))
        .count();
    if count > 1 && !action.ends_with("-all") && !line.has("all") {
        let advice = cat!(
            "\nerror: cannot overwrite multiple values with a single value\n       Use a regexp, --add or --replace-all to change ",
            key,
            "."
        );
        return Err(exit!(
            5,
            "warning: ",
            key,
            " has multiple values",
            if removes { Vec::new() } else { advice }
        ));
    }
    g.edit_config(file, key, value.as_deref(), &replaces).await?;
    Ok(if removes && count == 0 { 5 } else { 0 })
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let mut words = line.words();
    let verb = ACTIONS
        .iter()
        .chain(&["set"])
        .copied()
        .find(|verb| words.first().is_some_and(|word| word == verb.as_bytes()));
    words.drain(..usize::from(verb.is_some()));
    let action = line.last_of(ACTIONS).or(verb).unwrap_or(if words.len() > 1 { "set" } else { "get" });
    let scope = line.last_of(&["global", "local", "system", "file"]);
    let file = match scope {
        Some("global") => g.global_config(),
        Some("system") => cat!("/etc/gitconfig"),
        Some("file") => g.typed_path(line.value("file").unwrap_or_default()),
        Some(_) if g.dir.is_empty() => die!("--local can only be used inside a git repository"),
        _ => g.path("config"),
    };
    if let Some(scope) = scope {
        let mut text = g.read(&file).await?;
        if scope == "global" && g.env("GIT_CONFIG_GLOBAL").is_none() {
            // What the host gave stays in force beside the sandbox's own file.
            let first = g.user_file("config").await;
            if let Some(given) = g.read(&first).await?.filter(|given| !given.is_empty()) {
                text = Some(crate::repo::Data::new(cat!(*given, "\n", *text.unwrap_or_default()), &g.meter)?);
            }
        }
        if text.is_none() && action == "list" {
            die!(
                "unable to read config file '",
                line.value("file").unwrap_or(&file),
                "': No such file or directory"
            );
        }
        g.config.0 = g
            .parse_config(&text.unwrap_or_default(), &file, if scope == "file" { "command" } else { scope })?
            .settings;
    }
    match (action, &words[..]) {
        ("list", []) => show(g, &line, &g.config.0.clone(), Some("=")).await.map(|()| 0),
        (_, []) | ("list", _) | ("rename-section", [_]) => Err(line.usage()),
        ("get" | "get-all" | "get-regexp", _) => read(g, &line, action, &words).await,
        _ if scope.is_none() && g.dir.is_empty() => die!("not in a git directory"),
        ("remove-section" | "rename-section", [old, new @ ..]) => {
            new.iter().try_for_each(|name| check_key(&cat!(name, ".x"), 1))?;
            let found = g.edit_section(&file, old, new.first().map(|name| &name[..])).await?;
            if found { Ok(0) } else { die!("no such section: ", old) }
        }
        _ => write(g, &line, &file, action, &words).await,
    }
}
