//! `.gitignore` and the other lists of what is not to be tracked.
//!
//! gix-ignore is not used: it matches with gix-glob, which backtracks and cannot be metered. The lines and patterns
//! here are those that `rg` reads too.

use std::sync::Arc;

use hermitsh_engines::git_files::{Pattern, ignore_lines};
use hermitsh_kernel::{Errno, Meter};

use super::index::{Index, SKIPPED};
use crate::bytes::{ancestors, split_name};
use crate::fail::Result;
use crate::repo::{Data, Git};

const FILE_NAME: &[u8] = b".gitignore";

pub struct Rule {
    pattern: Pattern,
    pub text: Vec<u8>,
    pub file: Arc<[u8]>,
    pub line: usize,
}

impl Rule {
    pub fn is_negated(&self) -> bool {
        self.text.starts_with(b"!")
    }

    pub fn ignores(&self) -> bool {
        !self.is_negated()
    }
}

/// The rule that decides for a path: a list, and a place in it.
pub type Verdict = Option<(Arc<[Rule]>, usize)>;

pub fn ignores(verdict: &Verdict) -> bool {
    verdict.as_ref().is_some_and(|(rules, at)| rules[*at].ignores())
}

/// The directories whose files have a say about a path, outermost first.
pub fn levels(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    [&b""[..]].into_iter().chain(ancestors(path).map(|dir| &path[..=dir.len()]))
}

/// The last of these rules that matches.
pub fn last_match(rules: &[Rule], path: &[u8], is_dir: bool, meter: &Meter) -> Result<Option<usize>> {
    for (at, rule) in rules.iter().enumerate().rev() {
        if rule.pattern.matches(path, is_dir, meter)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

impl Git {
    pub fn ignores_case(&self) -> bool {
        self.config.flag("core.ignorecase") == Some(true)
    }

    pub fn parse_ignores(&mut self, text: &[u8], file: &[u8]) -> Result<Vec<Rule>> {
        let (mut rules, file) = (Vec::new(), Arc::<[u8]>::from(file));
        let nocase = self.ignores_case();
        for (line, text) in ignore_lines(text) {
            self.keep(text.len() * 64)?;
            let pattern = Pattern::new(text.strip_prefix(b"!").unwrap_or(text), nocase, &self.meter)?;
            rules.push(Rule { pattern, text: text.to_vec(), file: file.clone(), line });
        }
        Ok(rules)
    }

    /// A file of rules in the work tree. Git does not follow a link there.
    pub async fn read_rules(&mut self, file: &[u8]) -> Result<Data> {
        let has_files = self.top.is_some() || self.dir.is_empty();
        let found = self.p.lstat(file).await.ok().filter(|_| has_files);
        if found.as_ref().is_some_and(|found| found.is_symlink()) {
            tell!(self, "warning: unable to access '", file, "': ", Errno::ELOOP);
        }
        Ok(if found.is_some_and(|found| found.is_file()) {
            self.try_read(file).await.unwrap_or_default()
        } else {
            Data::default()
        })
    }

    /// Notes the ignore files that a sparse checkout leaves out, since their rules still count.
    pub(super) fn note_skipped_ignores(&mut self, index: &Index) {
        let skipped =
            index.entries.iter().filter(|(path, entry)| entry.is(SKIPPED) && split_name(path).1 == FILE_NAME);
        self.work.skipped_ignores = skipped.map(|(path, entry)| (path.clone(), entry.item)).collect();
    }

    /// Has only these rules count, and those in each directory's file `name`, unless that is empty.
    pub fn choose_ignores(&mut self, outer: Vec<Rule>, name: &[u8]) {
        self.work.ignores = [(cat!("/"), outer.into())].into();
        self.work.ignore_name = Some(name.to_vec());
    }

    /// The file of what the user ignores everywhere.
    pub async fn global_ignores(&self) -> Vec<u8> {
        self.configured_file("core.excludesfile", "ignore").await
    }

    /// The rules that come from outside the work tree.
    pub async fn outer_ignores(&mut self) -> Result<Vec<Rule>> {
        let mut rules = Vec::new();
        for file in [self.global_ignores().await, self.path("info/exclude")] {
            let text = self.read(&file).await?.unwrap_or_default();
            rules.extend(self.parse_ignores(&text, &self.shown_path(&file))?);
        }
        Ok(rules)
    }

    async fn load_ignores(&mut self, dir: &[u8]) -> Result<Arc<[Rule]>> {
        let file = cat!(dir, self.work.ignore_name.as_deref().unwrap_or(FILE_NAME));
        let text = match self.work.skipped_ignores.get(&file).copied() {
            _ if dir == b"/" || file == dir => Data::default(),
            Some(item) if item.is_file() && !self.exists(&file).await => self.blob(item.id).await?,
            _ => self.read_rules(&file).await?,
        };
        let rules = if dir == b"/" { self.outer_ignores().await? } else { self.parse_ignores(&text, &file)? };
        self.keep(dir.len())?;
        Ok(self.work.ignores.entry(dir.to_vec()).or_insert(rules.into()).clone())
    }

    /// The rule for a path whose directory is not ignored.
    pub async fn own_ignore_rule(&mut self, path: &[u8], is_dir: bool) -> Result<Verdict> {
        for dir in levels(path).rev().chain([&b"/"[..]]) {
            self.meter.tick(1).await;
            let rules = match self.work.ignores.get(dir) {
                Some(rules) => rules.clone(),
                None => Box::pin(self.load_ignores(dir)).await?,
            };
            if let Some(at) = last_match(&rules, path.strip_prefix(dir).unwrap_or(path), is_dir, &self.meter)?
            {
                return Ok(Some((rules, at)));
            }
        }
        Ok(None)
    }

    /// The rule for any path, and the part of the path that it matched.
    pub async fn ignore_rule<'a>(&mut self, path: &'a [u8], is_dir: bool) -> Result<(Verdict, &'a [u8])> {
        for dir in ancestors(path) {
            let verdict = self.own_ignore_rule(dir, true).await?;
            if ignores(&verdict) {
                return Ok((verdict, dir));
            }
        }
        Ok((self.own_ignore_rule(path, is_dir).await?, path))
    }
}
