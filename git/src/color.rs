//! Git's words for colours, and whether a command is to use any.
//!
//! Nothing is a terminal, so `auto` means no colour.

use bstr::ByteSlice;

use crate::bytes::number;
use crate::fail::Result;
use crate::options::Line;
use crate::repo::Git;

/// What ends coloured text.
pub const RESET: &str = "\x1b[m";

const NAMES: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
/// The attributes, by the number that turns each on. Twenty more turns it off.
const ATTRIBUTES: [&str; 10] = ["", "bold", "dim", "italic", "ul", "blink", "", "reverse", "", "strike"];

/// The code of one colour, which is empty for `normal`. `base` is 30 for the foreground, and 40 for the background.
fn code(word: &str, base: usize) -> Option<String> {
    let word = word.to_ascii_lowercase();
    let named = |name| NAMES.iter().position(|&known| known == name);
    let bright = word.strip_prefix("bright").and_then(named).map(|at| at + 8);
    if let Some(hex) = word.strip_prefix('#').filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        let (len, scale) = [(1, 17), (2, 1)].into_iter().find(|(len, _)| hex.len() == 3 * len)?;
        let part = |at: usize| u8::from_str_radix(&hex[at * len..][..len], 16).unwrap_or(0) * scale;
        return Some(format!("{};2;{};{};{}", base + 8, part(0), part(1), part(2)));
    }
    Some(match named(&word).or(bright).or(number::<u8>(word.as_bytes()).map(usize::from)) {
        Some(at @ 0..8) => (base + at).to_string(),
        Some(at @ 8..16) => (base + 52 + at).to_string(),
        Some(at) => format!("{};5;{at}", base + 8),
        None if word == "default" => (base + 9).to_string(),
        None if word == "normal" || word == "-1" => String::new(),
        None => return None,
    })
}

/// The escape sequence for words such as `bold red`, unless they are malformed. It is empty if they change nothing.
pub fn parse(words: &[u8]) -> Option<String> {
    let (mut resets, mut attributes, mut colors) = (false, std::collections::BTreeSet::new(), Vec::new());
    for word in words.to_str().ok()?.split_ascii_whitespace() {
        if word.eq_ignore_ascii_case("reset") {
            resets = true;
        } else if let Some(code) = code(word, 30 + 10 * colors.len()).filter(|_| colors.len() < 2) {
            colors.push(code);
        } else {
            let name = word.strip_prefix("no-").or(word.strip_prefix("no")).unwrap_or(word);
            let on = ATTRIBUTES.iter().position(|&known| known == name && !name.is_empty())?;
            attributes.insert(if name == word { on } else { 20 + on.max(2) });
        }
    }
    let mut codes = Vec::from_iter(resets.then(String::new));
    codes.extend(attributes.iter().map(usize::to_string).chain(colors).filter(|code| !code.is_empty()));
    Some(if codes.is_empty() { String::new() } else { format!("\x1b[{}m", codes.join(";")) })
}

/// Text in a colour, which may be none.
pub fn painted(color: &str, text: &[u8]) -> Vec<u8> {
    cat!(color, text, if color.is_empty() { "" } else { RESET })
}

/// Whether the value of `--color` asks for colour.
pub fn is_asked(value: Option<&[u8]>) -> Result<bool> {
    match &value.unwrap_or(b"always").to_ascii_lowercase()[..] {
        b"always" => Ok(true),
        b"never" | b"auto" => Ok(false),
        _ => Err(exit!(129, "error: option `color' expects \"always\", \"auto\", or \"never\"")),
    }
}

impl Git {
    /// Whether `color.AREA`, or else `color.ui`, asks for colour.
    pub fn is_color_configured(&self, area: &str) -> bool {
        let setting = |area| self.config.all(cat!("color.", area)).next_back();
        let value = setting(area).or(setting("ui")).and_then(|setting| setting.value.as_deref());
        value.is_some_and(|value| value.eq_ignore_ascii_case(b"always"))
    }

    /// Whether a command is to use colour: by `--color` and `--no-color`, or else by the settings of its `area`.
    pub fn wants_color(&self, line: &Line, area: &str) -> Result<bool> {
        match line.switch("color") {
            Some(true) => is_asked(
                line.options
                    .iter()
                    .rfind(|given| given.key == "color")
                    .and_then(|given| given.value.as_deref()),
            ),
            Some(false) => Ok(false),
            None => Ok(self.is_color_configured(area)),
        }
    }

    /// The escape sequence of `color.AREA.SLOT`, or else that of the words `usual`.
    pub fn color(&self, area: &str, slot: &str, usual: &str) -> Result<String> {
        let key = format!("color.{area}.{slot}").to_ascii_lowercase();
        let words = self.config.get(&key).unwrap_or(usual.as_bytes());
        parse(words).ok_or_else(|| {
            exit!(
                128,
                "error: invalid color value: ",
                words,
                "\nfatal: unable to parse '",
                key,
                "' from config"
            )
        })
    }
}
