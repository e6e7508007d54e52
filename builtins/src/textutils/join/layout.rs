//! How `join` splits lines into fields, and which fields it prints.

use std::cmp::Ordering;
use std::ops::Range;

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Process, Result, Stop};

use crate::common::size;
use crate::textutils::emit::append;
use crate::textutils::inputs::{clamp, sole_value, terminator};

#[derive(Default)]
pub struct Line {
    pub text: Vec<u8>,
    pub fields: Vec<Range<usize>>,
}

impl Line {
    fn field(&self, index: usize) -> &[u8] {
        self.fields.get(index).map_or(b"", |range| &self.text[range.clone()])
    }
}

#[derive(Clone, Copy)]
enum Column {
    Key,
    Field { file: usize, index: usize },
}

pub struct Layout {
    keys: [usize; 2],
    separator: Option<u8>,
    pub terminator: u8,
    ignore_case: bool,
    filler: Vec<u8>,
    /// Empty for the default: the key, then the other fields of each file.
    columns: Vec<Column>,
    /// With `-o auto`, how many fields each file is taken to have.
    pub field_counts: Option<[usize; 2]>,
}

pub fn field_number(text: &[u8], most: usize) -> Result<usize> {
    let number = match size::split_number(text) {
        (digits @ [_, ..], []) => size::parse(digits).map_or(usize::MAX, clamp),
        _ => 0,
    };
    Some(number)
        .filter(|number| (1..=most).contains(number))
        .map(|number| number - 1)
        .ok_or_else(|| Error::new(format!("invalid field number: {}", quote::curly(text))))
}

fn column(spec: &[u8]) -> Result<Column> {
    match spec {
        b"0" => Ok(Column::Key),
        [file @ (b'1' | b'2'), b'.', number @ ..] => {
            Ok(Column::Field { file: usize::from(file - b'1'), index: field_number(number, usize::MAX)? })
        }
        [b'0'..=b'2', ..] => Err(Error::new(format!("invalid field specifier: {}", quote::curly(spec)))),
        _ => Err(Error::new(format!("invalid file number in field spec: {}", quote::curly(spec)))),
    }
}

fn key_field(args: &Args, file: &str) -> Result<usize> {
    let mut key = None;
    for given in args.options.iter().filter(|given| given.key == file || given.key == "j") {
        let index = field_number(given.bytes(), usize::MAX)?;
        if let Some(earlier) = key.replace(index).filter(|earlier| *earlier != index) {
            return Err(Error::new(format!("incompatible join fields {earlier}, {index}")));
        }
    }
    Ok(key.unwrap_or(0))
}

impl Layout {
    pub fn from_args(args: &Args) -> Result<Self> {
        let lists = args.values("o").filter(|list| *list != b"auto");
        let specs = lists.flat_map(|list| list.split(|byte| matches!(byte, b',' | b' ' | b'\t')));
        Ok(Self {
            keys: [key_field(args, "1")?, key_field(args, "2")?],
            separator: match sole_value(args, "t", "incompatible tabs")? {
                None => None,
                Some(b"") => Some(b'\n'),
                Some(b"\\0") => Some(0),
                Some([byte]) => Some(*byte),
                Some(text) => return Err(Error::new(format!("multi-character tab {}", quote::curly(text)))),
            },
            terminator: terminator(args),
            ignore_case: args.has("ignore-case"),
            filler: sole_value(args, "e", "conflicting empty-field replacement strings")?
                .unwrap_or_default()
                .to_vec(),
            columns: specs.map(column).collect::<Result<_>>()?,
            field_counts: args.values("o").any(|list| list == b"auto").then_some([0, 0]),
        })
    }

    /// The fields of a line. Blanks at its end leave one that is empty.
    pub fn split<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + use<'a> {
        const BLANKS: &[u8] = b" \t\n";
        let separator = self.separator;
        let skip_blanks = move |from: usize| match separator {
            None => text[from..].find_not_byteset(BLANKS).map_or(text.len(), |offset| from + offset),
            Some(_) => from,
        };
        let mut next = Some(skip_blanks(0)).filter(|start| *start < text.len());
        std::iter::from_fn(move || {
            let start = next?;
            let rest = &text[start..];
            let length = match separator {
                None => rest.find_byteset(BLANKS),
                // This makes the whole line one field, even with `-z`.
                Some(b'\n') => None,
                Some(separator) => rest.find_byte(separator),
            };
            next = length.map(|length| skip_blanks(start + length + 1));
            Some(start..start + length.unwrap_or(rest.len()))
        })
    }

    /// Compares the keys of two lines, each given with the index of its file.
    pub fn compare(&self, one: (usize, &Line), other: (usize, &Line)) -> Ordering {
        let [one, other] = [one, other].map(|(file, line)| line.field(self.keys[file]));
        if self.ignore_case {
            one.iter().map(u8::to_ascii_uppercase).cmp(other.iter().map(u8::to_ascii_uppercase))
        } else {
            one.cmp(other)
        }
    }

    pub fn print(&self, p: &mut Process, lines: [Option<&Line>; 2]) -> Result<(), Stop> {
        let others = |file: usize| {
            let count = self
                .field_counts
                .map_or(lines[file].map_or(0, |line| line.fields.len()), |counts| counts[file]);
            (0..count)
                .filter(move |index| *index != self.keys[file])
                .map(move |index| Column::Field { file, index })
        };
        let default =
            self.columns.is_empty().then(|| [Column::Key].into_iter().chain(others(0)).chain(others(1)));
        for (position, column) in
            self.columns.iter().copied().chain(default.into_iter().flatten()).enumerate()
        {
            let (file, index) = match column {
                Column::Field { file, index } => (file, index),
                Column::Key if lines[0].is_some() => (0, self.keys[0]),
                Column::Key => (1, self.keys[1]),
            };
            let text = lines[file].map(|line| line.field(index)).filter(|text| !text.is_empty());
            p.out().extend((position > 0).then_some(self.separator.unwrap_or(b' ')));
            append(p, text.unwrap_or(&self.filler))?;
        }
        append(p, &[self.terminator])
    }
}
