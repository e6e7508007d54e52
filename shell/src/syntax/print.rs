//! Prints commands as bash does for `declare -f`, `type`, `jobs` and `$BASH_COMMAND`.
//!
//! Bash prints from its own tree rather than from the source, so the spacing here follows its printer,
//! oddities included.

use std::sync::Arc;

use bstr::{BString, ByteSlice};
use hermitsh_engines::{Metering, Stop, quote};

use super::ast::{
    AfterArm, AndOr, Case, Command, CommandKind, Condition, Connector, Descriptor, Function, Heredoc, If,
    List, Pipeline, Redirect, RedirectOperator, Simple, TimeFormat, Word,
};
use super::lexer::{Lexer, Respelling, Until};
use super::{Error, Options};

type Printed = Result<(), Stop>;

/// As `declare -f` prints it, without the final newline.
pub fn function(function: &Function, meter: &dyn Metering) -> Result<BString, Stop> {
    Printer::run(Layout::Function, meter, |printer| printer.function(function))
}

/// As `jobs` prints it.
pub fn command(command: &Command, meter: &dyn Metering) -> Result<BString, Stop> {
    Printer::run(Layout::Compact, meter, |printer| printer.command(command))
}

/// As `jobs` prints it, without the `&`.
pub fn chain(chain: &AndOr, meter: &dyn Metering) -> Result<BString, Stop> {
    Printer::run(Layout::Compact, meter, |printer| printer.chain(chain))
}

/// As `$BASH_COMMAND` holds it: only the first line of `for`, `select` and `case`.
pub fn heading(command: &Command, meter: &dyn Metering) -> Result<BString, Stop> {
    Printer::run(Layout::Compact, meter, |printer| match &command.kind {
        CommandKind::For(each) => printer.loop_heading("for ", &each.name, &each.words),
        CommandKind::Select(each) => printer.loop_heading("select ", &each.name, &each.words),
        CommandKind::Case(case) => printer.between("case ", &case.subject.raw, " in "),
        CommandKind::Arithmetic(_) | CommandKind::Conditional(_) => printer.kind(&command.kind),
        _ => printer.command(command),
    })
}

/// How the commands of a list are separated.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// Each command is on its own line, as in `declare -f`.
    Function,
    /// Commands are joined by `; `, as in `jobs`.
    Compact,
    /// Commands are joined by `; ` or a newline, whichever the script used, as within `$(…)`.
    Substitution,
}

struct Printer<'a> {
    out: BString,
    meter: &'a dyn Metering,
    layout: Layout,
    indent: usize,
    /// The heredocs whose operators have been printed and whose bodies have not.
    heredocs: Vec<Arc<Heredoc>>,
    /// Whether a heredoc's body has been printed since the last separator. Bash then leaves out one `;`.
    after_heredoc: bool,
}

impl<'a> Printer<'a> {
    fn run(
        layout: Layout,
        meter: &'a dyn Metering,
        print: impl FnOnce(&mut Self) -> Printed,
    ) -> Result<BString, Stop> {
        let mut printer = Self {
            out: BString::default(),
            meter,
            layout,
            indent: 0,
            heredocs: Vec::new(),
            after_heredoc: false,
        };
        print(&mut printer)?;
        printer.heredoc_bodies()?;
        Ok(printer.out)
    }

    fn put(&mut self, text: impl AsRef<[u8]>) -> Printed {
        let text = text.as_ref();
        self.meter.spend(1 + text.len() / 64)?;
        if self.out.capacity() - self.out.len() < text.len() {
            self.meter.admit((self.out.len() + text.len()).saturating_mul(2))?;
        }
        self.out.extend_from_slice(text);
        Ok(())
    }

    /// Starts a new line with `text`.
    fn line(&mut self, text: &str) -> Printed {
        self.heredoc_bodies()?;
        self.put("\n")?;
        self.put("    ".repeat(self.indent))?;
        self.put(text)
    }

    /// Prints the bodies of the pending heredocs, and returns whether there were any.
    fn heredoc_bodies(&mut self) -> Result<bool, Stop> {
        if self.heredocs.is_empty() {
            return Ok(false);
        }
        self.put("\n")?;
        for heredoc in std::mem::take(&mut self.heredocs) {
            self.put(&heredoc.body().raw)?;
            self.put(&heredoc.delimiter)?;
            self.put("\n")?;
        }
        self.after_heredoc = true;
        Ok(true)
    }

    /// Prints a word from its source text. As in bash, the commands in its substitutions are reformatted, and
    /// `$'…'` is decoded.
    fn word(&mut self, raw: &[u8]) -> Printed {
        if !["$(", "<(", ">(", "$'", "$\""].iter().any(|opener| raw.contains_str(opener)) {
            return self.put(raw);
        }
        let mut lexer = Lexer::new(raw, 1, Options { extglob: true, ..Options::default() }, self.meter);
        lexer.respellings = Some(Vec::new());
        if let Err(Error::Stop(stop)) = lexer.deferred_word(Until::EndOfUnquotedText) {
            return Err(stop);
        }
        let mut done = 0;
        for (range, respelling) in lexer.respellings.unwrap_or_default() {
            self.put(raw.get(done..range.start).unwrap_or_default())?;
            done = range.end;
            match respelling {
                Respelling::Text(text) => self.put(text)?,
                Respelling::Commands(list) => {
                    let text = Printer::run(Layout::Substitution, self.meter, |printer| printer.list(&list))?;
                    self.put(if text.starts_with(b"(") { " " } else { "" })?;
                    self.put(text)?;
                }
            }
        }
        self.put(&raw[done..])
    }

    /// Prints a word's source text between two fixed strings.
    fn between(&mut self, before: &str, raw: &[u8], after: &str) -> Printed {
        self.put(before)?;
        self.word(raw)?;
        self.put(after)
    }

    fn words(&mut self, words: &[Word], separator: &str) -> Printed {
        for (index, word) in words.iter().enumerate() {
            self.between(if index > 0 { separator } else { "" }, &word.raw, "")?;
        }
        Ok(())
    }

    fn list(&mut self, list: &List) -> Printed {
        for (index, item) in list.items.iter().enumerate() {
            self.chain(&item.chain)?;
            match (item.background, index + 1 == list.items.len()) {
                (true, true) => self.put(" &")?,
                (true, false) => self.connector(" &")?,
                (false, true) => {}
                (false, false) => self.separator(item.ends_line)?,
            }
        }
        Ok(())
    }

    fn separator(&mut self, ends_line: bool) -> Printed {
        let had_bodies = self.heredoc_bodies()?;
        let by_newline = ends_line && self.layout == Layout::Substitution;
        let skips_semicolon =
            std::mem::take(&mut self.after_heredoc) && (had_bodies || self.layout == Layout::Function);
        self.put(if skips_semicolon || by_newline { "" } else { ";" })?;
        if self.layout == Layout::Function {
            self.line("")
        } else {
            self.put(if by_newline { "\n" } else { " " })
        }
    }

    fn connector(&mut self, operator: &str) -> Printed {
        self.put(operator)?;
        let had_bodies = self.heredoc_bodies()?;
        self.put(if had_bodies { "  " } else { " " })
    }

    fn chain(&mut self, chain: &AndOr) -> Printed {
        self.pipeline(&chain.first)?;
        for (connector, pipeline) in &chain.rest {
            self.put(if *connector == Connector::And { " && " } else { " || " })?;
            if self.heredoc_bodies()? {
                self.put(" ")?;
            }
            self.pipeline(pipeline)?;
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Printed {
        self.put(match pipeline.timed {
            Some(TimeFormat::Default) => "time ",
            Some(TimeFormat::Posix) => "time -p ",
            None => "",
        })?;
        self.put(if pipeline.negated { "! " } else { "" })?;
        for (index, stage) in pipeline.stages.iter().enumerate() {
            if index > 0 {
                self.connector(" |")?;
            }
            self.command(stage)?;
        }
        Ok(())
    }

    fn command(&mut self, command: &Command) -> Printed {
        self.meter.descend()?;
        let start = self.out.len();
        self.kind(&command.kind)?;
        self.redirects(&command.redirects, start)
    }

    fn kind(&mut self, kind: &CommandKind) -> Printed {
        match kind {
            CommandKind::Simple(simple) => self.simple(simple),
            CommandKind::Group(list) => self.group(list),
            CommandKind::Subshell(list) => {
                self.put("( ")?;
                self.list(list)?;
                self.heredoc_bodies()?;
                self.put(" )")
            }
            CommandKind::If(clause) => self.if_clause(clause),
            CommandKind::While(clause) => {
                self.put(if clause.until { "until " } else { "while " })?;
                self.list(&clause.condition)?;
                self.put(if self.out.ends_with(b" &") { " do" } else { "; do" })?;
                self.block(&clause.body, "done")
            }
            CommandKind::For(each) | CommandKind::Select(each) => {
                let keyword = if matches!(kind, CommandKind::For(_)) { "for " } else { "select " };
                self.loop_heading(keyword, &each.name, &each.words)?;
                self.put(";")?;
                self.line("do")?;
                self.block(&each.body, "done")
            }
            CommandKind::ArithmeticFor(clause) => {
                self.between("for ((", &clause.init.word.raw, "; ")?;
                self.word(&clause.test.word.raw)?;
                self.between("; ", &clause.step.word.raw, "))")?;
                self.line("do")?;
                self.block(&clause.body, "done")
            }
            CommandKind::Case(case) => self.case(case),
            CommandKind::Arithmetic(arithmetic) => self.between("((", &arithmetic.word.raw, "))"),
            CommandKind::Conditional(condition) => {
                self.put("[[ ")?;
                self.condition(condition)?;
                self.put(" ]]")
            }
            CommandKind::Function(function) => {
                self.put("function ")?;
                self.function(function)
            }
            CommandKind::Coproc(coproc) => {
                self.between("coproc ", coproc.name.as_ref().map_or(b"COPROC", |name| &name.raw), " ")?;
                self.command(&coproc.body)
            }
        }
    }

    fn simple(&mut self, simple: &Simple) -> Printed {
        let assignments = simple.assignments.iter().map(|assignment| &assignment.raw);
        for (index, raw) in assignments.chain(simple.words.iter().map(|word| &word.raw)).enumerate() {
            self.between(if index > 0 { " " } else { "" }, raw, "")?;
        }
        Ok(())
    }

    fn loop_heading(&mut self, keyword: &str, name: &[u8], words: &[Word]) -> Printed {
        self.between(keyword, name, " in ")?;
        self.words(words, " ")
    }

    fn indented(&mut self, print: impl FnOnce(&mut Self) -> Printed) -> Printed {
        self.indent += 1;
        self.line("")?;
        print(self)?;
        self.indent -= 1;
        Ok(())
    }

    fn semicolon(&mut self) -> Printed {
        self.heredoc_bodies()?;
        self.put(if self.out.ends_with(b" &") || self.out.ends_with(b"\n") { "" } else { ";" })
    }

    /// Prints an indented list, and the keyword that ends it.
    fn block(&mut self, list: &List, closer: &str) -> Printed {
        self.indented(|printer| printer.list(list))?;
        self.semicolon()?;
        self.line(closer)
    }

    fn group(&mut self, list: &List) -> Printed {
        self.put("{ ")?;
        if self.layout == Layout::Function {
            self.indented(|printer| printer.list(list))?;
            return self.line("}");
        }
        self.list(list)?;
        self.semicolon()?;
        self.put(" }")
    }

    /// Prints an `if` command. As in bash, each `elif` becomes an `if` inside an `else`.
    fn if_clause(&mut self, clause: &If) -> Printed {
        for (index, (condition, body)) in clause.branches.iter().enumerate() {
            if index > 0 {
                self.indent += 1;
                self.line("")?;
            }
            self.put("if ")?;
            self.list(condition)?;
            self.put(if self.out.ends_with(b" &") { " then" } else { "; then" })?;
            let is_last = index + 1 == clause.branches.len() && clause.otherwise.is_none();
            self.block(body, if is_last { "fi" } else { "else" })?;
        }
        if let Some(otherwise) = &clause.otherwise {
            self.block(otherwise, "fi")?;
        }
        for _ in 1..clause.branches.len() {
            self.indent -= 1;
            self.put(";")?;
            self.line("fi")?;
        }
        Ok(())
    }

    fn case(&mut self, case: &Case) -> Printed {
        self.between("case ", &case.subject.raw, " in ")?;
        for arm in &case.arms {
            self.indented(|printer| {
                printer.words(&arm.patterns, " | ")?;
                printer.put(")")?;
                if arm.body.items.is_empty() {
                    printer.put("\n")?;
                } else {
                    printer.indented(|printer| printer.list(&arm.body))?;
                }
                printer.line(match arm.then {
                    AfterArm::Break => ";;",
                    AfterArm::FallThrough => ";&",
                    AfterArm::KeepMatching => ";;&",
                })
            })?;
        }
        self.line("esac")
    }

    fn function(&mut self, function: &Function) -> Printed {
        self.meter.descend()?;
        let outer = std::mem::replace(&mut self.layout, Layout::Function);
        self.put(&function.name)?;
        self.put(" () ")?;
        self.line("")?;
        if let CommandKind::Group(_) = function.body.kind {
            self.command(&function.body)?;
        } else {
            self.put("{ ")?;
            self.indented(|printer| printer.command(&function.body))?;
            self.line("}")?;
        }
        self.layout = outer;
        self.after_heredoc = false;
        Ok(())
    }

    fn condition(&mut self, condition: &Condition) -> Printed {
        self.meter.descend()?;
        match condition {
            Condition::Or(operands) | Condition::And(operands) => {
                let operator = if matches!(condition, Condition::Or(_)) { " || " } else { " && " };
                for (index, operand) in operands.iter().enumerate() {
                    self.put(if index > 0 { operator } else { "" })?;
                    self.condition(operand)?;
                }
                Ok(())
            }
            Condition::Not(inner) => {
                self.put("! ")?;
                self.condition(inner)
            }
            Condition::Group(inner) => {
                self.put("( ")?;
                self.condition(inner)?;
                self.put(" )")
            }
            Condition::Unary(letter, operand) => {
                self.put([b'-', *letter, b' '])?;
                self.word(&operand.raw)
            }
            Condition::Binary(left, comparison, right) => {
                self.between("", &left.raw, " ")?;
                self.put(comparison.symbol())?;
                self.between(" ", &right.raw, "")
            }
        }
    }

    /// Prints the redirections of the command whose text begins at `start`.
    fn redirects(&mut self, redirects: &[Redirect], start: usize) -> Printed {
        for redirect in redirects {
            self.after_heredoc = false;
            self.put(if self.out.len() > start { " " } else { "" })?;
            let (operator, implied, unwritten) = spelling(&redirect.operator);
            match &redirect.descriptor {
                Some(Descriptor::Variable(name)) => self.between("{", name, "}")?,
                Some(Descriptor::Number(number)) if Some(*number) != unwritten => {
                    self.put(number.to_string())?
                }
                None if Some(implied) != unwritten => self.put(implied.to_string())?,
                _ => {}
            }
            self.put(operator)?;
            use RedirectOperator::*;
            match &redirect.operator {
                Heredoc(heredoc) => {
                    let delimiter = &heredoc.delimiter;
                    self.put(if heredoc.quoted { quote::single(delimiter) } else { delimiter.to_vec() })?;
                    self.heredocs.push(Arc::clone(heredoc));
                }
                Read(word)
                | Write(word)
                | Append(word)
                | Clobber(word)
                | ReadWrite(word)
                | WriteBoth(word)
                | AppendBoth(word)
                | DuplicateInput(word)
                | DuplicateOutput(word)
                | HereString(word) => {
                    self.word(&word.raw)?;
                }
            }
        }
        Ok(())
    }
}

/// How bash prints a redirection: the operator, its default descriptor, and the descriptor that is left out
/// if there is one.
fn spelling(operator: &RedirectOperator) -> (&'static str, i32, Option<i32>) {
    use RedirectOperator::*;
    let is_fixed = |word: &Word| word.raw.iter().all(u8::is_ascii_digit) || word.raw.ends_with(b"-");
    match operator {
        Read(_) => ("< ", 0, Some(0)),
        Write(_) => ("> ", 1, Some(1)),
        Append(_) => (">> ", 1, Some(1)),
        Clobber(_) => (">| ", 1, Some(1)),
        ReadWrite(_) => ("<> ", 0, None),
        WriteBoth(_) => ("&> ", 1, Some(1)),
        AppendBoth(_) => ("&>> ", 1, Some(1)),
        DuplicateInput(word) if word.raw == "-" => (">&", 0, None),
        DuplicateInput(word) => ("<&", 0, (!is_fixed(word)).then_some(0)),
        DuplicateOutput(word) => (">&", 1, (!is_fixed(word)).then_some(1)),
        HereString(_) => ("<<< ", 0, Some(0)),
        Heredoc(heredoc) => (if heredoc.strip_tabs { "<<-" } else { "<<" }, 0, Some(0)),
    }
}
