//! The checks of JSON Schema that catch a wrong call: types, required and unknown names, choices and bounds.
//!
//! The messages speak of flags, since they are for whoever typed the command. Other keywords are the tool's own to check.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::decimal::Decimal;
use super::exact;
use super::flags::flag;
use super::shape::{Shape, type_of, types};

/// Nested alternatives can take exponential time. What is left after this many steps is the tool's to check.
const MOST_STEPS: usize = 20_000;

pub fn is_of(value: &Value, types: &[&str]) -> bool {
    let is_whole = || exact::number(value).is_some_and(|number| number.is_whole());
    types.is_empty() || types.iter().any(|&name| name == type_of(value) || name == "integer" && is_whole())
}

/// A keyword, the comparisons with its value that fail, and how to say what it demands.
type Bound = (&'static str, fn(Ordering) -> bool, &'static str);

const NUMBER_BOUNDS: &[Bound] = &[
    ("minimum", Ordering::is_lt, "at least"),
    ("maximum", Ordering::is_gt, "at most"),
    ("exclusiveMinimum", Ordering::is_le, "above"),
    ("exclusiveMaximum", Ordering::is_ge, "below"),
];
const STRING_BOUNDS: &[Bound] =
    &[("minLength", Ordering::is_lt, "at least"), ("maxLength", Ordering::is_gt, "at most")];
const ARRAY_BOUNDS: &[Bound] =
    &[("minItems", Ordering::is_lt, "at least"), ("maxItems", Ordering::is_gt, "at most")];

fn check_bounds(shape: &Shape, value: &Value, place: &str) -> Result<(), String> {
    let length = |length: usize| Decimal::new(&length.to_string());
    let (amount, bounds, unit) = match (exact::number(value), value) {
        (Some(number), _) => (number, NUMBER_BOUNDS, ""),
        (_, Value::String(text)) => (length(text.chars().count()), STRING_BOUNDS, " characters long"),
        (_, Value::Array(items)) => (length(items.len()), ARRAY_BOUNDS, " items long"),
        _ => return Ok(()),
    };
    for (keyword, fails, demand) in bounds {
        if let Some(bound) = shape.get(keyword).and_then(exact::digits)
            && fails(amount.cmp(&Decimal::new(&bound)))
        {
            return Err(format!("{place} must be {demand} {bound}{unit}"));
        }
    }
    Ok(())
}

/// Whether a value has one of the shapes. `place` names it in messages, and is empty for the whole input.
pub fn check(shapes: &[Shape], value: &Value, place: &str) -> Result<(), String> {
    Checker { steps: MOST_STEPS }.any(shapes, value, place)
}

struct Checker {
    steps: usize,
}

impl Checker {
    fn any(&mut self, shapes: &[Shape], value: &Value, place: &str) -> Result<(), String> {
        let typed: Vec<_> = shapes.iter().filter(|shape| is_of(value, &shape.types())).collect();
        if typed.is_empty() {
            let (types, shown) = (types(shapes).join(" or "), exact::print(value));
            return Err(format!("{place} must be of type {types}, and is {shown:.60}"));
        }
        let is_listed = |shape: &&&Shape| {
            shape.choices().is_none_or(|choices| choices.iter().any(|choice| exact::equal(choice, value)))
                || value.is_null() && shape.get("nullable").is_some()
        };
        let listed: Vec<_> = typed.iter().filter(is_listed).collect();
        if listed.is_empty() {
            let choices: Vec<_> = typed.iter().filter_map(|shape| shape.choices()).flatten().collect();
            return Err(format!("{place} must be one of {}", exact::print(&json!(choices))));
        }
        let mut reasons = Vec::new();
        for shape in listed {
            match self.one(shape, value, place) {
                Ok(()) => return Ok(()),
                Err(reason) if reasons.len() < 3 && !reasons.contains(&reason) => reasons.push(reason),
                Err(_) => {}
            }
        }
        Err(format!("{:.500}", reasons.join(", or else ")))
    }

    fn one(&mut self, shape: &Shape, value: &Value, place: &str) -> Result<(), String> {
        let Some(steps) = self.steps.checked_sub(1) else { return Ok(()) };
        self.steps = steps;
        check_bounds(shape, value, place)?;
        let member =
            |key: &str| if place.is_empty() { format!("--{}", flag(key)) } else { format!("{place}.{key}") };
        if let Some(key) = shape.required().find(|key| value.is_object() && value.get(key).is_none()) {
            return Err(format!("{} is required", member(key)));
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            match shape.property(key) {
                Some(property) => self.any(&property, inner, &member(key))?,
                None if shape.is_closed() => return Err(format!("there is no {}", member(key))),
                None => {}
            }
        }
        let Value::Array(items) = value else { return Ok(()) };
        let shapes = shape.items();
        let mut items = items.iter().enumerate().take(self.steps);
        items.try_for_each(|(index, item)| self.any(&shapes, item, &format!("{place}[{index}]")))
    }
}
