//! Reading and changing variables, where no subscript or arithmetic has to be evaluated.
//!
//! Some variables steer the shell, so every change must end in [`Shell::after_change`]. A method that returns
//! a `bool` returns false where bash refuses, and has then queued the message. The caller decides what the
//! failure ends.

use std::borrow::Cow;
use std::sync::Arc;

use hermitsh_engines::FastPath;
use hermitsh_kernel::{Metering, Notice, NoticeKind, Status, Stop, path};

use super::Shell;
use crate::state::{
    Attributes, Flag, Key, Lifetime, MAX_REFERENCES, Run, Scope, Selection, Target, Value, Var,
};

/// Whether [`Shell::after_change`] acts on this variable.
#[inline]
fn steers_shell(name: &[u8]) -> bool {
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

impl Shell {
    /// The visible variable of this name, which may be a dynamic one. A nameref is not followed.
    pub fn var(&mut self, name: &[u8]) -> Option<Arc<Var>> {
        self.state.vars.get(name).cloned().or_else(|| self.dynamic(name).map(Arc::new))
    }

    /// The variable that a target is in, if it exists.
    pub fn var_of(&mut self, target: &Target) -> Option<Arc<Var>> {
        match target.scope {
            Scope::Visible => self.var(&target.name),
            scope => self.state.vars.get_in(&target.name, scope).cloned(),
        }
    }

    /// The value of a variable that steers the shell, such as IFS or HOME. Namerefs are followed.
    pub fn setting(&self, name: &str) -> Option<&[u8]> {
        self.resolved(name.as_bytes())?.text()
    }

    /// A path with HOME in place of a leading `~/`, for text that does not go through tilde expansion.
    pub fn with_home(&self, text: &[u8]) -> Vec<u8> {
        match text.strip_prefix(b"~/").zip(self.setting("HOME")) {
            Some((rest, home)) => path::join(home, rest),
            None => text.to_vec(),
        }
    }

    /// The variable that a name leads to through any namerefs. A circular chain gives `None`, without a
    /// warning.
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

    /// Follows a chain of namerefs, and returns the name at its end with the scope to look it up in. That
    /// name may have a subscript. Returns `None` if the chain is too long, or after a warning if it is
    /// circular.
    pub fn follow_namerefs<'a>(&mut self, name: &'a [u8]) -> Option<(Cow<'a, [u8]>, Scope)> {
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
                // A local that refers to itself means the global: `x=g; f() { local -n x=x; echo $x; }; f`
                // prints `g`.
                return (level > 0).then_some((name.into(), Scope::GLOBAL));
            }
            current = next.to_vec().into();
        }
        None
    }

    /// Whether the name leads, through any namerefs, to an associative array.
    pub fn is_assoc(&self, name: &[u8]) -> bool {
        self.resolved(name).is_some_and(|var| var.value.is_assoc())
    }

    /// Charges the work of printing a variable, which quoting can make four times as long. The quoted text
    /// is then copied into its line. Returns false if a limit has ended the call.
    pub fn charge_for_printing(&self, var: &Var) -> bool {
        let (meter, bytes) = (self.meter(), var.value.bytes());
        meter.spend(1 + bytes / 16).and_then(|()| meter.admit(bytes.saturating_mul(2 * 4))).is_ok()
    }

    /// Applies `change` to a binding, which is made if there is none. Readonly and the other attributes are
    /// not checked.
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

    /// Acts on a change to a variable that steers the shell. For example, a new PATH empties the table of
    /// remembered commands.
    fn after_change(&mut self, name: &[u8]) {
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

    /// Sets a variable that the shell maintains, even if it is readonly.
    pub fn set(&mut self, name: &str, value: Value) -> Result<(), Stop> {
        self.edit(name.as_bytes(), Scope::Visible, |var| (var.value, var.is_set) = (value, true))
    }

    /// Sets a variable that the shell maintains to a string, even if it is readonly.
    pub fn set_text(&mut self, name: &str, text: impl Into<Vec<u8>>) -> Result<(), Stop> {
        self.set(name, Value::Scalar(text.into()))
    }

    /// The fast path of assignment: replaces the text of an ordinary short scalar in place. Returns false,
    /// having changed nothing, if the full assignment is needed. `is_number` says that the text is a decimal
    /// number.
    #[inline]
    pub fn overwrite(&mut self, name: &[u8], text: &[u8], is_number: bool) -> bool {
        FastPath::ShellAssignment.is_on()
            && !steers_shell(name)
            && !self.has(Flag::AllExport)
            && self.state.vars.overwrite(name, text, is_number)
    }

    /// Turns an option on or off as `set` and `shopt` do. An unsupported option is refused, with status 2.
    pub fn switch_option(&mut self, flag: Flag, on: bool) -> Run {
        if on && flag.is_unsupported() {
            return Ok(self.unsupported(flag.name()));
        }
        // `ignoreeof` and `posix` are each tied to a variable, and a script cannot change the first two
        // options here.
        match (flag, on) {
            (Flag::LoginShell | Flag::RestrictedShell, _) => return Ok(Status::SUCCESS),
            (Flag::Monitor, _) => self.cx.inherited_monitor = false,
            (Flag::IgnoreEof, true) => self.set_text("IGNOREEOF", "10")?,
            (Flag::IgnoreEof, false) => _ = self.unset(&Target::whole(b"IGNOREEOF"))?,
            (Flag::Posix, true) if !self.has(flag) => self.set_text("POSIXLY_CORRECT", "y")?,
            (Flag::Posix, false) => _ = self.unset(&Target::whole(b"POSIXLY_CORRECT"))?,
            _ => {}
        }
        self.state.options.set(flag, on);
        Ok(Status::SUCCESS)
    }

    /// Reports an assignment to a readonly variable, and returns false.
    pub fn refuse_readonly(&mut self, name: &[u8]) -> Run<bool> {
        self.complain_or_exit(&[name, b": readonly variable"]).map(|()| false)
    }

    /// Turns a nameref into an ordinary variable without a value, with bash's warning. It is about to become
    /// an array.
    pub fn demote_nameref(&mut self, target: &Target) -> Run<()> {
        self.complain(&[b"warning: ", &target.name, b": removing nameref attribute"]);
        Ok(self.edit(&target.name, target.scope, |var| {
            (var.value, var.is_set) = (Value::default(), false);
            var.attributes = var.attributes.without(Attributes::NAMEREF);
        })?)
    }

    /// Removes a variable or an element, and returns whether that was allowed. A local of the running
    /// function stays local: after `local v; unset v; v=1`, the global `v` is unchanged.
    pub fn unset(&mut self, target: &Target) -> Run<bool> {
        let name = &target.name[..];
        let Some(var) = self.var_of(target) else { return Ok(true) };
        if var.is(Attributes::READONLY) {
            self.fail(&[name, b": cannot unset: readonly variable"]);
            return Ok(false);
        }
        let (level, is_array, is_assoc) = (var.level, var.value.is_array(), var.value.is_assoc());
        let kept = if var.lifetime == Lifetime::Adopted { Attributes::EXPORT } else { Attributes::NONE };
        let is_eval_local = var.lifetime == Lifetime::EvalLocal && level > self.state.vars.function_level;
        drop(var);
        if self.state.vars.get(name).is_none() {
            self.unset_dynamic(name, target.key());
            return Ok(true);
        }
        match &target.part {
            Selection::Whole => {}
            Selection::Element(Key::Index(0)) if !is_array => {}
            _ if !is_array => return Ok(self.fail(&[name, b": not an array variable"]).is_success()),
            Selection::Bad(text) => {
                return Ok(self.fail(&[b"[", text, b"]: bad array subscript"]).is_success());
            }
            part => {
                self.edit(name, target.scope, |var| match part {
                    Selection::Element(key) => var.value.remove(key),
                    Selection::All { star } if is_assoc => {
                        var.value.remove(&Key::Name(vec![if *star { b'*' } else { b'@' }]))
                    }
                    _ => var.value = var.value.emptied(),
                })?;
                return Ok(true);
            }
        }
        if is_eval_local {
            self.edit(name, target.scope, |var| {
                *var = Var::declared(level, Attributes::EXPORT);
                var.lifetime = Lifetime::EvalLocal;
            })?;
        } else if level > 0 && (level == self.state.vars.function_level || self.has(Flag::LocalVarUnset)) {
            self.edit(name, target.scope, |var| *var = Var::declared(level, kept))?;
        } else {
            self.state.vars.remove(name, level, self.p.meter())?;
            self.after_change(name);
        }
        Ok(true)
    }

    /// If the name was assigned before the running command, moves that value into `scope` and exports it.
    /// This is why `x=1 export x` leaves `x` set.
    pub fn keep_temporary(&mut self, name: &[u8], scope: Scope) -> Run<()> {
        let level = self.state.vars.level;
        if self.state.vars.get(name).is_some_and(|var| {
            matches!(var.lifetime, Lifetime::Command | Lifetime::Eval) && var.level == level
        }) && let Some(temporary) = self.state.vars.remove(name, level, self.p.meter())?
        {
            self.edit(name, scope, |var| {
                (var.value, var.is_set) = (temporary.value.clone(), true);
                var.attributes = var.attributes.with(Attributes::EXPORT);
            })?;
        }
        Ok(())
    }

    /// If the name was assigned before a function call, or within a function before `eval` or `source`, makes that value
    /// outlive the command.
    pub fn prolong_temporary(&mut self, name: &[u8]) -> Run<()> {
        let function_level = self.state.vars.function_level;
        if self.state.vars.get(name).is_some_and(|var| {
            var.lifetime == Lifetime::Call
                || var.lifetime == Lifetime::Eval && (1..var.level).contains(&function_level)
        }) {
            self.edit(name, Scope::Visible, |var| var.lifetime = Lifetime::Lasting)?;
        }
        Ok(())
    }

    /// Closes the innermost scope and removes its bindings. A [`Lifetime::Lasting`] one passes its value
    /// outwards.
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
