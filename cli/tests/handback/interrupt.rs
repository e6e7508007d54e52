//! An apply that fails or is killed, at every step in turn.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hermitsh::{ApplyError, ApplyOptions, State, block_on};
use rustix::process::{Signal, getpid, kill_process};

use crate::{LISTING, Project, REPOSITORY, builder};

const SETUP: &str = "git tag old; git pack-refs --all; git init -q d/nested; mkdir gone closed; echo g > gone/g
                     echo k > kind; echo l > linked; ln linked twin; echo 1 > left; echo 2 > right; echo t > touched
                     echo c > closed/c; chmod 555 closed; printf 'nested\\n' > .gitignore";

/// One of each kind of step. The commit's dates are fixed, so that every run makes the same objects.
const EDITS: &str = "export GIT_{AUTHOR,COMMITTER}_DATE='1700000000 +0000'
                     sed -i 2s/.*/agent/ a; git commit -qam two; git tag -d old > /dev/null; mv d moved; echo more >> moved/x
                     mv b c; sed -i 1d c; rm -r gone; rm kind; mkdir -m 750 kind; echo n > kind/new; echo more >> linked
                     mv left swap; mv right left; mv swap right; touch -d 2001-01-01 touched; chmod +x touched; ln -s a soft
                     chmod 755 closed; echo n > closed/new; mv closed opened";

fn prepared() -> Project {
    let project = Project::new(&format!(
        "export GIT_{{AUTHOR,COMMITTER}}_DATE='1600000000 +0000'; {REPOSITORY}; {SETUP}"
    ));
    project.agent(EDITS);
    project.real("sed -i 15s/.*/host/ a");
    project
}

/// The directory down to its inodes and times, all of which taking an apply back must restore.
fn exactly(project: &Project) -> String {
    project.real(&format!("{LISTING}; find . -printf '%p %i\\n' -type f -printf '%p %T@\\n' | sort"))
}

/// The directory as another run would leave it too. An index holds inodes and times, so its entries stand for it.
fn outcome(project: &Project) -> String {
    project.real(&format!(
        "{{ {LISTING}; }} | grep -v '[0-9] ./.git/index$'; git ls-files -s; git fsck --strict"
    ))
}

/// Applies the state. The step numbered `fails` gives an error, and the one numbered `kills` ends the process.
fn apply(top: &Path, fails: usize, kills: usize) -> Result<usize, ApplyError> {
    let sandbox = builder(&top.join("root")).build().unwrap();
    let state = State::open(top.join("state"), &sandbox).unwrap();
    let count = std::sync::Arc::new(AtomicUsize::new(0));
    let steps = count.clone();
    let options = ApplyOptions::default().before_step(move || match steps.fetch_add(1, Relaxed) {
        step if step == kills => Ok(kill_process(getpid(), Signal::KILL)?),
        step if step == fails => Err(io::Error::other("planted")),
        _ => Ok(()),
    });
    block_on(state.apply(&options)).map(|_| count.load(Relaxed))
}

/// Applies in another process, which is this test again. It gives whether that was killed.
fn apply_elsewhere(project: &Project, fails: usize, kills: usize) -> bool {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "interrupt::a_killed_apply_is_finished_or_undone_by_the_next_run"]);
    let output = child
        .env("APPLY_IN", project.0.path())
        .env("APPLY_STEPS", format!("{fails} {kills}"))
        .output()
        .unwrap();
    assert!(output.status.success() || output.status.signal() == Some(9), "{output:?}");
    !output.status.success()
}

/// What an apply gives, and how many steps it takes.
fn expected() -> (String, usize) {
    let project = prepared();
    let steps = apply(project.0.path(), usize::MAX, usize::MAX).unwrap();
    assert_eq!(
        project.real("sed -n '2p;15p' a; cat twin left; git log --format=%s"),
        "agent\nhost\nl\nmore\n2\ntwo\none\n"
    );
    (outcome(&project), steps)
}

#[test]
fn an_error_at_any_step_leaves_the_directory_as_it_was() {
    let ((applied, steps), project) = (expected(), prepared());
    let (before, pending) = (exactly(&project), project.real("h diff"));
    let mut step = 0;
    while let Err(error) = apply(project.0.path(), step, usize::MAX) {
        assert!(error.to_string().ends_with("planted"), "{error}");
        assert_eq!((&exactly(&project), &project.real("h diff")), (&before, &pending), "step {step}");
        step += 1;
    }
    assert!(step > steps / 2 && step > 40, "{step} of {steps}");
    assert_eq!((outcome(&project), project.real("h status")), (applied, String::new()));
}

#[test]
fn a_killed_apply_is_finished_or_undone_by_the_next_run() {
    if let (Some(top), Ok(steps)) = (std::env::var_os("APPLY_IN"), std::env::var("APPLY_STEPS")) {
        let (fails, kills) = steps.split_once(' ').unwrap();
        return drop(apply(top.as_ref(), fails.parse().unwrap(), kills.parse().unwrap()));
    }
    let ((applied, steps), mut project) = (expected(), prepared());
    let (mut before, pending, mut finished) = (exactly(&project), project.real("h diff"), 0);
    for step in 0..steps {
        assert!(apply_elsewhere(&project, usize::MAX, step));
        // No reference may ever lead to an object that is not there yet.
        project.real("git fsck --strict");
        // Every other time, the run that finds the journal does not have the state.
        project.real(if step % 2 == 0 { "$H -c :" } else { "h -c :" });
        if exactly(&project) == before {
            assert_eq!((finished, &project.real("h diff")), (0, &pending), "step {step}");
        } else {
            assert_eq!((&outcome(&project), &*project.real("h status")), (&applied, ""), "step {step}");
            project = prepared();
            (before, finished) = (exactly(&project), finished + 1);
        }
    }
    assert!(finished > 0 && finished < steps / 2, "{finished} of {steps}");
}

#[test]
fn undoing_can_itself_be_killed_at_any_step() {
    let project = prepared();
    let (before, pending) = (exactly(&project), project.real("h diff"));
    let trial = prepared();
    let last = (0..).take_while(|&step| apply(trial.0.path(), step, usize::MAX).is_err()).last().unwrap();
    let mut kills = last + 1;
    while apply_elsewhere(&project, last, kills) {
        project.real("cd .git; $H -c :");
        assert_eq!((&exactly(&project), &project.real("h diff")), (&before, &pending), "step {kills}");
        kills += 1;
    }
    assert!(kills > last + 20 && exactly(&project) == before);
}

#[test]
fn what_is_written_between_the_crash_and_the_next_run_is_kept() {
    let trial = prepared();
    let last = (0..).take_while(|&step| apply(trial.0.path(), step, usize::MAX).is_err()).last().unwrap();
    let project = prepared();
    assert!(apply_elsewhere(&project, usize::MAX, last));
    project.real(
        "echo since >> a; echo since > b; echo since > kind/more; git clean -fdq gone .hermitsh-apply*",
    );
    let told = project.real("$H -c :");
    assert!(
        told.contains("a was changed during an apply") && told.contains("the old one is b.recovered-1"),
        "{told}"
    );
    assert_eq!(
        project.real("tail -qn1 a b kind/more b.recovered-1 kind.recovered-1 gone/g"),
        "since\nsince\nsince\n20\nk\ng\n"
    );
    assert_eq!(project.agent("sed -n 2p a; cat kind/new"), "agent\nn\n");
}

#[test]
fn an_edit_made_while_an_apply_runs_is_merged_or_stops_it() {
    for step in 0.. {
        let project = Project::new("seq 9 > a; mkdir d; echo x > d/x");
        let (sandbox, root, count) = (project.sandbox(), project.root(), AtomicUsize::new(0));
        sandbox.exec("sed -i 1s/1/agent/ a; rm -r d").blocking();
        // An editor has the file open, and a shell is in the directory.
        let (file, dir) = (
            std::fs::File::options().append(true).open(root.join("a")).unwrap(),
            std::fs::File::open(root.join("d")).unwrap(),
        );
        let (written, done) = std::sync::mpsc::channel();
        let options = ApplyOptions::default().before_step(move || {
            // Once the old file is about to be removed, nothing can keep what is written to it.
            let is_committed = !root.join("d").exists() && !root.join(".hermitsh-apply/steps").exists();
            if count.fetch_add(1, Relaxed) == step && !is_committed {
                io::Write::write_all(&mut &file, b"host\n")?;
                rustix::fs::mkdirat(&dir, "new", rustix::fs::Mode::RWXU)?;
                written.send(()).unwrap();
            }
            Ok(())
        });
        let result = block_on(sandbox.snapshot().apply_with(".", project.root(), &options));
        if done.try_recv().is_err() {
            return assert!(step > 5 && result.is_ok(), "{step}");
        }
        assert!(
            matches!(&result, Err(ApplyError::Conflicts(paths)) if paths == &["d/new"]),
            "{step}: {result:?}"
        );
        assert_eq!(project.real("tail -1 a; ls -A . d"), "host\n.:\na\nd\n\nd:\nnew\nx\n");
    }
}

#[test]
fn a_signal_takes_an_apply_back_at_once() {
    let project = Project::new("mkdir d; echo kept > d/f");
    project.agent("mv d e; for i in {1..1500}; do echo $i > f$i; done");
    let before = project.real(LISTING);
    let signalled = "$H --state ~/state apply & until [ -d .hermitsh-apply ] || ! kill -0 $!; do :; done; kill $!; wait $!";
    let (status, told) = project.try_real(signalled);
    // On a busy machine the apply may get past its commit first.
    if status == 143 && told.contains("a signal stopped the apply") {
        assert_eq!(project.real(LISTING), before);
    }
    assert_eq!(project.real("ls -A | grep -c hermitsh || :; h apply; cat e/f f1500"), "0\nkept\n1500\n");
}

#[test]
fn a_journal_that_came_from_elsewhere_is_not_obeyed() {
    let project = prepared();
    assert!(apply_elsewhere(&project, usize::MAX, 60));
    project.real("cp -a . ../copy");
    let before = project.real(&format!("cd ../copy; {LISTING}"));
    let (status, told) = project.try_real("cd ../copy; $H -c :; $H --apply --yes -c 'echo > new'");
    assert!(status == 1 && told.contains(".hermitsh-apply: no apply of this user's made it"), "{told}");
    assert_eq!(project.real(&format!("cd ../copy; {LISTING}")), before);
    let forged = Project::new(":");
    assert!(forged.refuses("$H --apply --yes -c 'mkdir .hermitsh-apply'", 1).contains("hermitsh's own"));
    assert!(forged.refuses("$H --mount .:/m:rw -c 'mkdir /m/.hermitsh-apply'", 1).contains("not permitted"));
}
