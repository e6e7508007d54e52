//! Settings that come from the environment. `-c` adds to `GIT_CONFIG_PARAMETERS`, so what git starts has them too.

use bstr::ByteSlice;
use hermitsh_kernel::Metering;

use super::{Setting, check_key};
use crate::bytes::number;
use crate::fail::{Fail, Result};
use crate::programs::single_quoted;
use crate::repo::Git;

const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

/// Takes a word that [`single_quoted`] wrote from the start of `text`.
fn unquoted(text: &mut &[u8]) -> Option<Vec<u8>> {
    let (mut word, mut rest) = (Vec::new(), text.strip_prefix(b"'")?);
    loop {
        let (piece, after) = rest.split_once_str("'")?;
        put!(word, piece);
        let [b'\\', escaped @ (b'\'' | b'!'), b'\'', more @ ..] = after else {
            *text = after;
            return Some(word);
        };
        word.push(*escaped);
        rest = more;
    }
}

/// Takes `'key'='value'`, `'key'=` or the older `'key=value'` from the start of `text`.
fn parameter(text: &mut &[u8]) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
    let key = unquoted(text)?;
    let pair = match text.strip_prefix(b"=") {
        Some(rest) => {
            *text = rest;
            (key, if rest.starts_with(b"'") { Some(unquoted(text)?) } else { None })
        }
        None => match key.split_once_str("=") {
            Some((key, value)) => (key.trim_ascii().to_vec(), Some(value.to_vec())),
            None => (key, None),
        },
    };
    text.first().is_none_or(u8::is_ascii_whitespace).then_some(pair)
}

fn unparsed(why: &[u8]) -> Fail {
    exit!(128, "error: ", why, "\nfatal: unable to parse command-line config")
}

impl Git {
    /// Adds a setting for this run, and for every command that it starts.
    pub fn add_parameter(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        let earlier =
            self.env(PARAMETERS).filter(|all| !all.is_empty()).map_or(Vec::new(), |all| cat!(all, " "));
        let all = cat!(earlier, single_quoted(key), "=", value.map_or(Vec::new(), single_quoted));
        self.meter.spend(all.len() / 64)?;
        self.charge(all.len() - earlier.len())?;
        self.p.env_mut().set(PARAMETERS, all);
        Ok(())
    }

    fn given_setting(&mut self, key: &[u8], value: Option<Vec<u8>>) -> Result<Setting> {
        if key.is_empty() {
            return Err(unparsed(b"empty config key"));
        }
        check_key(key).map_err(|(why, _)| unparsed(&why))?;
        self.charge(key.len() + value.as_ref().map_or(0, Vec::len))?;
        Ok(Setting::given(key, value))
    }

    /// The settings of `GIT_CONFIG_COUNT`, then those of `GIT_CONFIG_PARAMETERS`.
    pub fn environment_settings(&mut self) -> Result<Vec<Setting>> {
        let count = self.env("GIT_CONFIG_COUNT").filter(|count| !count.is_empty()).unwrap_or(b"0");
        let count = number::<u64>(count).ok_or_else(|| unparsed(b"bogus count in GIT_CONFIG_COUNT"))?;
        let count = i32::try_from(count).map_err(|_| unparsed(b"too many entries in GIT_CONFIG_COUNT"))?;
        let mut settings = Vec::new();
        for at in 0..count {
            let part = |what: &str| {
                let name = format!("GIT_CONFIG_{}_{at}", what.to_uppercase());
                let missing = || unparsed(&cat!("missing config ", what, " ", name));
                self.env(&name).map(<[u8]>::to_vec).ok_or_else(missing)
            };
            let (key, value) = (part("key")?, part("value")?);
            settings.push(self.given_setting(&key, Some(value))?);
        }
        let all = self.env(PARAMETERS).unwrap_or_default().to_vec();
        let mut rest = &all[..];
        while !rest.is_empty() {
            let bogus = || unparsed(b"bogus format in GIT_CONFIG_PARAMETERS");
            let (key, value) = parameter(&mut rest).ok_or_else(bogus)?;
            settings.push(self.given_setting(&key, value)?);
            rest = rest.trim_ascii_start();
        }
        Ok(settings)
    }
}
