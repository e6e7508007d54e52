//! The options of `diff`, and the configuration that they make.

use bstr::ByteSlice;
use hermitsh_engines::glob::{self, Glob};
use hermitsh_engines::quote;
use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_kernel::{Args, Error, Opt, Process, Result, Spec, Takes};

use super::merged::Formats;

pub const SPEC: Spec = Spec::new("diff", "compare files line by line")
    .operands("FILES")
    .version("diff (GNU diffutils) 3.8")
    .advice("diff: Try 'diff --help' for more information.\n")
    .statuses(2, 2)
    .rewrite(keep_words)
    .options(&[
        Opt::flag("", "normal", "output a normal diff (the default)"),
        Opt::flag("q", "brief", "only say whether files differ"),
        Opt::flag("s", "report-identical-files", "say when two files are the same"),
        Opt::flag("c", "", "output 3 lines of copied context"),
        Opt::value("C", "", "NUM", "output NUM lines of copied context"),
        Opt::optional("", "context", "NUM", "the same as -c or -C"),
        Opt::flag("u", "", "output 3 lines of unified context"),
        Opt::value("U", "", "NUM", "output NUM lines of unified context"),
        Opt::optional("", "unified", "NUM", "the same as -u or -U"),
        Opt::flag("e", "ed", "output an ed script"),
        Opt::flag("n", "rcs", "output an RCS diff"),
        Opt::flag("y", "side-by-side", "output in two columns"),
        Opt::value("W", "width", "NUM", "output at most NUM columns (default 130)"),
        Opt::flag("", "left-column", "show common lines only on the left"),
        Opt::flag("", "suppress-common-lines", "do not show common lines"),
        Opt::flag("p", "show-c-function", "show which function each change is in"),
        Opt::value("F", "show-function-line", "RE", "show the latest line that matches RE"),
        Opt::value("L", "label", "LABEL", "use LABEL for a file's name and time"),
        Opt::flag("t", "expand-tabs", "expand tabs to spaces"),
        Opt::flag("T", "initial-tab", "put a tab before each line"),
        Opt::value("", "tabsize", "NUM", "tab stops are NUM columns apart (default 8)"),
        Opt::flag("", "suppress-blank-empty", "put no space before an empty line"),
        Opt::flag("r", "recursive", "compare subdirectories too"),
        Opt::flag("", "no-dereference", "do not follow symbolic links"),
        Opt::flag("N", "new-file", "treat absent files as empty"),
        Opt::flag("P", "unidirectional-new-file", "treat absent first files as empty"),
        Opt::value("x", "exclude", "PATTERN", "leave out the files that match PATTERN"),
        Opt::value("X", "exclude-from", "FILE", "leave out the files that match a pattern in FILE"),
        Opt::value("S", "starting-file", "FILE", "start with FILE when comparing directories"),
        Opt::value("", "from-file", "FILE", "compare FILE to each operand"),
        Opt::value("", "to-file", "FILE", "compare each operand to FILE"),
        Opt::flag("i", "ignore-case", "ignore differences of case"),
        Opt::flag("E", "ignore-tab-expansion", "ignore changes due to tab expansion"),
        Opt::flag("Z", "ignore-trailing-space", "ignore white space at the end of lines"),
        Opt::flag("b", "ignore-space-change", "ignore changes in the amount of white space"),
        Opt::flag("w", "ignore-all-space", "ignore all white space"),
        Opt::flag("B", "ignore-blank-lines", "ignore changes whose lines are all blank"),
        Opt::value("I", "ignore-matching-lines", "RE", "ignore changes whose lines all match RE"),
        Opt::flag("a", "text", "treat all files as text"),
        Opt::flag("", "strip-trailing-cr", "strip carriage returns from the ends of lines"),
        Opt::value("D", "ifdef", "NAME", "output one file, merged with #ifdef NAME"),
        Opt::value("", "line-format", "FORMAT", "format every line with FORMAT"),
        Opt::value("", "old-line-format", "FORMAT", "format the first file's own lines"),
        Opt::value("", "new-line-format", "FORMAT", "format the second file's own lines"),
        Opt::value("", "unchanged-line-format", "FORMAT", "format common lines"),
        Opt::value("", "old-group-format", "FORMAT", "format groups of deleted lines"),
        Opt::value("", "new-group-format", "FORMAT", "format groups of added lines"),
        Opt::value("", "changed-group-format", "FORMAT", "format groups of changed lines"),
        Opt::value("", "unchanged-group-format", "FORMAT", "format groups of common lines"),
        Opt::flag("d", "minimal", "find the smallest set of changes, however long it takes"),
        Opt::flag("H", "speed-large-files", "changes nothing"),
        Opt::value("", "horizon-lines", "NUM", "keep NUM lines of the common prefix and suffix"),
        Opt::optional("", "color", "WHEN", "colour the output: never, always or auto"),
        Opt::refused("f", "forward-ed", "use -e"),
        Opt::refused("l", "paginate", ""),
        Opt::refused("", "ignore-file-name-case", ""),
        Opt::refused("", "palette", ""),
    ]);

/// The heading of each pair of files in a directory repeats the options as they were typed, which parsing
/// loses. So they go ahead of the operands as one more, each ended by a NUL.
fn keep_words(words: &mut Vec<Vec<u8>>) {
    let mut typed = vec![0];
    for word in &*words {
        typed.extend_from_slice(word);
        typed.push(0);
    }
    spell_out_context(words);
    words.insert(0, typed);
}

/// `-u0` is the old way to write `-U0`, and `-c5` to write `-C5`.
fn spell_out_context(words: &mut [Vec<u8>]) {
    let takes = |letter| SPEC.short_option(letter).map(|option| option.takes);
    let mut is_value = false;
    for word in words.iter_mut().take_while(|word| *word != b"--") {
        if !is_value
            && let [b'-', cluster @ ..] = &mut word[..]
            && let Some(digits) = cluster.iter().position(u8::is_ascii_digit)
            && let ([flags @ .., style @ (b'u' | b'c')], number) = cluster.split_at_mut(digits)
            && flags.iter().all(|&letter| matches!(takes(letter), Some(Takes::Nothing)))
            && number.iter().all(u8::is_ascii_digit)
        {
            style.make_ascii_uppercase();
        }
        is_value = matches!(word[..], [b'-', letter] if matches!(takes(letter), Some(Takes::Value(_))));
    }
}

/// Takes back what [`keep_words`] added, as ` -r -u`.
fn take_typed_options(args: &mut Args) -> Vec<u8> {
    let typed = args.operands.remove(0);
    let mut operands = args.operands.iter().rev().peekable();
    let words = typed.rsplit(|&byte| byte == 0).skip(1);
    let options: Vec<_> =
        words.filter(|word| operands.next_if(|operand| operand == word).is_none()).collect();
    let quoted = options.iter().rev().skip(1).map(|word| format!(" {}", quote::shell_escape(word)));
    quoted.collect::<String>().into()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Normal,
    Context,
    Unified,
    Ed,
    Rcs,
    Columns,
    Merged,
}

/// What does not count when two lines are compared.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Ignore {
    pub case: bool,
    pub tabs: bool,
    pub trailing_space: bool,
    pub space_change: bool,
    pub all_space: bool,
}

impl Ignore {
    pub fn space_at_end(self) -> bool {
        self.trailing_space || self.space_change || self.all_space
    }
}

pub struct Config {
    pub style: Style,
    pub context: usize,
    pub horizon: usize,
    pub minimal: bool,
    pub brief: bool,
    pub report_identical: bool,
    pub text: bool,
    pub strip_cr: bool,
    pub ignore: Ignore,
    pub ignore_blank: bool,
    pub ignore_matching: Option<Regex>,
    pub function: Option<Regex>,
    pub labels: Vec<Vec<u8>>,
    pub color: bool,
    pub expand_tabs: bool,
    pub initial_tab: bool,
    pub bare_empty: bool,
    pub tab_size: usize,
    pub width: usize,
    pub left_column: bool,
    pub suppress_common: bool,
    pub formats: Formats,
    pub recursive: bool,
    pub follow: bool,
    /// For each side, whether an absent file counts as an empty one.
    pub may_be_absent: [bool; 2],
    pub excluded: Vec<Glob>,
    pub starting_file: Vec<u8>,
    pub typed_options: Vec<u8>,
}

fn number(text: &[u8], what: &str, least: usize) -> Result<usize> {
    let number = text.to_str().ok().and_then(|text| text.parse::<u64>().ok());
    let number = number.map(|number| number.min(1 << 30) as usize).filter(|&number| number >= least);
    number.ok_or_else(|| Error::usage(format!("invalid {what} '{}'", text.as_bstr())))
}

/// The style, and the lines of context.
fn style(args: &Args) -> Result<(Style, usize)> {
    let (mut chosen, mut context) = (None, None);
    for given in &args.options {
        let style = match given.key {
            "normal" => Style::Normal,
            "c" | "C" | "context" => Style::Context,
            "u" | "U" | "unified" => Style::Unified,
            "ed" => Style::Ed,
            "rcs" => Style::Rcs,
            "side-by-side" => Style::Columns,
            key if key == "ifdef" || key.ends_with("-format") => Style::Merged,
            _ => continue,
        };
        if chosen.replace(style).is_some_and(|earlier| earlier != style) {
            return Err(Error::usage("conflicting output style options"));
        }
        if matches!(style, Style::Context | Style::Unified) {
            let lines = given.value.as_ref().map_or(Ok(3), |text| number(text, "context length", 0))?;
            context = context.max(Some(lines));
        }
    }
    Ok(match chosen {
        None if args.has("show-c-function") => (Style::Context, 3),
        _ => (chosen.unwrap_or(Style::Normal), context.unwrap_or(0)),
    })
}

fn any_of<'a>(p: &Process, patterns: impl Iterator<Item = &'a [u8]>) -> Result<Option<Regex>> {
    let patterns: Vec<_> = patterns.collect();
    if patterns.is_empty() {
        return Ok(None);
    }
    match Regex::any_of(&patterns, &regex::Options::new(Syntax::GrepBasic), p.meter()) {
        Ok(regex) => Ok(Some(regex)),
        Err(regex::Error::Invalid(message)) => Err(Error::about(patterns.join(&b"\\|"[..]), message)),
        Err(regex::Error::Stop(stop)) => Err(stop.into()),
    }
}

async fn exclusions(p: &mut Process, args: &Args) -> Result<Vec<Glob>> {
    let meter = p.meter().clone();
    let compile = |pattern: &[u8]| Glob::new(pattern, glob::Options::default(), &meter);
    let mut globs = args.values("exclude").map(compile).collect::<Result<Vec<_>, _>>()?;
    let mut charge = meter.charge();
    for name in args.values("exclude-from") {
        let list = p.read_file(name).await.map_err(|errno| Error::about(name, errno))?;
        for line in list.lines().map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()) {
            charge.grow(256 + line.len() * 32)?;
            globs.push(compile(line)?);
        }
    }
    Ok(globs)
}

impl Config {
    pub async fn new(p: &mut Process, args: &mut Args) -> Result<Self> {
        let typed_options = take_typed_options(args);
        let args = &*args;
        let (style, context) = style(args)?;
        let sized = |name, what, least, default| {
            args.value(name).map_or(Ok(default), |text| number(text, what, least))
        };
        let labels: Vec<_> = args.values("label").map(<[u8]>::to_vec).collect();
        if labels.len() > 2 {
            return Err(Error::new("too many file label options"));
        }
        let c_function = args.has("show-c-function").then_some(&b"^[[:alpha:]$_]"[..]);
        Ok(Self {
            style,
            context,
            horizon: sized("horizon-lines", "horizon length", 0, 0)?.max(context),
            minimal: args.has("minimal"),
            brief: args.has("brief"),
            report_identical: args.has("report-identical-files"),
            text: args.has("text"),
            strip_cr: args.has("strip-trailing-cr"),
            ignore: Ignore {
                case: args.has("ignore-case"),
                tabs: args.has("ignore-tab-expansion"),
                trailing_space: args.has("ignore-trailing-space"),
                space_change: args.has("ignore-space-change"),
                all_space: args.has("ignore-all-space"),
            },
            ignore_blank: args.has("ignore-blank-lines"),
            ignore_matching: any_of(p, args.values("ignore-matching-lines"))?,
            function: any_of(p, args.values("show-function-line").chain(c_function))?,
            labels,
            color: match args.value("color") {
                Some(b"always") => true,
                None | Some(b"never" | b"auto") => false,
                Some(other) => return Err(Error::usage(format!("invalid color '{}'", other.as_bstr()))),
            },
            expand_tabs: args.has("expand-tabs"),
            initial_tab: args.has("initial-tab"),
            bare_empty: args.has("suppress-blank-empty"),
            tab_size: sized("tabsize", "tabsize", 1, 8)?,
            width: sized("width", "width", 1, 130)?,
            left_column: args.has("left-column"),
            suppress_common: args.has("suppress-common-lines"),
            formats: Formats::new(args),
            recursive: args.has("recursive"),
            follow: !args.has("no-dereference"),
            may_be_absent: [
                args.has("new-file") || args.has("unidirectional-new-file"),
                args.has("new-file"),
            ],
            excluded: exclusions(p, args).await?,
            starting_file: args.value("starting-file").unwrap_or_default().to_vec(),
            typed_options,
        })
    }

    /// Whether files with different bytes are sure to count as different.
    pub fn is_exact(&self) -> bool {
        self.ignore == Ignore::default() && !self.ignore_blank && self.ignore_matching.is_none()
    }

    /// Whether there is output even for files that are the same.
    pub fn shows_common_lines(&self) -> bool {
        !self.brief
            && (self.style == Style::Merged || (self.style == Style::Columns && !self.suppress_common))
    }
}
