//! Buffered writing to a file or pipe other than standard output.

use crate::{Descriptor, Errno, Process};

pub(crate) const BUFFER: usize = 32 * 1024;

/// A buffered writer. Dropping it does not flush it.
pub struct Output {
    descriptor: Descriptor,
    buffer: Vec<u8>,
    charge: crate::Charge,
}

impl Output {
    /// Writes to a descriptor.
    pub fn new(p: &Process, descriptor: Descriptor) -> Self {
        Self { descriptor, buffer: Vec::new(), charge: p.meter().charge() }
    }

    /// The descriptor being written.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// Writes `bytes`, now or at the next flush.
    pub async fn write(&mut self, p: &Process, bytes: &[u8]) -> Result<(), Errno> {
        if self.buffer.len() + bytes.len() > BUFFER {
            self.flush(p).await?;
            if bytes.len() > BUFFER {
                return Box::pin(self.descriptor.write(p, bytes)).await;
            }
        }
        self.buffer.extend_from_slice(bytes);
        self.charge.set(self.buffer.capacity()).map_err(|_| Errno::ENOMEM)?;
        p.meter().tick(1).await;
        Ok(())
    }

    /// Writes what is buffered.
    pub async fn flush(&mut self, p: &Process) -> Result<(), Errno> {
        let result = Box::pin(self.descriptor.write(p, &self.buffer)).await;
        self.buffer.clear();
        result
    }
}
