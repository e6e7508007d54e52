//! The patterns of `git grep`, as `--and`, `--or`, `--not` and parentheses combine them.

use std::ops::Range;

use hermitsh_engines::regex::{self, Regex};
use hermitsh_kernel::{Meter, Metering};

use crate::fail::Result;
use crate::pattern::compile;

/// The operators come in the order of how tightly they bind.
#[derive(Clone, PartialEq, PartialOrd)]
pub enum Token {
    Open,
    Or,
    And,
    Not,
    Close,
    /// With where it was given, for errors.
    Pattern(Vec<u8>, &'static str),
}

/// A node names earlier ones, so one pass evaluates them all.
enum Node {
    /// With whether it is under an odd number of `--not`s.
    Pattern(Regex, bool),
    Not(usize),
    And(usize, usize),
    Or(usize, usize),
}

#[derive(Default)]
pub struct Expression {
    nodes: Vec<Node>,
}

impl Expression {
    /// Applies the waiting operators that bind at least as tightly as `least`.
    fn reduce(&mut self, operators: &mut Vec<(Token, bool)>, operands: &mut Vec<usize>, least: &Token) {
        while let Some((operator, _)) = operators.pop_if(|waiting| waiting.0 >= *least) {
            let mut pop = || operands.pop().unwrap_or_default();
            self.nodes.push(match operator {
                Token::Not => Node::Not(pop()),
                Token::And => Node::And(pop(), pop()),
                _ => Node::Or(pop(), pop()),
            });
            operands.push(self.nodes.len() - 1);
        }
    }

    pub fn parse(tokens: Vec<Token>, options: &regex::Options, meter: &Meter) -> Result<Self> {
        // Each waiting operator comes with whether what follows it is negated.
        let (mut parsed, mut operators, mut operands) =
            (Self::default(), Vec::<(Token, bool)>::new(), Vec::new());
        let mut has_operand = false;
        for token in tokens {
            if has_operand {
                // Two operands in a row are alternatives.
                let operator = if token == Token::And { Token::And } else { Token::Or };
                parsed.reduce(&mut operators, &mut operands, &operator);
                if token == Token::Close {
                    operators.pop().ok_or_else(|| fatal!("incomplete pattern expression group: )"))?;
                    continue;
                }
                operators.push((operator, operators.last().is_some_and(|last| last.1)));
                has_operand = false;
                if token == Token::And {
                    continue;
                }
            }
            let is_negated = operators.last().is_some_and(|last| last.1);
            match token {
                Token::Pattern(text, origin) => {
                    operands.push(parsed.nodes.len());
                    parsed.nodes.push(Node::Pattern(compile(&text, options, origin, meter)?, is_negated));
                    has_operand = true;
                }
                Token::Not => operators.push((token, !is_negated)),
                Token::Open => operators.push((token, is_negated)),
                Token::And => die!("--and not preceded by pattern expression"),
                _ => die!("incomplete pattern expression group: )"),
            }
        }
        match operators.last().filter(|_| !has_operand) {
            Some((Token::And, _)) => die!("--and not followed by pattern expression"),
            Some((Token::Not, _)) => die!("--not not followed by pattern expression"),
            Some(_) => {}
            None => parsed.reduce(&mut operators, &mut operands, &Token::Or),
        }
        if operators.is_empty() { Ok(parsed) } else { die!("unmatched ( for expression group") }
    }

    fn patterns(&self) -> impl Iterator<Item = (&Regex, bool)> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Pattern(regex, is_negated) => Some((regex, *is_negated)),
            _ => None,
        })
    }

    /// Whether any line of a text could match. Most files have no match, which one search of the whole shows soonest.
    pub fn may_match(&self, text: &[u8], meter: &Meter) -> Result<bool> {
        for (regex, is_negated) in self.patterns() {
            if is_negated || regex.find_line(text, 0, b'\n', meter)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fills `values` with what each node says of a line. The last speaks for the whole.
    pub fn evaluate(&self, line: &[u8], values: &mut Vec<bool>, meter: &Meter) -> Result<()> {
        meter.spend(self.nodes.len() / 8)?;
        values.clear();
        for node in &self.nodes {
            values.push(match *node {
                Node::Pattern(ref regex, _) => regex.is_match(line, meter)?,
                Node::Not(inner) => !values[inner],
                Node::And(a, b) => values[a] && values[b],
                Node::Or(a, b) => values[a] || values[b],
            });
        }
        Ok(())
    }

    /// The nodes that the outermost `--or`s join.
    pub fn alternatives(&self) -> Vec<usize> {
        let (mut pending, mut found) = (Vec::from_iter(self.nodes.len().checked_sub(1)), Vec::new());
        while let Some(at) = pending.pop() {
            if let Node::Or(a, b) = self.nodes[at] { pending.extend([a, b]) } else { found.push(at) }
        }
        found
    }

    /// The first match in a line from `start` on: of any pattern, or of those that are `negated` or not.
    pub fn find(
        &self,
        line: &[u8],
        start: usize,
        negated: Option<bool>,
        meter: &Meter,
    ) -> Result<Option<Range<usize>>> {
        let mut found = Vec::new();
        for (regex, _) in self.patterns().filter(|pattern| negated.is_none_or(|wanted| wanted == pattern.1)) {
            found.extend(regex.find_at(line, start, meter)?);
        }
        Ok(found.into_iter().min_by_key(|span| (span.start, std::cmp::Reverse(span.end))))
    }
}
