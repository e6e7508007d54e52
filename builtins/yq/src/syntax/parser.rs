//! Parsing operators. What stands between them is in `terms`.

use std::cmp::Ordering;

use super::{Arithmetic, Attribute, Binary, Change, Expr, MergeFlags};
use crate::document::Heap;
use crate::failure::{Attempt, Failure, rejected};
use crate::operators::spelled_alike;

/// Dropping a filter's tree recurses, with no check of the stack.
const MAX_DEPTH: usize = 256;
/// What the tree may take for each byte of a filter.
const BYTES_PER_BYTE: usize = 2 * size_of::<Expr>();

pub fn parse(source: &str, heap: &Heap) -> Attempt<Expr> {
    heap.admit(source.len().saturating_mul(BYTES_PER_BYTE))?;
    let parse = |nests_quotes| Parser { source, rest: source, depth: 0, nests_quotes, heap }.whole();
    match parse(true) {
        Err(Failure::Rejected(reason)) if source.contains("\\(") => match parse(false) {
            Err(Failure::Rejected(_)) => Err(Failure::Rejected(reason)),
            other => other,
        },
        other => other,
    }
}

pub(super) struct Parser<'s> {
    source: &'s str,
    pub rest: &'s str,
    depth: usize,
    /// Whether `\(…)` may hold strings, as in jq. Otherwise, as in yq, a `\(` that is not closed before the next
    /// quote stands for itself, which lets a regular expression match a parenthesis.
    pub nests_quotes: bool,
    heap: &'s Heap,
}

impl<'s> Parser<'s> {
    fn whole(mut self) -> Attempt<Expr> {
        self.skip_blanks();
        let expr = if self.rest.is_empty() { Expr::Identity } else { self.union()? };
        self.skip_blanks();
        if self.rest.is_empty() { Ok(expr) } else { Err(self.unexpected()) }
    }

    pub fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with('#') {
            self.rest = self.rest.trim_start_matches(|c| c != '\n').trim_ascii_start();
        }
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    pub fn expect(&mut self, symbol: &str) -> Attempt<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'s str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !test(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn word(&mut self) -> &'s str {
        self.skip_blanks();
        self.take_while(|c| c.is_ascii_alphanumeric() || c == '_' || c == '@')
    }

    /// Runs `read`, and goes back to where it started if it finds nothing.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = self.rest;
        read(self).or_else(|| {
            self.rest = start;
            None
        })
    }

    fn eat_word(&mut self, word: &str) -> bool {
        self.attempt(|parser| (parser.word() == word).then_some(())).is_some()
    }

    pub fn unexpected(&self) -> Failure {
        if self.rest.is_empty() {
            return rejected!("bad expression, please check expression syntax");
        }
        let before = &self.source[..self.source.len() - self.rest.len()];
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let shown: String = self.rest.chars().take(16).collect();
        let more = if shown.len() < self.rest.len() { "..." } else { "" };
        rejected!(
            "{}:{column}: lexer: invalid input text {:?}",
            before.matches('\n').count() + 1,
            shown + more
        )
    }

    /// Counts a level of the tree, for as long as the innermost [`nested`](Self::nested) lasts.
    pub fn deepen(&mut self) -> Attempt<()> {
        self.heap.descend()?;
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(rejected!("the expression is nested too deeply")) } else { Ok(()) }
    }

    pub fn nested(&mut self, parse: fn(&mut Self) -> Attempt<Expr>) -> Attempt<Expr> {
        let depth = self.depth;
        self.deepen()?;
        let expr = parse(self)?;
        self.depth = depth;
        Ok(expr)
    }

    pub fn union(&mut self) -> Attempt<Expr> {
        let mut items = vec![self.logic()?];
        while self.eat(",") {
            items.push(self.logic()?);
        }
        Ok(if items.len() == 1 { items.remove(0) } else { Expr::Union(items) })
    }

    pub fn logic(&mut self) -> Attempt<Expr> {
        let left = self.pipe()?;
        match [("and", Binary::And), ("or", Binary::Or)].into_iter().find(|(word, _)| self.eat_word(word)) {
            Some((_, operator)) => Ok(Expr::Binary(operator, Box::new([left, self.nested(Self::logic)?]))),
            None => Ok(left),
        }
    }

    fn pipe(&mut self) -> Attempt<Expr> {
        let mut stages = vec![self.stage()?];
        while self.eat("|") {
            stages.push(self.stage()?);
        }
        Ok(if stages.len() == 1 { stages.remove(0) } else { Expr::Pipe(stages) })
    }

    fn stage(&mut self) -> Attempt<Expr> {
        let source = self.assignment()?;
        let is_reference = self.eat_word("ref");
        if !is_reference && !self.eat_word("as") {
            return Ok(source);
        }
        self.expect("$")?;
        let name = self.variable_name();
        if self.eat_word("ireduce") {
            self.expect("(")?;
            let start = self.nested(Self::union)?;
            self.expect(";")?;
            let step = self.nested(Self::union)?;
            self.expect(")")?;
            return Ok(Expr::Reduce { name, parts: Box::new([source, start, step]) });
        }
        self.expect("|")?;
        Ok(Expr::Bind { name, is_reference, parts: Box::new([source, self.nested(Self::pipe)?]) })
    }

    pub fn variable_name(&mut self) -> String {
        self.take_while(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-').into()
    }

    fn assignment(&mut self) -> Attempt<Expr> {
        let left = self.arithmetic()?;
        let comparisons = [
            ("==", Binary::Equal),
            ("!=", Binary::Unequal),
            ("<=", Binary::Order(Ordering::Less, true)),
            (">=", Binary::Order(Ordering::Greater, true)),
            ("<", Binary::Order(Ordering::Less, false)),
            (">", Binary::Order(Ordering::Greater, false)),
        ];
        if let Some((_, operator)) = comparisons.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            return Ok(Expr::Binary(operator, Box::new([left, self.nested(Self::assignment)?])));
        }
        let Some((change, is_relative)) = self.attempt(Self::assignment_sign) else { return Ok(left) };
        Ok(Expr::Assign { change, is_relative, sides: Box::new([left, self.nested(Self::assignment)?]) })
    }

    fn assignment_sign(&mut self) -> Option<(Change, bool)> {
        if self.eat("+=") {
            return Some((Change::Compound(Arithmetic::Add), false));
        } else if self.eat("-=") {
            return Some((Change::Compound(Arithmetic::Subtract), false));
        } else if self.eat("*=") {
            return Some((Change::Compound(Arithmetic::Multiply(self.merge_flags())), false));
        }
        let word = self.word();
        let is_relative = self.eat("|=");
        if !is_relative && !self.eat("=") {
            return None;
        } else if word.is_empty() {
            return Some((Change::Value { replaces_tag: !self.flags("c").is_empty() }, is_relative));
        }
        let attributes = [
            ("style", Attribute::Style),
            ("tag", Attribute::Tag),
            ("type", Attribute::Tag),
            ("anchor", Attribute::Anchor),
            ("alias", Attribute::Alias),
            ("head_comment", Attribute::HeadComment),
            ("line_comment", Attribute::LineComment),
            ("foot_comment", Attribute::FootComment),
            ("comments", Attribute::Comments),
        ];
        let (_, attribute) = attributes.into_iter().find(|(name, _)| spelled_alike(name, word))?;
        Some((Change::Attribute(attribute), is_relative))
    }

    /// The letters that follow an operator, unless they are the start of a word.
    fn flags(&mut self, letters: &str) -> &'s str {
        let flags = self.attempt(|parser| {
            let flags = parser.take_while(|c| letters.contains(c));
            (!parser.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')).then_some(flags)
        });
        flags.unwrap_or_else(|| self.take_while(|c| letters.contains(c) && !c.is_ascii_alphabetic()))
    }

    fn merge_flags(&mut self) -> MergeFlags {
        let flags = self.flags("+d?nc");
        let [appends_lists, merges_lists, only_existing, only_new, replaces_tags] =
            ['+', 'd', '?', 'n', 'c'].map(|flag| flags.contains(flag));
        MergeFlags { appends_lists, merges_lists, only_existing, only_new, replaces_tags }
    }

    fn arithmetic(&mut self) -> Attempt<Expr> {
        let left = self.nested(Self::term)?;
        let operator = self.attempt(|parser| {
            if parser.eat("//") {
                return Some(Binary::Alternative);
            }
            let sign = parser.rest.chars().next()?;
            parser.rest = parser.rest.get(1..).filter(|rest| !rest.starts_with('='))?;
            Some(Binary::Arithmetic(match sign {
                '+' => Arithmetic::Add,
                // To yq, `3-1` is two numbers with nothing between them.
                '-' if !parser.rest.starts_with(|c: char| c.is_ascii_digit()) => Arithmetic::Subtract,
                '*' => Arithmetic::Multiply(parser.merge_flags()),
                '/' => Arithmetic::Divide,
                '%' => Arithmetic::Modulo,
                _ => return None,
            }))
        });
        let Some(operator) = operator else { return Ok(left) };
        Ok(Expr::Binary(operator, Box::new([left, self.nested(Self::arithmetic)?])))
    }
}
