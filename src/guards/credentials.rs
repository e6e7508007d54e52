//! Which of the host's files plainly hold credentials. `docs/security.md` has the same list.

use std::sync::LazyLock;

use bstr::{ByteSlice, Finder};
use hermitsh_vfs::Suspicion::{Certain, Possible};
use hermitsh_vfs::{Exposure, Inspection, Suspicion, path};

/// The names of credential files. Some count only inside a certain directory, which is then included.
const FILES: [&str; 16] = [
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".dev.vars",
    ".docker/config.json",
    ".envrc",
    ".git-credentials",
    ".htpasswd",
    ".kube/config",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".vault-token",
    "_netrc",
    "credentials.json",
    "etc/shadow",
    "gh/hosts.yml",
];
/// Directories in which every file counts.
const DIRECTORIES: [&str; 4] = ["/.aws/", "/.config/gcloud/", "/.gnupg/", "/.ssh/"];
const EXTENSIONS: [&str; 7] = ["env", "jks", "key", "keystore", "p12", "pfx", "ppk"];
const SSH_KEYS: [&str; 4] = ["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];
/// Words in a name that mark a file as meant to be public.
const PUBLIC: [&str; 10] =
    ["default", "defaults", "dist", "example", "examples", "pub", "sample", "schema", "template", "tmpl"];
/// A setting whose name ends in one of these has a credential as its value.
const SECRET_SETTINGS: [&str; 7] =
    ["_auth", "authident", "extraheader", "password", "secret", "smtppass", "token"];

/// How much of a file is looked at to tell whether it is a key.
const HEAD: usize = 32 << 10;

/// An inspection of a file's first bytes, which withholds the whole file if it finds credentials.
const fn withholding(kind: &'static str, finds_credentials: fn(&[u8]) -> bool) -> Inspection {
    Inspection { kind, needs: HEAD, finds_credentials, if_found: Exposure::Withheld, allows_appending: false }
}

/// An inspection of a whole file, which stays readable with any credentials masked.
const fn masking(kind: &'static str, finds_credentials: fn(&[u8]) -> bool) -> Inspection {
    Inspection { needs: usize::MAX, if_found: Exposure::Masked, ..withholding(kind, finds_credentials) }
}

/// A `.pem` file counts unless it has only certificates or public keys.
static PEM: Inspection =
    withholding("PEM", |text| has_block(text, "PRIVATE KEY") || !has_block(text, "") && !text.is_empty());
/// A file whose name is one that keys often have counts if it holds a private key.
static KEY: Inspection = withholding("key", |text| has_block(text, "PRIVATE KEY"));
/// A `.json` file counts if it is the key of a cloud's service account.
static JSON: Inspection =
    withholding("JSON", |text| text.contains_str("\"private_key\"") && text.contains_str("PRIVATE KEY-----"));
/// A package manager's settings count if they give it a token.
static REGISTRY: Inspection = Inspection { allows_appending: true, ..withholding("registry", has_secrets) };
/// Git's configuration files may have credentials among other settings.
static GIT_CONFIG: Inspection = masking("git configuration", |text| is_git_config(text) && has_secrets(text));
/// Git's logs may quote a URL with a password in it.
static GIT_LOG: Inspection = masking("git log", has_secrets);

/// Whether a name is that of an example or of a public key.
pub fn is_public(name: &[u8]) -> bool {
    let has = |wanted: &str| {
        name.split(|byte| b".-_".contains(byte)).any(|word| word.eq_ignore_ascii_case(wanted.as_bytes()))
    };
    // `.env.example.local` is somebody's own copy of the example, and `.env.local.example` is not.
    PUBLIC.into_iter().any(has) && !name.to_ascii_lowercase().ends_with(b".local")
}

/// Whether the file at a path certainly or possibly holds credentials. Case is ignored, as some filesystems ignore it.
pub fn suspect(at: &[u8]) -> Option<Suspicion> {
    // The jail asks about every file of a mount, and preparing a search takes longer than making it.
    static HIDDEN: LazyLock<Finder> = LazyLock::new(|| Finder::new("/."));
    let mut at = [b"/", at].concat();
    at.make_ascii_lowercase();
    let (mut rest, mut in_git, mut is_inside) = (&at[..], None, false);
    while let Some(start) = HIDDEN.find(rest) {
        rest = &rest[start..];
        in_git = rest.strip_prefix(b"/.git/").or(in_git);
        is_inside |= DIRECTORIES.iter().any(|dir| rest.starts_with(dir.as_bytes()));
        rest = &rest[1..];
    }
    // Emacs keeps unsaved text in `#NAME#`.
    let name = path::basename(&at).trim_with(|c| c == '#');
    let extension = name.rfind_byte(b'.').map(|dot| &name[dot + 1..]);
    let has = |word: &str| name.windows(word.len()).any(|part| part == word.as_bytes());
    let is_variant = |stem: &str| {
        let rest = name.strip_prefix(stem.as_bytes());
        rest.is_some_and(|rest| rest.first().is_none_or(|next| !next.is_ascii_alphanumeric()))
    };
    let is_listed = |file: &str| at.strip_suffix(file.as_bytes()).is_some_and(|dir| dir.ends_with(b"/"));
    if let Some(inner) = in_git {
        let is_in = |dir: &str| path::components(inner).rev().skip(1).any(|part| part == dir.as_bytes());
        match name {
            b"config" | b"config.worktree" => return Some(Possible(&GIT_CONFIG)),
            _ if is_in("logs") || name == b"fetch_head" => return Some(Possible(&GIT_LOG)),
            // Objects and references are not worth a look, and a branch may have any name.
            _ if is_in("objects") || is_in("refs") => return None,
            _ if !inner.contains(&b'/') && extension.is_none() => return None,
            _ => {}
        }
    }
    let is_named = is_variant(".env")
        || FILES.into_iter().any(is_listed)
        || extension.is_some_and(|extension| EXTENSIONS.iter().any(|it| it.as_bytes() == extension))
        || SSH_KEYS.into_iter().any(is_variant) && matches!(extension, None | Some(b"bak" | b"old"));
    is_inside |= at.starts_with(b"//proc/") && name == b"environ";
    match (name, extension) {
        _ if is_named && !is_public(name) || is_inside && !name.ends_with(b".pub") => Some(Certain),
        (b"config" | b"config.worktree" | b".gitmodules", _) => Some(Possible(&GIT_CONFIG)),
        // These are how copies of the configuration are named, and the files that it includes.
        (_, Some(_)) if has("gitconfig") || path::dirname(&at).ends_with(b"/.git") => {
            Some(Possible(&GIT_CONFIG))
        }
        (b".npmrc" | b".yarnrc.yml", _) => Some(Possible(&REGISTRY)),
        (_, Some(b"pem")) => Some(Possible(&PEM)),
        (_, Some(b"json")) => Some(Possible(&JSON)),
        (_, None | Some(b"asc" | b"bak" | b"crt" | b"key" | b"old" | b"p8" | b"priv")) => {
            Some(Possible(&KEY))
        }
        (_, Some(b"txt")) if has("key") => Some(Possible(&KEY)),
        _ => None,
    }
}

/// Whether `text` has a PEM block whose first line says `what`.
fn has_block(text: &[u8], what: &str) -> bool {
    let mut lines = text.lines().map(|line| line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line));
    lines.any(|line| line.starts_with(b"-----BEGIN ") && line.contains_str(what))
}

fn has_secrets(text: &[u8]) -> bool {
    !secrets(text).is_empty()
}

fn is_git_config(text: &[u8]) -> bool {
    let sections = ["[core", "[credential", "[http", "[remote", "[sendemail", "[submodule", "[url", "[user"];
    text.lines().any(|line| {
        let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line).trim_ascii().to_ascii_lowercase();
        sections.iter().any(|section| line.starts_with(section.as_bytes()))
    })
}

/// The range of a URL's user and password. `start` is the position just after its `://`.
fn credentials_of_url(text: &[u8], start: usize) -> Option<std::ops::Range<usize>> {
    let authority = text[start..].split(|byte| b"/\"".contains(byte) || byte.is_ascii_whitespace()).next()?;
    let user = &authority[..authority.rfind_byte(b'@')?];
    // A token often takes the place of the user name, except with SSH.
    let is_ssh = text[..start].ends_with(b"ssh://");
    (!is_ssh || user.contains(&b':')).then_some(start..start + user.len())
}

/// The range of a setting's value, if the setting is a credential. `sign` is the position of its `=` or `:`.
fn value_of_setting(text: &[u8], sign: usize) -> Option<std::ops::Range<usize>> {
    let name = text[..sign].trim_ascii_end();
    let ends = |end: &&str| name[name.len().saturating_sub(end.len())..].eq_ignore_ascii_case(end.as_bytes());
    let rest = SECRET_SETTINGS.iter().any(ends).then(|| text[sign + 1..].lines().next())??;
    let value = rest.trim_ascii();
    let start = sign + 1 + rest.len() - rest.trim_ascii_start().len();
    // A reference to a variable is how a credential is kept out of a file.
    let is_reference = value.trim_start_with(|c| c == '"' || c == '\'').starts_with(b"$");
    (!value.is_empty() && !is_reference).then_some(start..start + value.len())
}

/// The byte ranges of the credentials in a settings file or a log.
fn secrets(text: &[u8]) -> Vec<std::ops::Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    for line in text.lines_with_terminator() {
        let urls = line.find_iter("://").filter_map(|scheme| credentials_of_url(line, scheme + 3));
        // The line of a log starts with an object's name, and goes on as free text.
        let is_setting = !line.get(..40).is_some_and(|start| start.iter().all(u8::is_ascii_hexdigit));
        let is_sign = |sign: &usize| line[*sign] == b'=' || line[*sign..].starts_with(b": ");
        let value = (0..line.len()).filter(is_sign).find_map(|sign| value_of_setting(line, sign));
        found.extend(urls.chain(value.filter(|_| is_setting)).map(|span| at + span.start..at + span.end));
        at += line.len();
    }
    found.retain(|span| text[span.clone()].iter().any(|&byte| byte != b'*'));
    found
}

/// Puts stars in place of credentials. The length stays, so the file's size is still true, and so does its syntax.
pub fn mask(text: &mut [u8]) {
    for span in secrets(text) {
        let (mut is_escaped, last) = (false, span.end - 1);
        for at in span {
            let is_syntax = !is_escaped && (text[at] == b'"' || text[at] == b'\\' && at == last);
            is_escaped = !is_escaped && text[at] == b'\\';
            if !is_syntax {
                text[at] = b'*';
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        mask(&mut bytes);
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn masks_keep_the_length_and_the_syntax() {
        assert_eq!(
            masked("\turl = https://bot:p@ss@h.test/a@b\r\n"),
            "\turl = https://********@h.test/a@b\r\n"
        );
        assert_eq!(masked("[url \"https://token@h.test/\"]"), "[url \"https://*****@h.test/\"]");
        assert_eq!(masked("\textraHeader = \"Auth: \\\"x\\\"\"\n"), "\textraHeader = \"***********\"\n");
        assert_eq!(masked("\thelper = \"!echo password=x\""), "\thelper = \"!echo password=*\"");
        let log = "0".repeat(40) + " A\tcommit: token=1";
        for plain in ["url = ssh://git@h.test/r", "url = git@h.test:r", "token = ${T}", &log] {
            assert_eq!(masked(plain), plain);
        }
    }
}
