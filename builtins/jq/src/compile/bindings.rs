//! Lowering variables, patterns, labels, `reduce` and `foreach`.

use hermitsh_engines::Stop;
use jaq_core::load::parse::{self, BinaryOp, Def};
use jaq_core::path::{Opt, Part, Path};

use super::terms::{Term, array, balance, binary, bind, comma, pipe};
use super::{Lowering, Meaning};
use crate::budget;
use crate::library::intrinsics;
use crate::syntax::{Binder, Expr, Fold, Pattern, Span};
use crate::value::{Text, Value};

type Lowered<'s> = parse::Pattern<&'s str>;

/// Variables as they are written and as jaq knows them.
type Names<'s> = Vec<(Text, &'s str)>;

impl<'s> Lowering<'s> {
    pub(super) fn variable(&mut self, name: &Text, span: &Span) -> Result<Term<'s>, Stop> {
        let is_variable = |meaning: &Meaning| matches!(meaning, Meaning::Variable(_) | Meaning::Constant(_));
        match (
            self.find(name, |meaning| is_variable(meaning).then(|| meaning.clone())),
            self.variables.get(name),
        ) {
            (Some(Meaning::Variable(unique)), _) => Ok(Term::Var(unique)),
            (Some(Meaning::Constant(value)), _) => Ok(self.constant(&value)),
            (_, Some(value)) => Ok(self.constant(value)),
            _ if *name == *"ENV" => Ok(self.operator("env", Vec::new())),
            _ => self.undefined(format!("${name}"), span),
        }
    }

    pub(super) fn label(&mut self, name: &Text, body: &Expr, tracked: bool) -> Result<Term<'s>, Stop> {
        let unique = self.fresh("$");
        self.scope.push((name.clone(), Meaning::Label(unique)));
        Ok(Term::Label(unique, Box::new(self.lower(body, tracked)?)))
    }

    pub(super) fn break_to(&mut self, name: &Text, span: &Span) -> Result<Term<'s>, Stop> {
        match self
            .find(name, |meaning| if let Meaning::Label(unique) = meaning { Some(*unique) } else { None })
        {
            Some(unique) => Ok(Term::Break(unique)),
            None => self.undefined(format!("$*label-{name}"), span),
        }
    }

    fn pattern(&mut self, pattern: &Pattern, names: &mut Names<'s>) -> Result<Lowered<'s>, Stop> {
        budget::descend()?;
        match pattern {
            Pattern::Variable(name) => {
                let unique = self.fresh("$");
                names.push((name.clone(), unique));
                Ok(Lowered::Var(unique))
            }
            Pattern::Parts(parts) => {
                self.deepen(parts.len())?;
                let parts =
                    parts.iter().map(|(key, part)| Ok((self.lower(key, false)?, self.pattern(part, names)?)));
                parts.collect::<Result<_, _>>().map(Lowered::Obj)
            }
        }
    }

    fn declare(&mut self, names: &Names<'s>) {
        self.scope.extend(names.iter().map(|(name, unique)| (name.clone(), Meaning::Variable(unique))));
    }

    /// `source as patterns | body`, with the variables in scope while `body` is lowered.
    pub(super) fn bind(
        &mut self,
        binder: &Binder,
        body: impl FnOnce(&mut Self) -> Result<Term<'s>, Stop>,
    ) -> Result<Term<'s>, Stop> {
        let source = self.lower(&binder.source, false)?;
        let [pattern] = &binder.patterns[..] else {
            let (alternatives, names) = self.alternatives(&binder.patterns)?;
            self.declare(&names);
            let body = body(self)?;
            return Ok(self.first_that_fits(source, alternatives, &names, body));
        };
        let mut names = Vec::new();
        let pattern = self.pattern(pattern, &mut names)?;
        self.declare(&names);
        Ok(binary(source, BinaryOp::Pipe(Some(pattern)), body(self)?))
    }

    /// Lowers the patterns around `?//`, and names each variable that any of them has.
    fn alternatives(
        &mut self,
        patterns: &[Pattern],
    ) -> Result<(Vec<(Lowered<'s>, Names<'s>)>, Names<'s>), Stop> {
        self.deepen(3 * patterns.len())?;
        let (mut alternatives, mut all) = (Vec::new(), Names::new());
        for pattern in patterns {
            let mut names = Vec::new();
            let lowered = self.pattern(pattern, &mut names)?;
            for (name, _) in &names {
                if all.iter().all(|(known, _)| known != name) {
                    all.push((name.clone(), self.fresh("$")));
                }
            }
            alternatives.push((lowered, names));
        }
        Ok((alternatives, all))
    }

    /// `source as [$a] ?// $b | body` becomes:
    ///
    /// ```text
    /// def f($a; $b): body;
    /// . as $input | source as $value
    /// | try ($value as [$a] | f($a; null)) catch ($input | $value as $b | f(null; $b))
    /// ```
    fn first_that_fits(
        &mut self,
        source: Term<'s>,
        alternatives: Vec<(Lowered<'s>, Names<'s>)>,
        all: &Names<'s>,
        body: Term<'s>,
    ) -> Term<'s> {
        let (function, input, value) = (self.fresh("#"), self.fresh("$"), self.fresh("$"));
        let mut attempts = None;
        for (pattern, own) in alternatives.into_iter().rev() {
            let arguments = all.iter().map(|(name, _)| match own.iter().rfind(|(known, _)| known == name) {
                Some((_, unique)) => Term::Var(unique),
                None => self.constant(&Value::Null),
            });
            let call = Term::Call(function, arguments.collect());
            let attempt = self.tick(binary(Term::Var(value), BinaryOp::Pipe(Some(pattern)), call));
            attempts = Some(match attempts {
                None => attempt,
                Some(later) => self.attempt(attempt, Some(pipe(Term::Var(input), later))),
            });
        }
        let definition = Def { name: function, args: all.iter().map(|(_, unique)| *unique).collect(), body };
        let attempts = bind(Term::Id, input, bind(source, value, attempts.unwrap_or_default()));
        Term::Def(vec![definition], Box::new(attempts))
    }

    /// jaq continues a fold from every output of the update. jq continues from the last, or from null.
    pub(super) fn fold(&mut self, fold: &Fold) -> Result<Term<'s>, Stop> {
        self.deepen(2)?;
        let start = self.lower(&fold.start, false)?;
        let (source, pattern) = self.fold_source(&fold.binder)?;
        let update = self.lower(&fold.update, false)?;
        // Unless it can see that there is a single start value, jaq keeps all that the source yields.
        let first = self.fresh("$");
        let (keyword, arguments) = match &fold.extract {
            None => ("reduce", vec![Term::Var(first), self.native(&intrinsics::LAST_OR_NULL, vec![update])]),
            Some(extract) => {
                let each = Term::Path(Box::default(), Path(vec![(Part::Range(None, None), Opt::Essential)]));
                let extract = pipe(each, self.lower(extract, false)?);
                (
                    "foreach",
                    vec![array(Term::Var(first)), self.native(&intrinsics::STEP, vec![update]), extract],
                )
            }
        };
        Ok(bind(start, first, Term::Fold(keyword, Box::new(source), pattern, arguments)))
    }

    /// The source and pattern of a fold, whose variables it brings into scope.
    fn fold_source(&mut self, binder: &Binder) -> Result<(Term<'s>, Lowered<'s>), Stop> {
        let source = self.lower(&binder.source, false)?;
        if let [pattern] = &binder.patterns[..] {
            let mut names = Vec::new();
            let pattern = self.pattern(pattern, &mut names)?;
            self.declare(&names);
            return Ok((source, pattern));
        }
        // The alternative that fits hands its variables over in an array.
        let (alternatives, names) = self.alternatives(&binder.patterns)?;
        self.declare(&names);
        let packed = array(balance(names.iter().map(|(_, unique)| Term::Var(unique)).collect(), comma));
        let pattern = Lowered::Arr(names.iter().map(|(_, unique)| Lowered::Var(unique)).collect());
        Ok((self.first_that_fits(source, alternatives, &names, packed), pattern))
    }
}
