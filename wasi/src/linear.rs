//! Wasmtime's two kinds of memory: a module's own, and one that the instances of a threaded program share.
#![allow(unsafe_code, clippy::disallowed_methods, clippy::disallowed_types)]

use std::cell::UnsafeCell;
use std::fs::File;

use rustix::mm::{MapFlags, ProtFlags};
use wasmtime::SharedMemory;

use crate::memory::Linear;

impl Linear for &mut [u8] {
    fn size(&self) -> usize {
        self.len()
    }

    fn read(&self, at: usize, out: &mut [u8]) {
        out.copy_from_slice(&self[at..][..out.len()]);
    }

    fn write(&mut self, at: usize, bytes: &[u8]) {
        self[at..][..bytes.len()].copy_from_slice(bytes);
    }
}

fn start_of(memory: &SharedMemory, at: usize, len: usize) -> *mut u8 {
    UnsafeCell::raw_get(memory.data()[at..][..len].as_ptr())
}

// SAFETY, for both copies: `start_of` checks the range. A program's threads are all polled by its one process, so
// nothing else touches the memory during a copy, and no reference into it is ever made.
impl Linear for SharedMemory {
    fn size(&self) -> usize {
        self.data_size()
    }

    fn read(&self, at: usize, out: &mut [u8]) {
        unsafe { start_of(self, at, out.len()).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) }
    }

    fn write(&mut self, at: usize, bytes: &[u8]) {
        unsafe { start_of(self, at, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }
}

/// Makes a new memory start as a private copy of `image`, whose pages are read only when they are touched.
pub fn map_image(memory: &SharedMemory, image: &File, size: usize) -> std::io::Result<()> {
    let (rights, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
    // SAFETY: the range lies in the memory's own mapping, which nothing uses yet, and which wasmtime unmaps whole. An
    // installed image is never changed: `install` replaces its directory.
    unsafe { rustix::mm::mmap(start_of(memory, 0, size).cast(), size, rights, flags, image, 0) }?;
    Ok(())
}
