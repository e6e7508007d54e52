//! What becomes of input and output that fail: `ERRNO`, and the elements of `PROCINFO` that have a say in it.

use std::fmt;
use std::time::Duration;

use futures_lite::future::or;
use hermitsh_kernel::{Errno, Input, Process};

use super::Driver;
use crate::names::Special;
use crate::string::Str;
use crate::value::Value;
use crate::vm::{Result, fatal};

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    System(Errno),
    /// A read outlasted its `READ_TIMEOUT`.
    TimedOut,
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        Self::System(errno)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if let Self::System(errno) = self { errno.message() } else { "Connection timed out" })
    }
}

/// The next bytes of `input`, which are none at its end, if they come within `patience`.
pub async fn next_chunk<'a>(
    p: &mut Process,
    input: &'a mut Input,
    patience: Option<Duration>,
) -> std::result::Result<&'a [u8], Failure> {
    if let Some(patience) = patience {
        let timer = p.sleep_until(p.monotonic().saturating_add(patience));
        let expiry = async {
            timer.await;
            Err(Failure::TimedOut)
        };
        or(async { Ok(input.at_end(p).await?) }, expiry).await?;
    }
    Ok(input.next_chunk(p).await?.unwrap_or_default())
}

impl Driver<'_> {
    /// `PROCINFO[name, setting]`, or without a name `PROCINFO[setting]`.
    pub(super) fn setting(&mut self, name: Option<&[u8]>, setting: &str) -> Result<Option<Value>> {
        let separator = self.machine.text(self.machine.special(Special::Subsep))?;
        let key =
            name.map_or(setting.into(), |name| Str::from([name, &separator, setting.as_bytes()].concat()));
        let information = self.machine.special_array(Special::Procinfo);
        Ok(self.machine.arrays[information].get(&key.into()).cloned())
    }

    /// How long a read from `name` may take.
    pub(super) fn patience(&mut self, name: &[u8]) -> Result<Option<Duration>> {
        let default = self.p.env().get("GAWK_READ_TIMEOUT").map(|text| Value::Input(text.into()));
        let given = self.setting(Some(name), "READ_TIMEOUT")?.or(default);
        let milliseconds = given.map_or(0, |given| given.number(self.machine.notation) as u64);
        Ok((milliseconds > 0).then(|| Duration::from_millis(milliseconds)))
    }

    pub(super) fn set_errno(&mut self, failure: Failure) -> Result<()> {
        /// Linux's number for it.
        const ETIMEDOUT: usize = 110;
        let code = if let Failure::System(errno) = failure { errno as usize } else { ETIMEDOUT };
        self.machine.set_special(Special::Errno, failure.to_string()[..].into());
        let information = self.machine.special_array(Special::Procinfo);
        self.machine.insert(information, "errno", code.into())
    }

    /// Ends the program with `message`, unless `NONFATAL` lets it go on with `ERRNO` set.
    pub(super) fn fail_unless_allowed(&mut self, name: &[u8], errno: Errno, message: String) -> Result<()> {
        if self.setting(None, "NONFATAL")?.or(self.setting(Some(name), "NONFATAL")?).is_none() {
            return fatal(message);
        }
        self.set_errno(errno.into())
    }

    pub(super) fn fail_to_write(&mut self, name: &[u8], errno: Errno) -> Result<()> {
        let message = format!("print to \"{}\" failed: {errno}", String::from_utf8_lossy(name));
        self.fail_unless_allowed(name, errno, message)
    }
}
