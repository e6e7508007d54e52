//! Standard input from a file, given to a program as a real file.
//!
//! A program may then seek in it. `head -1` does, to leave the next command what it read ahead, and a pipe would lose
//! that.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use hermitsh_kernel::Process;

/// A larger file goes through a pipe, since a loop over its lines would copy it for each program.
const LARGEST: u64 = 16 << 20;
const CHUNK: usize = 64 << 10;

/// A copy of standard input at the same position, if it is a small regular file.
pub async fn copy(p: &Process) -> Option<File> {
    let stdin = p.fd(0).ok().filter(|stdin| stdin.can_read() && !stdin.is_standard())?;
    stdin.metadata(p).await.ok().filter(|found| found.is_file())?;
    stdin.length(p).await.ok().filter(|&length| length <= LARGEST)?;
    let (mut file, position) = (tempfile::tempfile().ok()?, stdin.seek(p, SeekFrom::Current(0)).await.ok()?);
    let copied = async {
        let mut chunk = Vec::new();
        stdin.seek(p, SeekFrom::Start(0)).await.ok()?;
        while stdin.read(p, &mut chunk, CHUNK, None).await.ok()? > 0 {
            file.write_all(&std::mem::take(&mut chunk)).ok()?;
        }
        file.seek(SeekFrom::Start(position)).ok()
    };
    let copied = copied.await;
    stdin.seek(p, SeekFrom::Start(position)).await.ok().and(copied).map(|_| file)
}

/// Moves standard input to where the program left its copy.
pub async fn catch_up(p: &Process, mut copy: File) {
    if let (Ok(stdin), Ok(position)) = (p.fd(0), copy.stream_position()) {
        let _ = stdin.seek(p, SeekFrom::Start(position)).await;
    }
}
