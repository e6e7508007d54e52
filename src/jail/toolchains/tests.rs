use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{Request, Toolchains, find};

/// A made-up home, with credentials and with a project in `~/work/app`. `~` in any text stands for it.
struct Host {
    _dir: tempfile::TempDir,
    home: PathBuf,
    found: Toolchains,
}

impl Host {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = dir.path().canonicalize().unwrap().join("home");
        let host = Self { _dir: dir, home, found: Toolchains::default() };
        host.files("notes .ssh/id_rsa .local/share/keyrings/login work/app/README work/other/lib/code.py");
        host
    }

    fn expand(&self, text: &str) -> String {
        text.replace('~', self.home.to_str().unwrap())
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.place(name), self.expand(text)).unwrap();
    }

    fn program(&self, name: &str, text: &str) {
        self.write(name, text);
        fs::set_permissions(self.home.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Makes empty files. A name that ends in `*` is a program's.
    fn files(&self, names: &str) {
        for name in names.split_whitespace() {
            name.strip_suffix('*').map_or_else(|| self.write(name, ""), |name| self.program(name, ""));
        }
    }

    fn link(&self, name: &str, target: &str) {
        symlink(self.expand(target), self.place(name)).unwrap();
    }

    fn python(&self, at: &str) {
        self.files(&format!("{at}/bin/python3.12* {at}/lib/python3.12/os.py {at}/etc/private"));
        self.link(&format!("{at}/bin/python3"), "python3.12");
    }

    fn venv(&self, at: &str, base: &str) {
        self.write(&format!("{at}/pyvenv.cfg"), &format!("home = ~/{base}/bin\r\nversion = 3.12\r\n"));
        self.files(&format!("{at}/lib/python3.12/site-packages/a.py {at}/pip.conf"));
        self.link(&format!("{at}/bin/python"), &format!("~/{base}/bin/python3"));
    }

    /// Searches with some `NAME=VALUE` words and granted programs, and checks what holds for every search.
    fn find(&mut self, environment: &str, programs: &str) {
        let environment = self.expand(&format!("{environment} HOME=~"));
        let pairs = environment.split_whitespace().filter_map(|word| word.split_once('='));
        let environment: Vec<_> = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let programs: Vec<_> = self.expand(programs).split_whitespace().map(PathBuf::from).collect();
        let projects = [self.home.join("work/app")];
        self.found = find(&Request { environment: &environment, programs: &programs, projects: &projects });
        let Toolchains { shown, links, covered, .. } = &self.found;
        let made: Vec<_> = shown.iter().chain(links.iter().map(|(link, _)| link)).collect();
        assert!(
            made.iter().all(|path| made.iter().filter(|it| path.starts_with(it)).count() == 1),
            "{made:?}"
        );
        assert!(made.iter().all(|path| !path.starts_with(&projects[0])), "{made:?}");
        assert!(shown.iter().chain(covered).all(|path| path.canonicalize().unwrap() == *path));
        assert!(covered.iter().all(|path| shown.iter().any(|dir| path.starts_with(dir))));
        self.hides("notes .ssh/id_rsa .local/share/keyrings/login work/app/README work/other/lib/code.py");
    }

    /// Whether a path leads to a file of the host when it is followed in the jail.
    fn is_readable(&self, path: &Path) -> bool {
        let is_in = |dirs: &[PathBuf], path: &Path| dirs.iter().any(|dir| path.starts_with(dir));
        let Some(link) = path.ancestors().filter(|it| it.is_symlink()).last() else {
            let path = path.canonicalize().unwrap();
            return is_in(&self.found.shown, &path) && !is_in(&self.found.covered, &path);
        };
        let dir = link.parent().unwrap().canonicalize().unwrap();
        let is_made = self.found.links.iter().any(|(it, _)| *it == dir.join(link.file_name().unwrap()));
        let next = dir.join(link.read_link().unwrap()).join(path.strip_prefix(link).unwrap());
        (is_made || is_in(&self.found.shown, &dir) || dir.starts_with(self.home.join("work/app")))
            && self.is_readable(next.components().as_path())
    }

    #[track_caller]
    fn shows(&self, names: &str) {
        for name in names.split_whitespace() {
            assert!(self.is_readable(&self.home.join(name)), "{name} is missing from {:?}", self.found);
        }
    }

    #[track_caller]
    fn hides(&self, names: &str) {
        for name in names.split_whitespace() {
            assert!(!self.is_readable(&self.home.join(name)), "{name} is exposed by {:?}", self.found);
        }
    }

    #[track_caller]
    fn has_path(&self, expected: &str) {
        assert_eq!(std::env::join_paths(&self.found.path).unwrap(), *self.expand(expected));
    }

    #[track_caller]
    fn sets(&self, name: &str, expected: Option<&str>) {
        let value = self.found.variables.iter().find(|(it, _)| it == name).map(|(_, value)| value.clone());
        assert_eq!(value, expected.map(|it| self.expand(it).into()), "{name}");
    }
}

#[test]
fn the_system_is_shown_without_its_private_parts() {
    let mut host = Host::new();
    host.find("API_TOKEN=x", "");
    assert!(host.is_readable(Path::new("/bin/sh")));
    for path in
        ["/etc/passwd", "/etc/ssl/private", "/etc/maven/settings.xml", "/etc/pip.conf", "/opt", "/var"]
    {
        assert!(!host.found.shown.iter().any(|dir| Path::new(path).starts_with(dir)), "{path}");
    }
    assert!(host.found.path.contains(&"/usr/bin".into()));
    host.sets("API_TOKEN", None);
    host.sets("CARGO_HOME", None);
}

#[test]
fn rustup_has_its_caches_and_no_credentials() {
    let mut host = Host::new();
    host.files(".cargo/bin/cargo* .cargo/registry/a .cargo/git/db/a .cargo/credentials.toml");
    host.files("rust/settings.toml rust/toolchains/stable/bin/rustc*");
    host.write(".cargo/config.toml", "[build]\njobs = 2\n");
    host.find("PATH=~/.cargo/bin RUSTUP_HOME=~/rust", "");
    host.shows(".cargo/bin/cargo .cargo/registry/a .cargo/git/db/a .cargo/config.toml");
    host.shows("rust/settings.toml rust/toolchains/stable/bin/rustc");
    host.hides(".cargo/credentials.toml");
    host.sets("CARGO_HOME", Some("~/.cargo"));
    host.sets("RUSTUP_HOME", Some("~/rust"));
    for secret in ["[registry]\ntoken = \"x\"", "proxy = \"http://u:p@h.test\"", "[env]\nAPI_KEY = \"x\""] {
        host.write(".cargo/config.toml", secret);
        host.find("", "");
        host.hides(".cargo/config.toml");
    }
}

#[test]
fn a_manager_that_is_pointed_at_home_does_not_show_it() {
    let mut host = Host::new();
    host.link(".m2/repository", "~");
    host.find(
        "CARGO_HOME=~ GOMODCACHE=~/work JAVA_HOME=~ VIRTUAL_ENV=~/.ssh LD_LIBRARY_PATH=~/work/other/lib",
        "",
    );
    ["GOMODCACHE", "JAVA_HOME", "VIRTUAL_ENV", "LD_LIBRARY_PATH", "MAVEN_OPTS"]
        .iter()
        .for_each(|it| host.sets(it, None));
}

#[test]
fn caches_of_dependencies_are_shown_alone() {
    let mut host = Host::new();
    host.files(".m2/repository/a.jar .m2/settings.xml g/pkg/mod/a g/pkg/mod/cache/vcs/config g/src/own.go");
    host.find("GOPATH=~/g:~/h", "");
    host.shows(".m2/repository/a.jar g/pkg/mod/a");
    host.hides(".m2/settings.xml g/pkg/mod/cache/vcs/config g/src/own.go");
    host.sets("GOMODCACHE", Some("~/g/pkg/mod"));
}

#[test]
fn pyenv_has_all_its_versions() {
    let mut host = Host::new();
    host.python(".pyenv/versions/3.12");
    host.files(".pyenv/shims/python* .pyenv/libexec/pyenv* .pyenv/version");
    host.files(".python-version");
    host.write(".pyenv/versions/3.12/pip.conf", "index-url = https://u:p@h.test/simple");
    host.find("PATH=~/.pyenv/shims PYENV_VERSION=3.12", "");
    host.shows(".pyenv/shims/python .pyenv/libexec/pyenv .pyenv/version .pyenv/versions/3.12/bin/python3");
    host.hides(".pyenv/versions/3.12/pip.conf .pyenv/versions/3.12/etc/private");
    host.shows(".python-version");
    assert!(host.found.links.contains(&("/home/.python-version".into(), host.home.join(".python-version"))));
    host.sets("PYENV_ROOT", Some("~/.pyenv"));
    host.sets("PYENV_VERSION", Some("3.12"));
}

#[test]
fn node_is_found_through_links_and_through_a_grant() {
    let mut host = Host::new();
    host.files(".nvm/.git/config .nvm/v20/bin/node* .nvm/v20/etc/npmrc .nvm/v18/bin/node* .npmrc");
    host.files(".nvm/v20/lib/node_modules/npm/bin/cli.js* .nvm/v20/lib/node_modules/npm/index.js");
    host.link(".nvm/v20/bin/npm", "../lib/node_modules/npm/bin/cli.js");
    host.link("run/shell", "~/.nvm/v20");
    host.find("PATH=~/run/shell/bin", "");
    host.shows("run/shell/bin/node run/shell/bin/npm .nvm/v20/lib/node_modules/npm/index.js");
    host.hides(".nvm/v20/etc/npmrc .nvm/v18/bin/node .nvm/.git/config .npmrc");
    host.has_path("~/run/shell/bin");
    host.find("PATH=/usr/bin", "~/.nvm/v20/bin/npm");
    host.shows(".nvm/v20/bin/node .nvm/v20/bin/npm .nvm/v20/lib/node_modules/npm/index.js");
    host.has_path("/usr/bin:~/.nvm/v20/bin");
}

#[test]
fn conda_has_its_base_and_the_active_environment() {
    let mut host = Host::new();
    for prefix in ["conda", "conda/envs/dev", "conda/envs/old"] {
        host.python(prefix);
        host.files(&format!("{prefix}/conda-meta/state {prefix}/.condarc {prefix}/ssl/cert.pem"));
    }
    host.files("conda/condabin/conda* conda/pkgs/urls.txt");
    host.find("PATH=~/conda/envs/dev/bin:~/conda/condabin", "");
    host.shows(
        "conda/condabin/conda conda/bin/python3 conda/envs/dev/bin/python3 conda/envs/dev/ssl/cert.pem",
    );
    host.hides(
        "conda/.condarc conda/pkgs/urls.txt conda/envs/dev/conda-meta/state conda/envs/old/bin/python3",
    );
}

#[test]
fn tools_in_local_bin_bring_only_their_installations() {
    let mut host = Host::new();
    host.python("pythons/3.12");
    host.venv(".local/share/pipx/venvs/black", "pythons/3.12");
    host.files(
        ".local/share/pipx/venvs/black/bin/black* .local/lib/python3.12/site-packages/b.py .local/lib/x",
    );
    host.link(".local/bin/black", "~/.local/share/pipx/venvs/black/bin/black");
    host.venv("envs/tool", "pythons/3.12");
    host.program(".local/bin/tool", "#! ~/envs/tool/bin/python -I\n");
    host.find("PATH=~/.local/bin", "");
    host.shows(
        ".local/bin/black .local/bin/tool .local/share/pipx/venvs/black/bin/python envs/tool/pyvenv.cfg",
    );
    host.shows("pythons/3.12/lib/python3.12/os.py .local/lib/python3.12/site-packages/b.py");
    host.hides(".local/lib/x envs/tool/pip.conf pythons/3.12/etc/private");
    host.sets("PYTHONUSERBASE", Some("~/.local"));
}

#[test]
fn other_directories_on_the_path_give_their_programs_at_most() {
    let mut host = Host::new();
    host.files("run* .git/config lib/own bin/tool* bin/todo bin/.env* bin/private/a work/other/bin/deploy*");
    host.files("work/other/.git/config work/other/lib/node_modules/a .ssh/rc* many/.env* many/todo");
    (0..20).for_each(|n| host.program(&format!("many/{n}"), ""));
    host.link("bin/key", "~/.ssh/rc");
    host.link("bin/loop", "loop");
    host.find(
        "PATH=~/bin:~/many:~:/:/tmp:.:bin::~/.ssh:~/work/other/bin:~/work/app/.venv/bin:~/bin:~/none",
        "",
    );
    host.shows("bin/tool many/0");
    host.hides(
        "run lib/own bin/todo bin/.env bin/private/a bin/key many/.env many/todo work/other/bin/deploy",
    );
    host.has_path("~/bin:~/many:~/work/app/.venv/bin");
    host.find("", "~/work/other/bin/deploy ~/run");
    host.shows("work/other/bin/deploy run");
}

#[test]
fn a_venv_in_the_project_brings_its_base() {
    let mut host = Host::new();
    for base in ["a", "b", "c", "unused"] {
        host.python(base);
    }
    host.venv("work/app/env", "a");
    host.venv("work/app/api/.venv", "b");
    host.write("work/app/copied/pyvenv.cfg", "home = ~/c/bin");
    host.find("PATH=~/work/app/api/.venv/bin VIRTUAL_ENV=~/work/app/api/.venv", "");
    host.shows("work/app/env/bin/python work/app/api/.venv/bin/python");
    host.shows("a/lib/python3.12/os.py b/lib/python3.12/os.py c/lib/python3.12/os.py");
    host.hides("a/etc/private unused/bin/python3");
    host.sets("VIRTUAL_ENV", Some("~/work/app/api/.venv"));
}

#[test]
fn a_linked_venv_is_shown_only_if_it_is_active() {
    let mut host = Host::new();
    host.python("base");
    host.venv("envs/app", "base");
    host.link("work/app/.venv", "~/envs/app");
    host.find("", "");
    host.hides("envs/app/lib/python3.12/site-packages/a.py");
    host.find("PATH=~/work/app/.venv/bin", "");
    host.shows("work/app/.venv/bin/python work/app/.venv/lib/python3.12/site-packages/a.py");
}

#[test]
fn a_projects_pointers_lead_only_to_an_installed_python() {
    let mut host = Host::new();
    host.python("real");
    host.files("work/other/bin/python* node/bin/node* node/lib/node_modules/a docs/plan docs/python3*");
    host.link("shortcut", "docs");
    let targets =
        ["~/.ssh", "~", "~/docs", "~/work/other/bin", "~/node/bin", "~/shortcut/../real/bin", "/proc/self"];
    for (n, target) in targets.iter().enumerate() {
        host.write(&format!("work/app/v{n}/pyvenv.cfg"), &format!("home = {target}"));
        host.link(&format!("work/app/v{n}/bin/python"), &format!("{target}/python"));
    }
    host.link("work/app/bin", "~/docs");
    host.link("work/app/tools", "~/node");
    host.link("work/app/linked", "~/docs/python3");
    host.link("work/app/cargo/registry", "~/docs");
    host.program("work/app/script", "#!~/node/bin/node");
    let environment =
        "PATH=~/work/app/bin:~/work/app/tools/bin CARGO_HOME=~/work/app/cargo JAVA_HOME=~/work/app/tools";
    host.find(environment, "~/work/app/script ~/work/app/linked");
    let made = host.found.shown.iter().chain(host.found.links.iter().map(|(link, _)| link));
    assert_eq!(made.filter(|path| path.starts_with(&host.home)).collect::<Vec<_>>(), Vec::<&PathBuf>::new());
}

#[test]
fn the_parts_of_an_installation_do_not_lead_out_of_it() {
    let mut host = Host::new();
    host.python("work/clone");
    host.files("docs/plan docs/logging/a");
    host.link("work/clone/include", "~/docs");
    host.link("work/clone/conf", "~/docs");
    host.venv("work/app/.venv", "work/clone");
    host.find("", "");
    host.shows("work/clone/bin/python3");
    host.hides("docs/plan docs/logging/a");
}

#[test]
fn a_pipe_in_place_of_settings_does_not_block() {
    let mut host = Host::new();
    for name in ["work/app/.venv/pyvenv.cfg", ".cargo/config.toml"] {
        assert!(std::process::Command::new("mkfifo").arg(host.place(name)).status().unwrap().success());
    }
    host.find("PATH=~/work/app/.venv/bin", "");
    host.hides(".cargo/config.toml");
}
