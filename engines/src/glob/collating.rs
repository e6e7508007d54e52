//! The names that POSIX gives to characters, for `[[.name.]]`.

/// The names of each run of consecutive characters, after the first character. A comma joins synonyms.
const RUNS: [(u8, &str); 5] = [
    (
        0,
        "NUL SOH STX ETX EOT ENQ ACK alert,BEL backspace,BS tab,HT newline,LF vertical-tab,VT form-feed,FF \
         carriage-return,CR SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC IS4,FS IS3,GS IS2,RS IS1,US",
    ),
    (
        b' ',
        "space exclamation-mark quotation-mark number-sign dollar-sign percent-sign ampersand apostrophe \
         left-parenthesis right-parenthesis asterisk plus-sign comma hyphen,hyphen-minus,minus,dash \
         period,full-stop slash,solidus zero one two three four five six seven eight nine colon semicolon \
         less-than-sign equals-sign greater-than-sign question-mark commercial-at",
    ),
    (
        b'[',
        "left-square-bracket backslash,reverse-solidus right-square-bracket circumflex,circumflex-accent \
         underscore,low-line grave-accent",
    ),
    (b'{', "left-brace,left-curly-bracket vertical-line right-brace,right-curly-bracket tilde"),
    (0x7f, "DEL"),
];

pub fn named(name: &[u8]) -> Option<char> {
    RUNS.iter().find_map(|(first, run)| {
        let offset =
            run.split(' ').position(|names| names.split(',').any(|known| known.as_bytes() == name))?;
        Some(char::from(first + offset as u8))
    })
}
