//! What a JSON Schema says of one value, with its `$ref`, `allOf`, `anyOf` and `oneOf` worked out.

use serde_json::Value;

use super::exact;

/// Schemas may refer to themselves, and alternatives multiply. One that takes more steps than this allows anything.
const MOST_STEPS: usize = 500;
const DEEPEST: usize = 32;

/// One alternative of a schema: parts that must all hold. With none, any value will do.
#[derive(Clone)]
pub struct Shape<'s> {
    /// What references point into.
    root: &'s Value,
    parts: Vec<&'s Value>,
}

/// The alternatives of a whole schema.
pub fn shapes(root: &Value) -> Vec<Shape<'_>> {
    alternatives(root, [root])
}

fn alternatives<'s>(root: &'s Value, schemas: impl IntoIterator<Item = &'s Value>) -> Vec<Shape<'s>> {
    let (any, mut steps) = (vec![Shape { root, parts: Vec::new() }], MOST_STEPS);
    let found =
        schemas.into_iter().try_fold(any.clone(), |shapes, schema| narrow(shapes, schema, 0, &mut steps));
    found.filter(|shapes| !shapes.is_empty()).unwrap_or(any)
}

/// Adds to each shape what `schema` demands.
fn narrow<'s>(
    mut shapes: Vec<Shape<'s>>,
    schema: &'s Value,
    depth: usize,
    steps: &mut usize,
) -> Option<Vec<Shape<'s>>> {
    *steps = steps.checked_sub(shapes.len()).filter(|_| depth < DEEPEST)?;
    let root = shapes.first()?.root;
    shapes.iter_mut().for_each(|shape| shape.parts.push(schema));
    let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    for part in target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
        shapes = narrow(shapes, part, depth + 1, steps)?;
    }
    for choices in ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()) {
        let each = choices.iter().map(|choice| narrow(shapes.clone(), choice, depth + 1, steps));
        shapes = each.collect::<Option<Vec<_>>>()?.concat();
    }
    Some(shapes)
}

pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(text) if exact::marked(text).is_some() => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The items in their order, each once.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// The types that any of the shapes allows. An empty list means that every type is allowed.
pub fn types<'s>(shapes: &[Shape<'s>]) -> Vec<&'s str> {
    let each: Vec<_> = shapes.iter().map(Shape::types).collect();
    if each.iter().any(Vec::is_empty) { Vec::new() } else { distinct(each.concat()) }
}

/// The names of the properties that any of the shapes has.
pub fn names<'s>(shapes: &[Shape<'s>]) -> Vec<&'s str> {
    let maps = shapes.iter().flat_map(|shape| shape.all("properties")).filter_map(Value::as_object);
    let mut seen = std::collections::BTreeSet::new();
    maps.flat_map(|map| map.keys().map(String::as_str)).filter(|name| seen.insert(*name)).collect()
}

/// What a property may be, in any of the shapes that has it.
pub fn property<'s>(shapes: &[Shape<'s>], name: &str) -> Vec<Shape<'s>> {
    shapes.iter().filter_map(|shape| shape.property(name)).flatten().collect()
}

/// What an item may be, in any of the shapes that is an array.
pub fn items<'s>(shapes: &[Shape<'s>]) -> Vec<Shape<'s>> {
    shapes.iter().filter(|shape| shape.types().contains(&"array")).flat_map(Shape::items).collect()
}

impl<'s> Shape<'s> {
    fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'s Value> {
        self.parts.iter().filter_map(move |part| part.get(keyword))
    }

    /// A keyword of the outermost part that has it.
    pub fn get(&self, keyword: &'static str) -> Option<&'s Value> {
        self.all(keyword).next()
    }

    /// The only values that it allows, if it lists them.
    pub fn choices(&self) -> Option<&'s [Value]> {
        self.get("const").map(std::slice::from_ref).or_else(|| Some(self.get("enum")?.as_array()?))
    }

    /// The types that this shape allows. An empty list means that every type is allowed.
    pub fn types(&self) -> Vec<&'s str> {
        let mut types = match self.get("type") {
            Some(Value::String(name)) => vec![&name[..]],
            Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
            _ => distinct(self.choices().into_iter().flatten().map(type_of)),
        };
        // `nullable` is OpenAPI's way to allow null, and servers generated from OpenAPI descriptions keep it.
        if !types.is_empty() && self.all("nullable").any(|nullable| nullable == true) {
            types.push("null");
        }
        types
    }

    pub fn required(&self) -> impl Iterator<Item = &'s str> {
        self.all("required").filter_map(Value::as_array).flatten().filter_map(Value::as_str)
    }

    pub fn property(&self, name: &str) -> Option<Vec<Self>> {
        let mut schemas = self.all("properties").filter_map(|properties| properties.get(name)).peekable();
        schemas.peek().is_some().then(|| alternatives(self.root, schemas))
    }

    /// Whether the shape allows no name but its properties.
    pub fn is_closed(&self) -> bool {
        self.get("patternProperties").is_none() && self.all("additionalProperties").any(|rule| rule == false)
    }

    /// The shapes that an item of this array may have. The items of a tuple (`prefixItems`) may be anything.
    pub fn items(&self) -> Vec<Self> {
        alternatives(self.root, self.all("items").filter(|_| self.get("prefixItems").is_none()))
    }
}
