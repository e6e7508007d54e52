//! Evaluates the formulas that `syntax::arith` compiles.
//!
//! As a fast path, a variable that holds a decimal number is read and written synchronously. Any other
//! variable goes through the async general path, because a subscript is expanded and so can run commands.

use hermitsh_engines::FastPath;
use hermitsh_kernel::{BoxFuture, Metering};

use crate::shell::Shell;
use crate::state::{Attributes, Flag, Flow, Key, Run, Subscript, Target, Value, plain_number};
use crate::syntax::arith::{self, Binary, Formula, Op, Place, Unary};
use crate::syntax::ast::Arithmetic;

/// How deeply variables may hold expressions that name other variables, as in bash.
const MAX_DEPTH: u32 = 1024;

fn power(mut base: i64, mut exponent: i64) -> i64 {
    let mut result = 1_i64;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = result.wrapping_mul(base);
        }
        base = base.wrapping_mul(base);
        exponent >>= 1;
    }
    result
}

fn apply_unary(operator: Unary, value: i64) -> i64 {
    match operator {
        Unary::Negate => value.wrapping_neg(),
        Unary::Not => (value == 0).into(),
        Unary::Complement => !value,
        Unary::Truth => (value != 0).into(),
    }
}

/// Applies an operator with bash's wrapping arithmetic. The error is bash's text for the problem.
#[inline]
fn apply(operator: Binary, left: i64, right: i64) -> Result<i64, &'static str> {
    Ok(match operator {
        Binary::Divide | Binary::Remainder if right == 0 => return Err("division by 0"),
        Binary::Power if right < 0 => return Err("exponent less than 0"),
        Binary::Add => left.wrapping_add(right),
        Binary::Subtract => left.wrapping_sub(right),
        Binary::Multiply => left.wrapping_mul(right),
        Binary::Divide => left.wrapping_div(right),
        Binary::Remainder => left.wrapping_rem(right),
        Binary::Power => power(left, right),
        Binary::ShiftLeft => left.wrapping_shl(right as u32),
        Binary::ShiftRight => left.wrapping_shr(right as u32),
        Binary::Less => (left < right).into(),
        Binary::LessOrEqual => (left <= right).into(),
        Binary::Greater => (left > right).into(),
        Binary::GreaterOrEqual => (left >= right).into(),
        Binary::Equal => (left == right).into(),
        Binary::NotEqual => (left != right).into(),
        Binary::BitAnd => left & right,
        Binary::BitXor => left ^ right,
        Binary::BitOr => left | right,
    })
}

impl Shell {
    /// Expands and evaluates an expression that is written in the script.
    #[inline]
    pub(super) async fn arithmetic(&mut self, expression: &Arithmetic) -> Run<i64> {
        match expression.formula(self.meter())?.filter(|_| FastPath::ShellArithmetic.is_on()) {
            Some(formula) => self.run_formula(formula).await,
            None => {
                let text = self.expand_arithmetic(&expression.word).await?;
                self.evaluate(&text).await
            }
        }
    }

    /// Evaluates text that has already been expanded. An error is reported, and aborts the command.
    #[inline]
    pub async fn evaluate(&mut self, text: &[u8]) -> Run<i64> {
        match plain_number(text).filter(|_| FastPath::ShellArithmetic.is_on()) {
            Some(number) => Ok(number),
            None => {
                let formula = arith::compile(text, self.meter())?;
                let _charge =
                    self.meter().charge_if_large(formula.ops.len() * size_of::<Op>() + 2 * text.len())?;
                self.run_formula(&formula).await
            }
        }
    }

    /// Evaluates a compiled expression. An error is reported, and aborts the command.
    #[inline]
    pub async fn run_formula(&mut self, formula: &Formula) -> Run<i64> {
        let base = self.operands.len();
        let result = match self.run_plain(formula, 0) {
            Ok(None) => Ok(()),
            Ok(Some(at)) => self.run_rest(formula, at).await,
            Err(flow) => Err(flow),
        };
        let value = self.operands.last().copied().filter(|_| self.operands.len() > base);
        self.operands.truncate(base);
        result.map(|()| value.unwrap_or(0))
    }

    #[inline]
    fn pop(&mut self) -> i64 {
        self.operands.pop().unwrap_or(0)
    }

    fn arithmetic_error<T>(&mut self, message: &[u8]) -> Run<T> {
        self.fail(&[message]);
        Err(Flow::Abort)
    }

    /// The fast path for reading a variable or an element: its value, if that is a decimal number.
    #[inline]
    fn load_plain(&self, formula: &Formula, place: &Place) -> Option<i64> {
        let var = self
            .state
            .vars
            .get(formula.name(place))
            .filter(|var| !var.is(Attributes::NAMEREF) && FastPath::ShellArithmetic.is_on())?;
        match (var.value()?, &place.subscript) {
            (Value::Scalar(text), None) => plain_number(text),
            (array @ Value::Indexed(_), Some(subscript))
                if !subscript.text.contains(&b'[') && !subscript.text.is_empty() =>
            {
                let index = self.pure_value(subscript.formula.as_ref()?).filter(|&index| index >= 0)?;
                plain_number(array.get(&Key::Index(index))?)
            }
            _ => None,
        }
    }

    /// Evaluates a short formula that only reads decimal numbers. Returns `None` if the formula would assign,
    /// branch or fail, and so needs [`Self::run_formula`].
    pub(super) fn pure_value(&self, formula: &Formula) -> Option<i64> {
        let (mut stack, mut len) = ([0; 8], 0_usize);
        for op in Some(&formula.ops).filter(|ops| ops.len() <= 32)? {
            let (value, taken) = match (op, &stack[..len]) {
                (Op::Push(value), _) => (*value, 0),
                (Op::Load(place), _) => (self.load_plain(formula, place)?, 0),
                (Op::Unary(operator), [.., value]) => (apply_unary(*operator, *value), 1),
                (Op::Binary { operator, .. }, [.., left, right]) => {
                    (apply(*operator, *left, *right).ok()?, 2)
                }
                _ => return None,
            };
            *stack.get_mut(len - taken)? = value;
            len = len - taken + 1;
        }
        stack[..len].last().copied()
    }

    /// The fast path for assigning to a scalar. Returns false if the general path is needed.
    #[inline]
    fn store_plain(&mut self, formula: &Formula, place: &Place, value: i64) -> bool {
        let mut digits = itoa::Buffer::new();
        place.subscript.is_none()
            && self.overwrite(formula.name(place), digits.format(value).as_bytes(), true)
    }

    /// Runs operations synchronously from index `at`. Returns the index of the first that needs the general
    /// path, or `None` at the end of the formula.
    fn run_plain(&mut self, formula: &Formula, mut at: usize) -> Run<Option<usize>> {
        self.meter().spend(formula.ops.len().saturating_sub(at).min(64) / 8)?;
        while let Some(op) = formula.ops.get(at) {
            let mut next = at + 1;
            match op {
                Op::Push(value) => self.operands.push(*value),
                Op::Pop => drop(self.pop()),
                Op::Load(place) => match self.load_plain(formula, place) {
                    Some(value) => self.operands.push(value),
                    None => return Ok(Some(at)),
                },
                Op::Store(place) => {
                    if !self.store_plain(formula, place, self.operands.last().copied().unwrap_or(0)) {
                        return Ok(Some(at));
                    }
                }
                Op::Step { place, delta, postfix } => {
                    let Some(old) = self.load_plain(formula, place) else { return Ok(Some(at)) };
                    let new = old.wrapping_add(*delta);
                    if !self.store_plain(formula, place, new) {
                        return Ok(Some(at));
                    }
                    self.operands.push(if *postfix { old } else { new });
                }
                Op::BeginUpdate(_) | Op::FinishUpdate => return Ok(Some(at)),
                Op::Unary(operator) => {
                    let value = self.pop();
                    self.operands.push(apply_unary(*operator, value));
                }
                Op::Binary { operator, token } => {
                    let (right, left) = (self.pop(), self.pop());
                    match apply(*operator, left, right) {
                        Ok(value) => self.operands.push(value),
                        Err(problem) => return self.arithmetic_error(&formula.describe(problem, *token)),
                    }
                }
                Op::Jump(to) => next = *to,
                Op::JumpIfZero(to) | Op::JumpUnlessZero(to) => {
                    if (self.pop() == 0) == matches!(op, Op::JumpIfZero(_)) {
                        next = *to;
                    }
                }
                Op::Fail(message) => return self.arithmetic_error(message),
            }
            at = next;
        }
        Ok(None)
    }

    /// Runs a formula from index `first`, taking the general path for each variable that the fast path
    /// declines.
    fn run_rest<'a>(&'a mut self, formula: &'a Formula, first: usize) -> BoxFuture<'a, Run<()>> {
        Box::pin(async move {
            self.meter().descend()?;
            let mut updates = Vec::new();
            let mut pending = Some(first);
            while let Some(at) = pending {
                self.meter().tick(1).await;
                let op = &formula.ops[at];
                let (place, target) = match op {
                    Op::Load(place) | Op::Store(place) | Op::BeginUpdate(place) | Op::Step { place, .. } => {
                        (place, self.locate(formula, place).await?)
                    }
                    _ => updates.pop().ok_or(Flow::Abort)?,
                };
                if !matches!(op, Op::Store(_) | Op::FinishUpdate) {
                    let value = self.load(formula, place, &target).await?;
                    self.operands.push(value);
                }
                let top = self.operands.last().copied().unwrap_or(0);
                match op {
                    Op::Load(_) => {}
                    Op::BeginUpdate(_) => updates.push((place, target)),
                    Op::Step { delta, postfix, .. } => {
                        self.store(formula, place, target, top.wrapping_add(*delta)).await?;
                        self.pop();
                        self.operands.push(if *postfix { top } else { top.wrapping_add(*delta) });
                    }
                    _ => self.store(formula, place, target, top).await?,
                }
                pending = self.run_plain(formula, at + 1)?;
            }
            Ok(())
        })
    }

    /// Resolves a variable of a formula, and evaluates its subscript.
    async fn locate<'p>(&mut self, formula: &'p Formula, place: &'p Place) -> Run<Target<'p>> {
        let subscript = place.subscript.as_deref().map(Subscript::Compiled);
        self.target(formula.name(place), subscript).await?.ok_or(Flow::Abort)
    }

    /// Reads a variable, and evaluates its text as an expression in turn. An unset or empty variable is 0.
    async fn load(&mut self, formula: &Formula, place: &Place, target: &Target<'_>) -> Run<i64> {
        if target.is_bad() || target.all().is_some() {
            let shown = if target.all().is_some() { target.shown() } else { target.name.to_vec() };
            self.complain_or_exit(&[&shown, b": bad array subscript"])?;
            return Ok(0);
        }
        let Some(var) = self.var_of(target).filter(|var| var.is_set) else {
            return if self.has(Flag::NoUnset) { self.unbound(&target.name) } else { Ok(0) };
        };
        let text = target.read(&var).unwrap_or_default();
        if let Some(number) = plain_number(text).or(text.is_empty().then_some(0)) {
            return Ok(number);
        } else if self.arithmetic_depth >= MAX_DEPTH - 1 {
            return self.arithmetic_error(
                &formula.describe("expression recursion level exceeded", place.name.start),
            );
        }
        let inner = arith::compile(text, self.meter())?;
        let _charge = self.meter().charge_if_large(inner.ops.len() * size_of::<Op>() + text.len())?;
        drop(var);
        self.arithmetic_depth += 1;
        let value = self.run_formula(&inner).await;
        self.arithmetic_depth -= 1;
        value
    }

    /// Assigns a result. A readonly variable aborts the command, while a bad subscript is only reported.
    async fn store(&mut self, formula: &Formula, place: &Place, target: Target<'_>, value: i64) -> Run<()> {
        if self.store_plain(formula, place, value) {
            return Ok(());
        }

        let stored = self.assign(&target, value.to_string().into_bytes(), false).await?;
        if stored || target.is_bad() || target.all().is_some() { Ok(()) } else { Err(Flow::Abort) }
    }
}
