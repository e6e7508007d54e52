//! Lowering definitions and calls, and linking the library.

use hermitsh_engines::Stop;
use jaq_core::load::parse::{BinaryOp, Def};

use super::expressions::ARGUMENTS_PER_LEVEL;
use super::terms::{Term, binary, bind};
use super::{Layer, Lowering, Meaning, Reference};
use crate::library::{Builtin, Library, STANDARD, intrinsics};
use crate::syntax::{Definition, Expr, Span};
use crate::value::Text;

pub struct Function<'s> {
    unique: &'s str,
    /// Unique names. Those of value parameters start with `$`.
    parameters: Vec<&'s str>,
    /// Whether its body is being lowered, which makes a call to it recursive.
    is_open: bool,
    is_recursive: bool,
    /// An inner function with only the value parameters, for recursive calls that pass the filters on.
    inner: Option<&'s str>,
    pub(super) references: Vec<Reference>,
}

enum Callee<'s> {
    Closure(&'s str),
    Function(usize),
    Native(&'static Builtin),
}

fn is_value(parameter: &str) -> bool {
    parameter.starts_with('$')
}

impl<'s> Lowering<'s> {
    pub(super) fn local_definitions(
        &mut self,
        all: &[Definition],
        body: &Expr,
        tracked: bool,
    ) -> Result<Term<'s>, Stop> {
        let definitions = all.iter().map(|definition| self.define(definition)).collect::<Result<_, _>>()?;
        Ok(Term::Def(definitions, Box::new(self.lower(body, tracked)?)))
    }

    /// Lowers a definition and leaves it in scope.
    pub(super) fn define(&mut self, definition: &Definition) -> Result<Def<&'s str>, Stop> {
        let (id, name, depth) = (self.functions.len(), self.fresh("#"), self.depth);
        self.scope.push((definition.name.clone(), Meaning::Function(id)));
        let scope = self.scope.len();
        let mut args = Vec::new();
        for parameter in &definition.parameters {
            let unique = self.fresh(if parameter.is_value { "$" } else { "#" });
            let meaning =
                if parameter.is_value { Meaning::Variable(unique) } else { Meaning::Closure(unique) };
            self.scope.push((parameter.name.clone(), meaning));
            args.push(unique);
        }
        let parameters = args.clone();
        self.functions.push(Function {
            unique: name,
            parameters,
            is_open: true,
            is_recursive: false,
            inner: None,
            references: Vec::new(),
        });
        self.deepen(2 + args.len())?;
        let outer = std::mem::take(&mut self.references);
        let mut body = self.lower(&definition.body, false)?;
        self.functions[id].references = std::mem::replace(&mut self.references, outer);
        self.scope.truncate(scope);
        self.depth = depth;

        self.functions[id].is_open = false;
        if self.layer == Layer::User || self.functions[id].is_recursive {
            body = self.tick(body);
        }
        if self.functions[id].is_recursive {
            // jaq keeps the pending part of a tail call on the heap, and it holds this variable.
            body = bind(self.native(&intrinsics::FRAME, Vec::new()), self.fresh("$"), body);
        }
        if let Some(inner) = self.functions[id].inner {
            let values: Vec<&str> = args.iter().copied().filter(|parameter| is_value(parameter)).collect();
            let call = Term::Call(inner, values.iter().copied().map(Term::Var).collect());
            body = Term::Def(vec![Def { name: inner, args: values, body }], Box::new(call));
        }
        Ok(Def { name, args, body })
    }

    pub(super) fn call(
        &mut self,
        name: &Text,
        arguments: &[Expr],
        span: &Span,
        tracked: bool,
    ) -> Result<Term<'s>, Stop> {
        self.deepen(arguments.len() / ARGUMENTS_PER_LEVEL)?;
        let callee = self.resolve(name, arguments.len())?;
        if let Some(Callee::Function(id)) = callee {
            self.references.push(Reference::Function(id));
            if self.functions[id].is_open {
                return self.recursive_call(id, arguments);
            }
        }
        self.may_stray |= tracked;
        let tracked = tracked || matches!(name.as_str(), "path" | "del" | "pick");
        let mut lowered = Vec::new();
        for argument in arguments {
            lowered.push(self.lower(argument, tracked)?);
        }
        Ok(match callee {
            Some(Callee::Closure(unique)) if self.layer == Layer::User => {
                self.tick(Term::Call(unique, lowered))
            }
            Some(Callee::Closure(unique)) => Term::Call(unique, lowered),
            Some(Callee::Function(id)) => Term::Call(self.functions[id].unique, lowered),
            Some(Callee::Native(builtin)) => self.native(builtin, lowered),
            None if name.starts_with(b"@") => {
                let format = self.constant(&Text::copy(&name[1..]).into());
                self.operator("format", vec![format])
            }
            None => self.undefined(format!("{name}/{}", arguments.len()), span)?,
        })
    }

    /// Closures that a function passes to itself can form a chain as long as the recursion, which jaq
    /// would neither account for nor drop without recursing. So filters that are only passed on are
    /// left out of the call, and any other call with closures uses the stack rather than being a tail call.
    fn recursive_call(&mut self, id: usize, arguments: &[Expr]) -> Result<Term<'s>, Stop> {
        self.functions[id].is_recursive = true;
        let parameters = self.functions[id].parameters.clone();
        let mut lowered = Vec::new();
        let mut passes_filters_on = true;
        for (parameter, argument) in parameters.iter().zip(arguments) {
            passes_filters_on &= is_value(parameter)
                || matches!(argument, Expr::Call(name, none, _) if none.is_empty()
                    && matches!(self.resolve(name, 0)?, Some(Callee::Closure(unique)) if unique == *parameter));
            lowered.push(self.lower(argument, false)?);
        }
        let unique = self.functions[id].unique;
        if parameters.iter().all(|parameter| is_value(parameter)) {
            return Ok(Term::Call(unique, lowered));
        }
        if !passes_filters_on {
            return Ok(binary(Term::Call(unique, lowered), BinaryOp::Pipe(None), Term::Id));
        }
        let inner = self.fresh("#");
        let values = parameters.iter().zip(lowered).filter(|(parameter, _)| is_value(parameter));
        Ok(Term::Call(self.functions[id].inner.get_or_insert(inner), values.map(|(_, term)| term).collect()))
    }

    /// The libraries that the current code sees, overriding ones first.
    fn libraries(&self) -> impl Iterator<Item = (Layer, &'static Library)> + use<> {
        let extension = self.extension.filter(|_| self.layer > Layer::Standard);
        extension.map(|library| (Layer::Extension, library)).into_iter().chain([(Layer::Standard, &STANDARD)])
    }

    /// Calls the native behind a piece of syntax, which the program cannot redefine.
    pub(super) fn operator(&mut self, name: &str, operands: Vec<Term<'s>>) -> Term<'s> {
        STANDARD.native(name, operands.len()).map_or(Term::Id, |builtin| self.native(builtin, operands))
    }

    fn resolve(&mut self, name: &Text, arity: usize) -> Result<Option<Callee<'s>>, Stop> {
        let local = self.find(name, |meaning| match *meaning {
            Meaning::Closure(unique) if arity == 0 => Some(Callee::Closure(unique)),
            Meaning::Function(id) if self.functions[id].parameters.len() == arity => {
                Some(Callee::Function(id))
            }
            _ => None,
        });
        if local.is_some() {
            return Ok(local);
        }
        for (layer, library) in self.libraries() {
            if let Some(builtin) = library.native(name.as_str(), arity) {
                return Ok(Some(Callee::Native(builtin)));
            }
            // An extension's definitions build on the standard ones that they replace.
            if (layer < self.layer || layer == Layer::Standard)
                && let Some(id) = self.link(layer, library, name, arity)?
            {
                return Ok(Some(Callee::Function(id)));
            }
        }
        Ok(None)
    }

    /// Adds a library definition to the prelude, after those that it needs, unless it is there already.
    fn link(
        &mut self,
        layer: Layer,
        library: &Library,
        name: &Text,
        arity: usize,
    ) -> Result<Option<usize>, Stop> {
        let mut linked = self.linked.iter().filter(|(known, from, _)| known == name && *from == layer);
        if let Some((_, _, id)) = linked.find(|(_, _, id)| self.functions[*id].parameters.len() == arity) {
            return Ok(Some(*id));
        }
        let Some(mut definition) = library.definition(name.as_str(), arity)? else { return Ok(None) };
        if layer == Layer::Extension {
            // Its own name then means the standard builtin that it replaces.
            definition.name = "".into();
        }
        let id = self.functions.len();
        let caller = (std::mem::take(&mut self.scope), std::mem::replace(&mut self.layer, layer), self.depth);
        self.depth = 0;
        let lowered = self.define(&definition)?;
        (self.scope, self.layer, self.depth) = caller;
        self.prelude.push(lowered);
        self.linked.push((name.clone(), layer, id));
        Ok(Some(id))
    }
}
