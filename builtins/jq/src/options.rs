//! jq's command line, which has options of two values and operands that change meaning along the way.

use bstr::ByteSlice;
use hermitsh_kernel::{Error, Opt, Parsing, Result, Spec};

use super::json::{Style, Syntax};

pub const SPEC: Spec = Spec::new("jq", "process JSON with a filter, as jq 1.8 does")
    .operands("[OPTION]... FILTER [FILE]...")
    .parsing(Parsing::Raw)
    .version("jq-1.8.2")
    .statuses(2, 2)
    .advice("Use jq --help for help with command-line options,\nor see the jq manpage, or online docs at https://jqlang.org\n")
    .options(&[
        Opt::flag("n", "null-input", "run the filter once, on null"),
        Opt::flag("R", "raw-input", "read each line as a string"),
        Opt::flag("s", "slurp", "read all the inputs into one array, or with -R one string"),
        Opt::flag("c", "compact-output", "write each result on one line"),
        Opt::flag("r", "raw-output", "write strings without quotes or escapes"),
        Opt::flag("", "raw-output0", "like -r, with NUL after each result"),
        Opt::flag("j", "join-output", "like -r, with nothing after each result"),
        Opt::flag("a", "ascii-output", "escape every character outside ASCII"),
        Opt::flag("S", "sort-keys", "write the keys of objects in order"),
        Opt::flag("C", "color-output", "colour the output, as JQ_COLORS says if it is set"),
        Opt::flag("M", "monochrome-output", "do not colour the output"),
        Opt::flag("", "tab", "indent with tabs"),
        Opt::value("", "indent", "N", "indent with N spaces, at most 7"),
        Opt::flag("", "unbuffered", "write each result before reading more"),
        Opt::flag("", "stream", "read the input as [path, leaf] events"),
        Opt::flag("", "stream-errors", "like --stream, with a parse error as a last event"),
        Opt::flag("", "seq", "read and write application/json-seq"),
        Opt::flag("f", "from-file", "take FILTER as the name of a file that holds it"),
        Opt::value("L", "library-path", "DIR", "look for modules in DIR"),
        Opt::value("", "arg", "NAME VALUE", "set $NAME to a string"),
        Opt::value("", "argjson", "NAME JSON", "set $NAME to a JSON value"),
        Opt::value("", "slurpfile", "NAME FILE", "set $NAME to an array of the JSON values in FILE"),
        Opt::value("", "rawfile", "NAME FILE", "set $NAME to the text of FILE"),
        Opt::flag("", "args", "take later operands as strings for $ARGS.positional"),
        Opt::flag("", "jsonargs", "take later operands as JSON values for $ARGS.positional"),
        Opt::flag("e", "exit-status", "fail with 1 if the last result is false or null, and 4 if there is none"),
        Opt::flag("b", "binary", "write no carriage returns, which is always so"),
        Opt::flag("V", "version", "show the version"),
        Opt::flag("h", "help", "show this help"),
        Opt::refused("", "build-configuration", ""),
        Opt::refused("", "run-tests", ""),
        Opt::refused("", "debug-trace", ""),
        Opt::refused("", "debug-dump-disasm", ""),
    ]);

/// Where the value of a variable or a positional argument comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Text,
    Json,
    RawFile,
    JsonFile,
}

pub struct Argument {
    /// Positional arguments have none.
    pub name: Option<Vec<u8>>,
    pub origin: Origin,
    pub word: Vec<u8>,
}

#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub raw: bool,
    pub slurp: bool,
    pub syntax: Syntax,
}

#[derive(Default)]
pub struct Writing {
    pub style: Style,
    pub raw: bool,
    pub join: bool,
    pub nul: bool,
    pub records: bool,
    pub unbuffered: bool,
}

#[derive(Default)]
pub struct Options {
    /// The text to print in place of doing anything.
    pub answer: Option<String>,
    pub filter: Option<Vec<u8>>,
    pub filter_is_file: bool,
    pub files: Vec<Vec<u8>>,
    pub arguments: Vec<Argument>,
    pub library_path: Vec<Vec<u8>>,
    pub null_input: bool,
    pub exit_status: bool,
    pub color: bool,
    pub reading: Reading,
    pub writing: Writing,
    monochrome: bool,
    /// What operands after the filter are, if not files.
    positional: Option<Origin>,
}

impl Options {
    pub fn parse(words: Vec<Vec<u8>>) -> Result<Self> {
        let mut options = Self::default();
        options.writing.style.indent = Some(b"  ".to_vec());
        let mut words = words.into_iter();
        while let Some(word) = words.next().filter(|_| options.answer.is_none()) {
            match &word[..] {
                b"--" => words.by_ref().for_each(|word| options.operand(word)),
                [b'-', b'-', long @ ..] => {
                    let option = SPEC.options.iter().find(|option| option.long.as_bytes() == long);
                    options.apply(option.ok_or_else(|| unknown(&word))?, &mut words)?;
                }
                [b'-', letters @ ..] if letters.first().is_some_and(u8::is_ascii_alphabetic) => {
                    options.cluster(letters, &mut words)?;
                }
                _ => options.operand(word),
            }
        }
        options.color &= !options.monochrome;
        Ok(options)
    }

    fn operand(&mut self, word: Vec<u8>) {
        match self.positional {
            _ if self.filter.is_none() => self.filter = Some(word),
            Some(origin) => self.arguments.push(Argument { name: None, origin, word }),
            None => self.files.push(word),
        }
    }

    fn cluster(&mut self, mut letters: &[u8], words: &mut impl Iterator<Item = Vec<u8>>) -> Result<()> {
        while let [letter, rest @ ..] = letters {
            if *letter == b'L' && !rest.is_empty() {
                self.library_path.push(rest.to_vec());
                break;
            }
            let option = SPEC.options.iter().find(|option| option.short.as_bytes() == [*letter]);
            self.apply(option.ok_or_else(|| unknown(&[b'-', *letter]))?, words)?;
            letters = rest;
        }
        Ok(())
    }

    fn apply(&mut self, option: &Opt, words: &mut impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let (reading, writing) = (&mut self.reading, &mut self.writing);
        match option.long {
            "null-input" => self.null_input = true,
            "raw-input" => reading.raw = true,
            "slurp" => reading.slurp = true,
            "compact-output" => writing.style.indent = None,
            "raw-output" => writing.raw = true,
            "raw-output0" => (writing.raw, writing.join, writing.nul) = (true, true, true),
            "join-output" => (writing.raw, writing.join) = (true, true),
            "ascii-output" => writing.style.ascii = true,
            "sort-keys" => writing.style.sort_keys = true,
            "color-output" => self.color = true,
            "monochrome-output" => self.monochrome = true,
            "tab" => writing.style.indent = Some(b"\t".to_vec()),
            "indent" => writing.style.indent = Some(indent(words.next())?),
            "unbuffered" => writing.unbuffered = true,
            "stream" => reading.syntax.events = true,
            "stream-errors" => (reading.syntax.events, reading.syntax.error_events) = (true, true),
            "seq" => (reading.syntax.records, writing.records) = (true, true),
            "from-file" => self.filter_is_file = true,
            "library-path" => {
                let missing =
                    || Error::usage("-L takes a parameter: (e.g. -L /search/path or -L/search/path)");
                self.library_path.push(words.next().ok_or_else(missing)?);
            }
            "arg" => self.variable("arg", "value", Origin::Text, words)?,
            "argjson" => self.variable("argjson", "text", Origin::Json, words)?,
            "slurpfile" => self.variable("slurpfile", "filename", Origin::JsonFile, words)?,
            "rawfile" => self.variable("rawfile", "filename", Origin::RawFile, words)?,
            "args" => self.positional = Some(Origin::Text),
            "jsonargs" => self.positional = Some(Origin::Json),
            "exit-status" => self.exit_status = true,
            "binary" => {}
            "version" => self.answer = Some(SPEC.version_text()),
            "help" => self.answer = Some(SPEC.help()),
            refused => return Err(Error::unsupported(format_args!("option '--{refused}'"))),
        }
        Ok(())
    }

    fn variable(
        &mut self,
        option: &str,
        what: &str,
        origin: Origin,
        words: &mut impl Iterator<Item = Vec<u8>>,
    ) -> Result<()> {
        let (name @ Some(_), Some(word)) = (words.next(), words.next()) else {
            return Err(Error::usage(format!(
                "--{option} takes two parameters (e.g. --{option} varname {what})"
            )));
        };
        self.arguments.push(Argument { name, origin, word });
        Ok(())
    }
}

fn unknown(option: &[u8]) -> Error {
    Error::usage(format!("Unknown option {}", option.as_bstr()))
}

fn indent(word: Option<Vec<u8>>) -> Result<Vec<u8>> {
    match word.ok_or_else(|| Error::usage("--indent takes one parameter"))?.to_str_lossy().parse::<i8>() {
        Ok(-1) => Ok(b"\t".to_vec()),
        Ok(width @ 0..=7) => Ok(vec![b' '; width as usize]),
        _ => Err(Error::usage("--indent takes a number between -1 and 7")),
    }
}
