//! `+`, `-`, `*`, `/` and `%` on every pair of kinds that jq defines them for.

use std::sync::Arc;

use bstr::ByteSlice;

use super::{Fallible, Fault, List, MAX_DEPTH, Object, Text, Value};
use crate::budget;

impl Value {
    pub fn plus(self, other: Self) -> Fallible {
        Ok(match (self, other) {
            (Self::Number(a), Self::Number(b)) => (a.float() + b.float()).into(),
            (Self::Null, value) | (value, Self::Null) => value,
            (Self::String(mut a), Self::String(b)) => {
                a.append(&b)?;
                a.into()
            }
            (Self::Array(mut a), Self::Array(b)) => {
                Arc::make_mut(&mut a).extend(&b)?;
                Self::Array(a)
            }
            (Self::Object(mut a), Self::Object(b)) => {
                let object = Arc::make_mut(&mut a);
                b.iter().try_for_each(|(key, value)| object.insert(key.clone(), value.clone()))?;
                Self::Object(a)
            }
            (a, b) => return Err(Fault::about_both(&a, &b, "cannot be added")),
        })
    }

    pub fn minus(self, other: Self) -> Fallible {
        match (&self, &other) {
            (Self::Number(a), Self::Number(b)) => Ok((a.float() - b.float()).into()),
            (Self::Array(items), Self::Array(unwanted)) => {
                let mut kept = List::new();
                'items: for item in items.iter() {
                    for other in unwanted.iter() {
                        if item.equals(other)? {
                            continue 'items;
                        }
                    }
                    kept.push(item.clone())?;
                }
                Ok(kept.into())
            }
            _ => Err(Fault::about_both(&self, &other, "cannot be subtracted")),
        }
    }

    pub fn times(self, other: Self) -> Fallible {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => Ok((a.float() * b.float()).into()),
            (Self::String(text), Self::Number(count)) | (Self::Number(count), Self::String(text)) => {
                repeat(&text, count.float())
            }
            (Self::Object(a), Self::Object(b)) => merge(a, &b),
            (a, b) => Err(Fault::about_both(&a, &b, "cannot be multiplied")),
        }
    }

    pub fn divided_by(self, other: Self) -> Fallible {
        match (&self, &other) {
            (Self::Number(_), Self::Number(b)) if b.float() == 0.0 => {
                Err(Fault::about_both(&self, &other, "cannot be divided because the divisor is zero"))
            }
            (Self::Number(a), Self::Number(b)) => Ok((a.float() / b.float()).into()),
            (Self::String(text), Self::String(separator)) => split(text, separator),
            _ => Err(Fault::about_both(&self, &other, "cannot be divided")),
        }
    }

    pub fn modulo(self, other: Self) -> Fallible {
        let complaint = match (self.as_float(), other.as_float()) {
            (Some(a), Some(b)) if a.is_nan() || b.is_nan() => return Ok(f64::NAN.into()),
            (Some(_), Some(b)) if b as i64 == 0 => {
                "cannot be divided (remainder) because the divisor is zero"
            }
            (Some(a), Some(b)) => return Ok(((a as i64).wrapping_rem(b as i64) as f64).into()),
            _ => "cannot be divided (remainder)",
        };
        Err(Fault::about_both(&self, &other, complaint))
    }

    pub fn negate(self) -> Fallible {
        match self {
            Self::Number(number) => Ok(Self::Number(number.negate())),
            _ => Err(Fault::about(&self, "cannot be negated")),
        }
    }
}

fn repeat(text: &Text, count: f64) -> Fallible {
    if count.is_nan() || count < 0.0 {
        return Ok(Value::Null);
    }
    let len = text.len().saturating_mul(count as usize);
    if len >= i32::MAX as usize {
        return Err(Fault::new("Repeat string result too long"));
    }
    budget::admit(len)?;
    Ok(Text::take(text.repeat(count as usize).into()).into())
}

pub fn split(text: &Text, separator: &Text) -> Fallible {
    let piece = |bytes: &[u8]| Value::from(Text::copy(bytes));
    let pieces = if text.is_empty() {
        List::new()
    } else if separator.is_empty() {
        List::collect(text.char_indices().map(|(start, end, _)| piece(&text[start..end])))?
    } else {
        List::collect(text.split_str(&**separator).map(piece))?
    };
    Ok(pieces.into())
}

/// Merges objects at every level at which both sides have one.
fn merge(mut base: Arc<Object>, overlay: &Object) -> Fallible {
    let mut parents = Vec::new();
    let mut entries = overlay.iter();
    loop {
        let Some((key, new)) = entries.next() else {
            let Some((parent, key, rest)) = parents.pop() else { return Ok(Value::Object(base)) };
            let merged = std::mem::replace(&mut base, parent);
            Arc::make_mut(&mut base).insert(key, Value::Object(merged))?;
            entries = rest;
            continue;
        };
        let object = Arc::make_mut(&mut base);
        match (object.get_mut(key).map(std::mem::take), new) {
            (Some(Value::Object(_)), Value::Object(_)) if parents.len() >= MAX_DEPTH => {
                return Err(Fault::new("Object merge too deep"));
            }
            (Some(Value::Object(old)), Value::Object(new)) => {
                let rest = std::mem::replace(&mut entries, new.iter());
                parents.push((std::mem::replace(&mut base, old), key.clone(), rest));
            }
            _ => object.insert(key.clone(), new.clone())?,
        }
    }
}
