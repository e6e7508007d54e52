//! `compgen`, which scripts use to list names and to test whether a pattern matches any file.

use hermitsh_engines::glob;
use hermitsh_kernel::{Signal, Status, path};

use super::flags::flags;
use super::lookup::KEYWORDS;
use super::{MISUSE, Words};
use crate::exec::{Lookup, Position};
use crate::expand::{Fields, Mode, Quoting};
use crate::shell::Shell;
use crate::state::{Attributes, Family, Run, Target, Var};
use crate::syntax::{self, ast::Part};

/// The option letters that are short for `-A action`.
const SHORT_ACTIONS: [(u8, &str); 9] = [
    (b'a', "alias"),
    (b'b', "builtin"),
    (b'c', "command"),
    (b'd', "directory"),
    (b'e', "export"),
    (b'f', "file"),
    (b'k', "keyword"),
    (b'u', "user"),
    (b'v', "variable"),
];

fn owned<T: Into<Vec<u8>>>(names: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    names.into_iter().map(Into::into).collect()
}

impl Shell {
    fn variables_where(&mut self, wanted: fn(&Var) -> bool) -> Vec<Vec<u8>> {
        let names = self.variable_names().into_iter();
        names
            .filter(|name| self.var(name).is_some_and(|var| var.is_set && wanted(&var)))
            .map(|name| name.to_vec())
            .collect()
    }

    /// The paths of the entries in the directory that `word` is in. The caller keeps those that start with
    /// `word`.
    async fn files_like(&self, word: &[u8], dirs_only: bool) -> Vec<Vec<u8>> {
        let dir = &word[..word.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)];
        let mut paths = Vec::new();
        for entry in self.p.fs().read_dir(if dir.is_empty() { b"." } else { dir }).await.unwrap_or_default() {
            let path = path::join(dir, &entry.name);
            if !dirs_only || self.p.stat(&path).await.is_ok_and(|found| found.is_dir()) {
                paths.push(path);
            }
        }
        paths
    }

    /// The candidates of `-A action`, or `None` if the action is not known.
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
                    let entries = self.p.fs().read_dir(dir).await.unwrap_or_default().into_iter();
                    names.extend(entries.filter(|entry| entry.metadata.permits(1)).map(|entry| entry.name));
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
    if let Some(letter) = flags.last_of(b"gjsoC") {
        return Ok(sh.unsupported(&format!("-{}", char::from(letter))));
    }
    let word = flags.operands.first().map_or(&b""[..], Vec::as_slice);
    let mut names = Vec::new();
    for &(letter, _, value) in &flags.given {
        let short = SHORT_ACTIONS.iter().find(|pair| pair.0 == letter).map(|pair| pair.1.as_bytes());
        let Some(action) = short.or((letter == b'A').then_some(value)) else { continue };
        let Some(found) = sh.names_for(action, word).await else {
            sh.fail(&[action, b": invalid action name"]);
            return Ok(MISUSE);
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
        let glob = sh.glob(&bstr::ByteSlice::replace(kept.unwrap_or(filter), "&", escaped), true)?;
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
    Ok(Status::from_success(!names.is_empty() || flags.given.is_empty()))
}
