//! From a name as written to the variable and element that it means: namerefs and subscripts.

use std::borrow::Cow;
use std::sync::Arc;

use hermitsh_kernel::BoxFuture;

use super::{Attributes, Key, Scope, Value, Var};
use crate::flow::Run;
use crate::shell::Shell;
use crate::syntax::{self, arith, ast};

/// How many namerefs bash follows.
pub const MAX_REFERENCES: usize = 8;

pub fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Splits `name` or `name[subscript]`. The quotes and brackets of the subscript must balance.
pub fn split_reference(text: &[u8]) -> Option<(&[u8], Option<&[u8]>)> {
    split_closed_by(text, |rest| arith::closing_bracket(rest, 0))
}

/// Splits a reference, given a function that finds the `]` for the `[` that its argument starts with.
fn split_closed_by(text: &[u8], close: impl Fn(&[u8]) -> Option<usize>) -> Option<(&[u8], Option<&[u8]>)> {
    let (name, rest) = text.split_at(text.iter().position(|&byte| byte == b'[').unwrap_or(text.len()));
    match rest {
        _ if !is_identifier(name) => None,
        [] => Some((name, None)),
        [b'[', inner @ .., b']'] if !inner.is_empty() && close(rest) == Some(rest.len() - 1) => {
            Some((name, Some(inner)))
        }
        _ => None,
    }
}

/// A subscript that has not been evaluated, since that depends on the kind of array.
#[derive(Clone, Copy)]
pub enum Subscript<'a> {
    /// From the script's own text.
    Word(&'a ast::Arithmetic),
    /// From a value, such as an argument of `unset`. It is expanded.
    Text(&'a [u8]),
    /// From a value, as `Text` is, but an associative array takes it as the key without expanding it.
    Verbatim(&'a [u8]),
    /// From within arithmetic.
    Compiled(&'a arith::Subscript),
    /// Expanded already.
    Expanded(&'a [u8]),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    Element(Key),
    All {
        star: bool,
    },
    /// An empty key, or an index before the start, as it was written.
    Bad(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Target<'a> {
    pub name: Cow<'a, [u8]>,
    pub part: Part,
    pub scope: Scope,
}

impl<'a> Target<'a> {
    pub fn whole(name: &'a [u8]) -> Self {
        Self { name: name.into(), part: Part::Whole, scope: Scope::Visible }
    }

    pub fn into_owned(self) -> Target<'static> {
        Target { name: self.name.into_owned().into(), part: self.part, scope: self.scope }
    }

    pub fn is_whole(&self) -> bool {
        self.part == Part::Whole
    }

    pub fn is_bad(&self) -> bool {
        matches!(self.part, Part::Bad(_))
    }

    /// Whether it is `a[*]`, if it is that or `a[@]`.
    pub fn all(&self) -> Option<bool> {
        if let Part::All { star } = self.part { Some(star) } else { None }
    }

    pub fn select_all(&mut self, star: bool) {
        self.part = Part::All { star };
    }

    /// Makes `a[@]` or `a[*]` mean the element of that name, as it does where an associative array is assigned
    /// to or tested.
    pub fn narrow_in(&mut self, var: &Var) {
        if let Some(star) = self.all().filter(|_| var.value.is_assoc()) {
            self.part = Part::Element(Key::Name(vec![if star { b'*' } else { b'@' }]));
        }
    }

    pub fn key(&self) -> Option<&Key> {
        if let Part::Element(key) = &self.part { Some(key) } else { None }
    }

    /// The one value that it names in `var`.
    pub fn read<'v>(&self, var: &'v Var) -> Option<&'v [u8]> {
        match &self.part {
            Part::Whole => var.text(),
            Part::Element(key) => var.value()?.get(key),
            _ => None,
        }
    }

    /// How messages name it.
    pub fn shown(&self) -> Vec<u8> {
        let subscript = match &self.part {
            Part::Whole => return self.name.to_vec(),
            Part::Element(key) => key.text(),
            Part::All { star } => vec![if *star { b'*' } else { b'@' }],
            Part::Bad(text) => text.clone(),
        };
        [&self.name[..], b"[", &subscript, b"]"].concat()
    }
}

impl Shell {
    /// A variable by its own name, whether or not it is a nameref.
    pub fn var(&mut self, name: &[u8]) -> Option<Arc<Var>> {
        self.state.vars.get(name).cloned().or_else(|| self.dynamic(name).map(Arc::new))
    }

    pub fn var_of(&mut self, target: &Target) -> Option<Arc<Var>> {
        match target.scope {
            Scope::Visible => self.var(&target.name),
            scope => self.state.vars.get_in(&target.name, scope).cloned(),
        }
    }

    /// The value of a variable that steers the shell, such as IFS or HOME.
    pub fn setting(&self, name: &str) -> Option<&[u8]> {
        self.resolved(name.as_bytes())?.text()
    }

    /// The whole variable that a name leads to through namerefs. A circle gives `None` without a warning.
    #[inline]
    fn resolved(&self, name: &[u8]) -> Option<&Var> {
        let mut var = self.state.vars.get(name)?;
        for _ in 0..MAX_REFERENCES {
            if !var.is(Attributes::NAMEREF) {
                return Some(var);
            }
            var = self.state.vars.get(var.text()?)?;
        }
        None
    }

    /// Follows namerefs to the text of the last, which may have a subscript. A circle gives a warning and `None`.
    pub fn follow<'a>(&mut self, name: &'a [u8]) -> Option<(Cow<'a, [u8]>, Scope)> {
        let mut current = Cow::Borrowed(name);
        for _ in 0..=MAX_REFERENCES {
            let reference = self.state.vars.get(&current).filter(|var| var.is(Attributes::NAMEREF));
            let Some((level, next)) = reference.and_then(|var| Some((var.level, var.text()?))) else {
                return Some((current, Scope::Visible));
            };
            if next.is_empty() {
                return Some((current, Scope::Visible));
            } else if *next == *current || next == name {
                self.complain(&[b"warning: ", name, b": circular name reference"]);
                // `local -n x=x` means the global x.
                return (level > 0).then_some((name.into(), Scope::GLOBAL));
            }
            current = next.to_vec().into();
        }
        None
    }

    /// Resolves a name and its subscript. `None` means that a nameref leads nowhere.
    pub fn target<'a, 'n: 'a>(
        &'a mut self,
        name: &'n [u8],
        subscript: Option<Subscript<'a>>,
    ) -> BoxFuture<'a, Run<Option<Target<'n>>>> {
        Box::pin(async move {
            let Some((text, scope)) = self.follow(name) else { return Ok(None) };
            if let Cow::Owned(text) = &text
                && let Some((array, Some(inner))) = split_reference(text)
            {
                hermitsh_kernel::Metering::descend(self.meter())?;
                if subscript.is_some() {
                    return Ok(None);
                }
                let (array, scope) = match self.follow(array) {
                    None => return Ok(None),
                    Some((followed, scope)) if is_identifier(&followed) => (followed, scope),
                    // The references lead back to an element of one of themselves, as in `local -n a='a[0]'`.
                    Some(_) if self.state.vars.get(array).is_some_and(|var| var.level > 0) => {
                        self.not_an_identifier(text);
                        return Ok(None);
                    }
                    Some(_) => (array.into(), Scope::Visible),
                };
                let mut target = Target { name: array.into_owned().into(), part: Part::Whole, scope };
                self.select(&mut target, Subscript::Text(inner)).await?;
                return Ok(Some(target));
            }
            let mut target = Target { name: text, part: Part::Whole, scope };
            if let Some(subscript) = subscript {
                self.select(&mut target, subscript).await?;
            }
            Ok(Some(target))
        })
    }

    /// Splits a builtin's operand into a name and a subscript, and decides whether a key is expanded again.
    ///
    /// Bash expands it again by default, except in `unset a[$key]`, where the script wrote the brackets
    /// unquoted. With `assoc_expand_once` it does not.
    pub fn split_operand<'t>(&self, text: &'t [u8]) -> Option<(&'t [u8], Option<Subscript<'t>>)> {
        let once = self.has(crate::options::Flag::AssocExpandOnce);
        let is_written = self.written_elements.iter().any(|word| word == text);
        let verbatim = match split_closed_by(text, |rest| Some(rest.len() - 1))? {
            whole if is_written && (once || self.builtin == "unset") => Some(whole),
            (name, Some(_)) if once && self.is_assoc(name) => {
                Some(split_closed_by(text, |rest| memchr::memchr(b']', rest))?)
            }
            _ => None,
        };
        match verbatim {
            Some((name, key)) => Some((name, key.map(Subscript::Verbatim))),
            None => split_reference(text).map(|(name, subscript)| (name, subscript.map(Subscript::Text))),
        }
    }

    /// Whether the name, or what it refers to, is an associative array.
    pub fn is_assoc(&self, name: &[u8]) -> bool {
        self.resolved(name).is_some_and(|var| var.value.is_assoc())
    }

    /// Resolves `name` or `name[subscript]` given as data. Anything else is complained of.
    pub async fn target_named<'n>(&mut self, text: &'n [u8]) -> Run<Option<Target<'n>>> {
        let Some((name, subscript)) = self.split_operand(text) else {
            self.not_an_identifier(text);
            return Ok(None);
        };
        self.target(name, subscript).await
    }

    /// Narrows a target to the element that a subscript names.
    pub async fn select(&mut self, target: &mut Target<'_>, subscript: Subscript<'_>) -> Run<()> {
        let raw = match subscript {
            Subscript::Word(word) => &word.word.raw[..],
            Subscript::Compiled(compiled) => &compiled.text,
            Subscript::Text(text) | Subscript::Verbatim(text) | Subscript::Expanded(text) => text,
        };
        let is_assoc = self.var_of(target).is_some_and(|var| var.value.is_assoc());
        target.part = match raw {
            b"@" | b"*" if !is_assoc || matches!(subscript, Subscript::Text(_)) => {
                Part::All { star: raw == b"*" }
            }
            _ if is_assoc => match self.key_text(subscript, raw).await? {
                key if key.is_empty() => Part::Bad(raw.to_vec()),
                key => Part::Element(Key::Name(key)),
            },
            b"" => Part::Bad(Vec::new()),
            _ => match self.index(subscript, raw).await? {
                index @ 0.. => Part::Element(Key::Index(index)),
                back => {
                    let var = self.var_of(target);
                    let end = var
                        .as_ref()
                        .and_then(|var| var.value())
                        .filter(|value| value.is_array())
                        .map_or(0, Value::end);
                    match end.wrapping_add(back) {
                        index @ 0.. => Part::Element(Key::Index(index)),
                        _ => Part::Bad(raw.to_vec()),
                    }
                }
            },
        };
        Ok(())
    }

    async fn key_text(&mut self, subscript: Subscript<'_>, raw: &[u8]) -> Run<Vec<u8>> {
        match subscript {
            Subscript::Word(word) => self.expand_string(&word.word).await,
            Subscript::Verbatim(_)
            | Subscript::Expanded(_)
            | Subscript::Compiled(arith::Subscript { formula: Some(_), .. }) => Ok(raw.to_vec()),
            _ => self.expand_subscript(raw).await,
        }
    }

    async fn expand_subscript(&mut self, text: &[u8]) -> Run<Vec<u8>> {
        let word = syntax::parse_subscript(text, self.syntax_options(), self.meter());
        let word = self.parsed(word)?;
        self.expand_string(&word).await
    }

    async fn index(&mut self, subscript: Subscript<'_>, raw: &[u8]) -> Run<i64> {
        let builtin = std::mem::take(&mut self.builtin);
        let index = async {
            match subscript {
                // Single quotes are not removed from an index, and so are a syntax error.
                Subscript::Word(word) if raw.contains(&b'\'') && !raw.contains(&b'$') => {
                    self.evaluate(&word.word.raw).await
                }
                Subscript::Word(word) => self.arithmetic(word).await,
                Subscript::Compiled(arith::Subscript { formula: Some(formula), .. }) => {
                    self.run_formula(formula).await
                }
                Subscript::Expanded(_) => self.evaluate(raw).await,
                _ => {
                    let text = self.expand_subscript(raw).await?;
                    self.evaluate(&text).await
                }
            }
        }
        .await;
        self.builtin = builtin;
        index.map_err(|flow| self.discarding(flow))
    }
}
