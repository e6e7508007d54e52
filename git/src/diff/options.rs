//! How changes are to be found and shown, as the settings and the command line ask.

use bstr::ByteSlice;
use hermitsh_engines::diff::{Algorithm, Method, Spacing};
use hermitsh_engines::regex::{Regex, Syntax};

use super::dirstat::Dirstat;
pub use super::flags::OPTIONS;
use super::moved::Moved;
use super::rename::{Renames, SAME};
use super::sheet::Palette;
use super::words::Markers;
use crate::bytes::number;
use crate::fail::{Fail, Result};
use crate::options::Line;
use crate::pattern::{by_line, compile};
use crate::repo::Git;

pub const PATCH: u16 = 1;
pub const STAT: u16 = 2;
pub const NUMSTAT: u16 = 4;
pub const SHORTSTAT: u16 = 8;
pub const SUMMARY: u16 = 16;
pub const RAW: u16 = 32;
pub const NAMES: u16 = 64;
pub const STATUSES: u16 = 128;
pub const CHECK: u16 = 256;
/// Asked for, as opposed to there being no format yet.
pub const SILENT: u16 = 512;
pub const DIRSTAT: u16 = 1024;

/// The settings that stand for an option. The plumbing commands follow only those before `diff.context`.
const SETTINGS: &[(&str, &str)] = &[
    ("diff.renamelimit", "l"),
    ("diff.dirstat", "dirstat"),
    ("diff.wserrorhighlight", "ws-error-highlight"),
    ("diff.context", "unified"),
    ("diff.interhunkcontext", "inter-hunk-context"),
    ("diff.statnamewidth", "stat-name-width"),
    ("diff.statgraphwidth", "stat-graph-width"),
    ("diff.algorithm", "diff-algorithm"),
    ("diff.colormoved", "color-moved"),
    ("diff.colormovedws", "color-moved-ws"),
    ("diff.submodule", "submodule"),
];

pub enum Pickaxe {
    Count(Regex),
    Lines(Regex),
    /// The names of objects.
    Objects(Vec<Vec<u8>>),
}

/// What a comparison of trees lists.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Depth {
    #[default]
    Files,
    FilesAndTrees,
    /// Only the entries of the top tree.
    Top,
}

pub struct Options {
    pub formats: u16,
    pub method: Method,
    /// Whether the command line chose the algorithm, so that no driver may.
    pub has_own_algorithm: bool,
    pub anchors: Vec<Vec<u8>>,
    pub context: usize,
    pub between: usize,
    pub whole_functions: bool,
    pub ignores_blank_lines: bool,
    pub ignored_lines: Vec<Regex>,
    pub ignores_submodules: Option<Vec<u8>>,
    /// Whether a longer form than a submodule's two commits was asked for.
    pub describes_submodules: bool,
    pub renames: Option<Renames>,
    pub rename_limit: Option<usize>,
    pub renames_empty: bool,
    /// Whether a file that has not changed may be the source of a copy.
    pub copies_harder: bool,
    /// How much of a file must change for it to be paired afresh, and how much for it to be shown as rewritten.
    pub breaks: Option<[u64; 2]>,
    /// The statuses to keep. With `*`, all are kept if any is.
    pub filter: Option<Vec<u8>>,
    pub pickaxe: Option<Pickaxe>,
    pub pickaxe_all: bool,
    pub order_file: Option<Vec<u8>>,
    /// The file to start at, and whether those before it come last.
    pub start: Option<(Vec<u8>, bool)>,
    pub depth: Depth,
    pub words: Option<&'static Markers>,
    pub word_pattern: Option<Vec<u8>>,
    /// For the whole line, the names, the count of files and the bars. Zero is no limit.
    pub stat_limits: [usize; 4],
    pub dirstat: Dirstat,
    pub compact: bool,
    /// Whether a combined diff names the file in each parent.
    pub all_paths: bool,
    pub reversed: bool,
    pub text: bool,
    pub binary: bool,
    pub full_index: bool,
    pub hides_deleted: bool,
    pub abbrev: Option<usize>,
    /// Whether the raw format has whole ids, whatever a patch has.
    pub lists_whole_ids: bool,
    pub relative: Vec<u8>,
    pub prefixes: [Vec<u8>; 2],
    /// Whether each prefix is still to be chosen by what is compared.
    pub mnemonic: [bool; 2],
    /// What starts kept, removed and added lines.
    pub signs: [u8; 3],
    /// Whether white space errors are coloured in each of those.
    pub highlights: [bool; 3],
    pub is_colored: bool,
    pub palette: Palette,
    pub moved: Moved,
    pub runs_external: bool,
    pub converts: bool,
    pub nul: bool,
    pub exit_code: bool,
    /// What goes between the counts and the patch: the start of a mail's attachment.
    pub patch_lead: Vec<u8>,
    pub line_prefix: Vec<u8>,
    /// What starts each line: that prefix, and the graph of a log.
    pub margin: Vec<u8>,
}

pub fn algorithm(name: &[u8]) -> Result<Algorithm> {
    match &name.to_ascii_lowercase()[..] {
        b"myers" | b"default" => Ok(Algorithm::Myers),
        b"minimal" => Ok(Algorithm::MyersMinimal),
        b"histogram" => Ok(Algorithm::Histogram),
        b"patience" => Ok(Algorithm::Patience),
        _ => Err(exit!(
            129,
            r#"error: option diff-algorithm accepts "myers", "minimal", "patience" and "histogram""#
        )),
    }
}

/// `50%`, `0.5` and `5` are all a half.
pub fn similarity(text: &[u8]) -> Result<u64> {
    let share = match text.strip_suffix(b"%") {
        _ if text.is_empty() => Some(0.5),
        Some(percent) => number::<f64>(percent).map(|percent| percent / 100.0),
        None if text.contains(&b'.') => number(text),
        None => number(&cat!("0.", text)),
    };
    let share = share.ok_or_else(|| exit!(129, "error: invalid argument to find-renames"))?;
    Ok(if share > 0.0 { (share.min(1.0) * SAME as f64).round() as u64 } else { SAME / 2 })
}

fn filter(letters: &[u8]) -> Result<Vec<u8>> {
    const ALL: &[u8] = b"ACDMRTUXB*";
    if let Some(&unknown) = letters.iter().find(|letter| !ALL.contains(&letter.to_ascii_uppercase())) {
        return Err(exit!(
            129,
            "error: unknown change class '",
            char::from(unknown),
            "' in --diff-filter=",
            letters
        ));
    }
    let is_listed = letters.iter().any(|letter| !letter.is_ascii_lowercase());
    let is_kept = |letter: &u8| *letter == b'*' || !letters.contains(&letter.to_ascii_lowercase());
    Ok(if is_listed { letters } else { &ALL[..ALL.len() - 1] }.iter().copied().filter(is_kept).collect())
}

impl Options {
    /// As they are without any setting.
    pub fn bare(formats: u16) -> Self {
        Self {
            formats,
            method: Method::USUAL,
            has_own_algorithm: false,
            anchors: Vec::new(),
            context: 3,
            between: 0,
            whole_functions: false,
            ignores_blank_lines: false,
            ignored_lines: Vec::new(),
            ignores_submodules: None,
            describes_submodules: false,
            renames: None,
            rename_limit: None,
            renames_empty: true,
            copies_harder: false,
            breaks: None,
            filter: None,
            pickaxe: None,
            pickaxe_all: false,
            order_file: None,
            start: None,
            depth: Depth::Files,
            words: None,
            word_pattern: None,
            stat_limits: [0; 4],
            dirstat: Dirstat::USUAL,
            compact: false,
            all_paths: false,
            reversed: false,
            text: false,
            binary: false,
            full_index: false,
            hides_deleted: false,
            abbrev: None,
            lists_whole_ids: false,
            relative: Vec::new(),
            prefixes: [cat!("a/"), cat!("b/")],
            mnemonic: [false; 2],
            signs: *b" -+",
            highlights: [false, false, true],
            is_colored: false,
            palette: Palette::default(),
            moved: Moved::default(),
            runs_external: false,
            converts: false,
            nul: false,
            exit_code: false,
            patch_lead: Vec::new(),
            line_prefix: Vec::new(),
            margin: Vec::new(),
        }
    }

    /// As the settings have them. The plumbing commands follow few, so that scripts get the same output everywhere.
    pub fn configured(git: &Git, is_plumbing: bool) -> Result<Self> {
        let (config, mut options) = (&git.config, Self::bare(0));
        for (key, option) in &SETTINGS[..if is_plumbing { 3 } else { SETTINGS.len() }] {
            let Some(setting) = config.all(key).next_back() else { continue };
            match options.take(git, option, setting.value.as_deref()) {
                Err(Fail::Said(why, _)) if *option == "dirstat" => {
                    let faults = why.split_once_str("\n").unwrap_or_default().1;
                    options.dirstat.warning =
                        cat!("warning: Found errors in 'diff.dirstat' config variable:\n", faults);
                }
                Err(Fail::Said(why, _)) => {
                    {
                        let from = if setting.scope == "command" { "command-line config" } else { "config" };
                        return Err(exit!(128, why, "fatal: unable to parse '", key, "' from ", from));
                    };
                }
                other => drop(other?),
            }
        }
        options.method.by_indent = config.flag("diff.indentheuristic") != Some(false);
        if is_plumbing {
            return Ok(options);
        }
        let copies = matches!(config.get("diff.renames"), Some(b"copy" | b"copies"));
        options.renames =
            (config.flag("diff.renames") != Some(false)).then_some(Renames { copies, ..Renames::USUAL });
        let is_on = |key| config.flag(key) == Some(true);
        if is_on("diff.noprefix") {
            options.prefixes = Default::default();
        } else if is_on("diff.mnemonicprefix") {
            options.mnemonic = [true; 2];
        } else {
            options.prefixes = [("diff.srcprefix", b"a/"), ("diff.dstprefix", b"b/")]
                .map(|(key, usual)| config.get(key).unwrap_or(usual).to_vec());
        }
        options.relative = if is_on("diff.relative") { git.prefix.clone() } else { Vec::new() };
        options.order_file = config.get("diff.orderfile").map(|file| git.expand_home(file));
        (options.is_colored, options.converts) = (
            config.get("diff.color").map_or(git.is_color_configured("diff"), |when| when == b"always"),
            true,
        );
        Ok(options)
    }

    /// For the changes that a command shows in passing. `git diff` is the one to report a malformed setting.
    pub fn new(git: &Git, formats: u16) -> Self {
        let mut options = Self::configured(git, false).unwrap_or_else(|_| Self::bare(0));
        options.palette = Palette::new(git, options.is_colored).unwrap_or_default();
        Self { formats, relative: Vec::new(), ..options }
    }

    pub fn shows(&self, formats: u16) -> bool {
        self.formats & formats != 0
    }

    /// How many digits of an id the raw format has.
    pub fn listed_digits(&self) -> Option<usize> {
        if self.lists_whole_ids { Some(40) } else { self.abbrev }
    }

    /// Whether files whose bytes differ may still count as the same.
    pub fn is_lenient(&self) -> bool {
        self.method.spacing != Spacing::Exact || self.ignores_blank_lines || !self.ignored_lines.is_empty()
    }

    /// `usual` are the formats when none is asked for.
    pub fn parse(git: &Git, line: &Line, usual: u16) -> Result<Self> {
        Self::configured(git, false)?.with_line(git, line, usual)
    }

    /// Adds what the command line asks for.
    pub fn with_line(mut self, git: &Git, line: &Line, usual: u16) -> Result<Self> {
        let all = |key| line.options.iter().filter(move |given| given.key == key).map(|given| given.bytes());
        for given in &line.options {
            self.formats = match self.take(git, given.key, given.value.as_deref())? {
                _ if given.key == "no-patch" => SILENT,
                0 => self.formats,
                list @ (NAMES | STATUSES | CHECK) => self.formats | list,
                format => self.formats & !SILENT | format,
            };
            self.has_own_algorithm |=
                matches!(given.key, "diff-algorithm" | "minimal" | "histogram" | "patience" | "anchored");
        }
        for key in [
            "no-relative",
            "no-color-moved",
            "no-color-moved-ws",
            "no-indent-heuristic",
            "no-ext-diff",
            "no-textconv",
        ] {
            if line.switch(&key[3..]) == Some(false) {
                self.take(git, key, None)?;
            }
        }
        self.formats = match self.formats & (NAMES | STATUSES | CHECK | SILENT) {
            only if only.count_ones() > 1 => {
                die!("options '--name-only', '--name-status', '--check', and '-s' cannot be used together")
            }
            _ if all("quiet").next().is_some() => SILENT,
            0 if self.formats == 0 => usual,
            0 => self.formats,
            only => only,
        };
        let nocase = all("regexp-ignore-case").next().is_some();
        let regex = |pattern, syntax| compile(pattern, &by_line(syntax, nocase), "invalid regex", &git.meter);
        let (objects, is_regex) =
            (Vec::from_iter(all("find-object").map(<[u8]>::to_vec)), line.has("pickaxe-regex"));
        self.pickaxe = match (line.value("S"), line.value("G"), objects.is_empty()) {
            (None, None, true) => None,
            (None, None, false) if self.pickaxe_all => {
                die!("options '--pickaxe-all' and '--find-object' cannot be used together")
            }
            (None, None, false) => Some(Pickaxe::Objects(objects)),
            (Some(text), None, true) => {
                Some(Pickaxe::Count(regex(text, if is_regex { Syntax::Extended } else { Syntax::Fixed })?))
            }
            (None, Some(_), true) if is_regex => {
                die!(
                    "options '-G' and '--pickaxe-regex' cannot be used together, use '--pickaxe-regex' with '-S'"
                )
            }
            (None, Some(pattern), true) => Some(Pickaxe::Lines(regex(pattern, Syntax::Extended)?)),
            _ => die!("options '-G', '-S', and '--find-object' cannot be used together"),
        };
        let letters = Vec::from_iter(all("diff-filter").flatten().copied());
        self.filter = (!letters.is_empty()).then(|| filter(&letters)).transpose()?;
        if self.copies_harder {
            self.renames = Some(Renames { copies: true, ..self.renames.unwrap_or(Renames::USUAL) });
        }
        self.renames.iter_mut().for_each(|renames| renames.limit = self.rename_limit);
        let given = git
            .env("GIT_DIFF_OPTS")
            .and_then(|text| text.strip_prefix(b"--unified=").or(text.strip_prefix(b"-u")));
        self.context = given.and_then(number::<u16>).map_or(self.context, usize::from);
        self.palette = Palette::new(git, self.is_colored)?;
        Ok(self)
    }
}
