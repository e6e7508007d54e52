//! `printenv`: print variables of the environment.

use hermitsh_kernel::{Args, Opt, Parsing, Process, Result, Spec, Status};

pub const SPEC: Spec = Spec::new("printenv", "print the environment, or the values of some variables")
    .operands("[VARIABLE]...")
    .options(&[Opt::flag("0", "null", "end each line of output with NUL")])
    .parsing(Parsing::OptionsFirst)
    .statuses(2, 2);

fn terminator(null: bool) -> &'static [u8] {
    if null { b"\0" } else { b"\n" }
}

pub async fn print_all(p: &mut Process, null: bool) -> Result<Status> {
    for (name, value) in p.env().clone().iter() {
        p.write(&[name, b"=", value, terminator(null)].concat()).await?;
    }
    Ok(Status::SUCCESS)
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    if args.operands.is_empty() {
        return print_all(p, args.has("null")).await;
    }
    let (env, mut status) = (p.env().clone(), Status::SUCCESS);
    for name in &args.operands {
        match env.get(name) {
            Some(value) => p.write(&[value, terminator(args.has("null"))].concat()).await?,
            None => status = Status::FAILURE,
        }
    }
    Ok(status)
}
