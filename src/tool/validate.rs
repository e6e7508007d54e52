//! The checks of JSON Schema that catch a wrong call: types, required and unknown names, choices and bounds.
//!
//! The messages speak of flags, since they are for whoever typed the command. Other keywords are the tool's own to check.

use serde_json::{Value, json};

use super::flags::flag;
use super::shape::{Shape, type_of, types};

/// Nested alternatives can take exponential time. What is left after this many steps is the tool's to check.
const MOST_STEPS: usize = 20_000;

pub fn is_of(value: &Value, types: &[&str]) -> bool {
    let is_whole = || value.as_f64().is_some_and(|number| number.fract() == 0.0);
    types.is_empty() || types.iter().any(|&name| name == type_of(value) || name == "integer" && is_whole())
}

fn is_among(value: &Value, choices: &[Value]) -> bool {
    choices.iter().any(|choice| choice == value || value.is_number() && choice.as_f64() == value.as_f64())
}

fn check_bounds(shape: &Shape, value: &Value, place: &str) -> Result<(), String> {
    let (amount, [least, most], unit) = match value {
        Value::Number(number) => (number.as_f64().unwrap_or(0.0), ["minimum", "maximum"], ""),
        Value::String(text) => (text.chars().count() as f64, ["minLength", "maxLength"], " characters long"),
        Value::Array(items) => (items.len() as f64, ["minItems", "maxItems"], " items long"),
        _ => return Ok(()),
    };
    let bound = |keyword| shape.get(keyword).and_then(Value::as_f64);
    let strict = |keyword| bound(keyword).filter(|_| value.is_number());
    match (bound(least), bound(most), strict("exclusiveMinimum"), strict("exclusiveMaximum")) {
        (Some(least), ..) if amount < least => Err(format!("{place} must be at least {least}{unit}")),
        (_, Some(most), ..) if amount > most => Err(format!("{place} must be at most {most}{unit}")),
        (.., Some(floor), _) if amount <= floor => Err(format!("{place} must be above {floor}")),
        (.., Some(ceiling)) if amount >= ceiling => Err(format!("{place} must be below {ceiling}")),
        _ => Ok(()),
    }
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
            let (types, shown) = (types(shapes).join(" or "), value.to_string());
            return Err(format!("{place} must be of type {types}, and is {shown:.60}"));
        }
        let is_listed = |shape: &&&Shape| {
            shape.choices().is_none_or(|choices| is_among(value, choices))
                || value.is_null() && shape.get("nullable").is_some()
        };
        let listed: Vec<_> = typed.iter().filter(is_listed).collect();
        if listed.is_empty() {
            let choices: Vec<_> = typed.iter().filter_map(|shape| shape.choices()).flatten().collect();
            return Err(format!("{place} must be one of {}", json!(choices)));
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
