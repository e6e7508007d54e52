//! The tests of strings, numbers, files and variables that `[[ … ]]`, the `test` builtin and the `test`
//! program share.

use hermitsh_kernel::{Kind, Process, USER_ID};

use crate::shell::Shell;
use crate::state::{Attributes, Family, Flag, Run, Subscript, parse_number, split_reference};

/// Applies `-eq`, `-ne`, `-lt`, `-le`, `-gt` or `-ge`.
pub fn compare_numbers(left: i64, operator: &[u8], right: i64) -> bool {
    match operator {
        b"-eq" => left == right,
        b"-ne" => left != right,
        b"-lt" => left < right,
        b"-le" => left <= right,
        b"-gt" => left > right,
        _ => left >= right,
    }
}

impl Shell {
    /// Applies a test with one operand. `operator` is its letter, such as `f` for `-f`.
    #[inline]
    pub async fn test_unary(&mut self, operator: u8, operand: &[u8]) -> Run<bool> {
        Ok(match operator {
            b'n' => !operand.is_empty(),
            b'z' => operand.is_empty(),
            // Nothing in the sandbox is a terminal.
            b't' => false,
            b'o' => Family::Set.find(operand).is_some_and(|flag| self.has(flag)),
            b'R' => self.var(operand).is_some_and(|var| var.is(Attributes::NAMEREF) && var.is_set),
            b'v' if self.has(Flag::AssocExpandOnce) => {
                Box::pin(self.is_set(operand, Subscript::Verbatim)).await?
            }
            b'v' => Box::pin(self.is_set(operand, Subscript::Text)).await?,
            _ => Box::pin(test_file(&self.p, operator, operand)).await,
        })
    }

    /// Applies the test `-v` to `name`, `name[subscript]` or the number of a positional parameter. `reading`
    /// is the variant of [`Subscript`] that says how the subscript is expanded.
    pub(super) async fn is_set<'a>(
        &mut self,
        reference: &'a [u8],
        reading: fn(&'a [u8]) -> Subscript<'a>,
    ) -> Run<bool> {
        let Some((name, subscript)) = split_reference(reference) else {
            return Ok(parse_number(reference)
                .is_some_and(|at| (0..=self.state.parameters.len() as i64).contains(&at)));
        };
        let Some(mut target) = self.target(name, subscript.map(reading)).await? else { return Ok(false) };
        if target.is_bad() && !self.is_assoc(name) {
            self.complain_or_exit(&[&target.name, b": bad array subscript"])?;
        }
        let Some(var) = self.var_of(&target) else { return Ok(false) };
        target.read_all_as_key(&var);
        Ok(match target.all() {
            Some(_) => var.value().is_some_and(|value| value.len() > 0),
            None => target.read(&var).is_some(),
        })
    }
}

/// Applies a test of one file. `operator` is its letter, such as `f` for `-f`. Every test of a missing file
/// is false.
pub async fn test_file(p: &Process, operator: u8, path: &[u8]) -> bool {
    let found = if let b'h' | b'L' = operator { p.lstat(path).await } else { p.stat(path).await };
    let Ok(file) = found else { return false };
    match operator {
        b'b' => false,
        b'c' => file.kind == Kind::Device,
        b'd' => file.is_dir(),
        b'f' => file.is_file(),
        b'h' | b'L' => file.is_symlink(),
        b'p' => file.kind == Kind::Fifo,
        b'S' => file.kind == Kind::Socket,
        b's' => p.fs().exact_size(&file).await.is_ok_and(|size| size > 0),
        b'r' => file.permits(4) && !Box::pin(p.fs().withholds(path)).await,
        b'w' => file.permits(2) && !p.fs().is_read_only(path).await,
        b'x' => file.permits(1),
        b'u' => file.mode & 0o4000 != 0,
        b'g' => file.mode & 0o2000 != 0,
        b'k' => file.mode & 0o1000 != 0,
        b'O' | b'G' => file.owner == USER_ID,
        b'N' => file.modified > file.accessed,
        _ => true,
    }
}

/// Applies a comparison of two strings (`=`, `==`, `!=`, `<`, `>`) or two files (`-ef`, `-nt`, `-ot`).
pub async fn test_binary(p: &Process, left: &[u8], operator: &[u8], right: &[u8]) -> bool {
    let files = || Box::pin(async { (p.stat(left).await.ok(), p.stat(right).await.ok()) });
    match operator {
        b"=" | b"==" => left == right,
        b"!=" => left != right,
        b"<" => left < right,
        b">" => left > right,
        b"-ef" => matches!(files().await, (Some(left), Some(right)) if left.is_same_file(&right)),
        _ => {
            let [left, right] = <[_; 2]>::from(files().await).map(|file| file.map(|file| file.modified));
            if operator == b"-nt" { left > right } else { left < right }
        }
    }
}
