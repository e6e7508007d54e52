//! `git rev-parse`, whose words are answered in order.

use hermitsh_kernel::{Parsing, path};

use super::prelude::*;
use crate::bytes::{number, relative};
use crate::fail::{Fail, refuse};
use crate::history::select::{Named, Revision};
use crate::options::{optional, value};
use crate::programs::single_quoted;
use crate::store::tree::SUBMODULE;

pub const SPEC: Spec = spec(
    "git rev-parse",
    "turn names into ids, and describe the repository",
    "<argument>...",
    &[
        flag("", "verify", "want exactly one name"),
        flag("q", "quiet", "with that, fail in silence"),
        optional("", "short", "the same, and shorten its id"),
        value("", "default", "use this name if none is given"),
        flag("", "abbrev-ref", "show the short names of references"),
        flag("", "symbolic-full-name", "show their full names"),
        flag("", "symbolic", "show names as they are given"),
        flag("", "all", "list every reference; also --branches, --tags, --remotes, --glob and --exclude"),
        flag("", "revs-only", "show only revisions; also --no-revs, --flags and --no-flags"),
        flag("", "sq", "quote the output for the shell; --sq-quote does only that"),
        flag("", "show-toplevel", "the work tree; also --show-prefix and --show-cdup"),
        flag("", "git-dir", "the repository; also --absolute-git-dir, --git-common-dir and --git-path NAME"),
        value("", "path-format", "show the paths that follow as absolute or relative"),
        flag(
            "",
            "is-inside-work-tree",
            "also --is-inside-git-dir, --is-bare-repository and --is-shallow-repository",
        ),
    ],
)
.parsing(Parsing::Raw);

const LOCAL_VARIABLES: &str = "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_CONFIG GIT_CONFIG_PARAMETERS GIT_CONFIG_COUNT \
    GIT_OBJECT_DIRECTORY GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_GRAFT_FILE GIT_INDEX_FILE \
    GIT_NO_REPLACE_OBJECTS GIT_REPLACE_REF_BASE GIT_PREFIX GIT_SHALLOW_FILE GIT_COMMON_DIR";

/// How the options that `git rev-list` takes begin. They count as revisions when words are sorted.
const WALK_OPTIONS: &str = "--dense --first-parent --header --max-age= --max-count= --max-parents= --min-age= \
    --min-parents= --no-merges --no-m --objects --parents --pretty --sparse --topo-order --date-order --unpacked";

/// The kinds of words that are shown.
const REVISIONS: u8 = 1;
const OTHERS: u8 = 2;
const FLAGS: u8 = 4;
const OPERANDS: u8 = 8;

#[derive(Default)]
struct Output<'a> {
    text: Vec<u8>,
    hidden_kinds: u8,
    is_quoted: bool,
    digits: Option<Option<usize>>,
    /// The option that asks for names in place of ids.
    names: Option<&'a [u8]>,
    /// Whether paths are to be absolute, if an option says.
    is_absolute: Option<bool>,
    default: Option<&'a [u8]>,
}

impl Output<'_> {
    fn add(&mut self, kinds: u8, word: &[u8]) {
        match self.is_quoted {
            _ if self.hidden_kinds & kinds != 0 => {}
            true => put!(self.text, single_quoted(word), " "),
            false => put!(self.text, word, "\n"),
        }
    }

    async fn add_revision(&mut self, g: &mut Git, Revision { name, id, is_hidden }: &Revision) -> Result<()> {
        self.default = None;
        let text = match self.names {
            None => g.abbreviate(*id, self.digits.unwrap_or(Some(40))).await?.into(),
            Some(b"--symbolic") => name.clone(),
            Some(option) => {
                let Some(full) = g.full_ref_name(name).await? else { return Ok(()) };
                let full = g.resolve_ref(&full).await?.name;
                if option == b"--abbrev-ref" { g.shorten_ref(&full).await? } else { full }
            }
        };
        g.charge(text.len())?;
        self.text.extend((*is_hidden && self.hidden_kinds & REVISIONS == 0).then_some(b'^'));
        self.add(REVISIONS, &text);
        Ok(())
    }

    /// An absolute path as `--path-format` asks for it, or else as it is `usual`ly shown.
    fn path(&self, g: &Git, whole: &[u8], usual: Option<Vec<u8>>) -> Vec<u8> {
        match self.is_absolute {
            None => usual.unwrap_or(whole.to_vec()),
            Some(true) => whole.to_vec(),
            Some(false) if path::strip(&g.cwd, whole).is_some() => {
                relative(&path::join(whole, b""), &path::join(&g.cwd, b""))
            }
            Some(false) => relative(whole, &path::join(&g.cwd, b"")),
        }
    }

    /// A file of the git directory, which is usually relative if that is `.git` or the working directory.
    fn git_path(&self, g: &Git, file: &[u8]) -> Vec<u8> {
        let shown = g.shown_path(&cat!(file, "/"));
        let usual = match path::strip(file, &g.cwd).filter(|_| g.cwd == g.dir) {
            Some(inner) => Some(if inner.is_empty() { cat!(".") } else { inner.to_vec() }),
            None if g.dir != g.common || shown.starts_with(b"/") => None,
            None => Some(relative(&shown[..shown.len() - 1], &g.prefix)),
        };
        self.path(g, file, usual)
    }

    /// What an option says of the repository, if it is one of those.
    async fn fact(&self, g: &mut Git, option: &[u8], value: &[u8]) -> Result<Option<Vec<u8>>> {
        let is_inside = g.top.as_ref().is_some_and(|top| path::strip(&g.cwd, top).is_some());
        let text = match option {
            b"--show-toplevel" => {
                g.need_work_tree().map(|()| self.path(g, g.top.as_deref().unwrap_or_default(), None))?
            }
            b"--show-prefix" => g.prefix.clone(),
            b"--show-cdup" if is_inside => "../".repeat(path::components(&g.prefix).count()).into(),
            b"--show-cdup" => return Ok(Some(g.top.as_ref().map_or(Vec::new(), |top| cat!(top, "\n")))),
            b"--git-dir" if let Some(named) = g.env("GIT_DIR") => self.path(g, &g.dir, Some(named.to_vec())),
            b"--git-dir" if g.prefix.is_empty() => self.git_path(g, &g.dir),
            b"--git-dir" => self.path(g, &g.dir, None),
            b"--absolute-git-dir" => g.dir.clone(),
            b"--git-common-dir" => self.git_path(g, &g.common),
            b"--is-inside-work-tree" => is_inside.to_string().into(),
            b"--is-inside-git-dir" => path::strip(&g.cwd, &g.dir).is_some().to_string().into(),
            b"--is-bare-repository" => {
                (g.top.is_none() && g.config.flag("core.bare") != Some(false)).to_string().into()
            }
            b"--is-shallow-repository" => g.exists(&g.path("shallow")).await.to_string().into(),
            b"--show-object-format" if matches!(value, b"" | b"storage" | b"input" | b"output") => {
                cat!("sha1")
            }
            b"--show-object-format" => die!("unknown mode for --show-object-format: ", value),
            b"--show-ref-format" => cat!("files"),
            b"--show-superproject-working-tree" => match Box::pin(superproject(g)).await? {
                Some(top) => self.path(g, &top, None),
                None => return Ok(Some(Vec::new())),
            },
            // There is never a split index.
            b"--shared-index-path" => return Ok(Some(Vec::new())),
            b"--disambiguate" => {
                return Ok(Some(
                    g.objects_named(value).await?.iter().flat_map(|id| cat!(id, "\n")).collect(),
                ));
            }
            _ => return Ok(None),
        };
        Ok(Some(cat!(text, "\n")))
    }
}

/// The work tree of the repository that has this one as a submodule.
async fn superproject(g: &mut Git) -> Result<Option<Vec<u8>>> {
    let Some(top) = g.top.clone() else { return Ok(None) };
    let mut outer = match g.open_other(path::dirname(&top), false).await {
        Err(Fail::Said(..)) => return Ok(None),
        outer => outer?,
    };
    let inner = cat!(outer.prefix, path::basename(&top));
    Ok((outer.index().await?.item(&inner).mode == SUBMODULE).then_some(outer.top).flatten())
}

/// Answers the words that need no repository, if the line starts with one.
async fn without_repository(g: &mut Git, words: &[Vec<u8>]) -> Result<Option<Vec<u8>>> {
    let Some((first, rest)) = words.split_first() else { return Ok(None) };
    Ok(Some(match (&first[..], rest) {
        (b"--sq-quote", _) => rest.iter().flat_map(|word| cat!(" ", single_quoted(word))).collect(),
        (b"--local-env-vars", []) => LOCAL_VARIABLES.replace(' ', "\n").into(),
        (b"--resolve-git-dir", [typed]) => {
            let dir = g.typed_path(typed);
            let linked =
                g.repository_in(path::dirname(&dir)).await?.filter(|_| path::basename(&dir) == b".git");
            match g.common_of(&dir).await? {
                Some(_) => typed.clone(),
                None => linked.ok_or_else(|| fatal!("not a gitdir '", typed, "'"))?.0,
            }
        }
        _ => return Ok(None),
    }))
}

async fn answer<'a>(g: &mut Git, all: &'a [Vec<u8>], out: &mut Output<'a>) -> Result {
    let (mut words, mut named) = (all.iter(), Named::default());
    let (mut verifies, mut has_options, mut in_paths, mut is_past_dashes) = (false, true, false, false);
    let not_single =
        |g: &Git| if g.history.is_quiet { Ok(1) } else { Err(fatal!("Needed a single revision")) };
    while let Some(word) = words.next() {
        let (option, value) = word.split_once_str("=").map_or((&word[..], None), |it| (it.0, Some(it.1)));
        let mut argument = || words.next().ok_or_else(|| fatal!(word, " requires an argument"));
        let known = named.revisions.len();
        match option {
            _ if in_paths => {
                out.add(OTHERS | OPERANDS, word);
                if !is_past_dashes && !verifies && word != b"--" {
                    g.check_is_path(word, false).await?;
                }
            }
            b"--" => {
                (in_paths, is_past_dashes) = (true, true);
                out.add(if out.hidden_kinds & FLAGS == 0 { OTHERS } else { OTHERS | REVISIONS }, word);
            }
            _ if !has_options || !word.starts_with(b"-") => {
                let not = named.is_negated;
                match g.add_revision(&mut named, word, not).await {
                    Ok(true)
                        if word.contains_str("..") || word.ends_with(b"^!") || word.contains_str("^-") =>
                    {
                        named.revisions[known..].reverse()
                    }
                    Ok(true) => {}
                    Err(failure) if !g.history.is_quiet || matches!(failure, Fail::Kernel(_)) => {
                        return Err(failure);
                    }
                    _ if verifies => return not_single(g),
                    _ if all.iter().any(|word| word == b"--") => die!("bad revision '", word, "'"),
                    _ => {
                        in_paths = true;
                        out.add(OTHERS | OPERANDS, word);
                        if out.hidden_kinds & (OTHERS | OPERANDS) == 0 {
                            g.check_is_path(word, true).await?;
                        }
                    }
                }
            }
            b"--end-of-options" => {
                has_options = false;
                out.add(OTHERS, word);
            }
            b"--verify" | b"--short" => {
                (verifies, out.hidden_kinds) = (true, out.hidden_kinds | OTHERS | FLAGS);
                out.digits = if option == b"--short" { Some(value.and_then(number)) } else { out.digits };
            }
            b"-q" | b"--quiet" => g.history.is_quiet = true,
            b"--revs-only" => out.hidden_kinds |= OTHERS,
            b"--no-revs" => out.hidden_kinds |= REVISIONS,
            b"--flags" => out.hidden_kinds |= OPERANDS,
            b"--no-flags" => out.hidden_kinds |= FLAGS,
            b"--sq" => out.is_quoted = true,
            b"--default" => out.default = Some(argument()?),
            b"--abbrev-ref" => out.names = Some(option),
            b"--symbolic" | b"--symbolic-full-name" => {
                out.names = out.names.filter(|&it| it == b"--abbrev-ref").or(Some(option))
            }
            b"--path-format" => match value.ok_or_else(|| fatal!("--path-format requires an argument"))? {
                kind @ (b"absolute" | b"relative") => out.is_absolute = Some(kind == b"absolute"),
                other => die!("unknown argument to --path-format: ", other),
            },
            b"--git-path" => {
                let name = argument()?;
                let file = g.env("GIT_INDEX_FILE").filter(|_| name == b"index").map(<[u8]>::to_vec);
                let shown = file.unwrap_or_else(|| out.git_path(g, &g.path(name)));
                put!(out.text, shown, "\n");
            }
            b"--since" | b"--after" | b"--until" | b"--before" if let Some(date) = value => {
                let key = if matches!(option, b"--since" | b"--after") { "--max-age=" } else { "--min-age=" };
                out.add(REVISIONS | FLAGS, &cat!(key, g.parse_moment(date)?));
            }
            b"--not" | b"--all" | b"--branches" | b"--tags" | b"--remotes" | b"--glob" | b"--exclude"
            | b"--bisect" => {
                Box::pin(g.take_revision_option(&mut named, &option[2..].to_str_lossy(), value)).await?;
                let is_head = |it: &mut Revision| option == b"--all" && !it.name.starts_with(b"refs/");
                named.revisions.extract_if(known.., is_head).for_each(drop);
            }
            b"--parseopt"
            | b"--prefix"
            | b"--exclude-hidden"
            | b"--output-object-format"
            | b"--resolve-git-dir"
            | b"--local-env-vars" => return Err(refuse(format_args!("option '{}'", word.as_bstr()))),
            _ => match Box::pin(out.fact(g, option, value.unwrap_or_default())).await? {
                Some(text) => put!(out.text, text),
                None if verifies => return not_single(g),
                None => {
                    let is_count = word.get(1).is_some_and(u8::is_ascii_digit);
                    let walks = is_count || WALK_OPTIONS.split(' ').any(|start| word.starts_with_str(start));
                    out.add(FLAGS | if walks { REVISIONS } else { OTHERS }, word);
                }
            },
        }
        // With --verify, a single name waits to the end, and a range is shown at once.
        if !verifies || named.revisions.len() > known + 1 {
            for revision in named.revisions.split_off(known) {
                out.add_revision(g, &revision).await?;
            }
        }
    }
    if let Some(name) = out.default.filter(|_| named.revisions.is_empty()) {
        g.add_revision(&mut named, name, false).await?;
    }
    match &named.revisions[..] {
        [only] => out.add_revision(g, only).await.map(|()| 0),
        _ if verifies => not_single(g),
        _ => Ok(0),
    }
}

pub async fn run(g: &mut Git, line: Line) -> Result {
    if let Some(text) = Box::pin(without_repository(g, &line.operands)).await? {
        say!(g, text, "\n");
        return Ok(0);
    }
    g.need_repository()?;
    let mut out = Output::default();
    let outcome = answer(g, &line.operands, &mut out).await;
    g.p.write(&out.text).await?;
    outcome
}
