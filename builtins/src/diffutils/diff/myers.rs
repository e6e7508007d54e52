//! The shortest edit between two sequences, by Myers' linear-space search (Algorithmica 1, 1986).
//!
//! The diff crates cannot be paused, and break ties differently from GNU diff.

use hermitsh_kernel::Meter;

/// After this many rounds the search settles for the best place it has reached, as GNU diff's does.
const PATIENCE: usize = 4096;

/// A part of the edit graph: `old[left..right]` against `new[top..bottom]`.
#[derive(Clone, Copy)]
struct Area {
    left: isize,
    right: isize,
    top: isize,
    bottom: isize,
    /// Only a shortest path will do.
    exact: bool,
}

/// For each diagonal `x - y` from `low` to `high`, in steps of two, the furthest `x` reached.
struct Frontier {
    reach: Vec<isize>,
    origin: isize,
    low: isize,
    high: isize,
}

impl Frontier {
    fn get(&self, diagonal: isize) -> isize {
        self.reach[(diagonal + self.origin) as usize]
    }

    fn set(&mut self, diagonal: isize, x: isize) {
        self.reach[(diagonal + self.origin) as usize] = x;
    }

    fn start(&mut self, x: isize, y: isize) {
        (self.low, self.high) = (x - y, x - y);
        self.set(x - y, x);
    }

    /// Moves on to the diagonals of the next round, fencing them with a value that is never chosen.
    fn widen(&mut self, area: &Area, fence: isize) {
        if self.low > area.left - area.bottom {
            self.low -= 1;
            self.set(self.low - 1, fence);
        } else {
            self.low += 1;
        }
        if self.high < area.right - area.top {
            self.high += 1;
            self.set(self.high + 1, fence);
        } else {
            self.high -= 1;
        }
    }

    fn covers(&self, diagonal: isize) -> bool {
        (self.low..=self.high).contains(&diagonal)
    }
}

struct Search<'a> {
    old: &'a [u32],
    new: &'a [u32],
    forward: Frontier,
    backward: Frontier,
    /// Steps taken since the meter was last told.
    work: usize,
}

impl Search<'_> {
    fn slide_down(&mut self, area: &Area, mut x: isize, mut y: isize) -> isize {
        let start = x;
        while x < area.right && y < area.bottom && self.old[x as usize] == self.new[y as usize] {
            (x, y) = (x + 1, y + 1);
        }
        self.work += 1 + (x - start) as usize;
        x
    }

    fn slide_up(&mut self, area: &Area, mut x: isize, mut y: isize) -> isize {
        let start = x;
        while x > area.left && y > area.top && self.old[x as usize - 1] == self.new[y as usize - 1] {
            (x, y) = (x - 1, y - 1);
        }
        self.work += 1 + (start - x) as usize;
        x
    }

    /// Lengthens the paths from both corners by one edit. Gives the point where two meet.
    fn round(&mut self, area: &Area) -> Option<(isize, isize)> {
        let odd = (area.left - area.top - area.right + area.bottom) & 1 == 1;
        self.forward.widen(area, -1);
        let mut diagonal = self.forward.high;
        while diagonal >= self.forward.low {
            let x = (self.forward.get(diagonal - 1) + 1).max(self.forward.get(diagonal + 1));
            let x = self.slide_down(area, x, x - diagonal);
            self.forward.set(diagonal, x);
            if odd && self.backward.covers(diagonal) && self.backward.get(diagonal) <= x {
                return Some((x, x - diagonal));
            }
            diagonal -= 2;
        }
        self.backward.widen(area, isize::MAX);
        let mut diagonal = self.backward.high;
        while diagonal >= self.backward.low {
            let x = self.backward.get(diagonal - 1).min(self.backward.get(diagonal + 1) - 1);
            let x = self.slide_up(area, x, x - diagonal);
            self.backward.set(diagonal, x);
            if !odd && self.forward.covers(diagonal) && x <= self.forward.get(diagonal) {
                return Some((x, x - diagonal));
            }
            diagonal -= 2;
        }
        None
    }

    /// The point that is furthest from its corner, and whether it was reached going forward.
    fn furthest(&self, area: &Area) -> ((isize, isize), bool) {
        let points = |frontier: &Frontier| {
            let point = |diagonal: isize| {
                let least = area.left.max(area.top + diagonal);
                let x = frontier.get(diagonal).max(least).min(area.right).min(area.bottom + diagonal);
                (x, x - diagonal)
            };
            (frontier.low..=frontier.high).rev().step_by(2).map(point).collect::<Vec<_>>().into_iter()
        };
        let ahead = points(&self.forward).min_by_key(|(x, y)| -(x + y)).unwrap_or_default();
        let behind = points(&self.backward).min_by_key(|(x, y)| x + y).unwrap_or_default();
        let forward =
            area.right + area.bottom - behind.0 - behind.1 < ahead.0 + ahead.1 - area.left - area.top;
        (if forward { ahead } else { behind }, forward)
    }

    /// Cuts an area in two at the middle of its path.
    async fn halve(&mut self, area: Area, meter: &Meter) -> [Area; 2] {
        self.forward.start(area.left, area.top);
        self.backward.start(area.right, area.bottom);
        let mut rounds = 0;
        let ((x, y), exact) = loop {
            if let Some(point) = self.round(&area) {
                break (point, [true, true]);
            }
            rounds += 1;
            if !area.exact && rounds >= PATIENCE {
                let (point, forward) = self.furthest(&area);
                break (point, [forward, !forward]);
            }
            meter.tick(std::mem::take(&mut self.work) / 8 + 1).await;
        };
        [
            Area { right: x, bottom: y, exact: exact[0], ..area },
            Area { left: x, top: y, exact: exact[1], ..area },
        ]
    }
}

/// Calls `edit(0, index)` for each item to delete from `old`, and `edit(1, index)` for each to insert from `new`.
pub async fn edits([old, new]: [&[u32]; 2], exact: bool, meter: &Meter, mut edit: impl FnMut(usize, usize)) {
    let (right, bottom) = (old.len() as isize, new.len() as isize);
    let frontier =
        || Frontier { reach: vec![0; old.len() + new.len() + 3], origin: bottom + 1, low: 0, high: 0 };
    let mut search = Search { old, new, forward: frontier(), backward: frontier(), work: 0 };
    let mut pending = vec![Area { left: 0, right, top: 0, bottom, exact }];
    while let Some(mut area) = pending.pop() {
        let x = search.slide_down(&area, area.left, area.top);
        (area.left, area.top) = (x, area.top + x - area.left);
        let x = search.slide_up(&area, area.right, area.bottom);
        (area.right, area.bottom) = (x, area.bottom + x - area.right);
        if area.left == area.right || area.top == area.bottom {
            (area.left..area.right).for_each(|x| edit(0, x as usize));
            (area.top..area.bottom).for_each(|y| edit(1, y as usize));
        } else {
            pending.extend(search.halve(area, meter).await);
        }
        meter.tick(1).await;
    }
}
