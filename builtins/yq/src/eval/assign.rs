//! Assignments, which change nodes in place and give back their input.

use super::{Evaluator, Found, Scope, arithmetic, groups};
use crate::document::{Heap, Kind, Node, Place, Slot};
use crate::failure::{Attempt, rejected};
use crate::operators::set_attribute;
use crate::syntax::{Change, Expr};

/// Makes the node at a place a copy of `value`.
pub fn update(at: &Place, value: &Node, replaces_tag: bool, heap: &Heap) -> Attempt<()> {
    // An alias put in the place of its own anchor would stand for itself.
    if value.is(&at.node) || value.resolved().is(&at.node) {
        return Ok(());
    }
    let copy = value.copied(heap)?;
    match (&at.slot, at.parent()) {
        (&Slot::Slice(from, to), Some(parent)) if copy.kind == Kind::Seq => parent.node.edit(|list| {
            let len = list.children.len();
            list.children.splice(from.min(len)..to.min(len), copy.children);
        }),
        (Slot::Slice(..), _) => return Err(rejected!("a slice can only be assigned an array")),
        _ => at.node.edit(|data| data.become_like(copy, replaces_tag)),
    }
    Ok(())
}

impl Evaluator<'_> {
    pub(super) async fn assign(
        &mut self,
        change: Change,
        is_relative: bool,
        [target, value]: &[Expr; 2],
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let reading = scope.read_only();
        for group in groups(input) {
            let targets = self.eval(target, group, scope).await?;
            if is_relative {
                // Children come after their parents in `..`, and must change before them.
                for at in targets.iter().rev() {
                    let scope = if matches!(change, Change::Value { .. }) { scope } else { &reading };
                    if let Some(value) = self.eval_one(value, at, scope).await?.first() {
                        self.change(change, at, &value.node, scope)?;
                    }
                }
                continue;
            }
            let values =
                if targets.is_empty() { Vec::new() } else { self.eval(value, group, &reading).await? };
            let chosen = if matches!(change, Change::Attribute(_)) { values.first() } else { values.last() };
            let Some(chosen) = chosen else { continue };
            // The value may be one of the targets, or hold one.
            let chosen = if targets.len() > 1 { chosen.node.copy(self.heap)? } else { chosen.node.clone() };
            for at in &targets {
                self.p.tick().await;
                self.change(change, at, &chosen, scope)?;
            }
        }
        Ok(input.to_vec())
    }

    fn change(&self, change: Change, at: &Place, value: &Node, scope: &Scope) -> Attempt<()> {
        match change {
            Change::Value { replaces_tag } => update(at, value, replaces_tag, self.heap),
            Change::Compound(operator) => {
                let result = arithmetic::apply(operator, &at.node, value, scope.layout(), self.heap)?;
                update(at, &result, !at.node.is_null(), self.heap)
            }
            Change::Attribute(attribute) => set_attribute(at, attribute, &value.resolved().text(), self.heap),
        }
    }
}
