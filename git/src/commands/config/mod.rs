//! `git config`.

mod request;
mod url;

use std::collections::BTreeMap;

use hermitsh_kernel::Parsing;

use self::request::{Request, pattern};
use self::url::Url;
use super::prelude::*;
use crate::config::{Setting, canonical, check_key, truth, written};
use crate::options::value;
use crate::repo::HOST_FILES;
use crate::store::Kind;

pub const SPEC: Spec = spec(
    "git config",
    "read and change settings",
    "[list | get | set | unset | rename-section | remove-section | edit] [<name> [<value>]]",
    &[
        flag("", "global", "use the user's file"),
        flag("", "local", "use the repository's"),
        flag("", "worktree", "use this work tree's"),
        flag("", "system", "use the system's"),
        value("f", "file", "use this file, or with - standard input"),
        value("", "blob", "read this blob"),
        flag("", "includes", "follow includes, even in one file"),
        flag("", "no-includes", "do not"),
        flag("l", "list", "list all"),
        flag("", "get", "show a value"),
        flag("", "get-all", "show all its values"),
        flag("", "get-regexp", "show the settings whose names match"),
        flag("", "get-urlmatch", "show the settings that fit a URL best"),
        flag("", "get-color", "show a colour's escape sequence"),
        flag("", "get-colorbool", "say whether colour is wanted"),
        flag("", "add", "add a value").aliases(&["append"]),
        flag("", "replace-all", "replace all values"),
        flag("", "unset", "remove a value"),
        flag("", "unset-all", "remove all"),
        flag("", "remove-section", "remove a section"),
        flag("", "rename-section", "rename one"),
        flag("e", "edit", "run the editor on the file"),
        flag("", "all", "with get, set or unset: all values"),
        flag("", "regexp", "with get: the name is a pattern"),
        value("", "url", "with get: the value that fits this URL best"),
        value("", "value", "only values that match this pattern"),
        flag("", "fixed-value", "that pattern is the whole value"),
        value("", "comment", "write this after the value"),
        value("t", "type", "bool, int, bool-or-int, bool-or-str, path, expiry-date or color"),
        flag("", "no-type", "no type after all"),
        flag("", "bool", "the same as --type=bool"),
        flag("", "int", "the same as --type=int"),
        flag("", "bool-or-int", "the same as --type=bool-or-int"),
        flag("", "bool-or-str", "the same as --type=bool-or-str"),
        flag("", "path", "the same as --type=path"),
        flag("", "expiry-date", "the same as --type=expiry-date"),
        value("", "default", "the value if there is none"),
        flag("", "show-origin", "show each setting's file"),
        flag("", "show-scope", "show its scope"),
        flag("", "show-names", "show its name"),
        flag("", "name-only", "show only names"),
        flag("z", "null", "end each with NUL"),
    ],
)
.parsing(Parsing::Raw);

/// The one file or blob that a command line names.
struct Place {
    /// `-` is standard input. A blob has none.
    file: Option<Vec<u8>>,
    origin: Vec<u8>,
    scope: &'static str,
}

async fn place(g: &mut Git, Request { args, .. }: &Request) -> Result<Option<Place>> {
    let named = args.value("file").or(g.env("GIT_CONFIG"));
    let scopes = ["global", "system", "local", "worktree", "blob"].into_iter().filter(|key| args.has(key));
    let (scope, file) = match Vec::from_iter(scopes.chain(named.map(|_| "file")))[..] {
        [] => return Ok(None),
        [scope @ ("local" | "worktree" | "blob")] if g.dir.is_empty() => {
            die!("--", scope, " can only be used inside a git repository")
        }
        ["blob"] => {
            let origin = cat!("blob:", args.value("blob").unwrap_or_default());
            return Ok(Some(Place { file: None, origin, scope: "command" }));
        }
        ["file"] => {
            let typed = named.unwrap_or_default();
            let lead = if typed.starts_with(b"/") { &[][..] } else { &g.prefix };
            let origin = if typed == b"-" { cat!("standard input:") } else { cat!("file:", lead, typed) };
            return Ok(Some(Place { file: Some(g.typed_path(typed)), origin, scope: "command" }));
        }
        ["global"] if g.env("GIT_CONFIG_GLOBAL").is_some() => ("global", g.global_config()),
        ["global"] if g.env("HOME").is_none() => die!("$HOME not set"),
        ["global"] => {
            let (usual, other) = (g.global_config(), g.user_file("config").await);
            let is_other =
                !other.starts_with(HOST_FILES) && !g.exists(&usual).await && g.exists(&other).await;
            ("global", if is_other { other } else { usual })
        }
        ["system"] => ("system", g.system_config()),
        ["worktree"] if g.config.flag("extensions.worktreeconfig") == Some(true) => {
            ("worktree", g.path("config.worktree"))
        }
        ["worktree"] if g.p.fs().read_dir(&g.path("worktrees")).await.is_ok_and(|all| !all.is_empty()) => {
            die!(
                "--worktree cannot be used with multiple working trees unless the config\nextension worktreeConfig ",
                "is enabled. Please read \"CONFIGURATION FILE\"\nsection in \"git help worktree\" for details"
            )
        }
        [_] => ("local", g.path("config")),
        _ => return Err(exit!(129, "error: only one config file at a time")),
    };
    Ok(Some(Place { origin: cat!("file:", g.shown_path(&file)), file: Some(file), scope }))
}

/// Replaces the configuration by that of one place.
async fn load(g: &mut Git, request: &Request, Place { file, origin, scope }: &Place) -> Result<()> {
    let mut settings = Vec::new();
    if *scope == "global" {
        // What the host gave stays in force beside the sandbox's own file.
        let is_given = |setting: &&Setting| setting.origin.starts_with(&cat!("file:", HOST_FILES));
        settings.extend(g.config.0.iter().filter(is_given).cloned());
    }
    let text = match file {
        Some(file) => match g.try_read(file).await {
            Err(errno) if request.action == "list" && settings.is_empty() => {
                die!("unable to read config file '", origin[b"file:".len()..], "': ", errno)
            }
            text => text.unwrap_or_default(),
        },
        None => {
            let name = &origin[b"blob:".len()..];
            let status = if request.action == "list" { 128 } else { 1 };
            let unknown = || exit!(status, "error: unable to resolve config blob '", name, "'");
            let id = g.resolve_as(name, Kind::Blob).await?.ok_or_else(unknown)?;
            let text = g.blob(id).await?;
            g.check_readable(name, id, &text).await.map(|()| text)?
        }
    };
    settings.extend(g.parse_from(&text, origin[..].into(), scope)?.settings);
    let file = file.as_deref().filter(|&file| file != b"-");
    if request
        .args
        .last_of(&["includes", "no-includes"])
        .map_or(!origin.starts_with(b"file:"), |key| key == "includes")
    {
        g.config.0.clear();
        g.add_settings(settings, file).await?;
        return g.finish_includes().await;
    }
    g.config.0 = settings;
    Ok(())
}

/// Shows settings, with `gap` between name and value if names are shown. It fails if there are none.
async fn show(g: &mut Git, request: &Request, settings: &[Setting], gap: Option<&str>) -> Result {
    let has = |key| request.args.has(key);
    let nul = |usual| if has("z") { "\0" } else { usual };
    for setting in settings {
        let mut out = if has("show-scope") { cat!(setting.scope, nul("\t")) } else { Vec::new() };
        if has("show-origin") {
            let (kind, name) = setting.origin.split_once_str(":").unwrap_or_default();
            put!(out, kind, ":", if has("z") { name.into() } else { g.quote(name) }, nul("\t"));
        }
        let value = match request.action {
            _ if has("name-only") => None,
            "list" => setting.value.clone(),
            _ => request.typed(g, setting)?,
        };
        match (gap, value) {
            (Some(gap), Some(value)) => put!(out, setting.key, if has("z") { "\n" } else { gap }, value),
            (Some(_), None) => put!(out, setting.key),
            (None, value) => put!(out, value.unwrap_or_default()),
        }
        g.tell_of_mask(&out).await;
        say!(g, out, nul("\n"));
    }
    Ok(u8::from(settings.is_empty()))
}

/// The settings of a section, or the one of `section.name`, that fit a URL best.
fn for_url(g: &Git, name: &[u8], url: &[u8]) -> Result<Vec<Setting>> {
    let url = Url::parse(url).ok_or_else(|| fatal!("invalid URL scheme name or missing '://' suffix"))?;
    let (name, mut best) = (name.to_ascii_lowercase(), BTreeMap::<Vec<u8>, (_, Setting)>::new());
    for setting in &g.config.0 {
        let (section, rest) = setting.key.split_once_str(".").unwrap_or_default();
        let (fit, last) = match rest.rsplit_once_str(".") {
            Some((pattern, last)) => (Url::parse(pattern).and_then(|pattern| pattern.fit(&url)), last),
            None => (Some(Default::default()), rest),
        };
        let key = cat!(section, ".", last);
        if fit.is_some() && (section == name || key == name) && best.get(&key).is_none_or(|it| it.0 <= fit) {
            best.insert(key.clone(), (fit, Setting { key, ..setting.clone() }));
        }
    }
    Ok(best.into_values().map(|(_, setting)| setting).collect())
}

async fn get(g: &mut Git, request: &Request) -> Result {
    let Request { args, action, values, .. } = request;
    let (name, mut found) = (&args.operands[0], Vec::new());
    if let Some(url) = args.value("url").or((*action == "get-urlmatch").then(|| &args.operands[1][..])) {
        let found = for_url(g, name, url)?;
        return show(g, request, &found, (!name.contains(&b'.')).then_some(" ")).await;
    }
    let key = if name.contains(&b'.') { canonical(name) } else { name.to_ascii_lowercase() };
    let names = match *action == "get-regexp" || args.has("regexp") {
        true => Some(pattern(g, &key, "key pattern")?),
        false => check_key(name).map(|()| None).map_err(|(why, _)| exit!(1, "error: ", why))?,
    };
    for setting in &g.config.0 {
        let is_named =
            names.as_ref().map_or(Ok(setting.key == key), |it| it.is_match(&setting.key, &g.meter))?;
        if is_named && values.admit(setting, &g.meter)? {
            found.push(setting.clone());
        }
    }
    if let Some(value) = args.value("default").filter(|_| found.is_empty()) {
        found.push(Setting::given(name, Some(value.to_vec())));
        let is_bad_text =
            request.typed(g, &found[0]).is_err() && matches!(request.kind, Some("color" | "expiry-date"));
        if is_bad_text {
            die!("failed to format default config value: ", value);
        }
    }
    let first = if *action == "get" { found.len().saturating_sub(1) } else { 0 };
    show(g, request, &found[first..], (*action == "get-regexp" || args.has("show-names")).then_some(" "))
        .await
}

async fn get_color(g: &mut Git, Request { args, action, .. }: &Request) -> Result {
    let (key, given) = (canonical(&args.operands[0]), args.operands.get(1).map(|word| &word[..]));
    if *action == "get-color" {
        let words = g.config.get(key).or(given).unwrap_or_default();
        let bad = || exit!(128, "error: invalid color value: ", words);
        say!(g, crate::color::parse(words).ok_or_else(bad)?);
        return Ok(0);
    }
    let setting = g.config.all(key).next_back().or(g.config.all("color.ui").next_back());
    let is_wanted = match setting.and_then(|setting| setting.value.as_deref()) {
        Some(b"always") => true,
        Some(b"never") => false,
        value => truth(value) != Some(false) && given.is_some() && truth(given) == Some(true),
    };
    if given.is_some() {
        say!(g, is_wanted.to_string(), "\n");
    }
    Ok(u8::from(given.is_none() && !is_wanted))
}

/// The value that is to be set, as the file will have it, with its comment.
fn new_value(g: &Git, request: &Request, key: &[u8], text: &[u8]) -> Result<Vec<u8>> {
    let setting = Setting::given(key, Some(text.to_vec()));
    let value = match request.kind {
        Some("color") if request.typed(g, &setting).is_err() => die!("cannot parse color '", text, "'"),
        Some("path" | "expiry-date" | "color") => text.to_vec(),
        _ => request.typed(g, &setting)?.unwrap_or_default(),
    };
    let comment = request.args.value("comment");
    let lead = match comment {
        Some(text) if text.contains(&b'\n') => die!("no multi-line comment allowed: '", text, "'"),
        Some([b'#', ..]) => " ",
        Some(text) if !text.trim_ascii_start().starts_with(b"#") => " # ",
        _ => "",
    };
    Ok(cat!(written(&value), lead, comment.unwrap_or_default()))
}

async fn set(g: &mut Git, request: &Request, file: &[u8]) -> Result {
    let Request { args, action, values, .. } = request;
    let (key, removes) = (&args.operands[0], action.starts_with("unset"));
    check_key(key).map_err(|(why, status)| exit!(status, "error: ", why))?;
    let value = if removes { None } else { Some(new_value(g, request, key, &args.operands[1])?) };
    // A pattern sees the file as the script does, or it could spell out a masked credential.
    let text = g.read(file).await?.unwrap_or_default();
    let (wanted, mut lines) = (canonical(key), std::collections::BTreeSet::new());
    for old in g.parse_config(&text, file, "local")?.settings {
        lines.extend(
            (*action != "add" && old.key == wanted && values.admit(&old, &g.meter)?).then_some(old.line),
        );
    }
    let count = lines.len();
    if count > 1 && !action.ends_with("-all") {
        let mut text = cat!("warning: ", key, " has multiple values");
        if !removes && matches!(values, request::Values::Any) {
            put!(text, "\nerror: cannot overwrite multiple values with a single value\n");
            put!(text, "       Use a regexp, --add or --replace-all to change ", key, ".");
        }
        return Err(exit!(5, text));
    }
    g.put_setting(file, key, value, &|old| lines.contains(&old.line)).await?;
    Ok(if removes && count == 0 { 5 } else { 0 })
}

async fn change(g: &mut Git, request: &Request, place: Option<Place>) -> Result {
    let edits = request.action == "edit";
    let file = match place.map(|place| place.file) {
        None if g.dir.is_empty() => die!("not in a git directory"),
        None => g.path("config"),
        Some(None) => die!(if edits { "editing" } else { "writing config" }, " blobs is not supported"),
        Some(Some(file)) if file == b"-" => {
            die!(if edits { "editing" } else { "writing to" }, " stdin is not supported")
        }
        Some(Some(file)) => file,
    };
    if edits {
        return Ok(u8::from(!g.edit(g.editor().map(<[u8]>::to_vec), &file).await?));
    } else if !request.action.ends_with("-section") {
        return set(g, request, &file).await;
    }
    let (old, new) = (&request.args.operands[0], request.args.operands.get(1).map(|name| &name[..]));
    if let Some(name) = new.filter(|name| check_key(&cat!(name, ".x")).is_err()) {
        return Err(exit!(255, "error: invalid section name: ", name));
    }
    if g.edit_section(&file, old, new).await? { Ok(0) } else { die!("no such section: ", old) }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    let Some(request) = Request::parse(g, line.operands.clone()).await? else { return Ok(0) };
    let place = place(g, &request).await?;
    if request.action != "list" && !request.action.starts_with("get") {
        return change(g, &request, place).await;
    }
    match &place {
        Some(place) => load(g, &request, place).await?,
        None if request.args.last_of(&["includes", "no-includes"]) == Some("no-includes") => {
            g.config.0.retain(|setting| !setting.is_included);
        }
        None => {}
    }
    match request.action {
        "list" => show(g, &request, &g.config.0.clone(), Some("=")).await.map(|_| 0),
        "get-color" | "get-colorbool" => get_color(g, &request).await,
        _ => get(g, &request).await,
    }
}
