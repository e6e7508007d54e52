//! Code for expressions. Each pushes one value.

use super::tables::{self, FUNCTAB};
use super::{Compiler, Context};
use crate::code::{Address, Cell, Io, Keep, Listing, Op, Place};
use crate::names::{Builtin, Special};
use crate::pattern::PatternError;
use crate::syntax::ast::{Arithmetic, Expr, Link, Path, Redirect, Target, Var};
use crate::syntax::{Error, Result};

const NF: Var = Var::Global(Special::Nf as u32);

impl Compiler<'_> {
    pub(super) fn expression(&mut self, expr: &Expr) -> Result<()> {
        self.meter.descend()?;
        self.meter.spend(1)?;
        self.settle_key(expr);
        let last = match expr {
            Expr::Number(value) => Op::Number(*value),
            Expr::String(text) => {
                self.program.strings.push(text[..].into());
                Op::String(self.program.strings.len() as u32 - 1)
            }
            Expr::Regex(source) => Op::MatchRecord(self.regex(source)?),
            Expr::TypedRegex(source) => Op::Regex(self.regex(source)?),
            Expr::Target(target) => self.load(target)?,
            Expr::List(_) => return Err(Error::Plain { line: self.line, message: "syntax error".into() }),
            Expr::Assign { target, operator, value } => {
                self.assignment(target, *operator, value, Keep::New)?
            }
            Expr::Increment { target, by, postfix } => {
                Op::Increment(self.place(target)?, *by, if *postfix { Keep::Old } else { Keep::New })
            }
            Expr::Not(operand) => self.expression(operand).map(|()| Op::Not)?,
            Expr::Negate(operand) => self.expression(operand).map(|()| Op::Negate)?,
            Expr::Plus(operand) => self.expression(operand).map(|()| Op::Plus)?,
            Expr::Chain(first, links) => return self.chain(first, links),
            Expr::Compare(comparison, sides) => {
                self.operands_then_settle(&sides[..]).map(|()| Op::Compare(*comparison))?
            }
            Expr::Concat(parts) => Op::Concat(self.all(parts)?),
            Expr::And(_) | Expr::Or(_) => return self.choice(expr, &Expr::Number(1.0), &Expr::Number(0.0)),
            Expr::Conditional(parts) => return self.choice(&parts[0], &parts[1], &parts[2]),
            Expr::Call(function, arguments) => self.call(*function, arguments)?,
            Expr::CallIndirect(variable, arguments) => {
                arguments.iter().try_for_each(|argument| self.argument(argument, true))?;
                self.emit(Op::Variable(*variable));
                self.indirect_calls.entry(arguments.len() as u32).or_insert(self.line);
                Op::CallIndirect { arguments: arguments.len() as u32 }
            }
            Expr::Builtin(builtin, arguments) => self.builtin(*builtin, arguments)?,
            Expr::GetlineMain(target) => return self.getline_main(target.as_ref()),
            Expr::GetlineFile(name, target) => {
                self.expression(name)?;
                return self.getline(Redirect::File, target.as_ref());
            }
        };
        self.emit(last);
        Ok(())
    }

    /// Compiles `expr` for its side effects alone.
    pub(super) fn effect(&mut self, expr: &Expr) -> Result<()> {
        let last = match expr {
            Expr::Assign { target, operator, value } => match appended(target, value) {
                Some((path, parts)) if operator.is_none() => {
                    let count = self.all(parts)?;
                    if count > 1 {
                        self.emit(Op::Concat(count));
                    }
                    Op::Append(self.cell(path)?)
                }
                _ => self.assignment(target, *operator, value, Keep::Nothing)?,
            },
            Expr::Increment { target, by, .. } => Op::Increment(self.place(target)?, *by, Keep::Nothing),
            _ => self.expression(expr).map(|()| Op::Pop)?,
        };
        self.emit(last);
        Ok(())
    }

    /// Compiles a test, and returns the jumps that are taken when its truth is `wanted`.
    pub(super) fn jumps_if(&mut self, expr: &Expr, wanted: bool) -> Result<Vec<Address>> {
        self.meter.descend()?;
        match expr {
            Expr::Not(operand) => self.jumps_if(operand, !wanted),
            Expr::Compare(comparison, sides) => {
                self.operands_then_settle(&sides[..])?;
                Ok(vec![self.emit(Op::JumpIfCompare(*comparison, wanted, 0))])
            }
            Expr::And(parts) | Expr::Or(parts) => {
                let decisive = matches!(expr, Expr::Or(_));
                let (mut taken, mut skips) = (Vec::new(), Vec::new());
                for (index, part) in parts.iter().enumerate() {
                    if decisive == wanted || index + 1 == parts.len() {
                        taken.extend(self.jumps_if(part, wanted)?);
                    } else {
                        skips.extend(self.jumps_if(part, decisive)?);
                    }
                }
                self.land(skips);
                Ok(taken)
            }
            _ => {
                self.expression(expr)?;
                Ok(vec![self.emit(Op::JumpIf(wanted, 0))])
            }
        }
    }

    fn all(&mut self, exprs: &[Expr]) -> Result<u32> {
        exprs.iter().try_for_each(|expr| self.expression(expr))?;
        Ok(exprs.len() as u32)
    }

    fn choice(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Result<()> {
        let skips = self.jumps_if(condition, false)?;
        self.expression(then)?;
        let end = self.emit(Op::Jump(0));
        self.land(skips);
        self.expression(otherwise)?;
        self.land([end]);
        Ok(())
    }

    fn chain(&mut self, first: &Expr, links: &[Link]) -> Result<()> {
        match (first, links) {
            (Expr::List(subscripts), [Link::In(_), ..]) => self.subscript(subscripts)?,
            (Expr::Number(_), [Link::Arithmetic(operator, Expr::Number(0.0)), ..])
                if matches!(operator, Arithmetic::Divide | Arithmetic::Remainder) =>
            {
                let place = if *operator == Arithmetic::Divide { "" } else { " in `%'" };
                return Err(self.error(format!("division by zero attempted{place}")));
            }
            (_, [Link::Arithmetic(..) | Link::In(_), ..]) => self.operand(first)?,
            _ => self.expression(first)?,
        }
        for link in links {
            let op = match link {
                Link::Arithmetic(operator, Expr::Number(constant)) => {
                    Op::ArithmeticWith(*operator, *constant)
                }
                Link::Arithmetic(operator, right) => {
                    self.operand(right).map(|()| Op::Arithmetic(*operator))?
                }
                Link::Match { negated: false, regex } => self.regex_operand(regex).map(|()| Op::Match)?,
                Link::Match { negated: true, regex } => {
                    self.regex_operand(regex)?;
                    self.emit(Op::Match);
                    Op::Not
                }
                Link::In(array) => self.contains(array)?,
                Link::Getline(redirect, target) => {
                    self.getline(*redirect, target.as_ref())?;
                    continue;
                }
            };
            self.emit(op);
        }
        Ok(())
    }

    fn regex(&mut self, source: &[u8]) -> Result<u32> {
        let constant = self.patterns.constant(source, self.meter);
        self.warnings.extend(self.patterns.take_warnings().into_iter().map(|warning| (self.line, warning)));
        constant.map_err(|error| match error {
            PatternError::Invalid(message) => self.error(message),
            PatternError::Stop => Error::Stop,
        })
    }

    /// Compiles `expr` where `/re/` means the regex itself.
    pub(super) fn regex_operand(&mut self, expr: &Expr) -> Result<()> {
        let Expr::Regex(source) = expr else { return self.expression(expr) };
        let regex = self.regex(source)?;
        self.emit(Op::Regex(regex));
        Ok(())
    }

    fn subscript(&mut self, parts: &[Expr]) -> Result<()> {
        if let [only] = parts {
            return self.operand(only);
        }
        let count = self.all(parts)?;
        self.emit(Op::Subscript(count));
        Ok(())
    }

    /// Pushes the subscripts of `path`.
    pub(super) fn cell(&mut self, path: &Path) -> Result<Cell> {
        tables::check(path)?;
        path.subscripts.iter().try_for_each(|parts| self.subscript(parts))?;
        Ok(Cell { variable: path.variable, depth: path.subscripts.len() as u32 })
    }

    /// Pushes whatever locates `target`.
    fn place(&mut self, target: &Target) -> Result<Place> {
        match target {
            Target::Path(Path { variable: FUNCTAB, .. }) => {
                Err(self.fatal("cannot assign to elements of FUNCTAB"))
            }
            Target::Path(path) if path.subscripts.is_empty() => {
                tables::check(path)?;
                self.loop_keys.retain(|key| *key != path.variable);
                Ok(Place::of(path.variable))
            }
            Target::Path(path) => self.cell(path).map(Place::Cell),
            Target::Field(index) => self.expression(index).map(|()| Place::Field),
        }
    }

    fn place_or_record(&mut self, target: Option<&Target>) -> Result<Place> {
        self.place(target.unwrap_or(&Target::Field(Box::new(Expr::Number(0.0)))))
    }

    fn load(&mut self, target: &Target) -> Result<Op> {
        Ok(match target {
            Target::Path(Path { variable: FUNCTAB, subscripts }) if let [name] = &subscripts[..] => {
                self.subscript(name).map(|()| Op::FindFunction(true))?
            }
            Target::Path(path) if !path.subscripts.is_empty() => Op::Element(self.cell(path)?),
            Target::Path(Path { variable: NF, .. }) => Op::FieldCount,
            Target::Path(path) => tables::check(path).map(|()| Op::Variable(path.variable))?,
            Target::Field(index) => match **index {
                Expr::Number(index @ 0.0..1e9) => Op::FieldAt(index as u32),
                _ => self.operand(index).map(|()| Op::Field)?,
            },
        })
    }

    /// As in gawk, the right side is evaluated before the subscripts on the left.
    fn assignment(
        &mut self,
        target: &Target,
        operator: Option<Arithmetic>,
        value: &Expr,
        keep: Keep,
    ) -> Result<Op> {
        match target {
            // Keys that are collected to be sorted by hand are all but once compared as strings.
            Target::Path(path) if operator.is_some() || path.subscripts.is_empty() => self.operand(value)?,
            _ => self.expression(value)?,
        }
        let place = self.place(target)?;
        Ok(operator.map_or(Op::Assign(place, keep), |operator| Op::Update(place, operator, keep)))
    }

    /// Pushes something that may be a whole array.
    fn argument(&mut self, expr: &Expr, may_become_array: bool) -> Result<()> {
        match expr {
            Expr::Target(Target::Path(path)) if !matches!(path.variable, NF | FUNCTAB) => {
                let cell = self.cell(path)?;
                self.emit(Op::Argument(cell, may_become_array));
                Ok(())
            }
            _ => self.expression(expr),
        }
    }

    fn call(&mut self, function: u32, arguments: &[Expr]) -> Result<Op> {
        let name = self.program.function_names.name(function);
        match &self.program.functions[function as usize] {
            Some(callee) if arguments.len() > callee.parameters.len() => self
                .warnings
                .push((self.line, format!("function `{name}' called with more arguments than declared"))),
            None if self.program.globals.find(name).is_some() => {
                return Err(self.error(format!("attempt to use non-function `{name}' in function call")));
            }
            _ => {}
        }
        arguments.iter().try_for_each(|argument| self.argument(argument, true))?;
        Ok(Op::Call { function, arguments: arguments.len() as u32 })
    }

    fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Result<Op> {
        use Builtin::*;
        match builtin {
            Sub | Gsub => return self.substitution(builtin, arguments),
            Asort | Asorti => return self.sort(builtin, arguments),
            Sprintf => {
                return self
                    .format_arguments(arguments)
                    .map(|()| Op::Builtin(builtin, arguments.len() as u32));
            }
            Typeof if arguments.len() > 1 => {
                return Err(Error::Unsupported("typeof's second argument".into()));
            }
            Bindtextdomain => return Err(Error::Unsupported("bindtextdomain".into())),
            _ => {}
        }
        for (position, argument) in arguments.iter().enumerate() {
            match (builtin, position) {
                (Match, 1) | (Gensub, 0) | (Split | Patsplit, 2) => self.regex_operand(argument)?,
                (Match, 2) | (Split | Patsplit, 1 | 3) => self.argument(argument, true)?,
                (Length | IsArray | Typeof, _) => {
                    self.settle_key(argument);
                    // `length` makes an unset variable a scalar, as it would for a caller's.
                    let is_variable =
                        matches!(argument, Expr::Target(Target::Path(path)) if path.subscripts.is_empty());
                    self.argument(argument, builtin == Length && is_variable)?;
                }
                _ => self.expression(argument)?,
            }
        }
        let mut count = arguments.len() as u32;
        if matches!((builtin, count), (Length, 0) | (Gensub, 3)) {
            self.emit(Op::FieldAt(0));
            count += 1;
        }
        Ok(match builtin {
            Close | Fflush | System | Systime | Strftime | Mktime | Srand => {
                Op::Io(Io::Builtin(builtin, count))
            }
            _ => Op::Builtin(builtin, count),
        })
    }

    fn substitution(&mut self, builtin: Builtin, arguments: &[Expr]) -> Result<Op> {
        self.regex_operand(&arguments[0])?;
        self.expression(&arguments[1])?;
        let place = match arguments.get(2) {
            None => self.place_or_record(None)?,
            Some(Expr::Target(target)) => self.place(target)?,
            Some(constant @ (Expr::String(_) | Expr::Number(_))) => {
                let place = Place::of(self.hidden_variable());
                self.expression(constant)?;
                self.emit(Op::Assign(place, Keep::Nothing));
                place
            }
            Some(_) => {
                let message = format!("{} third parameter is not a changeable object", builtin.name());
                return Err(Error::Plain { line: self.line, message });
            }
        };
        Ok(Op::Substitute(place, builtin == Builtin::Gsub))
    }

    /// Leaves the destination on the stack while the source is listed and sorted.
    fn sort(&mut self, builtin: Builtin, arguments: &[Expr]) -> Result<Op> {
        self.argument(arguments.get(1).unwrap_or(&arguments[0]), true)?;
        self.argument(&arguments[0], true)?;
        self.expression(arguments.get(2).unwrap_or(&Expr::String(Vec::new())))?;
        self.emit(Op::List(if builtin == Builtin::Asort { Listing::SortValues } else { Listing::SortKeys }));
        self.emit(Op::Sort);
        Ok(Op::StoreList)
    }

    fn getline(&mut self, redirect: Redirect, target: Option<&Target>) -> Result<()> {
        self.emit(Op::Io(Io::Getline(redirect)));
        self.receive(target)
    }

    /// The target is evaluated even at the end of the input: `getline a[++n]` counts one too many.
    fn receive(&mut self, target: Option<&Target>) -> Result<()> {
        let place = self.place_or_record(target)?;
        self.emit(Op::Receive(place));
        Ok(())
    }

    fn getline_main(&mut self, target: Option<&Target>) -> Result<()> {
        if let Context::BeginFile | Context::EndFile = self.context {
            let rule = if self.context == Context::BeginFile { "BEGINFILE" } else { "ENDFILE" };
            return Err(self.error(format!("non-redirected `getline' invalid inside `{rule}' rule")));
        }
        self.emit(Op::Number(1.0));
        let read = self.emit(Op::Read { to_record: false, at_end: 0 });
        let done = self.emit(Op::Jump(0));
        self.retry_in_next_file(read);
        self.emit(Op::Not);
        self.emit(Op::Unassigned);
        self.land([done]);
        self.receive(target)
    }
}

/// The `x y` of `s = s x y`, if appending them in place gives the same result.
fn appended<'a>(target: &'a Target, value: &'a Expr) -> Option<(&'a Path, &'a [Expr])> {
    let (Target::Path(path), Expr::Concat(parts)) = (target, value) else { return None };
    let (first, rest) = parts.split_first()?;
    let is_safe = matches!(Place::of(path.variable), Place::Cell(_))
        && is_pure(first)
        && matches!(first, Expr::Target(first) if first == target)
        // `a[k] = a[k] (k in a ? "," : "")` must see the element that its left side creates.
        && rest.iter().all(is_pure);
    is_safe.then_some((path, rest))
}

/// Whether `expr` is sure to assign nothing and to ask no array for its members.
fn is_pure(expr: &Expr) -> bool {
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Number(_) | Expr::String(_) | Expr::Regex(_) => {}
            Expr::Target(Target::Path(path)) => pending.extend(path.subscripts.iter().flatten()),
            Expr::Target(Target::Field(inner)) | Expr::Not(inner) | Expr::Negate(inner) => {
                pending.push(inner)
            }
            Expr::Compare(_, sides) => pending.extend(&sides[..]),
            Expr::Conditional(parts) => pending.extend(&parts[..]),
            Expr::Concat(parts)
            | Expr::Builtin(
                Builtin::Substr | Builtin::Sprintf | Builtin::Toupper | Builtin::Tolower | Builtin::Int,
                parts,
            ) => {
                pending.extend(parts);
            }
            Expr::Chain(first, links) => {
                pending.push(first);
                for link in links {
                    let Link::Arithmetic(_, right) = link else { return false };
                    pending.push(right);
                }
            }
            _ => return false,
        }
    }
    true
}
