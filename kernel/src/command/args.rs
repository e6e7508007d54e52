//! Parses a command's arguments by its option table, with `getopt_long`'s rules and error messages.

use std::fmt::Display;
use std::str::FromStr;

use bstr::ByteSlice;

use crate::error::Cause;
use crate::{Error, Opt, Parsing, Process, Result, Spec, Takes, nearest};

const HELP: Opt = Opt::flag("", "help", "");
const VERSION: Opt = Opt::flag("", "version", "");

/// One use of an option.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Given {
    /// The option's long name, or its letters if it has none.
    pub key: &'static str,
    /// The option's value, if it was given one.
    pub value: Option<Vec<u8>>,
    /// How many operands came before it.
    pub position: usize,
    /// Whether the option was written as a long name.
    #[doc(hidden)]
    pub is_long: bool,
}

impl Given {
    /// The option's value, or an empty slice if it has none.
    pub fn bytes(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }
}

/// A command's options and operands.
#[derive(Clone, Debug)]
pub struct Args {
    spec: &'static Spec,
    /// The options in the order given, for those that override each other.
    #[doc(hidden)]
    pub options: Vec<Given>,
    /// The operands.
    pub operands: Vec<Vec<u8>>,
}

impl Args {
    /// The option table that these arguments were parsed by.
    #[doc(hidden)]
    pub fn spec(&self) -> &'static Spec {
        self.spec
    }

    fn uses(&self, name: &str) -> impl DoubleEndedIterator<Item = &Given> + use<'_> {
        let find = || self.spec.options.iter().find(|option| option.is(name)).map(Opt::key);
        debug_assert!(find().is_some(), "{} has no option {name}", self.spec.name);
        let key = if self.options.is_empty() { None } else { find() };
        self.options.iter().filter(move |given| Some(given.key) == key)
    }

    /// Whether an option was given. `name` is its long name or its letter.
    pub fn has(&self, name: &str) -> bool {
        self.uses(name).next().is_some()
    }

    /// How many times an option was given. `name` is its long name or its letter.
    pub fn count(&self, name: &str) -> usize {
        self.uses(name).count()
    }

    /// The value that an option was last given. `name` is its long name or its letter.
    pub fn value(&self, name: &str) -> Option<&[u8]> {
        self.uses(name).next_back()?.value.as_deref()
    }

    /// Every value that an option was given, in order. `name` is its long name or its letter.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &[u8]> + use<'_> {
        self.uses(name).filter_map(|given| given.value.as_deref())
    }

    /// An option's last value, parsed as a number. `what` names it in the error: `invalid WHAT: ‘x’`.
    #[doc(hidden)]
    pub fn number<T: FromStr>(&self, name: &str, what: &str) -> Result<Option<T>> {
        let parse = |value: &[u8]| {
            let number = value.to_str().ok().and_then(|text| text.parse().ok());
            number.ok_or_else(|| {
                Error::new(format!("invalid {what}: {}", hermitsh_engines::quote::curly(value)))
            })
        };
        self.value(name).map(parse).transpose()
    }

    /// Which of these keys was given last.
    #[doc(hidden)]
    pub fn last_of(&self, keys: &[&str]) -> Option<&'static str> {
        self.options.iter().rev().map(|given| given.key).find(|key| keys.contains(key))
    }

    /// Puts the options in a variable such as `TAR_OPTIONS` before those of the command line, and gives their number.
    #[doc(hidden)]
    pub fn take_defaults(&mut self, p: &Process, name: &str) -> Result<usize> {
        let Some(text) = p.env().get(name) else { return Ok(0) };
        let refusal = |what| Error::unsupported(format_args!("{what} in {name}"));
        if text.find_byteset(b"'\"\\").is_some() {
            return Err(refusal("quoting").with_hint("give the options as arguments"));
        }
        // An old-style first word, as in `tar xf`, belongs to the command line alone.
        let words = text.fields_with(|c| c.is_ascii_whitespace()).map(<[u8]>::to_vec).collect::<Vec<_>>();
        if words.first().is_some_and(|first| !first.starts_with(b"-")) {
            return Err(refusal("an operand"));
        }
        match Parsed::from_words(self.spec, words, false)? {
            Parsed::Args(defaults) if defaults.operands.is_empty() => {
                let count = defaults.options.len();
                self.options.splice(..0, defaults.options);
                Ok(count)
            }
            Parsed::Args(_) => Err(refusal("an operand")),
            Parsed::Text(_) => Err(refusal("--help or --version")),
        }
    }

    /// The operands, or `-` if there are none.
    #[doc(hidden)]
    pub fn operands_or_stdin(&self) -> Vec<&[u8]> {
        if self.operands.is_empty() { vec![b"-"] } else { self.operands.iter().map(Vec::as_slice).collect() }
    }
}

pub(crate) enum Parsed {
    Args(Args),
    /// The answer to `--help` or `--version`.
    Text(String),
}

impl Parsed {
    /// Parses a command's arguments. With `in_order`, the first operand ends the options, whatever `spec` says.
    pub fn from_words(spec: &'static Spec, mut words: Vec<Vec<u8>>, in_order: bool) -> Result<Self> {
        if let Some(rewrite) = spec.rewrite {
            rewrite(&mut words);
        }
        let mut args = Args { spec, options: Vec::new(), operands: Vec::new() };
        if spec.parsing == Parsing::Raw {
            return Ok(match &words[..] {
                [only] if only == b"--help" => Self::Text(spec.help()),
                [only] if only == b"--version" => Self::Text(spec.version_text()),
                _ => Self::Args(Args { operands: words, ..args }),
            });
        }
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            match &word[..] {
                b"--" => break,
                [b'-', b'-', long @ ..] => {
                    args.read_long(long, &mut words)?;
                    match args.options.last().map(|given| given.key) {
                        Some(key) if spec.options.iter().any(|option| option.long == key) => {}
                        Some("help") => return Ok(Self::Text(spec.help())),
                        Some("version") => return Ok(Self::Text(spec.version_text())),
                        _ => {}
                    }
                }
                [b'-', letters @ ..] if !letters.is_empty() => args.read_cluster(letters, &mut words)?,
                _ => {
                    args.operands.push(word);
                    if in_order || spec.parsing == Parsing::OptionsFirst {
                        break;
                    }
                }
            }
        }
        args.operands.extend(words);
        Ok(Self::Args(args))
    }
}

impl Args {
    /// Records a use of an option, or fails if the option is refused. `written` is the dashes and name as typed.
    fn push(&mut self, option: &Opt, written: (&str, impl Display), value: Option<Vec<u8>>) -> Result<()> {
        if option.refused {
            let error = Error::unsupported(format_args!("option '{}{}'", written.0, written.1));
            return Err(if option.help.is_empty() { error } else { error.with_hint(option.help) });
        }
        self.options.push(Given {
            key: option.key(),
            value,
            position: self.operands.len(),
            is_long: written.0 == "--",
        });
        Ok(())
    }

    fn unknown(&self, message: String, near: Option<&str>) -> Error {
        let list = format!("`{} --help` lists the options", self.spec.name);
        let hint = near.map_or(list.clone(), |near| format!("the nearest is --{near}; {list}"));
        Error::of(Cause::UnknownOption { hint: Some(hint) }, message.into_bytes())
    }

    fn read_cluster(&mut self, mut letters: &[u8], rest: &mut impl Iterator<Item = Vec<u8>>) -> Result<()> {
        while let [letter, tail @ ..] = letters {
            let shown = letter.escape_ascii();
            let option = self.spec.short_option(*letter);
            let option = option.ok_or_else(|| self.unknown(format!("invalid option -- '{shown}'"), None))?;
            let value = match option.takes {
                Takes::Nothing => None,
                _ if !tail.is_empty() => Some(tail.to_vec()),
                Takes::OptionalValue(_) => None,
                Takes::Value(_) => Some(
                    rest.next()
                        .ok_or_else(|| Error::usage(format!("option requires an argument -- '{shown}'")))?,
                ),
            };
            letters = if value.is_some() { &[] } else { tail };
            self.push(option, ("-", shown), value)?;
        }
        Ok(())
    }

    fn read_long(&mut self, word: &[u8], rest: &mut impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let (name, attached) =
            word.split_once_str("=").map_or((word, None), |(name, value)| (name, Some(value)));
        let all = self.spec.options.iter().chain(&[HELP, VERSION]);
        let names = all.flat_map(|option| option.long_names().map(move |long| (long, option)));
        let candidates: Vec<_> =
            names.clone().filter(|(long, _)| long.as_bytes().starts_with(name)).collect();
        let exact = candidates.iter().find(|(long, _)| long.len() == name.len());
        let &(long, option) = match (exact, &candidates[..]) {
            (Some(exact), _) => exact,
            (None, []) => {
                let offered = names.filter(|(_, option)| !option.refused).map(|(long, _)| long);
                let message = format!("unrecognized option '--{}'", word.as_bstr());
                return Err(self.unknown(message, nearest(&name.to_str_lossy(), offered)));
            }
            (None, [first, others @ ..]) if others.iter().all(|other| other.1.key() == first.1.key()) => {
                first
            }
            (None, _) => {
                let list: String = candidates.iter().map(|(long, _)| format!(" '--{long}'")).collect();
                return Err(Error::usage(format!(
                    "option '--{}' is ambiguous; possibilities:{list}",
                    word.as_bstr()
                )));
            }
        };
        let value = match (option.takes, attached) {
            (Takes::Nothing, Some(_)) => {
                return Err(Error::usage(format!("option '--{long}' doesn't allow an argument")));
            }
            (Takes::Value(_), None) => Some(
                rest.next().ok_or_else(|| Error::usage(format!("option '--{long}' requires an argument")))?,
            ),
            _ => attached.map(<[u8]>::to_vec),
        };
        self.push(option, ("--", long), value)
    }
}
