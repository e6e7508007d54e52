//! `{a,b}` and `[1-9]` in URLs, counted through one URL at a time.

use bstr::ByteSlice;

use super::failure::Failure;

enum Part {
    Text(Vec<u8>),
    Set(Vec<Vec<u8>>),
    /// `width` is `None` for letters.
    Range {
        first: u64,
        step: u64,
        count: u64,
        width: Option<usize>,
    },
}

pub struct Glob {
    parts: Vec<Part>,
    /// Where each part has got to, or `None` after the last URL.
    counters: Option<Vec<u64>>,
}

/// A URL, and what `#1` and so on stand for in the name of its file.
pub struct Expansion {
    pub url: Vec<u8>,
    choices: Vec<Vec<u8>>,
}

fn range(text: &[u8]) -> Option<Part> {
    let text = text.to_str().ok()?;
    let (ends, step) = text.split_once(':').unwrap_or((text, "1"));
    let (from, to) = ends.split_once('-')?;
    let (first, last, width) = match (from.as_bytes(), to.as_bytes()) {
        (&[from @ b'a'..=b'z'], &[to @ b'a'..=b'z']) | (&[from @ b'A'..=b'Z'], &[to @ b'A'..=b'Z']) => {
            (from.into(), to.into(), None)
        }
        _ => (
            from.parse().ok()?,
            to.parse::<u64>().ok()?,
            Some(if from.starts_with('0') { from.len() } else { 0 }),
        ),
    };
    let step = step.parse().ok()?;
    Some(Part::Range {
        first,
        step,
        count: last.checked_sub(first)?.checked_div(step)?.checked_add(1)?,
        width,
    })
}

/// Reads the part that `text` starts with, and gives its length. An error comes with its offset.
fn part(text: &[u8]) -> Result<(Part, usize), (&'static str, usize)> {
    match text {
        [b'\\', byte @ (b'{' | b'}' | b'[' | b']'), ..] => Ok((Part::Text(vec![*byte]), 2)),
        [b'{', b'}', ..] => Err(("empty string within braces", 1)),
        [b'{', rest @ ..] => match rest.find_byteset(b"{}[]").map(|at| (at, rest[at])) {
            Some((end, b'}')) => {
                Ok((Part::Set(rest[..end].split_str(",").map(Vec::from).collect()), end + 2))
            }
            Some((at, b']')) => Err(("unexpected close bracket", at + 1)),
            Some((at, _)) => Err(("nested brace", at + 1)),
            None => Err(("unmatched brace", 0)),
        },
        [b'[', rest @ ..] => {
            let inside = rest.split_once_str("]").ok_or(("bad range", 1))?.0;
            let length = inside.len() + 2;
            if inside.is_empty() || inside.to_str_lossy().parse::<std::net::Ipv6Addr>().is_ok() {
                return Ok((Part::Text(text[..length].into()), length));
            }
            Ok((range(inside).ok_or(("bad range", 1))?, length))
        }
        [b'}' | b']', ..] => Err(("unmatched close brace/bracket", 0)),
        _ => {
            let length = text[1..].find_byteset(b"{}[]\\").map_or(text.len(), |at| at + 1);
            Ok((Part::Text(text[..length].into()), length))
        }
    }
}

impl Part {
    fn count(&self) -> u64 {
        match self {
            Self::Text(_) => 1,
            Self::Set(items) => items.len() as u64,
            Self::Range { count, .. } => *count,
        }
    }

    fn choice(&self, index: u64) -> Vec<u8> {
        match *self {
            Self::Text(ref text) => text.clone(),
            Self::Set(ref items) => items[index as usize].clone(),
            Self::Range { first, step, width: None, .. } => vec![(first + index * step) as u8],
            Self::Range { first, step, width: Some(width), .. } => {
                let digits = (first + index * step).to_string();
                ("0".repeat(width.saturating_sub(digits.len())) + &digits).into()
            }
        }
    }
}

impl Glob {
    pub fn literal(url: &[u8]) -> Self {
        Self { parts: vec![Part::Text(url.into())], counters: Some(vec![0]) }
    }

    pub fn parse(url: &[u8]) -> Result<Self, Failure> {
        let (mut parts, mut at) = (Vec::new(), 0);
        while at < url.len() {
            let (part, length) = part(&url[at..]).map_err(|(what, offset)| {
                let (position, indent) = (at + offset + 1, " ".repeat(at + offset));
                Failure::new(3, format!("{what} in URL position {position}:\n{}\n{indent}^", url.as_bstr()))
            })?;
            parts.push(part);
            at += length;
        }
        Ok(Self { counters: Some(vec![0; parts.len()]), parts })
    }
}

impl Iterator for Glob {
    type Item = Expansion;

    fn next(&mut self) -> Option<Expansion> {
        let counters = self.counters.as_mut()?;
        let mut expansion = Expansion { url: Vec::new(), choices: Vec::new() };
        for (part, &index) in self.parts.iter().zip(&*counters) {
            let choice = part.choice(index);
            expansion.url.extend(&choice);
            expansion.choices.extend((!matches!(part, Part::Text(_))).then_some(choice));
        }
        let has_more = self.parts.iter().zip(counters).rev().any(|(part, index)| {
            *index = (*index + 1) % part.count();
            *index > 0
        });
        self.counters.take_if(|_| !has_more);
        Some(expansion)
    }
}

impl Expansion {
    /// Replaces each `#N`. It stops once the name is longer than a path can be.
    pub fn fill(&self, template: &[u8]) -> Vec<u8> {
        let mut pieces = template.split_str("#");
        let mut name = pieces.next().unwrap_or_default().to_vec();
        for piece in pieces {
            let (digits, rest) =
                piece.split_at(piece.iter().take_while(|byte| byte.is_ascii_digit()).count());
            let index = digits.to_str_lossy().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            match index.and_then(|index| self.choices.get(index)) {
                _ if name.len() > 4096 => break,
                Some(choice) => name.extend([choice, rest].concat()),
                None => name.extend([b"#", piece].concat()),
            }
        }
        name
    }
}
