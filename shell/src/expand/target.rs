//! Resolves a name as it is written to the variable and element that it means, by following namerefs and
//! evaluating the subscript.

use std::borrow::Cow;

use hermitsh_kernel::BoxFuture;

use crate::shell::Shell;
use crate::state::{
    Flag, Key, Run, Scope, Selection, Subscript, Target, Value, is_identifier, split_closed_by,
    split_reference,
};
use crate::syntax::ast::Word;
use crate::syntax::{self, arith};

impl Shell {
    /// Follows any namerefs from `name`, and evaluates the subscript. Returns `None` if the namerefs lead to
    /// no valid target, for example because they are circular.
    pub fn target<'a, 'n: 'a>(
        &'a mut self,
        name: &'n [u8],
        subscript: Option<Subscript<'a>>,
    ) -> BoxFuture<'a, Run<Option<Target<'n>>>> {
        Box::pin(async move {
            let Some((text, scope)) = self.follow_namerefs(name) else { return Ok(None) };
            if let Cow::Owned(text) = &text
                && let Some((array, Some(inner))) = split_reference(text)
            {
                hermitsh_kernel::Metering::descend(self.meter())?;
                if subscript.is_some() {
                    return Ok(None);
                }
                let (array, scope) = match self.follow_namerefs(array) {
                    None => return Ok(None),
                    Some((followed, scope)) if is_identifier(&followed) => (followed, scope),
                    // The references lead back to an element of one of themselves, as in `local -n a='a[0]'`.
                    Some(_) if self.state.vars.get(array).is_some_and(|var| var.level > 0) => {
                        self.not_an_identifier(text);
                        return Ok(None);
                    }
                    Some(_) => (array.into(), Scope::Visible),
                };
                let mut target = Target { name: array.into_owned().into(), part: Selection::Whole, scope };
                self.apply_subscript(&mut target, Subscript::Text(inner)).await?;
                return Ok(Some(target));
            }
            let mut target = Target { name: text, part: Selection::Whole, scope };
            if let Some(subscript) = subscript {
                self.apply_subscript(&mut target, subscript).await?;
            }
            Ok(Some(target))
        })
    }

    /// Splits a builtin's operand into a name and a subscript, or returns `None` if it is neither `name` nor
    /// `name[subscript]`.
    ///
    /// The operand has been expanded once, and by default bash expands its key again. It does not with
    /// `assoc_expand_once`, nor in `unset a[$key]`, where the script wrote the brackets unquoted.
    pub fn split_operand<'t>(&self, text: &'t [u8]) -> Option<(&'t [u8], Option<Subscript<'t>>)> {
        let once = self.has(Flag::AssocExpandOnce);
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

    /// Resolves `name` or `name[subscript]` given as text. Any other text is reported, and gives `None`.
    pub async fn target_named<'n>(&mut self, text: &'n [u8]) -> Run<Option<Target<'n>>> {
        let Some((name, subscript)) = self.split_operand(text) else {
            self.not_an_identifier(text);
            return Ok(None);
        };
        self.target(name, subscript).await
    }

    /// Evaluates a subscript, as a key or an index according to the variable's kind, and narrows `target` to
    /// that element. A negative index counts from the end.
    pub async fn apply_subscript(&mut self, target: &mut Target<'_>, subscript: Subscript<'_>) -> Run<()> {
        let raw = match subscript {
            Subscript::Word(word) => &word.word.raw[..],
            Subscript::Compiled(compiled) => &compiled.text,
            Subscript::Text(text) | Subscript::Verbatim(text) | Subscript::Expanded(text) => text,
        };
        let is_assoc = self.var_of(target).is_some_and(|var| var.value.is_assoc());
        target.part = match raw {
            b"@" | b"*" if !is_assoc || matches!(subscript, Subscript::Text(_)) => {
                Selection::All { star: raw == b"*" }
            }
            _ if is_assoc => match self.key_text(subscript, raw).await? {
                key if key.is_empty() => Selection::Bad(raw.to_vec()),
                key => Selection::Element(Key::Name(key)),
            },
            b"" => Selection::Bad(Vec::new()),
            _ => match self.index(subscript, raw).await? {
                index @ 0.. => Selection::Element(Key::Index(index)),
                back => {
                    let var = self.var_of(target);
                    let end = var
                        .as_ref()
                        .and_then(|var| var.value())
                        .filter(|value| value.is_array())
                        .map_or(0, Value::end);
                    match end.wrapping_add(back) {
                        index @ 0.. => Selection::Element(Key::Index(index)),
                        _ => Selection::Bad(raw.to_vec()),
                    }
                }
            },
        };
        Ok(())
    }

    /// Expands a subscript to the key of an associative array. `raw` is the subscript's text.
    async fn key_text(&mut self, subscript: Subscript<'_>, raw: &[u8]) -> Run<Vec<u8>> {
        match subscript {
            Subscript::Word(word) => self.expand_string(&word.word).await,
            Subscript::Verbatim(_)
            | Subscript::Expanded(_)
            | Subscript::Compiled(arith::Subscript { formula: Some(_), .. }) => Ok(raw.to_vec()),
            _ => {
                let word = self.parse_subscript(raw)?;
                self.expand_string(&word).await
            }
        }
    }

    fn parse_subscript(&mut self, text: &[u8]) -> Run<Word> {
        let word = syntax::parse_subscript(text, self.syntax_options(), self.meter());
        self.parsed(word)
    }

    /// Evaluates a subscript as the index of an indexed array. `raw` is the subscript's text.
    async fn index(&mut self, subscript: Subscript<'_>, raw: &[u8]) -> Run<i64> {
        let builtin = std::mem::take(&mut self.builtin);
        let index = async {
            match subscript {
                // Bash keeps single quotes in an index, so `${a['1']}` is a syntax error.
                Subscript::Word(word) if raw.contains(&b'\'') && !raw.contains(&b'$') => {
                    self.evaluate(&word.word.raw).await
                }
                Subscript::Word(word) => self.arithmetic(word).await,
                Subscript::Compiled(arith::Subscript { formula: Some(formula), .. }) => {
                    self.run_formula(formula).await
                }
                Subscript::Expanded(_) => self.evaluate(raw).await,
                _ => {
                    // The index is parsed again, so the key in `a[count[$key]]` has to stay escaped.
                    let word = self.parse_subscript(raw)?;
                    let text = Box::pin(self.expand_operand(&word)).await?;
                    self.evaluate(&text).await
                }
            }
        }
        .await;
        self.builtin = builtin;
        index.map_err(|flow| self.escalate_abort(flow))
    }
}
