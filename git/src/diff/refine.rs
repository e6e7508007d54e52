//! Narrowing and ordering a list of changes as the options ask.

use bstr::ByteSlice;
use hermitsh_engines::diff::Method;
use hermitsh_engines::regex::Regex;

use super::options::{Options, Pickaxe};
use super::rename::Renames;
use super::{Change, Source};
use crate::bytes::ancestors;
use crate::fail::Result;
use crate::pattern::wildcard;
use crate::repo::Git;
use crate::store::tree::SUBMODULE;

impl Git {
    fn occurrences(&self, regex: &Regex, text: &[u8]) -> Result<usize> {
        let (mut count, mut at) = (0, 0);
        while at < text.len()
            && let Some(found) = regex.find_at(text, at, &self.meter)?
        {
            (count, at) = (count + 1, found.end.max(found.start + 1));
        }
        Ok(count)
    }

    async fn is_picked(&mut self, change: &Change, pickaxe: &Pickaxe, options: &Options) -> Result<bool> {
        let regex = match pickaxe {
            _ if change.status == 'U' => return Ok(false),
            Pickaxe::Count(regex) | Pickaxe::Lines(regex) => regex,
            Pickaxe::Objects(names) => {
                for name in names {
                    let id = self
                        .resolve(name)
                        .await?
                        .ok_or_else(|| exit!(129, "error: unable to resolve '", name, "'"))?;
                    if id == change.old.item.id || id == change.new.item.id {
                        return Ok(true);
                    }
                }
                return Ok(false);
            }
        };
        let Some((old, new, is_binary)) = self.shown_sides(change, options).await? else { return Ok(false) };
        match pickaxe {
            _ if *old == *new => return Ok(false),
            Pickaxe::Count(_) => return Ok(self.occurrences(regex, &old)? != self.occurrences(regex, &new)?),
            _ if is_binary => return Ok(false),
            _ => {}
        }
        let comparison =
            self.compare(&old, &new, Method { by_indent: false, ..Method::USUAL }, false).await?;
        for edit in &comparison.edits {
            for line in comparison.old[edit.old.clone()].iter().chain(&comparison.new[edit.new.clone()]) {
                if regex.is_match(line.strip_suffix(b"\n").unwrap_or(line), &self.meter)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Sorts changes by the first pattern in a file that matches their path, or a directory above it.
    async fn order_by(&mut self, file: &[u8], changes: Vec<Change>) -> Result<Vec<Change>> {
        let text = self
            .try_read(file)
            .await
            .map_err(|errno| fatal!("failed to read orderfile '", file, "': ", errno))?;
        let (mut sorted, mut rest) = (Vec::new(), changes);
        for pattern in text.split_str("\n").filter(|line| !matches!(line, [] | [b'#', ..])) {
            let pattern = wildcard(pattern, false, &self.meter)?;
            for change in std::mem::take(&mut rest) {
                let mut matches = false;
                for path in ancestors(&change.new.path).chain([&change.new.path[..]]) {
                    matches |= pattern.matches(path, &self.meter)?;
                }
                if matches { &mut sorted } else { &mut rest }.push(change);
            }
        }
        sorted.append(&mut rest);
        Ok(sorted)
    }

    /// Swaps sides, finds renames and applies the filters.
    pub async fn refine(&mut self, mut changes: Vec<Change>, options: &Options) -> Result<Vec<Change>> {
        let hides_submodules = options.ignores_submodules.as_deref() == Some(b"all");
        let is_submodule = |change: &Change| {
            [&change.old, &change.new].iter().all(|side| matches!(side.item.mode, 0 | SUBMODULE))
        };
        changes.retain(|change| {
            change.new.path.starts_with(&options.relative)
                && !(hides_submodules && change.status != 'U' && is_submodule(change))
        });
        for change in changes.iter_mut().filter(|change| options.reversed && change.status != 'U') {
            std::mem::swap(&mut change.old, &mut change.new);
            change.status = Change::new(b"", change.old.item, change.new.item).status;
        }
        if let Some(scores) = options.breaks {
            Box::pin(self.break_rewrites(&mut changes, scores)).await?;
        }
        if let Some(renames) = options.renames {
            changes = Box::pin(
                self.find_renames(changes, Renames { pairs_empty: options.renames_empty, ..renames }),
            )
            .await?;
        }
        changes.retain(|change| !change.is_unchanged());
        for change in &mut changes {
            if change.status == 'B' {
                change.status = Change::new(b"", change.old.item, change.new.item).status;
            }
            for side in
                [&mut change.old, &mut change.new].into_iter().filter(|_| !options.relative.is_empty())
            {
                if let Source::Disk(_) = side.source {
                    side.source = Source::Memory(self.side_bytes(side).await?);
                }
                side.path.drain(..options.relative.len());
            }
        }
        if let Some(pickaxe) = &options.pickaxe {
            let mut picked = Vec::new();
            for change in &changes {
                if Box::pin(self.is_picked(change, pickaxe, options)).await? {
                    picked.push(change.clone());
                }
            }
            changes = if options.pickaxe_all && !picked.is_empty() { changes } else { picked };
        }
        if let Some(file) = options.order_file.as_ref().filter(|_| !changes.is_empty()) {
            changes = Box::pin(self.order_by(file, changes)).await?;
        }
        if let Some((path, rotates)) = &options.start {
            let exact = changes.iter().position(|change| change.new.path == *path);
            let at = exact.or(changes.iter().position(|change| change.new.path > *path)).unwrap_or(0);
            changes.rotate_left(at);
            changes.truncate(changes.len() - if *rotates { 0 } else { at });
        }
        if let Some(kept) = &options.filter {
            let is_kept = |change: &Change| {
                kept.contains(&if change.is_rewrite() { b'B' } else { change.status as u8 })
            };
            if !kept.contains(&b'*') || !changes.iter().any(is_kept) {
                changes.retain(is_kept);
            }
        }
        Ok(changes)
    }
}
