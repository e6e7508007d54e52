//! A hunk of a patch, and how it is written to a file of rejects.

/// Which files have a line.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Context,
    /// Only the old file, which is side 0, or only the new one.
    Only(usize),
}

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub role: Role,
    /// Without the newline.
    pub text: &'a [u8],
    pub has_newline: bool,
}

impl Line<'_> {
    pub fn append_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.text);
        out.extend(self.has_newline.then_some(b'\n'));
    }
}

pub struct Hunk<'a> {
    /// Where it starts on each side, counting from 1. With no lines there, the line that it goes before.
    pub start: [i64; 2],
    pub lines: Vec<Line<'a>>,
    /// What follows the line numbers, such as the name of a function.
    pub heading: &'a [u8],
}

impl<'a> Hunk<'a> {
    pub fn side(&self, side: usize) -> impl Iterator<Item = &Line<'a>> {
        self.lines.iter().filter(move |line| line.role != Role::Only(1 - side))
    }

    /// The lines of context before the first change, and after the last.
    pub fn context(&self) -> [i64; 2] {
        let is_context = |line: &&Line| line.role == Role::Context;
        [
            self.lines.iter().take_while(is_context).count(),
            self.lines.iter().rev().take_while(is_context).count(),
        ]
        .map(|count| count as i64)
    }

    pub fn reverse(&mut self) {
        self.start.reverse();
        for line in &mut self.lines {
            if let Role::Only(side) = &mut line.role {
                *side = 1 - *side;
            }
        }
    }

    /// Runs of context, and runs of changes.
    fn runs(&self) -> impl Iterator<Item = &[Line<'a>]> {
        self.lines.chunk_by(|one, next| (one.role == Role::Context) == (next.role == Role::Context))
    }

    pub fn write_unified(&self, shift: i64, out: &mut Vec<u8>) {
        let [old, new] = [0, 1].map(|side| match (self.start[side] + shift, self.side(side).count()) {
            (start, 0) => format!("{},0", start - 1),
            (start, 1) => start.to_string(),
            (start, count) => format!("{start},{count}"),
        });
        out.extend([format!("@@ -{old} +{new} @@").as_bytes(), self.heading, b"\n"].concat());
        for run in self.runs() {
            for (role, mark) in [(Role::Context, b' '), (Role::Only(0), b'-'), (Role::Only(1), b'+')] {
                for line in run.iter().filter(|line| line.role == role) {
                    out.push(mark);
                    line.append_to(out);
                }
            }
        }
    }

    /// A hunk of a normal diff has no `!` lines, and shorter rules.
    pub fn write_context(&self, shift: i64, is_normal: bool, out: &mut Vec<u8>) {
        out.extend([b"***************", self.heading, b"\n"].concat());
        let rules = if is_normal { ["", " -----"] } else { [" ****", " ----"] };
        for (side, (rule, alone)) in [("***", b'-'), ("---", b'+')].into_iter().enumerate() {
            let span = match (self.start[side] + shift, self.side(side).count() as i64) {
                (_, 0) => "0".into(),
                (start, 1) => start.to_string(),
                (start, count) => format!("{start},{}", start + count - 1),
            };
            out.extend(format!("{rule} {span}{}\n", rules[side]).bytes());
            for run in self.runs() {
                let replaced = !is_normal && run.iter().any(|line| line.role == Role::Only(1 - side));
                for line in run.iter().filter(|line| line.role != Role::Only(1 - side)) {
                    let change = if replaced { b'!' } else { alone };
                    out.extend([if line.role == Role::Context { b' ' } else { change }, b' ']);
                    line.append_to(out);
                }
            }
        }
    }
}
