//! The arrays that describe the program: `SYMTAB`, `FUNCTAB` and parts of `PROCINFO`.
//!
//! Neither table is a real array here. A name can be looked up in either, and any use of a whole one is refused.

use super::Compiler;
use crate::code::Op;
use crate::names::Special;
use crate::syntax::ast::{Expr, Path, Var};
use crate::syntax::{Error, Result};

const SYMTAB: Var = Var::Global(Special::Symtab as u32);
pub const FUNCTAB: Var = Var::Global(Special::Functab as u32);
const PROCINFO: Var = Var::Global(Special::Procinfo as u32);

/// Refuses a use of `path` as an ordinary variable or element, if it is one that gawk gives a meaning.
pub fn check(path: &Path) -> Result<()> {
    let key = path.subscripts.first().and_then(|parts| parts.last());
    let what = match (path.variable, key) {
        (SYMTAB, None) => "SYMTAB as a whole array".into(),
        (FUNCTAB, None) => "FUNCTAB as a whole array".into(),
        (FUNCTAB, _) => "this use of FUNCTAB".into(),
        (PROCINFO, Some(Expr::String(key))) if matches!(&key[..], b"identifiers" | b"argv" | b"pty") => {
            format!("PROCINFO[\"{}\"]", String::from_utf8_lossy(key))
        }
        _ => return Ok(()),
    };
    Err(Error::Unsupported(what))
}

impl Compiler<'_> {
    /// The instruction for `name in path`.
    pub(super) fn contains(&mut self, path: &Path) -> Result<Op> {
        Ok(match (path.variable, path.subscripts.len()) {
            (SYMTAB, 0) => Op::HasVariable,
            (FUNCTAB, 0) => Op::FindFunction(false),
            _ => Op::Contains(self.cell(path)?),
        })
    }

    /// The instruction for `delete path`.
    pub(super) fn delete(&mut self, path: &Path) -> Result<Op> {
        match (path.variable, path.subscripts.len()) {
            (SYMTAB, 0 | 1) => Err(self.fatal("`delete' is not allowed with SYMTAB")),
            (FUNCTAB, _) => Err(self.fatal("`delete' is not allowed with FUNCTAB")),
            _ => self.cell(path).map(Op::Delete),
        }
    }
}
