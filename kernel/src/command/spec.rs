//! A command's option table, which is declared once and feeds the parser, `--help` and the catalogue.

use std::fmt::Write;

use super::args::Parsed;
use crate::{Args, BoxFuture, Process, Result, Status};

/// Whether an option has a value, and what help calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// The option is a flag.
    Nothing,
    /// `-n5`, `-n 5`, `--lines=5` or `--lines 5`.
    Value(&'static str),
    /// Only a value that is attached: `-i.bak`, `--color=never`.
    OptionalValue(&'static str),
}

/// One option, with a letter and a long name. Either may be `""`; [`Args`] knows it by both.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Opt {
    /// The option's letter. Further letters are other spellings: `"rR"`.
    #[doc(hidden)]
    pub short: &'static str,
    /// The option's long name, without dashes.
    #[doc(hidden)]
    pub long: &'static str,
    /// Other long names.
    #[doc(hidden)]
    pub aliases: &'static [&'static str],
    /// The option's value.
    #[doc(hidden)]
    pub takes: Takes,
    /// The help text. For a refused option, a hint about what to do instead.
    #[doc(hidden)]
    pub help: &'static str,
    /// Whether this is an option of the real tool that is recognised but fails as unsupported.
    #[doc(hidden)]
    pub refused: bool,
}

impl Opt {
    const fn new(short: &'static str, long: &'static str, takes: Takes, help: &'static str) -> Self {
        Self { short, long, aliases: &[], takes, help, refused: false }
    }

    /// An option without a value.
    pub const fn flag(short: &'static str, long: &'static str, help: &'static str) -> Self {
        Self::new(short, long, Takes::Nothing, help)
    }

    /// An option that needs a value.
    pub const fn value(
        short: &'static str,
        long: &'static str,
        value: &'static str,
        help: &'static str,
    ) -> Self {
        Self::new(short, long, Takes::Value(value), help)
    }

    /// An option that may have a value attached to its long form or its letter.
    pub const fn optional(
        short: &'static str,
        long: &'static str,
        value: &'static str,
        help: &'static str,
    ) -> Self {
        Self::new(short, long, Takes::OptionalValue(value), help)
    }

    /// An option of the real tool that fails here with a notice. `hint` may be `""`.
    #[doc(hidden)]
    pub const fn refused(short: &'static str, long: &'static str, hint: &'static str) -> Self {
        Self { refused: true, ..Self::new(short, long, Takes::OptionalValue(""), hint) }
    }

    /// Adds other long names.
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// The option's long name, or its letters if it has none.
    #[doc(hidden)]
    pub fn key(&self) -> &'static str {
        if self.long.is_empty() { self.short } else { self.long }
    }

    pub(crate) fn is(&self, name: &str) -> bool {
        self.long == name || self.short == name
    }

    pub(crate) fn long_names(&self) -> impl Iterator<Item = &'static str> + Clone {
        [self.long].into_iter().filter(|long| !long.is_empty()).chain(self.aliases.iter().copied())
    }

    /// How the option is written in help: `-n, --lines=NUM`.
    #[doc(hidden)]
    pub fn synopsis(&self) -> String {
        let shorts = self.short.chars().map(|letter| format!("-{letter}"));
        let longs = self
            .long_names()
            .map(|long| if long.starts_with('-') { long.into() } else { format!("--{long}") });
        let names = shorts.chain(longs).collect::<Vec<_>>().join(", ");
        let has_long = !self.long.is_empty() && !self.long.starts_with('-');
        match self.takes {
            Takes::Nothing | Takes::OptionalValue("") => names,
            Takes::Value(value) => format!("{names}{}{value}", if has_long { "=" } else { " " }),
            Takes::OptionalValue(value) => format!("{names}[{}{value}]", if has_long { "=" } else { "" }),
        }
    }
}

/// How a command's words are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parsing {
    /// As `getopt_long` does: options anywhere, long names shortened.
    Gnu,
    /// As `getopt_long` does, except that the first operand ends the options, as for `env` and `xargs`.
    OptionsFirst,
    /// Every word is an operand, for a command with its own grammar. The table only feeds help, where a
    /// long name that starts with a dash is shown as it is. `--help` or `--version` alone still works.
    Raw,
}

/// A command's name and options, for its parser, its `--help` and the catalogue.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Spec {
    /// The command's name.
    #[doc(hidden)]
    pub name: &'static str,
    /// What the command does, in a line.
    #[doc(hidden)]
    pub about: &'static str,
    /// The command's operands, as the usage line shows them.
    #[doc(hidden)]
    pub operands: &'static str,
    /// The command's options.
    #[doc(hidden)]
    pub options: &'static [Opt],
    /// More help, shown after the options.
    #[doc(hidden)]
    pub notes: &'static str,
    /// How the command's words are read.
    #[doc(hidden)]
    pub parsing: Parsing,
    pub(crate) version: Option<&'static str>,
    pub(crate) advice: Option<&'static str>,
    pub(crate) usage_status: u8,
    pub(crate) failure_status: u8,
    pub(crate) rewrite: Option<fn(&mut Vec<Vec<u8>>)>,
}

impl Spec {
    /// A command with no options, which fails with status 1.
    pub const fn new(name: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            operands: "",
            options: &[],
            notes: "",
            parsing: Parsing::Gnu,
            version: None,
            advice: None,
            usage_status: 1,
            failure_status: 1,
            rewrite: None,
        }
    }

    /// A copy of this spec with another name and description.
    #[doc(hidden)]
    pub const fn named(self, name: &'static str, about: &'static str) -> Self {
        Self { name, about, ..self }
    }

    /// Sets the operands of the usage line.
    pub const fn operands(self, operands: &'static str) -> Self {
        Self { operands, ..self }
    }

    /// Sets the options. `--help` and `--version` are there unless the table has its own.
    pub const fn options(self, options: &'static [Opt]) -> Self {
        Self { options, ..self }
    }

    /// Adds text to the end of the help.
    pub const fn notes(self, notes: &'static str) -> Self {
        Self { notes, ..self }
    }

    /// Sets how words are read.
    #[doc(hidden)]
    pub const fn parsing(self, parsing: Parsing) -> Self {
        Self { parsing, ..self }
    }

    /// Sets the first line of `--version`.
    pub const fn version(self, version: &'static str) -> Self {
        Self { version: Some(version), ..self }
    }

    /// Marks an embedder's command as not one of the coreutils: without a version, `--version` prints just its name.
    #[doc(hidden)]
    pub const fn foreign(self) -> Self {
        if self.version.is_some() { self } else { self.version(self.name) }
    }

    /// Sets the lines that follow a usage error, in place of `Try 'NAME --help' for more information.`
    #[doc(hidden)]
    pub const fn advice(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// Sets the status of a usage error, and of any other error.
    #[doc(hidden)]
    pub const fn statuses(self, usage: u8, failure: u8) -> Self {
        Self { usage_status: usage, failure_status: failure, ..self }
    }

    /// Sets a function that rewrites the arguments before parsing, for old forms such as `head -5` and `tar xf`.
    #[doc(hidden)]
    pub const fn rewrite(self, rewrite: fn(&mut Vec<Vec<u8>>)) -> Self {
        Self { rewrite: Some(rewrite), ..self }
    }

    /// The text of `--help`.
    #[doc(hidden)]
    pub fn help(&self) -> String {
        let options =
            if self.options.is_empty() || self.parsing == Parsing::Raw { "" } else { " [OPTION]..." };
        let usage = format!("Usage: {}{options} {}", self.name, self.operands);
        let mut help = format!("{}\n{}\n", usage.trim_end(), self.about);
        let (refused, offered): (Vec<&Opt>, _) = self.options.iter().partition(|option| option.refused);
        if !offered.is_empty() {
            help.push('\n');
        }
        for option in offered {
            let _ = writeln!(help, "  {:<27}  {}", option.synopsis(), option.help);
        }
        if !refused.is_empty() {
            let names: Vec<_> = refused.iter().map(|option| option.synopsis()).collect();
            let _ = writeln!(help, "\nNot supported: {}", names.join("; "));
        }
        if !self.notes.is_empty() {
            let _ = writeln!(help, "\n{}", self.notes.trim_end());
        }
        help
    }

    /// The option that `-letter` stands for.
    #[doc(hidden)]
    pub fn short_option(&self, letter: u8) -> Option<&'static Opt> {
        self.options.iter().find(|option| option.short.as_bytes().contains(&letter))
    }

    /// The text of `--version`.
    #[doc(hidden)]
    pub fn version_text(&self) -> String {
        match self.version {
            Some(version) => format!("{version}\n"),
            None => format!("{} (GNU coreutils) 9.1\nThis is hermitsh's implementation of it.\n", self.name),
        }
    }

    /// Parses `words` and calls `run`. For `--help` or `--version` it prints the text instead, and for a usage error it
    /// fails.
    #[doc(hidden)]
    pub fn dispatch<'a>(
        &'static self,
        p: &'a mut Process,
        words: Vec<Vec<u8>>,
        run: impl FnOnce(&'a mut Process, Args) -> BoxFuture<'a, Result<Status>>,
    ) -> BoxFuture<'a, Result<Status>> {
        // The coreutils, which are the commands without a version of their own, heed this variable.
        let in_order = self.version.is_none() && p.env().get("POSIXLY_CORRECT").is_some();
        match Parsed::from_words(self, words, in_order) {
            Ok(Parsed::Args(args)) => run(p, args),
            Ok(Parsed::Text(text)) => {
                Box::pin(async move { p.write(text.as_bytes()).await.map(|()| Status::SUCCESS) })
            }
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }
}
