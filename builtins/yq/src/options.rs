//! yq's command line.

use bstr::ByteSlice;
use hermitsh_kernel::{Args, Error, Opt, Result, Spec, Takes};

use super::failure::Failure;
use super::format::{Format, Settings, XmlSettings};

pub const SPEC: Spec = Spec::new("yq", "process YAML, JSON, TOML, XML, CSV and properties with a filter")
    .operands("[eval|eval-all] [FILTER] [FILE]...")
    .version("yq (https://github.com/mikefarah/yq/) version v4.53.2")
    .statuses(1, 1)
    .rewrite(join_values)
    .options(&[
        Opt::flag("i", "inplace", "write the result to the first file").aliases(&["in-place"]),
        Opt::flag("n", "null-input", "run the filter once, on null"),
        Opt::value("p", "input-format", "FORMAT", "yaml, json, toml, xml, csv, tsv, props, ini, hcl, base64 or uri (default: by extension)"),
        Opt::value("o", "output-format", "FORMAT", "any of those but hcl, or kyaml or shell (default: by extension)"),
        Opt::flag("yY", "yaml-output", "the same as -o yaml, with a filter of jq's").aliases(&["yaml-roundtrip"]),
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
        Opt::value("s", "split-exp", "FILTER", "write each result to the file that FILTER names; $index counts them"),
        Opt::value("", "split-exp-file", "FILE", "read that filter from FILE"),
        Opt::value("", "expression", "FILTER", "the filter, when it could be taken for a file"),
        Opt::value("", "from-file", "FILE", "read the filter from FILE"),
        Opt::value("", "arg", "NAME VALUE", "set $NAME to a string, for a filter of jq's"),
        Opt::value("", "argjson", "NAME JSON", "set $NAME to a JSON value, for a filter of jq's"),
        Opt::optional("", "header-preprocess", "BOOL", "keep the comments that open a file apart from its first key (default)"),
        Opt::flag("", "yaml-fix-merge-anchor-to-spec", "let a map's own keys override merged ones, wherever << stands"),
        Opt::value("", "csv-separator", "CHAR", "what separates the fields of CSV"),
        Opt::optional("", "csv-auto-parse", "BOOL", "read a field that is a YAML map or list as one (default)").aliases(&["tsv-auto-parse"]),
        Opt::value("", "properties-separator", "TEXT", "what stands between a property and its value"),
        Opt::flag("", "properties-array-brackets", "spell an index as a[0] in properties"),
        Opt::value("", "shell-key-separator", "TEXT", "what joins keys in the name of a variable (default _)"),
        Opt::value("", "xml-attribute-prefix", "TEXT", "what the key of an attribute starts with (default +@)"),
        Opt::value("", "xml-content-name", "KEY", "the key of text beside attributes (default +content)"),
        Opt::value("", "xml-proc-inst-prefix", "TEXT", "what the key of an instruction starts with (default +p_)"),
        Opt::value("", "xml-directive-name", "KEY", "the key of a directive (default +directive)"),
        Opt::flag("", "xml-skip-proc-inst", "leave out instructions such as <?xml?>"),
        Opt::flag("", "xml-skip-directives", "leave out directives such as <!DOCTYPE>"),
        Opt::optional("", "xml-keep-namespace", "BOOL", "keep the prefixes of names (default)"),
        Opt::flag("", "xml-strict-mode", "fail on an entity that XML does not predefine"),
        Opt::flag("V", "show-version", "the same as --version"),
        Opt::refused("C", "colors", ""),
        Opt::refused("v", "verbose", ""),
        Opt::refused("", "debug-node-info", ""),

        Opt::refused("", "string-interpolation", ""),
        Opt::refused("", "xml-raw-token", ""),
        Opt::refused("", "lua-globals", "").aliases(&["lua-prefix", "lua-suffix", "lua-unquoted"]),
        Opt::refused("", "security-enable-system-operator", "").aliases(&["security-disable-env-ops", "security-disable-file-ops"]),
    ])
    .notes(
        "The filters and options are those of mikefarah's yq 4. Comments, styles, anchors and tags are kept through an edit.\n\
         A filter that yq rejects is run as jq's, so if, reduce, def and jq's builtins work too. So is any filter that\n\
         comes with -y, -Y, --arg or --argjson, which are options of the Python yq.\n\
         -i fails, and leaves the file as it is, if it would lose something that the filter did not remove.",
    );

/// Go's spellings of true and false.
fn boolean(word: &[u8]) -> Option<bool> {
    match word {
        b"1" | b"t" | b"T" | b"true" | b"True" | b"TRUE" => Some(true),
        b"0" | b"f" | b"F" | b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}

/// Puts the forms that the option table cannot describe into ones that it can. Any flag takes `=true` or `=false`.
fn join_values(words: &mut Vec<Vec<u8>>) {
    let mut rest = std::mem::take(words).into_iter();
    while let Some(word) = rest.next() {
        let setting = word.split_once_str("=").and_then(|(name, value)| Some((name, boolean(value)?)));
        let is_flag = |name: &[u8]| {
            let mut flags = SPEC.options.iter().filter(|option| matches!(option.takes, Takes::Nothing));
            flags.any(|flag| match name {
                [b'-', b'-', long @ ..] => long == flag.long.as_bytes(),
                [b'-', short] => flag.short.as_bytes().contains(short),
                _ => false,
            })
        };
        words.push(match (&word[..], setting) {
            (_, Some((b"-r" | b"--unwrapScalar", false))) => b"--wrapScalar".to_vec(),
            (_, Some((b"--string-interpolation" | b"--xml-raw-token", true))) => {
                continue;
            }
            (_, Some((b"-C" | b"--colors", false))) => continue,
            (_, Some((name, false))) if is_flag(name) => continue,
            (_, Some((name, true))) if is_flag(name) => name.to_vec(),
            (b"--arg" | b"--argjson", _) => {
                let pair = rest.by_ref().take(2).collect::<Vec<_>>().join(&b'=');
                [&word[..], b"=", &pair].concat()
            }
            ([b'-', letters @ ..], _) => match letters.split_once_str("=") {
                Some((shorts @ [.., b'o' | b'p' | b'I' | b'f' | b's'], value))
                    if shorts.iter().all(u8::is_ascii_alphabetic) && !value.is_empty() =>
                {
                    [b"-", shorts, value].concat()
                }
                _ => word,
            },
            _ => word,
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum FrontMatter {
    Extract,
    Process,
}

pub struct Options {
    /// Empty if there is no input.
    pub files: Vec<Vec<u8>>,
    pub input_format: Format,
    pub settings: Settings,
    pub front_matter: Option<FrontMatter>,
    /// Whether the filter runs once, on all the documents.
    pub evaluates_all: bool,
    pub in_place: bool,
    pub exit_status: bool,
    pub is_pretty: bool,
    pub ends_with_nul: bool,
}

impl Options {
    pub fn new(args: &Args, files: Vec<Vec<u8>>, evaluates_all: bool) -> Result<Self> {
        let named =
            |option| args.value(option).filter(|name| !matches!(*name, b"auto" | b"a")).map(Format::named);
        let given_input = named("input-format").transpose()?;
        let input_format = match given_input {
            Some(format) => format,
            None => files.first().map_or(Ok(Format::Yaml), |file| Format::of_file(file))?,
        };
        let format = match args.last_of(&["output-format", "yaml-output", "tojson"]) {
            Some("yaml-output") => Format::Yaml,
            Some("tojson") => Format::Json,
            _ => named("output-format")
                .transpose()?
                .unwrap_or(given_input.map_or(input_format, |_| Format::Yaml)),
        };
        let front_matter = match args.value("front-matter") {
            None => None,
            Some(b"extract") => Some(FrontMatter::Extract),
            Some(b"process") => Some(FrontMatter::Process),
            Some(_) => return Err(Error::usage("--front-matter takes extract or process")),
        };
        let in_place = args.has("inplace");
        Ok(Self {
            files,
            input_format,
            settings: settings(args, format, in_place && input_format == format)?,
            front_matter,
            evaluates_all,
            in_place,
            exit_status: args.has("exit-status"),
            is_pretty: args.has("prettyPrint"),
            ends_with_nul: args.has("nul-output"),
        })
    }

    /// Options that cannot go together.
    pub fn conflict(&self, args: &Args) -> Option<&'static str> {
        if self.in_place && self.files.first().is_none_or(|file| file == b"-") {
            Some("write in place flag only applicable when giving an expression and at least one file")
        } else if self.in_place && (args.has("split-exp") || args.has("split-exp-file")) {
            Some("write in place cannot be used with split file")
        } else {
            (args.has("null-input") && !self.files.is_empty())
                .then_some("cannot pass files in when using null-input flag")
        }
    }

    /// The failure of an edit that cannot give back `what` the file has.
    pub fn refusal_to_lose(&self, what: &str) -> Failure {
        Failure::Unsupported {
            message: format!("{} was not changed, since -i would lose {what}", self.files[0].as_bstr()),
            hint: "edit it with sed or patch, or leave out -i to see the result",
        }
    }
}

fn settings(args: &Args, format: Format, is_edit: bool) -> Result<Settings> {
    let text = |option, default: &str| {
        args.value(option).map_or(default.into(), |text| text.to_str_lossy().into_owned())
    };
    let is_on = |option| match args.value(option).filter(|word| !word.is_empty()) {
        Some(word) => boolean(word).ok_or_else(|| Error::usage(format!("--{option} takes true or false"))),
        None => Ok(true),
    };
    let unwraps_usually = matches!(format, Format::Yaml | Format::Properties);
    Ok(Settings {
        format,
        indent: args.number::<u8>("indent", "indent")?.unwrap_or(2).into(),
        unwraps: args
            .last_of(&["unwrapScalar", "wrapScalar"])
            .map_or(unwraps_usually, |key| key != "wrapScalar"),
        has_separators: !args.has("no-doc"),
        compacts_lists: args.has("yaml-compact-seq-indent"),
        is_edit,
        mends_aliases: args.has("inplace"),
        takes_leading: is_on("header-preprocess")?,
        merges_as_specified: args.has("yaml-fix-merge-anchor-to-spec"),
        csv_separator: match args.value("csv-separator") {
            None => b',',
            Some([separator @ ..0x80]) => *separator,
            Some(b"\\t") => b'\t',
            Some(_) => return Err(Error::unsupported("a CSV separator that is not one ASCII character")),
        },
        parses_fields: is_on("csv-auto-parse")?,
        properties_separator: text("properties-separator", " = "),
        has_index_brackets: args.has("properties-array-brackets"),
        shell_separator: text("shell-key-separator", "_"),
        xml: XmlSettings {
            attribute: text("xml-attribute-prefix", "+@"),
            content: text("xml-content-name", "+content"),
            instruction: text("xml-proc-inst-prefix", "+p_"),
            directive: text("xml-directive-name", "+directive"),
            skips_instructions: args.has("xml-skip-proc-inst"),
            skips_directives: args.has("xml-skip-directives"),
            keeps_namespaces: is_on("xml-keep-namespace")?,
            is_strict: args.has("xml-strict-mode"),
        },
    })
}
