//! A process's environment.

use std::sync::Arc;

use crate::{LastingCharge, Meter, Stop};

/// Names and values in order. Clones share them until one changes.
#[derive(Clone, Debug, Default)]
pub struct Env {
    pairs: Arc<Vec<(Vec<u8>, Vec<u8>)>>,
    /// The value of `_`, kept apart since the shell sets it for every command.
    program: Option<Arc<[u8]>>,
    /// The memory charge that clones share. `None` for a new or changed environment that has not been charged yet.
    charge: Option<Arc<LastingCharge>>,
}

impl Env {
    /// The value of a variable.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.iter().find(|(other, _)| *other == name.as_ref()).map(|(_, value)| value)
    }

    /// Sets a variable, in its old place if it had one.
    pub fn set(&mut self, name: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        let (name, value) = (name.into(), value.into());
        if name == b"_" {
            return self.set_program(&value);
        }
        let pairs = self.pairs_mut();
        match pairs.iter_mut().find(|(other, _)| *other == name) {
            Some(pair) => pair.1 = value,
            None => pairs.push((name, value)),
        }
    }

    fn pairs_mut(&mut self) -> &mut Vec<(Vec<u8>, Vec<u8>)> {
        self.charge = None;
        Arc::make_mut(&mut self.pairs)
    }

    /// Sets `_`.
    pub fn set_program(&mut self, path: &[u8]) {
        self.program = Some(path.into());
    }

    /// Removes a variable.
    pub fn remove(&mut self, name: impl AsRef<[u8]>) {
        self.program.take_if(|_| name.as_ref() == b"_");
        self.pairs_mut().retain(|(other, _)| other != name.as_ref());
    }

    /// Each name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let program = self.program.as_deref().map(|path| (&b"_"[..], path));
        self.pairs.iter().map(|(name, value)| (&name[..], &value[..])).chain(program)
    }

    /// Charges the environment to the memory budget until its last clone is dropped, unless it is already charged.
    pub fn charged(self, meter: &Meter) -> Result<Self, Stop> {
        if self.charge.is_some() {
            return Ok(self);
        }
        let mut charge = meter.lasting_charge();
        charge.set(self.iter().map(|(name, value)| name.len() + value.len() + 96).sum(), meter)?;
        Ok(Self { charge: Some(Arc::new(charge)), ..self })
    }
}

/// The names must be distinct.
impl FromIterator<(Vec<u8>, Vec<u8>)> for Env {
    fn from_iter<I: IntoIterator<Item = (Vec<u8>, Vec<u8>)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        let program = pairs.extract_if(.., |(name, _)| name == b"_").last().map(|(_, path)| path.into());
        Self { pairs: Arc::new(pairs), program, charge: None }
    }
}
