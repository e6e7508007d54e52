//! The built-in diff drivers: which lines start a function in each language, and what a word is.
//!
//! The patterns are in Perl's syntax, and describe what git was seen to do. A function's pattern is tried at the start
//! of a line. The heading is its group if it has one, and otherwise all of the line. In a pattern, `~` stands for an
//! identifier, and ` ... ` for indentation that is left out of the heading.

struct Language {
    name: &'static str,
    functions: &'static str,
    /// The patterns of names and numbers. Of those and the operators, the longest that matches is the word.
    words: &'static str,
    /// The operators of more than one character, with spaces between them.
    operators: &'static [&'static str],
}

const ASSIGNING: &str = "+= -= *= /= %= &= |= ^= <= >= == != << >> <<= >>= ++ -- && ||";

const LANGUAGES: &[Language] = &[
    Language {
        name: "ada",
        functions: concat!(
            r"(?i)(?!(?:.*\h)?(?:renames|is\h+(?:new|separate))(?:\h|$)) ... (?:function|package",
            r"|procedure|protected|task)\h"
        ),
        words: r"[A-Za-z]\w*|[-+]?\d[\da-fA-F#_.]*(?:[eE][-+]?[\d_]+)?",
        operators: &["=> .. ** := /= >= <= << >> <>"],
    },
    Language {
        name: "bash",
        functions: r"\h*(function\h+~(?:\h*\(\h*\)|\h)\h*(?:\{|\(\(?|\[\[)|~\h*\(\h*\))",
        words: r"[^ \t]+",
        operators: &[],
    },
    Language {
        name: "bibtex",
        functions: r#".*?(@[A-Za-z]+\h*\{?\h*[^\h"@',\\#{}\x7e%]*)"#,
        words: r#"[^={}" \t]+"#,
        operators: &[],
    },
    Language {
        name: "cpp",
        functions: r"(?!~:\s*(?:$|/[/*]))(?:::\s*)?[A-Za-z_]",
        words: r"~|\d[\d.]*(?:[Ee][-+]?\d+)?[FLUflu]*|0[BXbx][\da-fA-F]+[LUlu]*|\.\d+(?:[Ee][-+]?\d+)?[FLfl]?",
        operators: &[ASSIGNING, ":: -> ->* .* <=>"],
    },
    Language {
        name: "csharp",
        functions: concat!(
            r"(?!(?:.*\h)?(?:catch|case|default|do|else|fixed|for|foreach|if|lock|new|return|switch|throw",
            r"|using|while)(?:[\h(]|$))",
            r"\h*((?:[\w.@\[\]](?:[\w.@\[\]]|<[\w.@\[\],<>\h]+>)*\h+)+[\w.@\[\]](?:[\w.@\[\]]",
            r"|<[\w.@\[\],<>\h]+>)*(?:\h*\([^;]*|[^;=:,()]*)$",
            r"|(?:(?:abstract|internal|new|partial|private|protected|public|sealed|static|unsafe)\h+)*",
            r"(?:class|enum|interface|record|struct)\h.*",
            r"|namespace\h.*)"
        ),
        words: r"~|[-+\d.e]+[FLfl]?|0[BXbx]?[\da-fA-F]+[Ll]?",
        operators: &[ASSIGNING, ":: ->"],
    },
    Language {
        name: "css",
        functions: r"(?!.*[:;]\s*$)[.#@:\[]?\w",
        words: r"-?[A-Za-z_][-\w]*|-?\d+|#[\da-fA-F]+",
        operators: &[],
    },
    Language {
        name: "dts",
        functions: r"(?!.*[;=]) ... (?:&?[A-Za-z_]|/\h*\{)",
        words: r"[-\w,.+?#]+",
        operators: &["<< >> && ||"],
    },
    Language {
        name: "elixir",
        functions: r" ... (?:test|def(?:p|impl|macro|module|protocol)?)\h",
        words: r"[:@]?[\w@?!]+|[-+]?(?:0[box][\da-fA-F]+|\d[\d_.]*(?:[eE][-+]?[\d_]+)?)|:?%[\w.]\{\}?",
        operators: &[
            "++ -- .. ~~~ <> ^^^ |> <|> <~ <~> << <<< >> >>> <<~ ~> ~>>",
            "<= >= == === != !== =~ && &&& || ||| => <- \\\\ ->",
        ],
    },
    Language {
        name: "fortran",
        functions: concat!(
            r#"(?i)(?![c*]|\h*(?:!|module\h+procedure\h)) ... (?:end\h+)?(?:block\h+data|module|program|"#,
            r#"(?:[^\h!'"]+\h+)*(?:function|subroutine))\h+[a-z]"#
        ),
        words: concat!(
            r"[A-Za-z]\w*|(?i:\.(?:and|eqv?|false|[gl][et]|ne|neqv|not|or|true)\.)",
            r"|[-+]?[\d.]+(?i:[adefilntx][s-]?[-+]?[\d.]*)?(?:_[A-Za-z\d]\w*)?"
        ),
        operators: &["// ** :: /= <= >= =="],
    },
    Language {
        name: "fountain",
        functions: r"(?i)\.[^.]|(?:est|ext|i/e|int|int\.?/ext)[.\x20]",
        words: r"[^ \t-]+",
        operators: &[],
    },
    Language {
        name: "golang",
        functions: r" ... (?:func|type\h.*(?:interface|struct))",
        words: r"~|[-+\d.Ee]+i?|0[Xx]?[\da-fA-F]+i?",
        operators: &[ASSIGNING, ":= &^ &^= <- ..."],
    },
    Language { name: "html", functions: r" ... <[Hh][1-6](?:\h.*)?>", words: r"[^<>= \t]+", operators: &[] },
    Language {
        name: "java",
        functions: concat!(
            r"(?!\h*(?:catch|do|for|if|instanceof|new|return|switch|throw|while)) ... ",
            r"(?:(?:[-a-z]+\h+)*(?:class|enum|interface|record)\h|(?:[A-Za-z_<>&][\w<>&?.,\[\]]*\h+)+~\h*\([^;]*$)"
        ),
        words: r"~|[-+\d.e]+[FLfl]?|0[BXbx]?[\da-fA-F]+[Ll]?",
        operators: &[ASSIGNING, ">>> >>>="],
    },
    Language {
        name: "kotlin",
        functions: r" ... (?:[a-z]+\h+)*(?:class|fun|interface)\h",
        words: concat!(
            r"~|0[BXbx][\da-fA-F_]+[LUlu]*|\d[\d_]*(?:\.[\d_]*)?(?:[Ee][-+]?\d+)?[FLUflu]*|\.\d[\d_]*",
            r"(?:[Ee][-+]?\d+)?[FLUflu]?"
        ),
        operators: &[ASSIGNING, "=== !== -> .* !! ?. ?: :. :: .. .:"],
    },
    Language { name: "markdown", functions: r"\x20{0,3}#{1,6}\h", words: r"[^<>= \t]+", operators: &[] },
    Language {
        name: "matlab",
        functions: r" ... (?:classdef|function)\s|(?:##|%%%?)\s",
        words: r"~|[-+\d.e]+",
        operators: &["== ~= <= >= .* ./ .^ .\\ .' && ||"],
    },
    Language {
        name: "objc",
        functions: concat!(
            r"(?!\h*(?:do|else|for|if|return|switch|while))(?:(?=@(?:implementation|interface",
            r"|protocol)\h)|\h*(?!@))",
            r"((?:@|[-+]\h*\(\h*[A-Za-z_][\w*\h]*\)\h*[A-Za-z_]|(?:~\h+)+~\h*\([^;]*$).*)"
        ),
        words: r"~|[-+\d.e]+[FLfl]?|0[BXbx]?[\da-fA-F]+[Ll]?",
        operators: &[ASSIGNING, ":: ->"],
    },
    Language {
        name: "pascal",
        functions: concat!(
            r"(?:class\h+)?(?:function|procedure)|(?:con|de)structor|interface|implementation|(?:initial",
            r"|final)ization|.*=\h*(?:class|record)"
        ),
        words: r"~|[-+\d.e]+|0[BXbx]?[\da-fA-F]+",
        operators: &["<> <= >= := .."],
    },
    Language {
        name: "perl",
        functions: concat!(
            r"package\x20|=head\d\x20",
            r"|(?:(BEGIN|CHECK|AUTOLOAD|DESTROY|END|INIT|UNITCHECK)\h*|sub\x20[\w':]+\h*",
            r"(?:\([^)]*\)\h*)?(?::[^;#]*)?)(?:\{\h*)?(?:#|$)"
        ),
        words: concat!(
            r"[A-Za-z_'][\w']*|0[bx]?[\da-fA-F_]*|[\da-fA-F_]+(?:\.[\da-fA-F_]+)?(?:[eE][-+]?[\d_]+)?",
            r"|-[ABCMORSTWXbcdefgkloprstuwxz>]"
        ),
        operators: &[ASSIGNING, "=> ~~ :: &&= ||= //= **= // ** .. ... .= =~ !~ <> <=>"],
    },
    Language {
        name: "php",
        functions: concat!(
            r" ... (?:(?:(?:abstract|final|private|protected|public|static)\h+)*function",
            r"|(?:(?:abstract|final)\h+)?class|enum|interface|trait)"
        ),
        words: r"~|[-+\d.e]+|0[BXbx]?[\da-fA-F]+",
        operators: &[ASSIGNING, ".= === :: ->"],
    },
    Language {
        name: "python",
        functions: r" ... (?:async\h+def|class|def)\h",
        words: r"~|[-+\d.e]+[JLjl]?|0[Xx]?[\da-fA-F]+[Ll]?",
        operators: &["+= -= *= /= %= &= |= ^= <= >= == != << >> <<= >>= // //= ** **="],
    },
    Language {
        name: "ruby",
        functions: r" ... (?:class|def|module)\h",
        words: r"(?:\$|@@?)?~|[-+\d.e]+|0[BXbx]?[\da-fA-F]+|\?(?:\\C-)?(?:\\M-)?.",
        operators: &["+= -= *= /= %= &= |= ^= <= >= == != << >> <<= >>= // //= === .. ... :: =~ !~"],
    },
    Language {
        name: "rust",
        functions: concat!(
            r#" ... (?:pub(?:\([^)]+\))?\h+)?(?:(?:async|const|unsafe|extern\h+"[^"]+")\h+)?"#,
            r"(?:enum|fn|impl|macro_rules!|mod|struct|trait|union)[\h<][^;]*$"
        ),
        words: r"~|\d[\da-fA-F_iosuxz]*(?:\.(?:\d*[eE][-+]?)?[\d_fF]*)?",
        operators: &["+= -= *= /= %= &= |= ^= <= >= == != := << >> <<= >>= && || -> => ..= ... ::"],
    },
    Language {
        name: "scheme",
        functions: concat!(
            r" ... \((?:def(?:class|const|ine|macro|method|proto|rules|struct|syntax|values)?[-*/\h]",
            r"|(?:class|library|module|struct)[*+\h])"
        ),
        words: r"\|[^\\]*\||[^()\[\]{} \t]+",
        operators: &[],
    },
    Language {
        name: "tex",
        functions: r"\\(?:chapter|part|(?:sub)*section)\*?\{",
        words: r"\\[A-Za-z@]+|\\.|(?:[A-Za-z\d]|[^\x01-\x7f])+",
        operators: &[],
    },
];

fn find(name: &[u8]) -> Option<&'static Language> {
    LANGUAGES.iter().find(|language| language.name.as_bytes() == name)
}

fn with_identifiers(pattern: &str) -> String {
    pattern.replace('~', r"[A-Za-z_]\w*")
}

/// The pattern of the lines that start a function. Its first group, or else the match, is the heading.
pub fn functions(name: &[u8]) -> Option<String> {
    let pattern = with_identifiers(find(name)?.functions).replace(" ... ", r"\h*\K");
    Some(format!("^(?:{pattern}).*"))
}

/// The pattern of a word, under which the longest match must win.
pub fn words(name: &[u8]) -> Option<Vec<u8>> {
    let language = find(name)?;
    let mut pattern = cat!(with_identifiers(language.words), r"|\S");
    for operator in language.operators.iter().flat_map(|list| list.split(' ')) {
        pattern.push(b'|');
        hermitsh_engines::regex::escape(operator.as_bytes(), &mut pattern);
    }
    Some(pattern)
}
