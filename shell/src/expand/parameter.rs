//! `${…}`: finding the parameter's value, the operators that test whether it is set, and turning lists into
//! fields.

use std::sync::Arc;

use hermitsh_engines::FastPath;
use hermitsh_kernel::Metering;

use super::{Fields, Mode, Quoting};
use crate::shell::{Origin, Shell};
use crate::state::{Attributes, Flag, Flow, Run, Subscript, Target, Value, Var};
use crate::syntax;
use crate::syntax::ast::{self, DefaultAction, Expansion, Operator, Parameter, Transform, Word};

/// The value of a parameter, or the result of an operator on it.
pub enum Expanded {
    Unset,
    One(Vec<u8>),
    /// A list, as from `$@` or `${a[@]}`, or with `star` from `$*` or `${a[*]}`.
    Many {
        items: Vec<Vec<u8>>,
        star: bool,
    },
}

/// The parameter that an expansion refers to, once subscripts and indirection have been resolved.
pub enum Subject<'a> {
    /// A variable or a part of it, with the variable if it exists.
    Variable(Target<'a>, Option<Arc<Var>>),
    /// `$@`, or `$*` if `star`.
    Arguments { star: bool },
    /// A positional or special parameter: its name, and its value if it is set.
    Special(String, Option<Vec<u8>>),
}

fn number(value: impl ToString) -> Vec<u8> {
    value.to_string().into_bytes()
}

impl Subject<'_> {
    /// `Some(true)` for `$*` or `${a[*]}`, `Some(false)` for `$@` or `${a[@]}`, and `None` for a single
    /// value.
    pub fn list(&self) -> Option<bool> {
        match self {
            Self::Variable(target, _) => target.all(),
            Self::Arguments { star } => Some(*star),
            Self::Special(..) => None,
        }
    }

    /// The variable's whole value, for `${a[@]}` or `${a[*]}`.
    pub fn array(&self) -> Option<&Value> {
        match self {
            Self::Variable(target, Some(var)) if target.all().is_some() => var.value(),
            _ => None,
        }
    }

    /// The subject's text, unless it is unset or a list.
    pub fn scalar(&self) -> Option<&[u8]> {
        match self {
            Self::Variable(target, var) => target.read(var.as_ref()?),
            Self::Special(_, value) => value.as_deref(),
            Self::Arguments { .. } => None,
        }
    }

    fn shown(&self) -> Vec<u8> {
        match self {
            Self::Variable(target, _) => target.shown(),
            Self::Arguments { star } => vec![if *star { b'*' } else { b'@' }],
            Self::Special(name, _) => name.clone().into_bytes(),
        }
    }
}

/// The parameter as the script wrote it, which is how error messages name it.
fn written(expansion: &Expansion, subject: &Subject) -> Vec<u8> {
    let bang: &[u8] = if expansion.indirect { b"!" } else { b"" };
    match (&expansion.parameter, &expansion.subscript) {
        (Parameter::Named(name), None | Some(ast::Subscript::At | ast::Subscript::Star)) => {
            [bang, name].concat()
        }
        (Parameter::Named(name), Some(ast::Subscript::Index(index))) => {
            [bang, name, b"[", &index.word.raw, b"]"].concat()
        }
        _ if !expansion.braced => [b"$", &subject.shown()[..]].concat(),
        (Parameter::Positional(number), _) => [bang, number.to_string().as_bytes()].concat(),
        _ => subject.shown(),
    }
}

impl Shell {
    /// Reports an unset variable under `set -u`, which is a fatal error.
    pub(super) fn unbound<T>(&mut self, name: &[u8]) -> Run<T> {
        self.complain(&[name, b": unbound variable"]);
        Err(Flow::Fatal)
    }

    /// Looks up a parameter, following namerefs and evaluating the subscript.
    async fn subject<'a>(
        &mut self,
        parameter: &'a Parameter,
        subscript: Option<&ast::Subscript>,
    ) -> Run<Subject<'a>> {
        let special = |name: &str, value| Subject::Special(name.to_owned(), value);
        Ok(match parameter {
            Parameter::Named(name) => {
                let index = match subscript {
                    Some(ast::Subscript::Index(index)) => Some(Subscript::Word(index)),
                    _ => None,
                };
                let is_plain = index.is_none()
                    && FastPath::ShellWords.is_on()
                    && !self.state.vars.get(name).is_some_and(|var| var.is(Attributes::NAMEREF));
                let target =
                    if is_plain { Some(Target::whole(name)) } else { self.target(name, index).await? };
                let mut var = target.as_ref().and_then(|target| self.var_of(target));
                let mut target = target.unwrap_or_else(|| Target::whole(name));
                if let Some(all @ (ast::Subscript::At | ast::Subscript::Star)) = subscript {
                    var = var.filter(|_| target.is_whole());
                    target.select_all(matches!(all, ast::Subscript::Star));
                } else if target.is_bad() {
                    self.complain_or_exit(&[&target.name, b": bad array subscript"])?;
                }
                Subject::Variable(target, var)
            }
            Parameter::At => Subject::Arguments { star: false },
            Parameter::Star => Subject::Arguments { star: true },
            Parameter::Positional(0) => special("0", Some(self.state.zero.to_vec())),
            Parameter::Positional(at) => {
                Subject::Special(at.to_string(), self.state.parameters.get(at - 1).cloned())
            }
            Parameter::Count => special("#", Some(number(self.state.parameters.len()))),
            Parameter::Status => special("?", Some(number(self.state.status.0))),
            Parameter::ShellPid => special("$", Some(number(self.state.shell_pid))),
            Parameter::LastJob => special("!", self.state.last_job.map(number)),
            Parameter::Flags => {
                let origin = [(Origin::String, b'c'), (Origin::Stdin, b's')]
                    .into_iter()
                    .find(|pair| pair.0 == self.cx.origin);
                special(
                    "-",
                    Some(
                        self.state
                            .options
                            .letters(self.state.restricted)
                            .into_iter()
                            .chain(origin.map(|pair| pair.1))
                            .collect(),
                    ),
                )
            }
        })
    }

    /// Looks up the parameter that `${!ref}` refers to. For a nameref, the result is the name that it points
    /// to.
    async fn dereference<'a>(&mut self, expansion: &'a Expansion) -> Run<Subject<'a>> {
        if let (Parameter::Named(name), None) = (&expansion.parameter, &expansion.subscript)
            && self.state.vars.get(name).is_some_and(|var| var.is(Attributes::NAMEREF) && var.is_set)
        {
            return Ok(Subject::Special(
                String::new(),
                self.follow_namerefs(name).map(|(text, _)| text.into_owned()),
            ));
        }
        let reference = self.subject(&expansion.parameter, expansion.subscript.as_ref()).await?;
        let text = match (self.value_of(&reference)?, &reference) {
            (Expanded::One(text), _) => text,
            (Expanded::Many { items, .. }, _) if !items.is_empty() => items.join(&b' '),
            (_, Subject::Variable(target, None)) => {
                return self.abort(&[&target.shown(), b": invalid indirect expansion"]);
            }
            _ => return Ok(Subject::Special(String::new(), None)),
        };
        let parsed = syntax::parse_reference(&text, self.syntax_options(), self.meter());
        let Some((parameter, subscript)) = self.parsed(parsed)? else {
            return self.abort(&[&text, b": invalid variable name"]);
        };
        Ok(match self.subject(&parameter, subscript.as_ref()).await? {
            Subject::Variable(target, var) => Subject::Variable(target.into_owned(), var),
            Subject::Arguments { star } => Subject::Arguments { star },
            Subject::Special(name, value) => Subject::Special(name, value),
        })
    }

    /// A copy of the subject's value, after checking that there is memory for it.
    pub(super) fn value_of(&self, subject: &Subject) -> Run<Expanded> {
        let bytes = match subject {
            Subject::Arguments { .. } => self.state.parameters.iter().map(|word| word.len() + 48).sum(),
            _ => subject.array().map_or_else(|| subject.scalar().map_or(0, <[u8]>::len), Value::bytes),
        };
        self.meter().admit(bytes)?;
        self.meter().spend(bytes / 64)?;
        Ok(match (subject, subject.list()) {
            (Subject::Arguments { star }, _) => {
                Expanded::Many { items: self.state.parameters.to_vec(), star: *star }
            }
            (_, Some(star)) => {
                Expanded::Many { items: subject.array().map(Value::values).unwrap_or_default(), star }
            }
            _ => subject.scalar().map_or(Expanded::Unset, |text| Expanded::One(text.to_vec())),
        })
    }

    /// Expands `$name` or `${…}` into `fields`.
    pub(super) async fn expand_parameter(
        &mut self,
        expansion: &Expansion,
        quoting: Quoting,
        fields: &mut Fields,
    ) -> Run<()> {
        if let (Operator::Names { star }, Parameter::Named(prefix)) =
            (&expansion.operator, &expansion.parameter)
        {
            let mut names = self.variable_names();
            names.retain(|name| name.starts_with(prefix) && self.var(name).is_some_and(|var| var.is_set));
            let items = names.iter().map(|name| name.to_vec()).collect();
            return self.emit_names(items, *star, b"", quoting, fields);
        }
        let subject = match expansion.indirect {
            true => Box::pin(self.dereference(expansion)).await?,
            false => self.subject(&expansion.parameter, expansion.subscript.as_ref()).await?,
        };
        if let Operator::Default { action, colon, word } = &expansion.operator {
            // Through a reference, a list with any element is not empty: `a=(''); r='a[@]'; echo "${!r:-x}"`
            // prints no `x`.
            let tests_empty = *colon && !(expansion.indirect && subject.array().is_some());
            if self.counts_as_set(&subject, tests_empty, quoting, fields)?
                == (*action == DefaultAction::Alternative)
            {
                return Box::pin(self.use_word(expansion, subject, (*action, *colon), word, quoting, fields))
                    .await;
            } else if *action == DefaultAction::Alternative {
                let is_empty_list = matches!(self.value_of(&subject)?, Expanded::Many { items, star: false } if items.is_empty());
                fields.saw_empty_list |= is_empty_list;
                return Ok(());
            }
        } else if self.has(Flag::NoUnset) && self.is_unbound(&subject, &expansion.operator) {
            return match (&subject, &expansion.operator) {
                // Under `set -u`, `${#a[@]}` of an unset array abandons the command, and the shell goes on.
                (Subject::Variable(target, _), Operator::Length) if !target.is_whole() => self
                    .abort(&[&target.name, b": unbound variable"])
                    .map_err(|flow| self.fatal_in_posix(flow)),
                _ => self.unbound(&written(expansion, &subject)),
            };
        }
        let value = match &expansion.operator {
            Operator::Value | Operator::Default { .. } | Operator::Names { .. } => match subject.scalar() {
                Some(text) => return Ok(self.emit(text, quoting, fields)?),
                None => match (self.value_of(&subject)?, &subject, fields.mode) {
                    // Even in a heredoc, where every other list is joined by spaces, IFS joins `${a[*]}`.
                    (Expanded::Many { items, star: true }, Subject::Variable(..), Mode::Join) => {
                        Expanded::One(items.join(self.ifs().joiner()))
                    }
                    (value, ..) => value,
                },
            },
            Operator::Length => Expanded::One(number(match (&subject, subject.list()) {
                (Subject::Variable(target, _), _) if target.is_bad() => return Err(Flow::Abort),
                (Subject::Arguments { .. }, _) => self.state.parameters.len(),
                (_, Some(_)) => subject.array().map_or(0, Value::len),
                _ => self.length(subject.scalar().unwrap_or_default())?,
            })),
            Operator::Keys => {
                let pairs = subject.array().map(Value::pairs).unwrap_or_default();
                let items = pairs.into_iter().map(|(key, _)| key).collect();
                return self.emit_names(items, subject.list() == Some(true), b" ", quoting, fields);
            }
            Operator::Substring { offset, length } => {
                Box::pin(self.substring(&subject, offset, length.as_deref())).await?
            }
            Operator::Transform(transform) => Box::pin(self.transform(&subject, transform)).await?,
            operator => Box::pin(self.rewrite(&subject, operator)).await?,
        };
        self.emit_value(value, quoting, fields)
    }

    /// Whether `set -u` makes this expansion an error.
    fn is_unbound(&self, subject: &Subject, operator: &Operator) -> bool {
        match (subject, operator) {
            (Subject::Variable(target, var), Operator::Length) if !target.is_whole() => {
                !var.as_ref().is_some_and(|var| var.is_set && var.value.is_array())
            }
            // `@a` and `@A` describe the whole variable, so an array needs some element, but not element 0.
            (
                Subject::Variable(target, Some(var)),
                Operator::Transform(Transform::Attributes | Transform::Declaration),
            ) if target.is_whole() => var.value().is_none_or(|value| value.len() == 0),
            _ => subject.list().is_none() && subject.scalar().is_none(),
        }
    }

    /// Whether `${x-word}` and the related operators treat the subject as set. With `colon`, it must also not
    /// be empty, and a list is empty if its elements would join to an empty string.
    fn counts_as_set(&self, subject: &Subject, colon: bool, quoting: Quoting, fields: &Fields) -> Run<bool> {
        if subject.list().is_none() {
            return Ok(subject.scalar().is_some_and(|text| !(colon && text.is_empty())));
        }
        let Expanded::Many { items, star } = self.value_of(subject)? else { return Ok(false) };
        let is_joined = star && (quoting == Quoting::Double || fields.mode != Mode::Split);
        let has_gaps = items.len() > 1 && !(is_joined && self.ifs().joiner().is_empty());
        Ok(!items.is_empty() && (!colon || has_gaps || items.iter().any(|item| !item.is_empty())))
    }

    /// Carries out `${x-word}`, `${x+word}`, `${x=word}` or `${x?word}`, once it is known that the word is to
    /// be used.
    async fn use_word(
        &mut self,
        expansion: &Expansion,
        subject: Subject<'_>,
        (action, colon): (DefaultAction, bool),
        word: &Word,
        quoting: Quoting,
        fields: &mut Fields,
    ) -> Run<()> {
        match (action, subject) {
            (DefaultAction::Use | DefaultAction::Alternative, subject) => {
                drop(subject);
                let inner = if quoting == Quoting::Double { quoting } else { Quoting::Operand };
                let outer = fields.saw_empty_list;
                self.expand_parts(&word.parts, inner, fields).await?;
                fields.saw_empty_list = outer;
                Ok(())
            }
            (DefaultAction::Fail, subject) => {
                let message = match &word.parts[..] {
                    [] if colon => b"parameter null or not set".to_vec(),
                    [] => b"parameter not set".to_vec(),
                    _ => self.expand_string(word).await?,
                };
                self.complain(&[&written(expansion, &subject), b": ", &message]);
                Err(Flow::Fatal)
            }
            (DefaultAction::Assign, Subject::Variable(mut target, var)) => {
                if let Some(var) = var {
                    target.read_all_as_key(&var);
                }
                let text = self.expand_string(word).await?;
                if !self.assign(&target, text, false).await? {
                    return Err(self.fatal_in_posix(Flow::Abort));
                }
                let (var, is_ifs) = (self.var_of(&target), *target.name == *b"IFS");
                self.emit(Subject::Variable(target, var).scalar().unwrap_or_default(), quoting, fields)?;
                // The rest of the word sees a new IFS.
                fields.ifs.take_if(|_| is_ifs);
                Ok(())
            }
            (DefaultAction::Assign, other) => {
                self.abort(&[b"$", &other.shown(), b": cannot assign in this way"])
            }
        }
    }

    /// Adds the list of `${!a[@]}` or `${!prefix@}` to the fields. Unlike other lists, their unquoted `*`
    /// forms are joined with `joiner` when IFS is empty: `a=(x y); IFS=; printf '<%s>' ${!a[*]}` prints
    /// `<0 1>`.
    fn emit_names(
        &mut self,
        items: Vec<Vec<u8>>,
        star: bool,
        joiner: &[u8],
        quoting: Quoting,
        fields: &mut Fields,
    ) -> Run<()> {
        let is_split = quoting != Quoting::Double && fields.mode == Mode::Split;
        let value = match star && is_split && self.ifs().joiner().is_empty() {
            true => Expanded::One(items.join(joiner)),
            false => Expanded::Many { items, star },
        };
        self.emit_value(value, quoting, fields)
    }

    /// Adds a value to the fields. `"$@"` makes a field of each element. Other lists are joined, and are
    /// split again if they are unquoted.
    fn emit_value(&mut self, value: Expanded, quoting: Quoting, fields: &mut Fields) -> Run<()> {
        let (items, star) = match value {
            Expanded::Unset => return Ok(()),
            Expanded::One(text) => return Ok(self.emit(&text, quoting, fields)?),
            Expanded::Many { items, star } => (items, star),
        };
        let ifs = fields.ifs.clone().unwrap_or_else(|| self.ifs());
        let makes_fields = fields.mode == Mode::Split;
        if makes_fields && quoting == Quoting::Operand && !star && !matches!(ifs.joiner(), b"" | b" ") {
            // Here bash quotes the elements and puts spaces between them, so with `IFS=:` `${x-$@}` is one field.
            for (index, item) in items.iter().enumerate() {
                self.emit(if index == 0 { b"" } else { b" " }, quoting, fields)?;
                fields.push_quoted(item, self.meter())?;
            }
            return Ok(());
        }
        let separate = makes_fields && quoting == Quoting::Double && !star;
        let joiner = if star || makes_fields { ifs.joiner() } else { b" " };
        fields.saw_empty_list |= separate && items.is_empty();
        for (index, item) in items.iter().enumerate() {
            match index {
                0 => {}
                _ if separate => fields.end_field(self.meter())?,
                _ if makes_fields && quoting != Quoting::Double && joiner.is_empty() => {
                    fields.end_word(self.meter())?
                }
                _ => self.emit(joiner, quoting, fields)?,
            }
            self.emit(item, quoting, fields)?;
            if separate {
                fields.start();
            }
        }
        Ok(())
    }
}
