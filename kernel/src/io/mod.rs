//! Open-file descriptions, and the buffers that commands read and write through.

pub mod descriptor;
pub mod input;
pub mod lock;
pub mod output;
pub mod pipe;
pub mod socket;
pub mod standard;

/// How much of `available` a read takes: at most `max` bytes, and none past the first `until`.
fn take_len(available: &[u8], max: usize, until: Option<u8>) -> usize {
    let available = &available[..available.len().min(max)];
    until.and_then(|byte| memchr::memchr(byte, available)).map_or(available.len(), |at| at + 1)
}
