//! Gathers lists and compound commands into outlines.
//!
//! This decides only which words are reserved where, and where an outline ends. Whether the keywords and
//! operators in it make sense is for the grammar to say.

use std::sync::Arc;

use super::command::opens_command;
use super::token::{Kind, Token};
use super::{Lexer, Parts, Position, Result, Span, Until, syntax_error};
use crate::syntax::ast::{
    Arithmetic, ArithmeticFor, Command, CommandKind, Expansion, List, Operator, Parameter, Part, Simple, Word,
};
use crate::syntax::outline::{Outline, Rejection};
use crate::syntax::{Diagnostic, Error};

impl Lexer<'_> {
    /// Reads commands up to the newline that completes them. Returns `None` at the end of the text.
    pub(in crate::syntax) fn complete_command(&mut self) -> Result<Option<List>> {
        let first = self.token_after_newlines(Position::Command)?;
        if matches!(first.kind, Kind::End) {
            return Ok(None);
        }
        self.unread = Some(first);
        let gather = |lexer: &mut Self, outline: &mut Outline| {
            let last = lexer.commands(outline, true)?;
            if last.is("\n") { Ok(last.span) } else { Err(lexer.unexpected(last.span)) }
        };
        self.outlined(gather, Outline::into_list).map(Some)
    }

    /// Reads what follows `$(`, including the `)`.
    pub(super) fn substitution_body(&mut self) -> Result<Arc<List>> {
        let gather = |lexer: &mut Self, outline: &mut Outline| {
            let last = lexer.commands(outline, false)?;
            if last.is(")") { Ok(last.span) } else { Err(lexer.unexpected(last.span)) }
        };
        self.outlined(gather, Outline::into_list).map(Arc::new)
    }

    /// Builds an outline with `gather`, and parses it with `parse`. `gather` returns the span of its last
    /// token, which is blamed if the outline is unfinished.
    fn outlined<T>(
        &mut self,
        gather: impl FnOnce(&mut Self, &mut Outline) -> Result<Span>,
        parse: fn(Outline) -> std::result::Result<T, Rejection>,
    ) -> Result<T> {
        let mut outline = Outline::default();
        match gather(self, &mut outline) {
            Ok(last) => parse(outline).map_err(|rejection| self.unexpected(rejection.span().unwrap_or(last))),
            // The first error in the text is the one to report, and it may be among what was gathered.
            Err(error @ Error::Syntax(_)) => Err(match outline.first_mistake() {
                Some(span) => {
                    self.saw_end = false;
                    self.unexpected(span)
                }
                None => error,
            }),
            Err(error) => Err(error),
        }
    }

    /// Gathers commands and the operators between them. Returns the first token that is neither.
    fn commands(&mut self, outline: &mut Outline, until_newline: bool) -> Result<Token> {
        loop {
            let mut token = self.token(Position::Command)?;
            if outline.follows_command() && (matches!(token.kind, Kind::Word(_)) || token.is("(")) {
                // `{ (a) }` needs no separator in bash, but the grammar would take `}` for an argument.
                outline.symbol(";", token.span);
                return Ok(token);
            }
            if !outline.follows_pipe() {
                token = self.pipeline_prefixes(outline, token)?;
            }
            match token.kind {
                Kind::Operator("\n")
                    if until_newline && !outline.awaits_command() && !self.is_inside_alias() =>
                {
                    return Ok(token);
                }
                Kind::Operator(operator @ ("\n" | ";" | "&" | "&&" | "||" | "|" | "|&")) => {
                    self.charge(256)?;
                    outline.operator(operator, token.span);
                }
                _ if opens_command(&token) => {
                    let span = token.span;
                    outline.command(self.command(token)?, span);
                }
                _ => return Ok(token),
            }
        }
    }

    /// Gathers any `!` and `time` at the start of a pipeline, and returns the token after them. The grammar
    /// accepts only `time -p !`, so they are put in that order.
    fn pipeline_prefixes(&mut self, outline: &mut Outline, mut token: Token) -> Result<Token> {
        let span = token.span;
        let (mut bangs, mut timed, mut posix) = (0_usize, false, false);
        loop {
            if token.is("!") {
                bangs += 1;
            } else if token.is("time") {
                timed = true;
                posix |= self.accept("-p", Position::Command)?;
                posix |= self.accept("--", Position::Command)?;
            } else {
                break;
            }
            token = self.token(Position::Command)?;
        }
        if bangs == 0 && !timed {
            return Ok(token);
        }
        for (symbol, present) in [("time", timed), ("-p", posix), ("!", bangs % 2 == 1)] {
            if present {
                outline.symbol(symbol, span);
            }
        }
        if token.is(";") || token.is("\n") {
            let kind = CommandKind::Simple(Simple::default());
            outline.command(Command { kind, redirects: Vec::new(), line: span.line }, span);
        } else if !opens_command(&token) {
            return Err(self.unexpected(token.span));
        }
        Ok(token)
    }

    /// Reads the compound command that `first` opens.
    pub(super) fn compound(&mut self, first: Token) -> Result<Command> {
        let (keyword, span) = (first.symbol().unwrap_or_default(), first.span);
        let kind = match keyword {
            "[[" => CommandKind::Conditional(Box::new(self.conditional()?)),
            "(" => match self.arithmetic_in_parentheses()? {
                Some(arithmetic) => CommandKind::Arithmetic(arithmetic),
                None => self.keyword_compound("(", span, &[], ")")?,
            },
            "{" => self.keyword_compound("{", span, &[], "}")?,
            "if" => self.keyword_compound("if", span, &["then", "elif", "else"], "fi")?,
            "case" => self.outlined(|lexer, outline| lexer.case(outline, span), Outline::into_compound)?,
            "for" | "select" => self.for_loop(keyword, span)?,
            _ => self.keyword_compound(keyword, span, &["do"], "done")?,
        };
        let line =
            if matches!(keyword, "for" | "select" | "case") { span.line } else { self.line_at(self.at) };
        Ok(Command { kind, redirects: Vec::new(), line })
    }

    /// Reads a compound command that holds only lists, separated by the `inner` keywords and ended by
    /// `closer`.
    fn keyword_compound(
        &mut self,
        opener: &'static str,
        span: Span,
        inner: &[&str],
        closer: &'static str,
    ) -> Result<CommandKind> {
        let gather = |lexer: &mut Self, outline: &mut Outline| {
            outline.symbol(opener, span);
            loop {
                let token = lexer.commands(outline, false)?;
                match token.symbol() {
                    Some(symbol) if inner.contains(&symbol) => outline.symbol(symbol, token.span),
                    Some(symbol) if symbol == closer => {
                        outline.symbol(closer, token.span);
                        return Ok(token.span);
                    }
                    _ => return Err(lexer.unexpected(token.span)),
                }
            }
        };
        self.outlined(gather, Outline::into_compound)
    }

    fn case(&mut self, outline: &mut Outline, span: Span) -> Result<Span> {
        outline.symbol("case", span);
        let (subject, span) = self.expect_word()?;
        outline.word(subject, span);
        let mut token = self.token_after_newlines(Position::Argument)?;
        if !token.is("in") {
            return Err(self.unexpected(token.span));
        }
        while let Some(symbol @ ("in" | ";;" | ";&" | ";;&")) = token.symbol() {
            outline.symbol(symbol, token.span);
            token = self.token_after_newlines(Position::Argument)?;
            if !token.is("esac") {
                self.patterns(outline, token)?;
                token = self.commands(outline, false)?;
                if token.is("in") {
                    break;
                }
            }
        }
        if !token.is("esac") {
            return Err(self.unexpected(token.span));
        }
        outline.symbol("esac", token.span);
        Ok(token.span)
    }

    fn patterns(&mut self, outline: &mut Outline, mut token: Token) -> Result<()> {
        loop {
            match token.kind {
                Kind::Word(word) => outline.word(word, token.span),
                Kind::Operator(operator @ ("(" | "|")) => outline.symbol(operator, token.span),
                Kind::Operator(")") => {
                    outline.symbol(")", token.span);
                    return Ok(());
                }
                _ => return Err(self.unexpected(token.span)),
            }
            token = self.token(Position::Argument)?;
        }
    }

    /// Reads a loop after `for` or `select`. The grammar knows only `for name in words; do … done`, so
    /// `select`, `for ((…))` and `for … { … }` are given to it in that form.
    fn for_loop(&mut self, keyword: &str, span: Span) -> Result<CommandKind> {
        self.skip_blanks_and_comment()?;
        let clauses =
            if keyword == "for" && self.eat_all(b"((") { Some(self.for_clauses(span)?) } else { None };
        let gather = |lexer: &mut Self, outline: &mut Outline| {
            outline.symbol("for", span);
            let opener = if clauses.is_some() {
                outline.word(Word::default(), span);
                lexer.accept(";", Position::Argument)?;
                lexer.token_after_newlines(Position::Argument)?
            } else {
                lexer.for_words(outline)?
            };
            let closer = match opener.symbol() {
                Some("do") => "done",
                Some("{") => "}",
                _ => return Err(lexer.unexpected(opener.span)),
            };
            outline.symbol("do", opener.span);
            let last = lexer.commands(outline, false)?;
            if !last.is(closer) {
                return Err(lexer.unexpected(last.span));
            }
            outline.symbol("done", last.span);
            Ok(last.span)
        };
        Ok(match (self.outlined(gather, Outline::into_compound)?, clauses) {
            (CommandKind::For(each), Some([init, test, step])) => {
                CommandKind::ArithmeticFor(Box::new(ArithmeticFor { init, test, step, body: each.body }))
            }
            (CommandKind::For(each), None) if keyword == "select" => CommandKind::Select(each),
            (kind, _) => kind,
        })
    }

    /// Gathers `name in words;`, and returns the token that should open the body.
    fn for_words(&mut self, outline: &mut Outline) -> Result<Token> {
        let (name, span) = self.expect_word()?;
        outline.word(name, span);
        outline.symbol("in", span);
        let mut token = self.token(Position::Argument)?;
        if token.is("{") {
            return Err(self.unexpected(token.span));
        } else if token.is("\n") {
            token = self.token_after_newlines(Position::Argument)?;
        }
        if token.is("in") {
            token = self.token(Position::Argument)?;
            while let Kind::Word(word) = token.kind {
                outline.word(word, token.span);
                token = self.token(Position::Argument)?;
            }
        } else {
            outline.word(all_arguments(), span);
        }
        outline.symbol(";", span);
        if token.is(";") || token.is("\n") {
            self.token_after_newlines(Position::Argument)
        } else {
            Ok(token)
        }
    }

    /// Reads `init; test; step))`.
    fn for_clauses(&mut self, span: Span) -> Result<[Arithmetic; 3]> {
        let start = self.at;
        let mut clauses = Vec::new();
        loop {
            self.take_while(|byte| byte == b' ' || byte == b'\t');
            let clause = self.arithmetic(Until::ParenthesisOrSemicolon)?;
            clauses.push(if clause.word.raw.is_empty() { always() } else { clause });
            if !self.eat(b';') {
                break;
            }
        }
        self.close(b')', start)?;
        self.close(b')', start)?;
        clauses.try_into().map_err(|clauses: Vec<_>| {
            let problem = if clauses.len() < 3 { "arithmetic expression required" } else { "`;' unexpected" };
            let mut error = syntax_error(span.line, format!("syntax error: {problem}"));
            if let Error::Syntax(error) = &mut error {
                let message = [b"syntax error: `((", &self.source_from(start)[..], b"'"].concat().into();
                error.diagnostics.push(Diagnostic { line: span.line, message });
            }
            error
        })
    }
}

/// The expression `1`, which stands in for an omitted clause of `for ((…))`.
fn always() -> Arithmetic {
    let mut parts = Parts::default();
    parts.quoted(b"1");
    Arithmetic::new(parts.into_word("1".into()))
}

/// The `"$@"` that stands in for an omitted `in`.
fn all_arguments() -> Word {
    let expansion = Expansion {
        parameter: Parameter::At,
        subscript: None,
        indirect: false,
        braced: false,
        operator: Operator::Value,
    };
    let parts = vec![Part::DoubleQuoted(vec![Part::Parameter(Box::new(expansion))])];
    Word { raw: "\"$@\"".into(), parts, ..Word::default() }
}
