//! `rm`: remove files and trees.

use hermitsh_engines::quote;
use hermitsh_kernel::{Args, Errno, Error, Opt, Process, Result, Spec, Status, path};

use super::describe::kind_name;
use super::report::{Tally, confirm, failed, operands, preserve_root, say};
use crate::common::choice::choose;
use crate::common::walk::{Follow, Node, Step, Walk};

pub const SPEC: Spec = Spec::new("rm", "remove files and directories").operands("[FILE]...").options(&[
    Opt::flag("f", "force", "ignore missing files, and never ask"),
    Opt::flag("i", "", "ask before each removal"),
    Opt::flag("I", "", "ask once before removing recursively or more than three files"),
    Opt::optional("", "interactive", "WHEN", "ask never, once or always"),
    Opt::flag("rR", "recursive", "remove directories and their contents"),
    Opt::flag("d", "dir", "remove empty directories"),
    Opt::flag("v", "verbose", "name each file that is removed"),
    Opt::flag("", "one-file-system", "skip directories on another filesystem"),
    Opt::optional(
        "",
        "preserve-root",
        "all",
        "do not remove / (the default) or, with all, any operand that is a mount",
    ),
    Opt::flag("", "no-preserve-root", "do not treat / specially"),
]);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Ask {
    #[default]
    Never,
    Once,
    Always,
}

#[derive(Default)]
pub struct Remover {
    pub recursive: bool,
    pub verbose: bool,
    pub force: bool,
    pub empty_directories: bool,
    pub one_file_system: bool,
    pub allow_root: bool,
    pub keeps_mounts: bool,
    pub ask: Ask,
}

pub async fn run(p: &mut Process, args: Args) -> Result<Status> {
    let mut remover = Remover {
        recursive: args.has("recursive"),
        verbose: args.has("v"),
        empty_directories: args.has("d"),
        one_file_system: args.has("one-file-system"),
        allow_root: args.last_of(&["preserve-root", "no-preserve-root"]) == Some("no-preserve-root"),
        keeps_mounts: args.values("preserve-root").next().is_some(),
        ..Remover::default()
    };
    if let Some(other) = args.values("preserve-root").find(|&word| word != b"all") {
        return Err(Error::new(format!("unrecognized --preserve-root argument: {}", quote::always(other))));
    }
    for given in &args.options {
        (remover.ask, remover.force) = match (given.key, &given.value) {
            ("force", _) => (Ask::Never, true),
            ("I", _) => (Ask::Once, false),
            ("i" | "interactive", None) => (Ask::Always, false),
            ("interactive", Some(when)) => {
                let (never, always) = (Ask::Never, Ask::Always);
                let choices = [
                    ("never", never),
                    ("no", never),
                    ("none", never),
                    ("once", Ask::Once),
                    ("always", always),
                    ("yes", always),
                ];
                (choose("interactive", when, &choices)?, remover.force)
            }
            _ => continue,
        };
    }
    let names = if remover.force { &args.operands } else { operands(&args, "operand")? };
    if remover.ask == Ask::Once && (remover.recursive || names.len() > 3) {
        let (plural, how) =
            (if names.len() == 1 { "" } else { "s" }, if remover.recursive { " recursively" } else { "" });
        if !confirm(p, &format!("remove {} argument{plural}{how}", names.len())).await {
            return Ok(Status::SUCCESS);
        }
    }
    let mut tally = Tally::default();
    for name in names {
        remover.remove(p, name, &mut tally).await?;
    }
    Ok(tally.status())
}

impl Remover {
    pub async fn remove(&self, p: &mut Process, name: &[u8], tally: &mut Tally) -> Result<()> {
        let mut walk = Walk::tidy(name, Follow::Never);
        // For each directory that the walk is in: its device, and whether something in it was kept.
        let mut open: Vec<(u64, bool)> = Vec::new();
        while let Some(step) = walk.next(p).await? {
            let gone = match step {
                Step::Missing(_, Errno::ENOENT | Errno::ENOTDIR) if self.force => Ok(true),
                Step::Missing(path, errno) => Err(failed("cannot remove", &path)(errno)),
                Step::Enter(node) if node.metadata.is_dir() && self.recursive => {
                    let entered = self.may_enter(p, &node, open.first().map(|top| top.0)).await;
                    if let Ok(true) = entered {
                        open.push((node.metadata.device, false));
                        continue;
                    }
                    walk.skip();
                    entered
                }
                Step::Enter(node) | Step::Cycle(node) => {
                    walk.skip();
                    self.remove_one(p, &node).await
                }
                Step::Leave(node, read) => match open.pop() {
                    Some((_, true)) => Ok(false),
                    _ => self
                        .remove_one(p, &node)
                        .await
                        .map_err(|error| read.err().map_or(error, failed("cannot remove", &node.path))),
                },
            };
            if tally.note(p, gone).await? != Some(true) {
                open.last_mut().into_iter().for_each(|parent| parent.1 = true);
            }
        }
        Ok(())
    }

    async fn may_enter(&self, p: &mut Process, node: &Node, device: Option<u64>) -> Result<bool> {
        let name = || quote::always(&node.path);
        if node.depth == 0 && matches!(path::basename(&node.path), b"." | b"..") {
            return Err(Error::new(format!("refusing to remove '.' or '..' directory: skipping {}", name())));
        }
        if node.depth == 0 && !self.allow_root {
            preserve_root(p, node).await?;
        }
        if node.depth == 0
            && self.keeps_mounts
            && p.stat(&path::join(&node.path, b"..")).await?.device != node.metadata.device
        {
            p.warn(format!("skipping {}, since it's on a different device", name())).await;
            return Err(Error::new("and --preserve-root=all is in effect"));
        }
        if self.one_file_system && device.is_some_and(|device| device != node.metadata.device) {
            return Err(Error::new(format!("skipping {}, since it's on a different device", name())));
        }
        Ok(self.ask != Ask::Always
            || p.fs().read_dir(&node.path).await.is_ok_and(|entries| entries.is_empty())
            || confirm(p, &format!("descend into directory {}", name())).await)
    }

    /// Answers whether it is gone.
    async fn remove_one(&self, p: &mut Process, Node { path, metadata, .. }: &Node) -> Result<bool> {
        let failure = failed("cannot remove", path);
        if metadata.is_dir() && !self.recursive && !self.empty_directories {
            return Err(failure(Errno::EISDIR));
        }
        if self.ask == Ask::Always {
            if !self.recursive
                && metadata.is_dir()
                && p.fs().read_dir(path).await.is_ok_and(|entries| !entries.is_empty())
            {
                return Err(failure(Errno::ENOTEMPTY));
            }
            let protected = if metadata.permits(2) { "" } else { "write-protected " };
            if !confirm(p, &format!("remove {protected}{} {}", kind_name(metadata), quote::always(path)))
                .await
            {
                return Ok(false);
            }
        }
        match if metadata.is_dir() { p.fs().rmdir(path).await } else { p.fs().unlink(path).await } {
            // Another job may have removed it, and `link/` is no directory once its contents are gone.
            Err(Errno::ENOENT | Errno::ENOTDIR) if self.force => return Ok(true),
            removed => removed.map_err(failure)?,
        }
        if self.verbose {
            say(
                p,
                format!(
                    "removed {}{}",
                    if metadata.is_dir() { "directory " } else { "" },
                    quote::always(path)
                ),
            )
            .await?;
        }
        Ok(true)
    }
}
