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

/// How much smaller `packed` is than `plain`, in percent. unzip rounds to a tenth first.
fn saving(plain: u64, packed: u64) -> i64 {
    let tenths =
        if plain == 0 { 0.0 } else { (1000.0 * (plain as f64 - packed as f64) / plain as f64).round() };
    (tenths / 10.0).round() as i64
}

fn method(entry: &Entry) -> String {
    match entry.method {
        CompressionMethod::STORE => "Stored".into(),
        CompressionMethod::DEFLATE => {
            format!("Defl:{}", ['N', 'X', 'F', 'S'][usize::from(entry.flags >> 1 & 3)])
        }
        CompressionMethod::BZIP2 => "BZip2".into(),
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
