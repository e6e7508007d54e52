//! The fast path for the commonest commands in loops: assignments, `[`, `[[ … ]]`, `(( … ))` and `local`. It
//! runs them without making a future.
//!
//! A command either runs completely, or is declined with `None` before anything has changed, and then takes
//! the general path. Every command is declined while something could observe the difference, such as `set -x`
//! or a DEBUG trap.

use std::sync::Arc;

use hermitsh_engines::FastPath;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_kernel::Status;

use super::COMMAND_WORK;
use super::primaries::compare_numbers;
use crate::shell::Shell;
use crate::state::{Attributes, Event, Flag, Key, Lifetime, Scope, Value, is_identifier, plain_number};
use crate::syntax::ast::{
    AssignedValue, Assignment, Command, CommandKind, Comparison, Condition, Element, Part, Simple, Word,
};

impl Shell {
    /// Runs a command on the fast path and returns its status, or returns `None` if it needs the general
    /// path.
    pub(super) fn run_quickly(&mut self, command: &Arc<Command>) -> Option<Status> {
        let is_observed = [Flag::XTrace, Flag::NoExec, Flag::Keyword, Flag::AllExport]
            .map(|flag| self.has(flag))
            != [false; 4]
            || self.has_trap(Event::Debug)
            || self.p.pending_signal().is_some()
            || !self.outbox.is_empty();
        if !FastPath::ShellCommands.is_on()
            || !command.redirects.is_empty()
            || is_observed
            || self.meter().is_due(COMMAND_WORK)
        {
            return None;
        }
        let may_fail = self.cx.in_condition || !(self.has(Flag::ErrExit) || self.has_trap(Event::Err));
        let succeeded = match &command.kind {
            CommandKind::Simple(Simple { assignments, words }) => {
                let succeeded = match (&assignments[..], &words[..]) {
                    ([assignment], []) => self.quick_assignment(assignment).map(|()| true)?,
                    _ if self.cx.hook.is_some() => return None,
                    ([], [name, inner @ .., last]) if name.raw == "[" && last.raw == "]" && may_fail => {
                        self.quick_test(inner)?
                    }
                    ([], [name, operands @ ..]) if name.raw == "local" => {
                        self.quick_locals(operands).map(|()| true)?
                    }
                    _ => return None,
                };
                self.builtin = "";
                succeeded
            }
            CommandKind::Conditional(condition) if may_fail => self.quick_condition(condition)?,
            CommandKind::Arithmetic(expression) if may_fail => self.quick_number(expression)? != 0,
            _ => return None,
        };
        self.make_current(command);
        self.cx.pipe_status.clear();
        self.cx.pipe_status.push(Status::from_success(succeeded));
        Some(Status::from_success(succeeded))
    }

    /// Whether the name of a builtin still runs that builtin, which is neither disabled nor hidden by a
    /// function.
    fn is_builtin(&self, name: &[u8]) -> bool {
        !self.state.functions.contains_key(name) && !self.state.disabled.contains_key(name)
    }

    /// Sets `$_`, reusing its buffer.
    fn set_last_argument(&mut self, parts: &[&[u8]]) {
        self.cx.last_argument.clear();
        parts.iter().for_each(|part| self.cx.last_argument.extend_from_slice(part));
    }

    fn quick_assignment(&mut self, assignment: &Assignment) -> Option<()> {
        let mut text = std::mem::take(&mut self.scratch);
        text.clear();
        let assigned = self.quick_store(assignment, &mut text);
        self.scratch = text;
        assigned.map(|()| self.set_last_argument(&[]))
    }

    /// Expands an assignment's value into the buffer `text`, and stores it. The forms are `x=v`, `x+=v`,
    /// `a[i]=v` and `a+=(v)`.
    fn quick_store(&mut self, assignment: &Assignment, text: &mut Vec<u8>) -> Option<()> {
        let Assignment { name, subscript, append, value, .. } = assignment;
        let word = match value {
            AssignedValue::Scalar(word) => word,
            AssignedValue::Array(elements) => match &elements[..] {
                [Element::Plain(word)] if word.plain || matches!(word.parts[..], [Part::DoubleQuoted(_)]) => {
                    word
                }
                _ => return None,
            },
        };
        self.quick_append(&word.parts, text)?;
        let is_list = matches!(value, AssignedValue::Array(_));
        if subscript.is_none() && !append && !is_list && self.overwrite(name, text, false) {
            return Some(());
        }
        let var = self.state.vars.get(name).filter(|var| var.attributes == Attributes::NONE)?;
        let key = match (subscript, &var.value) {
            (None, Value::Indexed(_)) if is_list && *append => Key::Index(var.value.end()),
            _ if is_list => return None,
            (Some(subscript), array) => self.quick_key(array, subscript)?,
            (None, _) => Key::Index(0),
        };
        self.edit(name, Scope::Visible, |var| {
            var.value.put(&key, text.clone(), *append && !is_list && var.is_set);
            var.is_set = true;
        })
        .ok()
    }

    /// Runs `local name name=text …`, if each name is new to the function and hides at most an ordinary
    /// variable without attributes.
    fn quick_locals(&mut self, operands: &[Word]) -> Option<()> {
        let level = self.state.vars.function_level;
        if level == 0 || !(1..16).contains(&operands.len()) || self.has(Flag::LocalVarInherit) {
            return None;
        }
        let mut locals = Vec::with_capacity(operands.len());
        for word in operands {
            let (name, text) = match word.assignment.as_deref() {
                _ if word.braces => return None,
                None if is_identifier(&word.raw) => (&word.raw[..], None),
                Some(Assignment {
                    name,
                    subscript: None,
                    append: false,
                    value: AssignedValue::Scalar(word),
                    ..
                }) => (&name[..], Some(self.quick_text(&word.parts)?)),
                _ => return None,
            };
            let is_new = self.state.vars.get(name).is_none_or(|outer| {
                outer.level < level
                    && outer.attributes == Attributes::NONE
                    && outer.lifetime == Lifetime::Ordinary
            });
            locals.push((is_new && !self.is_unassignable(name)).then_some((name, text))?);
        }
        match locals.last().filter(|_| self.is_builtin(b"local"))? {
            (name, Some(text)) => self.set_last_argument(&[name, b"=", text]),
            (name, None) => self.set_last_argument(&[name]),
        }
        for (name, text) in locals {
            // This fails only when the call has ended.
            self.edit(name, Scope::At(level), |var| {
                if let Some(text) = text {
                    (var.value, var.is_set) = (Value::Scalar(text), true);
                }
            })
            .ok()?;
        }
        Some(())
    }

    /// The text of a word, if it is certain to expand to exactly one argument.
    fn quick_argument<'a>(&'a self, word: &'a Word) -> Option<&'a [u8]> {
        let (text, quoted) = self.quick_borrow(&word.parts)?;
        let is_whole = || {
            !text.is_empty()
                && text.iter().all(u8::is_ascii_alphanumeric)
                && self
                    .setting("IFS")
                    .is_none_or(|ifs| ifs.len() <= 3 && ifs.iter().all(u8::is_ascii_whitespace))
        };
        (word.plain || quoted || is_whole()).then_some(text)
    }

    /// Evaluates the words between `[` and `]`, if they are `-n`, `-z` or one comparison of strings or
    /// numbers.
    fn quick_test(&mut self, words: &[Word]) -> Option<bool> {
        let holds = match words {
            _ if !self.is_builtin(b"[") => return None,
            [operator, operand] if operator.raw == "-n" || operator.raw == "-z" => {
                self.quick_argument(operand)?.is_empty() == (operator.raw == "-z")
            }
            [left, operator, right] => {
                let (left, right) = (self.quick_argument(left)?, self.quick_argument(right)?);
                match &operator.raw[..] {
                    b"=" | b"==" => left == right,
                    b"!=" => left != right,
                    operator @ (b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge") => {
                        compare_numbers(plain_number(left)?, operator, plain_number(right)?)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        self.set_last_argument(&[b"]"]);
        Some(holds)
    }

    /// Evaluates a condition of `[[ … ]]` that only tests strings, globs and decimal numbers.
    fn quick_condition(&self, condition: &Condition) -> Option<bool> {
        use Comparison::*;
        if self.meter().is_stack_deep() || self.meter().is_due(1) {
            return None;
        }
        let text = |word| self.quick_borrow(word).map(|(text, _)| text);
        Some(match condition {
            Condition::Or(terms) | Condition::And(terms) => {
                let decisive = matches!(condition, Condition::Or(_));
                for term in terms {
                    if self.quick_condition(term)? == decisive {
                        return Some(decisive);
                    }
                }
                !decisive
            }
            Condition::Not(inner) => !self.quick_condition(inner)?,
            Condition::Group(inner) => self.quick_condition(inner)?,
            Condition::Unary(operator @ (b'n' | b'z'), word) => {
                text(&word.parts)?.is_empty() == (*operator == b'z')
            }
            Condition::Binary(left, order @ (Eq | Ne | Lt | Le | Gt | Ge), right) => compare_numbers(
                plain_number(text(&left.parts)?)?,
                order.symbol().as_bytes(),
                plain_number(text(&right.parts)?)?,
            ),
            Condition::Binary(left, comparison @ (Matches | MatchesPosix | Differs), right) => {
                let (left, (pattern, quoted)) = (text(&left.parts)?, self.quick_borrow(&right.parts)?);
                let matches = if quoted {
                    (!self.has(Flag::NoCaseMatch)).then_some(left == pattern)?
                } else {
                    let options = glob::Options { extglob: true, ..self.pattern_options(pattern, true) };
                    Glob::new(pattern, options, self.meter()).ok()?.matches(left, self.meter()).ok()?
                };
                matches != (*comparison == Differs)
            }
            _ => return None,
        })
    }
}
