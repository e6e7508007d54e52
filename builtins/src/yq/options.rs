//! yq's command line.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Result, Spec};

use super::format::{Format, Settings};

pub const SPEC: Spec = Spec::new("yq", "process YAML, JSON, TOML, XML, CSV and properties with a filter")
    .operands("[eval|eval-all] [FILTER] [FILE]...")
    .version("yq (https://github.com/mikefarah/yq/) version v4.53.2")
    .statuses(1, 1)
    .rewrite(join_values)
    .options(&[
        Opt::flag("i", "inplace", "write the result to the first file").aliases(&["in-place"]),
        Opt::flag("n", "null-input", "run the filter once, on null"),
        Opt::value("p", "input-format", "FORMAT", "yaml, json, toml, xml, csv, tsv or props (default: by extension)"),
        Opt::value("o", "output-format", "FORMAT", "the same, or shell (default: by extension)"),
        Opt::flag("yY", "yaml-output", "the same as -o yaml").aliases(&["yaml-roundtrip"]),
        Opt::flag("j", "tojson", "the same as -o json"),
        Opt::value("I", "indent", "N", "indent by N (default 2); 0 puts JSON on one line"),
        Opt::flag("r", "unwrapScalar", "write strings bare, the default for YAML; -r=false quotes").aliases(&["raw-output"]),
        Opt::flag("", "wrapScalar", "the same as -r=false"),
        Opt::flag("P", "prettyPrint", "write YAML in block style with the fewest quotes"),
        Opt::flag("c", "yaml-compact-seq-indent", "do not indent a list under its key"),
        Opt::flag("N", "no-doc", "write no --- between documents"),
        Opt::flag("0", "nul-output", "end each result with NUL"),
        Opt::flag("M", "no-colors", "do not colour the output, which is always so"),
        Opt::flag("e", "exit-status", "fail if no result is other than false or null"),
        Opt::value("f", "front-matter", "MODE", "read the YAML that opens a file; extract it, or process it and keep the rest"),
        Opt::value("", "expression", "FILTER", "the filter, when it could be taken for a file"),
        Opt::value("", "from-file", "FILE", "read the filter from FILE"),
        Opt::value("", "arg", "NAME VALUE", "set $NAME to a string"),
        Opt::value("", "argjson", "NAME JSON", "set $NAME to a JSON value"),
        Opt::value("", "csv-separator", "CHAR", "what separates the fields of CSV"),
        Opt::flag("", "yaml-fix-merge-anchor-to-spec", "let a map's own keys override merged ones, which is always so"),
        Opt::flag("V", "show-version", "the same as --version"),
        Opt::refused("C", "colors", ""),
        Opt::refused("s", "split-exp", "loop over the documents with `select(di == N)`"),
        Opt::refused("v", "verbose", ""),
    ])
    .notes(
        "The options are those of mikefarah's yq 4, with -y, -Y, --arg and --argjson of the Python yq.\n\
         Filters are jq's, with these of yq's: env(NAME), strenv(NAME), envsubst, load(FILE), load_str(FILE),\n\
         documentIndex (di), fileIndex (fi), filename, splitDoc, ireduce, with, pick, omit, tag, kind, sort_keys,\n\
         to_json, to_yaml, from_yaml, upcase, downcase, any_c, all_c, `.a-b`, `.a.0` and `== \"glob*\"`.\n\
         Operators on comments, styles and anchors, and path, key and parent, are not supported.\n\
         Comments, quoting, anchors and tags in YAML, and comments in TOML, are kept through an edit.\n\
         -i fails, and leaves the file as it is, if it would lose something that the filter did not remove.",
    );

/// Puts the forms that the option table cannot describe into ones that it can.
fn join_values(words: &mut Vec<Vec<u8>>) {
    let mut rest = std::mem::take(words).into_iter();
    while let Some(word) = rest.next() {
        let joined = match &word[..] {
            b"-r=false" | b"--unwrapScalar=false" => b"--wrapScalar".to_vec(),
            b"--arg" | b"--argjson" => {
                let pair = rest.by_ref().take(2).collect::<Vec<_>>().join(&b'=');
                [&word[..], b"=", &pair].concat()
            }
            [b'-', b'o' | b'p' | b'I' | b'f', b'=', value @ ..] => [&word[..2], value].concat(),
            [b'-', ..] if word.find_byte(b'=') == word.len().checked_sub(5) && word.ends_with(b"=true") => {
                word[..word.len() - 5].to_vec()
            }
            _ => word,
        };
        words.push(joined);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrontMatter {
    Extract,
    Process,
}

pub struct Options {
    pub files: Vec<Vec<u8>>,
    pub input_format: Format,
    pub settings: Settings,
    pub front_matter: Option<FrontMatter>,
    pub in_place: bool,
    pub exit_status: bool,
}

impl Options {
    /// Whether the first file is written back in its own format, and so must lose nothing.
    pub fn is_edit(&self) -> bool {
        self.in_place && self.input_format == self.settings.format
    }

    /// `files` is empty if there is no input.
    pub fn new(args: &Args, files: Vec<Vec<u8>>) -> Result<Self> {
        let named =
            |option| args.value(option).filter(|name| !matches!(*name, b"auto" | b"a")).map(Format::named);
        let given_input = named("input-format").transpose()?;
        let by_extension = files.first().map_or(Format::Yaml, |file| Format::of_file(file));
        let format = match args.last_of(&["output-format", "yaml-output", "tojson"]) {
            Some("yaml-output") => Format::Yaml,
            Some("tojson") => Format::Json,
            _ => named("output-format")
                .transpose()?
                .unwrap_or(given_input.map_or(by_extension, |_| Format::Yaml)),
        };
        let settings = Settings {
            format,
            indent: args.number::<u8>("indent", "indent")?.unwrap_or(2).into(),
            unwrap: args
                .last_of(&["unwrapScalar", "wrapScalar"])
                .map_or(format != Format::Json, |key| key != "wrapScalar"),
            pretty: args.has("prettyPrint"),
            compact_lists: args.has("yaml-compact-seq-indent"),
            separators: !args.has("no-doc"),
            nul: args.has("nul-output"),
            csv_separator: match args.value("csv-separator") {
                None => b',',
                Some([separator]) => *separator,
                Some(b"\\t") => b'\t',
                Some(_) => return Err(Error::usage("the CSV separator must be one byte")),
            },
        };
        let front_matter = match args.value("front-matter") {
            None => None,
            Some(b"extract") => Some(FrontMatter::Extract),
            Some(b"process") => Some(FrontMatter::Process),
            Some(_) => return Err(Error::usage("--front-matter takes extract or process")),
        };
        let in_place = args.has("inplace");
        if in_place && files.first().is_none_or(|file| file == b"-") {
            return Err(Error::usage(
                "write in place flag only applicable when giving an expression and at least one file",
            ));
        }
        let input_format = given_input.unwrap_or(by_extension);
        Ok(Self {
            files,
            input_format,
            settings,
            front_matter,
            in_place,
            exit_status: args.has("exit-status"),
        })
    }
}
