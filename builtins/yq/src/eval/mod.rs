//! Evaluating a filter. Each part of it takes a list of places and gives a list of places.

pub mod arithmetic;
pub mod assign;
mod calls;
pub mod compare;
mod merge;
pub mod traverse;

use std::sync::Arc;

use hermitsh_kernel::{BoxFuture, Process};

use super::document::{Heap, Kind, Node, Place, Slot};
use super::failure::{Attempt, rejected};
use super::operators::{Patterns, as_text};
use super::options::Options;
use super::syntax::{Arithmetic, Binary, Expr, MergeFlags};
use super::time::RFC3339;

pub type Found = Vec<Place>;

pub struct Evaluator<'e> {
    pub p: &'e mut Process,
    pub heap: &'e Heap,
    pub options: &'e Options,
    pub patterns: Patterns,
}

struct Variable {
    name: String,
    /// None if the source of `as` found nothing.
    value: Option<Place>,
    outer: Option<Arc<Variable>>,
}

#[derive(Clone, Default)]
pub struct Scope {
    variables: Option<Arc<Variable>>,
    /// A path that does not exist is created as it is followed, and finds nothing only in a read-only scope.
    is_read_only: bool,
    /// The layout that `with_dtf` set.
    date_layout: Option<Arc<str>>,
}

impl Scope {
    pub fn with(&self, name: &str, value: Option<Place>) -> Self {
        let variable = Variable { name: name.into(), value, outer: self.variables.clone() };
        Self { variables: Some(Arc::new(variable)), ..self.clone() }
    }

    fn read_only(&self) -> Self {
        Self { is_read_only: true, ..self.clone() }
    }

    fn layout(&self) -> &str {
        self.date_layout.as_deref().unwrap_or(RFC3339)
    }
}

/// The inputs that an operator sees at once: all the documents of `eval-all`, or else each input by itself.
fn groups(input: &[Place]) -> Vec<&[Place]> {
    if are_together(input) { vec![input] } else { each(input) }
}

fn are_together(input: &[Place]) -> bool {
    input.iter().all(|place| matches!(place.slot, Slot::Together))
}

/// Each input by itself or, since a literal is there even after a failed `select`, one turn with no input.
fn each(input: &[Place]) -> Vec<&[Place]> {
    if input.is_empty() { vec![input] } else { input.chunks(1).collect() }
}

/// Whether a filter only changes its input, and then gives it back.
fn gives_its_input(expr: &Expr) -> bool {
    match expr {
        Expr::Identity | Expr::Assign { .. } => true,
        Expr::Pipe(parts) | Expr::Union(parts) => parts.iter().all(gives_its_input),
        Expr::Call(operator, _) => {
            ["del", "del_paths", "set_path", "with", "map_values", "explode", "sort_keys"]
                .contains(&operator.name())
        }
        _ => false,
    }
}

impl Evaluator<'_> {
    pub fn eval<'a>(
        &'a mut self,
        expr: &'a Expr,
        input: &'a [Place],
        scope: &'a Scope,
    ) -> BoxFuture<'a, Attempt<Found>> {
        Box::pin(async move {
            self.heap.descend()?;
            self.heap.admit(size_of_val(input))?;
            self.p.work(input.len() / 8).await;
            self.step(expr, input, scope).await
        })
    }

    /// The future for one kind of expression. Each is boxed apart, which keeps the common ones small.
    fn step<'a>(
        &'a mut self,
        expr: &'a Expr,
        input: &'a [Place],
        scope: &'a Scope,
    ) -> BoxFuture<'a, Attempt<Found>> {
        match expr {
            Expr::Identity
            | Expr::Literal(..)
            | Expr::Variable(_)
            | Expr::Key { .. }
            | Expr::Recurse { .. } => Box::pin(self.leaf(expr, input, scope)),
            Expr::Template(parts) => Box::pin(self.template(parts, input, scope)),
            Expr::Index { target, indexes, is_optional } => {
                Box::pin(self.index(target, indexes.as_deref(), *is_optional, input, scope))
            }
            Expr::Slice { target, bounds } => Box::pin(self.slice(target, bounds, input, scope)),
            Expr::Pipe(stages) => Box::pin(self.pipe(stages, input, scope)),
            Expr::Union(items) => Box::pin(self.union(items, input, scope)),
            Expr::Array(items) => Box::pin(self.array(items.as_deref(), input, scope)),
            Expr::Object(entries) => Box::pin(self.object(entries, input, scope)),
            Expr::Binary(operator, sides) => Box::pin(self.binary(*operator, sides, input, scope)),
            Expr::Assign { change, is_relative, sides } => {
                Box::pin(self.assign(*change, *is_relative, sides, input, scope))
            }
            Expr::Bind { name, is_reference, parts } => {
                Box::pin(self.bind(name, *is_reference, parts, input, scope))
            }
            Expr::Reduce { name, parts } => Box::pin(self.reduce(name, parts, input, scope)),
            Expr::Call(operator, arguments) => Box::pin(self.call(operator, arguments, input, scope)),
        }
    }

    async fn eval_one(&mut self, expr: &Expr, at: &Place, scope: &Scope) -> Attempt<Found> {
        self.eval(expr, std::slice::from_ref(at), scope).await
    }

    fn detached(&self, node: Node) -> Place {
        Place::detached(node, self.heap)
    }

    async fn leaf(&mut self, expr: &Expr, input: &[Place], scope: &Scope) -> Attempt<Found> {
        let mut found = Vec::new();
        for turn in each(input) {
            self.heap.spend(1)?;
            self.p.tick().await;
            match (expr, turn) {
                (Expr::Literal(tag, text), _) => found.push(self.detached(self.heap.scalar(*tag, text))),
                (Expr::Variable(name), _) => {
                    let mut variables =
                        std::iter::successors(scope.variables.as_deref(), |it| it.outer.as_deref());
                    let variable = variables.find(|variable| variable.name == *name);
                    return Ok(variable
                        .ok_or_else(|| rejected!("${name} is not defined"))?
                        .value
                        .iter()
                        .cloned()
                        .collect());
                }
                (_, []) => {}
                (Expr::Key { name, is_optional }, [at, ..]) => {
                    found.extend(self.walker(*is_optional, scope).child(at, &self.heap.string(name))?);
                }
                (Expr::Recurse { with_keys }, [at, ..]) => {
                    traverse::descend(at, *with_keys, self.heap, &mut found)?
                }
                (_, [at, ..]) => found.push(at.clone()),
            }
        }
        Ok(found)
    }

    async fn template(&mut self, parts: &[Expr], input: &[Place], scope: &Scope) -> Attempt<Found> {
        let mut found = Vec::new();
        for turn in each(input) {
            let mut text = self.heap.buffer();
            for part in parts {
                if let Some(first) = self.eval(part, turn, scope).await?.first() {
                    text.push(&as_text(&first.node, &self.options.settings, self.heap)?);
                }
            }
            found.push(self.detached(self.heap.string(text.into_string())));
        }
        Ok(found)
    }

    async fn pipe(&mut self, stages: &[Expr], input: &[Place], scope: &Scope) -> Attempt<Found> {
        let mut found = None;
        for stage in stages {
            found = Some(self.eval(stage, found.as_deref().unwrap_or(input), scope).await?);
        }
        Ok(found.unwrap_or_default())
    }

    async fn union(&mut self, items: &[Expr], input: &[Place], scope: &Scope) -> Attempt<Found> {
        // `.a = 1, .b = 2` changes one document twice, and gives it once.
        let repeats = items.iter().rev().take_while(|item| gives_its_input(item)).count().saturating_sub(1);
        let mut found = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let results = self.eval(item, input, scope).await?;
            if index < items.len() - repeats {
                found.extend(results);
            }
        }
        Ok(found)
    }

    async fn array(&mut self, items: Option<&Expr>, input: &[Place], scope: &Scope) -> Attempt<Found> {
        let mut found = Vec::new();
        for group in groups(input) {
            // A list made from all the documents has nothing for those that lack a key.
            let scope = &if are_together(group) { scope.read_only() } else { scope.clone() };
            let items = match items {
                Some(items) if !group.is_empty() => self.eval(items, group, scope).await?,
                _ => Vec::new(),
            };
            let list = self.heap.seq(self.heap.copies(items.iter().map(|item| &item.node))?);
            found.push(if let [at] = group { at.result(list) } else { self.detached(list) });
        }
        Ok(found)
    }

    /// Gives a map for each way to choose one key and value from every entry.
    async fn object(&mut self, entries: &[[Expr; 2]], input: &[Place], scope: &Scope) -> Attempt<Found> {
        let (heap, mut found) = (self.heap, Vec::new());
        for turn in each(input) {
            let mut maps = if entries.is_empty() { vec![heap.map(Vec::new())] } else { Vec::new() };
            for [keys, values] in entries {
                let mut choices = Vec::new();
                for key in self.eval(keys, turn, scope).await? {
                    for value in self.eval(values, turn, scope).await? {
                        choices.push(heap.map(heap.copies([&key.node, &value.node])?));
                    }
                }
                maps = match (&maps[..], &choices[..]) {
                    ([], _) => choices,
                    ([map], [choice]) => {
                        merge::merge(map, choice, MergeFlags::default(), heap).map(|()| maps)?
                    }
                    _ => {
                        let pairs =
                            maps.iter().flat_map(|map| choices.iter().map(move |choice| (map, choice)));
                        let merged = pairs
                            .map(|(map, choice)| merge::merged(map, choice, MergeFlags::default(), heap));
                        merged.collect::<Result<_, _>>()?
                    }
                };
            }
            let origin = turn.first().map(|at| at.origin).unwrap_or_default();
            found.extend(maps.into_iter().map(|map| Place::new(map, origin, heap)));
        }
        Ok(found)
    }

    /// Applies an operator to each pair of results from its two sides.
    async fn binary(
        &mut self,
        operator: Binary,
        [left, right]: &[Expr; 2],
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let may_create = matches!(operator, Binary::Alternative | Binary::Equal | Binary::Order(..));
        let scope = &if may_create { scope.clone() } else { scope.read_only() };
        let or_absent = |found: Found, allows_absent: bool| match found.is_empty() && allows_absent {
            true => vec![None],
            false => found.into_iter().map(Some).collect(),
        };
        let mut found = Vec::new();
        for group in groups(input) {
            let needs_both = match operator {
                // After a failed `select`, `"name: " + .name` gives nothing, although the literal is there.
                Binary::Arithmetic(Arithmetic::Add) => group.is_empty(),
                Binary::Arithmetic(_) => true,
                _ => false,
            };
            for one in or_absent(self.eval(left, group, scope).await?, !needs_both && !group.is_empty()) {
                let is_true = one.as_ref().is_some_and(|one| one.node.is_truthy());
                match operator {
                    Binary::Alternative if is_true => found.extend(one),
                    Binary::Or | Binary::And if is_true == (operator == Binary::Or) => {
                        found.push(self.truth(is_true, one.as_ref()));
                    }
                    _ => {
                        for other in or_absent(self.eval(right, group, scope).await?, !needs_both) {
                            self.heap.spend(1)?;
                            self.p.tick().await;
                            found.extend(self.combine(operator, one.as_ref(), other.as_ref(), scope)?);
                        }
                    }
                }
            }
        }
        Ok(found)
    }

    fn truth(&self, truth: bool, about: Option<&Place>) -> Place {
        let node = self.heap.boolean(truth);
        about.map_or_else(|| self.detached(node.clone()), |at| at.result(node.clone()))
    }

    /// A side is absent if it found nothing.
    fn combine(
        &self,
        operator: Binary,
        left: Option<&Place>,
        right: Option<&Place>,
        scope: &Scope,
    ) -> Attempt<Option<Place>> {
        let node = |side: Option<&Place>| side.map_or_else(|| self.heap.null(), |side| side.node.resolved());
        let truth = match (operator, left, right) {
            (Binary::Arithmetic(operator), Some(left), Some(right)) => {
                let result = arithmetic::apply(operator, &left.node, &right.node, scope.layout(), self.heap)?;
                // What is merged into a literal is still from the document that it came from.
                let is_merge = result.kind() == Kind::Map && left.origin == Default::default();
                let mut place = left.with(result);
                place.origin = if is_merge { right.origin } else { left.origin };
                return Ok(Some(place));
            }
            (Binary::Arithmetic(_), ..) => {
                return Ok(left
                    .or(right)
                    .map(|side| side.node.copy(self.heap).map(|it| side.with(it)))
                    .transpose()?);
            }
            // The right side may have assigned to the left, as in `.a // (.a = 0)`.
            (Binary::Alternative, Some(left), _) if left.node.is_truthy() => return Ok(Some(left.clone())),
            (Binary::Alternative, ..) => return Ok(right.or(left).cloned()),
            (Binary::And | Binary::Or, ..) => node(right).is_truthy(),
            (Binary::Equal | Binary::Unequal, ..) => {
                compare::matches(&node(left), &node(right), self.heap)? == (operator == Binary::Equal)
            }
            (Binary::Order(wanted, or_equal), ..) => {
                compare::order(&node(left), &node(right), scope.layout())?
                    .is_some_and(|order| order == wanted || or_equal && order.is_eq())
            }
        };
        Ok(Some(self.truth(truth, left.or(right))))
    }

    async fn bind(
        &mut self,
        name: &str,
        is_reference: bool,
        [source, body]: &[Expr; 2],
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let mut found = Vec::new();
        for group in groups(input) {
            let values = self.eval(source, group, &scope.read_only()).await?;
            if values.is_empty() && !group.is_empty() {
                found.extend(self.eval(body, group, &scope.with(name, None)).await?);
            }
            for value in values {
                let value = if is_reference { value } else { value.with(value.node.copy(self.heap)?) };
                found.extend(self.eval(body, group, &scope.with(name, Some(value))).await?);
            }
        }
        Ok(found)
    }

    async fn reduce(
        &mut self,
        name: &str,
        [source, start, step]: &[Expr; 3],
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let values = self.eval(source, input, scope).await?;
        // The source sees all the inputs, and there is one reduction for them all.
        let mut result = self.eval(start, &input[..input.len().min(1)], scope).await?;
        for value in values {
            result = self.eval(step, &result, &scope.with(name, Some(value))).await?;
        }
        Ok(result)
    }
}
