//! Git's settings: their keys and values, and the files that they come from.
//!
//! `gix-config-value` reads booleans and numbers. `gix-config` is not used. It follows includes through `std::fs`, and
//! its parser builds all of a file's events before any can be metered, and keeps their positions private, which edits
//! and line numbers need.

mod checks;
mod edit;
mod environment;
mod includes;
mod parse;

use std::sync::Arc;

use bstr::ByteSlice;
use gix_config_value::{Boolean, Integer};

pub use self::edit::written;
pub use self::includes::Deferred;
use crate::fail::{Fail, Result};
use crate::repo::Git;

#[derive(Clone)]
pub struct Setting {
    /// `section.subsection.name`, in lower case but for the subsection.
    pub key: Vec<u8>,
    /// A name without `=` has none, and means true.
    pub value: Option<Vec<u8>>,
    pub scope: &'static str,
    /// `file:NAME`, `blob:NAME`, `standard input:` or `command line:`.
    pub origin: Arc<[u8]>,
    /// Its line there, which is 0 on the command line.
    pub line: usize,
    /// Whether another file included that one.
    pub is_included: bool,
}

/// An origin as messages word it.
fn place(origin: &[u8]) -> Vec<u8> {
    origin.strip_suffix(b":").map_or(origin.replacen(":", " ", 1), <[u8]>::to_vec)
}

impl Setting {
    /// One from the command line or the environment.
    pub fn given(key: &[u8], value: Option<Vec<u8>>) -> Self {
        let origin = b"command line:"[..].into();
        Self { key: canonical(key), value, scope: "command", origin, line: 0, is_included: false }
    }

    /// The failure for a value that makes no sense, with the place that gave it.
    pub fn invalid(&self, why: &[u8]) -> Fail {
        let place = match self.line {
            0 => cat!("unable to parse command-line config"),
            line => cat!("bad config line ", line, " in ", place(&self.origin)),
        };
        exit!(128, "error: ", why, "\nfatal: ", place)
    }

    /// The value of a setting that must have one.
    pub fn text(&self) -> Result<&[u8]> {
        self.value.as_deref().ok_or_else(|| self.invalid(&cat!("missing value for '", self.key, "'")))
    }

    pub fn boolean(&self) -> Result<bool> {
        let text = self.value.as_deref();
        let bad = || fatal!("bad boolean config value '", text.unwrap_or_default(), "' for '", self.key, "'");
        truth(text).ok_or_else(bad)
    }

    /// The value as a number, which may end in `k`, `m` or `g`.
    pub fn integer(&self) -> Result<i64> {
        let text = self.value.as_deref().unwrap_or_default();
        let number = Integer::try_from(text.as_bstr()).ok();
        number.and_then(|number| number.to_decimal()).ok_or_else(|| {
            let place = if self.line == 0 { Vec::new() } else { cat!(" in ", place(&self.origin)) };
            let is_large = number.is_some() || text.len() > 18 && text.iter().all(u8::is_ascii_digit);
            let why = if is_large { "out of range" } else { "invalid unit" };
            fatal!("bad numeric config value '", text, "' for '", self.key, "'", place, ": ", why)
        })
    }
}

/// Says what is wrong with a key, and gives the status of `git config` for that.
pub fn check_key(key: &[u8]) -> Result<(), (Vec<u8>, u8)> {
    let is_plain = |part: &[u8]| part.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let (why, status) = match key.split_once_str(".").zip(key.rsplit_once_str(".")) {
        None | Some((_, (b"", _))) => ("key does not contain a section: ", 2),
        Some((_, (_, b""))) => ("key does not contain variable name: ", 2),
        Some(((section, _), (_, name)))
            if !is_plain(section) || !is_plain(name) || !name[0].is_ascii_alphabetic() =>
        {
            ("invalid key: ", 1)
        }
        _ if key.contains(&b'\n') => ("invalid key (newline): ", 1),
        _ => return Ok(()),
    };
    Err((cat!(why, key), status))
}

#[derive(Default)]
pub struct Config(pub Vec<Setting>);

pub fn truth(value: Option<&[u8]>) -> Option<bool> {
    value.map_or(Some(true), |text| Boolean::try_from(text.as_bstr()).ok().map(Boolean::is_true))
}

/// A key as [`Setting`] holds it.
pub fn canonical(key: &[u8]) -> Vec<u8> {
    let (first, last) = (key.find_byte(b'.').unwrap_or(0), key.rfind_byte(b'.').unwrap_or(0));
    cat!(key[..first].to_ascii_lowercase(), key[first..last], key[last..].to_ascii_lowercase())
}

impl Config {
    pub fn all(&self, key: impl AsRef<[u8]>) -> impl DoubleEndedIterator<Item = &Setting> {
        self.0.iter().filter(move |setting| setting.key == key.as_ref())
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.all(key).next_back()?.value.as_deref()
    }

    /// A boolean. Those that [`Git::check_settings`] lists are known to be well formed.
    pub fn flag(&self, key: &str) -> Option<bool> {
        truth(self.all(key).next_back()?.value.as_deref())
    }
}

impl Git {
    /// A path from a setting, in which `~/` is the home directory.
    pub fn expand_home(&self, path: &[u8]) -> Vec<u8> {
        match path {
            [b'~'] | [b'~', b'/', ..] => cat!(self.env("HOME").unwrap_or_default(), path[1..]),
            _ => path.to_vec(),
        }
    }

    /// Whether a variable of the environment is set to a true value.
    pub fn env_flag(&self, name: &str) -> bool {
        self.env(name).is_some_and(|value| truth(Some(value)) != Some(false))
    }
}
