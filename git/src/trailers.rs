//! Trailers: the `Key: value` lines that end a message, and the settings that say where new ones go.

use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use crate::bytes::trim_end;
use crate::config::Config;
use crate::fail::{Result, refuse};
use crate::message::before_scissors;
use crate::repo::Git;

/// How the trailers that git itself writes begin.
const OWN: [&[u8]; 2] = [b"Signed-off-by: ", b"(cherry picked from commit "];

/// Each line of a block is compared with each setting of `trailer.NAME.*`.
const MOST_SETTINGS: usize = 200;

/// The settings that place a new trailer, each with its values. The default is first.
pub const POLICIES: [(&str, &[&str]); 3] = [
    ("where", &["end", "start", "after", "before"]),
    ("ifexists", &["addIfDifferentNeighbor", "addIfDifferent", "add", "replace", "doNothing"]),
    ("ifmissing", &["add", "doNothing"]),
];

/// A value for each of [`POLICIES`], where the command line gives one.
pub type Overrides<'a> = [Option<&'a [u8]>; 3];

/// A line of a block of trailers. One that is no trailer has no key.
pub struct Trailer {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// How trailers are read and written.
pub struct Syntax<'a> {
    config: &'a Config,
    sign: &'a [u8],
    separators: &'a [u8],
    /// The names that have settings of their own, each with the key that it stands for.
    aliases: Vec<(&'a [u8], Option<&'a [u8]>)>,
}

/// The value of a policy that `text` names, in any case.
pub fn choice(policy: usize, text: &[u8]) -> Option<&'static str> {
    POLICIES[policy].1.iter().copied().find(|name| name.as_bytes().eq_ignore_ascii_case(text))
}

fn bare(key: &[u8]) -> &[u8] {
    &key[..key.iter().rposition(u8::is_ascii_alphanumeric).map_or(0, |last| last + 1)]
}

fn begins(text: &[u8], start: &[u8]) -> bool {
    text.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start))
}

fn split<'t>(line: &'t [u8], separators: &[u8]) -> Option<(&'t [u8], &'t [u8])> {
    let is_word = |byte: &&u8| (byte.is_ascii_alphanumeric() || **byte == b'-') && !separators.contains(byte);
    let (key, rest) = line.split_at(line.iter().take_while(is_word).count());
    let (separator, value) = rest[rest.find_not_byteset(b" \t")?..].split_first()?;
    (!key.is_empty() && separators.contains(separator)).then_some((key, value.trim_ascii()))
}

impl<'a> Syntax<'a> {
    pub fn new(config: &'a Config, sign: &'a [u8]) -> Self {
        let names =
            config.0.iter().filter_map(|setting| setting.key.strip_prefix(b"trailer.")?.rsplit_once_str("."));
        let separators = config.get("trailer.separators").filter(|text| !text.is_empty()).unwrap_or(b":");
        let keyed = |(alias, _)| (alias, config.get(cat!("trailer.", alias, ".key")));
        let aliases = names.take(MOST_SETTINGS + 1).map(keyed).collect();
        Self { config, sign, separators, aliases }
    }

    fn setting(&self, alias: &[u8], name: &str) -> Option<&'a [u8]> {
        self.config.get(cat!("trailer.", alias, ".", name))
    }

    /// The name under which a key has settings, and the key that it stands for.
    fn alias(&self, key: &[u8]) -> Option<(&'a [u8], Option<&'a [u8]>)> {
        let key = bare(key);
        self.aliases
            .iter()
            .copied()
            .find(|(alias, whole)| begins(alias, key) || whole.is_some_and(|whole| begins(whole, key)))
    }

    fn trailer(&self, key: &[u8], value: &[u8]) -> Trailer {
        let whole = self.alias(key).and_then(|(_, whole)| whole);
        Trailer { key: whole.unwrap_or(key).to_vec(), value: value.to_vec() }
    }

    /// Where a message ends, before its closing comments and blank lines. If it `divides`, `---` starts a patch.
    pub fn end(&self, text: &[u8], divides: bool) -> usize {
        let (mut end, mut at, mut in_conflicts) = (0, 0, false);
        for line in before_scissors(text, self.sign).lines_with_terminator() {
            if divides
                && line.strip_prefix(b"---").and_then(<[u8]>::first).is_some_and(u8::is_ascii_whitespace)
            {
                break;
            }
            at += line.len();
            // Old versions of git listed a merge's conflicts without making comments of them.
            in_conflicts = line == b"Conflicts:\n" || in_conflicts && matches!(line[0], b'\t' | b'\n');
            end = if in_conflicts || line == b"\n" || line.starts_with(self.sign) { end } else { at };
        }
        end
    }

    /// The trailers of a message. If it has none, the range is empty and is where they would go.
    pub fn block(&self, text: &[u8], divides: bool) -> Range<usize> {
        let end = self.end(text, divides);
        let (mut at, mut is_known, [mut found, mut others, mut folded]) = (end, false, [0; 3]);
        for line in text[..end].lines_with_terminator().rev() {
            if line.starts_with(self.sign) {
                others += std::mem::take(&mut folded);
            } else if trim_end(line).is_empty() {
                others += folded;
                if found > 0 && (others == 0 || is_known && found * 3 >= others) {
                    return at..end;
                } else if found + others > 0 {
                    break;
                }
            } else if OWN.iter().any(|start| line.starts_with(start)) {
                (found, folded, is_known) = (found + 1, 0, true);
            } else if let Some((key, _)) = split(line, self.separators) {
                (found, folded, is_known) = (found + 1, 0, is_known || self.alias(key).is_some());
            } else if line[0].is_ascii_whitespace() {
                folded += 1;
            } else {
                others += 1 + std::mem::take(&mut folded);
            }
            at -= line.len();
        }
        end..end
    }

    pub fn parse(&self, block: &[u8]) -> Vec<Trailer> {
        let mut all = Vec::<Trailer>::new();
        for line in block.lines().filter(|line| !line.starts_with(self.sign)) {
            match (split(line, self.separators), all.last_mut()) {
                (Some((key, value)), _) => all.push(self.trailer(key, value)),
                (_, Some(last)) if !last.key.is_empty() && matches!(line, [b' ' | b'\t', ..]) => {
                    put!(
                        last.value,
                        if last.value.is_empty() { line.trim_ascii().into() } else { cat!("\n", line) }
                    )
                }
                _ => all.push(Trailer { key: Vec::new(), value: line.to_vec() }),
            }
        }
        all
    }

    pub fn line(&self, Trailer { key, value }: &Trailer) -> Vec<u8> {
        let is_closed = trim_end(key).last().is_none_or(|last| self.separators.contains(last));
        cat!(key, if is_closed { Vec::new() } else { cat!(self.separators[..1], " ") }, value, "\n")
    }

    /// Adds a trailer as `--trailer` gives it, where the settings put it.
    pub fn add(&self, all: &mut Vec<Trailer>, typed: &[u8], overrides: Overrides) -> Result<()> {
        let separators = cat!(self.separators, "=");
        if typed.first().is_some_and(|first| separators.contains(first)) {
            return Err(exit!(128, "error: empty trailer token in trailer '", typed.trim_ascii(), "'"));
        }
        let (key, value) = split(typed, &separators).unwrap_or((typed.trim_ascii(), b""));
        let (alias, new) = (self.alias(key), self.trailer(key, value));
        let [place, if_exists, if_missing] = [0, 1, 2].map(|policy| {
            let (name, values) = POLICIES[policy];
            let own = overrides[policy].or(alias.and_then(|(alias, _)| self.setting(alias, name)));
            own.or(self.config.get(cat!("trailer.", name)))
                .and_then(|text| choice(policy, text))
                .unwrap_or(values[0])
        });
        let is_alike = |old: &Trailer| {
            let (old, new) = (bare(&old.key), bare(&new.key));
            !old.is_empty() && (begins(old, new) || begins(new, old))
        };
        let is_same = |old: &Trailer| is_alike(old) && old.value.eq_ignore_ascii_case(&new.value);
        let is_after = matches!(place, "end" | "after");
        let alike = if is_after { all.iter().rposition(is_alike) } else { all.iter().position(is_alike) };
        let edge = if is_after { all.len().saturating_sub(1) } else { 0 };
        let neighbour = alike.filter(|_| matches!(place, "after" | "before")).unwrap_or(edge);
        let mut at = all.len().min(neighbour + usize::from(is_after));
        match (alike, if alike.is_some() { if_exists } else { if_missing }) {
            (_, "doNothing") => return Ok(()),
            (_, "addIfDifferent") if all.iter().any(is_same) => return Ok(()),
            (_, "addIfDifferentNeighbor") if is_same(&all[neighbour]) => return Ok(()),
            (Some(old), "replace") => {
                all.remove(old);
                at -= usize::from(old < at);
            }
            _ => {}
        }
        all.insert(at, new);
        Ok(())
    }

    /// The text with these trailers in place of its block.
    pub fn rewrite(&self, text: &[u8], block: Range<usize>, all: &[Trailer]) -> Vec<u8> {
        let mut out = text[..block.start].to_vec();
        if out.last().is_some_and(|&last| last != b'\n') {
            out.push(b'\n');
        }
        if out.lines().next_back().is_none_or(|last| !trim_end(last).is_empty()) {
            out.push(b'\n');
        }
        all.iter().for_each(|trailer| put!(out, self.line(trailer)));
        cat!(out, text[block.end..])
    }

    /// Adds a line such as `Signed-off-by: …` at the end of the trailers, unless it is the last of them.
    pub fn append(&self, message: &mut Vec<u8>, line: &[u8]) {
        let block = self.block(message, false);
        let (before, after) = message.split_at(block.end);
        if before.lines().next_back() == Some(line) && (!block.is_empty() || before.len() == line.len() + 1) {
            return;
        }
        let gap = match (before, block.is_empty()) {
            ([.., b'\n'], false) => "",
            ([.., b'\n'], true) | (_, false) => "\n",
            _ => "\n\n",
        };
        *message = cat!(before, gap, line, "\n", after);
    }
}

impl Git {
    /// The syntax for adding trailers. It refuses settings under which git would run a command for a value.
    pub fn trailer_syntax(&self) -> Result<Syntax<'_>> {
        let syntax = Syntax::new(&self.config, self.comment_sign());
        if syntax.aliases.len() > MOST_SETTINGS {
            return Err(refuse(format_args!("having over {MOST_SETTINGS} settings of trailers")));
        }
        for (alias, name) in syntax.aliases.iter().flat_map(|(alias, _)| [(alias, "cmd"), (alias, "command")])
        {
            self.meter.spend(self.config.0.len() / 16)?;
            if syntax.setting(alias, name).is_some() {
                return Err(refuse(format_args!("the setting trailer.{}.{name}", alias.as_bstr())));
            }
        }
        Ok(syntax)
    }

    /// A message with the trailers that `--trailer` gives.
    pub fn with_trailers(&self, text: &[u8], typed: &[&[u8]]) -> Result<Vec<u8>> {
        let syntax = self.trailer_syntax()?;
        let block = syntax.block(text, false);
        let mut all = syntax.parse(&text[block.clone()]);
        for typed in typed {
            self.meter.spend(all.len())?;
            syntax.add(&mut all, typed, [None; 3])?;
        }
        Ok(syntax.rewrite(text, block, &all))
    }
}
