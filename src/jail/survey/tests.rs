use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{CWD, FileType, Mode, OFlags};
use tempfile::TempDir;

use super::*;
use crate::permissions::CallPolicy;
use crate::{Access, Permissions, Sandbox};

const AT: &str = "/work";
const KEY: &str = "-----BEGIN PRIVATE KEY-----\n";
/// As long as the key.
const NO_KEY: &str = "-----BEGIN PUBLIC  KEY-----\n";
const GIT_CONFIG: &str = "[remote \"o\"]\nurl = https://a:b@h.test/\n";

struct Tree {
    request: Request,
    _top: TempDir,
}

impl Tree {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        let [dir, cache] = ["tree", "cache"].map(|name| top.path().canonicalize().unwrap().join(name));
        fs::create_dir(&dir).unwrap();
        Self {
            request: Request { dir, at: AT.into(), rules: None, cache, is_abandoned: Arc::default() },
            _top: top,
        }
    }

    fn set_rules(&mut self, permissions: &Permissions) {
        let mut policy = CallPolicy::default();
        policy.permissions.push(permissions.clone());
        let policy = policy.into_policy(AT.as_bytes()).unwrap();
        self.request.rules = Some((format!("{permissions:?}"), Arc::new(move |path| policy.read(path))));
    }

    /// The host's path for a name in the tree, whose directory is made if it can be.
    fn place(&self, name: impl AsRef<[u8]>) -> PathBuf {
        let path = self.request.dir.join(OsStr::from_bytes(name.as_ref()));
        fs::create_dir_all(path.parent().unwrap()).ok();
        path
    }

    fn write(&self, name: impl AsRef<[u8]>, text: &str) {
        fs::write(self.place(name), text).unwrap();
    }

    fn survey(&self) -> Survey {
        survey(&self.request).unwrap()
    }

    /// Surveys the tree when its entries are old enough to be cached.
    fn settled(&self) -> Survey {
        std::thread::sleep(Duration::from_millis(70));
        self.survey()
    }

    fn uncached(&self) -> Survey {
        walk::walk(&self.request, &[]).unwrap().0
    }

    fn cache_file(&self) -> PathBuf {
        let files = fs::read_dir(&self.request.cache).unwrap().map(|entry| entry.unwrap().path());
        <[_; 1]>::try_from(Vec::from_iter(files)).unwrap()[0].clone()
    }
}

fn shown(paths: &[Vec<u8>]) -> String {
    paths.join(&b' ').escape_ascii().to_string()
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[test]
fn files_are_judged_by_rule_name_and_contents() {
    let mut tree = Tree::new();
    for name in
        [".env", ".env.example", ".ssh/a/known", ".ssh/a.pub", ".hermitsh-apply-1/a", "db/a.c", "ok.key"]
    {
        tree.write(name, "plain");
    }
    tree.write(b"\xff\n/deploy", KEY);
    tree.write("a.c", KEY);
    tree.write("LICENSE", NO_KEY);
    tree.write(".git/config", GIT_CONFIG);
    rustix::fs::mknodat(CWD, tree.place("id_rsa"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let found = tree.survey();
    assert_eq!(shown(&found.withheld), r".env .hermitsh-apply-1 .ssh/a/known ok.key \xff\n/deploy");
    assert_eq!(shown(&found.masked), ".git/config");
    tree.set_rules(&Permissions::default().allow_read("ok.key").allow_read(".git").deny_read("db"));
    let found = tree.survey();
    assert_eq!(shown(&found.withheld), r".env .hermitsh-apply-1 .ssh/a/known db/a.c \xff\n/deploy");
    assert_eq!(shown(&found.masked), "");
}

#[test]
fn a_link_with_a_certain_name_is_withheld_unless_its_target_is_public() {
    let tree = Tree::new();
    tree.write("config/real", "A=1");
    tree.write("config/example", "A=");
    for (link, target) in [
        (".env", "config/real"),
        ("absolute.env", "/work/config/real"),
        ("chained.env", "sample"),
        ("sample", "config/real"),
        ("outside.env", "/srv/real"),
        ("public.env", "config/example"),
        ("directory.env", "config"),
        ("loop.env", "loop.env"),
        ("self", "."),
    ] {
        symlink(target, tree.place(link)).unwrap();
    }
    assert_eq!(shown(&tree.settled().withheld), ".env absolute.env chained.env outside.env");
    fs::remove_file(tree.place("config/example")).unwrap();
    symlink("real", tree.place("config/example")).unwrap();
    assert_eq!(shown(&tree.survey().withheld), ".env absolute.env chained.env outside.env public.env");
}

#[test]
fn what_cannot_be_looked_at_is_withheld() {
    let tree = Tree::new();
    for name in ["closed/a.c", "unlisted/a.c", "unsearched/a.c", "notes", "b.c"] {
        tree.write(name, "plain");
    }
    let modes = [("closed", 0), ("unlisted", 0o111), ("unsearched", 0o444), ("notes", 0), ("b.c", 0)];
    let set = |name, mode| fs::set_permissions(tree.place(name), PermissionsExt::from_mode(mode)).unwrap();
    tree.settled();
    modes.into_iter().for_each(|(name, mode)| set(name, mode));
    let expected = if is_root() { "" } else { "closed notes unlisted unsearched" };
    assert_eq!(shown(&tree.settled().withheld), expected);
    tree.write("new/plain.c", "");
    assert_eq!(shown(&tree.settled().withheld), expected);
    modes.into_iter().for_each(|(name, _)| set(name, 0o700));
    tree.write("closed/.env", "");
    assert_eq!(shown(&tree.survey().withheld), "closed/.env");
}

#[test]
fn paths_may_be_longer_than_the_system_allows() {
    let (tree, name) = (Tree::new(), "d".repeat(200));
    let mut dir = rustix::fs::open(&tree.request.dir, OFlags::RDONLY, Mode::empty()).unwrap();
    for _ in 0..100 {
        rustix::fs::mkdirat(&dir, &name, Mode::RWXU).unwrap();
        dir = rustix::fs::openat(&dir, &name, OFlags::RDONLY, Mode::empty()).unwrap();
    }
    let file = rustix::fs::openat(&dir, "deploy", OFlags::WRONLY | OFlags::CREATE, Mode::RWXU).unwrap();
    assert_eq!(tree.settled(), Survey::default());
    rustix::io::write(file, KEY.as_bytes()).unwrap();
    assert_eq!(shown(&tree.survey().withheld), format!("{name}/").repeat(100) + "deploy");
}

#[test]
fn foreign_entries_are_listed_within_limits() {
    if !is_root() {
        return;
    }
    let tree = Tree::new();
    for name in ["a/b.c", "a/.env", "a/own.c", "node_modules/m/i.js", ".git/objects/ab/c", "objects/o.c"] {
        tree.write(name, "");
    }
    symlink("a", tree.place("link")).unwrap();
    let give = |name: &str| lchown(tree.place(name), None, Some(1)).unwrap();
    "a a/b.c a/.env link node_modules node_modules/m node_modules/m/i.js .git/objects/ab objects/o.c"
        .split(' ')
        .for_each(give);
    let foreign = |found: Survey| (shown(&found.foreign), found.has_unlisted_foreign);
    assert_eq!(foreign(tree.settled()), ("a a/b.c link node_modules objects/o.c".into(), false));
    let resize = |size| fs::File::create(tree.place("a/b.c")).unwrap().set_len(size).unwrap();
    resize(257 << 20);
    assert_eq!(foreign(tree.survey()), ("a node_modules".into(), true));
    resize(0);
    (0..5000).for_each(|name| fs::hard_link(tree.place("a/b.c"), tree.place(format!("{name}.c"))).unwrap());
    assert_eq!(foreign(tree.survey()), ("a node_modules".into(), true));
}

#[test]
fn a_key_written_in_place_is_noticed_though_size_and_mtime_stay() {
    let tree = Tree::new();
    tree.write("a/deploy", NO_KEY);
    let modified = fs::metadata(tree.place("a/deploy")).unwrap().modified().unwrap();
    assert_eq!(tree.settled(), Survey::default());
    for (text, expected) in [(KEY, "a/deploy"), (NO_KEY, "")].repeat(20) {
        tree.write("a/deploy", text);
        fs::File::open(tree.place("a/deploy")).unwrap().set_modified(modified).unwrap();
        assert_eq!(shown(&tree.survey().withheld), expected);
    }
}

#[test]
fn the_cache_is_private_and_spares_work_until_something_changes() {
    let (mut tree, asked) = (Tree::new(), Arc::new(std::sync::Mutex::new(Vec::new())));
    let log = asked.clone();
    let rule = move |path: &[u8]| {
        log.lock().unwrap().push(path.to_vec());
        None
    };
    tree.request.rules = Some((String::new(), Arc::new(rule)));
    tree.write("a/notes", "plain");
    tree.write("b/b.c", "plain");
    tree.settled();
    let before = fs::metadata(tree.cache_file()).unwrap();
    assert_eq!(before.mode() & 0o777, 0o600);
    assert!(crate::guards::reserved::is_reserved(tree.cache_file().as_os_str().as_bytes()));
    asked.lock().unwrap().clear();
    tree.survey();
    assert_eq!(fs::metadata(tree.cache_file()).unwrap().ino(), before.ino());
    fs::rename(tree.place("b/b.c"), tree.place("b/c.c")).unwrap();
    tree.survey();
    assert_eq!(shown(&asked.lock().unwrap()), "/work/b/c.c");
}

#[test]
fn a_damaged_cache_is_replaced() {
    let tree = Tree::new();
    tree.write("a/.env", "");
    tree.write("deploy", KEY);
    let expected = tree.settled();
    let whole = fs::read(tree.cache_file()).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 2;
        for damaged in [&flipped, &whole[..at]] {
            fs::write(tree.cache_file(), damaged).unwrap();
            assert_eq!(tree.survey(), expected);
            assert_eq!(fs::read(tree.cache_file()).unwrap(), whole);
        }
    }
}

#[test]
fn only_surveys_unused_for_a_month_are_removed() {
    let tree = Tree::new();
    tree.survey();
    let [old, recent, other] = ["a.survey.hermit-code", "b.survey.hermit-code", "c.hermit-code"]
        .map(|it| tree.request.cache.join(it));
    let own = tree.cache_file();
    let age = |file: &Path, days: u64| {
        let file = fs::File::options().create(true).append(true).open(file).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
    };
    tree.settled();
    [(&own, 31), (&old, 31), (&recent, 29), (&other, 31)]
        .into_iter()
        .for_each(|(file, days)| age(file, days));
    tree.survey();
    assert!(fs::metadata(&own).unwrap().modified().unwrap().elapsed().unwrap_or_default().as_secs() < 86_400);
    tree.write("deploy", "");
    tree.survey();
    assert_eq!([own, old, recent, other].map(|file| file.exists()), [true, false, true, true]);
}

#[test]
fn a_missing_directory_or_an_abandoned_survey_is_an_error() {
    let tree = Tree::new();
    tree.request.is_abandoned.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(survey(&tree.request).unwrap_err().kind(), io::ErrorKind::Interrupted);
    fs::remove_dir(&tree.request.dir).unwrap();
    assert_eq!(survey(&tree.request).unwrap_err().kind(), io::ErrorKind::NotFound);
}

#[test]
fn concurrent_surveys_of_a_large_tree_outlast_vanishing_entries() {
    let tree = Tree::new();
    let mut expected = Vec::from_iter((0..400).map(|dir| format!("{}/{dir}/deploy", dir % 7).into_bytes()));
    expected.iter().for_each(|file| tree.write(file, KEY));
    expected.sort();
    std::thread::scope(|scope| {
        let check = || (0..10).for_each(|_| assert_eq!(tree.survey().withheld, expected));
        let surveys = [scope.spawn(check), scope.spawn(check)];
        while !surveys.iter().all(|survey| survey.is_finished()) {
            tree.write("3/brief/er/notes", "plain");
            fs::remove_dir_all(tree.place("3/brief")).unwrap();
        }
    });
    assert_eq!(tree.survey().withheld, expected);
}

/// Makes one change, which may fail because of what is in the way.
fn edit_at_random(tree: &Tree, rng: &mut fastrand::Rng) -> io::Result<()> {
    const DIRS: [&str; 7] = ["", "", "a/", "a/b/", ".ssh/", ".git/", "private/"];
    const NAMES: [&str; 10] =
        [".env", "b.env", "example", "a.pem", "config", "a.json", ".npmrc", "a.c", "a", "b"];
    const TEXTS: [&str; 6] =
        [KEY, NO_KEY, GIT_CONFIG, "", "_authToken=x", "{\"private_key\": \"PRIVATE KEY-----"];
    let [one, other] = [(); 2].map(|()| [rng.choice(DIRS).unwrap(), rng.choice(NAMES).unwrap()].concat());
    let [dir, other_dir] = [(); 2].map(|()| tree.request.dir.join(rng.choice(&DIRS[2..]).unwrap()));
    match rng.usize(..20) {
        0 => fs::remove_dir_all(dir),
        1 | 2 => fs::rename(dir, other_dir),
        3 | 4 => fs::remove_file(tree.place(one)),
        5 | 6 => fs::rename(tree.place(one), tree.place(other)),
        7 => fs::hard_link(tree.place(one), tree.place(other)),
        // No link leads out of the tree, even after it has moved.
        8..=11 => symlink(other, tree.place(one)),
        _ => fs::write(tree.place(one), rng.choice(TEXTS).unwrap()),
    }
}

/// The paths that lead to regular files, without passing through a link to a directory.
fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let beneath =
        |path: PathBuf| if path.is_dir() && !path.is_symlink() { files_in(&path) } else { vec![path] };
    entries.flat_map(beneath).filter(|path| path.is_file()).collect()
}

#[test]
fn after_random_edits_a_cached_survey_agrees_with_a_new_one_and_with_cat() {
    let all_rules = [
        Permissions::default(),
        Permissions::default().deny_read("private").allow_read("a"),
        Permissions::default().deny_read("*.c").allow_read("**/.env").allow_read("config"),
    ];
    let mut seen = [0; 3];
    for (seed, permissions) in all_rules.iter().enumerate() {
        let (mut tree, mut rng) = (Tree::new(), fastrand::Rng::with_seed(seed as u64));
        tree.set_rules(permissions);
        for round in 0..24 {
            (0..rng.usize(1..30)).for_each(|_| drop(edit_at_random(&tree, &mut rng)));
            let found = if round % 3 == 0 { tree.survey() } else { tree.settled() };
            assert_eq!(found, tree.uncached(), "seed {seed}, round {round}");
            let dir = &tree.request.dir;
            let sandbox = Sandbox::builder().mount_dir(AT, dir, Access::CopyOnWrite).cwd(AT).build().unwrap();
            for file in files_in(dir) {
                let inner = |path: &Path| path.strip_prefix(dir).unwrap().to_str().unwrap().to_owned();
                let names = [inner(&file), inner(&file.canonicalize().unwrap())];
                let is_in = |list: &[Vec<u8>]| names.iter().any(|name| list.contains(&name.clone().into()));
                let surveyed = if is_in(&found.withheld) { 0 } else { 1 + usize::from(is_in(&found.masked)) };
                let cat =
                    sandbox.exec(format!("cat {}", names[0])).permissions(permissions.clone()).blocking();
                let is_masked = cat.stdout != fs::read(&file).unwrap();
                let read = if cat.exit_code != 0 { 0 } else { 1 + usize::from(is_masked) };
                assert_eq!(surveyed, read, "seed {seed}, round {round}: {names:?}");
                seen[read] += 1;
            }
        }
    }
    assert!(seen.iter().all(|&count| count > 3), "{seen:?}");
}
