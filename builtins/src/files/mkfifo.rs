//! `mkfifo`: make named pipes.

use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Status};
use hermitsh_text::mode::ModeSpec;

use super::report::{Tally, failed, operands};

pub const SPEC: Spec = Spec::new("mkfifo", "make named pipes").operands("NAME...").options(&[Opt::value(
    "m",
    "mode",
    "MODE",
    "set the mode, as chmod would",
)]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let names = operands(&args, "operand")?;
    let spec = args
        .value("m")
        .map(|text| ModeSpec::parse(text).ok_or_else(|| Error::new("invalid mode")))
        .transpose()?;
    let mode = spec.map(|spec| spec.apply(0o666, false, p.fs().umask()));
    if mode > Some(0o777) {
        return Err(Error::new("mode must specify only file permission bits"));
    }
    if mode.is_some() {
        p.fs_mut().set_umask(0);
    }
    let mut tally = Tally::default();
    for name in names {
        let made = p.fs().mkfifo(name, mode.unwrap_or(0o666)).await;
        tally.note(p, made.map_err(failed("cannot create fifo", name))).await?;
    }
    Ok(tally.status())
}
