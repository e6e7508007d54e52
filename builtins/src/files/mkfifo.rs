//! `mkfifo` and `mknod`: make named pipes. Only root could make a device.

use hermitsh_engines::mode::ModeSpec;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status};

use super::report::{Tally, about, extra_operand, failed, operands};
use crate::common::size;

pub const SPEC: Spec = Spec::new("mkfifo", "make named pipes").operands("NAME...").options(&[Opt::value(
    "m",
    "mode",
    "MODE",
    "set the mode, as chmod would",
)]);

pub const MKNOD: Spec = SPEC
    .named("mknod", "make a named pipe, with TYPE p; devices are for root")
    .operands("NAME TYPE [MAJOR MINOR]");

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let (names, mode) = (operands(&args, "operand")?, mode(p, &args)?);
    let mut tally = Tally::default();
    for name in names {
        let made = p.fs().mkfifo(name, mode).await;
        tally.note(p, made.map_err(failed("cannot create fifo", name))).await?;
    }
    Ok(tally.status())
}

pub async fn mknod(p: &mut Process, args: Args) -> Result<Status> {
    let mode = mode(p, &args)?;
    let missing =
        |last: &[u8], advice| Error::usage(format!("missing operand after {}{advice}", quote::curly(last)));
    match operands(&args, "operand")? {
        [name, kind] if kind.starts_with(b"p") => {
            p.fs().mkfifo(name, mode).await.map(|()| Status::SUCCESS).map_err(about(name))
        }
        [_, kind, extra, rest @ ..] if kind.starts_with(b"p") => {
            let advice =
                if rest.len() == 1 { "\nFifos do not have major and minor device numbers." } else { "" };
            Err(Error::usage(format!("extra operand {}{advice}", quote::curly(extra))))
        }
        [_, kind] => Err(missing(kind, "\nSpecial files require major and minor device numbers.")),
        [name, kind, major, minor] => {
            if !matches!(kind.first(), Some(b'b' | b'c' | b'u')) {
                return Err(Error::usage(format!("invalid device type {}", quote::curly(kind))));
            }
            for (which, number) in [("major", major), ("minor", minor)] {
                let invalid =
                    |_| Error::new(format!("invalid {which} device number {}", quote::curly(number)));
                size::parse_any_radix(number).map_err(invalid)?;
            }
            Err(about(name)(if p.lstat(name).await.is_ok() { Errno::EEXIST } else { Errno::EPERM }))
        }
        [_, _, _, _, extra, ..] => Err(extra_operand(extra)),
        words => Err(missing(&words[words.len() - 1], "")),
    }
}

/// The mode to ask for. One that `-m` gives is exact, so the umask is cleared for it.
fn mode(p: &mut Process, args: &Args) -> Result<u32> {
    let Some(text) = args.value("m") else { return Ok(0o666) };
    let mode =
        ModeSpec::parse(text).ok_or_else(|| Error::new("invalid mode"))?.apply(0o666, false, p.fs().umask());
    if mode > 0o777 {
        return Err(Error::new("mode must specify only file permission bits"));
    }
    p.fs_mut().set_umask(0);
    Ok(mode)
}
