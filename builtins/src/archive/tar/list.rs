//! The lines of `-t` and `-v`.

use bstr::ByteSlice;
use hermitsh_engines::mode;
use hermitsh_engines::time::TimeZone;
use hermitsh_kernel::{Process, Result};
use tar::EntryType;

use super::member::{CONTINUED, INCREMENTAL_DIRECTORY, LABEL, Member};
use super::options::{Config, Mode, Owner};
use super::pax;
use crate::common::time;
use crate::files::quoting::Quoting;

pub struct Lister {
    verbosity: usize,
    /// Whether standard output is taken by the data.
    to_stderr: bool,
    numeric: bool,
    zone: TimeZone,
    full_time: bool,
    quoting: Quoting,
    is_utf8: bool,
    /// The width of the time, which only grows.
    time_width: usize,
    /// The width of owner and size together, which only grows.
    width: usize,
}

impl Lister {
    pub fn new(p: &Process, config: &Config) -> Self {
        Self {
            verbosity: config.verbosity,
            to_stderr: config.to_stdout || (config.mode == Mode::Create && config.archive == b"-"),
            numeric: config.numeric_owner,
            zone: if config.utc { TimeZone::UTC } else { p.time_zone() },
            full_time: config.full_time,
            quoting: config.quoting,
            is_utf8: p.is_utf8(),
            time_width: 0,
            width: 19,
        }
    }

    pub async fn show(&mut self, p: &mut Process, member: &Member, name: &[u8]) -> Result<()> {
        let mut line = match self.verbosity {
            0 => return Ok(()),
            1 => self.quoted(name),
            _ => self.in_detail(p, member, name)?,
        };
        line.push(b'\n');
        if self.to_stderr {
            p.write_stderr(&line).await;
            return Ok(());
        }
        p.write(&line).await
    }

    fn quoted(&self, name: &[u8]) -> Vec<u8> {
        self.quoting.apply(name, &[], self.is_utf8)
    }

    fn in_detail(&mut self, p: &Process, member: &Member, name: &[u8]) -> Result<Vec<u8>> {
        let (letter, arrow) = match member.kind {
            EntryType::Directory => ('d', ""),
            EntryType::Symlink => ('l', " -> "),
            EntryType::Link => ('h', " link to "),
            EntryType::Fifo => ('p', ""),
            EntryType::Char => ('c', ""),
            EntryType::Block => ('b', ""),
            EntryType::Continuous => ('C', ""),
            kind if kind.as_byte() == INCREMENTAL_DIRECTORY => ('d', ""),
            kind if kind.as_byte() == LABEL => ('V', "--Volume Header--"),
            kind if kind.as_byte() == CONTINUED => ('M', ""),
            _ => ('-', ""),
        };
        let who = |owner: &Owner| match self.numeric || owner.name.is_empty() {
            true => owner.id.to_string(),
            false => owner.name.to_str_lossy().into_owned(),
        };
        let owners = format!("{}/{} ", who(&member.owner), who(&member.group));
        let size = member.device.map_or(member.size.to_string(), |(major, minor)| format!("{major},{minor}"));
        self.width = self.width.max(owners.len() + size.len());
        let gap = " ".repeat(self.width - owners.len() - size.len());
        let format = if self.full_time { b"%F %T" } else { b"%F %R" };
        let mut time = time::format(p, member.modified, &self.zone, format)?.to_str_lossy().into_owned();
        if self.full_time {
            time += &pax::fraction(member.modified.nanos);
        }
        self.time_width = self.time_width.max(time.len());
        let columns =
            format!("{} {owners}{gap}{size} {time:1$} ", mode::render(letter, member.mode), self.time_width);
        let link = if matches!(letter, 'l' | 'h') { self.quoted(&member.link) } else { Vec::new() };
        Ok([columns.as_bytes(), &self.quoted(name), arrow.as_bytes(), &link].concat())
    }
}
