//! Output whose size a script can make much larger than the input's.

use hermitsh_kernel::{Metering, Process, Result, Stop};

/// Appends to standard output from synchronous code, checking the budget once the buffer is unusually large.
#[inline]
pub fn append(p: &mut Process, bytes: &[u8]) -> Result<(), Stop> {
    let length = p.out().len() + bytes.len();
    if length > 1 << 20 {
        p.meter().spend(1 + bytes.len() / 64)?;
        p.meter().admit(length)?;
    }
    p.out().extend_from_slice(bytes);
    Ok(())
}

/// Writes `byte` `count` times, in constant memory.
pub async fn repeat(p: &mut Process, byte: u8, mut count: usize) -> Result<()> {
    while count > 0 {
        let some = count.min(1 << 14);
        p.out().extend(std::iter::repeat_n(byte, some));
        count -= some;
        p.drain().await?;
    }
    Ok(())
}
