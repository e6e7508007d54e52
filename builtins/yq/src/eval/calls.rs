//! Calling named operators. Those that steer evaluation or read files are here, and the rest in `operators`.

use std::sync::Arc;

use super::assign::update;
use super::{Evaluator, Found, Scope};
use crate::document::{NULL, Node, Place};
use crate::failure::{Attempt, Failure, rejected};
use crate::format::yaml::Anchors;
use crate::format::{Format, Settings};
use crate::operators::{Call, Control, Operator, Run, from_entries, to_entries};
use crate::syntax::{self, Expr};

impl Evaluator<'_> {
    fn at<'c>(&'c self, at: &'c Place, arguments: &'c [Place], scope: &'c Scope) -> Call<'c> {
        let (p, heap, options, patterns) = (&*self.p, self.heap, self.options, &self.patterns);
        Call { p, heap, options, patterns, layout: scope.layout(), at, arguments }
    }

    pub(super) async fn call(
        &mut self,
        operator: &Operator,
        arguments: &[Expr],
        input: &[Place],
        scope: &Scope,
    ) -> Attempt<Found> {
        let (mut found, reading) = (Vec::new(), scope.read_only());
        for at in input {
            self.heap.spend(1)?;
            self.p.tick().await;
            found.extend(match operator.run {
                Run::Values(run) => {
                    let mut values = Vec::new();
                    for argument in arguments {
                        values.push(self.first(argument, at, scope).await?);
                    }
                    run(&self.at(at, &values, scope))?
                }
                Run::Matches(run) => {
                    let matches = self.eval_one(&arguments[0], at, &reading).await?;
                    run(&self.at(at, &matches, scope))?
                }
                Run::Keyed(run) => {
                    let mut keyed = Vec::new();
                    for child in self.walker(false, &reading).children(at)? {
                        let keys = self
                            .eval_one(arguments.first().unwrap_or(&Expr::Identity), &child, &reading)
                            .await?;
                        keyed.push((child, keys));
                    }
                    run(&self.at(at, &[], scope), keyed)?
                }
                Run::Control(control) => Box::pin(self.control(control, arguments, at, scope)).await?,
            });
        }
        if operator.name() == "split_doc" {
            found.iter_mut().enumerate().for_each(|(index, place)| place.origin.document = index);
        }
        Ok(found)
    }

    /// The first result of an argument, or a null with no text.
    async fn first(&mut self, argument: &Expr, at: &Place, scope: &Scope) -> Attempt<Place> {
        let first = self.eval_one(argument, at, &scope.read_only()).await?.into_iter().next();
        Ok(first.unwrap_or_else(|| self.detached(self.heap.scalar(NULL, ""))))
    }

    async fn control(
        &mut self,
        control: Control,
        arguments: &[Expr],
        at: &Place,
        scope: &Scope,
    ) -> Attempt<Found> {
        let heap = self.heap;
        let argument = arguments.first().unwrap_or(&Expr::Identity);
        match control {
            Control::Select => {
                let conditions = self.eval_one(argument, at, &scope.read_only()).await?;
                Ok(conditions.iter().any(|it| it.node.is_truthy()).then(|| at.clone()).into_iter().collect())
            }
            Control::Map => {
                let children = self.walker(false, scope).children(at)?;
                let list = at.node.resolved();
                if children.is_empty() && !list.is_null() {
                    return Ok(vec![at.clone()]);
                }
                let mut items = Vec::new();
                for child in children {
                    items.extend(
                        heap.copies(self.eval_one(argument, &child, scope).await?.iter().map(|it| &it.node))?,
                    );
                }
                let (result, style) = (heap.seq(items), list.read().style);
                result.edit(|data| data.style = style);
                Ok(vec![self.detached(result)])
            }
            Control::MapValues => {
                for child in self.walker(false, scope).children(at)? {
                    if let Some(value) = self.eval_one(argument, &child, scope).await?.first() {
                        update(&child, &value.node, false, heap)?;
                    }
                }
                Ok(vec![at.clone()])
            }
            Control::WithEntries => {
                let Some(entries) = to_entries(&at.node, heap)? else { return Ok(Vec::new()) };
                let mut changed = Vec::new();
                for entry in self.walker(false, scope).children(&at.result(entries))? {
                    changed.extend(
                        self.eval_one(argument, &entry, scope).await?.iter().map(|it| it.node.clone()),
                    );
                }
                let (map, original) = (from_entries(&changed, heap)?, at.node.resolved());
                let notes = original.read().notes().clone();
                map.edit(|data| *data.notes_mut() = notes);
                Ok(vec![self.detached(map)])
            }
            Control::With => {
                for target in self.eval_one(argument, at, scope).await? {
                    self.eval_one(&arguments[1], &target, scope).await?;
                }
                Ok(vec![at.clone()])
            }
            Control::WithLayout => {
                let date_layout = Some(Arc::from(self.first(argument, at, scope).await?.node.text()));
                self.eval_one(&arguments[1], at, &Scope { date_layout, ..scope.clone() }).await
            }
            Control::Eval => {
                let mut found = Vec::new();
                for source in self.eval_one(argument, at, &scope.read_only()).await? {
                    let source = source.node.resolved().text();
                    let _charge = heap.charge(source.len().saturating_mul(size_of::<Expr>()));
                    found.extend(self.eval_one(&syntax::parse(&source, heap)?, at, scope).await?);
                }
                Ok(found)
            }
            Control::Load(format) => {
                let name = self.first(argument, at, scope).await?.node.resolved();
                if name.is_null() {
                    return Err(rejected!("filename expression returned nil"));
                }
                let node = self.load(&name.text(), format).await?;
                Ok(vec![self.detached(node)])
            }
        }
    }

    /// The contents of a file: as a string if no format is given, and as a list if it has several documents.
    async fn load(&mut self, name: &str, format: Option<Format>) -> Attempt<Node> {
        let contents = self.p.read_file(name.as_bytes()).await;
        let contents = contents.map_err(|errno| {
            Failure::of_file(&format!("failed to load {name}: open"), name.as_bytes(), errno)
        })?;
        let Some(format) = format else {
            let text =
                str::from_utf8(&contents).map_err(|error| Failure::Final(format!("{name}: {error}")))?;
            return Ok(self.heap.string(text));
        };
        let settings = Settings { takes_leading: false, is_edit: false, ..self.options.settings.clone() };
        let mut documents =
            format.read_in_turns(&contents, 0, &mut Anchors::new(), &settings, self.heap).await?.roots;
        Ok(match documents.len() {
            0 => self.heap.null(),
            1 => documents.remove(0),
            _ => self.heap.seq(documents),
        })
    }
}
