//! The assignments before a command's name, as in `v=1 command`. They are bound in a scope of their own,
//! which closes when the command ends.

use super::redirect::Undo;
use crate::shell::Shell;
use crate::state::{Attributes, Flag, Flow, Lifetime, Run, Scope, Value, is_identifier};
use crate::syntax;
use crate::syntax::ast::{AssignedValue, Redirect, Simple};

impl Shell {
    /// For `set -k`: moves the arguments that are written as assignments to before the command's name.
    pub(super) fn move_keywords(&mut self, simple: &Simple) -> Run<Box<Simple>> {
        let mut moved = Box::new(Simple { assignments: simple.assignments.clone(), words: Vec::new() });
        for word in &simple.words {
            let parsed = syntax::parse_assignment(&word.raw, self.syntax_options(), self.meter());
            match self.parsed(parsed)? {
                Some(assignment) => moved.assignments.push(assignment),
                None => moved.words.push(word.clone()),
            }
        }
        Ok(moved)
    }

    /// The kind of binding that an assignment makes when it comes before this command.
    pub(super) fn lifetime_before(&self, argv: &[Vec<u8>]) -> Lifetime {
        let name = argv.iter().find(|word| !matches!(&word[..], b"command" | b"builtin"));
        match name.map(Vec::as_slice) {
            _ if self.state.functions.contains_key(&argv[0]) => Lifetime::Call,
            Some(b"eval" | b"source" | b".") => Lifetime::Eval,
            _ => Lifetime::Command,
        }
    }

    /// Applies a command's redirections with its assignments hidden, because `log=old; log=new true >"$log"`
    /// writes to `old`. `forks` says that bash would apply them in a child process.
    pub(super) async fn redirect_outside_scope(
        &mut self,
        redirects: &[Redirect],
        forks: bool,
    ) -> Run<Option<Undo>> {
        let concealed = self.state.vars.conceal(self.p.meter())?;
        let undo =
            if forks { self.redirect_as_child(redirects).await } else { self.redirect(redirects).await };
        self.state.vars.reveal(concealed, self.p.meter())?;
        undo
    }

    /// Binds the assignments before a command in the scope that was opened for them.
    pub(super) async fn bind_temporaries(&mut self, simple: &Simple, lifetime: Lifetime) -> Run<()> {
        for assignment in &simple.assignments {
            if let Some(index) = &assignment.subscript {
                self.not_an_identifier(&[&assignment.name[..], b"[", &index.word.raw, b"]"].concat());
                continue;
            }
            let text = match &assignment.value {
                AssignedValue::Scalar(word) => self.expand_string(word).await?,
                AssignedValue::Array(elements) => {
                    let items =
                        self.expand_array(elements, true).await?.into_iter().map(|item| item.into_text());
                    [b"(", &items.collect::<Vec<_>>().join(&b' ')[..], b")"].concat()
                }
            };
            self.trace_assignment(assignment, &text).await?;
            self.bind_temporary(&assignment.name, text, assignment.append, lifetime).await?;
        }
        Ok(())
    }

    /// Binds and exports one variable in the innermost scope. A readonly variable is reported and skipped.
    async fn bind_temporary(
        &mut self,
        name: &[u8],
        mut text: Vec<u8>,
        append: bool,
        lifetime: Lifetime,
    ) -> Run<()> {
        let followed = self.follow_namerefs(name).map(|(name, _)| name).filter(|name| is_identifier(name));
        let name = followed.as_deref().unwrap_or(name);
        match self.var(name) {
            _ if self.is_unassignable(name) => return Ok(()),
            Some(old) if old.is(Attributes::READONLY) => {
                self.refuse_readonly(name)?;
                return if self.has(Flag::Posix) { Err(Flow::Abort) } else { Ok(()) };
            }
            Some(old) if append && old.is(Attributes::INTEGER) => {
                let base = self.evaluate(old.text().unwrap_or_default()).await?;
                text = self.evaluate(&text).await?.wrapping_add(base).to_string().into_bytes();
            }
            Some(old) if append => text = [old.text().unwrap_or_default(), &text].concat(),
            _ => {}
        }
        Ok(self.edit(name, Scope::At(self.state.vars.level), |var| {
            (var.value, var.is_set, var.lifetime) = (Value::Scalar(text), true, lifetime);
            var.attributes = var.attributes.with(Attributes::EXPORT);
        })?)
    }
}
