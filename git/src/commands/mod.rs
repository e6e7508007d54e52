//! The subcommands. Each is an option table and a function that gives an exit status.

mod add;
mod am;
mod apply;
mod archive;
mod bisect;
mod blame;
mod branch;
mod cat_file;
mod check_attr;
mod check_ignore;
mod checkout;
mod checkout_index;
mod cherry;
mod clean;
mod clone;
mod commit;
mod config;
mod describe;
mod diff;
mod diff_tree;
mod fetch;
mod format_patch;
mod fsck;
mod grep;
mod init;
mod listing;
mod log;
mod ls_files;
mod ls_remote;
mod ls_tree;
mod merge;
mod merge_base;
mod messages;
mod mv;
mod notes;
mod objects;
mod pack_refs;
mod pick;
mod pull;
mod push;
mod read_tree;
mod rebase;
mod reflog;
mod refs;
mod remote;
mod reset;
mod restore;
mod rev_list;
mod rev_parse;
mod rm;
mod shortlog;
mod show;
mod stash;
mod status;
mod switch;
mod tag;
mod update_index;
mod update_ref;
mod var;
mod worktree;

use hermitsh_kernel::{BoxFuture, Spec};

use crate::fail::Result;
use crate::options::Line;
use crate::repo::Git;

/// What every subcommand's file uses.
mod prelude {
    pub use bstr::ByteSlice;
    pub use hermitsh_kernel::Spec;

    pub use crate::fail::Result;
    pub use crate::options::{Line, flag, spec};
    pub use crate::repo::Git;
}

pub enum Needs {
    Nothing,
    Repository,
    WorkTree,
}

pub struct Subcommand {
    pub spec: &'static Spec,
    pub needs: Needs,
    pub run: for<'a> fn(&'a mut Git, Line) -> BoxFuture<'a, Result>,
}

impl Subcommand {
    pub fn name(&self) -> &'static str {
        &self.spec.name["git ".len()..]
    }
}

/// Parses the words of a command whose first word chooses among `verbs`. Gives nothing if they asked for help.
async fn parse_verb(
    g: &mut Git,
    whole: &Spec,
    mut words: Vec<Vec<u8>>,
    verbs: &'static [Spec],
) -> Result<Option<(&'static str, Line)>> {
    let (start, usage) = (whole.name.len() + 1, cat!("usage: ", whole.name, " ", whole.operands));
    let typed = (!words.is_empty()).then(|| words.remove(0));
    let typed = typed.ok_or_else(|| exit!(129, "error: need a subcommand\n", usage))?;
    let spec = verbs.iter().find(|spec| spec.name.as_bytes()[start..] == typed);
    let spec = spec.ok_or_else(|| exit!(129, "error: unknown subcommand: `", typed, "'\n", usage))?;
    Ok(Line::parse(&mut g.p, spec, words).await?.map(|line| (&spec.name[start..], line)))
}

macro_rules! command {
    ($needs:ident, $module:ident) => {
        command!($needs, $module::SPEC, $module::run)
    };
    ($needs:ident, $spec:path, $run:path) => {
        Subcommand { spec: &$spec, needs: Needs::$needs, run: |git, line| Box::pin($run(git, line)) }
    };
}

pub const ALL: &[Subcommand] = &[
    command!(WorkTree, add),
    command!(WorkTree, am),
    command!(Nothing, apply),
    command!(Repository, blame::ANNOTATE, blame::run),
    command!(Nothing, archive),
    command!(Repository, bisect),
    command!(Repository, blame),
    command!(Repository, branch),
    command!(Repository, cat_file),
    command!(Repository, check_attr),
    command!(WorkTree, check_ignore),
    command!(Nothing, refs::CHECK_FORMAT, refs::check_format),
    command!(WorkTree, checkout),
    command!(WorkTree, checkout_index),
    command!(Repository, cherry),
    command!(WorkTree, pick::PICK, pick::run),
    command!(WorkTree, clean),
    command!(Nothing, clone),
    command!(WorkTree, commit),
    command!(Repository, objects::COMMIT_TREE, objects::commit_tree),
    command!(Nothing, config),
    command!(Repository, describe),
    command!(Nothing, diff),
    command!(WorkTree, diff::FILES, diff::diff_files),
    command!(Repository, diff::INDEX, diff::diff_index),
    command!(Repository, diff_tree),
    command!(Repository, fetch),
    command!(Repository, fsck),
    command!(Repository, refs::FOR_EACH, refs::for_each),
    command!(Repository, format_patch),
    command!(Nothing, grep),
    command!(Nothing, objects::HASH, objects::hash),
    command!(Nothing, init),
    command!(Nothing, messages::TRAILERS, messages::trailers),
    command!(Repository, log),
    command!(Repository, ls_files),
    command!(Nothing, ls_remote),
    command!(Repository, ls_tree),
    command!(WorkTree, merge),
    command!(Repository, merge_base),
    command!(Nothing, merge::file::SPEC, merge::file::run),
    command!(Repository, merge::tree::SPEC, merge::tree::run),
    command!(WorkTree, mv),
    command!(Repository, read_tree),
    command!(WorkTree, rebase),
    command!(Repository, pack_refs),
    command!(WorkTree, pull),
    command!(Repository, push),
    command!(Repository, objects::MKTREE, objects::mktree),
    command!(Repository, describe::NAME_REV, describe::name_rev),
    command!(Repository, notes),
    command!(Repository, reflog),
    command!(Repository, remote),
    command!(Repository, reset),
    command!(WorkTree, restore),
    command!(Repository, rev_list),
    command!(Nothing, rev_parse),
    command!(WorkTree, pick::REVERT, pick::run),
    command!(WorkTree, rm),
    command!(Nothing, shortlog),
    command!(Repository, show),
    command!(Repository, refs::SHOW, refs::show),
    command!(WorkTree, add::STAGE, add::run),
    command!(WorkTree, stash),
    command!(WorkTree, status),
    command!(Nothing, messages::STRIPSPACE, messages::stripspace),
    command!(WorkTree, switch),
    command!(Repository, refs::SYMBOLIC, refs::symbolic),
    command!(Repository, tag),
    command!(Repository, update_index),
    command!(Repository, update_ref),
    command!(Nothing, var),
    command!(Repository, worktree),
    command!(Repository, objects::WRITE_TREE, objects::write_tree),
];

pub const NOTES: &str = "\
Reading: annotate, archive, blame, cherry, describe, diff, format-patch, fsck, grep, log, reflog, shortlog, show, status.
Changing: add, am, apply, bisect, branch, checkout, cherry-pick, clean, commit, config, init, merge, mv, notes, rebase,
reset, restore, revert, rm, stage, stash, switch, tag, worktree.
Other repositories: clone, fetch, ls-remote, pull, push, remote.
For scripts: cat-file, check-attr, check-ignore, check-ref-format, checkout-index, commit-tree, diff-files, diff-index,
diff-tree, for-each-ref, hash-object, interpret-trailers, ls-files, ls-tree, merge-base, merge-file, merge-tree, mktree,
name-rev, pack-refs, read-tree, rev-list, rev-parse, show-ref, stripspace, symbolic-ref, update-index, update-ref, var,
write-tree.
`git COMMAND --help` lists a command's options. GIT_EDITOR and GIT_SEQUENCE_EDITOR may be any command. No hook or filter
runs, and push reaches only local paths.";

/// Git's other commands, and what to do in their place.
pub const REFUSED: &[(&str, &str)] = &[
    ("submodule lfs send-email request-pull", "run it on the host"),
    ("gc repack prune maintenance count-objects", "the repository works without it"),
    (
        "bundle difftool fast-export fast-import filter-branch mergetool range-diff replace rerere show-branch \
         sparse-checkout verify-commit verify-tag whatchanged",
        "`git --help` lists the commands",
    ),
];

#[test]
fn the_help_lists_each_command_and_none_is_refused() {
    let listed = Vec::from_iter(NOTES.split([' ', ',', '.', '\n']));
    let refused = Vec::from_iter(REFUSED.iter().flat_map(|(names, _)| names.split(' ')));
    for name in ALL.iter().map(Subcommand::name) {
        assert!(listed.contains(&name) && !refused.contains(&name), "{name}");
    }
}
