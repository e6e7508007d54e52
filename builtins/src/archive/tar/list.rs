//! The lines of `-t` and `-v`.

use bstr::ByteSlice;
use hermitsh_engines::time::TimeZone;
use hermitsh_engines::{mode, quote};
use hermitsh_kernel::{Process, Result};
use tar::EntryType;

use super::member::Member;
use super::options::{Config, Mode, Owner};
use crate::common::time;

pub struct Lister {
    verbosity: usize,
    /// Whether standard output is taken by the data.
    to_stderr: bool,
    numeric: bool,
    zone: TimeZone,
    time_format: &'static [u8],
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
            time_format: if config.full_time { b"%F %T" } else { b"%F %R" },
            width: 19,
        }
    }

    pub async fn show(&mut self, p: &mut Process, member: &Member, name: &[u8]) -> Result<()> {
        let line = match self.verbosity {
            0 => return Ok(()),
            1 => quote::c_escaped(name, &[]) + "\n",
            _ => self.in_detail(p, member, name)?,
        };
        if self.to_stderr {
            p.write_stderr(line.as_bytes()).await;
            return Ok(());
        }
        p.write(line.as_bytes()).await
    }

    fn in_detail(&mut self, p: &Process, member: &Member, name: &[u8]) -> Result<String> {
        let (letter, arrow) = match member.kind {
            EntryType::Directory => ('d', ""),
            EntryType::Symlink => ('l', " -> "),
            EntryType::Link => ('h', " link to "),
            EntryType::Fifo => ('p', ""),
            EntryType::Char => ('c', ""),
            EntryType::Block => ('b', ""),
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
        let time = time::format(p, member.modified, &self.zone, self.time_format)?;
        let link = if arrow.is_empty() { String::new() } else { quote::c_escaped(&member.link, &[]) };
        let (mode, name) = (mode::render(letter, member.mode), quote::c_escaped(name, &[]));
        Ok(format!("{mode} {owners}{gap}{size} {} {name}{arrow}{link}\n", time.as_bstr()))
    }
}
