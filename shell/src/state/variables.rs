//! Variables and their dynamic scopes.
//!
//! Each name has a stack of bindings, so a look-up is one hash whatever the depth. A scope is opened by a
//! function call or by the assignments before a command, and remembers which names to pop.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use foldhash::fast::FixedState;
use hermitsh_kernel::{Env, LastingCharge, Meter, Stop};

use super::{Key, Name, Value, value};

/// What a binding costs beyond its value, and what its place in a table costs.
const BINDING: usize = 160;
const SLOT: usize = 96;

/// A set of the attributes that `declare` gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes(u8);

impl Attributes {
    pub const NONE: Self = Self(0);
    pub const INTEGER: Self = Self(1);
    pub const NAMEREF: Self = Self(2);
    pub const READONLY: Self = Self(4);
    pub const TRACE: Self = Self(8);
    pub const EXPORT: Self = Self(16);
    pub const CAPITAL: Self = Self(32);
    pub const LOWER: Self = Self(64);
    pub const UPPER: Self = Self(128);
    pub const CASES: Self = Self(32 | 64 | 128);
    pub(super) const LETTERS: &[u8] = b"inrtxclu";

    pub fn from_letter(letter: u8) -> Self {
        Self::LETTERS.iter().position(|&known| known == letter).map_or(Self::NONE, |bit| Self(1 << bit))
    }

    /// Whether it has any of `others`.
    #[inline]
    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    pub fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn only(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }
}

#[derive(Default)]
pub struct Var {
    pub value: Value,
    /// False after `declare x`: the variable exists and has no value.
    pub is_set: bool,
    pub attributes: Attributes,
    /// The scope that it belongs to; 0 is the global one.
    pub level: u32,
    pub lifetime: Lifetime,
    charge: Option<LastingCharge>,
}

/// How a binding came about, which decides what `local` and `export` make of it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lifetime {
    #[default]
    Ordinary,
    /// Assigned before a command. A local of the same name starts with its value.
    Command,
    /// Assigned before `eval` or `source`. A declaration in the text that they run changes this binding.
    Text,
    /// Assigned before a function call. That function's local also takes its place.
    Call,
    /// A local that took the place of a `Call` binding. It stays exported even if it is unset.
    Adopted,
    /// Passes its value outwards when its scope closes: `f() { export v; }; v=1 f` leaves `v` set.
    Lasting,
}

impl Var {
    /// A variable that is in no table.
    pub fn loose(value: Value, attributes: Attributes) -> Self {
        Self { value, is_set: true, attributes, ..Self::default() }
    }

    /// A variable at `level` that has attributes and no value.
    pub fn declared(level: u32, attributes: Attributes) -> Self {
        Self { level, attributes, ..Self::default() }
    }

    #[inline]
    pub fn value(&self) -> Option<&Value> {
        self.is_set.then_some(&self.value)
    }

    #[inline]
    pub fn text(&self) -> Option<&[u8]> {
        self.value()?.first()
    }

    #[inline]
    pub fn is(&self, attributes: Attributes) -> bool {
        self.attributes.has(attributes)
    }

    /// Makes a scalar an array, whose element 0 is the value it had.
    pub fn make_array(&mut self, assoc: bool) {
        if let Value::Scalar(text) = &mut self.value {
            let text = std::mem::take(text);
            self.value = match (assoc, self.is_set) {
                (true, true) => Value::assoc(value::CONVERTED_BUCKETS),
                (true, false) => Value::assoc(value::BUCKETS),
                (false, _) => Value::list([]),
            };
            if self.is_set {
                self.value.put(&Key::Index(0), text, false);
            }
        }
    }
}

/// Which binding of a name is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The innermost, or a new global one.
    Visible,
    /// The one at this level, which is made if need be.
    At(u32),
}

impl Scope {
    pub const GLOBAL: Self = Self::At(0);
}

#[derive(Default)]
struct Bindings {
    by_name: HashMap<Name, Vec<Arc<Var>>, FixedState>,
    /// Only a copy is charged: the first table is paid for by its variables.
    _charge: Option<LastingCharge>,
}

#[derive(Clone, Default)]
pub struct Variables {
    bindings: Arc<Bindings>,
    /// The names bound in each scope that this shell opened.
    pub scopes: Vec<Vec<Name>>,
    /// The innermost scope's level, and the innermost function's.
    pub level: u32,
    pub function_level: u32,
    /// The environment for commands, until an exported variable or function changes. A subshell may fill it in.
    pub env: Arc<OnceLock<Env>>,
    /// What the environment held that is not a variable, which is passed on as it is.
    pub foreign: Env,
}

/// The variables as they were at some moment, in the scope that is still open.
pub struct Checkpoint(Arc<Bindings>, Arc<OnceLock<Env>>);

impl Variables {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.bindings.clone(), self.env.clone())
    }

    pub fn restore(&mut self, checkpoint: Checkpoint) {
        Checkpoint(self.bindings, self.env) = checkpoint;
    }

    pub fn forget_environment(&mut self) {
        match Arc::get_mut(&mut self.env) {
            Some(env) => drop(env.take()),
            None => self.env = Arc::default(),
        }
    }

    /// Every binding of a name, the outermost first.
    #[inline]
    pub fn stack(&self, name: &[u8]) -> &[Arc<Var>] {
        self.bindings.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&Arc<Var>> {
        self.stack(name).last()
    }

    pub fn get_in(&self, name: &[u8], scope: Scope) -> Option<&Arc<Var>> {
        self.stack(name).iter().rev().find(|var| scope == Scope::Visible || scope == Scope::At(var.level))
    }

    /// Replaces a short scalar's text in place, and returns whether it could. It cannot if a subshell shares the
    /// binding, or if an attribute makes the assignment more than a copy. `is_number` allows an integer variable.
    #[inline]
    pub fn overwrite(&mut self, name: &[u8], text: &[u8], is_number: bool) -> bool {
        let harmless =
            if is_number { Attributes::TRACE.with(Attributes::INTEGER) } else { Attributes::TRACE };
        let stack = Arc::get_mut(&mut self.bindings).and_then(|bindings| bindings.by_name.get_mut(name));
        match stack.and_then(|stack| Arc::get_mut(stack.last_mut()?)) {
            Some(Var { value: Value::Scalar(old), is_set, attributes, .. })
                if attributes.without(harmless) == Attributes::NONE
                    && text.len() <= SLOT
                    && old.capacity() <= 2 * SLOT =>
            {
                old.clear();
                old.extend_from_slice(text);
                *is_set = true;
                true
            }
            _ => false,
        }
    }

    /// Each name with its bindings, the outermost first. The names come in no order, and some have no binding.
    pub fn stacks(&self) -> impl Iterator<Item = (&Name, &Vec<Arc<Var>>)> {
        self.bindings.by_name.iter()
    }

    /// The names that are bound, in order.
    pub fn names(&self) -> Vec<Name> {
        let bound = self.bindings.by_name.iter().filter(|(_, stack)| !stack.is_empty());
        let mut names: Vec<_> = bound.map(|(name, _)| name.clone()).collect();
        names.sort_unstable();
        names
    }

    fn table_mut(&mut self, meter: &Meter) -> Result<&mut HashMap<Name, Vec<Arc<Var>>, FixedState>, Stop> {
        if Arc::get_mut(&mut self.bindings).is_none() {
            let by_name = &self.bindings.by_name;
            let mut charge = meter.lasting_charge();
            charge.set(by_name.values().map(|stack| SLOT + 8 * stack.len()).sum(), meter)?;
            meter.is_due(by_name.len());
            self.bindings = Arc::new(Bindings { by_name: by_name.clone(), _charge: Some(charge) });
        }
        Ok(&mut Arc::get_mut(&mut self.bindings).ok_or(Stop)?.by_name)
    }

    /// Changes a binding, making it if need be, and charges for what it then holds.
    pub fn edit<T>(
        &mut self,
        name: &[u8],
        scope: Scope,
        meter: &Meter,
        change: impl FnOnce(&mut Var) -> T,
    ) -> Result<T, Stop> {
        let outside = self.level - self.scopes.len() as u32;
        let table = self.table_mut(meter)?;
        let stack = match table.get_mut(name) {
            Some(stack) => stack,
            None => table.entry(name.into()).or_default(),
        };
        let level = match scope {
            Scope::Visible => stack.last().map_or(0, |var| var.level),
            Scope::At(level) => level,
        };
        let at = stack.partition_point(|var| var.level < level);
        let is_new = stack.get(at).is_none_or(|var| var.level != level);
        if is_new {
            stack.insert(at, Arc::new(Var { level, ..Var::default() }));
        } else if Arc::get_mut(&mut stack[at]).is_none() {
            let Var { value, is_set, attributes, lifetime, .. } = &*stack[at];
            let mut charge = meter.lasting_charge();
            charge.set(value.bytes(), meter)?;
            meter.is_due(value.bytes() / 64);
            let copy = Var {
                value: value.clone(),
                is_set: *is_set,
                attributes: *attributes,
                lifetime: *lifetime,
                level,
                charge: Some(charge),
            };
            stack[at] = Arc::new(copy);
        }
        let hides_export = is_new && stack.iter().rev().take(4).any(|var| var.is(Attributes::EXPORT));
        let var = Arc::get_mut(&mut stack[at]).ok_or(Stop)?;
        let was_exported = var.is(Attributes::EXPORT);
        let result = change(var);
        let bytes = BINDING + SLOT + name.len() + var.value.bytes();
        var.charge.get_or_insert_with(|| meter.lasting_charge()).set(bytes, meter)?;
        if hides_export || was_exported || var.is(Attributes::EXPORT) {
            self.forget_environment();
        }
        if is_new && level > outside {
            let name = self
                .bindings
                .by_name
                .get_key_value(name)
                .map_or_else(|| name.into(), |(name, _)| name.clone());
            self.scopes[(level - outside - 1) as usize].push(name);
        }
        Ok(result)
    }

    /// Removes a binding, uncovering any that it hid.
    pub fn remove(&mut self, name: &[u8], level: u32, meter: &Meter) -> Result<Option<Arc<Var>>, Stop> {
        let table = self.table_mut(meter)?;
        // A few empty stacks are kept, since the locals of a function are soon bound again.
        let is_crowded = table.len() > 512;
        let Some(stack) = table.get_mut(name) else { return Ok(None) };
        let Ok(at) = stack.binary_search_by_key(&level, |var| var.level) else { return Ok(None) };
        let var = stack.remove(at);
        let affects_env =
            var.is(Attributes::EXPORT) || stack.last().is_some_and(|var| var.is(Attributes::EXPORT));
        if stack.is_empty() && (is_crowded || name.len() > 64) {
            table.remove(name);
        }
        if affects_env {
            self.forget_environment();
        }
        Ok(Some(var))
    }

    pub fn open_scope(&mut self) {
        self.level += 1;
        self.scopes.push(Vec::new());
    }

    /// Leaves the innermost scope, and gives the names that it bound. The caller removes their bindings.
    pub fn pop_scope(&mut self) -> Vec<Name> {
        self.level -= 1;
        self.scopes.pop().unwrap_or_default()
    }

    /// Takes the innermost scope's bindings out of sight, until they are given to [`Self::reveal`].
    pub fn conceal(&mut self, meter: &Meter) -> Result<Vec<(Name, Arc<Var>)>, Stop> {
        let mut concealed = Vec::new();
        for name in self.scopes.last().cloned().unwrap_or_default() {
            concealed.extend(self.remove(&name, self.level, meter)?.map(|var| (name, var)));
        }
        Ok(concealed)
    }

    pub fn reveal(&mut self, concealed: Vec<(Name, Arc<Var>)>, meter: &Meter) -> Result<(), Stop> {
        for (name, var) in concealed {
            self.table_mut(meter)?.entry(name).or_default().push(var);
        }
        self.forget_environment();
        Ok(())
    }

    /// Removes every binding but the global ones.
    pub fn drop_locals(&mut self, meter: &Meter) -> Result<(), Stop> {
        self.table_mut(meter)?.values_mut().for_each(|stack| stack.retain(|var| var.level == 0));
        self.forget_environment();
        Ok(())
    }
}
