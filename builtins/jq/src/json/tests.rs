//! Seeded properties of the reader and the writer.

use super::{Read, Reader, Style, Syntax, parse, to_text, write};
use crate::value::{List, Number, Object, Text, Value};

/// Pieces of strings, chosen for what they mean to JSON and YAML.
const PIECES: [&str; 28] = [
    "a", "word", " ", "\n", "\t", "\"", "'", "\\", "é", "😀", "\0", "\x7f", "\u{85}", ": ", " #", "-", "1",
    ".", "null", "[", "}", ",", "&", "|", "~", "---", "<<", "0x",
];
const NUMBERS: [&str; 9] =
    ["0", "-7", "1.5", "1.50", "1e3", "1e-7", "0.00001", "123456789012345678901", "-0"];

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn text(&mut self) -> Text {
        (0..self.below(6)).map(|_| PIECES[self.below(PIECES.len())]).collect::<String>().as_str().into()
    }

    pub fn value(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 5 } else { 9 }) {
            0 => [Value::Null, true.into(), false.into()][self.below(3)].clone(),
            1 => Value::Number(Number::parse(NUMBERS[self.below(NUMBERS.len())].as_bytes()).unwrap()),
            2..=4 => self.text().into(),
            5 | 6 => (0..self.below(4)).map(|_| self.value(depth - 1)).collect(),
            _ => {
                let entries: Vec<_> =
                    (0..self.below(4)).map(|_| (self.text(), self.value(depth - 1))).collect();
                Object::from_entries(entries.into()).unwrap().into()
            }
        }
    }
}

#[test]
fn what_is_written_reads_back() {
    let mut random = Random(1);
    for _ in 0..1000 {
        let value = random.value(3);
        let style = Style { indent: Some(b"  ".to_vec()), ascii: random.below(2) == 0, ..Style::default() };
        let mut text = List::new();
        write(&mut text, &value, &style).unwrap();
        assert_eq!(to_text(&parse(&text).unwrap()), to_text(&value));
    }
}

/// Every value and error in `text`, when it arrives `step` bytes at a time.
fn read_in_steps(text: &[u8], syntax: Syntax, step: usize) -> Vec<String> {
    let (mut reader, mut buffer, mut seen) = (Reader::new(syntax), Vec::new(), Vec::new());
    let (mut chunks, mut finished) = (text.chunks(step), false);
    loop {
        match reader.next(&buffer, finished).unwrap() {
            Read::Value(value) => seen.push(to_text(&value).unwrap().to_string()),
            Read::Invalid(message) => seen.push(message),
            Read::End => return seen,
            Read::Starved => {
                let done: Vec<u8> = buffer.drain(..reader.offset()).collect();
                reader.forget(&done);
                match chunks.next() {
                    Some(chunk) => buffer.extend(chunk),
                    None => finished = true,
                }
            }
        }
    }
}

#[test]
fn how_damaged_input_is_divided_makes_no_difference() {
    let mut random = Random(2);
    for round in 0..1500 {
        let syntax = Syntax { records: round % 3 == 1, events: round % 3 == 2, error_events: false };
        let start = if syntax.records { "\x1e" } else { "" };
        let texts = (0..3).map(|_| format!("{start}{}\n", to_text(&random.value(2)).unwrap()));
        let mut text = texts.collect::<String>().into_bytes();
        let at = random.below(text.len());
        text[at] = b"[]{},:\" 1x\\\xff\x1e"[random.below(13)];
        let whole = read_in_steps(&text, syntax, text.len());
        assert_eq!(read_in_steps(&text, syntax, 1 + random.below(5)), whole, "{}", text.escape_ascii());
    }
}

#[test]
fn a_value_of_any_depth_is_compared_written_and_dropped() {
    let nest =
        || (0..200_000).fold(Value::Null, |inner, _| vec![Object::record([("a", inner)]).into()].into());
    let (a, b) = (nest(), nest());
    assert!(a.equals(&b).is_err() && a.compare(&b).is_err() && a.contains(&b).is_err());
    assert!(to_text(&a).unwrap().as_str().contains("<skipped: too deep>"));
}
