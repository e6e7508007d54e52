//! The main input: the walk through `ARGV`.

use bstr::ByteSlice;
use hermitsh_kernel::{Errno, Input};

use super::Driver;
use super::failures::next_chunk;
use crate::names::Special;
use crate::reader::Reader;
use crate::string::Str;
use crate::syntax::is_identifier;
use crate::value::Value;
use crate::vm::{Fault, Result, fatal};

#[derive(Default)]
pub struct Files {
    /// The last index of `ARGV` that was looked at.
    index: usize,
    /// The latest file, and the result of opening it. `None` before the first.
    current: Option<(Str, std::result::Result<Input, Errno>)>,
    is_finished: bool,
}

impl Files {
    pub fn is_open(&self) -> bool {
        !self.is_finished && matches!(self.current, Some((_, Ok(_))))
    }
}

impl Driver<'_> {
    /// The next operand that is a file, after carrying out the assignments before it.
    async fn next_operand(&mut self) -> Result<Option<Str>> {
        let operands = self.machine.special_array(Special::Argv);
        while (self.files.index as f64 + 1.0)
            < self.machine.special(Special::Argc).number(self.machine.notation)
        {
            self.p.tick().await;
            self.files.index += 1;
            let operand = self.machine.arrays[operands].get(&self.files.index.into());
            let operand = self.machine.text(operand.unwrap_or(&Value::Unset))?;
            match operand.split_once_str("=") {
                Some((name, value)) if is_identifier(name) => self.assign(name, value)?,
                _ if operand.is_empty() => {}
                _ => {
                    self.machine.set_special(Special::Argind, self.files.index.into());
                    return Ok(Some(operand));
                }
            }
        }
        Ok(self.files.current.is_none().then(|| "-".into()))
    }

    pub(super) async fn open_next_file(&mut self) -> Result<bool> {
        let name = if self.files.is_finished { None } else { self.next_operand().await? };
        let Some(name) = name else {
            self.files.is_finished = true;
            return Ok(false);
        };
        self.end_edit().await?;
        let input = self.open_input(&name).await;
        self.machine.input = if input.is_ok() { Reader::open() } else { Reader::default() };
        self.machine
            .set_special(Special::Errno, input.as_ref().err().map_or("", |errno| errno.message()).into());
        self.machine.set_special(Special::Filename, Value::String(name.clone()));
        self.machine.set_special(Special::Fnr, Value::Number(0.0));
        if input.is_ok() {
            self.begin_edit(&name).await?;
        }
        self.files.current = Some((name, input));
        Ok(true)
    }

    pub(super) async fn open_input(&self, name: &[u8]) -> std::result::Result<Input, Errno> {
        let input = if name == b"/dev/stdin" { self.p.stdin()? } else { self.p.open_input(name).await? };
        if input.descriptor().metadata(self.p).await?.is_dir() { Err(Errno::EISDIR) } else { Ok(input) }
    }

    pub(super) async fn check_file(&mut self) -> Result<()> {
        match &self.files.current {
            Some((name, Err(Errno::EISDIR))) => {
                self.machine
                    .warn(format!("command line argument `{}' is a directory: skipped", name.as_bstr()));
                self.show_warnings().await
            }
            Some((name, Err(errno))) => {
                fatal(format!("cannot open file `{}' for reading: {errno}", name.as_bstr()))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn read_more(&mut self) -> Result<()> {
        let name = self.files.current.as_ref().map(|(name, _)| name.clone()).unwrap_or_default();
        let patience = self.patience(&name)?;
        let Some((_, Ok(input))) = &mut self.files.current else {
            self.machine.input = Reader::default();
            return Ok(());
        };
        let chunk = next_chunk(self.p, input, patience).await.map_err(|errno| {
            Fault::Fatal(format!("error reading input file `{}': {errno}", name.as_bstr()))
        })?;
        self.machine.usage.allocate(chunk.len())?;
        self.machine.input.feed(chunk);
        Ok(())
    }

    /// Ends the main input for good.
    pub(super) async fn leave_file(&mut self) -> Result<()> {
        self.files.is_finished = true;
        self.end_edit().await
    }
}
