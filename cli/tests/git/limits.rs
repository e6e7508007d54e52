//! What git reads is no more than it needs, and may be damaged.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hermitsh::{Access, Answer, Backend, Kind, NoticeKind, Stat, Timestamp, block_on};

use crate::{HISTORY, builder, home_with};

/// A directory without links that notes each read.
struct Watched(PathBuf, Arc<Mutex<Vec<(String, usize)>>>);

impl Watched {
    fn describe(&self, path: &str) -> io::Result<Stat> {
        use std::os::unix::fs::MetadataExt;
        let found = fs::metadata(self.0.join(path))?;
        let mut stat = Stat::new(if found.is_dir() { Kind::Directory } else { Kind::File }, found.len());
        stat.modified = Timestamp { seconds: found.mtime(), nanos: found.mtime_nsec() as u32 };
        Ok(stat)
    }
}

impl Backend for Watched {
    fn stat<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Stat> {
        Box::pin(async move { self.describe(&String::from_utf8_lossy(path)) })
    }

    fn list<'a>(&'a self, path: &'a [u8]) -> Answer<'a, Vec<(Vec<u8>, Stat)>> {
        let dir = self.0.join(&*String::from_utf8_lossy(path));
        let describe = |entry: fs::DirEntry| {
            Ok((entry.file_name().into_encoded_bytes(), self.describe(entry.path().to_str().unwrap())?))
        };
        Box::pin(async move { fs::read_dir(dir)?.flatten().map(describe).collect() })
    }

    fn read<'a>(&'a self, path: &'a [u8], offset: u64, len: usize) -> Answer<'a, Vec<u8>> {
        Box::pin(async move {
            let (path, mut bytes) = (String::from_utf8_lossy(path), vec![0; len]);
            let count = std::os::unix::fs::FileExt::read_at(
                &fs::File::open(self.0.join(&*path))?,
                &mut bytes,
                offset,
            )?;
            self.1.lock().unwrap().push((path.into(), count));
            Ok(bytes[..count].to_vec())
        })
    }
}

#[test]
fn reads_little_of_a_pack_and_no_unchanged_file() {
    let home = home_with(&[
        "git init -q; for n in {1..20}; do head -c 200000 /dev/urandom > f$n; touch -d 2020-01-01 f$n
                            git add .; git commit -qm $n; done; git gc -q; echo changed > f3; touch f4",
    ]);
    let reads = Arc::new(Mutex::default());
    let sandbox = builder()
        .mount("/m", Watched(home.path().join("project"), reads.clone()), Access::CopyOnWrite)
        .cwd("/m");
    let output = sandbox.build().unwrap().exec("git log -5 --format=%s; git status -s").blocking();
    assert_eq!((&*output.stdout_text(), output.changes.len()), ("20\n19\n18\n17\n16\n M f3\n", 0));
    let reads = reads.lock().unwrap();
    assert!(
        reads.iter().filter(|read| read.0.ends_with(".pack")).map(|read| read.1).sum::<usize>() <= 64 * 1024
    );
    assert!(reads.iter().all(|read| read.0.starts_with(".git/") || read.0 == "f4"), "{reads:?}");
}

#[test]
fn damage_gives_errors() {
    let home = home_with(&[
        HISTORY,
        "git gc -q; echo x >> README.md; git commit -qam Loose; git diff --binary v0.1 > .git/patch",
    ]);
    let sandbox = builder().root(home.path().join("project")).build().unwrap();
    let listed = sandbox
        .exec("ls .git/{index,packed-refs,config,patch,logs/HEAD} .git/objects/{??/*,pack/*.{idx,pack}}")
        .blocking();
    let (whole, mut seed, mut failures) = (sandbox.snapshot(), 7_usize, 0);
    for path in listed.stdout_text().lines().cycle().take(60) {
        let mut bytes = block_on(sandbox.files().read(path)).unwrap();
        for _ in 0..4 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let at = (seed >> 33) % bytes.len();
            bytes[at] = (seed >> 20) as u8;
        }
        block_on(sandbox.files().write(path, bytes)).unwrap();
        let output = sandbox
            .exec("git log -p --all; git status; git reflog; git apply -R .git/patch; git commit -qam x")
            .blocking();
        assert!(
            output.notices.iter().all(|notice| notice.kind != NoticeKind::Host),
            "{path}: {:?}",
            output.notices
        );
        failures += usize::from(output.stderr_text().contains("corrupt"));
        sandbox.restore(&whole);
    }
    assert!(failures > 10);
}

#[test]
fn a_hostile_tree_writes_nothing_outside_the_work_tree() {
    for name in ["..", ".git", ".GIT"] {
        let home = home_with(&[&format!(
            "git init -q; git commit -q --allow-empty -m first
             inner=$(echo \"100644 blob $(echo evil | git hash-object -w --stdin)\tplanted\" | git mktree)
             git branch evil $(git commit-tree -m evil $(echo \"040000 tree $inner\t{name}\" | git mktree))"
        )]);
        let sandbox = builder().root(home.path().join("project")).build().unwrap();
        let output = sandbox
            .exec("git checkout evil; git reset --hard evil; git checkout evil -- .; git restore -s evil .")
            .blocking();
        assert_eq!(
            (output.stderr_text().matches("error: invalid path").count(), output.changes.len()),
            (4, 0),
            "{output:?}"
        );
    }
}

#[test]
fn a_patch_that_waits_for_its_moved_lines_ends_at_a_limit() {
    let home = home_with(&["git init -q; seq 50000 >f; git add f; echo end >>f"]);
    let mut limits = hermitsh::Limits::default();
    limits.memory = 64 << 20;
    let sandbox = builder().limits(limits).root(home.path().join("project")).build().unwrap();
    let script = r#"git diff -U50000 --color --color-moved --line-prefix="$(printf %100000s)" >/dev/null"#;
    assert!(sandbox.exec(script).blocking().limit.is_some());
}

#[test]
fn what_is_missing_is_refused_with_a_notice() {
    let home =
        home_with(&[HISTORY, "echo 'touch ran' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"]);
    let sandbox = builder().root(home.path().join("project")).build().unwrap();
    let scripts = [
        "submodule update",
        "format-patch --range-diff=topic -1",
        "add -p",
        "commit -S",
        "merge -s subtree topic",
        "-c core.sharedRepository=group commit",
    ];
    for script in scripts.into_iter().chain(["config extensions.objectformat sha256; git log"]) {
        let output = sandbox.exec(format!("git {script}")).rollback(true).blocking();
        assert!(
            output.exit_code >= 128 && output.notices[0].kind == NoticeKind::Unsupported,
            "{script}: {output:?}"
        );
    }
    let output = sandbox.exec("git commit -q --allow-empty -m x && test ! -e ran").blocking();
    assert!(
        output.success() && output.notices[0].message.contains("pre-commit hook was not run"),
        "{output:?}"
    );
}

#[test]
fn an_index_that_keeps_doubling_meets_a_limit() {
    let script = "git init -q; touch f; git add f
        while git read-tree --prefix=$((n++))/ $(git write-tree); do :; done";
    let mut limits = hermitsh::Limits::default();
    limits.memory = 8 << 20;
    let output = builder().limits(limits).build().unwrap().exec(script).blocking();
    assert!(output.limit.is_some(), "{output:?}");
}

#[test]
fn a_message_needs_an_editor_that_the_script_names() {
    let output = builder().build().unwrap().exec("git init -q; git commit --allow-empty").blocking();
    assert!(output.exit_code == 1 && output.notices[0].message.contains("editor"), "{output:?}");
}

#[test]
fn endless_or_huge_merges_meet_a_limit() {
    let start = "git init -q -b main; seq 3 >f; git add f; git commit -qm 1; git branch side";
    for script in [
        // Each step puts another like it on the list.
        r"echo 'echo exec . ./again >>.git/rebase-merge/git-rebase-todo' >again; git commit -qm 2 --allow-empty
          git rebase -q -x '. ./again' HEAD~",
        // Each of 4,000 conflicts has three markers of 65,535 characters.
        "echo 'f conflict-marker-size=65535' >.git/info/attributes; seq 40000 >f; git commit -qam 2; git branch -f side
         sed -i 's/5$/ours/' f; git commit -qam 3; git checkout -q side; sed -i 's/5$/theirs/' f; git commit -qam 4
         git merge main",
        // A tree of 2^40 files, in 40 objects.
        r"tree=$(git write-tree); for n in {1..40}; do tree=$(printf '40000 tree %s\t%s\n' $tree a $tree b | git mktree); done
          git commit -qm 2 --allow-empty; git merge $(git commit-tree -p side -m 3 $tree)",
    ] {
        let mut limits = hermitsh::Limits::default();
        (limits.memory, limits.time) = (32 << 20, std::time::Duration::from_secs(3));
        let output = builder().limits(limits).build().unwrap().exec(format!("{start}\n{script}")).blocking();
        assert!(output.limit.is_some(), "{script}: {output:?}");
    }
}
