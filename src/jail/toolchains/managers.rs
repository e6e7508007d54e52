//! What version managers and package managers keep for a user, and the variables that lead them to it.
//!
//! nvm, fnm, SDKMAN! and conda need no entry here: they put an installation's own `bin` on `PATH`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::files::{fits, glob};
use super::plan::Plan;
use super::{Request, installations};

/// The parts of pyenv, and of the managers that are built like it.
const SHIMMED: &str = "bin libexec plugins shims version versions pyenv.d rbenv.d nodenv.d";

/// For each manager: the variable that names its directory, where that is by default, and the parts that are shown.
const MANAGERS: [(&str, &str, &str); 15] = [
    ("ASDF_DATA_DIR", ".asdf", "bin installs lib libexec plugins shims"),
    ("CARGO_HOME", ".cargo", "bin config config.toml git registry"),
    ("COREPACK_HOME", ".cache/node/corepack", "lastKnownGood.json v1"),
    ("GEM_HOME", ".gem", "extensions gems specifications"),
    ("GOMODCACHE", "go/pkg/mod", "."),
    ("GRADLE_RO_DEP_CACHE", ".gradle/caches", "modules-2"),
    ("MISE_CONFIG_DIR", ".config/mise", "config.toml"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs plugins shims"),
    ("NODENV_ROOT", ".nodenv", SHIMMED),
    ("PYENV_ROOT", ".pyenv", SHIMMED),
    ("PYTHONUSERBASE", ".local", "lib/python*"),
    ("RBENV_ROOT", ".rbenv", SHIMMED),
    ("RUSTUP_HOME", ".rustup", "settings.toml toolchains"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "cpython-* pypy-*"),
    ("VOLTA_HOME", ".volta", "bin layout.v* tools"),
];
/// Where those managers keep whole installations, each of which may have credentials of its own.
const INSTALLED: &str = "versions/* installs/*/* tools/image/node/*";
/// What is covered in a manager's directory. Cargo's may lie in `/usr`. Go's clones record URLs with passwords.
const PRIVATE: &str = "credentials credentials.toml cache/vcs";

/// Variables that name an installation.
const INSTALLATIONS: &str = "CONDA_PREFIX DOTNET_ROOT GOROOT JAVA_HOME MAVEN_HOME VIRTUAL_ENV";
/// Variables that list directories. They keep those that the jail has.
const LISTS: &str = "GEM_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH";
/// Variables that choose among installed versions.
const VERSIONS: &str =
    "ASDF_*_VERSION MISE_*_VERSION NODENV_VERSION PYENV_VERSION RBENV_VERSION RUSTUP_TOOLCHAIN";
/// These make tools use what they have, or fail at once, where they would keep trying the network.
const OFFLINE: [(&str, &str); 11] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("GOPROXY", "off"),
    ("MAVEN_ARGS", "--offline"),
    ("MISE_OFFLINE", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_RETRIES", "0"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("UV_OFFLINE", "1"),
    ("npm_config_fetch_retries", "0"),
    ("npm_config_update_notifier", "false"),
];

/// Shows the managers that the user has, and returns their variables.
pub fn show(plan: &mut Plan, request: &Request) -> Vec<(OsString, OsString)> {
    let mut variables: Vec<_> = OFFLINE.iter().map(|(name, value)| (name.into(), value.into())).collect();
    let home = plan.home.clone();
    let in_home = |path: &str| home.as_ref().map(|home| home.join(path));
    for (variable, default, parts) in MANAGERS {
        let moved = [("GOPATH", "go/"), ("XDG_DATA_HOME", ".local/share/"), ("XDG_CONFIG_HOME", ".config/")]
            .iter()
            .find_map(|(name, usual)| Some(request.paths(name).next()?.join(default.strip_prefix(usual)?)));
        let Some(dir) = request.paths(variable).next().or(moved).or_else(|| in_home(default)) else {
            continue;
        };
        if show_parts(plan, &dir, parts) {
            variables.push((variable.into(), dir.into()));
        }
    }
    if let Some(dir) = in_home(".m2/repository").filter(|dir| show_parts(plan, dir, ".")) {
        // Maven disowns what came from a mirror that its settings do not name, unless it finds no record of that.
        let mut options = OsString::from("-Daether.enhancedLocalRepository.trackingFilename=none");
        options.extend([" -Dmaven.repo.local=".as_ref(), dir.as_os_str()]);
        variables.push(("MAVEN_OPTS".into(), options));
    }
    // These are looked for upwards from the working directory, which in the jail is not beneath the host's home.
    for name in [".python-version", ".ruby-version", ".tool-versions"] {
        if let Some(file) = in_home(name).filter(|file| file.is_file() && plan.show(file)) {
            plan.link([(Path::new("/home").join(name), file)]);
        }
    }
    variables
}

/// Shows the parts of a manager's directory. Returns whether the jail has any.
fn show_parts(plan: &mut Plan, dir: &Path, parts: &str) -> bool {
    let Some(route) = plan.route(dir, false).filter(|route| route.end.is_dir()) else { return false };
    let shown = glob(dir, parts).iter().filter(|part| plan.show(part)).count();
    if shown > 0 {
        glob(&route.end, PRIVATE).iter().for_each(|path| plan.cover(path));
        plan.cover_secrets(dir, "config config.toml");
        for prefix in glob(&route.end, INSTALLED).iter().filter(|prefix| !prefix.is_symlink()) {
            installations::cover_credentials(plan, prefix);
        }
    }
    shown > 0 || plan.is_in_project(&route.end)
}

/// Shows the installations that the host's variables select, and returns those variables.
pub fn selections(plan: &mut Plan, request: &Request) -> Vec<(OsString, OsString)> {
    let is_version = |name: &OsString| name.to_str().is_some_and(|name| fits(name, VERSIONS));
    let mut variables: Vec<_> = request.environment.iter().filter(|it| is_version(&it.0)).cloned().collect();
    for name in INSTALLATIONS.split(' ').chain(LISTS.split(' ')) {
        let is_there = |dir: &PathBuf| {
            if fits(name, INSTALLATIONS) {
                installations::show(plan, dir);
            }
            let route =
                plan.route(dir, false).filter(|it| !plan.is_shared(&it.end) && plan.is_visible(&it.end));
            route.map(|route| plan.link(route.links.into_iter().filter(|_| !route.is_steered))).is_some()
        };
        let value = std::env::join_paths(request.paths(name).filter(is_there)).unwrap_or_default();
        variables.extend((!value.is_empty()).then(|| (name.into(), value)));
    }
    variables
}
