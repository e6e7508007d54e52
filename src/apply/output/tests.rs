//! Build output, made by `jail SCRIPT`: our own shell on a view that counts as a jailed program's.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::Arc;

use hermitsh_kernel::{Command, Process, Result, Status};
use tempfile::TempDir;

use super::Ignores;
use crate::{ApplyOptions, BoxFuture, Builder, HostCommand, Program, Sandbox, Spec, State, block_on};

struct Jail;

impl Command for Jail {
    fn name(&self) -> &str {
        "jail"
    }

    fn spec(&self) -> Option<&'static Spec> {
        None
    }

    fn run<'a>(&'a self, p: &'a mut Process, words: Vec<Vec<u8>>) -> BoxFuture<'a, Result<Status>> {
        Box::pin(async move {
            *p.fs_mut() = p.fs().clone().for_jail();
            let shell = p.find_program([vec![b"bash".into(), b"-ec".into()], words].concat()).await.unwrap();
            Ok(p.exec(shell).await)
        })
    }
}

fn builder() -> Builder {
    Sandbox::builder().register_outside(Arc::new(Jail))
}

#[track_caller]
fn run(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.exec(script).errexit(true).blocking();
    assert_eq!(output.exit_code, 0, "{script}\n{}", output.stderr_text());
    output.stdout_text().into()
}

/// A directory `root` with a state beside it, which every step opens afresh.
struct Project(TempDir, &'static str);

impl Project {
    /// `ignored` is the `.gitignore`, and `setup` runs on the host.
    fn new(ignored: &str, setup: &str) -> Self {
        let project = Self(TempDir::new().unwrap(), "root");
        std::fs::create_dir(project.0.path().join("root")).unwrap();
        std::fs::write(project.0.path().join("root/.gitignore"), ignored.replace(' ', "\n")).unwrap();
        project.host(setup);
        project
    }

    #[track_caller]
    fn host(&self, script: &str) -> String {
        let mut bash = std::process::Command::new("bash");
        bash.env("GIT_CONFIG_GLOBAL", "/dev/null").env("LC_ALL", "C").current_dir(self.0.path().join("root"));
        let output = bash.args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn listing(&self) -> String {
        self.host("echo $(find . -mindepth 1 -name '.git*' -prune -o -printf '%P\\n' | sort)").trim().into()
    }

    fn open<T>(&self, with: impl FnOnce(&Sandbox, &State) -> T) -> T {
        let root = self.0.path().join(self.1);
        let real = HostCommand::new("real", Program::new("true").cwd(&root)).read_only(true);
        let sandbox = builder().root(root).host_command(real).build().unwrap();
        let state = State::open(self.0.path().join("state"), &sandbox).unwrap();
        let result = with(&sandbox, &state);
        block_on(state.save()).unwrap();
        result
    }

    fn run(&self, script: &str) -> String {
        self.open(|sandbox, _| run(sandbox, script))
    }

    /// The review, without the line that names the option.
    fn status(&self) -> Vec<String> {
        let review = self.open(|_, state| block_on(state.review(&ApplyOptions::default())).unwrap());
        review.to_string().lines().filter(|line| !line.starts_with("left out")).map(Into::into).collect()
    }

    fn apply(&self, options: ApplyOptions) -> Vec<String> {
        self.open(|_, state| block_on(state.apply(&options)).unwrap())
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    /// Applies, and gives what the host then has.
    fn applied(&self) -> String {
        self.apply(ApplyOptions::default());
        self.listing()
    }

    /// Applies the output too, after which nothing must be left.
    fn applied_whole(&self) -> String {
        self.apply(ApplyOptions::default().build_output(true));
        assert_eq!(self.status(), [""; 0]);
        self.listing()
    }
}

#[test]
fn output_is_summed_up_and_stays_until_it_is_asked_for() {
    let project = Project::new("target/ *.log", "echo old > src");
    project.run(
        "jail 'echo new > src; mkdir -p target/a/b; seq 1000 > target/a/x; echo > target/y; echo > z.log'",
    );
    let output = ["build output: target/ (2 files, 3.8 KiB)", "build output: z.log (1 file, 1 byte)"];
    assert_eq!(project.status(), [&["modify src"], &output[..]].concat());
    let notices = project.apply(ApplyOptions::default());
    assert!(notices[0].starts_with("build output was not applied: target/, z.log (--build-output"));
    assert_eq!((project.listing(), project.host("cat src")), ("src".into(), "new\n".into()));
    assert_eq!(project.status(), output);
    assert_eq!(project.run("wc -l < target/a/x"), "1000\n");

    project.apply(ApplyOptions::default().path("."));
    assert_eq!(project.listing(), "src");
    project.apply(ApplyOptions::default().path("target/a/x"));
    assert_eq!(project.listing(), "src target target/a target/a/x");
    assert_eq!(project.applied_whole(), "src target target/a target/a/b target/a/x target/y z.log");
}

#[test]
fn output_never_stops_an_apply() {
    let project = Project::new("out", "mkdir out; echo 1 > out/a; echo 1 > out/b");
    project.run(
        "jail 'echo 2 > out/a; rm out/b; echo 2 > out/c; mkfifo out/p; ln -s /usr/bin/cc out/l'; : > new",
    );
    project.host("echo 3 | tee out/a out/b out/c");
    assert_eq!(project.status(), ["create new", "build output: out/ (4 files, 15 bytes, 1 removed)"]);
    assert_eq!(project.applied(), "new out out/a out/b out/c");
    assert_eq!(project.host("cat out/*"), "3\n3\n3\n");
    project.open(|_, state| block_on(state.discard(&["out"])).unwrap());
    assert_eq!((project.status(), project.run("cat out/*")), (Vec::new(), "3\n3\n3\n".into()));
}

#[test]
fn a_scripts_own_change_to_an_ignored_file_is_applied() {
    let project = Project::new("deps *.local", "echo 1 > old.local");
    project
        .run("jail 'mkdir -p deps/x deps/y; echo a > deps/x/i; echo a > deps/y/i'; sed -i s/a/b/ deps/x/i");
    project.run("echo a > new.local; echo 2 > old.local");
    project.run("jail 'sed -i s/a/formatted/ new.local; echo 3 >> old.local; echo > deps/x/j'");
    assert_eq!(project.applied(), "deps deps/x deps/x/i new.local old.local");
    assert_eq!(project.host("cat deps/x/i *.local"), "b\nformatted\n2\n3\n");
    assert_eq!(project.status(), ["build output: deps/ (2 files, 3 bytes)"]);
    project.run("jail 'echo again > new.local'");
    assert_eq!(project.status()[1], "build output: new.local (1 file, 6 bytes)");
}

#[test]
fn output_that_a_script_moves_out_is_ordinary_and_with_its_directory_is_not() {
    let project =
        Project::new("dist", "mkdir -p app/dist; echo > app/s; echo 1 | tee app/dist/old app/dist/same");
    project.run(
        "jail 'echo 2 > app/dist/old; echo > app/dist/a; echo > app/dist/b'; mv app/dist/a a; mv app web",
    );
    assert_eq!(project.applied(), "a web web/dist web/dist/old web/dist/same web/s");
    assert_eq!(
        (project.host("cat web/dist/old"), project.run("ls; cat web/dist/old")),
        ("1\n".into(), "a\nweb\n2\n".into())
    );
    assert_eq!(project.applied_whole(), "a web web/dist web/dist/b web/dist/old web/dist/same web/s");
    assert_eq!(project.host("cat web/dist/old"), "2\n");
}

#[test]
fn source_that_is_moved_to_an_ignored_path_is_moved_on_the_host() {
    let project = Project::new("*.bak", "echo mine > a");
    project.run("jail 'mv a a.bak'");
    assert_eq!(project.status(), ["rename a -> a.bak"]);
}

#[test]
fn a_tracked_file_is_source_whatever_the_rules() {
    let setup = "git init -q; mkdir gen; echo | tee gen/tracked gen/other; git add -f gen/tracked";
    let project = Project::new("gen *.lock HEAD", setup);
    project.run("jail 'echo 1 | tee gen/tracked gen/other gen/added .git/ORIG.lock'; git add -f gen/added");
    let status = project.status();
    assert_eq!(status[..3], ["create .git/ORIG.lock", "create gen/added", "modify gen/tracked"]);
    assert_eq!(status.last().unwrap(), "build output: gen/ (1 file, 2 bytes)");
}

#[test]
fn the_index_is_found_from_a_subdirectory_and_a_linked_work_tree() {
    let setup = "git init -q; mkdir -p sub/gen; echo > sub/gen/t; git add -f .; echo x > .git/info/exclude
                 git -c user.name=A -c user.email=a@example.com commit -qm one; git worktree add -q ../linked
                 echo | tee sub/gen/u ../linked/sub/gen/u";
    for (root, at) in [("root/sub", ""), ("linked", "sub/")] {
        let project = Project(Project::new("gen", setup).0, root);
        project.run(&format!("jail 'echo 1 | tee {at}gen/t {at}gen/u x'"));
        let output =
            [format!("{at}gen/"), "x".into()].map(|it| format!("build output: {it} (1 file, 2 bytes)"));
        assert_eq!(project.status(), [&[format!("modify {at}gen/t")], &output[..]].concat());
    }
}

#[test]
fn without_a_readable_index_only_new_files_are_output() {
    let setup = "git init -q; mkdir gen; echo > gen/t; git add -f .; git update-index --split-index";
    let project = Project::new("gen", setup);
    project.run("jail 'echo 1 | tee gen/t gen/new'");
    assert_eq!(project.status(), ["modify gen/t", "build output: gen/ (1 file, 2 bytes)"]);
}

#[test]
fn a_root_that_the_repository_around_it_ignores_has_source() {
    let project = Project(Project::new("*", "git init -q; mkdir -p a/b; echo > a/b/s").0, "root/a/b");
    project.run("jail 'echo 1 > s'");
    assert_eq!(project.status(), ["modify s"]);
}

#[test]
fn caches_need_no_rule_and_leave_no_directory() {
    let project = Project::new("*.o !keep.o", "mkdir pkg");
    project.run(
        "jail 'mkdir -p pkg/__pycache__ .venv/bin cache fake objects/deep; : > pkg/__pycache__/a.pyc
               echo \"*\" > .venv/.gitignore; : > .venv/bin/python; : > objects/deep/a.o; : > keep.o
               echo Signature: 8a477f597d28d172789f06886806bc55 > cache/CACHEDIR.TAG; : > fake/CACHEDIR.TAG'",
    );
    let names: Vec<_> =
        project.status().iter().map(|line| line.split(" (").next().unwrap().to_owned()).collect();
    let output = [".venv/", "cache/", "objects/", "pkg/__pycache__/"].map(|at| format!("build output: {at}"));
    assert_eq!(names[2..], output);
    assert_eq!(project.applied(), "fake fake/CACHEDIR.TAG keep.o pkg");
}

#[test]
fn an_ignored_directory_that_a_script_made_for_a_build_is_output() {
    let project = Project::new("build", "");
    project.run("mkdir build; jail ': > build/a'");
    assert_eq!(project.applied(), "");
}

#[test]
fn a_clean_build_leaves_the_hosts_whole() {
    let project = Project::new("out", "mkdir -p out/d; echo | tee out/a out/d/stale");
    project.run("rm -r out; jail 'mkdir out; echo 2 > out/a'");
    assert_eq!(project.status(), ["build output: out/ (1 file, 2 bytes, 1 removed)"]);
    assert_eq!(project.applied(), "out out/a out/d out/d/stale");
    assert_eq!(project.applied_whole(), "out out/a");
}

#[test]
fn a_removed_directory_is_known_by_the_rules_that_it_had() {
    let project = Project::new("", "mkdir .venv; echo '*' > .venv/.gitignore; : > .venv/a");
    project.run("jail 'rm -r .venv'");
    assert_eq!(project.status(), ["build output: .venv/ (2 files removed)"]);
    assert_eq!(project.applied_whole(), "");
}

#[test]
fn a_removed_directory_of_source_takes_its_ignored_files_unless_the_host_changed_them() {
    let setup =
        "for d in a b; do mkdir -p $d/__pycache__; echo | tee $d/s $d/__pycache__/s $d/my.local; done";
    let project = Project::new("*.local", setup);
    project.run("jail 'rm -r a b'");
    project.host("echo mine > b/my.local; : > b/__pycache__/new");
    assert_eq!(project.applied(), "b b/__pycache__ b/__pycache__/new b/my.local");
    assert_eq!(project.status(), [""; 0]);
}

#[test]
fn source_that_output_replaced_is_removed() {
    let project = Project::new("build/ link !link/", "echo > build; mkdir link; echo > link/s");
    project.run("jail 'rm -r build link; mkdir build; : > build/a; : > link'");
    assert_eq!(project.status()[..2], ["delete build", "delete link/ (1 file)"]);
    assert_eq!(project.applied(), "");
    assert_eq!(project.run("ls -F . build"), ".:\nbuild/\nlink\n\nbuild:\na\n");
    assert_eq!(project.applied_whole(), "build build/a link");
}

#[test]
fn a_repository_in_an_ignored_directory_is_source_unless_a_build_cloned_it() {
    let project = Project::new("deps", "git init -q deps/mine; echo > deps/mine/s");
    project.run("jail 'echo 1 > deps/mine/s; git init -q deps/fetched; : > deps/fetched/s'");
    let status = project.status();
    assert!(status.len() == 2 && status[0] == "modify deps/mine/s", "{status:?}");
}

#[test]
fn a_rollback_restores_who_made_a_change() {
    let project = Project::new("out", "mkdir out; : > out/gone");
    project.run("jail 'echo > out/a; rm out/gone'");
    let before = project.status();
    project.open(|sandbox, _| {
        sandbox.exec("echo 1 | tee out/a out/gone; rm out/gone; false").rollback(true).blocking()
    });
    assert_eq!(project.status(), before);
    assert_eq!(before, ["build output: out/ (1 file, 1 byte, 1 removed)"]);
}

#[test]
fn a_saved_snapshot_and_its_patch_know_the_output() {
    let project = Project::new("out", "");
    for start in [builder().root(project.0.path().join("root")), builder().file(".gitignore", "out\n")] {
        let sandbox = start.build().unwrap();
        let before = sandbox.snapshot();
        run(&sandbox, "jail 'mkdir out; echo > out/a; echo 1 > s'");
        let after = sandbox.snapshot();
        for saved in [block_on(after.save()), block_on(after.save_delta(&before))] {
            let loaded = block_on(before.load(&saved.unwrap())).unwrap();
            let patch = String::from_utf8(block_on(loaded.patch(&before, ".")).unwrap()).unwrap();
            assert!(
                patch.starts_with("# build output: out/ (1 file, 1 byte)\ndiff --git a/s b/s\n"),
                "{patch}"
            );
            assert!(patch.ends_with("+1\n") && !patch.contains("out/a"), "{patch}");
            assert_eq!(block_on(loaded.changes(&before)).unwrap().len(), 2);
        }
        run(&sandbox, "rm -r out");
        assert_eq!(
            block_on(sandbox.snapshot().patch(&after, ".")).unwrap(),
            b"# build output: out/ (1 file removed)\n"
        );
    }
}

#[test]
fn a_path_that_does_not_exist_can_be_asked_about() {
    Project::new("target/", "").open(|sandbox, _| {
        let mut ignores = Ignores::new(&sandbox.0.system, &sandbox.snapshot().tree);
        let mut covers = |at: &str, is_dir| {
            block_on(ignores.covers(format!("/home/user/project/{at}").as_bytes(), is_dir))
        };
        assert!(covers("target", true) && covers("a/target/b/c", false) && covers("__pycache__/a", false));
        assert!(!covers("target", false) && !covers("src/a", false) && !covers(".git/target/a", false));
    });
}

#[test]
fn a_host_command_says_which_changes_it_did_not_see() {
    let project = Project::new("out", "mkdir d; echo | tee a d/b");
    let notices = |script| project.open(|sandbox, _| sandbox.exec(script).blocking().notices);
    assert_eq!(notices("touch a /tmp/x; jail 'mkdir out; : > out/a'; real"), []);
    project.run("echo 1 > d/b");
    let earlier = notices("real; real");
    assert_eq!(earlier.len(), 1);
    assert_eq!(earlier[0].message, "real saw the host's files, and not the sandbox's changes to 1 path: d/b");
    assert!(
        earlier[0]
            .hint
            .as_ref()
            .is_some_and(|it| it.contains("--jail real") && it.contains("hermitsh apply"))
    );
    assert!(notices("rm a; mkdir e; : > e/f; real")[0].message.ends_with("3 paths: a, d/b and 1 more"));
    project.applied();
    assert_eq!(notices("real"), []);
}
