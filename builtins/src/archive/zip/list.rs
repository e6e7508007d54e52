//! The tables of `unzip -l` and `unzip -v`.

use bstr::ByteSlice;
use hermitsh_kernel::{Process, Result};
use rawzip::CompressionMethod;

use super::entry::Entry;
use super::visible;
use crate::common::time;

const SHORT_HEAD: &str = "  Length      Date    Time    Name\n---------  ---------- -----   ----\n";
const SHORT_RULE: &str = "---------                     -------\n";
const LONG_HEAD: &str = " Length   Method    Size  Cmpr    Date    Time   CRC-32   Name\n\
                         --------  ------  ------- ---- ---------- ----- --------  ----\n";
const LONG_RULE: &str = "--------          -------  ---                            -------\n";

/// How much smaller `packed` is than `plain`, in whole tenths of a percent.
pub fn tenths_saved(plain: u64, packed: u64) -> f64 {
    if plain == 0 { 0.0 } else { (1000.0 * (plain as f64 - packed as f64) / plain as f64).round() }
}

/// The saving in percent, which unzip rounds from tenths.
fn saving(plain: u64, packed: u64) -> i64 {
    (tenths_saved(plain, packed) / 10.0).round() as i64
}

fn method(entry: &Entry) -> String {
    match entry.method {
        CompressionMethod::STORE => "Stored".into(),
        CompressionMethod::DEFLATE => {
            format!("Defl:{}", entry.effort())
        }
        CompressionMethod::BZIP2 => "BZip2".into(),
        CompressionMethod::LZMA => "LZMA".into(),
        other => format!("Unk:{:03}", other.as_u16()),
    }
}

pub async fn table(p: &mut Process, entries: &[&Entry<'_>], is_long: bool, is_framed: bool) -> Result<()> {
    if is_framed {
        p.write(if is_long { LONG_HEAD } else { SHORT_HEAD }.as_bytes()).await?;
    }
    let (zone, mut plain, mut stored) = (p.time_zone(), 0u64, 0u64);
    for entry in entries {
        let (size, packed) = (entry.size, entry.packed.len() as u64);
        (plain, stored) = (plain.saturating_add(size), stored + packed);
        let time = time::format(p, entry.modified, &zone, b"%F %R")?;
        let (time, saved) = (time.as_bstr(), saving(size, packed));
        let columns = match is_long {
            true => format!("{size:8}  {:7}{packed:8} {saved:3}% {time} {:08x}  ", method(entry), entry.crc),
            false => format!("{size:9}  {time}   "),
        };
        p.write(&[columns.as_bytes(), &visible(&entry.name), b"\n"].concat()).await?;
    }
    if !is_framed {
        return Ok(());
    }
    let files = format!("{} file{}", entries.len(), if entries.len() == 1 { "" } else { "s" });
    let total = match is_long {
        true => format!("{LONG_RULE}{plain:8}{stored:17} {:3}%{:28}{files}\n", saving(plain, stored), ""),
        false => format!("{SHORT_RULE}{plain:9}{:21}{files}\n", ""),
    };
    p.write(total.as_bytes()).await
}
