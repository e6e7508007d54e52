//! Following paths: keys, indexes, slices and `..`.

use std::sync::Arc;

use hermitsh_kernel::Stop;

use super::compare::is_wildcard_match;
use super::{Evaluator, Found, Scope, groups};
use crate::document::{Heap, INT, Kind, MAP, Merging, NULL, Node, Place, SEQ, Slot, Style, scalar};
use crate::failure::{Attempt, Failure, rejected};
use crate::syntax::Expr;

/// How steps are taken.
pub struct Walker<'w> {
    pub heap: &'w Heap,
    pub merging: Merging,
    /// Whether a missing child is created, as null.
    pub creates: bool,
    /// Whether a key on a list finds nothing, rather than being an error.
    pub is_optional: bool,
    /// Whether `*` and `?` in a key match any text and any character.
    pub has_wildcards: bool,
}

impl Walker<'_> {
    /// The collection at a place. Null becomes an empty one of `kind`, where children may be created.
    fn enter(&self, at: &Place, kind: Kind) -> Arc<Place> {
        let at = at.resolved();
        if self.creates && at.node.kind() == Kind::Scalar && at.node.tag() == NULL {
            let tag = if kind == Kind::Map { MAP } else { SEQ };
            at.node.edit(|data| (data.kind, data.tag, data.text) = (kind, tag.into(), String::new()));
        }
        Arc::new(at)
    }

    pub fn children(&self, at: &Place) -> Result<Found, Stop> {
        self.enter(at, Kind::Seq).children(self.merging, self.heap)
    }

    pub fn child(&self, at: &Place, key: &Node) -> Attempt<Found> {
        let key = key.resolved();
        let parent = self.enter(at, if key.tag() == INT { Kind::Seq } else { Kind::Map });
        match parent.node.kind() {
            Kind::Map => Ok(self.values(&parent, &key)?),
            Kind::Seq => self.item(&parent, &key.text()),
            Kind::Scalar | Kind::Alias => Ok(Vec::new()),
        }
    }

    fn values(&self, parent: &Arc<Place>, key: &Node) -> Result<Found, Stop> {
        let (name, map) = (key.text(), &parent.node);
        let is_pattern = self.has_wildcards && name.contains(['*', '?']);
        let mut found = Vec::new();
        if is_pattern || name != "<<" && map.has_merge_key() {
            for child in parent.children(self.merging, self.heap)? {
                let Slot::Value(key) = &child.slot else { continue };
                self.heap.spend(1)?;
                let text = key.resolved().text();
                if text == name || is_pattern && is_wildcard_match(&text, &name, self.heap)? {
                    found.push(child);
                }
            }
        } else if let Some([key, value]) = map.entry(&name, self.heap)? {
            found.push(parent.child(value, Slot::Value(key)));
        }
        if found.is_empty() && self.creates {
            let (key, value) = (self.heap.scalar(key.tag(), name), self.heap.null());
            unflow_if_empty(map);
            map.push_entry(key.clone(), value.clone());
            found.push(parent.child(value, Slot::Value(key)));
        }
        Ok(found)
    }

    fn item(&self, parent: &Arc<Place>, key: &str) -> Attempt<Found> {
        let (list, len) = (&parent.node, parent.node.read().children.len());
        let index = match scalar::integer(key) {
            Some(index) => index,
            None if self.is_optional => return Ok(Vec::new()),
            None => return Err(rejected!("cannot index array with '{key}'")),
        };
        let position = usize::try_from(if index < 0 { index + len as i128 } else { index })
            .map_err(|_| rejected!("index [{index}] out of range, array size is {len}"))?;
        for _ in (len..=position).take_while(|_| self.creates) {
            self.heap.spend(1)?;
            unflow_if_empty(list);
            list.edit(|data| data.children.push(self.heap.null()));
        }
        let item = list.read().children.get(position).cloned();
        Ok(vec![parent.child(item.unwrap_or_else(|| self.heap.null()), Slot::Item(position))])
    }
}

/// `{}` and `[]` are the only way to write an empty collection, so they show no wish for the flow style.
pub fn unflow_if_empty(node: &Node) {
    node.edit(|data| data.style = if data.children.is_empty() { Style::Plain } else { data.style });
}

/// Adds a place and everything in it. Aliases are not followed.
pub fn descend(at: &Place, with_keys: bool, heap: &Heap, found: &mut Found) -> Result<(), Stop> {
    heap.descend()?;
    found.push(at.clone());
    let data = at.node.read();
    if data.children.is_empty() {
        return Ok(());
    }
    let parent = Arc::new(at.clone());
    for (index, child) in data.children.iter().enumerate() {
        let slot = match data.kind {
            Kind::Map if index % 2 == 1 => Slot::Value(data.children[index - 1].clone()),
            Kind::Map if with_keys => Slot::Key,
            Kind::Map => continue,
            _ => Slot::Item(index),
        };
        descend(&parent.child(child.clone(), slot), with_keys, heap, found)?;
    }
    Ok(())
}

impl<'e> Evaluator<'e> {
    pub(super) fn walker(&self, is_optional: bool, scope: &Scope) -> Walker<'e> {
        let merging = self.options.settings.merging(Merging::Looking);
        Walker { heap: self.heap, merging, creates: !scope.is_read_only, is_optional, has_wildcards: true }
    }

    pub(super) async fn index(
        &mut self,
        target: &Expr,
        indexes: Option<&Expr>,
        is_optional: bool,
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let (walker, mut found) = (self.walker(is_optional, scope), Vec::new());
        for group in groups(input) {
            let targets = self.eval(target, group, scope).await?;
            let keys = match indexes {
                Some(indexes) => {
                    Some(self.eval(indexes, &group[..group.len().min(1)], &scope.read_only()).await?)
                }
                None => None,
            };
            for at in &targets {
                self.p.tick().await;
                let Some(keys) = &keys else {
                    found.extend(walker.children(at)?);
                    continue;
                };
                for key in keys {
                    self.heap.spend(1)?;
                    found.extend(walker.child(at, &key.node)?);
                }
            }
        }
        Ok(found)
    }

    pub(super) async fn slice(
        &mut self,
        target: &Expr,
        bounds: &[Option<Expr>; 2],
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let mut found = Vec::new();
        for at in self.eval(target, input, scope).await? {
            let at = Arc::new(at.resolved());
            let (kind, text) = (at.node.kind(), at.node.text());
            let len = if kind == Kind::Scalar { text.chars().count() } else { at.node.read().children.len() };
            let mut range = [0, len];
            for (end, bound) in range.iter_mut().zip(bounds) {
                let Some(bound) = bound else { continue };
                let numbers = self.eval_one(bound, &at, &scope.read_only()).await?;
                let number =
                    numbers.first().and_then(|number| scalar::integer(&number.node.resolved().text()));
                let number = number.ok_or_else(|| rejected!("expected to find 1 number in a slice"))?;
                *end =
                    (if number < 0 { number + len as i128 } else { number }).clamp(0, len as i128) as usize;
            }
            let (from, to) = (range[0], range[1].max(range[0]));
            found.push(match kind {
                Kind::Seq => {
                    let items = self.heap.copies(&at.node.read().children[from..to])?;
                    at.child(self.heap.seq(items), Slot::Slice(from, to))
                }
                Kind::Scalar if at.node.is_null() => at.result(self.heap.null()),
                Kind::Scalar => {
                    at.result(self.heap.string(text.chars().take(to).skip(from).collect::<String>()))
                }
                _ => return Err(Failure::Rejected("cannot slice a map".into())),
            });
        }
        Ok(found)
    }
}
