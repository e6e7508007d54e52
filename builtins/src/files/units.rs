//! How `ls`, `du` and `df` scale sizes: `-h`, `--si` and `--block-size`.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Given, Process, Result};

use crate::common::size::{self, BadSize};

#[derive(Clone, PartialEq, Eq)]
pub enum Units {
    /// Powers of this base, with a letter.
    Human(u64),
    /// Multiples of a size, with a suffix if it was named by the suffix alone.
    Blocks(u64, String),
}

impl Units {
    pub const BYTES: Self = Self::Blocks(1, String::new());

    /// The blocks that space is counted in when none are [chosen](Self::chosen). They never scale a file's length.
    pub fn default_blocks(p: &Process) -> Self {
        p.env().get("BLOCKSIZE").and_then(Self::parse).unwrap_or_else(|| Self::standard_blocks(p))
    }

    /// 1 KiB, or the 512 bytes that POSIX asks for.
    pub fn standard_blocks(p: &Process) -> Self {
        Self::Blocks(if p.env().get("POSIXLY_CORRECT").is_some() { 512 } else { 1024 }, String::new())
    }

    /// The last unit that the options name, or else the one in the environment.
    ///
    /// `flags` are the command's own options that stand for a size.
    pub fn chosen(p: &Process, args: &Args, variable: &str, flags: &[(&str, u64)]) -> Result<Option<Self>> {
        let mut units = [variable, "BLOCK_SIZE"].iter().find_map(|name| Self::parse(p.env().get(name)?));
        for given in &args.options {
            units = Some(match given.key {
                "human-readable" => Self::Human(1024),
                "si" => Self::Human(1000),
                "block-size" => Self::parse(given.bytes()).ok_or_else(|| bad_size(given, 'B'))?,
                key if let Some(&(_, size)) = flags.iter().find(|(flag, _)| *flag == key) => {
                    Self::Blocks(size, String::new())
                }
                _ => continue,
            });
        }
        Ok(units)
    }

    fn parse(text: &[u8]) -> Option<Self> {
        const LARGE_UNITS: &[u8] = b"gtpezy";
        match text.strip_prefix(b"'").unwrap_or(text) {
            b"human-readable" => Some(Self::Human(1024)),
            b"si" => Some(Self::Human(1000)),
            text @ [b'0'..=b'9', ..] => {
                let size = size::parse(&size::capitalize(text, LARGE_UNITS)).ok().filter(|&size| size > 0)?;
                Some(Self::Blocks(size, String::new()))
            }
            [] => None,
            text => {
                let text = &size::capitalize(text, LARGE_UNITS)[..];
                let suffix =
                    String::from_utf8_lossy(text).to_uppercase().replace("KB", "kB").replace('I', "i");
                Some(Self::Blocks(size::parse(text).ok()?, suffix))
            }
        }
    }

    /// Sizes are rounded up.
    pub fn show(&self, bytes: u64) -> String {
        let base = match self {
            Self::Blocks(size, suffix) => return format!("{}{suffix}", bytes.div_ceil(*size)),
            &Self::Human(base) if bytes < base => return bytes.to_string(),
            &Self::Human(base) => u128::from(base),
        };
        let (bytes, mut scale) = (u128::from(bytes), base);
        let mut letters = if base == 1000 { "kMGTPE" } else { "KMGTPE" }.chars();
        while bytes.div_ceil(scale) >= base {
            scale *= base;
            letters.next();
        }
        let letter = letters.next().unwrap_or('E');
        match (bytes * 10).div_ceil(scale) {
            tenths @ ..100 => format!("{}.{}{letter}", tenths / 10, tenths % 10),
            _ => format!("{}{letter}", bytes.div_ceil(scale)),
        }
    }
}

/// The error for an option whose value is no usable size. It names the option as it was written.
pub fn bad_size(given: &Given, letter: char) -> Error {
    let option = if given.is_long { format!("--{}", given.key) } else { format!("-{letter}") };
    let (text, digits) =
        (quote::always(given.bytes()), given.bytes().strip_prefix(b"-").unwrap_or(given.bytes()));
    Error::new(match size::parse(digits) {
        Err(BadSize::TooLarge) => format!("{option} argument {text} too large"),
        Err(_) if digits.first().is_some_and(u8::is_ascii_digit) => {
            format!("invalid suffix in {option} argument {text}")
        }
        _ => format!("invalid {option} argument {text}"),
    })
}
