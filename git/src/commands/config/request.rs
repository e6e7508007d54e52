//! What a command line of `git config` asks for, by a subcommand or by one of the older options.

use hermitsh_engines::regex::{self, Regex, Syntax};
use hermitsh_kernel::{Args, Meter, Parsing, Status};

use super::SPEC;
use crate::commands::prelude::*;
use crate::config::{Setting, truth};
use crate::fail::Fail;

const VERBS: [&str; 7] = ["list", "get", "set", "unset", "rename-section", "remove-section", "edit"];
const TYPES: [&str; 7] = ["bool", "int", "bool-or-int", "bool-or-str", "path", "expiry-date", "color"];

/// Each action, with the fewest and most operands that it takes.
const ACTIONS: [(&str, usize, usize); 15] = [
    ("list", 0, 0),
    ("edit", 0, 0),
    ("get", 1, 2),
    ("get-all", 1, 2),
    ("get-regexp", 1, 2),
    ("get-urlmatch", 2, 2),
    ("get-color", 1, 2),
    ("get-colorbool", 1, 2),
    ("set", 2, 3),
    ("add", 2, 2),
    ("replace-all", 2, 3),
    ("unset", 1, 2),
    ("unset-all", 1, 2),
    ("rename-section", 2, 2),
    ("remove-section", 1, 1),
];

/// The test that an old value must pass.
pub enum Values {
    Any,
    Exactly(Vec<u8>),
    /// With what the pattern must say.
    Matching(Regex, bool),
}

impl Values {
    pub fn admit(&self, setting: &Setting, meter: &Meter) -> Result<bool> {
        let text = setting.value.as_deref().unwrap_or_default();
        Ok(match self {
            Self::Any => true,
            Self::Exactly(wanted) => text == wanted,
            Self::Matching(regex, wanted) => regex.is_match(text, meter)? == *wanted,
        })
    }
}

pub struct Request {
    pub args: Args,
    /// One of [`ACTIONS`].
    pub action: &'static str,
    pub values: Values,
    /// One of [`TYPES`].
    pub kind: Option<&'static str>,
}

pub fn pattern(g: &Git, text: &[u8], what: &str) -> Result<Regex> {
    Regex::new(text, &regex::Options::new(Syntax::Extended), &g.meter).map_err(|error| match error {
        regex::Error::Invalid(_) => exit!(6, "error: invalid ", what, ": ", text),
        regex::Error::Stop(stop) => stop.into(),
    })
}

fn misuse(why: &str) -> Fail {
    exit!(129, "error: ", why)
}

fn chosen_type(args: &Args) -> Result<Option<&'static str>> {
    let mut chosen = None;
    for given in &args.options {
        let name = if given.key == "type" { given.bytes() } else { given.key.as_bytes() };
        match TYPES.into_iter().find(|known| known.as_bytes() == name) {
            Some(kind) if *chosen.get_or_insert(kind) != kind => {
                return Err(misuse("only one type at a time"));
            }
            None if given.key == "type" => die!("unrecognized --type argument, ", name),
            None if given.key == "no-type" => chosen = None,
            _ => {}
        }
    }
    Ok(chosen)
}

fn chosen_action(args: &Args, verb: Option<&'static str>) -> Result<&'static str> {
    let mut modes =
        args.options.iter().map(|given| given.key).filter(|key| ACTIONS.iter().any(|it| it.0 == *key));
    let mode = modes.next();
    if let Some((first, other)) = mode.zip(modes.find(|&other| Some(other) != mode)) {
        return Err(misuse(&format!("options '--{other}' and '--{first}' cannot be used together")));
    }
    Ok(match (verb, mode, args.has("all")) {
        (Some("set"), Some("add"), _) if args.has("value") => {
            die!("--append cannot be used with --value=<pattern>")
        }
        (_, Some(mode), _) => mode,
        (Some("get"), _, true) => "get-all",
        (Some("set"), _, true) => "replace-all",
        (Some("unset"), _, true) => "unset-all",
        (Some(verb), ..) => verb,
        _ => *[None, Some("get"), Some("set"), Some("set")]
            .get(args.operands.len())
            .and_then(Option::as_ref)
            .ok_or_else(|| misuse("no action specified"))?,
    })
}

/// Options end at the first operand, since a value may start with a dash.
async fn parse_options(g: &mut Git, mut words: Vec<Vec<u8>>) -> Result<Option<Args>> {
    const IN_ORDER: Spec = SPEC.parsing(Parsing::OptionsFirst);
    if let Some(first) = words.first_mut().filter(|first| *first == b"-h") {
        *first = cat!("--help");
    }
    let mut parsed = None;
    let keep = IN_ORDER.dispatch(&mut g.p, words, |_, args| {
        parsed = Some(args);
        Box::pin(std::future::ready(Ok(Status::SUCCESS)))
    });
    keep.await.map_err(|error| crate::options::in_gits_words(&g.p, &SPEC, error))?;
    Ok(parsed)
}

impl Request {
    /// Gives nothing if the words asked for help, which has then been printed.
    pub async fn parse(g: &mut Git, mut words: Vec<Vec<u8>>) -> Result<Option<Self>> {
        let Some(args) = parse_options(g, words.clone()).await? else { return Ok(None) };
        let has_mode = args.options.iter().any(|given| ACTIONS.iter().any(|action| action.0 == given.key));
        let is_verb =
            |verb: &&str| !has_mode && args.operands.first().is_some_and(|word| word == verb.as_bytes());
        let verb = VERBS.into_iter().find(is_verb);
        if verb.is_none() {
            return Self::new(g, args, None).map(Some);
        }
        words.remove(words.len() - args.operands.len());
        parse_options(g, words).await?.map(|args| Self::new(g, args, verb)).transpose()
    }

    fn new(g: &Git, args: Args, verb: Option<&'static str>) -> Result<Self> {
        let (kind, action) = (chosen_type(&args)?, chosen_action(&args, verb)?);
        let (_, least, most) = ACTIONS.into_iter().find(|row| row.0 == action).unwrap_or_default();
        let most = if verb.is_some() { least } else { most };
        if !(least..=most).contains(&args.operands.len()) {
            let wanted = if least == most { least.to_string() } else { format!("from {least} to {most}") };
            return Err(misuse(&format!("wrong number of arguments, should be {wanted}")));
        }
        let typed = args.operands.get(least).filter(|_| !action.starts_with("get-color"));
        let values = match (args.value("value").or(typed.map(|word| &word[..])), args.has("fixed-value")) {
            (None, true) => return Err(misuse("--fixed-value only applies with 'value-pattern'")),
            (None, false) => Values::Any,
            (Some(text), true) => Values::Exactly(text.to_vec()),
            (Some([b'!', text @ ..]), false) => Values::Matching(pattern(g, text, "pattern")?, false),
            (Some(text), false) => Values::Matching(pattern(g, text, "pattern")?, true),
        };
        let writes_value = matches!(action, "set" | "add" | "replace-all");
        if args.has("default") && action != "get" {
            return Err(misuse("--default is only applicable to --get"));
        } else if args.has("comment") && !writes_value {
            return Err(misuse("--comment is only applicable to add/set/replace operations"));
        } else if args.has("name-only") && verb.is_none() && !matches!(action, "list" | "get-regexp") {
            return Err(misuse("--name-only is only applicable to --list or --get-regexp"));
        }
        Ok(Self { args, action, values, kind })
    }

    /// A setting's value in the plain form of the type that was asked for.
    pub fn typed(&self, g: &Git, setting: &Setting) -> Result<Option<Vec<u8>>> {
        let text = setting.value.as_deref();
        let boolean = truth(text).map(|value| value.to_string().into_bytes());
        Ok(Some(match self.kind {
            None => return Ok(setting.value.clone()),
            Some("bool") => setting.boolean()?.to_string().into(),
            Some("bool-or-str") => boolean.unwrap_or(text.unwrap_or_default().to_vec()),
            Some("bool-or-int") if setting.integer().is_err() && boolean.is_some() => {
                boolean.unwrap_or_default()
            }
            Some("int" | "bool-or-int") => cat!(setting.integer()?),
            Some("path") => match setting.text()? {
                [b'~', rest @ ..]
                    if g.env("HOME").is_none() || rest.first().is_some_and(|&next| next != b'/') =>
                {
                    die!("failed to expand user dir in: '~", rest, "'")
                }
                path => g.expand_home(path),
            },
            Some("color") => {
                let words = setting.text()?;
                let bad = || setting.invalid(&cat!("invalid color value: ", words));
                crate::color::parse(words).ok_or_else(bad)?.into()
            }
            Some(_) => {
                let date = setting.text()?;
                let bad = || {
                    setting.invalid(&cat!("'", date, "' for '", setting.key, "' is not a valid timestamp"))
                };
                let moment = g.parse_expiry(date).ok_or_else(bad)?;
                if moment == i64::MAX { cat!(u64::MAX) } else { cat!(moment) }
            }
        }))
    }
}
