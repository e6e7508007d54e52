//! What `cp`, `mv`, `ln` and `install` share: where each source goes, and backups of what is there.

use bstr::ByteSlice;
use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, path};

use super::report::{failed, operands};
use crate::common::choice::choose;

pub const DIRECTORY: Opt = Opt::value("t", "target-directory", "DIRECTORY", "put every operand in DIRECTORY");
pub const NO_DIRECTORY: Opt = Opt::flag("T", "no-target-directory", "treat the last operand as a plain name");
pub const BACKUP: Opt =
    Opt::optional("", "backup", "CONTROL", "keep each replaced file: none, numbered, existing or simple");
pub const SHORT_BACKUP: Opt = Opt::flag("b", "", "the same as --backup");
pub const SUFFIX: Opt = Opt::value("S", "suffix", "SUFFIX", "end the names of backups with SUFFIX, not ~");

/// Where the sources go.
pub enum Target<'a> {
    Name(&'a [u8]),
    Directory(&'a [u8]),
}

impl<'a> Target<'a> {
    /// Splits the operands. Unless `follow`, a link to a directory is a plain name.
    pub async fn split(p: &Process, args: &'a Args, follow: bool) -> Result<(&'a [Vec<u8>], Self)> {
        let words = operands(args, "file operand")?;
        let directory = async |name| {
            let metadata = if follow { p.stat(name).await } else { p.lstat(name).await }?;
            if metadata.is_dir() { Ok(Self::Directory(name)) } else { Err(Errno::ENOTDIR) }
        };
        match (args.value("t"), words) {
            _ if args.count("t") > 1 => Err(Error::new("multiple target directories specified")),
            (Some(_), _) if args.has("T") => {
                Err(Error::new("cannot combine --target-directory (-t) and --no-target-directory (-T)"))
            }
            (Some(name), _) if args.spec().name == "ln" => {
                p.stat(name).await.map_err(failed("failed to access", name))?;
                let refusal = |_| Error::new(format!("target {} is not a directory", quote::always(name)));
                Ok((words, directory(name).await.map_err(refusal)?))
            }
            (Some(name), _) => Ok((words, directory(name).await.map_err(failed("target directory", name))?)),
            (None, [_, _, extra, ..]) if args.has("T") => {
                Err(Error::usage(format!("extra operand {}", quote::always(extra))))
            }
            (None, [_, last]) if args.has("T") => Ok((&words[..1], Self::Name(last))),
            (None, [_, last]) => Ok((&words[..1], directory(last).await.unwrap_or(Self::Name(last)))),
            (None, [sources @ .., last]) if !sources.is_empty() => {
                Ok((sources, directory(last).await.map_err(failed("target", last))?))
            }
            (None, _) => Err(Error::usage(format!(
                "missing destination file operand after {}",
                quote::always(&words[0])
            ))),
        }
    }

    pub fn path_for(&self, source: &[u8]) -> Vec<u8> {
        match (self, path::basename(source)) {
            (Self::Name(name), _) => name.to_vec(),
            (Self::Directory(directory), b".." | b"/") => path::join(directory, b"."),
            (Self::Directory(directory), base) => path::join(path::trim_slashes(directory), base),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    Simple,
    /// Numbered if numbered ones exist.
    Existing,
    Numbered,
}

#[derive(Default)]
pub struct Backups {
    naming: Option<Naming>,
    suffix: Vec<u8>,
}

impl Backups {
    pub fn from_args(p: &Process, args: &Args) -> Result<Self> {
        if !(args.has("b") || args.has("backup") || args.has("S")) {
            return Ok(Self::default());
        }
        let suffix = args
            .value("S")
            .or(p.env().get("SIMPLE_BACKUP_SUFFIX"))
            .filter(|suffix| !suffix.is_empty() && !suffix.contains(&b'/'));
        Self::new(args.value("backup").or(p.env().get("VERSION_CONTROL")), suffix.unwrap_or(b"~"))
    }

    /// `control` says when backups are numbered, and `suffix` names the others.
    pub fn new(control: Option<&[u8]>, suffix: &[u8]) -> Result<Self> {
        let (simple, existing, numbered) =
            (Some(Naming::Simple), Some(Naming::Existing), Some(Naming::Numbered));
        let choices = [
            ("none", None),
            ("off", None),
            ("simple", simple),
            ("never", simple),
            ("existing", existing),
            ("nil", existing),
            ("numbered", numbered),
            ("t", numbered),
        ];
        let control = control.filter(|control| !control.is_empty()).unwrap_or(b"existing");
        Ok(Self { naming: choose("backup", control, &choices)?, suffix: suffix.into() })
    }

    /// What is never replaced needs no backup, so `-n` goes with no option that asks for one.
    pub fn forbid(args: &Args) -> Result<()> {
        if args.has("b") || args.has("backup") || args.has("S") {
            return Err(Error::usage("options --backup and --no-clobber are mutually exclusive"));
        }
        Ok(())
    }

    pub fn are_made(&self) -> bool {
        self.naming.is_some()
    }

    /// Whether every backup gets a name of its own, so that none replaces another.
    pub fn are_numbered(&self) -> bool {
        self.naming == Some(Naming::Numbered)
    }

    /// The name for a backup of `file`, if one is to be made.
    pub async fn name_for(&self, p: &Process, file: &[u8]) -> Option<Vec<u8>> {
        let (naming, file) = (self.naming?, path::trim_slashes(file));
        let number = |name: &[u8]| -> Option<u64> {
            name.strip_prefix(path::basename(file))?
                .strip_prefix(b".~")?
                .strip_suffix(b"~")?
                .to_str()
                .ok()?
                .parse()
                .ok()
        };
        let siblings = match naming {
            Naming::Simple => Vec::new(),
            _ => p.fs().read_dir(path::dirname(file)).await.unwrap_or_default(),
        };
        Some(match (naming, siblings.iter().filter_map(|entry| number(&entry.name)).max()) {
            (Naming::Simple, _) | (Naming::Existing, None) => [file, &self.suffix].concat(),
            (_, highest) => {
                [file, format!(".~{}~", highest.unwrap_or(0).saturating_add(1)).as_bytes()].concat()
            }
        })
    }

    /// Moves `file` aside if backups are wanted, and gives its new name.
    pub async fn make(&self, p: &Process, file: &[u8]) -> Result<Option<Vec<u8>>> {
        let Some(backup) = self.name_for(p, file).await else { return Ok(None) };
        p.fs().rename(file, &backup).await.map_err(failed("cannot backup", file))?;
        // Renaming does nothing if the old backup is a hard link to the file.
        if p.lstat(file).await.is_ok() {
            p.fs().unlink(file).await.map_err(failed("cannot backup", file))?;
        }
        Ok(Some(backup))
    }

    /// Passes on `outcome`. If it is a failure that left nothing at `file`, the `backup` gets that name back.
    pub async fn restore_unless(
        outcome: Result<()>,
        p: &mut Process,
        backup: Option<&[u8]>,
        file: &[u8],
    ) -> Result<()> {
        if let (Err(_), Some(backup)) = (&outcome, backup)
            && p.lstat(file).await.is_err()
            && let Err(errno) = p.fs().rename(backup, file).await
        {
            p.warn(failed("cannot un-backup", file)(errno).message()).await;
        }
        outcome
    }
}

/// `'a' -> 'b' (backup: 'b~')`
pub fn arrow(from: &[u8], to: &[u8], backup: Option<&[u8]>) -> String {
    let backup = backup.map_or(String::new(), |backup| format!(" (backup: {})", quote::always(backup)));
    format!("{} -> {}{backup}", quote::always(from), quote::always(to))
}
