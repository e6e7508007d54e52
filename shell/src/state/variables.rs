//! Variables and their dynamic scopes.
//!
//! Each name has a stack of bindings, sorted by the level of their scopes, so a look-up is one hash whatever
//! the depth. A scope is opened by a function call, or by the assignments before a command, and it records
//! the names to unbind when it closes.
//!
//! Subshells share the table and each binding in it. A change copies the table and that binding first, if
//! they are shared, and charges for the copies.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use foldhash::fast::FixedState;
use hermitsh_kernel::{Env, LastingCharge, Meter, Stop};

use super::{Key, Name, Value, value};

/// The bytes that are charged for a binding on top of its name and value.
const BINDING: usize = 160;
/// The bytes that are charged for a name's entry in the table. It also covers a scalar of this length that is
/// overwritten in place.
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
    /// The three attributes that change the case of an assigned value.
    pub const CASES: Self = Self(32 | 64 | 128);
    /// The option letter of each attribute, in the order of their bits.
    pub(super) const LETTERS: &[u8] = b"inrtxclu";

    /// The attribute that an option letter of `declare` stands for, or `NONE`.
    pub fn from_letter(letter: u8) -> Self {
        Self::LETTERS.iter().position(|&known| known == letter).map_or(Self::NONE, |bit| Self(1 << bit))
    }

    /// Whether any of `others` is in the set.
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

    /// The attributes that are in both sets.
    pub fn only(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }
}

/// One binding of a name: its value and attributes in one scope.
#[derive(Default)]
pub struct Var {
    pub value: Value,
    /// False after `declare x`, when the variable exists and has no value.
    pub is_set: bool,
    pub attributes: Attributes,
    /// The depth of the scope that the binding belongs to. The global scope is 0.
    pub level: u32,
    pub lifetime: Lifetime,
    charge: Option<LastingCharge>,
}

/// How a binding was made, which decides what `local` and `export` do with it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Lifetime {
    /// Made by an assignment on its own, or by a declaration.
    #[default]
    Ordinary,
    /// Assigned before the name of a builtin or program, as in `v=1 command`.
    Command,
    /// Assigned before `eval` or `source`. A declaration in the text that they run changes this binding, so
    /// `v=1 eval 'local v=2'` leaves no local behind.
    Eval,
    /// A [`Lifetime::Eval`] binding that has been declared local, so that `unset` does not uncover the one it hides.
    EvalLocal,
    /// Assigned before a function call. A local of that function takes over the binding and its value:
    /// `f() { local v; echo $v; }; v=1 f` prints 1.
    Call,
    /// A local that has taken over a [`Lifetime::Call`] binding. It stays exported even if it is unset.
    Adopted,
    /// Passes its value to the enclosing scope when its own closes: `f() { export v; }; v=1 f` leaves `v`
    /// set.
    Lasting,
}

impl Var {
    /// A variable that has a value and is in no table, such as a reading of RANDOM.
    pub fn detached(value: Value, attributes: Attributes) -> Self {
        Self { value, is_set: true, attributes, ..Self::default() }
    }

    /// A variable at `level` that has attributes and no value.
    pub fn declared(level: u32, attributes: Attributes) -> Self {
        Self { level, attributes, ..Self::default() }
    }

    /// The value, or `None` if the variable is only declared.
    #[inline]
    pub fn value(&self) -> Option<&Value> {
        self.is_set.then_some(&self.value)
    }

    /// The text that `$name` gives, or `None` if that is unset.
    #[inline]
    pub fn text(&self) -> Option<&[u8]> {
        self.value()?.first()
    }

    /// Whether the variable has any of these attributes.
    #[inline]
    pub fn is(&self, attributes: Attributes) -> bool {
        self.attributes.has(attributes)
    }

    /// Turns a scalar into an array, with its value as element 0. An array is left as it is.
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

/// Which of a name's bindings to read or change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The innermost binding. If there is none, a change makes a global one.
    Visible,
    /// The binding at this level. If there is none, a change makes one.
    At(u32),
}

impl Scope {
    pub const GLOBAL: Self = Self::At(0);
}

#[derive(Default)]
struct Bindings {
    by_name: HashMap<Name, Vec<Arc<Var>>, FixedState>,
    /// The charge for a table that was copied from a shared one. The original is covered by its variables'
    /// charges.
    _charge: Option<LastingCharge>,
}

/// All of a shell's variables, in all of its open scopes.
#[derive(Clone, Default)]
pub struct Variables {
    bindings: Arc<Bindings>,
    /// The names bound in each scope that this shell has opened, the innermost last. A subshell starts with
    /// none, because it never closes the scopes that it was started in.
    pub scopes: Vec<Vec<Name>>,
    /// The level of the innermost scope.
    pub level: u32,
    /// The level of the innermost function's scope, or 0 outside any function.
    pub function_level: u32,
    /// The environment for programs, cached until an exported variable or function changes. The cache is
    /// shared with subshells, so the first to need it builds it for all.
    pub env: Arc<OnceLock<Env>>,
    /// The entries of the inherited environment whose names are not identifiers. Programs get them unchanged.
    pub foreign: Env,
}

/// A saved version of the variables, for [`Variables::restore`].
pub struct Checkpoint(Arc<Bindings>, Arc<OnceLock<Env>>);

impl Variables {
    /// Saves the variables, in constant time.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.bindings.clone(), self.env.clone())
    }

    /// Undoes every change since the checkpoint, which must have been taken in the scope that is open now.
    pub fn restore(&mut self, checkpoint: Checkpoint) {
        Checkpoint(self.bindings, self.env) = checkpoint;
    }

    /// Drops the cached environment. Call it when anything that is exported changes.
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

    /// The innermost binding of a name. Namerefs are not followed.
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&Arc<Var>> {
        self.stack(name).last()
    }

    /// The binding of a name in one scope. Namerefs are not followed.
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

    /// The names that have a binding, sorted.
    pub fn names(&self) -> Vec<Name> {
        let bound = self.bindings.by_name.iter().filter(|(_, stack)| !stack.is_empty());
        let mut names: Vec<_> = bound.map(|(name, _)| name.clone()).collect();
        names.sort_unstable();
        names
    }

    /// The table for changing, which is copied first if a subshell or a checkpoint shares it.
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

    /// Applies `change` to a binding, which is made if there is none, and charges for its new size.
    /// Attributes such as readonly are not checked.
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

    /// Removes and returns the binding at a level, which uncovers any binding that it hid.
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

    /// Closes the innermost scope, and returns the names that it bound. The caller must remove their
    /// bindings.
    pub fn pop_scope(&mut self) -> Vec<Name> {
        self.level -= 1;
        self.scopes.pop().unwrap_or_default()
    }

    /// Removes and returns the innermost scope's bindings, for [`Self::reveal`] to put back.
    pub fn conceal(&mut self, meter: &Meter) -> Result<Vec<(Name, Arc<Var>)>, Stop> {
        let mut concealed = Vec::new();
        for name in self.scopes.last().cloned().unwrap_or_default() {
            concealed.extend(self.remove(&name, self.level, meter)?.map(|var| (name, var)));
        }
        Ok(concealed)
    }

    /// Puts back the bindings that [`Self::conceal`] removed.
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
