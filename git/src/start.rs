//! The options before a subcommand, aliases, and finding the subcommand.

use std::collections::VecDeque;

use bstr::ByteSlice;
use hermitsh_kernel::nearest;

use crate::commands::{self, Needs};
use crate::config::Setting;
use crate::fail::{Result, refuse_with};
use crate::options::Line;
use crate::programs::single_quoted;
use crate::repo::Git;

const DEEPEST_ALIAS: usize = 16;

/// The options before a subcommand that only set a variable, with its value.
const VARIABLES: [(&str, &str, &str); 8] = [
    ("--literal-pathspecs", "GIT_LITERAL_PATHSPECS", "1"),
    ("--no-literal-pathspecs", "GIT_LITERAL_PATHSPECS", "0"),
    ("--glob-pathspecs", "GIT_GLOB_PATHSPECS", "1"),
    ("--noglob-pathspecs", "GIT_NOGLOB_PATHSPECS", "1"),
    ("--icase-pathspecs", "GIT_ICASE_PATHSPECS", "1"),
    ("--no-advice", "GIT_ADVICE", "0"),
    ("--no-replace-objects", "GIT_NO_REPLACE_OBJECTS", "1"),
    ("--no-optional-locks", "GIT_OPTIONAL_LOCKS", "0"),
];

/// The words of an alias or a setting, which may be quoted, or else what is wrong with them.
pub fn split_words(text: &[u8]) -> Result<Vec<Vec<u8>>, &'static str> {
    let (mut words, mut word, mut quote, mut bytes) = (Vec::new(), None::<Vec<u8>>, None, text.iter());
    while let Some(&byte) = bytes.next() {
        match (byte, quote) {
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            (b'"' | b'\'', None) => (quote, word) = (Some(byte), word.or(Some(Vec::new()))),
            _ if quote == Some(byte) => quote = None,
            (b'\\', None | Some(b'"')) => {
                word.get_or_insert_default().push(*bytes.next().ok_or("cmdline ends with \\")?);
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    quote.map_or(Ok(words), |_| Err("unclosed quote"))
}

fn config_from_variable(g: &mut Git, pair: &[u8]) -> Result<()> {
    let (key, name) = pair.rsplit_once_str("=").ok_or_else(|| fatal!("invalid config format: ", pair))?;
    if name.is_empty() {
        die!("missing environment variable name for configuration '", key, "'");
    }
    let missing = || fatal!("missing environment variable '", name, "' for configuration '", key, "'");
    let value = g.p.env().get(name).ok_or_else(missing)?.to_vec();
    g.add_parameter(key, Some(&value))
}

/// Takes the options that come before the subcommand. Says whether any chose another repository or its like.
async fn global_options(g: &mut Git, words: &mut VecDeque<Vec<u8>>) -> Result<bool> {
    let mut has_moved = false;
    while let Some(word) = words.pop_front_if(|word| word.starts_with(b"-")) {
        let long = word.split_once_str("=").filter(|_| word.starts_with(b"--"));
        let (name, attached) = long.map_or((&word[..], None), |(name, value)| (name, Some(value.to_vec())));
        let mut value = |what: &str| {
            let missing = || exit!(129, "no ", what, " given for ", name);
            attached.clone().or_else(|| words.pop_front()).ok_or_else(missing)
        };
        has_moved |= !matches!(name, b"-c" | b"--config-env" | b"-p" | b"--paginate");
        match name {
            b"-C" => {
                let dir = value("directory")?;
                if !dir.is_empty() {
                    let entered = g.p.fs_mut().chdir(&dir).await;
                    entered.map_err(|errno| fatal!("cannot change to '", dir, "': ", errno))?;
                }
            }
            b"-c" => {
                let pair = value("setting")?;
                match pair.split_once_str("=") {
                    Some((key, value)) => g.add_parameter(key, Some(value))?,
                    None => g.add_parameter(&pair, None)?,
                }
            }
            b"--config-env" => config_from_variable(g, &value("config key")?)?,
            b"--git-dir" => g.p.env_mut().set("GIT_DIR", value("directory")?),
            b"--work-tree" => g.p.env_mut().set("GIT_WORK_TREE", value("directory")?),
            b"--attr-source" => g.p.env_mut().set("GIT_ATTR_SOURCE", value("attribute source")?),
            b"--namespace" => g.p.env_mut().set("GIT_NAMESPACE", value("namespace")?),
            b"--bare" => {
                let dir = g.env("GIT_DIR").map_or(g.p.fs().cwd().unwrap_or_default(), <[u8]>::to_vec);
                g.p.env_mut().set("GIT_DIR", dir);
                g.p.env_mut().set("GIT_IMPLICIT_WORK_TREE", "0");
            }
            _ if let Some(row) = VARIABLES.iter().find(|row| row.0.as_bytes() == word) => {
                g.p.env_mut().set(row.1, row.2);
            }
            // A pager is only for a terminal, and no missing object is ever fetched.
            b"-P" | b"--no-pager" | b"-p" | b"--paginate" | b"--no-lazy-fetch" => {}
            b"-v" | b"--version" => words.push_front(cat!("version")),
            b"-h" | b"--help" => words.push_front(cat!("help")),
            _ => {
                let what = format_args!("option '{}'", word.as_bstr());
                return Err(hermitsh_kernel::Error::unsupported(what).with_status(129).into());
            }
        }
    }
    Ok(has_moved)
}

fn unknown(g: &Git, name: &[u8]) -> crate::fail::Fail {
    let typed = name.to_str_lossy();
    if let Some((_, hint)) =
        commands::REFUSED.iter().find(|(names, _)| names.split(' ').any(|name| name == typed))
    {
        return refuse_with(format_args!("'{typed}'"), hint);
    }
    let notice = hermitsh_kernel::Notice::new(
        hermitsh_kernel::NoticeKind::Unsupported,
        format!("git: '{typed}' is not a command here"),
    );
    g.p.notice(notice.with_hint("`git --help` lists the commands"));
    let near = nearest(&typed, commands::ALL.iter().map(commands::Subcommand::name));
    let advice = near.map_or(String::new(), |near| format!("\n\nThe most similar command is\n\t{near}"));
    exit!(1, "git: '", name, "' is not a git command. See 'git --help'.", advice)
}

fn find(name: &[u8]) -> Option<&'static commands::Subcommand> {
    commands::ALL.iter().find(|command| command.name().as_bytes() == name)
}

/// Replaces an alias by its words. A `!` alias, or a program `git-NAME` on the path, is run, and gives a status.
async fn expand(g: &mut Git, name: &[u8], words: &mut VecDeque<Vec<u8>>) -> Result<Option<u8>> {
    let (program, path) = (cat!("git-", name), g.env("PATH").unwrap_or_default());
    if !name.contains(&b'/') && g.p.search_path(&program, path).await.is_some() {
        let cwd = g.cwd.clone();
        g.p.fs_mut().chdir(&cwd).await.map_err(|errno| fatal!("cannot chdir to '", cwd, "': ", errno))?;
        return g.run_shell(&single_quoted(&program), words.make_contiguous(), &[]).await.map(Some);
    }
    let is_named = |setting: &&Setting| setting.key.eq_ignore_ascii_case(&cat!("alias.", name));
    let text = g.config.0.iter().rfind(is_named).ok_or_else(|| unknown(g, name))?.text()?.to_vec();
    if let Some(script) = text.strip_prefix(b"!") {
        // The arguments are both appended and positional parameters.
        let script = cat!(script, if words.is_empty() { "" } else { " \"$@\"" });
        let start = words!["-c", script, text[1..]];
        return g
            .run_shell(b"sh", &Vec::from_iter(start.into_iter().chain(words.drain(..))), &[])
            .await
            .map(Some);
    }
    let alias = split_words(&text).map_err(|why| fatal!("bad alias.", name, " string: ", why))?;
    let (mut alias, known) = (VecDeque::from(alias), g.environment_settings()?.len());
    if global_options(g, &mut alias).await? {
        die!("alias '", name, "' changes environment variables.\nYou can use '!git' in the alias to do this");
    }
    let added = g.environment_settings()?.split_off(known);
    g.config.0.extend(added);
    g.quotes_high_bytes = g.config.flag("core.quotepath") != Some(false);
    match alias.front() {
        None => die!("empty alias for ", name),
        Some(first) if first == name => die!("recursive alias: ", name),
        Some(_) => alias.into_iter().rev().for_each(|word| words.push_front(word)),
    }
    Ok(None)
}

pub async fn run(g: &mut Git, words: Vec<Vec<u8>>) -> Result {
    let mut words = VecDeque::from(words);
    Box::pin(global_options(g, &mut words)).await?;
    for round in 0..DEEPEST_ALIAS {
        let name = words.pop_front();
        let text = match name.as_deref() {
            Some(b"version") => Some(format!("{}\n", crate::VERSION)),
            Some(b"help") | None => {
                Some(words.front().and_then(|name| find(name)).map_or(&crate::SPEC, |it| it.spec).help())
            }
            Some(_) => None,
        };
        if let Some(text) = text {
            say!(g, text);
            return Ok(u8::from(name.is_none()));
        }
        let name = name.unwrap_or_default();
        if round == 0 {
            Box::pin(g.set_up(!matches!(&name[..], b"init" | b"clone"), Vec::new())).await?;
        }
        let Some(command) = find(&name) else {
            match Box::pin(expand(g, &name, &mut words)).await? {
                Some(status) => return Ok(status),
                None => continue,
            }
        };
        let Some(line) = Box::pin(Line::parse(&mut g.p, command.spec, words.into())).await? else {
            return Ok(0);
        };
        g.check_settings(command.name())?;
        match command.needs {
            Needs::Nothing => {}
            Needs::Repository => g.need_repository()?,
            Needs::WorkTree => g.need_work_tree()?,
        }
        let is_diverted = Box::pin(g.divert_output(&line)).await?;
        let status = (command.run)(g, line).await;
        if is_diverted {
            g.p.flush().await?;
        }
        return status;
    }
    die!("alias loop detected")
}
