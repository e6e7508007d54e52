//! `yes`: repeat a line for ever.

use hermitsh_kernel::{Args, Error, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("yes", "print a line again and again").operands("[STRING]...");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut line = if args.operands.is_empty() { b"y".to_vec() } else { args.operands.join(&b' ') };
    line.push(b'\n');
    let block = line.repeat((8192 / line.len()).max(1));
    loop {
        p.flush_with(&block).await.map_err(|errno| Error::about("standard output", errno))?;
    }
}
