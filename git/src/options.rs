//! The option tables of subcommands, which the kernel parses.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Notice, NoticeKind, Opt, Process, Spec, Status, nearest};

use crate::bytes::number;
use crate::fail::{Fail, Result, refuse_with};

pub const fn flag(short: &'static str, long: &'static str, help: &'static str) -> Opt {
    Opt::flag(short, long, help)
}

pub const fn value(short: &'static str, long: &'static str, help: &'static str) -> Opt {
    Opt::value(short, long, "VALUE", help)
}

pub const fn optional(short: &'static str, long: &'static str, help: &'static str) -> Opt {
    Opt::optional(short, long, "VALUE", help)
}

pub const QUIET: Opt = flag("q", "quiet", "say less");
pub const NUL: Opt = flag("z", "", "end each record with NUL, and quote no path");
/// The option of a command that has no colours, and so refuses `always`.
pub const COLOR: Opt = optional("", "color", "never or auto, since nothing is a terminal");
/// The option of a command that has colours. [`crate::repo::Git::wants_color`] reads it.
pub const COLORED: Opt =
    optional("", "color", "always, never or auto, which is never since nothing is a terminal");
pub const NO_COLOR: Opt = flag("", "no-color", "use no colour");

pub const fn spec(
    name: &'static str,
    about: &'static str,
    operands: &'static str,
    all: &'static [Opt],
) -> Spec {
    Spec::new(name, about).operands(operands).options(all).statuses(129, 128).advice("")
}

pub const fn joined<const N: usize>(tables: &[&[Opt]]) -> [Opt; N] {
    let (mut all, mut filled, mut table) = ([QUIET; N], 0, 0);
    while table < tables.len() {
        all.split_at_mut(filled).1.split_at_mut(tables[table].len()).0.copy_from_slice(tables[table]);
        filled += tables[table].len();
        table += 1;
    }
    all
}

/// One table made of several.
macro_rules! tables {
    ($($table:expr),+) => { &$crate::options::joined::<{ 0 $(+ $table.len())+ }>(&[$($table),+]) };
}

/// A subcommand's arguments. The operands stop at `--`.
pub struct Line {
    args: Args,
    /// What follows `--`, if that was given.
    pub paths: Option<Vec<Vec<u8>>>,
    /// The words as they were given.
    pub typed: Vec<Vec<u8>>,
    /// The options that were taken back with a `--no-NAME` that the table does not list.
    negated: Vec<&'static str>,
}

impl std::ops::Deref for Line {
    type Target = Args;

    fn deref(&self) -> &Args {
        &self.args
    }
}

/// Whether `word` is an option whose value is the next word.
fn takes_next(spec: &Spec, word: &[u8]) -> bool {
    let mut valued =
        spec.options.iter().filter(|option| matches!(option.takes, hermitsh_kernel::Takes::Value(_)));
    match word {
        [b'-', b'-', long @ ..] => valued.any(|option| option.long.as_bytes() == long),
        [b'-', letters @ ..] => {
            let is_valued = |letter| valued.clone().any(|option| option.short.as_bytes().contains(letter));
            letters.iter().position(is_valued).is_some_and(|at| at + 1 == letters.len())
        }
        _ => false,
    }
}

/// The option that `word` takes back, as `--no-quiet` does `--quiet`, and `--verify` does `--no-verify`.
fn negation(spec: &Spec, word: &[u8]) -> Option<&'static str> {
    let name = word.strip_prefix(b"--").filter(|_| spec.parsing == hermitsh_kernel::Parsing::Gnu)?;
    let find = |name: &[u8]| {
        let is_it = |long: &&str| long.as_bytes() == name;
        spec.options.iter().find(|option| is_it(&option.long) || option.aliases.iter().any(is_it))
    };
    let opposite = name.strip_prefix(b"no-").map_or(cat!("no-", name), <[u8]>::to_vec);
    find(&opposite).filter(|_| !opposite.is_empty() && find(name).is_none()).map(Opt::key)
}

fn usage(spec: &Spec) -> Vec<u8> {
    cat!("usage: ", spec.name, " [<options>] ", spec.operands).trim_ascii_end().to_vec()
}

/// A complaint of the kernel's parser as git would put it. An unknown option may be one of git's, so it leaves a notice.
pub fn in_gits_words(p: &Process, spec: &Spec, error: Error) -> Fail {
    let Some((before, (name, after))) =
        error.message().split_once_str("'").and_then(|(a, b)| Some((a, b.rsplit_once_str("'")?)))
    else {
        return error.with_status(129).into();
    };
    let (kind, name) = name.strip_prefix(b"--").map_or(("switch `", name), |long| ("option `", long));
    match (before, after) {
        (b"unrecognized option " | b"invalid option -- ", _) => {
            let offered = spec.options.iter().filter(|option| !option.refused).map(|option| option.long);
            let near = nearest(&name.to_str_lossy(), offered).filter(|_| name.len() > 1);
            let near = near.map_or(String::new(), |near| format!("the nearest is --{near}; "));
            let notice = Notice::new(NoticeKind::Unsupported, format!("git: {}", error.message().as_bstr()));
            p.notice(notice.with_hint(format!("{near}`{} --help` lists the options", spec.name)));
            exit!(129, "error: unknown ", kind, name, "'\n", usage(spec))
        }
        (b"option requires an argument -- ", _) | (_, b" requires an argument") => {
            exit!(129, "error: ", kind, name, "' requires a value")
        }
        (_, b" doesn't allow an argument") => exit!(129, "error: ", kind, name, "' takes no value"),
        _ => error.with_status(129).into(),
    }
}

impl Line {
    /// Gives nothing if the words asked for help, which has then been printed.
    pub async fn parse(
        p: &mut Process,
        spec: &'static Spec,
        mut words: Vec<Vec<u8>>,
    ) -> Result<Option<Self>> {
        let has = |key: &str| spec.options.iter().any(|option| option.long == key || option.short == key);
        let (mut at, mut paths, mut negations, mut typed) = (0, None, Vec::new(), words.clone());
        while let Some(word) = words.get_mut(at).filter(|_| spec.parsing != hermitsh_kernel::Parsing::Raw) {
            match &word[..] {
                b"--" => {
                    paths = Some(words.split_off(at + 1));
                    words.pop();
                }
                // The kernel's parser takes all that follows `--` for operands.
                b"--end-of-options" => {
                    *word = cat!("--");
                    let dashes = words.iter().skip(at + 1).position(|word| word == b"--");
                    paths = dashes.map(|skipped| words.drain(at + 1 + skipped..).skip(1).collect());
                    break;
                }
                b"-h" if !has("h") => {
                    p.write(spec.help().as_bytes()).await?;
                    return Err(Fail::Said(Vec::new(), 129));
                }
                [b'-', digits @ ..] if number::<u64>(digits).is_some() && !has("1") && !has("3") => {
                    let name = if has("after-context") { "--context=" } else { "--max-count=" };
                    *word = cat!(name, digits);
                }
                _ if let Some(key) = negation(spec, word) => negations.push((at, key)),
                _ => at += usize::from(takes_next(spec, word)),
            }
            at += 1;
        }
        // The words between negations are parsed by themselves, so that each negation undoes only what came before.
        let mut runs = Vec::new();
        for (at, key) in negations.into_iter().rev() {
            runs.push((Some(key), words.split_off(at + 1)));
            words.pop();
        }
        let mut line: Option<Self> = None;
        for (negated, words) in [(None, words)].into_iter().chain(runs.into_iter().rev()) {
            let mut parsed = None;
            let keep = spec.dispatch(p, words, |_, args| {
                parsed = Some(args);
                Box::pin(std::future::ready(Ok(Status::SUCCESS)))
            });
            keep.await.map_err(|error| in_gits_words(p, spec, error))?;
            let Some(mut args) = parsed else { return Ok(None) };
            let Some((line, key)) = line.as_mut().zip(negated) else {
                line = Some(Self {
                    args,
                    paths: paths.take(),
                    typed: std::mem::take(&mut typed),
                    negated: Vec::new(),
                });
                continue;
            };
            p.work(line.options.len()).await;
            line.negated.push(key);
            line.args.options.retain(|given| given.key != key);
            args.options.iter_mut().for_each(|given| given.position += line.operands.len());
            line.args.options.extend(args.options);
            line.args.operands.extend(args.operands);
        }
        let color = line
            .iter()
            .flat_map(|line| &line.options)
            .rfind(|given| matches!(given.key, "color" | "no-color"));
        let has_none = spec.options.iter().any(|option| option.help == COLOR.help);
        if has_none
            && color.is_some_and(|given| given.key == "color" && !matches!(given.bytes(), b"never" | b"auto"))
        {
            return Err(refuse_with("coloured output", "leave out --color"));
        }
        Ok(line)
    }

    /// Whether `--no-NAME` was given, whatever came after it.
    pub fn was_negated(&self, name: &str) -> bool {
        self.negated.contains(&name)
    }

    /// Drops the options that `test` picks.
    pub fn forget(&mut self, test: fn(&hermitsh_kernel::Given) -> bool) {
        self.args.options.retain(|given| !test(given));
    }

    /// The operands on both sides of `--`.
    pub fn words(&self) -> Vec<Vec<u8>> {
        self.operands.iter().chain(self.paths.iter().flatten()).cloned().collect()
    }

    /// The last of `--NAME` and `--no-NAME`. The table need list only one of them.
    pub fn switch(&self, name: &str) -> Option<bool> {
        let last =
            self.options.iter().rfind(|given| given.key.strip_prefix("no-").unwrap_or(given.key) == name);
        let undone = self.negated.iter().rfind(|key| key.strip_prefix("no-").unwrap_or(key) == name);
        last.map(|given| given.key == name).or(undone.map(|&key| key != name))
    }

    pub fn integer<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text| {
            number(text).ok_or_else(|| exit!(129, "error: option `", name, "' expects a numerical value"))
        };
        self.value(name).map(parse).transpose()
    }

    /// The failure of a command line that makes no sense.
    pub fn usage(&self) -> Fail {
        exit!(129, usage(self.spec()))
    }
}
