//! The bridge to brush-parser's grammar, and the lowering of its tree to ours.
//!
//! An outline is one list or compound command in which every word and inner command is already parsed, and is
//! replaced by a placeholder. So the grammar never sees the script's text, nor any nesting, on which it
//! backtracks exponentially and overflows the stack. Lowering meets the placeholders in source order, and
//! puts the parsed words and commands back.

use std::collections::VecDeque;
use std::sync::Arc;

use brush_parser::{ParseError, ParserOptions, SourcePosition, SourceSpan, Token, ast as brush};
use hermitsh_engines::FastPath;

use super::ast::{
    AfterArm, AndOr, Case, CaseArm, Command, CommandKind, Connector, Descriptor, For, If, Item, List, Part,
    Pipeline, Redirect, RedirectOperator, TimeFormat, While, Word,
};
use super::lexer::Span;

/// The grammar cannot be interrupted, so a list longer than this many symbols is parsed in pieces.
const PIECE: usize = 2048;

/// The symbol that stands for a command, a word or a piece of a list.
const PLACEHOLDER: &str = "";

/// The keywords and operators of one list or compound command, and the words and commands that its
/// placeholders stand for.
#[derive(Default)]
pub(super) struct Outline {
    symbols: Vec<(&'static str, Span)>,
    commands: VecDeque<Parsed>,
    words: VecDeque<Word>,
    /// The indexes in `symbols` and in `commands` at which the unparsed part of the current list begins.
    piece_start: (usize, usize),
    /// The latest symbol other than a newline.
    latest: Option<&'static str>,
}

/// What the placeholder for a command stands for.
enum Parsed {
    Command {
        command: Command,
        ends_line: bool,
    },
    /// A part of a long list that has been parsed ahead of the rest.
    Piece(List),
}

/// Why the grammar rejected an outline: a symbol that cannot be there, or an early end.
pub(super) enum Rejection {
    At(Span),
    Unfinished,
}

impl Rejection {
    pub fn span(&self) -> Option<Span> {
        match self {
            Self::At(span) => Some(*span),
            Self::Unfinished => None,
        }
    }
}

impl Outline {
    /// Adds a keyword, or an operator that is not part of a list.
    pub fn symbol(&mut self, symbol: &'static str, span: Span) {
        self.symbols.push((symbol, span));
        self.latest = Some(symbol);
        if !matches!(symbol, "time" | "-p" | "!") {
            self.piece_start = (self.symbols.len(), self.commands.len());
        }
    }

    pub fn word(&mut self, word: Word, span: Span) {
        self.words.push_back(word);
        self.symbol(PLACEHOLDER, span);
    }

    pub fn command(&mut self, command: Command, span: Span) {
        self.commands.push_back(Parsed::Command { command, ends_line: false });
        self.symbols.push((PLACEHOLDER, span));
        self.latest = Some(PLACEHOLDER);
    }

    /// Adds a newline or an operator between commands.
    pub fn operator(&mut self, operator: &'static str, span: Span) {
        let ends_item = self.follows_command() && matches!(operator, ";" | "&" | "\n");
        if self.follows_command()
            && let Some(Parsed::Command { command, ends_line }) = self.commands.back_mut()
        {
            *ends_line = operator == "\n";
            if operator == "|&" {
                command.redirects.push(stderr_to_stdout());
            }
        }
        if operator != "\n" {
            self.latest = Some(operator);
        } else if !ends_item {
            // Blank lines, and newlines after an operator or keyword, mean nothing.
            return;
        }
        self.symbols.push((if operator == "|&" { "|" } else { operator }, span));
        if ends_item && self.symbols.len() - self.piece_start.0 > PIECE {
            self.parse_piece(span);
        }
    }

    pub fn follows_command(&self) -> bool {
        self.symbols.last().is_some_and(|(symbol, _)| *symbol == PLACEHOLDER)
    }

    pub fn follows_pipe(&self) -> bool {
        matches!(self.latest, Some("|" | "|&"))
    }

    /// Whether the latest operator needs a command after it, so that a newline does not end the list.
    pub fn awaits_command(&self) -> bool {
        matches!(self.latest, Some("|" | "|&" | "&&" | "||"))
    }

    /// The first symbol that is wrong whatever follows it. An outline that is merely unfinished has none.
    pub fn first_mistake(&self) -> Option<Span> {
        parse(&self.symbols).err()?.span()
    }

    pub fn into_list(mut self) -> Result<List, Rejection> {
        if let [(PLACEHOLDER, _)] = self.symbols[..]
            && FastPath::LoneCommand.is_on()
        {
            // Most lines hold one command, which leaves the grammar nothing to do.
            let first = Pipeline { negated: false, timed: None, stages: vec![self.next_command()?.0] };
            let chain = Arc::new(AndOr { first, rest: Vec::new() });
            return Ok(List { items: vec![Item { chain, background: false, ends_line: false }] });
        }
        let program = parse(&self.symbols)?;
        self.list(program.complete_commands.iter().flat_map(|list| &list.0))
    }

    pub fn into_compound(mut self) -> Result<CommandKind, Rejection> {
        let program = parse(&self.symbols)?;
        let item = program.complete_commands.first().and_then(|list| list.0.first());
        match item.and_then(|item| item.0.first.seq.first()) {
            Some(brush::Command::Compound(compound, _)) => self.compound(compound),
            _ => Err(Rejection::Unfinished),
        }
    }

    /// Replaces the unparsed end of the current list by one placeholder.
    fn parse_piece(&mut self, span: Span) {
        let (symbols, commands) = self.piece_start;
        // A piece with a mistake stays as it is, to be reported with the whole.
        if let Ok(program) = parse(&self.symbols[symbols..]) {
            let mut piece = Self { commands: self.commands.split_off(commands), ..Self::default() };
            let list = piece.list(program.complete_commands.iter().flat_map(|list| &list.0));
            self.commands.extend(list.map(Parsed::Piece));
            self.symbols.truncate(symbols);
            self.symbols.extend([(PLACEHOLDER, span), (";", span)]);
        }
        self.piece_start = (self.symbols.len(), self.commands.len());
    }

    /// Takes the command of the next placeholder, with whether a newline follows it.
    fn next_command(&mut self) -> Result<(Arc<Command>, bool), Rejection> {
        match self.commands.pop_front() {
            Some(Parsed::Command { command, ends_line }) => Ok((Arc::new(command), ends_line)),
            _ => Err(Rejection::Unfinished),
        }
    }

    fn next_word(&mut self) -> Result<Word, Rejection> {
        self.words.pop_front().ok_or(Rejection::Unfinished)
    }

    fn next_words(&mut self, count: usize) -> Result<Vec<Word>, Rejection> {
        (0..count).map(|_| self.next_word()).collect()
    }

    fn list<'a>(
        &mut self,
        source: impl IntoIterator<Item = &'a brush::CompoundListItem>,
    ) -> Result<List, Rejection> {
        let mut items = Vec::new();
        for brush::CompoundListItem(chain, separator) in source {
            if let Some(Parsed::Piece(piece)) = self.commands.front_mut() {
                items.append(&mut piece.items);
                self.commands.pop_front();
                continue;
            }
            let mut ends_line = false;
            let first = self.pipeline(&chain.first, &mut ends_line)?;
            let mut rest = Vec::with_capacity(chain.additional.len());
            for link in &chain.additional {
                rest.push(match link {
                    brush::AndOr::And(pipeline) => (Connector::And, self.pipeline(pipeline, &mut ends_line)?),
                    brush::AndOr::Or(pipeline) => (Connector::Or, self.pipeline(pipeline, &mut ends_line)?),
                });
            }
            let background = matches!(separator, brush::SeparatorOperator::Async);
            items.push(Item { chain: Arc::new(AndOr { first, rest }), background, ends_line });
        }
        Ok(List { items })
    }

    fn pipeline(&mut self, source: &brush::Pipeline, ends_line: &mut bool) -> Result<Pipeline, Rejection> {
        let mut stages = Vec::with_capacity(source.seq.len());
        for _ in &source.seq {
            let (stage, last_on_line) = self.next_command()?;
            stages.push(stage);
            *ends_line = last_on_line;
        }
        let timed = source.timed.as_ref().map(|timed| match timed {
            brush::PipelineTimed::Timed(_) => TimeFormat::Default,
            brush::PipelineTimed::TimedWithPosixOutput(_) => TimeFormat::Posix,
        });
        Ok(Pipeline { negated: source.bang, timed, stages })
    }

    fn compound(&mut self, source: &brush::CompoundCommand) -> Result<CommandKind, Rejection> {
        use brush::CompoundCommand::*;
        Ok(match source {
            BraceGroup(group) => CommandKind::Group(self.list(&group.list.0)?),
            Subshell(subshell) => CommandKind::Subshell(Arc::new(self.list(&subshell.list.0)?)),
            IfClause(clause) => CommandKind::If(self.if_clause(clause)?),
            WhileClause(clause) | UntilClause(clause) => CommandKind::While(While {
                until: matches!(source, UntilClause(_)),
                condition: self.list(&clause.0.0)?,
                body: self.list(&clause.1.list.0)?,
            }),
            ForClause(clause) => CommandKind::For(For {
                name: self.next_word()?.raw,
                words: self.next_words(clause.values.as_ref().map_or(0, Vec::len))?,
                body: self.list(&clause.body.list.0)?,
            }),
            CaseClause(clause) => CommandKind::Case(Case {
                subject: self.next_word()?,
                arms: clause.cases.iter().map(|arm| self.case_arm(arm)).collect::<Result<_, _>>()?,
            }),
            // The lexer reads these itself.
            Arithmetic(_) | ArithmeticForClause(_) | Coprocess(_) => return Err(Rejection::Unfinished),
        })
    }

    fn if_clause(&mut self, source: &brush::IfClauseCommand) -> Result<If, Rejection> {
        let mut branches = vec![(self.list(&source.condition.0)?, self.list(&source.then.0)?)];
        let mut otherwise = None;
        for clause in source.elses.iter().flatten() {
            match &clause.condition {
                Some(condition) => branches.push((self.list(&condition.0)?, self.list(&clause.body.0)?)),
                None => otherwise = Some(self.list(&clause.body.0)?),
            }
        }
        Ok(If { branches, otherwise })
    }

    fn case_arm(&mut self, source: &brush::CaseItem) -> Result<CaseArm, Rejection> {
        Ok(CaseArm {
            patterns: self.next_words(source.patterns.len())?,
            body: self.list(source.cmd.iter().flat_map(|list| &list.0))?,
            then: match source.post_action {
                brush::CaseItemPostAction::ExitCase => AfterArm::Break,
                brush::CaseItemPostAction::UnconditionallyExecuteNextCaseItem => AfterArm::FallThrough,
                brush::CaseItemPostAction::ContinueEvaluatingCases => AfterArm::KeepMatching,
            },
        })
    }
}

/// Runs the grammar, and on failure finds the symbol that bash would blame.
fn parse(symbols: &[(&'static str, Span)]) -> Result<brush::Program, Rejection> {
    let texts = symbols.iter().map(|(symbol, _)| *symbol);
    run_grammar(texts.clone()).map_err(|index| {
        // The grammar tries any word as the start of `name=(`, so it blames the token after a stray keyword.
        let follows_stray_keyword = index > 0
            && matches!(symbols[index - 1].0, "then" | "elif" | "else" | "do")
            && run_grammar(texts.take(index).chain([PLACEHOLDER])).is_err_and(|again| again == index);
        let culprit = symbols.get(index - usize::from(follows_stray_keyword));
        culprit.map_or(Rejection::Unfinished, |(_, span)| Rejection::At(*span))
    })
}

/// Runs brush-parser on the symbols. The error is the index of the symbol at which it gave up, which may be
/// one past the last.
fn run_grammar(symbols: impl Iterator<Item = &'static str>) -> Result<brush::Program, usize> {
    let token = |(index, symbol): (usize, &str)| {
        let position = Arc::new(SourcePosition { index, line: 0, column: 0 });
        let location = SourceSpan { start: Arc::clone(&position), end: position };
        let is_operator = symbol.starts_with(['\n', ';', '&', '|', '(', ')']);
        (if is_operator { Token::Operator } else { Token::Word })(symbol.to_owned(), location)
    };
    let tokens: Vec<Token> = symbols.enumerate().map(token).collect();
    brush_parser::parse_tokens(&tokens, &ParserOptions::default()).map_err(|error| match error {
        ParseError::ParsingNear(position) => position.index,
        _ => tokens.len(),
    })
}

/// The `2>&1` that `|&` implies.
fn stderr_to_stdout() -> Redirect {
    let one =
        Word { raw: "1".into(), parts: vec![Part::Literal("1".into())], plain: true, ..Word::default() };
    Redirect { descriptor: Some(Descriptor::Number(2)), operator: RedirectOperator::DuplicateOutput(one) }
}
