//! `link`, `unlink` and `sync`: one system call each.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Kind, Opt, Process, Result, Spec, Status};

use super::report::{Tally, extra_operand, failed, operands};

pub const LINK: Spec = Spec::new("link", "give a file a second name").operands("FILE NAME");
pub const UNLINK: Spec = Spec::new("unlink", "remove one name of a file").operands("FILE");
pub const SYNC: Spec = Spec::new("sync", "wait for writes to finish; here they are never delayed")
    .operands("[FILE]...")
    .options(&[
        Opt::flag("d", "data", "only the data of the files"),
        Opt::flag("f", "file-system", "the filesystems that hold the files"),
    ]);

pub async fn link(p: &mut Process, args: Args) -> Result<Status> {
    match operands(&args, "operand")? {
        [from, to] => p.fs().link(from, to).await.map(|()| Status::SUCCESS).map_err(|errno| {
            Error::about(
                format!("cannot create link {} to {}", quote::always(to), quote::always(from)),
                errno,
            )
        }),
        [_, _, extra, ..] => Err(extra_operand(extra)),
        words => Err(Error::usage(format!("missing operand after {}", quote::curly(&words[0])))),
    }
}

pub async fn unlink(p: &mut Process, args: Args) -> Result<Status> {
    match operands(&args, "operand")? {
        [name] => p.fs().unlink(name).await.map(|()| Status::SUCCESS).map_err(failed("cannot unlink", name)),
        words => Err(extra_operand(&words[1])),
    }
}

pub async fn sync(p: &mut Process, args: Args) -> Result<Status> {
    if args.has("d") && args.has("f") {
        return Err(Error::new("cannot specify both --data and --file-system"));
    } else if args.has("d") && args.operands.is_empty() {
        return Err(Error::new("--data needs at least one argument"));
    }
    let mut tally = Tally::default();
    for name in &args.operands {
        let outcome = match p.stat(name).await {
            Err(errno) => Err(failed("error opening", name)(errno)),
            Ok(found) if !found.permits(4) && (found.is_dir() || !found.permits(2)) => {
                Err(failed("error opening", name)(Errno::EACCES))
            }
            Ok(found) if matches!(found.kind, Kind::Fifo | Kind::Device) && !args.has("f") => {
                Err(failed("error syncing", name)(Errno::EINVAL))
            }
            Ok(_) => Ok(()),
        };
        tally.note(p, outcome).await?;
    }
    Ok(tally.status())
}
