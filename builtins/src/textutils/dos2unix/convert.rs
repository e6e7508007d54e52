//! Rewrites the line breaks of a text, a piece at a time, and counts them.

/// Which line breaks are replaced by which.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    DosToUnix,
    MacToUnix,
    UnixToDos,
    UnixToMac,
}

pub struct Converter {
    direction: Direction,
    /// An empty line follows each break that is converted.
    doubles: bool,
    stops_at_binary: bool,
    /// The last byte was a carriage return, whose meaning depends on the next one.
    after_return: bool,
    /// How many carriage returns in a row came last, modulo 2.
    odd_returns: bool,
    pub dos: u64,
    pub unix: u64,
    pub mac: u64,
    /// The first control character that has no place in a text.
    pub binary: Option<u8>,
}

impl Converter {
    pub fn new(direction: Direction, doubles: bool, stops_at_binary: bool) -> Self {
        let (after_return, odd_returns) = (false, false);
        Self {
            direction,
            doubles,
            stops_at_binary,
            after_return,
            odd_returns,
            dos: 0,
            unix: 0,
            mac: 0,
            binary: None,
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.stops_at_binary && self.binary.is_some()
    }

    pub fn convert(&mut self, mut text: &[u8], out: &mut Vec<u8>) {
        while let Some((&byte, rest)) = text.split_first() {
            if byte == b'\n' {
                self.line_feed(out);
                text = rest;
                continue;
            }
            self.finish(out);
            self.odd_returns = byte == b'\r' && !self.odd_returns;
            let length = text.iter().take_while(|byte| **byte >= b' ').count().max(1);
            match byte {
                b'\r' => self.after_return = true,
                b'\t' | 0x0c | b' '.. => out.extend_from_slice(&text[..length]),
                _ => {
                    self.binary.get_or_insert(byte);
                    if self.stops_at_binary {
                        return;
                    }
                    out.push(byte);
                }
            }
            text = &text[length..];
        }
    }

    /// Deals with a carriage return that no line feed follows, as at the end of the text.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        if std::mem::take(&mut self.after_return) {
            self.mac += 1;
            if self.direction == Direction::MacToUnix { self.new_break(b"\n", out) } else { out.push(b'\r') }
        }
    }

    fn line_feed(&mut self, out: &mut Vec<u8>) {
        let is_dos = std::mem::take(&mut self.after_return);
        let is_paired = std::mem::take(&mut self.odd_returns);
        *if is_dos { &mut self.dos } else { &mut self.unix } += 1;
        match (self.direction, is_dos) {
            (Direction::DosToUnix, true) => self.new_break(b"\n", out),
            (Direction::UnixToDos, false) => self.new_break(b"\r\n", out),
            (Direction::UnixToMac, false) => self.new_break(b"\r", out),
            // The real unix2dos takes a carriage return together with the next byte, even if that is another.
            (Direction::UnixToDos, true) if !is_paired => out.extend(b"\r\r\n"),
            (_, true) => out.extend(b"\r\n"),
            (_, false) => out.push(b'\n'),
        }
    }

    fn new_break(&self, bytes: &[u8], out: &mut Vec<u8>) {
        for _ in 0..=u8::from(self.doubles) {
            out.extend_from_slice(bytes);
        }
    }
}
