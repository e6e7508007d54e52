//! Pathspecs: the paths and patterns that limit a command.
//!
//! gix-pathspec is not used: it matches with gix-glob, which backtracks and cannot be metered, and its parser's errors
//! are not in git's words.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use hermitsh_engines::glob::{PathGlob, WILDCARDS, Wildcard};
use hermitsh_kernel::{Input, Meter, Metering, Opt, path};

use crate::bytes::{ancestors, split_name};
use crate::config::truth;
use crate::fail::{Result, refuse};
use crate::options::{Line, flag, value};
use crate::pattern::{path_glob, wildcard};
use crate::repo::Git;
use crate::store::tree::SUBMODULE;
use crate::work::index::Index;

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

/// Paths that are answered one by one: a line's own, or those that arrive on standard input.
pub struct PathStream {
    words: std::vec::IntoIter<Vec<u8>>,
    input: Option<Input>,
    nul: bool,
}

impl PathStream {
    pub fn new(g: &Git, words: Vec<Vec<u8>>, reads: bool, nul: bool) -> Result<Self> {
        let input = reads.then(|| g.p.stdin()).transpose().map_err(|errno| fatal!("read error: ", errno))?;
        Ok(Self { words: words.into_iter(), input, nul })
    }

    pub async fn next(&mut self, g: &mut Git) -> Result<Option<Vec<u8>>> {
        let Some(input) = &mut self.input else { return Ok(self.words.next()) };
        let end = if self.nul { 0 } else { b'\n' };
        // The other side may be waiting for the last answer before it asks again.
        if !input.buffered().contains(&end) {
            g.p.flush().await?;
        }
        let record = Box::pin(input.next_record(&mut g.p, end))
            .await
            .map_err(|errno| fatal!("read error: ", errno))?;
        record.map(|record| listed_path(record, self.nul)).transpose()
    }
}

/// The path in a record of a list, which may still have its ending.
fn listed_path(record: &[u8], nul: bool) -> Result<Vec<u8>> {
    unquoted(
        if nul {
            record.strip_suffix(b"\0").unwrap_or(record)
        } else {
            record.lines().next().unwrap_or_default()
        },
        nul,
    )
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
    /// How much of it is the directory where git was started, whose case always counts.
    home: usize,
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
            _ if self.nocase && path.get(..self.home) != self.path.get(..self.home) => false,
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
            home: 0,
            excludes: false,
        };
        Self { parts: vec![part], spared: BTreeSet::new(), meter: meter.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Lets `dir/` pick the submodule at `dir`, as it would pick the files of a directory.
    pub fn name_submodules(&mut self, index: &Index) {
        for part in &mut self.parts {
            if part.path.strip_suffix(b"/").is_some_and(|dir| index.item(dir).mode == SUBMODULE) {
                part.path.pop();
                part.fixed = part.fixed.min(part.path.len());
            }
        }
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
            paths.push(listed_path(record, nul)?);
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
        let is_on = |name| self.env(name).is_some_and(|value| truth(Some(value)) == Some(true));
        let [is_literal, is_glob, is_plain, is_nocase] =
            ["GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS"]
                .map(is_on);
        if is_glob && is_plain {
            die!("global 'glob' and 'noglob' pathspec settings are incompatible");
        } else if is_literal && (is_glob || is_nocase) {
            die!("global 'literal' pathspec setting is incompatible with all other global pathspec settings");
        }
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
                if let Some(&sign) = rest.first().filter(|sign| b"\"#%&',-;<=>@_`~".contains(sign)) {
                    die!("Unimplemented pathspec magic '", char::from(sign), "' in '", typed, "'");
                }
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
        if has("literal") && has("glob") {
            die!(typed, ": 'literal' and 'glob' are incompatible");
        }
        // The directory where git was started is no pattern, whatever its name holds.
        let shared = path.iter().zip(&self.prefix).take_while(|(a, b)| a == b && !has("top")).count();
        let (home, own) = path.split_at(split_name(&path[..shared]).0.len());
        let is_pattern =
            !has("literal") && (has("glob") || !is_plain) && rest.find_byteset(WILDCARDS).is_some();
        let wild = own.find_byteset(WILDCARDS).filter(|_| is_pattern).map(|at| home.len() + at);
        let escaped = home
            .iter()
            .flat_map(|&byte| WILDCARDS.contains(&byte).then_some(b'\\').into_iter().chain([byte]));
        let (pattern, nocase) = (cat!(Vec::from_iter(escaped), own), has("icase") || is_nocase);
        let matcher = match wild {
            None => Matcher::Literal,
            Some(_) if has("glob") || is_glob => Matcher::Glob(path_glob(&pattern, nocase, &self.meter)?),
            Some(_) => Matcher::Wildcard(wildcard(&pattern, nocase, &self.meter)?),
        };
        let (fixed, home) = (wild.unwrap_or(path.len()), home.len());
        Ok(Part { typed: typed.to_vec(), path, fixed, matcher, nocase, home, excludes: has("exclude") })
    }

    pub fn pathspec(&self, words: &[Vec<u8>]) -> Result<Pathspec> {
        let mut parts: Vec<_> = words.iter().map(|word| self.pathspec_part(word)).collect::<Result<_>>()?;
        if !parts.is_empty() && parts.iter().all(|part| part.excludes) {
            parts.push(self.pathspec_part(b":/")?);
        }
        Ok(Pathspec { parts, spared: BTreeSet::new(), meter: self.meter.clone() })
    }

    /// Fails for a path that is inside a submodule, or beyond a symbolic link.
    pub async fn check_reachable(&mut self, index: &Index, paths: &Pathspec) -> Result<()> {
        for part in paths.parts.iter().filter(|part| !part.excludes) {
            let path = path::trim_slashes(&part.path);
            if let Some(dir) = ancestors(path).find(|dir| index.item(dir).mode == SUBMODULE) {
                die!("Pathspec '", part.typed, "' is in submodule '", dir, "'");
            }
            for dir in ancestors(&part.path) {
                if self.p.lstat(dir).await.is_ok_and(|found| found.is_symlink()) {
                    die!("pathspec '", part.typed, "' is beyond a symbolic link");
                }
            }
        }
        Ok(())
    }

    /// A pathspec that, without paths of its own, picks the directory where git was started.
    pub fn pathspec_here(&self, words: &[Vec<u8>]) -> Result<Pathspec> {
        let mut paths = self.pathspec(words)?;
        if paths.parts.len() != words.len() || words.is_empty() && !self.prefix.is_empty() {
            paths.parts.truncate(words.len());
            paths.parts.extend(Pathspec::literal(&self.prefix, &self.meter).parts);
        }
        Ok(paths)
    }
}
