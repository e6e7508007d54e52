//! The tab stops of `expand -t` and `unexpand -t`.

use bstr::ByteSlice;
use hermitsh_engines::quote;

#[derive(Default)]
pub struct TabStops {
    stops: Vec<usize>,
    /// After the listed stops: `/n` is at multiples of n, and `+n` at every n columns from the last.
    beyond: Option<(u8, usize)>,
}

impl TabStops {
    pub fn parse<'a>(lists: impl IntoIterator<Item = &'a [u8]>) -> Result<Self, String> {
        let mut tabs = Self::default();
        for list in lists {
            // A marker holds for the next number, even across a comma.
            let mut marker = None;
            for item in list.split(|byte| matches!(byte, b',' | b' ' | b'\t')) {
                let (markers, digits) = item.split_at(item.find_not_byteset(b"/+").unwrap_or(item.len()));
                marker = markers.last().copied().or(marker);
                if !digits.is_empty() {
                    tabs.add(marker.take(), digits)?;
                }
            }
        }
        match (&tabs.stops[..], tabs.beyond) {
            (&[], None) => tabs.beyond = Some((b'/', 8)),
            (&[size], None) => tabs.beyond = Some((b'/', size)),
            _ => {}
        }
        Ok(tabs)
    }

    fn add(&mut self, marker: Option<u8>, digits: &[u8]) -> Result<(), String> {
        if let Some(stray) = digits.find_not_byteset(b"0123456789") {
            return Err(format!(
                "tab size contains invalid character(s): {}",
                quote::curly(&digits[stray..])
            ));
        }
        let column = digits
            .to_str_lossy()
            .parse()
            .map_err(|_| format!("tab stop is too large {}", quote::curly(digits)))?;
        match (marker, self.beyond) {
            _ if column == 0 => return Err("tab size cannot be 0".into()),
            (_, Some((earlier, _))) => {
                return Err(format!("'{}' specifier only allowed with the last value", char::from(earlier)));
            }
            (Some(marker), None) => self.beyond = Some((marker, column)),
            _ if self.stops.last().is_some_and(|last| *last >= column) => {
                return Err("tab sizes must be ascending".into());
            }
            _ => self.stops.push(column),
        }
        Ok(())
    }

    /// The first stop past `column`, if there is one.
    pub fn after(&self, column: usize) -> Option<usize> {
        self.stops.get(self.stops.partition_point(|stop| *stop <= column)).copied().or_else(|| {
            let (marker, size) = self.beyond?;
            let origin = if marker == b'+' { self.stops.last().copied().unwrap_or(0) } else { 0 };
            column.checked_add(size - (column - origin) % size)
        })
    }
}
