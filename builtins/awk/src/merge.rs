//! A stable merge sort that asks for each comparison, so that the machine can run awk code to answer.
//!
//! Unlike the standard library's, it also accepts answers that contradict each other.

pub struct Merge {
    /// Item numbers, sorted within each run of `width`.
    runs: Vec<usize>,
    merged: Vec<usize>,
    width: usize,
    left: std::ops::Range<usize>,
    right: std::ops::Range<usize>,
}

impl Merge {
    pub fn new(count: usize) -> Self {
        Self {
            runs: (0..count).collect(),
            merged: Vec::with_capacity(count),
            width: 1,
            left: 0..0,
            right: 0..0,
        }
    }

    /// The two items to compare next, or `None` when all are in order.
    pub fn question(&mut self) -> Option<(usize, usize)> {
        let count = self.runs.len();
        while self.left.is_empty() || self.right.is_empty() {
            self.merged
                .extend(self.left.by_ref().chain(self.right.by_ref()).map(|position| self.runs[position]));
            if self.merged.len() == count {
                std::mem::swap(&mut self.runs, &mut self.merged);
                self.merged.clear();
                self.width *= 2;
            }
            if self.width >= count {
                return None;
            }
            let middle = count.min(self.merged.len() + self.width);
            (self.left, self.right) = (self.merged.len()..middle, middle..count.min(middle + self.width));
        }
        Some((self.runs[self.left.start], self.runs[self.right.start]))
    }

    pub fn answer(&mut self, first_is_greater: bool) {
        let run = if first_is_greater { &mut self.right } else { &mut self.left };
        self.merged.extend(run.next().map(|position| self.runs[position]));
    }

    pub fn order(&self) -> &[usize] {
        &self.runs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_stably_at_every_length() {
        for count in 0..70 {
            let key = |item: usize| item * 37 % 11;
            let mut merge = Merge::new(count);
            while let Some((left, right)) = merge.question() {
                merge.answer(key(left) > key(right));
            }
            let mut expected: Vec<usize> = (0..count).collect();
            expected.sort_by_key(|&item| key(item));
            assert_eq!(merge.order(), expected);
        }
    }
}
