//! Assignment as a script does it: through namerefs, to elements, and with the variable's attributes applied.
//!
//! Each method returns false where bash refuses the assignment, and has then queued the message. The caller
//! decides what the failure ends.

use hermitsh_engines::FastPath;
use hermitsh_kernel::BoxFuture;

use super::operators::change_case;
use crate::shell::Shell;
use crate::state::{
    ArrayItem, Attributes, Flag, Key, Run, Scope, Selection, Subscript, Target, Value, split_reference,
};
use crate::syntax::ast::CaseChange;

/// Applies the attribute of `declare -u`, `-l` or `-c` to a value.
fn cased(text: Vec<u8>, attributes: Attributes) -> Vec<u8> {
    match attributes.only(Attributes::CASES) {
        Attributes::UPPER => change_case(&text, CaseChange::Upper, true),
        Attributes::LOWER => change_case(&text, CaseChange::Lower, true),
        Attributes::CAPITAL => {
            change_case(&change_case(&text, CaseChange::Lower, true), CaseChange::Upper, false)
        }
        _ => text,
    }
}

impl Shell {
    /// Assigns to a variable by name, following namerefs. Returns whether that was allowed.
    #[inline]
    pub async fn assign_name(&mut self, name: &[u8], text: Vec<u8>) -> Run<bool> {
        if self.overwrite(name, &text, false) {
            return Ok(true);
        }
        let Some(target) = self.target(name, None).await? else { return Ok(false) };
        self.assign(&target, text, false).await
    }

    /// Assigns to `name` or `name[subscript]` given as text, as `read` and `printf -v` do. Returns whether
    /// that was allowed.
    pub async fn assign_reference(&mut self, reference: &[u8], text: Vec<u8>) -> Run<bool> {
        if self.overwrite(reference, &text, false) {
            return Ok(true);
        }
        let Some(target) = Box::pin(self.target_named(reference)).await? else { return Ok(false) };
        self.assign(&target, text, false).await
    }

    /// Assigns or appends to a resolved target. The text is evaluated as arithmetic for an integer variable.
    /// Returns whether the assignment was allowed.
    pub fn assign<'a>(
        &'a mut self,
        target: &'a Target,
        mut text: Vec<u8>,
        mut append: bool,
    ) -> BoxFuture<'a, Run<bool>> {
        Box::pin(async move {
            let name = &target.name[..];
            let seconds_read = self.state.generators.seconds_read;
            let var = self.var_of(target);
            let mut attributes = var.as_ref().map_or(Attributes::NONE, |var| var.attributes);
            if self.state.generators.seconds_read != seconds_read {
                // Looking at SECONDS in order to assign to it does not count as reading it.
                (self.state.generators.seconds_read, attributes) = (false, Attributes::NONE);
            }
            let is_assoc = var.as_ref().is_some_and(|var| var.value.is_assoc());
            let key = match &target.part {
                Selection::Whole => None,
                Selection::Element(key) => Some(key.clone()),
                Selection::All { star } if is_assoc => Some(Key::Name(vec![if *star { b'*' } else { b'@' }])),
                _ => {
                    self.complain_or_exit(&[&target.shown(), b": bad array subscript"])?;
                    return Ok(false);
                }
            };
            if attributes.has(Attributes::READONLY) {
                return self.refuse_readonly(name);
            } else if attributes.has(Attributes::NAMEREF) {
                let old = var.as_ref().and_then(|var| var.text()).map(<[u8]>::to_vec);
                if key.is_none() {
                    return self.assign_nameref(target, old.filter(|_| append), text, attributes).await;
                } else if old.is_none() {
                    return Ok(self.not_an_identifier(b"").is_success());
                }
                self.demote_nameref(target)?;
            }
            let needs_old = append && attributes.has(Attributes::INTEGER.with(Attributes::CASES));
            let old = var
                .filter(|_| needs_old)
                .and_then(|var| target.read(&var).map(<[u8]>::to_vec))
                .unwrap_or_default();
            if attributes.has(Attributes::INTEGER) {
                let base = if append { self.evaluate(&old).await? } else { 0 };
                text = self
                    .evaluate(&text)
                    .await
                    .map_err(|flow| self.escalate_abort(flow))?
                    .wrapping_add(base)
                    .to_string()
                    .into_bytes();
            } else if needs_old {
                text = [old, text].concat();
            }
            append &= !needs_old;
            if self.is_dynamic(name) {
                Box::pin(self.assign_dynamic(name, key.as_ref(), &text)).await?;
                return Ok(!self.is_unassignable(name));
            }
            let export = self.has(Flag::AllExport) && key.is_none();
            self.edit(name, target.scope, |var| {
                if key.is_some() {
                    var.make_array(false);
                } else if export {
                    var.attributes = var.attributes.with(Attributes::EXPORT);
                }
                var.value.put(
                    key.as_ref().unwrap_or(&Key::Index(0)),
                    cased(text, attributes),
                    append && var.is_set,
                );
                var.is_set = true;
            })?;
            Ok(true)
        })
    }

    /// Sets what a nameref refers to, which must be a variable or an element. For `+=`, `old` is its present
    /// value.
    async fn assign_nameref(
        &mut self,
        target: &Target<'_>,
        old: Option<Vec<u8>>,
        added: Vec<u8>,
        attributes: Attributes,
    ) -> Run<bool> {
        let text = cased([old.unwrap_or_default(), added.clone()].concat(), attributes);
        if split_reference(&text).is_none() {
            return Ok(self.not_an_identifier(&added).is_success());
        } else if attributes.has(Attributes::INTEGER) {
            // The value would be a number, and no variable has a number for a name.
            return self.evaluate(&text).await.map(|_| false);
        } else if text == *target.name && !matches!(target.scope, Scope::At(1..)) {
            self.complain(&[&text, b": nameref variable self references not allowed"]);
            return Ok(false);
        }
        self.edit(&target.name, target.scope, |var| (var.value, var.is_set) = (Value::Scalar(text), true))?;
        Ok(true)
    }

    /// Carries out `name=(…)`, or `name+=(…)` with `append`. Returns whether that was allowed.
    pub async fn assign_array(
        &mut self,
        target: &Target<'_>,
        items: Vec<ArrayItem>,
        append: bool,
    ) -> Run<bool> {
        let name = &target.name[..];
        if !target.is_whole() {
            self.complain(&[&target.shown(), b": cannot assign list to array member"]);
            return Ok(false);
        }
        let before = self.var_of(target);
        let attributes = before.as_ref().map_or(Attributes::NONE, |var| var.attributes);
        if attributes.has(Attributes::READONLY) {
            return self.refuse_readonly(name);
        }
        let is_assoc = before.as_ref().is_some_and(|var| var.value.is_assoc());
        // `declare -A a=([k]=x); a=([k]+=y)` gives `xy`: `+=` sees the array that is being replaced.
        let before = before.filter(|_| is_assoc && !append);
        let is_dynamic = self.is_dynamic(name);
        let mut next = match is_dynamic {
            true if self.is_unassignable(name) => return Ok(false),
            true => 0,
            false => self.edit(name, target.scope, |var| {
                var.make_array(false);
                var.attributes = var.attributes.without(Attributes::NAMEREF);
                if !append {
                    var.value = var.value.emptied();
                }
                var.is_set = true;
                var.value.end()
            })?,
        };
        let is_plain =
            !is_assoc && !is_dynamic && !attributes.has(Attributes::INTEGER.with(Attributes::CASES));
        if is_plain && items.iter().all(|item| item.key.is_none()) && FastPath::ShellAssignment.is_on() {
            self.meter().is_due(items.len());
            self.edit(name, target.scope, |var| match next {
                0 => var.value = Value::list(items.into_iter().map(|item| item.value)),
                _ => (0..).zip(items).for_each(|(n, item)| {
                    var.value.put(&Key::Index(next.wrapping_add(n)), item.value, false)
                }),
            })?;
            return Ok(true);
        }
        let _items = self.meter().charge_if_large(items.iter().map(ArrayItem::bytes).sum())?;
        let in_pairs = is_assoc && items.first().is_some_and(|first| first.key.is_none());
        let mut items = items.into_iter();
        let mut element = target.clone();
        while let Some(mut item) = items.next() {
            self.meter().tick(4).await;
            if in_pairs {
                let value = items.next().map(ArrayItem::into_text).unwrap_or_default();
                item = ArrayItem { key: Some(item.into_text()), append: false, value };
            }
            match &item.key {
                Some(key) => self.apply_subscript(&mut element, Subscript::Expanded(key)).await?,
                None if is_assoc => {
                    let advice = b": must use subscript when assigning associative array";
                    self.complain_or_exit(&[
                        name,
                        b": ",
                        &hermitsh_engines::quote::single(&item.value),
                        advice,
                    ])?;
                    continue;
                }
                None => element.part = Selection::Element(Key::Index(next)),
            }
            let Some(key) = element.key() else {
                self.complain_or_exit(&[&item.into_text(), b": bad array subscript"])?;
                continue;
            };
            if let Key::Index(index) = key {
                next = index.wrapping_add(1);
            }
            if let (true, Some(before)) = (item.append, &before) {
                (item.value, item.append) =
                    ([element.read(before).unwrap_or_default(), &item.value].concat(), false);
            }
            self.assign(&element, item.value, item.append).await?;
        }
        Ok(true)
    }
}
