//! `dos2unix --info`: count a file's line breaks without changing it.

use hermitsh_kernel::{Errno, Error, Process, Result};

use super::convert::{Converter, Direction};
use super::source::Source;

/// Each column's letter and heading.
const COLUMNS: [(u8, &str); 5] =
    [(b'd', "     DOS"), (b'u', "    UNIX"), (b'm', "     MAC"), (b'b', "  BOM     "), (b't', "  TXTBIN")];

pub struct Info {
    shown: [bool; 5],
    /// Only the files that a conversion would change are listed.
    only_convertible: bool,
    omits_path: bool,
    wants_heading: bool,
    terminator: u8,
}

impl Info {
    pub fn new(flags: &[u8]) -> Result<Self> {
        if let Some(&flag) = flags.iter().find(|flag| !b"0dumbtchp".contains(flag)) {
            return Err(Error::new(format!("wrong flag '{}' for option -i or --info", char::from(flag))));
        }
        let shows_all = !flags.iter().any(|flag| b"dumbtc".contains(flag));
        Ok(Self {
            shown: COLUMNS.map(|(letter, _)| shows_all || flags.contains(&letter)),
            only_convertible: flags.contains(&b'c'),
            omits_path: flags.contains(&b'p'),
            wants_heading: flags.contains(&b'h'),
            terminator: if flags.contains(&b'0') { 0 } else { b'\n' },
        })
    }

    /// Buffers the line for one file. Standard input has no name.
    pub async fn report(
        &mut self,
        p: &mut Process,
        mut source: Source,
        name: &[u8],
        direction: Direction,
        forces: bool,
    ) -> Result<(), Errno> {
        let mut counts = Converter::new(direction, false, false);
        while let Some(text) = source.next(p).await? {
            counts.convert(text, &mut Vec::new());
        }
        counts.finish(&mut Vec::new());
        let convertible = match direction {
            Direction::DosToUnix => counts.dos,
            Direction::MacToUnix => counts.mac,
            Direction::UnixToDos | Direction::UnixToMac => counts.unix,
        };
        if self.only_convertible && (convertible == 0 || (counts.binary.is_some() && !forces)) {
            return Ok(());
        }
        if std::mem::take(&mut self.wants_heading) {
            self.row(
                COLUMNS.map(|(_, heading)| heading.into()),
                if name.is_empty() { b"" } else { b"FILE" },
                p.out(),
            );
        }
        let [dos, unix, mac] = [counts.dos, counts.unix, counts.mac].map(|count| format!("  {count:6}"));
        let mark = format!("  {:8}", source.mark.map_or("no_bom", |encoding| encoding.name()));
        let kind = if counts.binary.is_some() { "  binary" } else { "  text  " };
        let name = name.rsplit(|byte| self.omits_path && *byte == b'/').next().unwrap_or(name);
        self.row([dos, unix, mac, mark, kind.into()], name, p.out());
        Ok(())
    }

    fn row(&self, cells: [String; 5], name: &[u8], out: &mut Vec<u8>) {
        for (cell, _) in cells.iter().zip(self.shown).filter(|(_, is_shown)| *is_shown) {
            out.extend(cell.bytes());
        }
        if self.shown.contains(&true) && !name.is_empty() {
            out.extend(b"  ");
        }
        out.extend_from_slice(name);
        out.push(self.terminator);
    }
}
