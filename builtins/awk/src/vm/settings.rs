//! The predefined variables that steer the machine, kept in the form that it uses them in.

use hermitsh_kernel::Error;

use super::{Fault, Machine, Result, fatal};
use crate::names::Special;
use crate::reader::Terminator;
use crate::split::Splitter;
use crate::string::Str;
use crate::value::Value;

pub const NUMBER_FORMAT: &str = "%.6g";

pub struct Settings {
    pub terminator: Terminator,
    pub output_separator: Str,
    pub output_terminator: Str,
    pub subscript_separator: Str,
    pub output_format: Str,
    pub conversion_format: Str,
    pub ignore_case: bool,
    /// Whichever of `FS`, `FPAT` and `FIELDWIDTHS` was assigned last.
    pub splits_by: Special,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            terminator: Terminator::Byte(b'\n'),
            output_separator: " ".into(),
            output_terminator: "\n".into(),
            subscript_separator: "\x1c".into(),
            output_format: NUMBER_FORMAT.into(),
            conversion_format: NUMBER_FORMAT.into(),
            ignore_case: false,
            splits_by: Special::Fs,
        }
    }
}

impl Machine<'_> {
    pub(super) fn predefine(&mut self) {
        use Special::*;
        for (special, text) in [
            (Fs, " "),
            (Fpat, "[^[:space:]]+"),
            (FieldWidths, ""),
            (Rs, "\n"),
            (Ofs, " "),
            (Ors, "\n"),
            (Subsep, "\x1c"),
            (Ofmt, NUMBER_FORMAT),
            (Convfmt, NUMBER_FORMAT),
            (Filename, ""),
            (Rt, ""),
            (Errno, ""),
            (RoundMode, "N"),
            (TextDomain, "messages"),
        ] {
            self.set_special(special, text.into());
        }
        for special in [Nf, Nr, Fnr, IgnoreCase, Rstart, Rlength, Argind, Binmode, Lint] {
            self.set_special(special, Value::Number(0.0));
        }
        self.set_special(Prec, Value::Number(f64::MANTISSA_DIGITS.into()));
        self.set_special(Symtab, Value::Unassigned);
    }

    /// Assigns one of the variables that are settings.
    pub(super) fn configure(&mut self, special: Special, value: Value) -> Result<()> {
        if special == Special::Nf {
            return match value.number(self.notation) {
                ..=-1.0 => fatal("NF set to negative value"),
                count => self.resize_record(count as usize).map(drop),
            };
        }
        // Fields that were assigned earlier are joined by the earlier `OFS` and `CONVFMT`.
        self.refresh_record()?;
        let (text, truth) = (self.text(&value)?, value.is_true(self.notation));
        self.set_special(special, value);
        match special {
            Special::Ofs => self.settings.output_separator = text,
            Special::Ors => self.settings.output_terminator = text,
            Special::Subsep => self.settings.subscript_separator = text,
            Special::Ofmt => self.settings.output_format = text,
            Special::Convfmt => self.settings.conversion_format = text,
            Special::Rs => self.configure_input()?,
            Special::Lint if *text == *b"fatal" => return Err(Error::unsupported("LINT=fatal").into()),
            Special::Lint => self.wants_lint |= truth,
            Special::IgnoreCase => {
                self.settings.ignore_case = truth;
                self.patterns.set_ignore_case(truth);
                self.configure_input()?;
            }
            _ => {
                self.settings.splits_by = special;
                let information = self.special_array(Special::Procinfo);
                self.insert(information, "FS", self.program.globals.name(special as u32).into())?;
                self.configure_input()?;
            }
        }
        Ok(())
    }

    fn configure_input(&mut self) -> Result<()> {
        let (value, meter) = (self.special(Special::Rs).clone(), self.usage.meter);
        self.settings.terminator = match *self.text(&value)? {
            [] => Terminator::Paragraph,
            [byte] if !matches!(value, Value::Regex(_)) => Terminator::Byte(byte),
            _ => Terminator::Regex(self.pattern(&value)?),
        };
        let value = self.special(self.settings.splits_by).clone();
        let splitter = match self.settings.splits_by {
            Special::Fpat => Splitter::Content(self.pattern(&value)?),
            Special::FieldWidths => {
                Splitter::widths(&self.text(&value)?, self.charset).map_err(Fault::Fatal)?
            }
            _ => match self.splitter(&value)? {
                Splitter::Bytes(byte, _) if matches!(self.settings.terminator, Terminator::Paragraph) => {
                    Splitter::Bytes(byte, b'\n')
                }
                other => other,
            },
        };
        Ok(self.record.set_splitter(splitter, meter)?)
    }

    /// What a value means as `FS` or as the third argument of `split`.
    pub(super) fn splitter(&mut self, value: &Value) -> Result<Splitter> {
        let is_regex = matches!(value, Value::Regex(_));
        Ok(match *self.text(value)? {
            [] => Splitter::Characters(self.charset),
            [b' '] if !is_regex => Splitter::Blanks,
            [byte] if !is_regex => Splitter::Bytes(byte, byte),
            _ => Splitter::Separator(self.pattern(value)?),
        })
    }
}
