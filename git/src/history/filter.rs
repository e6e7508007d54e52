//! The options that test each commit by itself.

use hermitsh_engines::regex::Regex;

use crate::bytes::number;
use crate::fail::Result;
use crate::options::Line;
use crate::pattern::{by_line, compile};
use crate::refs::LogEntry;
use crate::repo::Git;
use crate::store::object::Commit;

/// The tests that a commit must pass by itself.
pub struct Filter {
    times: std::ops::RangeInclusive<i64>,
    parents: std::ops::RangeInclusive<usize>,
    /// For authors, committers, entries of a reflog and messages.
    patterns: [Vec<Regex>; 4],
    all_match: bool,
    invert: bool,
    pub skip: usize,
    pub left: usize,
}

/// The moment that the last of these options names.
pub fn moment(git: &Git, line: &Line, keys: &[&str]) -> Result<Option<i64>> {
    let Some(given) = line.options.iter().rfind(|given| keys.contains(&given.key)) else { return Ok(None) };
    match number(given.bytes()).filter(|_| given.key.ends_with("-age")) {
        None => git.parse_moment(given.bytes()).map(Some),
        seconds => Ok(seconds),
    }
}

impl Filter {
    pub fn parse(git: &Git, line: &Line) -> Result<Self> {
        let options = by_line(git.pattern_syntax(line)?, line.has("i"));
        let patterns = |name, origin| {
            line.values(name)
                .map(|pattern| compile(pattern, &options, origin, &git.meter))
                .collect::<Result<_>>()
        };
        let count = |name| {
            line.value(name)
                .map(|text| number::<i64>(text).ok_or_else(|| fatal!("'", text, "': not an integer")))
        };
        let count = |name| {
            Ok::<_, crate::fail::Fail>(count(name).transpose()?.and_then(|count| usize::try_from(count).ok()))
        };
        let least = count("min-parents")?.unwrap_or(if line.has("merges") { 2 } else { 0 });
        let most = count("max-parents")?.unwrap_or(if line.has("no-merges") || line.has("cherry") {
            1
        } else {
            usize::MAX
        });
        Ok(Self {
            times: moment(git, line, &["since-as-filter"])?.unwrap_or(i64::MIN)
                ..=moment(git, line, &["until", "min-age"])?.unwrap_or(i64::MAX),
            parents: least..=most,
            patterns: [
                patterns("author", "header")?,
                patterns("committer", "header")?,
                patterns("grep-reflog", "header")?,
                patterns("grep", "command line")?,
            ],
            all_match: line.has("all-match"),
            invert: line.has("invert-grep"),
            skip: count("skip")?.unwrap_or(0),
            left: count("max-count")?.unwrap_or(usize::MAX),
        })
    }

    /// Tests a commit, and the entry of a reflog that led to it.
    pub fn passes(&self, git: &Git, commit: &Commit, entry: Option<&LogEntry>) -> Result<bool> {
        let time = entry.map_or(commit.time, |entry| entry.who.date.seconds);
        if !self.times.contains(&time) || !self.parents.contains(&commit.parents.len()) {
            return Ok(false);
        }
        for (patterns, role) in
            self.patterns.iter().zip(["author", "committer", "reflog", ""]).filter(|it| !it.0.is_empty())
        {
            let recoded = git.in_utf8(commit)?;
            let commit = recoded.as_ref().unwrap_or(commit);
            let text = match role {
                "" => commit.message().to_vec(),
                "reflog" => entry
                    .ok_or_else(|| fatal!("the option '--grep-reflog' requires '--walk-reflogs'"))?
                    .message
                    .clone(),
                _ => git.mapped(commit.person(role))?.label(),
            };
            let mut hits = 0;
            for pattern in patterns {
                hits += usize::from(pattern.find_line(&text, 0, b'\n', &git.meter)?.is_some());
            }
            let is_hit = if role.is_empty() && self.all_match { hits == patterns.len() } else { hits > 0 };
            if is_hit == (role.is_empty() && self.invert) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
