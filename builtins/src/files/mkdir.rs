//! `mkdir`: make directories.

use bstr::ByteSlice;
use hermitsh_engines::mode::ModeSpec;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, path};

use super::report::{Tally, operands, say};

pub const SPEC: Spec = Spec::new("mkdir", "make directories").operands("DIRECTORY...").options(&[
    Opt::value("m", "mode", "MODE", "set the mode, as chmod would"),
    Opt::flag("p", "parents", "make missing parents, and accept a directory that exists"),
    Opt::flag("v", "verbose", "name each directory that is made"),
]);

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let names = operands(&args, "operand")?;
    let mode =
        args.value("mode").map(parse_mode).transpose()?.map(|mode| mode.apply(0o777, true, p.fs().umask()));
    let maker = Maker { parents: args.has("p"), mode, announcement: args.has("v").then_some("created") };
    let mut tally = Tally::default();
    for name in names {
        let made = maker.make(p, name).await;
        tally.note(p, made).await?;
    }
    Ok(tally.status())
}

pub fn parse_mode(text: &[u8]) -> Result<ModeSpec> {
    ModeSpec::parse(text).ok_or_else(|| Error::new(format!("invalid mode {}", quote::curly(text))))
}

pub struct Maker {
    pub parents: bool,
    /// Of the last component, whatever the umask is.
    pub mode: Option<u32>,
    /// The verb of the line that names each new directory.
    pub announcement: Option<&'static str>,
}

impl Maker {
    pub async fn make(&self, p: &mut Process, name: &[u8]) -> Result<()> {
        if self.parents && !is_dir(p, path::dirname(name)).await {
            let trimmed = path::trim_slashes(name);
            for end in (1..trimmed.len()).filter(|&end| name[end] == b'/' && name[end - 1] != b'/') {
                // The owner must be able to make the next level, whatever the umask is.
                let mode = (p.fs().umask() & 0o300 != 0).then(|| 0o777 & !p.fs().umask() | 0o300);
                self.make_one(p, &name[..end], mode, Errno::ENOTDIR).await?;
            }
        }
        self.make_one(p, name, self.mode, Errno::EEXIST).await
    }

    /// `in_the_way` is the reason to give if a file has the name.
    async fn make_one(
        &self,
        p: &mut Process,
        name: &[u8],
        mode: Option<u32>,
        in_the_way: Errno,
    ) -> Result<()> {
        p.work(8 + name.len() / 8).await;
        let failure = |errno| Error::about(format!("cannot create directory {}", quote::curly(name)), errno);
        match p.fs().mkdir(name, 0o777).await {
            Ok(()) => {}
            Err(_) if self.parents && is_dir(p, name).await => return Ok(()),
            Err(Errno::EEXIST) if p.stat(name).await.is_ok() => return Err(failure(in_the_way)),
            Err(errno) => return Err(failure(errno)),
        }
        if let Some(mode) = mode {
            p.fs().chmod(name, mode).await.map_err(failure)?;
        }
        match self.announcement {
            Some(verb) => {
                say(p, format!("{}: {verb} directory {}", p.name().as_bstr(), quote::always(name))).await
            }
            None => Ok(()),
        }
    }
}

pub async fn is_dir(p: &Process, name: &[u8]) -> bool {
    p.stat(name).await.is_ok_and(|metadata| metadata.is_dir())
}
