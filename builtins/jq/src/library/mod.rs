//! The builtins: natives in tables, and definitions in jq's own language in `standard.jq`.

mod collections;
mod control;
mod dates;
pub mod direct;
mod formats;
pub mod intrinsics;
mod math;
mod paths;
mod regex;
mod strings;
pub mod world;

use hermitsh_engines::Stop;
use jaq_core::box_iter::box_once;
use jaq_core::{Bind, Cv, Exn, PathsPtr, RunPtr, ValXs};

pub use self::paths::detach;
pub use self::regex::RegexCache;
use super::budget;
use super::engine::Jq;
use super::syntax::{self, Definition};
use super::value::{Fallible, Fault, List, Value};

/// A native's arguments and input.
pub type Call<'a> = Cv<'a, Jq>;
pub type Results<'a, T = Value> = ValXs<'a, T, Value>;
pub type Thrown<'a> = Exn<'a, Value>;

#[derive(Clone, Copy)]
pub struct Builtin {
    pub name: &'static str,
    pub parameters: Parameters,
    pub run: RunPtr<Jq>,
    /// What it does inside `path(…)`.
    pub paths: PathsPtr<Jq>,
}

#[derive(Clone, Copy)]
pub enum Parameters {
    /// So many values, which the native pops first to last.
    Values(usize),
    /// Values and filters, which it pops last to first.
    Mixed(&'static [Bind]),
    /// Any number of filters. It pops their number, and then them from last to first.
    Counted,
}

const VALUE: Bind = Bind::Var(());
const FILTER: Bind = Bind::Fun(());

/// A native that is given jaq's call and yields any number of results, none of which has a path.
#[macro_export]
macro_rules! generator {
    ($name:expr, $parameters:expr, $run:expr) => {{
        const RUN: jaq_core::RunPtr<$crate::engine::Jq> = $run;
        $crate::library::Builtin {
            name: $name,
            parameters: $parameters,
            run: RUN,
            paths: |call| $crate::library::detach(call, RUN),
        }
    }};
}
pub use generator;

/// A native that makes one result from its input and the values of its arguments.
#[macro_export]
macro_rules! function {
    ($name:expr, |$input:pat_param $(, $argument:ident)*| $body:expr) => {
        $crate::generator!(
            $name,
            $crate::library::Parameters::Values(<[&str]>::len(&[$(stringify!($argument)),*])),
            |call| {
                use $crate::value::{Fallible, Value};
                fn apply($input: Value $(, $argument: Value)*) -> Fallible {
                    $body
                }
                let (mut _arguments, input) = call;
                $(let $argument = _arguments.pop_var();)*
                $crate::library::single(apply(input $(, $argument)*))
            }
        )
    };
}
pub use function;

/// Throws a fault. Once the budget has stopped, that is a halt, which `try` lets through and nobody reports.
pub fn throw<'a>(fault: impl Into<Fault>) -> Thrown<'a> {
    match budget::check() {
        Ok(()) => jaq_core::Error::from(fault.into()).into(),
        Err(Stop) => Exn::halt(0),
    }
}

#[inline(never)]
pub fn single<'a>(result: Fallible) -> Results<'a> {
    box_once(result.map_err(throw))
}

/// Runs a filter to its end.
pub fn collect<'a>(
    results: impl Iterator<Item = Result<Value, Thrown<'a>>>,
) -> Result<List<Value>, Thrown<'a>> {
    let mut values = List::new();
    for result in results {
        values.push(result?).map_err(throw)?;
    }
    Ok(values)
}

/// A filter that was passed as an argument.
#[derive(Clone)]
pub struct Closure<'a>(jaq_core::compile::TermId, jaq_core::Ctx<'a, Jq>);

impl<'a> Closure<'a> {
    pub fn pop(call: &mut jaq_core::Ctx<'a, Jq>) -> Self {
        let (id, context) = call.pop_fun();
        Self(id, context)
    }

    pub fn run(&self, input: Value) -> Results<'a> {
        self.0.run((self.1.clone(), input))
    }

    fn paths(&self, input: paths::Tracked) -> Results<'a, paths::Tracked> {
        self.0.paths((self.1.clone(), input))
    }
}

/// Builtins that filters can call.
///
/// One that is passed to [`compile`](crate::compile::compile) must be a static named `LIBRARY`, which is how
/// `npm/scripts/asyncify.js` finds its natives.
pub struct Library {
    pub natives: &'static [&'static [Builtin]],
    /// Definitions, each starting a line with `def`.
    pub source: &'static str,
}

pub static STANDARD: Library = Library {
    natives: &[
        control::BUILTINS,
        collections::BUILTINS,
        intrinsics::OPERATORS,
        strings::BUILTINS,
        paths::BUILTINS,
        formats::BUILTINS,
        regex::BUILTINS,
        world::BUILTINS,
        dates::BUILTINS,
        math::BUILTINS,
        math::PROPERTIES,
    ],
    source: include_str!("standard.jq"),
};

impl Builtin {
    fn arity(&self) -> Option<usize> {
        match self.parameters {
            Parameters::Values(count) => Some(count),
            Parameters::Mixed(binds) => Some(binds.len()),
            Parameters::Counted => None,
        }
    }
}

impl Library {
    fn all_natives(&self) -> impl Iterator<Item = &'static Builtin> {
        self.natives.iter().copied().flatten()
    }

    pub fn native(&self, name: &str, arity: usize) -> Option<&'static Builtin> {
        self.all_natives().find(|builtin| builtin.name == name && builtin.arity() == Some(arity))
    }

    /// The name and arity of each definition, and its text after `def`.
    fn definitions(&self) -> impl Iterator<Item = (&'static str, usize, &'static str)> {
        self.source.split("\ndef ").skip(1).filter_map(|text| {
            let (head, _) = text.split_once(':')?;
            let mut words = head.split(['(', ';']);
            Some((words.next()?, words.count(), text))
        })
    }

    /// Parses one definition.
    pub fn definition(&self, name: &str, arity: usize) -> Result<Option<Definition>, Stop> {
        let Some((.., text)) = self.definitions().find(|found| (found.0, found.1) == (name, arity)) else {
            return Ok(None);
        };
        let module = syntax::parse("<builtin>", &format!("def {text}"));
        budget::check().map(|()| module.ok().and_then(|mut module| module.definitions.pop()))
    }

    /// The name and arity of everything that a filter is meant to call.
    fn signatures(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let natives = self.all_natives().filter_map(|builtin| Some((builtin.name, builtin.arity()?)));
        let all = natives.chain(self.definitions().map(|(name, arity, _)| (name, arity)));
        all.filter(|(name, _)| name.starts_with(char::is_alphabetic))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile;
    use crate::value::Object;

    #[test]
    fn every_builtin_links() {
        for (name, arity) in STANDARD.signatures() {
            let arguments =
                if arity == 0 { String::new() } else { format!("({})", vec!["."; arity].join(";")) };
            let source = format!("{name}{arguments}");
            let unit = compile::Unit::parse(String::new(), source.as_str().into());
            let errors = unit.and_then(|unit| compile::compile(&[unit], &Object::default(), None)).err();
            assert_eq!(errors.map(|errors| errors.0), None, "{source}");
        }
    }
}
