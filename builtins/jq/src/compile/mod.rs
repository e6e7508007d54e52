//! From our syntax tree to a filter that jaq runs.
//!
//! The tree is lowered to jaq's, which is where jq's semantics and the limits come in: each construct
//! on which the two differ becomes a call of one of our natives, and each way to loop or recurse passes
//! a check of the budget. Only the parts of the library that the filter reaches are parsed and linked.

mod bindings;
mod calls;
mod direct;
mod expressions;
mod terms;

use std::collections::BTreeMap;

use hermitsh_engines::Stop;
use jaq_core::Compiler;
use jaq_core::load::parse::Def;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::native::Fun;

use self::terms::Term;
use super::budget;
use super::engine::{CompiledFilter, Jq};
use super::library::Library;
use super::library::direct::Direct;
use super::syntax::{self, Expr, Module, Problem, Span};
use super::value::{Object, Text, Value};

/// A program or library, parsed.
pub struct Unit {
    pub file: String,
    pub source: Text,
    pub module: Module,
    /// What each of the module's imports was found to be.
    pub imports: Vec<Imported>,
}

pub enum Imported {
    /// The position of an earlier unit.
    Unit(usize),
    Data(Value),
}

/// The messages that explain why a program does not compile. Empty if the budget stopped.
#[derive(Default)]
pub struct Errors(pub Vec<String>);

impl From<Stop> for Errors {
    fn from(_: Stop) -> Self {
        Self::default()
    }
}

impl Unit {
    pub fn parse(file: String, source: Text) -> Result<Self, Errors> {
        match syntax::parse(&file, source.as_str()) {
            Ok(module) => Ok(Self { file, source, module, imports: Vec::new() }),
            Err(rejection) => {
                Err(Errors(rejection.0.iter().map(|p| p.render(&file, source.as_str())).collect()))
            }
        }
    }
}

/// Compiles the last of `units`, whose imports come before it.
///
/// `variables` are the global ones, by name without `$`. `extension` adds to the library and overrides it.
// `npm/scripts/asyncify.js` finds this function by name, so it must not be inlined.
#[inline(never)]
pub fn compile(
    units: &[Unit],
    variables: &Object,
    extension: Option<&'static Library>,
) -> Result<CompiledFilter, Errors> {
    let arena = Arena::default();
    let mut lowering = Lowering::new(&arena, variables, extension);
    let mut exports = Vec::new();
    let mut main = Term::Id;
    for (position, unit) in units.iter().enumerate() {
        let exported = lowering.unit(unit, &exports)?;
        exports.push(exported);
        match (&unit.module.body, position + 1 == units.len()) {
            (Some(body), true) => main = lowering.lower(body, false)?,
            (None, true) if !unit.module.definitions.is_empty() => {
                lowering.errors.push("Top-level program not given (try \".\")".into());
            }
            (Some(_), false) => {
                lowering
                    .errors
                    .push("library should only have function definitions, not a main expression".into());
            }
            _ => {}
        }
    }
    lowering.report_reached();
    let Lowering { mut prelude, natives, constants, directs, errors, .. } = lowering;
    if !errors.is_empty() {
        return Err(Errors(errors));
    }
    // jaq takes a tree only as the prelude of a program that it parses itself.
    prelude.push(Def { name: "main", args: Vec::new(), body: main });
    let rejected = || Errors(vec!["the filter could not be linked".into()]);
    let modules =
        Loader::new(prelude).load(&arena, File { code: "main", path: () }).map_err(|_| rejected())?;
    let filter = Compiler::default().with_funs(natives).compile(modules).map_err(|_| rejected())?;
    Ok(CompiledFilter::new(filter, constants, directs))
}

/// What a name in scope stands for. Lowering gives each a unique name, so jaq's scoping never matters.
#[derive(Clone)]
enum Meaning<'s> {
    Variable(&'s str),
    Constant(Value),
    Label(&'s str),
    /// A parameter that is a filter.
    Closure(&'s str),
    /// A position in `functions`.
    Function(usize),
}

/// What a piece of code refers to. An undefined name is an error only if the main filter leads to it.
enum Reference {
    /// A position in `functions`.
    Function(usize),
    /// The name's rank among the undefined ones, and the complaint about it.
    Undefined(usize, String),
}

type Scope<'s> = Vec<(Text, Meaning<'s>)>;

/// Whose code is being lowered. Each sees the libraries below its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Standard,
    Extension,
    User,
}

struct Lowering<'s> {
    arena: &'s Arena,
    variables: &'s Object,
    extension: Option<&'static Library>,
    unit: Option<&'s Unit>,
    layer: Layer,
    scope: Scope<'s>,
    functions: Vec<calls::Function<'s>>,
    /// The library definitions that have been linked: their name, layer and position in `functions`.
    linked: Vec<(Text, Layer, usize)>,
    prelude: Vec<Def<&'s str>>,
    natives: Vec<Fun<Jq>>,
    constants: Vec<Value>,
    directs: Vec<Direct>,
    errors: Vec<String>,
    /// Those of the function being lowered, or of the main filter.
    references: Vec<Reference>,
    undefined_names: usize,
    names: usize,
    /// Whether a path expression has had a part that might make a value, which later steps must check for.
    may_stray: bool,
    /// How deep jaq will recurse to compile or run the term being built, in levels of the stack.
    depth: usize,
    /// The greatest depth for which the stack is known to have room.
    checked_depth: usize,
}

/// At run time, the stack is checked at least once in this many levels of nesting.
const CHECK_INTERVAL: usize = 12;

impl<'s> Lowering<'s> {
    fn new(arena: &'s Arena, variables: &'s Object, extension: Option<&'static Library>) -> Self {
        Self {
            arena,
            variables,
            extension,
            unit: None,
            layer: Layer::User,
            scope: Vec::new(),
            functions: Vec::new(),
            linked: Vec::new(),
            prelude: Vec::new(),
            natives: Vec::new(),
            constants: Vec::new(),
            directs: Vec::new(),
            errors: Vec::new(),
            references: Vec::new(),
            undefined_names: 0,
            names: 0,
            may_stray: false,
            depth: 0,
            checked_depth: CHECK_INTERVAL,
        }
    }

    /// Lowers the definitions of a unit, leaves them in scope and gives them for others to import.
    fn unit(&mut self, unit: &'s Unit, exports: &[Scope<'s>]) -> Result<Scope<'s>, Stop> {
        self.unit = Some(unit);
        self.scope.clear();
        for (import, imported) in unit.module.imports.iter().zip(&unit.imports) {
            let qualified = |name: &Text| match &import.alias {
                Some(alias) => format!("{alias}::{name}").as_str().into(),
                None => name.clone(),
            };
            match imported {
                Imported::Unit(position) => {
                    budget::admit((self.scope.len() + exports[*position].len()) * 128)?;
                    self.scope.extend(
                        exports[*position].iter().map(|(name, what)| (qualified(name), what.clone())),
                    );
                }
                Imported::Data(value) => {
                    let names = import.alias.iter().flat_map(|alias| [alias.clone(), qualified(alias)]);
                    self.scope.extend(names.map(|name| (name, Meaning::Constant(value.clone()))));
                }
            }
        }
        let own = self.scope.len();
        for definition in &unit.module.definitions {
            let lowered = self.define(definition)?;
            self.prelude.push(lowered);
        }
        Ok(self.scope[own..].to_vec())
    }

    /// Lowers an expression. `tracked` says that its paths are wanted, as inside `path(…)`.
    fn lower(&mut self, expr: &Expr, tracked: bool) -> Result<Term<'s>, Stop> {
        budget::descend()?;
        let (outer, scope) = (self.depth, self.scope.len());
        self.deepen(1)?;
        let direct = if tracked { None } else { self.direct(expr) };
        let term = direct.map_or_else(|| self.expression(expr, tracked), Ok)?;
        self.scope.truncate(scope);
        let inner = std::mem::replace(&mut self.depth, outer);
        Ok(if inner / CHECK_INTERVAL > outer / CHECK_INTERVAL {
            self.check_stack(inner - outer, term)
        } else {
            term
        })
    }

    /// Notes that the rest of the current expression lies `levels` deeper.
    fn deepen(&mut self, levels: usize) -> Result<(), Stop> {
        self.depth += levels;
        if self.depth > self.checked_depth {
            self.checked_depth = self.depth + CHECK_INTERVAL;
            budget::reserve_stack(self.checked_depth)?;
        }
        Ok(())
    }

    /// The innermost meaning of `name` that `select` accepts.
    fn find<T>(&self, name: &Text, select: impl Fn(&Meaning<'s>) -> Option<T>) -> Option<T> {
        budget::note_work(self.scope.len() / 8);
        self.scope.iter().rev().filter(|(known, _)| known == name).find_map(|(_, meaning)| select(meaning))
    }

    /// A name that no filter can write. Those of variables must start with `$`.
    fn fresh(&mut self, prefix: &str) -> &'s str {
        self.names += 1;
        self.arena.alloc(format!("{prefix}{}", self.names))
    }

    fn undefined(&mut self, what: String, span: &Span) -> Result<Term<'s>, Stop> {
        let problem = Problem { message: format!("{what} is not defined"), span: span.clone() };
        let (file, source) = self.unit.map_or(("", ""), |unit| (&unit.file, unit.source.as_str()));
        self.undefined_names += 1;
        budget::admit(self.undefined_names.saturating_mul(2 * source.len()))?;
        self.references.push(Reference::Undefined(self.undefined_names, problem.render(file, source)));
        Ok(Term::Id)
    }

    /// Adds to the errors each undefined name that the main filter leads to.
    fn report_reached(&mut self) {
        let mut reached = BTreeMap::new();
        while let Some(reference) = self.references.pop() {
            match reference {
                Reference::Function(id) => self.references.append(&mut self.functions[id].references),
                Reference::Undefined(rank, message) => drop(reached.insert(rank, message)),
            }
        }
        self.errors.extend(reached.into_values());
    }
}
