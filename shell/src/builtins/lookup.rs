//! The builtins about what a command name means: `type`, `command`, `builtin`, `hash`, `enable` and `help`.

use std::sync::atomic::Ordering::Relaxed;

use hermitsh_kernel::{Metering, Status, path};

use super::flags::flags;
use super::{BUILTINS, Words, builtin_named};
use crate::exec::{Lookup, Position, STANDARD_PATH};
use crate::shell::Shell;
use crate::state::{COMMAND_BUCKETS, Flag, Hashed, Run, bash_hash};
use crate::syntax::print;

/// The reserved words, separated by spaces, in the order that `compgen -k` lists them.
pub const KEYWORDS: &str =
    "if then else elif fi case esac for select while until do done in function time { } ! [[ ]] coproc";

/// One thing that a command name can resolve to.
enum Meaning {
    Alias(Vec<u8>),
    Keyword,
    Function(Vec<u8>),
    Builtin { special: bool },
    Hashed(Vec<u8>),
    File(Vec<u8>),
}

impl Meaning {
    /// The word that `type -t` prints.
    fn kind(&self) -> &'static str {
        match self {
            Self::Alias(_) => "alias",
            Self::Keyword => "keyword",
            Self::Function(_) => "function",
            Self::Builtin { .. } => "builtin",
            Self::Hashed(_) | Self::File(_) => "file",
        }
    }

    fn path(&self) -> Option<&[u8]> {
        if let Self::Hashed(path) | Self::File(path) = self { Some(path) } else { None }
    }

    /// The description that `type` prints, such as `cd is a shell builtin`.
    fn sentence(&self, name: &[u8]) -> Vec<u8> {
        let what: &[&[u8]] = match self {
            Self::Alias(text) => &[b"aliased to `", text, b"'"],
            Self::Keyword => &[b"a shell keyword"],
            Self::Function(text) => &[b"a function\n", text],
            Self::Builtin { special: true } => &[b"a special shell builtin"],
            Self::Builtin { special: false } => &[b"a shell builtin"],
            Self::Hashed(path) => &[b"hashed (", path, b")"],
            Self::File(path) => &[path],
        };
        [name, b" is ", &what.concat()].concat()
    }
}

impl Shell {
    /// The alias, keyword, function and builtin that have this name, in their order of precedence.
    fn own_meanings(&self, name: &[u8]) -> Run<Vec<Meaning>> {
        let alias = self.state.aliases.get(name).filter(|_| self.has(Flag::ExpandAliases));
        let function = self
            .state
            .functions
            .get(name)
            .map(|function| print::function(&function.definition, self.meter()));
        let meanings = [
            alias.map(|text| Meaning::Alias(text.to_vec())),
            KEYWORDS.split(' ').any(|keyword| keyword.as_bytes() == name).then_some(Meaning::Keyword),
            function.transpose()?.map(|text| Meaning::Function(text.into())),
            self.find_builtin(name)
                .map(|builtin| Meaning::Builtin { special: builtin.special && self.has(Flag::Posix) }),
        ];
        Ok(meanings.into_iter().flatten().collect())
    }

    pub(super) async fn is_executable(&self, path: &[u8]) -> bool {
        self.p.stat(path).await.is_ok_and(|found| !found.is_dir() && found.permits(1))
    }

    /// The file that a name would run, or with `all` every executable file of that name in `path_list`.
    async fn file_meanings(&self, name: &[u8], path_list: &[u8], all: bool) -> Vec<Meaning> {
        let mut files = Vec::new();
        if name.contains(&b'/') {
            files.extend(self.is_executable(name).await.then(|| name.to_vec()));
        } else if all {
            for dir in path_list.split(|&byte| byte == b':') {
                let candidate = path::join(if dir.is_empty() { b"." } else { dir }, name);
                files.extend(self.is_executable(&candidate).await.then_some(candidate));
            }
        } else if let Some(hashed) = self.state.hashed.get(name) {
            hashed.hits.fetch_add(1, Relaxed);
            return vec![Meaning::Hashed(hashed.path.clone())];
        } else {
            files.extend(self.p.search_path(name, path_list).await);
        }
        files.into_iter().map(Meaning::File).collect()
    }
}

/// `type`.
pub async fn describe(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "afptP");
    let mut status = Status::SUCCESS;
    for name in flags.operands {
        let mut meanings = if flags.has(b'P') { Vec::new() } else { sh.own_meanings(name)? };
        meanings.retain(|meaning| !(flags.has(b'f') && matches!(meaning, Meaning::Function(_))));
        meanings
            .extend(sh.file_meanings(name, sh.setting("PATH").unwrap_or_default(), flags.has(b'a')).await);
        let form = flags.last_of(b"ptP");
        for meaning in meanings.iter().take(if flags.has(b'a') { usize::MAX } else { 1 }) {
            match form {
                None => sh.println(meaning.sentence(name)),
                Some(b't') => sh.println(meaning.kind()),
                Some(_) => meaning.path().into_iter().for_each(|path| sh.println(path)),
            }
        }
        if meanings.is_empty() {
            status = if form.is_some() { Status::FAILURE } else { sh.fail(&[name, b": not found"]) };
        }
    }
    Ok(status)
}

pub async fn command(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "pvV");
    if flags.has(b'p') && !flags.operands.is_empty() && sh.forbids(&[b"-p: restricted"]) {
        return Ok(Status::FAILURE);
    }
    let Some(form) = flags.last_of(b"vV").filter(|_| !flags.operands.is_empty()) else {
        let lookup = if flags.has(b'p') { Lookup::DefaultPath } else { Lookup::NoFunctions };
        let outer = std::mem::replace(&mut sh.cx.under_command, true);
        let result = run(sh, flags.operands, lookup).await;
        sh.cx.under_command = outer;
        return result;
    };
    let mut status = Status::FAILURE;
    for name in flags.operands {
        let mut meanings = sh.own_meanings(name)?;
        let path_list = if flags.has(b'p') { STANDARD_PATH } else { sh.setting("PATH").unwrap_or_default() };
        meanings.extend(sh.file_meanings(name, path_list, false).await);
        match (meanings.first(), form) {
            (None, b'V') => drop(sh.fail(&[name, b": not found"])),
            (None, _) => {}
            (Some(meaning), b'V') => sh.println(meaning.sentence(name)),
            (Some(Meaning::Alias(text)), _) => sh.print_alias(name, text),
            (Some(meaning), _) => sh.println(meaning.path().unwrap_or(name)),
        }
        status = status.min(Status::from_success(!meanings.is_empty()));
    }
    Ok(status)
}

pub async fn builtin(sh: &mut Shell, words: &Words) -> Run {
    match flags!(sh, words, "").operands {
        [name, ..] if sh.find_builtin(name).is_none() => Ok(sh.fail(&[name, b": not a shell builtin"])),
        operands => run(sh, operands, Lookup::Builtins).await,
    }
}

/// Runs the operands of `command` or `builtin` as a command.
async fn run(sh: &mut Shell, argv: &Words, lookup: Lookup) -> Run {
    sh.meter().descend()?;
    if argv.is_empty() {
        return Ok(Status::SUCCESS);
    }
    let _copy = sh.charged((), argv.iter().map(|word| word.len() + 40).sum())?;
    sh.meter().tick(argv.len() / 4).await;
    sh.builtin = "";
    sh.dispatch(argv.to_vec(), lookup, Position::Inner).await
}

pub async fn hash(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "dlp:rt");
    if flags.has(b'r') {
        sh.state.hashed = Default::default();
    } else if flags.operands.is_empty() {
        match (sh.state.hashed.is_empty(), flags.has(b'l')) {
            (true, false) if !sh.has(Flag::Posix) => sh.println("hash: hash table empty"),
            (false, false) => sh.println("hits\tcommand"),
            _ => {}
        }
        let table = sh.state.hashed.clone();
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_cached_key(|(name, _)| bash_hash(name) % COMMAND_BUCKETS);
        for (name, hashed) in entries {
            match flags.has(b'l') {
                true => sh.print(&[b"builtin hash -p ", &hashed.path, b" ", name, b"\n"]),
                false => {
                    sh.print(&[format!("{:4}\t", hashed.hits.load(Relaxed)).as_bytes(), &hashed.path, b"\n"])
                }
            }
        }
    }
    let mut status = Status::SUCCESS;
    for name in flags.operands.iter().filter(|name| !name.contains(&b'/')) {
        let found = if flags.has(b't') {
            let label = if flags.operands.len() > 1 { [&name[..], b"\t"].concat() } else { Vec::new() };
            sh.state
                .hashed
                .get(name)
                .cloned()
                .inspect(|hashed| _ = hashed.hits.fetch_add(1, Relaxed))
                .map(|hashed| match flags.has(b'l') {
                    true => sh.print(&[b"builtin hash -p ", &hashed.path, b" ", name, b"\n"]),
                    false => sh.print(&[&label, &hashed.path, b"\n"]),
                })
                .is_some()
        } else if flags.has(b'd') {
            sh.state.hashed.remove_mut(name)
        } else if let Some(path) = flags.value(b'p') {
            status = status.max(sh.pin_command(name, path).await?);
            true
        } else if sh.state.functions.contains_key(name) || sh.find_builtin(name).is_some() {
            true
        } else {
            sh.state.hashed.remove_mut(name);
            match sh.search_path(name).await {
                Some(path) if sh.is_executable(&path).await => {
                    sh.remember_command(name, Hashed { path, hits: 0.into() })?;
                    true
                }
                _ => false,
            }
        };
        if !found {
            status = sh.fail(&[name, b": not found"]);
        }
    }
    Ok(status)
}

pub fn enable(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "adnpsf:");
    if flags.last_of(b"df").is_some() {
        return Ok(sh.unsupported("loading builtins"));
    }
    for builtin in
        BUILTINS.iter().filter(|builtin| flags.operands.is_empty() && (builtin.special || !flags.has(b's')))
    {
        let is_off = sh.find_builtin(builtin.name.as_bytes()).is_none();
        if flags.has(b'a') || is_off == flags.has(b'n') {
            sh.println(format!("enable {}{}", if is_off { "-n " } else { "" }, builtin.name));
        }
    }
    let mut status = Status::SUCCESS;
    for name in flags.operands {
        match (builtin_named(name), flags.has(b'n')) {
            (None, _) => status = sh.fail(&[name, b": not a shell builtin"]),
            (Some(_), true) => sh.state.disabled.insert_mut(name.clone(), sh.charged((), 0)?),
            (Some(_), false) if sh.find_builtin(name).is_none() && sh.forbids(&[b"restricted"]) => {
                status = Status::FAILURE
            }
            (Some(_), false) => drop(sh.state.disabled.remove_mut(name)),
        }
    }
    Ok(status)
}

pub fn help(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "dms");
    if flags.operands.is_empty() {
        BUILTINS.iter().for_each(|builtin| sh.println(format!("{:<10} {}", builtin.name, builtin.about)));
    }
    let mut status = Status::SUCCESS;
    for topic in flags.operands {
        let glob =
            sh.glob(&[&topic[..], if builtin_named(topic).is_some() { b"" } else { b"*" }].concat(), false)?;
        let found: Vec<_> = BUILTINS
            .iter()
            .filter(|builtin| glob.matches(builtin.name.as_bytes(), sh.meter()) == Ok(true))
            .collect();
        for builtin in &found {
            match flags.last_of(b"ds") {
                Some(b'd') => sh.println(format!("{} - {}", builtin.name, builtin.about)),
                Some(_) => sh.println(format!("{0}: {0}{1}", builtin.name, builtin.usage)),
                None => sh.describe_builtin(builtin),
            }
        }
        if found.is_empty() {
            status = sh.fail(&[b"no help topics match `", topic, b"'."]);
        }
    }
    Ok(status)
}
