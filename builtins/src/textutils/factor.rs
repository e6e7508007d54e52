//! `factor`: print the prime factors of numbers.
//!
//! Small factors are found by division, and what is left is split by Pollard's rho method.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Error, Metering, Process, Result, Spec, Status, Stop};
use num_bigint::BigUint;
use num_integer::Integer;

pub const SPEC: Spec = Spec::new("factor", "print the prime factors of numbers")
    .operands("[NUMBER]...")
    .notes("Without a NUMBER, they are read from standard input. Each may have up to 4000 digits.");

/// One operation on a big number cannot be interrupted, so their size is bounded.
const MOST_DIGITS: usize = 4000;

/// Divisors below this are tried one by one.
const TRIAL_LIMIT: u64 = 1 << 12;

/// The bases of the Miller-Rabin test. The first 13 are proven to be enough below 3×10²⁴.
const WITNESSES: [u8; 25] =
    [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61, 67, 71, 73, 79, 83, 89, 97];

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut is_valid = true;
    for operand in &args.operands {
        is_valid &= print(p, operand).await?;
    }
    if args.operands.is_empty() {
        let unreadable = |errno| Error::about("error reading input", errno);
        let mut input = p.stdin().map_err(unreadable)?;
        while let Some(block) = input.next_records(p, b'\n').await.map_err(unreadable)? {
            for word in block.split(|byte| b" \t\n".contains(byte)).filter(|word| !word.is_empty()) {
                is_valid &= print(p, word).await?;
            }
        }
    }
    Ok(Status::from_success(is_valid))
}

/// Says whether the word was a number.
async fn print(p: &mut Process, word: &[u8]) -> Result<bool> {
    let digits = word.trim_start_with(|character| character == ' ');
    let digits = digits.strip_prefix(b"+").unwrap_or(digits);
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        p.warn(format!("{} is not a valid positive integer", quote::curly(word))).await;
        return Ok(false);
    } else if digits.len() > MOST_DIGITS {
        return Err(Error::unsupported(format_args!("a number of more than {MOST_DIGITS} digits")));
    }
    let number = BigUint::parse_bytes(digits, 10).unwrap_or_default();
    let mut line = format!("{number}:");
    for factor in factors(number, p.meter())? {
        line.push(' ');
        line += &factor.to_string();
    }
    line.push('\n');
    p.write(line.as_bytes()).await.map(|()| true)
}

/// In ascending order.
fn factors(mut number: BigUint, meter: &dyn Metering) -> Result<Vec<BigUint>, Stop> {
    let mut primes = Vec::new();
    let mut small = u64::try_from(&number).ok();
    for divisor in [2].into_iter().chain((3..TRIAL_LIMIT).step_by(2)) {
        if small.is_some_and(|small| small < divisor * divisor) {
            primes.extend((small > Some(1)).then_some(number));
            return meter.spend(divisor as usize / 16).map(|()| primes);
        }
        while small.map_or_else(|| (&number % divisor).bits() == 0, |small| small.is_multiple_of(divisor)) {
            meter.spend(1 + number.bits() as usize / 64)?;
            number /= divisor;
            small = u64::try_from(&number).ok();
            primes.push(divisor.into());
        }
    }
    let mut unsplit = Vec::from_iter((small != Some(1)).then_some(number));
    while let Some(modulus) = unsplit.pop() {
        let ring = Ring { modulus: &modulus, meter };
        if ring.is_prime()? {
            primes.push(modulus);
        } else {
            let divisor = ring.divisor()?;
            unsplit.extend([&modulus / &divisor, divisor]);
        }
    }
    primes.sort();
    Ok(primes)
}

/// Metered arithmetic modulo a number that has no small factor.
struct Ring<'a> {
    modulus: &'a BigUint,
    meter: &'a dyn Metering,
}

impl Ring<'_> {
    fn multiply(&self, one: &BigUint, other: &BigUint) -> Result<BigUint, Stop> {
        self.meter.spend(2 + (self.modulus.bits() as usize / 128).pow(2))?;
        Ok(one * other % self.modulus)
    }

    fn power(&self, base: &BigUint, exponent: &BigUint) -> Result<BigUint, Stop> {
        (0..exponent.bits()).rev().try_fold(BigUint::from(1_u8), |result, bit| {
            let squared = self.multiply(&result, &result)?;
            if exponent.bit(bit) { self.multiply(&squared, base) } else { Ok(squared) }
        })
    }

    fn is_prime(&self) -> Result<bool, Stop> {
        let minus_one = self.modulus - 1_u8;
        let twos = minus_one.trailing_zeros().unwrap_or(0);
        // Four bases decide every number below 2³¹.
        for &witness in &WITNESSES[..if self.modulus.bits() < 32 { 4 } else { WITNESSES.len() }] {
            let mut value = self.power(&witness.into(), &(&minus_one >> twos))?;
            let mut passes = value.bits() == 1;
            for _ in 0..twos {
                passes |= value == minus_one;
                value = self.multiply(&value, &value)?;
            }
            if !passes {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A proper divisor of a modulus that is not prime.
    fn divisor(&self) -> Result<BigUint, Stop> {
        // The rho method needs as long for the square of a prime as for two primes of that size.
        let root = self.modulus.sqrt();
        let mut divisor = if &root * &root == *self.modulus { root } else { self.rho(1, 128)? };
        // A batch can hold every factor at once. Single steps tell them apart, or else another sequence does.
        let mut increment = 1;
        while divisor == *self.modulus {
            divisor = self.rho(increment, 1)?;
            increment += 1;
        }
        Ok(divisor)
    }

    /// Follows x² + `increment` until it repeats modulo some divisor, looking for that once in `batch` steps.
    fn rho(&self, increment: u64, batch: u64) -> Result<BigUint, Stop> {
        let (mut saved, mut value, mut product) = (BigUint::ZERO, BigUint::from(2_u8), BigUint::from(1_u8));
        let mut steps = 0_u64;
        loop {
            steps += 1;
            if steps.is_power_of_two() {
                saved.clone_from(&value);
            }
            value = self.multiply(&value, &value)? + increment;
            let distance = if value > saved { &value - &saved } else { &saved - &value };
            product = self.multiply(&product, &distance)?;
            if steps.is_multiple_of(batch) {
                self.meter.spend(self.modulus.bits() as usize)?;
                let divisor = product.gcd(self.modulus);
                if divisor.bits() > 1 {
                    return Ok(divisor);
                }
            }
        }
    }
}
