//! The operands of `dd`.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Error, Result};

use crate::common::size;

/// Writes are never delayed and reads never fail halfway, so the flags about those hold as it is.
const CONVERSIONS: &[&str] = &[
    "notrunc",
    "excl",
    "nocreat",
    "ucase",
    "lcase",
    "swab",
    "block",
    "unblock",
    "sync",
    "noerror",
    "fsync",
    "fdatasync",
];
const FLAGS: &[&str] = &[
    "append",
    "fullblock",
    "count_bytes",
    "skip_bytes",
    "seek_bytes",
    "sync",
    "dsync",
    "direct",
    "nocache",
    "noatime",
    "binary",
];
const REFUSED: &[&str] = &["ascii", "ebcdic", "ibm", "sparse", "directory", "nonblock", "noctty", "nofollow"];

/// A number of blocks, or of bytes.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    number: u64,
    is_bytes: bool,
}

impl Amount {
    fn parse(text: &[u8]) -> Result<Self> {
        let factor = |text: &[u8]| match text {
            [digits @ .., b'0'..=b'9', b'c' | b'B'] => size::parse(&text[..=digits.len()]).ok(),
            [digits @ .., b'w'] => size::parse(digits).ok()?.checked_mul(2),
            _ => size::parse(text).ok(),
        };
        let number = text.split_str("x").try_fold(1_u64, |product, text| product.checked_mul(factor(text)?));
        let number = number.ok_or_else(|| invalid_number(text))?;
        if i64::try_from(number).is_err() {
            return Err(Error::about(
                invalid_number(text).message(),
                "Value too large for defined data type",
            ));
        }
        Ok(Self { number, is_bytes: text.contains(&b'B') })
    }

    pub fn bytes(self, block: usize) -> u64 {
        if self.is_bytes { self.number } else { self.number.saturating_mul(block as u64) }
    }
}

fn invalid_number(text: &[u8]) -> Error {
    Error::new(format!("invalid number: {}", quote::curly(text)))
}

#[derive(Default)]
pub struct Config<'a> {
    pub input: Option<&'a [u8]>,
    pub output: Option<&'a [u8]>,
    pub input_block: usize,
    pub output_block: usize,
    /// With `bs=` and no conversion, each read is written as it is.
    pub is_direct: bool,
    pub count: Option<Amount>,
    pub skip: Amount,
    pub seek: Amount,
    pub conversions: Vec<&'static str>,
    /// The length of a record, if `block` or `unblock` is in force.
    pub record: Option<usize>,
    pub input_flags: Vec<&'static str>,
    pub output_flags: Vec<&'static str>,
    pub status: &'a [u8],
    /// How many amounts look hexadecimal, as `skip=0x10` does, and are in fact zero.
    pub zero_multipliers: usize,
}

impl<'a> Config<'a> {
    pub fn parse(operands: &'a [Vec<u8>]) -> Result<Self> {
        let (mut config, mut both) = (Self { input_block: 512, output_block: 512, ..Self::default() }, None);
        for operand in operands {
            let (key, value) = operand.split_once_str("=").unwrap_or_default();
            let block = || {
                usize::try_from(Amount::parse(value)?.number)
                    .ok()
                    .filter(|&size| size > 0)
                    .ok_or_else(|| invalid_number(value))
            };
            config.zero_multipliers += usize::from(!matches!(key, b"if" | b"of") && value.starts_with(b"0x"));
            match key {
                b"if" => config.input = Some(value),
                b"of" => config.output = Some(value),
                b"bs" => both = Some(block()?),
                b"ibs" => config.input_block = block()?,
                b"obs" => config.output_block = block()?,
                b"count" => config.count = Some(Amount::parse(value)?),
                b"skip" | b"iseek" => config.skip = Amount::parse(value)?,
                b"seek" | b"oseek" => config.seek = Amount::parse(value)?,
                b"conv" => config.conversions.extend(words(value, CONVERSIONS, "conversion")?),
                b"iflag" => config.input_flags.extend(words(value, FLAGS, "input flag")?),
                b"oflag" => config.output_flags.extend(words(value, FLAGS, "output flag")?),
                b"status" => {
                    config.status =
                        words(value, &["none", "noxfer", "progress"], "status level").map(|_| value)?
                }
                b"cbs" => config.record = Some(block()?),
                _ => return Err(Error::usage(format!("unrecognized operand {}", quote::curly(operand)))),
            }
        }
        config.record = config.record.filter(|_| config.converts("block") || config.converts("unblock"));
        if let Some(size) = both {
            let is_converted =
                config.record.is_some() || ["swab", "ucase", "lcase"].iter().any(|it| config.converts(it));
            (config.input_block, config.output_block, config.is_direct) = (size, size, !is_converted);
        }
        config
            .count
            .iter_mut()
            .for_each(|count| count.is_bytes |= config.input_flags.contains(&"count_bytes"));
        config.skip.is_bytes |= config.input_flags.contains(&"skip_bytes");
        config.seek.is_bytes |= config.output_flags.contains(&"seek_bytes");
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        if self.output_flags.contains(&"fullblock") {
            return Err(Error::usage("invalid output flag: ‘fullblock’"));
        }
        let clashes = [
            (&self.conversions, self.record.map(|_| ["block", "unblock"])),
            (&self.conversions, Some(["lcase", "ucase"])),
            (&self.conversions, Some(["excl", "nocreat"])),
            (&self.input_flags, Some(["direct", "nocache"])),
            (&self.output_flags, Some(["direct", "nocache"])),
        ];
        match clashes
            .iter()
            .find_map(|(given, pair)| pair.filter(|pair| pair.iter().all(|it| given.contains(it))))
        {
            Some([one, other]) => Err(Error::new(format!("cannot combine {one} and {other}"))),
            None => Ok(()),
        }
    }

    pub fn converts(&self, name: &str) -> bool {
        self.conversions.contains(&name)
    }
}

fn words(list: &[u8], known: &[&'static str], what: &str) -> Result<Vec<&'static str>> {
    let find = |word: &[u8]| match known.iter().find(|name| name.as_bytes() == word) {
        Some(name) => Ok(*name),
        None if REFUSED.iter().any(|name| name.as_bytes() == word) => {
            Err(Error::unsupported(format_args!("the {what} {}", word.as_bstr())))
        }
        None => Err(Error::usage(format!("invalid {what}: {}", quote::curly(word)))),
    };
    list.split_str(",").map(find).collect()
}
