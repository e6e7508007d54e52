//! The lines of `--graph`, one row at a time.
//!
//! Each column is a line of history that waits for a commit. A commit's rows are, in order: room made for
//! an octopus, the commit, the fan of a merge's parents, and the rows that slide every line to its new column.

use std::collections::HashMap;

use super::layout::columns;
use crate::color::painted;
use crate::store::Id;

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Steady,
    Widening,
    Commit,
    Fan,
    Sliding,
}

#[derive(Default)]
pub struct Graph {
    /// The rows of the commit before were not all drawn, which an ellipsis shows.
    was_cut: bool,
    mark: u8,
    parents: Vec<Id>,
    phase: Phase,
    last_phase: Phase,
    /// The columns above the commit, and below it.
    before: Vec<Id>,
    after: Vec<Id>,
    /// Where each commit is in `after`.
    columns_after: HashMap<Id, usize>,
    /// For each position on the screen, the column below that the line there is heading for.
    heading: Vec<Option<usize>>,
    /// The same before the last slide.
    last_heading: Vec<Option<usize>>,
    column: usize,
    last_column: usize,
    /// How many lines a merge adds to the right of itself.
    added: isize,
    last_added: isize,
    /// 0 if a merge's first parent is to its left, else 1.
    lean: Option<usize>,
    widened: usize,
    width: usize,
    /// The colours that lines take in turn, if they have any, and the one that each line has.
    palette: Vec<String>,
    colors: HashMap<Id, usize>,
    turn: usize,
}

impl Graph {
    pub fn new(palette: Vec<String>) -> Self {
        Self { turn: palette.len().saturating_sub(1), palette, ..Self::default() }
    }

    /// Adds a stroke of the line that leads to a commit.
    fn draw(&self, row: &mut Vec<u8>, stroke: u8, id: Option<&Id>) {
        match id.and_then(|id| self.palette.get(*self.colors.get(id)?)) {
            Some(color) => put!(*row, painted(color, &[stroke])),
            None => row.push(stroke),
        }
    }

    /// The columns before the text of a commit's own row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Moves on to a commit, which has these parents in the graph and is drawn as `mark`.
    pub fn advance(&mut self, commit: Id, parents: Vec<Id>, mark: u8) {
        (self.was_cut, self.parents, self.mark) = (!self.is_finished(), parents, mark);
        self.before = std::mem::take(&mut self.after);
        self.columns_after.clear();
        self.heading = vec![None; 2 * (self.before.len() + self.parents.len())];
        (self.last_column, self.last_added) = (self.column, self.added);
        (self.added, self.width, self.widened, self.lean) = (0, 0, 0, None);
        self.column = self.before.iter().position(|&id| id == commit).unwrap_or(self.before.len());
        for at in 0..self.span() {
            if at != self.column {
                self.place(self.before[at], None);
                continue;
            }
            for parent in self.parents.clone() {
                if !self.palette.is_empty() {
                    self.turn += usize::from(self.parents.len() > 1 || at == self.before.len());
                    self.colors.entry(parent).or_insert(self.turn % self.palette.len());
                }
                self.place(parent, Some(at));
            }
            self.width += if self.parents.is_empty() { 2 } else { 0 };
        }
        while self.heading.len() > 1 && self.heading.last() == Some(&None) {
            self.heading.pop();
        }
        self.phase = if self.needs_room() { Phase::Widening } else { Phase::Commit };
    }

    /// The work of advancing to a commit with this many parents.
    pub fn cost(&self, parents: usize) -> usize {
        self.after.len() + parents
    }

    /// The columns of the commit's row, of which the commit may be a new one.
    fn span(&self) -> usize {
        self.before.len().max(self.column + 1)
    }

    fn place(&mut self, id: Id, child: Option<usize>) {
        let target = *self.columns_after.entry(id).or_insert(self.after.len());
        self.after.extend((target == self.after.len()).then_some(id));
        let position = match child {
            Some(child) if self.parents.len() > 1 && self.lean.is_none() => {
                let lean = usize::from(child <= target);
                (self.lean, self.added) = (Some(lean), (self.parents.len() + lean) as isize - 2);
                self.width += 2 * lean;
                self.width.saturating_sub(if lean == 1 { 2 } else { (2 * (child - target)).max(4) - 3 })
            }
            _ if self.added > 0 && self.heading.get(self.width.wrapping_sub(2)) == Some(&Some(target)) => {
                self.added = -1;
                self.width - 2
            }
            _ => {
                self.width += 2;
                self.width - 2
            }
        };
        self.heading.resize(self.heading.len().max(position + 1), None);
        self.heading[position] = Some(target);
    }

    fn dashes(&self) -> usize {
        (self.parents.len() + self.lean.unwrap_or(0)).saturating_sub(3)
    }

    fn needs_room(&self) -> bool {
        self.column + 1 < self.before.len() && self.widened < 2 * self.dashes()
    }

    fn enter(&mut self, phase: Phase) {
        self.last_phase = std::mem::replace(&mut self.phase, phase);
    }

    fn slide_or_rest(&mut self) {
        let is_settled =
            self.heading.iter().enumerate().all(|(at, target)| target.is_none_or(|target| target == at / 2));
        self.enter(if is_settled { Phase::Steady } else { Phase::Sliding });
    }

    fn widening_row(&mut self, row: &mut Vec<u8>) {
        for at in 0..self.before.len() {
            let was_fanning = self.last_phase == Phase::Fan && self.last_column < at;
            let stroke = if at > self.column && (self.widened > 0 || was_fanning) { b'\\' } else { b'|' };
            self.draw(row, stroke, self.before.get(at));
            put!(*row, " ".repeat(1 + if at == self.column { self.widened } else { 0 }));
        }
        self.widened += 1;
        if !self.needs_room() {
            self.enter(Phase::Commit);
        }
    }

    fn commit_row(&mut self, row: &mut Vec<u8>) {
        for at in 0..self.span() {
            let was_fanning = self.last_phase == Phase::Fan && self.last_added > 0 && self.last_column < at;
            let is_sliding = self.last_phase == Phase::Sliding
                && self.last_heading.get(2 * at + 1) == Some(&Some(at))
                && self.heading.get(2 * at).copied().flatten() < Some(at);
            let stroke = match self.added {
                _ if at == self.column => self.mark,
                2.. if at > self.column => b'\\',
                1 if at > self.column => b"|\\"[usize::from(was_fanning)],
                _ => b"|/"[usize::from(is_sliding)],
            };
            self.draw(row, stroke, self.before.get(at).filter(|_| at != self.column));
            for dash in 0..if at == self.column { 2 * self.dashes() } else { 0 } {
                let target = self.heading.get(2 * (at + dash / 2 + 2)).copied().flatten();
                let stroke = if dash + 1 == 2 * self.dashes() { b'.' } else { b'-' };
                self.draw(row, stroke, target.and_then(|target| self.after.get(target)));
            }
            row.push(b' ');
        }
        if self.parents.len() > 1 { self.enter(Phase::Fan) } else { self.slide_or_rest() }
    }

    fn fan_row(&mut self, row: &mut Vec<u8>) {
        let (lean, mut has_passed_parent) = (self.lean.unwrap_or(1), false);
        for at in 0..self.span() {
            if at == self.column {
                for number in 0..self.parents.len() {
                    self.draw(row, b"/|\\"[(lean + number).min(2)], self.parents.get(number));
                    row.extend(
                        (lean + number >= 2 && (self.added > 0 || number + 1 < self.parents.len()))
                            .then_some(b' '),
                    );
                }
                row.extend((self.added == 0).then_some(b' '));
            } else if at > self.column {
                self.draw(row, if self.added > 0 { b'\\' } else { b'|' }, self.before.get(at));
                row.push(b' ');
            } else {
                self.draw(row, b'|', self.before.get(at));
                match has_passed_parent {
                    _ if lean == 0 && at + 1 == self.column => {}
                    true => self.draw(row, b'_', self.parents.first()),
                    false => row.push(b' '),
                }
                has_passed_parent |= self.parents.first() == Some(&self.before[at]);
            }
        }
        self.slide_or_rest();
    }

    fn sliding_row(&mut self, row: &mut Vec<u8>) {
        let mut next = vec![None; self.heading.len()];
        // One line in a row may cross others by running level: where it turns, and its column.
        let mut level = None;
        for (at, target) in self.heading.iter().enumerate().filter_map(|(at, target)| Some((at, (*target)?)))
        {
            let step = match next[at.saturating_sub(1)] {
                _ if target * 2 >= at => 0,
                Some(other) if other == target => continue,
                Some(_) => 2.min(at),
                None => 1,
            };
            next[at - step] = Some(target);
            if step > 0 && level.is_none() {
                level = Some((at + 1 - step, target));
                (target * 2 + 3..at.saturating_sub(2)).step_by(2).for_each(|over| next[over] = Some(target));
            }
        }
        self.last_heading.clone_from(&next);
        next.pop_if(|last| last.is_none());
        let mut has_run = false;
        for (at, slot) in next.iter_mut().enumerate() {
            let line = slot.and_then(|target| self.after.get(target));
            let stroke = match (*slot, level) {
                (None, _) => b' ',
                (Some(target), _) if target * 2 == at => b'|',
                (Some(target), Some((turn, runner))) if target == runner && at + 1 != turn => {
                    slot.take_if(|_| at != target * 2 + 3);
                    has_run = true;
                    b'_'
                }
                _ => {
                    slot.take_if(|_| has_run && level.is_some_and(|(turn, _)| at < turn));
                    b'/'
                }
            };
            self.draw(row, stroke, line);
        }
        self.heading = next;
        if level.is_none()
            || self
                .heading
                .iter()
                .enumerate()
                .all(|(at, target)| target.is_none_or(|target| target == at / 2))
        {
            self.enter(Phase::Steady);
        }
    }

    /// Whether all of the commit's rows have been drawn.
    pub fn is_finished(&self) -> bool {
        self.phase == Phase::Steady
    }

    /// Whether the commit's own row is yet to come after the next.
    pub fn is_leading_in(&self) -> bool {
        self.was_cut || self.phase == Phase::Widening
    }

    fn padded(&self, mut row: Vec<u8>) -> Vec<u8> {
        let drawn = if self.palette.is_empty() { row.len() } else { columns(&row) };
        row.resize(row.len() + self.width.saturating_sub(drawn), b' ');
        row
    }

    pub fn next_row(&mut self) -> Vec<u8> {
        let mut row = Vec::new();
        match self.phase {
            _ if std::mem::take(&mut self.was_cut) => (row, self.last_phase) = (cat!("..."), Phase::Steady),
            Phase::Steady => {
                for id in &self.after {
                    self.draw(&mut row, b'|', Some(id));
                    row.push(b' ');
                }
            }
            Phase::Widening => self.widening_row(&mut row),
            Phase::Commit => self.commit_row(&mut row),
            Phase::Fan => self.fan_row(&mut row),
            Phase::Sliding => self.sliding_row(&mut row),
        }
        self.padded(row)
    }

    /// A row for a line between commits, which is never the commit's own.
    pub fn spacer(&mut self) -> Vec<u8> {
        if self.phase != Phase::Commit || self.was_cut {
            return self.next_row();
        }
        let gap =
            |at| if at == self.column && self.parents.len() > 2 { 2 * (self.parents.len() - 2) } else { 1 };
        let mut row = Vec::new();
        for (at, id) in self.before.iter().enumerate() {
            self.draw(&mut row, b'|', Some(id));
            put!(row, " ".repeat(gap(at)));
        }
        self.last_phase = Phase::Steady;
        self.padded(row)
    }
}
