//! Pathspecs: the paths and patterns that limit a command.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use hermitsh_engines::glob::{PathGlob, WILDCARDS, Wildcard};
use hermitsh_kernel::{Meter, Metering, Opt, path};

use crate::fail::{Result, refuse};
use crate::options::{Line, flag, value};
use crate::pattern::{path_glob, wildcard};
use crate::repo::Git;

/// The options that take pathspecs from a file, for [`Git::given_paths`].
pub const FROM_FILE: &[Opt] = &[
    value("", "pathspec-from-file", "read the paths from this file, or from standard input for -"),
    flag("", "pathspec-file-nul", "each ends in NUL there, and none is quoted"),
];

/// A path as a list gives it: in quotes if need be, unless its records end in NUL.
pub fn unquoted(record: &[u8], nul: bool) -> Result<Vec<u8>> {
    if nul || !record.starts_with(b"\"") {
        return Ok(record.to_vec());
    }
    let plain = gix_quote::ansi_c::undo(record.as_bstr()).ok().filter(|_| record[1..].ends_with(b"\""));
    plain.map(|plain| plain.0.to_vec()).ok_or_else(|| fatal!("line is badly quoted: ", record))
}

enum Matcher {
    Literal,
    Wildcard(Wildcard),
    Glob(PathGlob),
}

pub struct Part {
    pub typed: Vec<u8>,
    /// From the top of the work tree.
    pub path: Vec<u8>,
    /// How much of it comes before the first wildcard.
    fixed: usize,
    matcher: Matcher,
    nocase: bool,
    pub excludes: bool,
}

/// With no parts, it picks everything.
pub struct Pathspec {
    pub parts: Vec<Part>,
    /// Paths that it leaves out, whatever its parts say.
    pub spared: BTreeSet<Vec<u8>>,
    meter: Meter,
}

impl Part {
    fn starts(&self, text: &[u8], start: &[u8]) -> bool {
        text.get(..start.len())
            .is_some_and(|head| head == start || self.nocase && head.eq_ignore_ascii_case(start))
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.matcher, Matcher::Literal)
    }

    pub fn matches(&self, path: &[u8], meter: &Meter) -> Result<bool> {
        meter.spend(1)?;
        let is_whole = self.path.is_empty()
            || self.path.ends_with(b"/")
            || path.get(self.path.len()).is_none_or(|&next| next == b'/');
        Ok(match &self.matcher {
            _ if is_whole && self.starts(path, &self.path) => true,
            Matcher::Literal => false,
            Matcher::Wildcard(wildcard) => wildcard.matches(path, meter)?,
            Matcher::Glob(glob) => glob.matches(path, meter)?,
        })
    }
}

impl Pathspec {
    /// Exactly this path, and what is under it.
    pub fn literal(path: &[u8], meter: &Meter) -> Self {
        let (typed, fixed) = (path.to_vec(), path.len());
        let part = Part {
            path: typed.clone(),
            typed,
            fixed,
            matcher: Matcher::Literal,
            nocase: false,
            excludes: false,
        };
        Self { parts: vec![part], spared: BTreeSet::new(), meter: meter.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn matches(&self, path: &[u8]) -> Result<bool> {
        let mut is_picked = self.parts.is_empty();
        for part in &self.parts {
            if (part.excludes || !is_picked) && part.matches(path, &self.meter)? {
                if part.excludes {
                    return Ok(false);
                }
                is_picked = true;
            }
        }
        Ok(is_picked && !self.spared.contains(path))
    }

    /// Whether anything under `dir`, which is empty or ends in a slash, may match.
    pub fn reaches(&self, dir: &[u8]) -> bool {
        self.meter.is_due(self.parts.len());
        let reaches = |part: &Part| {
            let fixed = &part.path[..part.fixed];
            let is_whole = !part.is_literal()
                || fixed.last().is_none_or(|&last| last == b'/')
                || dir.get(fixed.len()) == Some(&b'/');
            !part.excludes && (part.starts(fixed, dir) || is_whole && part.starts(dir, fixed))
        };
        self.parts.is_empty() || self.parts.iter().any(reaches)
    }

    /// The parts that pick none of these paths.
    pub fn unmatched<'a>(&self, paths: impl Iterator<Item = &'a Vec<u8>>) -> Result<Vec<&Part>> {
        let mut left: Vec<_> = self.parts.iter().filter(|part| !part.excludes).collect();
        for path in paths {
            for at in (0..left.len()).rev() {
                if left[at].matches(path, &self.meter)? {
                    left.remove(at);
                }
            }
        }
        Ok(left)
    }

    /// The parts, as they were typed, that pick some of `these` and none of `others`.
    pub fn matching_only<'a>(
        &self,
        these: impl Iterator<Item = &'a Vec<u8>>,
        others: impl Iterator<Item = &'a Vec<u8>>,
    ) -> Result<Vec<Vec<u8>>> {
        let idle = BTreeSet::from_iter(self.unmatched(these)?.into_iter().map(|part| &part.typed));
        let typed = self.unmatched(others)?.into_iter().map(|part| &part.typed);
        Ok(typed.filter(|typed| !idle.contains(typed)).cloned().collect())
    }
}

impl Git {
    pub fn everything(&self) -> Pathspec {
        Pathspec { parts: Vec::new(), spared: BTreeSet::new(), meter: self.meter.clone() }
    }

    /// The paths that a file lists.
    pub async fn read_paths(&mut self, file: &[u8], nul: bool) -> Result<Vec<Vec<u8>>> {
        let text = self.try_read(&self.typed_path(file)).await;
        let text = text.map_err(|errno| fatal!("could not open '", file, "' for reading: ", errno))?;
        let (mut paths, end) = (Vec::new(), if nul { 0 } else { b'\n' });
        for record in text.split_inclusive(|&byte| byte == end) {
            self.charge(record.len() * 3)?;
            let record = record.strip_suffix(&[end]).unwrap_or(record);
            paths.push(unquoted(record.strip_suffix(b"\r").filter(|_| !nul).unwrap_or(record), nul)?);
        }
        Ok(paths)
    }

    /// The pathspecs of a line that has the options [`FROM_FILE`]: `words`, or else those in the file.
    pub async fn given_paths(&mut self, line: &Line, words: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        match (line.value("pathspec-from-file"), line.has("pathspec-file-nul")) {
            (None, true) => die!("the option '--pathspec-file-nul' requires '--pathspec-from-file'"),
            (None, false) => Ok(words),
            (Some(file), nul) if words.is_empty() => Box::pin(self.read_paths(file, nul)).await,
            _ => die!("'--pathspec-from-file' and pathspec arguments cannot be used together"),
        }
    }

    /// A typed path as one from the top of the work tree. It keeps a final slash.
    pub fn tree_path(&self, typed: &[u8]) -> Result<Vec<u8>> {
        let top = self.top.as_deref().unwrap_or(&self.cwd);
        let whole = path::normalize(&path::join(top, &self.prefix), typed);
        let grafted =
            |(at, mount): &(Vec<u8>, Vec<u8>)| Some(path::normalize(at, path::strip(&whole, mount)?));
        let whole = self.graft.as_ref().and_then(grafted).unwrap_or(whole);
        let Some(inner) = path::strip(&whole, top) else {
            die!(typed, ": '", typed, "' is outside repository at '", top, "'");
        };
        let is_dir = matches!(typed.rsplit_str("/").next(), Some(b"" | b"." | b".."));
        Ok(if is_dir { path::join(inner, b"") } else { inner.to_vec() })
    }

    fn pathspec_part(&self, typed: &[u8]) -> Result<Part> {
        let is_literal = self.env("GIT_LITERAL_PATHSPECS").is_some_and(|value| value != b"0");
        let (magic, rest): (Vec<&[u8]>, _) = match typed {
            b"" => die!(
                "empty string is not a valid pathspec. please use . instead if you meant to match all paths"
            ),
            _ if is_literal => (vec![b"literal"], typed),
            [b':', b'(', rest @ ..] => {
                let Some((words, rest)) = rest.split_once_str(")") else {
                    die!("Missing ')' at the end of pathspec magic in '", typed, "'");
                };
                (words.split_str(",").collect(), rest)
            }
            [b':', rest @ ..] => {
                let (signs, rest) =
                    rest.split_at(rest.iter().take_while(|sign| b"/!^".contains(sign)).count());
                let word = |&sign: &u8| if sign == b'/' { &b"top"[..] } else { b"exclude" };
                (signs.iter().map(word).collect(), rest.strip_prefix(b":").unwrap_or(rest))
            }
            _ => (Vec::new(), typed),
        };
        for &word in &magic {
            match word {
                b"" | b"top" | b"exclude" | b"literal" | b"glob" | b"icase" => {}
                _ if word.starts_with(b"attr") => return Err(refuse("the pathspec magic 'attr'")),
                _ => die!("Invalid pathspec magic '", word, "' in '", typed, "'"),
            }
        }
        let has = |word: &str| magic.contains(&word.as_bytes());
        let path = if has("top") { rest.to_vec() } else { self.tree_path(rest)? };
        let wild = path
            .find_byteset(WILDCARDS)
            .filter(|_| !has("literal") && rest.find_byteset(WILDCARDS).is_some());
        let matcher = match wild {
            None => Matcher::Literal,
            Some(_) if has("glob") => Matcher::Glob(path_glob(&path, has("icase"), &self.meter)?),
            Some(_) => Matcher::Wildcard(wildcard(&path, has("icase"), &self.meter)?),
        };
        let fixed = wild.unwrap_or(path.len());
        Ok(Part {
            typed: typed.to_vec(),
            path,
            fixed,
            matcher,
            nocase: has("icase"),
            excludes: has("exclude"),
        })
    }

    pub fn pathspec(&self, words: &[Vec<u8>]) -> Result<Pathspec> {
        let mut parts: Vec<_> = words.iter().map(|word| self.pathspec_part(word)).collect::<Result<_>>()?;
        if !parts.is_empty() && parts.iter().all(|part| part.excludes) {
            parts.push(self.pathspec_part(b":/")?);
        }
        Ok(Pathspec { parts, spared: BTreeSet::new(), meter: self.meter.clone() })
    }

    /// The same, but without paths of its own it picks the directory where git was started.
    pub fn pathspec_here(&self, words: &[Vec<u8>]) -> Result<Pathspec> {
        let mut paths = self.pathspec(words)?;
        if paths.parts.len() != words.len() || words.is_empty() && !self.prefix.is_empty() {
            paths.parts.truncate(words.len());
            paths.parts.extend(Pathspec::literal(&self.prefix, &self.meter).parts);
        }
        Ok(paths)
    }
}
