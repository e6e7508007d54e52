//! The options before a subcommand, aliases, and finding the subcommand.

use std::collections::VecDeque;

use bstr::ByteSlice;
use hermitsh_kernel::nearest;

use crate::bytes::number;
use crate::commands::{self, Needs};
use crate::config::{Setting, canonical};
use crate::fail::{Result, refuse, refuse_with};
use crate::options::Line;
use crate::repo::Git;

const DEEPEST_ALIAS: usize = 16;

fn setting(key: &[u8], value: Option<&[u8]>) -> Result<Setting> {
    if !key.contains(&b'.') {
        return Err(exit!(
            128,
            "error: key does not contain a section: ",
            key,
            "\nfatal: unable to parse command-line config"
        ));
    }
    Ok(Setting {
        key: canonical(key),
        value: value.map(<[u8]>::to_vec),
        scope: "command",
        origin: b"command line:"[..].into(),
        span: 0..0,
    })
}

/// The words of an alias, which may be quoted.
fn split_alias(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut words, mut word, mut quote, mut bytes) = (Vec::new(), None::<Vec<u8>>, None, text.iter());
    while let Some(&byte) = bytes.next() {
        match (byte, quote) {
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            (b'"' | b'\'', None) => (quote, word) = (Some(byte), word.or(Some(Vec::new()))),
            _ if quote == Some(byte) => quote = None,
            (b'\\', None | Some(b'"')) => word.get_or_insert_default().extend(bytes.next()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    words
}

/// Takes the options that come before the subcommand, and gives the settings among them.
async fn global_options(g: &mut Git, words: &mut VecDeque<Vec<u8>>) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    for at in 0..g.env("GIT_CONFIG_COUNT").and_then(number).unwrap_or(0_u16) {
        let part = |name| g.env(&format!("GIT_CONFIG_{name}_{at}"));
        settings.push(setting(part("KEY").unwrap_or_default(), part("VALUE"))?);
    }
    while let Some(word) = words.pop_front_if(|word| word.starts_with(b"-")) {
        let (name, attached) =
            word.split_once_str("=").map_or((&word[..], None), |(name, value)| (name, Some(value.to_vec())));
        let mut value = || {
            attached
                .clone()
                .or_else(|| words.pop_front())
                .ok_or_else(|| exit!(129, "no value given for '", name, "' option"))
        };
        match name {
            b"-C" => {
                let dir = value()?;
                if !dir.is_empty() {
                    g.p.fs_mut()
                        .chdir(&dir)
                        .await
                        .map_err(|errno| fatal!("cannot change to '", dir, "': ", errno))?;
                }
            }
            b"-c" => {
                let pair = value()?;
                let (key, value) =
                    pair.split_once_str("=").map_or((&pair[..], None), |(key, value)| (key, Some(value)));
                settings.push(setting(key, value)?);
            }
            b"--git-dir" => g.p.env_mut().set("GIT_DIR", value()?),
            b"--work-tree" => g.p.env_mut().set("GIT_WORK_TREE", value()?),
            b"--literal-pathspecs" => g.p.env_mut().set("GIT_LITERAL_PATHSPECS", "1"),
            b"--no-advice" => g.p.env_mut().set("GIT_ADVICE", "0"),
            b"--no-replace-objects" => g.p.env_mut().set("GIT_NO_REPLACE_OBJECTS", "1"),
            // A pager is only for a terminal, nothing is refreshed unasked, and nothing is fetched.
            b"-P" | b"--no-pager" | b"-p" | b"--paginate" | b"--no-optional-locks" | b"--no-lazy-fetch" => {}
            b"-v" | b"--version" => words.push_front(cat!("version")),
            b"-h" | b"--help" => words.push_front(cat!("help")),
            _ => {
                return Err(hermitsh_kernel::Error::unsupported(format_args!("option '{}'", word.as_bstr()))
                    .with_status(129)
                    .into());
            }
        }
    }
    Ok(settings)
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

pub async fn run(g: &mut Git, words: Vec<Vec<u8>>) -> Result {
    let mut words = VecDeque::from(words);
    let settings = global_options(g, &mut words).await?;
    let find = |name: &[u8]| commands::ALL.iter().find(|command| command.name().as_bytes() == name);
    match words.front().map(|word| &word[..]) {
        Some(b"version") => {
            return g.p.write(&cat!(crate::VERSION, "\n")).await.map(|()| 0).map_err(Into::into);
        }
        Some(b"help") | None => {
            say!(
                g,
                words.get(1).and_then(|name| find(name)).map_or(&crate::SPEC, |command| command.spec).help()
            );
            return Ok(u8::from(words.is_empty()));
        }
        Some(name) => Box::pin(g.set_up(name != b"init", settings)).await?,
    }
    for _ in 0..DEEPEST_ALIAS {
        let name = words.pop_front().unwrap_or_default();
        let Some(command) = find(&name) else {
            let text =
                g.config.get(cat!("alias.", name.to_ascii_lowercase())).ok_or_else(|| unknown(g, &name))?;
            if text.starts_with(b"!") {
                return Err(refuse(format_args!("the alias '{}', which runs a program,", name.as_bstr())));
            }
            split_alias(text).into_iter().rev().for_each(|word| words.push_front(word));
            continue;
        };
        let Some(line) = Box::pin(Line::parse(&mut g.p, command.spec, words.into())).await? else {
            return Ok(0);
        };
        match command.needs {
            Needs::Nothing => {}
            Needs::Repository => g.need_repository()?,
            Needs::WorkTree => g.need_work_tree()?,
        }
        return (command.run)(g, line).await;
    }
    die!("alias loop detected")
}
