//! `compgen`, which scripts use to list names and to test whether a pattern matches any file.

use bstr::ByteSlice;
use hermitsh_engines::glob;
use hermitsh_kernel::{Signal, Status, path};

use super::flags::{Flags, flags};
use super::lookup::KEYWORDS;
use super::{MISUSE, Words};
use crate::exec::{Lookup, Position};
use crate::expand::{Fields, Mode, Quoting};
use crate::shell::Shell;
use crate::state::{Attributes, Family, Run, Target, Var};
use crate::syntax::{self, ast::Part};

/// The option letters that are short for `-A action`.
pub(super) const SHORT_ACTIONS: [(u8, &str); 12] = [
    (b'a', "alias"),
    (b'b', "builtin"),
    (b'c', "command"),
    (b'd', "directory"),
    (b'e', "export"),
    (b'f', "file"),
    (b'g', "group"),
    (b'j', "job"),
    (b'k', "keyword"),
    (b's', "service"),
    (b'u', "user"),
    (b'v', "variable"),
];

/// The actions that have no letter.
pub(super) const LONG_ACTIONS: [&str; 12] = [
    "arrayvar",
    "binding",
    "disabled",
    "enabled",
    "function",
    "helptopic",
    "hostname",
    "running",
    "setopt",
    "shopt",
    "signal",
    "stopped",
];

/// The values of `-o`.
pub(super) const OPTIONS: [&str; 8] =
    ["bashdefault", "default", "dirnames", "filenames", "noquote", "nosort", "nospace", "plusdirs"];

fn owned<T: Into<Vec<u8>>>(names: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    names.into_iter().map(Into::into).collect()
}

impl Shell {
    /// Checks the values of `-A` and `-o`. Returns false after reporting one that bash does not know.
    pub(super) fn check_completion_names(&mut self, flags: &Flags) -> bool {
        let actions = || SHORT_ACTIONS.iter().map(|pair| pair.1).chain(LONG_ACTIONS);
        flags.given.iter().all(|&(letter, _, value)| match letter {
            b'A' if !actions().any(|name| name.as_bytes() == value) => {
                self.fail(&[value, b": invalid action name"]).is_success()
            }
            b'o' if !OPTIONS.iter().any(|name| name.as_bytes() == value) => {
                self.fail(&[value, b": invalid option name"]).is_success()
            }
            _ => true,
        })
    }

    fn variables_where(&mut self, wanted: fn(&Var) -> bool) -> Vec<Vec<u8>> {
        let names = self.variable_names().into_iter();
        names
            .filter(|name| self.var(name).is_some_and(|var| var.is_set && wanted(&var)))
            .map(|name| name.to_vec())
            .collect()
    }

    /// The paths that start with `word`, in the directory that it is in.
    async fn files_like(&self, word: &[u8], dirs_only: bool) -> Vec<Vec<u8>> {
        let dir = &word[..word.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
        let mut paths = Vec::new();
        let real_dir = self.with_home(if dir.is_empty() { b"." } else { dir });
        for entry in self.p.fs().read_dir(&real_dir).await.unwrap_or_default() {
            let (path, real) = (path::join(dir, &entry.name), path::join(&real_dir, &entry.name));
            if path.starts_with(word)
                && (!dirs_only || self.p.stat(&real).await.is_ok_and(|found| found.is_dir()))
            {
                paths.push(path);
            }
        }
        paths
    }

    /// The candidates of `-A action`, or `None` if the action is not supported.
    async fn names_for(&mut self, action: &[u8], word: &[u8]) -> Option<Vec<Vec<u8>>> {
        let (aliases, functions) = (self.state.aliases.keys().cloned(), self.state.functions.keys().cloned());
        Some(match action {
            b"alias" => aliases.collect(),
            b"function" => functions.collect(),
            b"builtin" | b"enabled" | b"helptopic" => owned(super::names()),
            b"keyword" => owned(KEYWORDS.split(' ')),
            b"setopt" => owned(Family::Set.flags().map(|flag| flag.name())),
            b"shopt" => owned(Family::Shopt.flags().map(|flag| flag.name())),
            b"signal" => owned(Signal::all().map(|signal| format!("SIG{}", signal.name()))),
            b"user" | b"group" => owned(["root", "user"]),
            b"variable" => self.variables_where(|_| true),
            b"export" => self.variables_where(|var| var.is(Attributes::EXPORT)),
            b"arrayvar" => self.variables_where(|var| var.value.is_array()),
            b"file" | b"directory" => self.files_like(word, action == b"directory").await,
            b"command" => {
                let mut names: Vec<_> = aliases
                    .chain(owned(KEYWORDS.split(' ')))
                    .chain(functions)
                    .chain(owned(super::names()))
                    .collect();
                for dir in self.setting("PATH").unwrap_or_default().split(|&byte| byte == b':') {
                    for entry in self.p.fs().read_dir(dir).await.unwrap_or_default() {
                        if self.is_executable(&path::join(dir, &entry.name)).await {
                            names.push(entry.name);
                        }
                    }
                }
                names
            }
            _ => return None,
        })
    }

    /// Expands and splits the value of `-W`.
    async fn word_list(&mut self, text: &[u8]) -> Run<Vec<Vec<u8>>> {
        let word = syntax::parse_word(text, self.syntax_options(), self.meter());
        let parts: Vec<Part> = self.parsed(word)?.parts;
        let mut fields = Fields::new(Mode::Split);
        self.expand_parts(&parts, Quoting::Operand, &mut fields).await?;
        fields.end_word(self.meter())?;
        Ok(fields.done)
    }
}

pub async fn compgen(sh: &mut Shell, words: &Words) -> Run {
    let flags = flags!(sh, words, "abcdefgjksuvo:A:G:W:F:C:X:P:S:");
    if !sh.check_completion_names(&flags) {
        return Ok(MISUSE);
    } else if flags.has(b'C') {
        return Ok(sh.unsupported("-C"));
    }
    let word = flags.operands.first().map_or(&b""[..], Vec::as_slice);
    let mut names = Vec::new();
    for &(letter, _, value) in &flags.given {
        let short = SHORT_ACTIONS.iter().find(|pair| pair.0 == letter).map(|pair| pair.1.as_bytes());
        let Some(action) = short.or((letter == b'A').then_some(value)) else { continue };
        let Some(found) = sh.names_for(action, word).await else {
            return Ok(sh.unsupported(&format!("the action {}", String::from_utf8_lossy(action))));
        };
        names.extend(found.into_iter().filter(|name| name.starts_with(word)));
        hermitsh_kernel::Metering::admit(sh.meter(), names.len() * 128)?;
    }
    if let Some(pattern) = flags.value(b'G') {
        names.extend(sh.matching_paths(pattern).await?);
    }
    if let Some(list) = flags.value(b'W') {
        names.extend(sh.word_list(list).await?.into_iter().filter(|name| name.starts_with(word)));
    }
    if let Some(function) = flags.value(b'F') {
        sh.fail(&[b"warning: -F option may not work as you expect"]);
        let argv = vec![function.to_vec(), b"compgen".to_vec(), word.to_vec(), Vec::new()];
        sh.dispatch(argv, Lookup::Anything, Position::Inner).await?;
        names.extend(sh.var(b"COMPREPLY").and_then(|var| Some(var.value()?.values())).unwrap_or_default());
        sh.unset(&Target::whole(b"COMPREPLY"))?;
    }
    if let Some(filter) = flags.value(b'X') {
        let kept = filter.strip_prefix(b"!").filter(|rest| !rest.starts_with(b"("));
        let mut escaped = Vec::new();
        glob::escape(word, &mut escaped);
        let pieces = kept.unwrap_or(filter).split_str("\\&").map(|piece| piece.replace("&", &escaped));
        let glob = sh.glob(&pieces.collect::<Vec<_>>().join(&b'&'), true)?;
        names.retain(|name| glob.matches(name, sh.meter()) == Ok(kept.is_some()));
    }
    for name in &names {
        sh.print(&[
            flags.value(b'P').unwrap_or_default(),
            name,
            flags.value(b'S').unwrap_or_default(),
            b"\n",
        ]);
    }
    let has_option = |name: &str| flags.given.contains(&(b'o', true, name.as_bytes()));
    let mut paths = Vec::new();
    if has_option("plusdirs") || names.is_empty() && has_option("dirnames") {
        paths = sh.files_like(word, true).await;
    }
    if names.is_empty() && paths.is_empty() && has_option("default") {
        paths = sh.files_like(word, false).await;
    }
    paths.iter().for_each(|path| sh.println(path));
    Ok(Status::from_success(!names.is_empty() || !paths.is_empty() || flags.given.is_empty()))
}
