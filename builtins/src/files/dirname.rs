//! `dirname`: strip the last component from names.

use hermitsh_kernel::{Args, Opt, Process, Result, Spec, Status, path};

use super::report::operands;

pub const SPEC: Spec = Spec::new("dirname", "print a name without its last component")
    .operands("NAME...")
    .options(&[Opt::flag("z", "zero", "end each line with NUL")]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    for name in operands(&args, "operand")? {
        p.out().extend_from_slice(path::dirname(name));
        p.write(if args.has("z") { b"\0" } else { b"\n" }).await?;
    }
    Ok(Status::SUCCESS)
}
