//! The grammar of terms: literals, constructors, calls, keyword forms and their suffixes.

use super::lexer::{Kind, Token};
use super::parser::{Parsed, Parser, Rejection};
use super::{Access, Binder, Expr, Fold, Span, Step, line_number};
use crate::value::{List, Number, Object, Text, Value};
use crate::{budget, json};

impl Parser<'_> {
    pub fn term(&mut self) -> Parsed {
        budget::descend()?;
        let target = self.primary()?;
        let mut steps = Vec::new();
        while let Some(access) = self.suffix()? {
            let optional = !matches!(access, Access::Try) && self.eat("?");
            steps.push(Step { access, optional });
        }
        Ok(if steps.is_empty() { target } else { Expr::Path(Box::new(target), steps) })
    }

    fn primary(&mut self) -> Parsed {
        let span = self.span();
        match (self.kind(), self.mark()) {
            (Kind::Field, _) => Ok(Expr::Identity),
            (Kind::Number, _) => {
                Ok(Expr::Constant(Number::parse(self.take().as_bytes()).map(Value::Number).into()))
            }
            (Kind::Binding, _) => Ok(Expr::Variable(self.take()[1..].into(), span)),
            (Kind::Identifier, _) => self.call(),
            (Kind::Format, _) if !self.string_at(self.next) => Ok(format(self.take(), span)),
            (Kind::Format | Kind::StringStart, _) => self.string(),
            // The dot of `."key"` is left for the suffix.
            (_, ".") if self.string_at(self.next + 1) => Ok(Expr::Identity),
            (_, "(") => self.parenthesized(),
            (_, "if") => self.conditional(),
            (_, "try") => self.attempt(),
            (_, "[" | "{" | "." | ".." | "-" | "reduce" | "foreach" | "break" | "$__loc__") => {
                self.marked(span)
            }
            _ => Err(self.unexpected("")),
        }
    }

    fn marked(&mut self, span: Span) -> Parsed {
        match self.take() {
            "[" => self.array(),
            "{" => self.object(),
            "." => Ok(Expr::Identity),
            ".." => Ok(Expr::Call("recurse".into(), Vec::new(), span)),
            "$__loc__" => Ok(self.location(span)),
            "-" => Ok(match self.term()? {
                Expr::Constant(Value::Number(number)) => Expr::Constant(Value::Number(number.negate())),
                operand => Expr::Negate(Box::new(operand)),
            }),
            "break" => {
                let span = span.start..self.span().end;
                Ok(Expr::Break(self.expect_kind(Kind::Binding, "BINDING")?[1..].into(), span))
            }
            keyword => {
                let source = self.expression()?;
                let binder = self.binder(source)?;
                self.fold_arguments(binder, keyword == "foreach")
            }
        }
    }

    fn suffix(&mut self) -> Parsed<Option<Access>> {
        budget::spend(1)?;
        if self.kind() == Kind::Field {
            let name = &self.take()[1..];
            return Ok(Some(Access::Index(Expr::Constant(
                name.parse::<usize>().map_or(name.into(), Value::from),
            ))));
        }
        if self.eat("?") {
            return Ok(Some(Access::Try));
        }
        if self.eat(".") && self.mark() != "[" {
            return match self.kind() {
                Kind::Format | Kind::StringStart => Ok(Some(Access::Index(self.string()?))),
                _ => Err(self.unexpected("FORMAT or QQSTRING_START or '['")),
            };
        }
        if !self.eat("[") {
            return Ok(None);
        }
        let null = || Expr::Constant(Value::Null);
        let access = if self.mark() == "]" {
            Access::Iterate
        } else if self.eat(":") {
            Access::Slice(null(), self.query()?)
        } else {
            let key = self.query()?;
            match self.eat(":") {
                false => Access::Index(key),
                true => Access::Slice(key, if self.mark() == "]" { null() } else { self.query()? }),
            }
        };
        self.expect(
            "]",
            if matches!(access, Access::Slice(..)) {
                "'|' or ',' or ']'"
            } else {
                "'|' or ',' or ':' or ']'"
            },
        )?;
        Ok(Some(access))
    }

    fn call(&mut self) -> Parsed {
        let (span, name) = (self.span(), self.take());
        let mut arguments = Vec::new();
        if self.eat("(") {
            while arguments.is_empty() || self.eat(";") {
                arguments.push(self.query()?);
            }
            self.expect(")", "';' or ')'")?;
        }
        Ok(match name {
            "null" if arguments.is_empty() => Expr::Constant(Value::Null),
            "true" | "false" if arguments.is_empty() => Expr::Constant((name == "true").into()),
            _ => Expr::Call(name.into(), arguments, span),
        })
    }

    fn parenthesized(&mut self) -> Parsed {
        self.take();
        let inner = self.query()?;
        self.expect(")", "'|' or ',' or ')'")?;
        Ok(inner)
    }

    fn location(&self, span: Span) -> Expr {
        let fields = [("file", self.file.into()), ("line", line_number(self.source, span.start).into())];
        Expr::Constant(Object::record(fields).into())
    }

    fn conditional(&mut self) -> Parsed {
        let start = self.span().start;
        self.take();
        let condition = self.query()?;
        self.expect("then", "then or '|' or ','")?;
        self.branches(condition)
            .map_err(|rejection| self.guess(rejection, "Possibly unterminated 'if' statement", start))
    }

    fn branches(&mut self, condition: Expr) -> Parsed {
        let mut branches = vec![(condition, self.query()?)];
        while self.eat("elif") {
            let condition = self.query()?;
            self.expect("then", "then or '|' or ','")?;
            branches.push((condition, self.query()?));
        }
        let (otherwise, expected) =
            if self.eat("else") { (self.query()?, "end or '|' or ','") } else { (Expr::Identity, "") };
        self.expect("end", expected)?;
        Ok(Expr::If(branches, Box::new(otherwise)))
    }

    fn attempt(&mut self) -> Parsed {
        let start = self.span().start;
        self.take();
        let body = Box::new(self.term()?);
        let handler = self.eat("catch").then(|| self.term().map(Box::new)).transpose();
        let handler = handler
            .map_err(|rejection| self.guess(rejection, "Possibly unterminated 'try' statement", start))?;
        Ok(Expr::Try(body, handler))
    }

    /// Adds the innermost construct's guess at the cause of a syntax error.
    fn guess(&self, rejection: Rejection, message: &str, start: usize) -> Rejection {
        if rejection.0.len() == 1 { rejection.with(message, start..self.span().end) } else { rejection }
    }

    fn fold_arguments(&mut self, binder: Binder, is_foreach: bool) -> Parsed {
        self.expect("(", "'('")?;
        let start = self.query()?;
        self.expect(";", "'|' or ',' or ';'")?;
        let update = self.query()?;
        let extract =
            is_foreach.then(|| if self.eat(";") { self.query() } else { Ok(Expr::Identity) }).transpose()?;
        self.expect(")", "'|' or ',' or ')'")?;
        Ok(Expr::Fold(Box::new(Fold { binder, start, update, extract })))
    }

    fn array(&mut self) -> Parsed {
        let inner = if self.mark() == "]" { Expr::Comma(Vec::new()) } else { self.query()? };
        self.expect("]", "'|' or ',' or ']'")?;
        let items = if let Expr::Comma(items) = &inner { items } else { std::slice::from_ref(&inner) };
        let constants: Option<Vec<Value>> = items.iter().map(|item| item.as_constant().cloned()).collect();
        Ok(constants.map_or_else(|| Expr::Array(Box::new(inner)), |values| Expr::Constant(values.into())))
    }

    fn object(&mut self) -> Parsed {
        let mut entries = Vec::new();
        while !self.eat("}") {
            let start = self.span().start;
            entries.push(self.entry().map_err(|rejection| self.guess_at_key(rejection, start))?);
            if !self.eat(",") && self.mark() != "}" {
                return Err(self.guess_at_key(self.unexpected("'}'"), start));
            }
        }
        let constant = |(key, value): &(Expr, Expr)| {
            Some((key.as_constant()?.as_text()?.clone(), value.as_constant()?.clone()))
        };
        match entries.iter().map(constant).collect::<Option<Vec<_>>>() {
            Some(constants) => Ok(Expr::Constant(Object::from_entries(constants.into())?.into())),
            None => Ok(Expr::Object(entries)),
        }
    }

    fn entry(&mut self) -> Parsed<(Expr, Expr)> {
        let (first, span) = (self.next, self.span());
        if self.eat("$__loc__") {
            return Ok((Expr::text("__loc__"), self.location(span)));
        }
        let key = if self.kind() == Kind::Binding { self.primary()? } else { self.key()? };
        if self.eat(":") {
            return Ok((key, self.separated("|", Expr::Pipe, Self::expression)?));
        }
        match key {
            Expr::Variable(ref name, _) => Ok((Expr::Constant(name.clone().into()), key)),
            _ if self.source[span].starts_with('(') => Err(self.unexpected("':'")),
            _ => {
                // `{key}` is `{key: .[key]}`, for which the key is read a second time.
                self.next = first;
                let step = Step { access: Access::Index(self.key()?), optional: false };
                Ok((key, Expr::Path(Box::new(Expr::Identity), vec![step])))
            }
        }
    }

    fn computed_key(&mut self) -> Parsed {
        let start = self.span().end;
        let key = self.parenthesized()?;
        let Some(constant) = key.as_constant().filter(|constant| constant.as_text().is_none()) else {
            return Ok(key);
        };
        let inside = start..self.tokens[self.next - 1].span.start;
        Err(Rejection::default().with(format!("Cannot use {} as object key", constant.describe()), inside))
    }

    /// The key of an entry in an object or an object pattern.
    pub fn key(&mut self) -> Parsed {
        match self.kind() {
            Kind::Identifier | Kind::Keyword => Ok(Expr::text(self.take())),
            Kind::Format | Kind::StringStart => self.string(),
            _ if self.mark() == "(" => self.computed_key(),
            _ => Err(self.unexpected("")),
        }
    }

    /// Guesses that an entry which starts at `start` and does not parse has an expression as its key.
    fn guess_at_key(&self, rejection: Rejection, start: usize) -> Rejection {
        let is_colon = |token: &Token| self.source[token.span.clone()] == *":";
        match self.tokens[self.next..].iter().position(is_colon).filter(|distance| *distance > 0) {
            Some(distance) if rejection.0.len() == 1 => {
                let span = start..self.tokens[self.next + distance - 1].span.end;
                rejection.with("May need parentheses around object key expression", span)
            }
            _ => rejection,
        }
    }

    /// Whether a string, with or without a format, starts at the token numbered `position`.
    fn string_at(&self, position: usize) -> bool {
        let position = position + usize::from(self.tokens[position].kind == Kind::Format);
        self.tokens[position].kind == Kind::StringStart
    }

    pub fn string(&mut self) -> Parsed {
        let span = self.span();
        let name = if self.kind() == Kind::Format { self.take() } else { "@text" };
        self.expect_kind(Kind::StringStart, "QQSTRING_START")?;
        let mut pieces = Vec::new();
        loop {
            let text = self.string_text()?;
            if !text.is_empty() || pieces.is_empty() && self.kind() == Kind::StringEnd {
                pieces.push(Expr::Constant(text.into()));
            }
            if self.kind() != Kind::InterpolationStart {
                break;
            }
            self.take();
            pieces.push(Expr::Pipe(vec![self.query()?, format(name, span.clone())]));
            self.expect_kind(Kind::InterpolationEnd, "QQSTRING_INTERP_END or '|' or ','")?;
        }
        self.expect_kind(Kind::StringEnd, "QQSTRING_TEXT or QQSTRING_INTERP_START or QQSTRING_END")?;
        Ok(if pieces.len() == 1 { pieces.remove(0) } else { Expr::Interpolation(pieces) })
    }

    fn string_text(&mut self) -> Parsed<Text> {
        let mut text = List::new();
        while self.kind() == Kind::StringText {
            let (span, piece) = (self.span(), self.take());
            let mut rest = piece.as_bytes();
            while rest.starts_with(b"\\") {
                let (character, len) = json::unescape(rest).map_err(|problem| {
                    let place = format!("at line 1, column {}", piece.len() + 2);
                    Rejection::default()
                        .with(format!("{problem} {place} (while parsing '\"{piece}\"')"), span.clone())
                })?;
                text.extend(character.encode_utf8(&mut [0; 4]).as_bytes())?;
                rest = &rest[len..];
            }
            text.extend(rest)?;
        }
        Ok(Text::take(text))
    }
}

/// The filter that `@name` stands for.
fn format(name: &str, span: Span) -> Expr {
    Expr::Call(name.into(), Vec::new(), span)
}
