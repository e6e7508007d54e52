//! The grammar of programs, definitions, operators and patterns.

use hermitsh_engines::Stop;
use jaq_core::ops::{Cmp, Math};

use super::lexer::{self, Kind, Token};
use super::{Binder, Definition, Expr, Import, Module, Operator, Parameter, Pattern, Problem, Span};
use crate::budget;
use crate::value::{List, Text, Value};

/// What a token comes to as a node of this tree, of jaq's and of jaq's compiled form.
const BYTES_PER_TOKEN: usize = 400;

/// A syntax error, then any guesses at its cause. Empty if the budget stopped.
#[derive(Default)]
pub struct Rejection(pub Vec<Problem>);

impl From<Stop> for Rejection {
    fn from(_: Stop) -> Self {
        Self::default()
    }
}

impl Rejection {
    pub(super) fn with(mut self, message: impl Into<String>, span: Span) -> Self {
        self.0.push(Problem { message: message.into(), span });
        self
    }
}

pub(super) type Parsed<T = Expr> = Result<T, Rejection>;

/// Parses a program or a library. `file` is what `$__loc__` reports.
pub fn parse(file: &str, source: &str) -> Parsed<Module> {
    let tokens = lexer::tokens(source)?;
    budget::admit(tokens.len().saturating_mul(BYTES_PER_TOKEN))?;
    Parser { file, source, tokens, next: 0 }.module()
}

pub(super) struct Parser<'s> {
    pub file: &'s str,
    pub source: &'s str,
    pub tokens: List<Token>,
    pub next: usize,
}

impl<'s> Parser<'s> {
    pub fn kind(&self) -> Kind {
        self.tokens[self.next].kind
    }

    pub fn span(&self) -> Span {
        self.tokens[self.next].span.clone()
    }

    /// The next token if it is a symbol or a keyword, and otherwise nothing.
    pub fn mark(&self) -> &'s str {
        if matches!(self.kind(), Kind::Symbol | Kind::Keyword) { &self.source[self.span()] } else { "" }
    }

    /// Consumes the next token and gives its text.
    pub fn take(&mut self) -> &'s str {
        let text = &self.source[self.span()];
        self.next += usize::from(self.kind() != Kind::End);
        text
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        let found = self.mark() == mark;
        self.next += usize::from(found);
        found
    }

    /// Consumes `mark`. `expected` is what jq lists in its message when it is missing.
    pub fn expect(&mut self, mark: &str, expected: &str) -> Parsed<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    pub fn expect_kind(&mut self, kind: Kind, expected: &str) -> Parsed<&'s str> {
        if self.kind() == kind { Ok(self.take()) } else { Err(self.unexpected(expected)) }
    }

    pub fn unexpected(&self, expected: &str) -> Rejection {
        let quoted = format!("'{}'", self.mark());
        let found = match self.kind() {
            Kind::Symbol if self.mark().len() == 1 => &quoted,
            Kind::Symbol | Kind::Keyword => self.mark(),
            Kind::Identifier => "IDENT",
            Kind::Field => "FIELD",
            Kind::Binding => "BINDING",
            Kind::Format => "FORMAT",
            Kind::Number => "LITERAL",
            Kind::StringStart => "QQSTRING_START",
            Kind::StringText => "QQSTRING_TEXT",
            Kind::InterpolationStart => "QQSTRING_INTERP_START",
            Kind::InterpolationEnd => "QQSTRING_INTERP_END",
            Kind::StringEnd => "QQSTRING_END",
            Kind::Invalid => "INVALID_CHARACTER",
            Kind::End => "end of file",
        };
        let expected = if self.next == 0 { "end of file" } else { expected };
        let expecting = if expected.is_empty() { "" } else { ", expecting " };
        Rejection::default()
            .with(format!("syntax error, unexpected {found}{expecting}{expected}"), self.span())
    }

    fn module(&mut self) -> Parsed<Module> {
        let mut module = Module::default();
        if self.eat("module") {
            module.metadata = self.metadata()?;
        }
        while matches!(self.mark(), "import" | "include") {
            module.imports.push(self.import()?);
        }
        module.definitions = self.definitions()?;
        if self.kind() != Kind::End {
            module.body = Some(self.query()?);
        }
        self.expect_kind(Kind::End, "end of file")?;
        Ok(module)
    }

    /// A constant object and the semicolon after it.
    fn metadata(&mut self) -> Parsed<Value> {
        let start = self.span().start;
        let metadata = self.query()?;
        let span = start..self.span().start.max(start);
        self.expect(";", "'|' or ',' or ';'")?;
        match metadata {
            Expr::Constant(object @ Value::Object(_)) => Ok(object),
            Expr::Constant(_) => Err(Rejection::default().with("Module metadata must be an object", span)),
            _ => Err(Rejection::default().with("Module metadata must be constant", span)),
        }
    }

    fn import(&mut self) -> Parsed<Import> {
        let is_named = self.take() == "import";
        let span = self.span();
        let Expr::Constant(Value::String(path)) = self.string()? else {
            return Err(Rejection::default().with("Import path must be constant", span));
        };
        let (mut alias, mut is_data) = (None, false);
        if is_named {
            self.expect("as", "as")?;
            is_data = self.kind() == Kind::Binding;
            let name = if is_data {
                &self.take()[1..]
            } else {
                self.expect_kind(Kind::Identifier, "IDENT or BINDING")?
            };
            alias = Some(name.into());
        }
        let metadata = if self.eat(";") { Value::Null } else { self.metadata()? };
        Ok(Import { path, alias, is_data, metadata })
    }

    fn definitions(&mut self) -> Parsed<Vec<Definition>> {
        let mut definitions = Vec::new();
        while self.eat("def") {
            definitions.push(self.definition()?);
        }
        Ok(definitions)
    }

    fn definition(&mut self) -> Parsed<Definition> {
        let name = self.expect_kind(Kind::Identifier, "IDENT")?.into();
        let mut parameters = Vec::new();
        if self.eat("(") {
            while parameters.is_empty() || self.eat(";") {
                let is_value = self.kind() == Kind::Binding;
                let name = if is_value {
                    &self.take()[1..]
                } else {
                    self.expect_kind(Kind::Identifier, "IDENT or BINDING")?
                };
                parameters.push(Parameter { name: name.into(), is_value });
            }
            self.expect(")", "';' or ')'")?;
        }
        self.expect(":", if parameters.is_empty() { "'(' or ':'" } else { "':'" })?;
        let first = self.next;
        let mut body = self.query()?;
        self.expect(";", "'|' or ',' or ';'")?;

        // `def f($a): g` is short for `def f(a): a as $a | g`. The short form is faster, so it is
        // spelled out only when the body might call `a`.
        budget::spend(parameters.len().saturating_mul(self.next - first))?;
        let mentions = |parameter: &Parameter| {
            let mut names =
                self.tokens[first..self.next].iter().filter(|token| token.kind == Kind::Identifier);
            parameter.is_value && names.any(|token| parameter.name == self.source[token.span.clone()])
        };
        if parameters.iter().any(mentions) {
            budget::reserve_stack(parameters.len())?;
            for parameter in parameters.iter_mut().rev().filter(|parameter| parameter.is_value) {
                parameter.is_value = false;
                let source = Expr::Call(parameter.name.clone(), Vec::new(), self.span());
                let patterns = vec![Pattern::Variable(parameter.name.clone())];
                body = Expr::Bind(Box::new(Binder { source, patterns }), Box::new(body));
            }
        }
        Ok(Definition { name, parameters, body })
    }

    /// A whole filter, with pipes and commas.
    pub fn query(&mut self) -> Parsed {
        self.separated("|", Expr::Pipe, |parser| parser.separated(",", Expr::Comma, Self::item))
    }

    pub fn separated(
        &mut self,
        mark: &str,
        join: fn(Vec<Expr>) -> Expr,
        item: fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let first = item(self)?;
        if self.mark() != mark {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat(mark) {
            items.push(item(self)?);
        }
        Ok(join(items))
    }

    /// What stands between pipes and commas. One that introduces a name takes all the rest as its scope.
    fn item(&mut self) -> Parsed {
        budget::descend()?;
        if self.mark() == "def" {
            return Ok(Expr::Define(self.definitions()?, Box::new(self.query()?)));
        }
        if self.eat("label") {
            let name = self.expect_kind(Kind::Binding, "BINDING")?[1..].into();
            self.expect("|", "'|'")?;
            return Ok(Expr::Label(name, Box::new(self.query()?)));
        }
        let source = self.expression()?;
        if self.mark() != "as" {
            return Ok(source);
        }
        let binder = self.binder(source)?;
        self.expect("|", "'|'")?;
        Ok(Expr::Bind(Box::new(binder), Box::new(self.query()?)))
    }

    pub fn expression(&mut self) -> Parsed {
        self.operation(0)
    }

    /// Terms joined by operators that bind at least as tightly as `loosest`.
    fn operation(&mut self, loosest: u8) -> Parsed {
        let first = self.term()?;
        let mut rest = Vec::<(Operator, Expr)>::new();
        while let Some(operator) = operator(self.mark()).filter(|operator| operator.binding() >= loosest) {
            let repeated = rest.last().is_some_and(|(last, _)| last.binding() == operator.binding());
            if repeated && !operator.is_associative() {
                return Err(self.unexpected(""));
            }
            self.take();
            rest.push((operator, self.operation(operator.binding() + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Chain(Box::new(first), rest) })
    }

    /// `as` and its patterns.
    pub fn binder(&mut self, source: Expr) -> Parsed<Binder> {
        self.expect("as", "")?;
        let mut patterns = vec![self.pattern()?];
        while self.eat("?//") {
            patterns.push(self.pattern()?);
        }
        Ok(Binder { source, patterns })
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        budget::descend()?;
        let mut parts = Vec::new();
        if self.eat("[") {
            while parts.is_empty() || self.eat(",") {
                parts.push((Expr::Constant(parts.len().into()), self.pattern()?));
            }
            self.expect("]", "',' or ']'")?;
        } else if self.eat("{") {
            while parts.is_empty() || self.eat(",") {
                self.field_pattern(&mut parts)?;
            }
            self.expect("}", "',' or '}'")?;
        } else {
            return Ok(Pattern::Variable(
                self.expect_kind(Kind::Binding, "BINDING or '[' or '{'")?[1..].into(),
            ));
        }
        Ok(Pattern::Parts(parts))
    }

    fn field_pattern(&mut self, parts: &mut Vec<(Expr, Pattern)>) -> Parsed<()> {
        let key = if self.kind() == Kind::Binding {
            let name = Text::from(&self.take()[1..]);
            parts.push((Expr::Constant(name.clone().into()), Pattern::Variable(name.clone())));
            if self.mark() != ":" {
                return Ok(());
            }
            Expr::Constant(name.into())
        } else {
            self.key()?
        };
        self.expect(":", "':'")?;
        parts.push((key, self.pattern()?));
        Ok(())
    }
}

fn operator(mark: &str) -> Option<Operator> {
    let math = |mark| {
        [Math::Add, Math::Sub, Math::Mul, Math::Div, Math::Rem].into_iter().find(|m| m.as_str() == mark)
    };
    let compare =
        [Cmp::Eq, Cmp::Ne, Cmp::Lt, Cmp::Le, Cmp::Gt, Cmp::Ge].into_iter().find(|c| c.as_str() == mark);
    match mark {
        "//" => Some(Operator::Alternative),
        "=" => Some(Operator::Assign),
        "|=" => Some(Operator::Update),
        "//=" => Some(Operator::UpdateAlternative),
        "or" => Some(Operator::Or),
        "and" => Some(Operator::And),
        _ => (compare.map(Operator::Compare))
            .or_else(|| math(mark).map(Operator::Math))
            .or_else(|| math(mark.strip_suffix('=')?).map(Operator::UpdateMath)),
    }
}

impl Operator {
    fn binding(self) -> u8 {
        match self {
            Self::Alternative => 0,
            Self::Assign | Self::Update | Self::UpdateMath(_) | Self::UpdateAlternative => 1,
            Self::Or => 2,
            Self::And => 3,
            Self::Compare(_) => 4,
            Self::Math(Math::Add | Math::Sub) => 5,
            Self::Math(_) => 6,
        }
    }

    fn is_associative(self) -> bool {
        matches!(self, Self::Alternative | Self::Or | Self::And | Self::Math(_))
    }
}
