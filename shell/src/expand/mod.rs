//! Word expansion: braces, tildes, parameters, arithmetic and commands, and then field splitting and file
//! names.
//!
//! The expander is async, since even `$((x))` can run a command, through a subscript in the value of `x`. As
//! a fast path, literals, plain variables and what `quick` accepts are expanded without making a future.

mod arithmetic;
mod assign;
mod fields;
mod operators;
mod parameter;
mod pathname;
mod prompt;
mod quick;
mod subscripts;
mod target;
mod transform;

pub use fields::{Fields, Ifs, Mode};
use hermitsh_engines::FastPath;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_kernel::{BoxFuture, Metering, Stop};
pub use subscripts::is_element;

use crate::shell::Shell;
use crate::state::{ArrayItem, Attributes, Flag, Flow, Run, stack_position};
use crate::syntax::ast::{Element, Expansion, Operator, Parameter, Part, Word};
use crate::syntax::{self, Alternative};

/// The quoting around a part of a word, which decides whether its result is split and matched against file
/// names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    Unquoted,
    /// Within the word of an unquoted `${x-word}`, where even literal text is split.
    Operand,
    Double,
}

impl Shell {
    /// The separators that IFS holds now.
    pub fn ifs(&self) -> Ifs {
        let value = self.setting("IFS");
        self.meter().is_due(value.map_or(0, <[u8]>::len) / 16);
        Ifs::new(value)
    }

    /// Whether characters are bytes, as under `LC_ALL=C`.
    pub fn in_c_locale(&self) -> bool {
        let named = |name| self.setting(name).filter(|value| !value.is_empty());
        let locale = named("LC_ALL").or_else(|| named("LC_CTYPE")).or_else(|| named("LANG"));
        locale.is_none_or(|locale| matches!(locale, b"C" | b"POSIX"))
    }

    /// Adds the result of an expansion to the fields. It is split on IFS unless it is quoted.
    #[inline]
    fn emit(&self, text: &[u8], quoting: Quoting, fields: &mut Fields) -> Result<(), Stop> {
        match (quoting, fields.mode) {
            (Quoting::Double, _) => fields.push_quoted(text, self.meter()),
            (_, Mode::Split) => {
                fields.ifs.get_or_insert_with(|| self.ifs());
                fields.push_split(text, self.meter())
            }
            _ => fields.push_literal(text, self.meter()),
        }
    }

    /// The value of `$name` or `$1`, if it is set and involves no subscript, nameref or dynamic variable.
    #[inline]
    fn plain_value(&self, expansion: &Expansion) -> Option<&[u8]> {
        if expansion.indirect || expansion.subscript.is_some() {
            return None;
        }
        match &expansion.parameter {
            Parameter::Named(name) => {
                self.state.vars.get(name).filter(|var| !var.is(Attributes::NAMEREF))?.text()
            }
            Parameter::Positional(number) => {
                self.state.parameters.get(number.checked_sub(1)?).map(Vec::as_slice)
            }
            _ => None,
        }
    }

    /// The text of a part, if it can be borrowed as it is: a literal, or a variable without an operator.
    #[inline]
    fn plain_text<'a>(&'a self, part: &'a Part) -> Option<&'a [u8]> {
        match part {
            Part::Literal(text) | Part::Quoted(text) => Some(text),
            Part::Parameter(expansion)
                if matches!(expansion.operator, Operator::Value) && FastPath::ShellWords.is_on() =>
            {
                self.plain_value(expansion)
            }
            _ => None,
        }
    }

    /// Expands the leading parts that need no future, and returns the remaining parts.
    #[inline]
    fn expand_plain<'p>(
        &self,
        parts: &'p [Part],
        quoting: Quoting,
        fields: &mut Fields,
    ) -> Result<&'p [Part], Stop> {
        for (index, part) in parts.iter().enumerate() {
            match (part, self.plain_text(part)) {
                (Part::Literal(text), _) if quoting == Quoting::Unquoted => {
                    fields.push_literal(text, self.meter())?
                }
                (Part::Quoted(text), _) => {
                    fields.push_quoted(text, self.meter())?;
                    if quoting != Quoting::Double {
                        fields.start();
                    }
                }
                (Part::DoubleQuoted(inner), _)
                    if inner.iter().all(|part| self.plain_text(part).is_some())
                        && FastPath::ShellWords.is_on() =>
                {
                    for text in inner.iter().filter_map(|part| self.plain_text(part)) {
                        fields.push_quoted(text, self.meter())?;
                    }
                    fields.start();
                }
                (_, Some(text)) => self.emit(text, quoting, fields)?,
                (Part::Arithmetic(expression), _)
                    if FastPath::ShellWords.is_on()
                        && let Some(value) = self.quick_number(expression) =>
                {
                    self.emit(itoa::Buffer::new().format(value).as_bytes(), quoting, fields)?
                }
                _ => return Ok(&parts[index..]),
            }
        }
        Ok(&[])
    }

    /// Expands parts of a word into `fields`, and leaves the last field open.
    #[inline]
    pub async fn expand_parts(&mut self, parts: &[Part], quoting: Quoting, fields: &mut Fields) -> Run<()> {
        match self.expand_plain(parts, quoting, fields)? {
            [] => Ok(()),
            rest => self.expand_rest(rest, quoting, fields).await,
        }
    }

    /// The general path of [`Self::expand_parts`]. The future is boxed because expansion is recursive.
    fn expand_rest<'a>(
        &'a mut self,
        mut parts: &'a [Part],
        quoting: Quoting,
        fields: &'a mut Fields,
    ) -> BoxFuture<'a, Run<()>> {
        Box::pin(async move {
            self.meter().descend()?;
            while let [part, rest @ ..] = parts {
                self.meter().spend(1)?;
                match part {
                    Part::Literal(_) | Part::Quoted(_) => {
                        self.expand_plain(&parts[..1], quoting, fields)?;
                    }
                    Part::DoubleQuoted(inner) => {
                        let outer = std::mem::take(&mut fields.saw_empty_list);
                        self.expand_parts(inner, Quoting::Double, fields).await?;
                        if !std::mem::replace(&mut fields.saw_empty_list, outer) {
                            fields.start();
                        }
                    }
                    Part::Tilde(prefix) => match self.tilde(prefix) {
                        Some(dir) => {
                            fields.push_quoted(&dir, self.meter())?;
                            fields.start();
                        }
                        None => fields.push_literal(&[b"~", &prefix[..]].concat(), self.meter())?,
                    },
                    Part::Parameter(expansion) => {
                        Box::pin(self.expand_parameter(expansion, quoting, fields)).await?
                    }
                    Part::Arithmetic(expression) => {
                        let builtin = std::mem::take(&mut self.builtin);
                        let value = self.arithmetic(expression).await;
                        self.builtin = builtin;
                        let value = value.map_err(|flow| self.fatal_in_posix(flow))?;
                        self.emit(itoa::Buffer::new().format(value).as_bytes(), quoting, fields)?;
                    }
                    Part::Command(_) | Part::Backquoted(_) => {
                        let output = Box::pin(self.command_output(part)).await?;
                        self.emit(&output, quoting, fields)?;
                    }
                    Part::Process(direction, list) => {
                        let path = Box::pin(self.process_substitution(*direction, list)).await?;
                        fields.push_quoted(path.as_bytes(), self.meter())?;
                    }
                    Part::BadSubstitution(text) => return self.bad_substitution(text),
                    Part::Unparsable(error) => {
                        return self.parsed(Err(syntax::Error::Syntax((**error).clone())));
                    }
                }
                parts = self.expand_plain(rest, quoting, fields)?;
            }
            Ok(())
        })
    }

    /// Turns an abort into a fatal error in POSIX mode, where an error in an expansion ends the shell.
    pub fn fatal_in_posix(&self, flow: Flow) -> Flow {
        if flow == Flow::Abort && self.is_strict() { Flow::Fatal } else { flow }
    }

    /// Reports a malformed `${…}`, and abandons the command.
    fn bad_substitution<T>(&mut self, text: &[u8]) -> Run<T> {
        self.complain(&[text, b": bad substitution"]);
        Err(self.fatal_in_posix(self.expansion_failure()))
    }

    /// The directory that `~prefix` stands for, or `None` if the text is to stay as it is.
    fn tilde(&self, prefix: &[u8]) -> Option<Vec<u8>> {
        let fixed: &[u8] = match prefix {
            b"" => self.setting("HOME").unwrap_or(b"/home/user"),
            b"+" => self.setting("PWD")?,
            b"-" => self.setting("OLDPWD")?,
            b"user" => b"/home/user",
            b"root" => b"/root",
            _ => {
                let mut stack = self.directory_stack();
                return Some(stack.swap_remove(stack_position(prefix, stack.len())??));
            }
        };
        Some(fixed.to_vec())
    }

    /// Expands a word to one string, without splitting or file names, as for the value of an assignment.
    #[inline]
    pub async fn expand_string(&mut self, word: &Word) -> Run<Vec<u8>> {
        let mut fields = Fields::new(Mode::Join);
        self.expand_parts(&word.parts, Quoting::Unquoted, &mut fields).await?;
        Ok(fields.text)
    }

    /// Expands the body of a heredoc, or other text that is treated as if it were in double quotes.
    pub async fn expand_text(&mut self, word: &Word) -> Run<Vec<u8>> {
        let mut fields = Fields::new(Mode::Join);
        fields.ifs = Some(Ifs::new(Some(b" ")));
        self.expand_parts(&word.parts, Quoting::Double, &mut fields).await?;
        Ok(fields.text)
    }

    /// Expands a word to one string, and records which bytes were quoted, so that it can be used as a
    /// pattern.
    #[inline]
    pub async fn expand_marked(&mut self, word: &Word) -> Run<Fields> {
        let mut fields = Fields::new(Mode::Pattern);
        self.expand_parts(&word.parts, Quoting::Unquoted, &mut fields).await?;
        Ok(fields)
    }

    /// Expands a word to a glob, in which the characters that were quoted are escaped.
    pub async fn expand_pattern(&mut self, word: &Word) -> Run<Vec<u8>> {
        match &word.parts[..] {
            [Part::Literal(text)] if FastPath::ShellWords.is_on() => Ok(text.to_vec()),
            _ => Ok(self.expand_marked(word).await?.escaped(glob::escape)),
        }
    }

    /// The options for a glob that is matched against text. `matching` says that `nocasematch` applies, as it
    /// does in `case`, `[[ … ]]` and `${x/a/b}`.
    pub fn pattern_options(&self, pattern: &[u8], matching: bool) -> glob::Options {
        let nocase = matching && self.has(Flag::NoCaseMatch);
        // The locale matters only to `?`, brackets and case folding, so other patterns skip looking it up.
        let bytes = (nocase || pattern.iter().any(|byte| b"?[".contains(byte))) && self.in_c_locale();
        glob::Options { extglob: self.has(Flag::ExtGlob), nocase, bytes, ..Default::default() }
    }

    /// Compiles a glob that is matched against text. `matching` says that `nocasematch` applies.
    pub fn glob(&self, pattern: &[u8], matching: bool) -> Result<Glob, Stop> {
        Glob::new(pattern, self.pattern_options(pattern, matching), self.meter())
    }

    /// Expands a word as an argument of a command, and adds the resulting fields to `fields.done`.
    #[inline]
    pub async fn expand_word(&mut self, word: &Word, fields: &mut Fields) -> Run<()> {
        if word.plain && FastPath::ShellWords.is_on() {
            return Ok(fields.push_field(word.raw.to_vec(), self.meter())?);
        } else if word.braces && self.has(Flag::BraceExpand) {
            return Box::pin(self.expand_alternatives(word, fields)).await;
        }
        self.expand_unbraced(word, fields).await
    }

    /// Expands an argument whose braces, if it had any, have already been expanded.
    #[inline]
    async fn expand_unbraced(&mut self, word: &Word, fields: &mut Fields) -> Run<()> {
        fields.ifs = None;
        self.expand_parts(&word.parts, Quoting::Unquoted, fields).await?;
        fields.end_word(self.meter())?;
        if fields.patterns.is_empty() { Ok(()) } else { Box::pin(self.expand_pathnames(fields)).await }
    }

    /// The words that brace expansion makes of a word.
    pub fn alternatives(&mut self, word: &Word) -> Run<Vec<Alternative>> {
        let alternatives = syntax::expand_braces(word, self.syntax_options(), self.meter());
        self.parsed(alternatives)
    }

    async fn expand_alternatives(&mut self, word: &Word, fields: &mut Fields) -> Run<()> {
        for alternative in self.alternatives(word)? {
            self.meter().tick(1).await;
            match alternative {
                Alternative::Plain(text) => fields.push_field(text.into(), self.meter())?,
                Alternative::Word(word) => self.expand_unbraced(&word, fields).await?,
            }
        }
        Ok(())
    }

    /// Expands a list of words as arguments. The results are in the `done` of the returned fields.
    pub async fn expand_words(&mut self, words: &[Word]) -> Run<Fields> {
        let mut fields = Fields::new(Mode::Split);
        for word in words {
            self.expand_word(word, &mut fields).await?;
        }
        Ok(fields)
    }

    /// Expands the elements of an array literal. With `assoc`, each element gives exactly one item.
    pub async fn expand_array(&mut self, elements: &[Element], assoc: bool) -> Run<Vec<ArrayItem>> {
        let mut items = Vec::new();
        let mut fields = Fields::new(Mode::Split);
        for element in elements {
            match element {
                Element::Plain(word) if assoc => {
                    items.push(ArrayItem::plain(self.expand_string(word).await?))
                }
                Element::Keyed(keyed) if assoc || !(keyed.whole.braces && self.has(Flag::BraceExpand)) => {
                    let key = Some(self.expand_string(&keyed.key.word).await?);
                    let _key = self.meter().charge_if_large(key.as_ref().map_or(0, Vec::len))?;
                    items.push(ArrayItem {
                        key,
                        append: keyed.append,
                        value: self.expand_string(&keyed.value).await?,
                    });
                }
                _ => {
                    let word = match element {
                        Element::Plain(word) => word,
                        Element::Keyed(keyed) => &keyed.whole,
                    };
                    self.expand_word(word, &mut fields).await?;
                    items.extend(fields.done.drain(..).map(ArrayItem::plain));
                    continue;
                }
            }
            fields.reserve(items.last().map_or(0, ArrayItem::bytes), self.meter())?;
        }
        Ok(items)
    }
}
