//! The functions of C's math library, and tests on numbers.

use super::{Builtin, function};
use crate::value::{Fallible, Fault, Value};

/// A Bessel function takes time in proportion to its order and cannot be interrupted.
const HIGHEST_ORDER: f64 = 1e6;

/// `name(arguments) => result`, over doubles. A function of one double takes it from the input.
macro_rules! table {
    ($($name:ident($($argument:ident),+) => $result:expr,)*) => {
        [$(table!(@one stringify!($name), $($argument),+ => $result)),*]
    };
    (@one $name:expr, $x:ident => $result:expr) => {
        function!($name, |input| float(&input).map(|$x| $result.into()))
    };
    (@one $name:expr, $($argument:ident),+ => $result:expr) => {
        function!($name, |_ $(, $argument)+| {
            $(let $argument = float(&$argument)?;)+
            Ok($result.into())
        })
    };
}

pub(super) const BUILTINS: &[Builtin] = &table! {
    floor(x) => x.floor(),
    ceil(x) => x.ceil(),
    round(x) => x.round(),
    trunc(x) => x.trunc(),
    rint(x) => x.round_ties_even(),
    nearbyint(x) => x.round_ties_even(),
    fabs(x) => x.abs(),
    sqrt(x) => x.sqrt(),
    cbrt(x) => x.cbrt(),
    pow(x, y) => x.powf(y),
    exp(x) => x.exp(),
    exp2(x) => x.exp2(),
    exp10(x) => libm::exp10(x),
    expm1(x) => x.exp_m1(),
    log(x) => x.ln(),
    log2(x) => x.log2(),
    log10(x) => x.log10(),
    log1p(x) => x.ln_1p(),
    logb(x) => if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { x.abs().ln() },
    sin(x) => x.sin(),
    cos(x) => x.cos(),
    tan(x) => x.tan(),
    asin(x) => x.asin(),
    acos(x) => x.acos(),
    atan(x) => x.atan(),
    atan2(y, x) => y.atan2(x),
    sinh(x) => x.sinh(),
    cosh(x) => x.cosh(),
    tanh(x) => x.tanh(),
    asinh(x) => libm::asinh(x),
    acosh(x) => libm::acosh(x),
    atanh(x) => libm::atanh(x),
    hypot(x, y) => x.hypot(y),
    erf(x) => libm::erf(x),
    erfc(x) => libm::erfc(x),
    gamma(x) => libm::lgamma(x),
    lgamma(x) => libm::lgamma(x),
    lgamma_r(x) => pair(libm::lgamma_r(x)),
    tgamma(x) => libm::tgamma(x),
    j0(x) => libm::j0(x),
    j1(x) => libm::j1(x),
    jn(n, x) => libm::jn(order(n)?, x),
    y0(x) => libm::y0(x),
    y1(x) => libm::y1(x),
    yn(n, x) => libm::yn(order(n)?, x),
    frexp(x) => pair(libm::frexp(x)),
    modf(x) => pair(libm::modf(x)),
    significand(x) => libm::frexp(x).0 * 2.0,
    ldexp(x, n) => libm::scalbn(x, n as i32),
    scalbln(x, n) => libm::scalbn(x, n as i32),
    scalb(x, n) => if n.trunc() == n { libm::scalbn(x, n as i32) } else { f64::NAN },
    fmod(x, y) => x % y,
    drem(x, y) => libm::remainder(x, y),
    remainder(x, y) => libm::remainder(x, y),
    copysign(x, y) => x.copysign(y),
    nextafter(x, y) => libm::nextafter(x, y),
    nexttoward(x, y) => libm::nextafter(x, y),
    fdim(x, y) => libm::fdim(x, y),
    fmax(x, y) => x.max(y),
    fmin(x, y) => x.min(y),
    fma(x, y, z) => x.mul_add(y, z),
};

pub(super) const PROPERTIES: &[Builtin] = &[
    function!("abs", |input| if input.compare_shallow(&0.0.into()).is_lt() {
        input.negate()
    } else {
        Ok(input)
    }),
    function!("nan", |_| Ok(f64::NAN.into())),
    function!("infinite", |_| Ok(f64::INFINITY.into())),
    function!("isnan", |input| Ok(input.as_float().is_some_and(f64::is_nan).into())),
    function!("isinfinite", |input| Ok(input.as_float().is_some_and(f64::is_infinite).into())),
    function!("isfinite", |input| Ok(input.as_float().is_some_and(|x| !x.is_infinite()).into())),
    function!("isnormal", |input| Ok(input.as_float().is_some_and(f64::is_normal).into())),
    function!("have_decnum", |_| Ok(true.into())),
    function!("have_literal_numbers", |_| Ok(true.into())),
];

fn float(value: &Value) -> Fallible<f64> {
    value.as_float().ok_or_else(|| Fault::about(value, "number required"))
}

fn pair((first, second): (f64, impl Into<f64>)) -> Vec<Value> {
    vec![first.into(), second.into().into()]
}

fn order(n: f64) -> Fallible<i32> {
    if n.abs() > HIGHEST_ORDER {
        return Err(Fault::new("Bessel functions of an order above a million are not supported"));
    }
    crate::budget::spend(n.abs() as usize)?;
    Ok(n as i32)
}
