//! The transformations `${x@Q}`, `${x@A}` and the other operators that start with `@`.

use hermitsh_engines::{escape, quote};
use hermitsh_kernel::Metering;

use super::operators::change_case;
use super::parameter::{Expanded, Subject};
use crate::shell::Shell;
use crate::state::{Flow, Run, Value};
use crate::syntax::ast::{CaseChange, Transform};

impl Shell {
    pub(super) async fn transform(&mut self, subject: &Subject<'_>, transform: &Transform) -> Run<Expanded> {
        let array = subject.array().filter(|value| value.is_array());
        if matches!(subject, Subject::Variable(_, Some(var)) if array.is_some() && !self.charge_for_printing(var))
        {
            return Err(Flow::Stop);
        }
        let star = subject.list() == Some(true);
        let each: fn(&[u8]) -> Vec<u8> = match (transform, array) {
            (Transform::Upper, _) => |text| change_case(text, CaseChange::Upper, true),
            (Transform::UpperFirst, _) => |text| change_case(text, CaseChange::Upper, false),
            (Transform::Lower, _) => |text| change_case(text, CaseChange::Lower, true),
            (Transform::Escapes, _) => escape::ansi_c,
            (Transform::Pairs, Some(array)) => {
                let items =
                    array.pairs().into_iter().flat_map(|(key, value)| [key, value.to_vec()]).collect();
                return Ok(Expanded::Many { items, star });
            }
            (Transform::QuotedPairs, Some(array)) => return Ok(Expanded::One(quoted_pairs(array))),
            (Transform::Quote, _) if self.in_c_locale() => {
                |text| if text.is_ascii() { quote::reusable(text) } else { quote::ansi_c_bytes(text) }
            }
            (Transform::Quote | Transform::Pairs | Transform::QuotedPairs, _) => quote::reusable,
            (Transform::Attributes, _) => {
                let letters =
                    if let Subject::Variable(_, Some(var)) = subject { var.letters() } else { Vec::new() };
                return match subject.list() {
                    Some(_) if subject.array().is_some_and(|value| value.len() > 0) || letters.is_empty() => {
                        self.map_value(subject, |_| Ok(letters.clone()))
                    }
                    _ => Ok(Expanded::One(letters)),
                };
            }
            (Transform::Declaration, _) => return Ok(self.declaration_of(subject)),
            (Transform::Prompt, _) => return self.prompts(subject).await,
            (Transform::Unknown(text), _) => {
                return match self.value_of(subject)? {
                    Expanded::Unset => Ok(Expanded::Unset),
                    Expanded::Many { items, star } if items.is_empty() => Ok(Expanded::Many { items, star }),
                    _ => self.bad_substitution::<Expanded>(text).map_err(|_| Flow::Fatal),
                };
            }
        };
        self.map_value(subject, |text| self.meter().admit(text.len().saturating_mul(2)).map(|()| each(text)))
    }

    /// Applies `${x@P}`, which expands each value as a prompt string.
    async fn prompts(&mut self, subject: &Subject<'_>) -> Run<Expanded> {
        let mut value = self.value_of(subject)?;
        let items = match &mut value {
            Expanded::Unset => &mut [],
            Expanded::One(text) => std::slice::from_mut(text),
            Expanded::Many { items, .. } => &mut items[..],
        };
        let mut charge = self.meter().charge();
        for item in items {
            charge.grow(item.len().saturating_mul(2))?;
            *item = self.expand_prompt(item).await?;
            charge.grow(item.len())?;
        }
        Ok(value)
    }

    /// Applies `${x@A}`, which gives a command that would recreate the variable.
    fn declaration_of(&self, subject: &Subject) -> Expanded {
        let star = subject.list() == Some(true);
        let words = |text: &[u8]| text.splitn(3, |&byte| byte == b' ').map(<[u8]>::to_vec).collect();
        match subject {
            Subject::Arguments { .. } if !self.state.parameters.is_empty() => {
                let quoted = self.state.parameters.iter().map(|word| quote::reusable(word));
                Expanded::Many {
                    items: [b"set".to_vec(), b"--".to_vec()].into_iter().chain(quoted).collect(),
                    star,
                }
            }
            Subject::Variable(target, Some(var)) if target.all().is_some() && var.value.is_array() => {
                Expanded::Many { items: words(&var.declaration(&target.name)), star }
            }
            Subject::Variable(target, Some(var)) => {
                let value = if target.all().is_some() { var.text() } else { subject.scalar() };
                let heading =
                    if var.letters().is_empty() { target.name.to_vec() } else { var.heading(&target.name) };
                match value {
                    Some(value) => Expanded::One([&heading[..], b"=", &quote::reusable(value)].concat()),
                    None if var.letters().is_empty() => Expanded::Unset,
                    None => Expanded::One(heading),
                }
            }
            _ => subject.list().map_or(Expanded::Unset, |star| Expanded::Many { items: Vec::new(), star }),
        }
    }
}

/// Applies `${a[@]@K}`, which gives the keys and values as one string, quoted for reuse.
fn quoted_pairs(array: &Value) -> Vec<u8> {
    let mut text = Vec::new();
    for (key, value) in array.pairs() {
        text.extend([&quote::key(&key)[..], b" ", &quote::double(value), b" "].concat());
    }
    text.pop_if(|_| !array.is_assoc());
    text
}
