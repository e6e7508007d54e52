//! A guest's linear memory, as the system calls see it.
//!
//! Bytes are copied in and out, and never borrowed. So another thread of the guest may run while a call waits, and an
//! engine may keep the memory anywhere.

use hermitsh_kernel::Errno;

use crate::abi::{Answer, Fault, PATH_MAX};

const IOV_MAX: u32 = 1024;
/// The most that a program's arguments or environment may hold, as on Linux.
const ARG_MAX: usize = 2 << 20;
/// The most that is copied at once.
pub const CHUNK: usize = 256 << 10;

/// What an engine provides. [`Memory`] checks each range before it asks for a copy.
pub trait Linear: Send + Sync {
    fn size(&self) -> usize;
    fn read(&self, at: usize, out: &mut [u8]);
    fn write(&mut self, at: usize, bytes: &[u8]);
}

/// A guest's memory. An access outside it fails with `Fault::ADDRESS`, and does not trap.
pub struct Memory<'a>(pub &'a mut dyn Linear);

impl Memory<'_> {
    pub fn check(&self, at: u32, len: usize) -> Answer {
        if (at as usize).saturating_add(len) <= self.0.size() { Ok(()) } else { Err(Fault::ADDRESS) }
    }

    /// A copy of some bytes. The caller bounds `len`, since the copy is not charged.
    pub fn get(&self, at: u32, len: usize) -> Answer<Vec<u8>> {
        self.check(at, len)?;
        let mut bytes = vec![0; len];
        self.0.read(at as usize, &mut bytes);
        Ok(bytes)
    }

    pub fn get_array<const N: usize>(&self, at: u32) -> Answer<[u8; N]> {
        self.check(at, N)?;
        let mut bytes = [0; N];
        self.0.read(at as usize, &mut bytes);
        Ok(bytes)
    }

    pub fn get_u32(&self, at: u32) -> Answer<u32> {
        self.get_array(at).map(u32::from_le_bytes)
    }

    pub fn get_words<const N: usize>(&self, at: u32) -> Answer<[u64; N]> {
        let bytes = self.get(at, N * 8)?;
        Ok(std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index])))
    }

    pub fn put(&mut self, at: u32, bytes: &[u8]) -> Answer {
        self.check(at, bytes.len())?;
        self.0.write(at as usize, bytes);
        Ok(())
    }

    pub fn put_u32(&mut self, at: u32, value: usize) -> Answer {
        self.put(at, &u32::try_from(value).map_err(|_| Errno::E2BIG)?.to_le_bytes())
    }

    /// Writes a record of 32-bit fields.
    pub fn put_fields<const N: usize>(&mut self, at: u32, fields: [u32; N]) -> Answer {
        self.put(at, fields.map(u32::to_le_bytes).as_flattened())
    }

    /// Writes a record as 64-bit words, with its narrower fields packed into them.
    pub fn put_words<const N: usize>(&mut self, at: u32, words: [u64; N]) -> Answer {
        self.put(at, words.map(u64::to_le_bytes).as_flattened())
    }

    pub fn path(&self, at: u32, len: u32) -> Answer<Vec<u8>> {
        self.check(at, len as usize)?;
        if len as usize >= PATH_MAX {
            return Err(Errno::ENAMETOOLONG.into());
        }
        let path = self.get(at, len as usize)?;
        if path.contains(&0) { Err(Errno::EINVAL.into()) } else { Ok(path) }
    }

    /// The C strings of an array that ends with a null pointer.
    pub fn strings(&self, mut at: u32) -> Answer<Vec<Vec<u8>>> {
        let (mut strings, mut room) = (Vec::new(), ARG_MAX);
        while let start @ 1.. = self.get_u32(at)? {
            let mut string = Vec::new();
            while let [byte @ 1..=255] = self.get_array(start.saturating_add(string.len() as u32))? {
                room = room.checked_sub(1).ok_or(Errno::E2BIG)?;
                string.push(byte);
            }
            room = room.checked_sub(size_of::<Vec<u8>>()).ok_or(Errno::E2BIG)?;
            strings.push(string);
            at = at.saturating_add(4);
        }
        Ok(strings)
    }

    /// The buffers of an `iovec` array, as pieces of at most [`CHUNK`] bytes. All lie in the memory.
    pub fn buffers(&self, at: u32, count: u32) -> Answer<Vec<(u32, usize)>> {
        if count > IOV_MAX {
            return Err(Errno::EINVAL.into());
        }
        let (mut pieces, mut total) = (Vec::new(), 0u32);
        for &[at, len] in self.get(at, count as usize * 8)?.as_chunks().0.as_chunks().0 {
            let (at, len) = (u32::from_le_bytes(at), u32::from_le_bytes(len));
            self.check(at, len as usize)?;
            total = total.checked_add(len).ok_or(Errno::EINVAL)?;
            pieces.extend((0..len).step_by(CHUNK).map(|done| (at + done, CHUNK.min((len - done) as usize))));
        }
        Ok(pieces)
    }
}
