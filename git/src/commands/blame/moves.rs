//! `-M` and `-C`: finding lines in other places of a parent than where a diff would.

use std::collections::HashSet;
use std::ops::Range;

use hermitsh_engines::diff::Method;
use hermitsh_kernel::Metering;

use super::trace::{Origin, Passed, Place};
use crate::commands::prelude::*;
use crate::store::Id;

/// The longest stretch of a run that some file has: its score, that file, the stretch and its first line there.
type Best = Option<(usize, usize, Range<usize>, usize)>;

pub struct Finder<'a> {
    /// The lines of the final file, with their newlines.
    pub lines: &'a [&'a [u8]],
    pub method: Method,
    /// The score that lines must exceed to count as moved.
    pub least: usize,
}

impl Finder<'_> {
    /// One more than the letters and digits in some lines.
    fn score<'p>(&self, places: impl IntoIterator<Item = &'p Place>) -> usize {
        let count =
            |place: &Place| self.lines[place.0].iter().filter(|byte| byte.is_ascii_alphanumeric()).count();
        1 + places.into_iter().map(count).sum::<usize>()
    }

    /// Improves each run's best stretch by what the file with this number and text has.
    async fn look_in(
        &self,
        g: &mut Git,
        number: usize,
        text: &[u8],
        runs: &[Vec<Place>],
        best: &mut [Best],
    ) -> Result<()> {
        let mut charge = g.meter.charge();
        charge.set(text.len() + text.find_iter("\n").count().saturating_mul(64))?;
        g.meter.tick(text.len() / 32).await;
        let known =
            HashSet::<_>::from_iter(text.lines_with_terminator().map(|line| self.method.spacing.key(line)));
        for (run, best) in runs.iter().zip(best) {
            // Most files share too few lines with a run to be worth comparing.
            g.meter.spend(run.len())?;
            let most = self
                .score(run.iter().filter(|it| known.contains(&self.method.spacing.key(self.lines[it.0]))));
            if most <= self.least || best.as_ref().is_some_and(|best| most < best.0) {
                continue;
            }
            let wanted = Vec::from_iter(run.iter().flat_map(|place| self.lines[place.0]).copied());
            let edits = g.compare(text, &wanted, self.method, false).await?.edits;
            let starts = [(0, 0)].into_iter().chain(edits.iter().map(|edit| (edit.new.end, edit.old.end)));
            for ((start, there), end) in
                starts.zip(edits.iter().map(|edit| edit.new.start).chain([run.len()]))
            {
                let score = self.score(run.get(start..end).unwrap_or_default());
                if score > self.least && best.as_ref().is_none_or(|best| score >= best.0) {
                    *best = Some((score, number, start..end, there));
                }
            }
        }
        Ok(())
    }

    /// Takes from `lines` the stretches that any of these files has.
    pub async fn take(
        &self,
        g: &mut Git,
        lines: &mut Vec<Place>,
        files: &[(Origin, Id)],
        passed: &mut Passed,
    ) -> Result<()> {
        lines.sort_unstable();
        let mut runs = Vec::from_iter(lines.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b).map(<[Place]>::to_vec));
        lines.clear();
        loop {
            lines.extend(runs.extract_if(.., |run| self.score(&*run) <= self.least).flatten());
            if runs.is_empty() {
                return Ok(());
            }
            let mut best = vec![None; runs.len()];
            for (number, (origin, id)) in files.iter().enumerate() {
                // A match would tell what a file holds.
                let text = g.blob(*id).await?;
                if !g.withholds(&origin.path, *id, &text).await {
                    self.look_in(g, number, &text, &runs, &mut best).await?;
                }
            }
            for (run, best) in std::mem::take(&mut runs).into_iter().zip(best) {
                let Some((_, number, stretch, there)) = best else {
                    lines.extend(run);
                    continue;
                };
                runs.extend([&run[..stretch.start], &run[stretch.end..]].map(<[Place]>::to_vec));
                let (origin, id) = files[number].clone();
                passed.push((origin, id, run[stretch].iter().map(|place| place.0).zip(there..).collect()));
            }
        }
    }
}
