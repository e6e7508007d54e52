//! Hints for things that were refused or are missing, in terms of the command line and the Rust and TypeScript APIs.
//!
//! The kernel reports each [`Obstacle`] as data, and this is the one place that turns it into a hint.

use hermitsh_engines::glob;
use hermitsh_engines::quote::shell_escape;
use hermitsh_kernel::Obstacle;

/// Commonly wanted programs that are not here, each with what to use instead. The first match wins.
const ALTERNATIVES: &[(&[&str], &str)] = &[
    #[cfg(unix)]
    (&["python", "python3"], "use awk or jq; on the host, `hermitsh install python3` adds it"),
    #[cfg(unix)]
    (&["pip", "pip3"], "on the host, `hermitsh install python3` adds it"),
    #[cfg(unix)]
    (&["sqlite3"], "on the host, `hermitsh install sqlite3` adds it"),
    #[cfg(unix)]
    (
        &["js", "node", "qjs"],
        "js runs JavaScript without Node's modules; on the host, `hermitsh install js` adds it",
    ),
    (&["python", "python3", "node", "ruby", "php"], "awk and jq are the languages here, beside bash"),
    (&["perl"], "use sed -E, awk or grep -P"),
    (&["vi", "vim", "nano", "ed", "emacs"], "edit files with sed -i, patch or a here-document"),
    (&["sudo", "su"], "there is one user; run the command without it"),
    (
        &["apt", "apt-get", "brew", "pip", "pip3", "npm", "npx"],
        "no programs can be installed this way; `ls /usr/bin` lists the commands",
    ),
    (&["ag", "ack"], "use rg or grep -r"),
    (&["fd", "fdfind", "locate"], "use find or rg --files"),
    (&["bat"], "use cat -n"),
    (&["rsync"], "use cp -a"),
    (&["free", "top", "htop", "vmstat"], "df shows the sandbox's memory, and ps its processes"),
    (&["man", "info"], "use COMMAND --help, or help for a builtin"),
];

/// The hint for build output that an apply left out.
#[cfg(unix)]
pub(crate) const BUILD_OUTPUT: &str =
    "--build-output or ApplyOptions::build_output applies it, as does naming its path";

/// The hint for the host's program `name`, which did not see the sandbox's changes.
#[cfg(all(feature = "host-commands", unix))]
pub(crate) fn unseen_changes(name: &str) -> String {
    let name = shell_escape(name.as_bytes());
    format!("--jail {name} runs it on the sandbox's files, or `hermitsh apply` writes them to the host first")
}

/// The hint for a notice about `obstacle`. Only a missing command or a native program can have none.
pub(crate) fn advise(obstacle: Obstacle) -> Option<String> {
    Some(match obstacle {
        Obstacle::Credentials(path) => {
            let mut pattern = Vec::new();
            glob::escape(path, &mut pattern);
            format!(
                "ask the user; --allow-read {} grants it, or allow_read in Rust and allowRead in TypeScript",
                shell_escape(&pattern)
            )
        }
        Obstacle::ReadDenied => {
            "--deny-read covers it, or deny_read in Rust and denyRead in TypeScript".into()
        }
        Obstacle::GitSetting => {
            "--allow-git-settings, Builder::allow_git_settings or allowGitSettings grants that".into()
        }
        Obstacle::Url(prefix) => {
            format!("the host can grant it with --allow-net {prefix}, or Network::allow")
        }
        Obstacle::Method(method) => {
            format!("the host can grant it with --allow-method {method}, or Network::methods")
        }
        Obstacle::PrivateAddress => {
            "the host can grant it by naming the address or localhost in --allow-net, \
                                     or with Network::allow_private_addresses or denyPrivateRanges: false"
                .into()
        }
        Obstacle::Wasm => "ask the user; on the command line, --allow-wasm grants it".into(),
        Obstacle::RuntimeFiles => "on the host, `hermitsh install` updates a runtime".into(),
        Obstacle::OutdatedRuntime(name) => format!("on the host, run `hermitsh install {name}` again"),
        Obstacle::NeedsHostProgram => {
            "the host's own program can do it; ask the user to grant that with --jail NAME".into()
        }
        Obstacle::NativeProgram if cfg!(unix) => {
            "ask the user; on the command line, --jail '*' runs them confined".into()
        }
        Obstacle::NativeProgram => return None,
        Obstacle::MissingCommand(name) => {
            let alternative = ALTERNATIVES.iter().find(|(names, _)| names.contains(&name)).map(|it| it.1);
            match (jail_for(name), alternative) {
                (Some(jail), Some(alternative)) if !matches!(name, "npm" | "npx") => {
                    format!("{alternative}; {jail}")
                }
                (jail, alternative) => jail.or(alternative.map(Into::into))?,
            }
        }
    })
}

/// The way to a missing command through the jail, if the host has such a program.
#[cfg(all(feature = "jail", target_os = "linux"))]
fn jail_for(name: &str) -> Option<String> {
    crate::jail::find_on_host(Some(name).filter(|name| !name.contains('/'))?.as_ref())?;
    Some(format!("the host has it, and the user can grant it with --jail {}", shell_escape(name.as_bytes())))
}

#[cfg(not(all(feature = "jail", target_os = "linux")))]
fn jail_for(_: &str) -> Option<String> {
    None
}
