//! Lists of globs in the syntax of `.gitignore`, which `-g` shares.

use bstr::ByteSlice;
use hermitsh_engines::glob::{PathGlob, PathOptions};
use hermitsh_kernel::{Error, Metering, Result, Stop, path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Listed,
    /// By a rule that starts with `!`.
    Excepted,
}

#[derive(Default)]
pub struct Rules(Vec<Rule>);

struct Rule {
    glob: PathGlob,
    /// It is matched against the whole path, and not just the name.
    anchored: bool,
    directories_only: bool,
    verdict: Verdict,
}

impl Rules {
    /// What a rule is charged to the budget.
    pub const RULE_BYTES: usize = 512;

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn lists_any(&self) -> bool {
        self.0.iter().any(|rule| rule.verdict == Verdict::Listed)
    }

    pub fn add(&mut self, line: &[u8], nocase: bool, meter: &dyn Metering) -> Result<()> {
        let line = if line.ends_with(b"\\ ") { line } else { line.trim_ascii_end() };
        if matches!(line, [] | [b'#', ..]) {
            return Ok(());
        }
        let (verdict, pattern) =
            line.strip_prefix(b"!").map_or((Verdict::Listed, line), |rest| (Verdict::Excepted, rest));
        let (directories_only, pattern) =
            pattern.strip_suffix(b"/").map_or((false, pattern), |rest| (true, rest));
        let anchored = pattern.contains(&b'/');
        let invalid = |why| Error::new(format!("error parsing glob '{}': {why}", line.as_bstr()));
        let parts = parts(pattern.strip_prefix(b"/").unwrap_or(pattern)).map_err(invalid)?;
        let count = parts.iter().fold(1usize, |count, choices| count.saturating_mul(choices.len()));
        meter.admit(
            self.0
                .len()
                .saturating_add(count)
                .saturating_mul(Self::RULE_BYTES)
                .saturating_add(count.saturating_mul(64 * line.len())),
        )?;
        for mut index in 0..count {
            meter.spend(parts.len())?;
            let mut expanded = Vec::new();
            for choices in &parts {
                expanded.extend_from_slice(choices[index % choices.len()]);
                index /= choices.len();
            }
            let glob = PathGlob::new(
                &expanded,
                PathOptions { nocase, bytes: true, ..PathOptions::default() },
                meter,
            )?;
            self.0.push(Rule { glob, anchored, directories_only, verdict });
        }
        Ok(())
    }

    /// What the last rule that matches says. `relative` is the path from the rules' own directory.
    pub fn verdict(
        &self,
        relative: &[u8],
        is_dir: bool,
        meter: &impl Metering,
    ) -> Result<Option<Verdict>, Stop> {
        let name = path::basename(relative);
        for rule in self.0.iter().rev().filter(|rule| is_dir || !rule.directories_only) {
            if rule.glob.matches(if rule.anchored { relative } else { name }, meter)? {
                return Ok(Some(rule.verdict));
            }
        }
        Ok(None)
    }
}

/// Cuts a glob at its braces. Each part is a list of choices, and a part outside braces has one.
fn parts(pattern: &[u8]) -> Result<Vec<Vec<&[u8]>>, &'static str> {
    let (mut parts, mut choices) = (Vec::new(), Vec::new());
    let (mut start, mut at, mut open) = (0, 0, false);
    while let Some(&byte) = pattern.get(at) {
        match byte {
            b'\\' if at + 1 == pattern.len() => return Err("dangling '\\'"),
            b'\\' => at += 1,
            b'[' => {
                at += if matches!(pattern.get(at + 1), Some(b'!' | b'^')) { 3 } else { 2 };
                at += pattern
                    .get(at..)
                    .and_then(|rest| rest.find_byte(b']'))
                    .ok_or("unclosed character class; missing ']'")?;
            }
            b'{' if open => return Err("nested alternate groups are not allowed"),
            b'{' | b',' | b'}' if open || byte == b'{' => {
                choices.push(&pattern[start..at]);
                start = at + 1;
                if byte != b',' {
                    parts.push(std::mem::take(&mut choices));
                    open = !open;
                }
            }
            _ => {}
        }
        at += 1;
    }
    if open {
        return Err("unclosed alternate group; missing '}' (maybe escape '{' with '[{]'?)");
    }
    parts.push(vec![&pattern[start..]]);
    Ok(parts)
}
