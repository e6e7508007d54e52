//! `--dirstat`: each directory's share of the changes.

use bstr::ByteSlice;

use super::Change;
use super::options::Options;
use super::rename::Profile;
use super::stat::Count;
use crate::bytes::{number, split_name};
use crate::fail::Result;
use crate::repo::Git;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Bytes,
    Lines,
    Files,
}

pub struct Dirstat {
    pub measure: Measure,
    /// Whether a directory that is shown counts for its parent too.
    is_cumulative: bool,
    /// The least share that is shown, in thousandths.
    least: usize,
    /// What is to be said of a malformed setting.
    pub warning: Vec<u8>,
}

impl Dirstat {
    pub const USUAL: Self =
        Self { measure: Measure::Bytes, is_cumulative: false, least: 30, warning: Vec::new() };

    pub fn take(&mut self, words: &[u8]) -> Result<()> {
        let mut faults = Vec::new();
        for word in words.split_str(",").filter(|word| !word.is_empty()) {
            match word {
                b"changes" => self.measure = Measure::Bytes,
                b"lines" => self.measure = Measure::Lines,
                b"files" => self.measure = Measure::Files,
                b"cumulative" | b"noncumulative" => self.is_cumulative = word == b"cumulative",
                [b'0'..=b'9', ..] => {
                    let (whole, part) = word.split_once_str(".").unwrap_or((word, b"0"));
                    match number::<u32>(&cat!(whole, part[..part.len().min(1)])) {
                        Some(least) if !part.is_empty() && part.iter().all(u8::is_ascii_digit) => {
                            self.least = least as usize
                        }
                        _ => put!(faults, "  Failed to parse dirstat cut-off percentage '", word, "'\n"),
                    }
                }
                _ => put!(faults, "  Unknown dirstat parameter '", word, "'\n"),
            }
        }
        if faults.is_empty() {
            Ok(())
        } else {
            die!("Failed to parse --dirstat/-X option parameter:\n", faults)
        }
    }

    /// The report on files and how much each has changed.
    fn report(&self, mut files: Vec<(&[u8], usize)>) -> Vec<u8> {
        files.sort_unstable();
        let total = files.iter().map(|file| file.1 as u64).sum::<u64>();
        // The directories above the current file: each one's path and sum, and its subdirectories plus twice its files.
        let (mut open, mut out) = (Vec::<(&[u8], usize, usize)>::new(), Vec::new());
        for (path, amount) in files.into_iter().chain([(&b""[..], 0)]) {
            while let Some((dir, mut sum, parts)) = open.pop_if(|top| !path.starts_with(top.0)) {
                let share = (sum as u64 * 1000 / total.max(1)) as usize;
                if sum > 0 && parts != 1 && share >= self.least {
                    put!(out, format!("{:4}.{}% ", share / 10, share % 10), dir, "\n");
                    sum *= usize::from(self.is_cumulative);
                }
                open.last_mut().into_iter().for_each(|top| (top.1, top.2) = (top.1 + sum, top.2 + 1));
            }
            let (known, dir) = (open.last().map_or(0, |top| top.0.len()), split_name(path).0);
            open.extend(dir[known..].find_iter("/").map(|slash| (&dir[..=known + slash], 0, 0)));
            open.last_mut().into_iter().for_each(|top| (top.1, top.2) = (top.1 + amount, top.2 + 2));
        }
        out
    }

    pub fn of_lines(&self, counts: &[Count]) -> Vec<u8> {
        let amount =
            |count: &Count| (count.added + count.deleted).div_ceil(if count.is_binary { 64 } else { 1 });
        self.report(counts.iter().map(|count| (&count.change.new.path[..], amount(count))).collect())
    }
}

impl Git {
    /// The report by bytes or by files.
    pub async fn dirstat(&mut self, changes: &[Change], options: &Options) -> Result<Vec<u8>> {
        let mut files = Vec::new();
        for change in changes {
            let mut amount = usize::from(change.old.item.id != change.new.item.id);
            if amount > 0 && options.dirstat.measure == Measure::Bytes {
                let (old, new) = (self.side_bytes(&change.old).await?, self.side_bytes(&change.new).await?);
                self.p.work((old.len() + new.len()) / 16).await;
                let [removed, added] = Profile::of(&old).changes(&Profile::of(&new));
                amount = (removed + added).max(1) as usize;
            }
            files.push((&change.new.path[..], amount));
        }
        Ok(options.dirstat.report(files))
    }
}
