//! Giving variables values, and taking them away.
//!
//! These answer false, having complained, where bash refuses: the caller decides what that ends.

use hermitsh_kernel::{BoxFuture, Notice, NoticeKind, Stop};

use super::target::Part;
use super::{Attributes, Key, Lifetime, Scope, Target, Value, Var, split_reference};
use crate::expand::{ArrayItem, change_case};
use crate::flow::Run;
use crate::options::Flag;
use crate::shell::Shell;
use crate::syntax::ast::CaseChange;

/// The attributes that make an assignment more than a copy.
const SPECIAL: Attributes = Attributes(!(Attributes::INTEGER.0 | Attributes::TRACE.0));

/// Whether the shell must hear of a change to the variable.
#[inline]
fn is_watched(name: &[u8]) -> bool {
    matches!(
        name,
        b"PATH"
            | b"OPTIND"
            | b"POSIXLY_CORRECT"
            | b"GLOBIGNORE"
            | b"IGNOREEOF"
            | b"BASH_COMPAT"
            | b"EXECIGNORE"
    )
}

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
    pub fn edit<T>(
        &mut self,
        name: &[u8],
        scope: Scope,
        change: impl FnOnce(&mut Var) -> T,
    ) -> Result<T, Stop> {
        let result = self.state.vars.edit(name, scope, self.p.meter(), change)?;
        self.after_change(name);
        Ok(result)
    }

    pub fn after_change(&mut self, name: &[u8]) {
        match name {
            b"PATH" => self.state.hashed = Default::default(),
            b"OPTIND" => self.state.getopts = Default::default(),
            b"POSIXLY_CORRECT" => {
                self.state.options.set(Flag::Posix, self.setting("POSIXLY_CORRECT").is_some())
            }
            b"BASH_COMPAT" if !matches!(self.setting("BASH_COMPAT"), None | Some(b"" | b"5.2" | b"52")) => {
                self.p.notice(Notice::new(
                    NoticeKind::Unsupported,
                    "bash: BASH_COMPAT is not supported, so this is still bash 5.2",
                ));
            }
            b"EXECIGNORE" if self.setting("EXECIGNORE").is_some_and(|list| !list.is_empty()) => {
                self.p.notice(Notice::new(
                    NoticeKind::Unsupported,
                    "bash: EXECIGNORE is not supported, so it hides no command",
                ));
            }
            b"IGNOREEOF" => self.state.options.set(Flag::IgnoreEof, self.setting("IGNOREEOF").is_some()),
            b"GLOBIGNORE" if self.setting("GLOBIGNORE") != Some(b"") => {
                self.state.options.set(Flag::DotGlob, self.setting("GLOBIGNORE").is_some());
            }
            _ => {}
        }
    }

    /// Sets a variable that the shell maintains, whatever its attributes.
    pub fn set(&mut self, name: &str, value: Value) -> Result<(), Stop> {
        self.edit(name.as_bytes(), Scope::Visible, |var| (var.value, var.is_set) = (value, true))
    }

    pub fn set_text(&mut self, name: &str, text: impl Into<Vec<u8>>) -> Result<(), Stop> {
        self.set(name, Value::Scalar(text.into()))
    }

    /// Overwrites an ordinary short scalar in place. False means that the long way is needed.
    #[inline]
    pub fn overwrite(&mut self, name: &[u8], text: &[u8], is_number: bool) -> bool {
        if text.len() > super::SLOT || is_watched(name) || self.has(Flag::AllExport) {
            return false;
        }
        match self.state.vars.get_unshared(name) {
            Some(Var { value: Value::Scalar(old), is_set, attributes, .. })
                if !attributes.has(SPECIAL)
                    && (is_number || !attributes.has(Attributes::INTEGER))
                    && old.capacity() <= 2 * super::SLOT =>
            {
                old.clear();
                old.extend_from_slice(text);
                *is_set = true;
                true
            }
            _ => false,
        }
    }

    /// Assigns to `name`, following namerefs.
    #[inline]
    pub async fn assign_name(&mut self, name: &[u8], text: Vec<u8>) -> Run<bool> {
        if self.overwrite(name, &text, false) {
            return Ok(true);
        }
        let Some(target) = self.target(name, None).await? else { return Ok(false) };
        self.assign(&target, text, false).await
    }

    /// Assigns to `name` or `name[subscript]` given as data, as `read` and `printf -v` do.
    pub async fn assign_reference(&mut self, reference: &[u8], text: Vec<u8>) -> Run<bool> {
        if self.overwrite(reference, &text, false) {
            return Ok(true);
        }
        let Some(target) = Box::pin(self.target_named(reference)).await? else { return Ok(false) };
        self.assign(&target, text, false).await
    }

    pub fn refuse_readonly(&mut self, name: &[u8]) -> bool {
        self.complain(&[name, b": readonly variable"]);
        false
    }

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
                Part::Whole => None,
                Part::Element(key) => Some(key.clone()),
                Part::All { star } if is_assoc => Some(Key::Name(vec![if *star { b'*' } else { b'@' }])),
                _ => {
                    self.complain(&[&target.shown(), b": bad array subscript"]);
                    return Ok(false);
                }
            };
            if attributes.has(Attributes::READONLY) {
                return Ok(self.refuse_readonly(name));
            } else if attributes.has(Attributes::NAMEREF) {
                let old = var.as_ref().and_then(|var| var.text()).map(<[u8]>::to_vec);
                if key.is_none() {
                    return self.point_reference(target, old.filter(|_| append), text, attributes).await;
                } else if old.is_none() {
                    return Ok(self.not_an_identifier(b"").is_success());
                }
                self.demote_reference(target)?;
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
                    .map_err(|flow| self.discarding(flow))?
                    .wrapping_add(base)
                    .to_string()
                    .into_bytes();
            } else if needs_old {
                text = [old, text].concat();
            }
            append &= !needs_old;
            if self.is_dynamic(name) {
                Box::pin(self.assign_dynamic(name, key.as_ref(), &text)).await?;
                return Ok(true);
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

    /// Gives a nameref itself a value, which must name a variable or an element. `old` is what `+=` adds to.
    async fn point_reference(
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

    /// Makes a nameref an ordinary variable with no value, since it is about to become an array.
    pub fn demote_reference(&mut self, target: &Target) -> Run<()> {
        self.complain(&[b"warning: ", &target.name, b": removing nameref attribute"]);
        Ok(self.edit(&target.name, target.scope, |var| {
            (var.value, var.is_set) = (Value::default(), false);
            var.attributes = var.attributes.without(Attributes::NAMEREF);
        })?)
    }

    /// Carries out `name=(…)` or `name+=(…)`.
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
            return Ok(self.refuse_readonly(name));
        }
        let is_assoc = before.as_ref().is_some_and(|var| var.value.is_assoc());
        // `[key]+=` in a literal that replaces an associative array appends to the old array's value.
        let before = before.filter(|_| is_assoc && !append);
        let mut next = self.edit(name, target.scope, |var| {
            var.make_array(false);
            var.attributes = var.attributes.without(Attributes::NAMEREF);
            if !append {
                var.value = var.value.emptied();
            }
            var.is_set = true;
            var.value.end()
        })?;
        let is_plain = !is_assoc && !attributes.has(Attributes::INTEGER.with(Attributes::CASES));
        if is_plain && items.iter().all(|item| item.key.is_none()) {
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
                Some(key) => self.select(&mut element, super::Subscript::Expanded(key)).await?,
                None if is_assoc => {
                    let advice = b": must use subscript when assigning associative array";
                    self.complain(&[name, b": ", &hermitsh_engines::quote::single(&item.value), advice]);
                    continue;
                }
                None => element.part = Part::Element(Key::Index(next)),
            }
            let Some(key) = element.key() else {
                self.complain(&[&item.into_text(), b": bad array subscript"]);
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

    /// Removes a variable or an element. A local of the running function stays local.
    pub fn unset(&mut self, target: &Target) -> Run<bool> {
        let name = &target.name[..];
        let Some(var) = self.var_of(target) else { return Ok(true) };
        if var.is(Attributes::READONLY) {
            self.fail(&[name, b": cannot unset: readonly variable"]);
            return Ok(false);
        }
        let (level, is_array, is_assoc) = (var.level, var.value.is_array(), var.value.is_assoc());
        let kept = if var.lifetime == Lifetime::Adopted { Attributes::EXPORT } else { Attributes::NONE };
        drop(var);
        if self.state.vars.get(name).is_none() {
            self.unset_dynamic(name, target.key());
            return Ok(true);
        }
        match &target.part {
            Part::Whole => {}
            Part::Element(Key::Index(0)) if !is_array => {}
            _ if !is_array => return Ok(self.fail(&[name, b": not an array variable"]).is_success()),
            Part::Bad(text) => return Ok(self.fail(&[b"[", text, b"]: bad array subscript"]).is_success()),
            part => {
                self.edit(name, target.scope, |var| match part {
                    Part::Element(key) => var.value.remove(key),
                    Part::All { star } if is_assoc => {
                        var.value.remove(&Key::Name(vec![if *star { b'*' } else { b'@' }]))
                    }
                    _ => var.value = var.value.emptied(),
                })?;
                return Ok(true);
            }
        }
        if level > 0 && (level == self.state.vars.function_level || self.has(Flag::LocalVarUnset)) {
            self.edit(name, target.scope, |var| *var = Var { level, attributes: kept, ..Var::default() })?;
        } else {
            self.state.vars.remove(name, level, self.p.meter())?;
            self.after_change(name);
        }
        Ok(true)
    }

    /// Makes the assignment in `x=1 export x` last.
    pub fn keep_temporary(&mut self, name: &[u8], scope: Scope) -> Run<()> {
        let level = self.state.vars.level;
        if self.state.vars.get(name).is_some_and(|var| {
            matches!(var.lifetime, Lifetime::Command | Lifetime::Text) && var.level == level
        }) && let Some(temporary) = self.state.vars.remove(name, level, self.p.meter())?
        {
            self.edit(name, scope, |var| {
                (var.value, var.is_set) = (temporary.value.clone(), true);
                var.attributes = var.attributes.with(Attributes::EXPORT);
            })?;
        }
        Ok(())
    }

    /// If the visible binding was assigned before a function call, makes it outlive that call.
    pub fn prolong_temporary(&mut self, name: &[u8]) -> Run<()> {
        if self.state.vars.get(name).is_some_and(|var| var.lifetime == Lifetime::Call) {
            self.edit(name, Scope::Visible, |var| var.lifetime = Lifetime::Lasting)?;
        }
        Ok(())
    }

    /// Leaves the innermost scope.
    pub fn close_scope(&mut self) -> Result<(), Stop> {
        let level = self.state.vars.level;
        for name in self.state.vars.pop_scope() {
            let removed = self.state.vars.remove(&name, level, self.p.meter())?;
            match removed.filter(|var| var.lifetime == Lifetime::Lasting) {
                None => self.after_change(&name),
                Some(lasting) => self.edit(&name, Scope::Visible, |var| {
                    (var.value, var.is_set) = (lasting.value.clone(), lasting.is_set);
                    var.attributes = var.attributes.with(lasting.attributes);
                    if var.level > 0 {
                        var.lifetime = Lifetime::Lasting;
                    }
                })?,
            }
        }
        Ok(())
    }
}
