//! The file of `--state`.

use hermitsh::{Limits, Sandbox, State, block_on};

use crate::{Project, REPOSITORY};

/// What `tests/snapshots/state-1.bin` was made from, by the release that had format 1.
const FORMAT_1_SETUP: &str = "seq 9 > edited; echo r > removed; echo m > moved; echo x > mode; mkdir -p dir/.git/hooks gone; echo d > dir/d
    echo c > dir/.git/config; echo h > dir/.git/HEAD; ln -s d dir/link; echo g > gone/g; find . -exec touch -h -d @1700000000 {} +";

const FORMAT_1_EDITS: &str = "sed -i 1s/1/agent/ edited; rm removed; mv moved there; chmod +x mode; mv dir folder; rm -r gone
    echo n > new; ln new hard; ln -s new soft; mkdir -m 700 empty; truncate -s 1M sparse; echo t > /tmp/t; rmdir /usr/local/bin";

fn with_format_1() -> Project {
    let project = Project::new(FORMAT_1_SETUP);
    std::fs::write(project.state(), include_bytes!("../../../tests/snapshots/state-1.bin")).unwrap();
    project
}

#[test]
fn format_1_opens_whole_and_applies() {
    let (project, twin) = (with_format_1(), Project::new(FORMAT_1_SETUP));
    let expected =
        twin.real(&format!("{}\n{}", FORMAT_1_EDITS.split_once("; echo t >").unwrap().0, crate::LISTING));
    assert_eq!(
        project.agent(&format!("{}; cat /tmp/t; ls /usr/local", crate::LISTING)),
        format!("{expected}t\n")
    );
    assert_eq!(project.real("head -c 6 ~/state; stat -c ' %a' ~/state"), "SQLite 600\n");
    // From here on it has its bases, and merges.
    let expected = twin.real(&format!("sed -i 9s/9/host/ edited; {}", crate::LISTING));
    assert_eq!(
        project.real(&format!("sed -i 9s/9/host/ edited; h apply; h status; {}", crate::LISTING)),
        expected
    );
}

#[test]
fn format_1_opens_whatever_the_host_has_done() {
    let project = with_format_1();
    project.real("rm -r moved mode dir; echo host >> edited");
    assert_eq!(project.agent("head -qn1 edited new /tmp/t"), "agent\nn\nt\n");
    assert!(project.try_real("h -c 'cat there'").1.contains("Stale file handle"));
    let said = project.refuses("h apply", 75);
    assert!(said.contains("\n  edited: ") && said.contains("\n  there: "), "{said}");
    assert_eq!(
        project.real("h apply --theirs --allow-git-settings; h status; cat new; tail -1 edited"),
        "n\nhost\n"
    );
}

#[test]
fn it_owns_what_was_moved_or_changed() {
    let project = Project::new(&format!("{REPOSITORY}; truncate -s 2G big; echo orig > o"));
    project.agent("chmod +x a; mv d e; mv big huge; echo work > notes; mv o /tmp/o.bak; echo new > o");
    project.real("h apply o; rm -rf a d big .git");
    assert_eq!(project.agent("tail -qn1 a e/x notes /tmp/o.bak o"), "20\nx\nwork\norig\nnew\n");
    let (status, said) = project.try_real("h -c 'head -c1 huge'");
    assert!(status == 1 && said.contains("a reference to the host's /home/user/project/big"), "{said}");
    assert_eq!(project.real("h diff > /dev/null; h discard huge; h apply --ours; ls"), "a\nb\ne\nnotes\no\n");
}

#[test]
fn a_large_file_that_was_moved_out_is_copied_before_an_apply_removes_it() {
    let project = Project::new("truncate -s 3M big; echo end >> big");
    project.real("h --max-disk 4M -c 'mv big /tmp'");
    assert!(project.refuses("h --max-disk 1M apply", 1).contains("/tmp/big still needs the host's"));
    assert_eq!(project.real("h apply; ls; h -c 'tail -c 4 /tmp/big'"), "end\n");
}

#[test]
fn it_knows_its_root() {
    let project = Project::new("mkdir sub");
    project.agent("echo n > new");
    assert!(
        project.refuses("cd sub; h --apply --yes -c ''", 2).contains("changes to another directory, ~/root")
    );
    project.refuses("h --root sub apply", 2);
    assert_eq!(project.real("cd /; h status; cd ~; mv root renamed; cd renamed; h -c 'cat new'; mv ~/renamed ~/root; cd ~/root; h status"), "create new\nn\ncreate new\n");

    let (status, said) = project
        .try_real("cd ~; rm -r root; mkdir other; cd other; h -c 'cat new'; h diff | tail -1; h apply");
    assert!(
        status == 2 && said.contains("\nn\n") && said.contains("\n+n\n") && said.contains("~/root, is gone"),
        "{said}"
    );
    std::fs::create_dir(project.root()).unwrap();
    assert_eq!(project.real("h apply; cat new; ls ~/other"), "n\n");
}

#[test]
fn it_is_private_and_leaves_other_files_alone() {
    let project = Project::new("echo text > ../other; : > ../state");
    project.agent("echo secret > f");
    assert_eq!(project.real("stat -c '%n %a' ~/state*"), "~/state 600\n~/state.lock 600\n");
    assert!(project.refuses("$H --state ~/other -c :", 2).contains("it is not a hermitsh state"));
    assert_eq!(project.real("cat ~/other; stat -c %a ~/other"), "text\n644\n");
    // The format's number is four bytes at 60, as SQLite's `user_version`.
    assert!(
        project
            .refuses("printf '\\3' | dd of=~/state bs=1 seek=63 conv=notrunc status=none; h -c :", 2)
            .contains("has format 3")
    );
}

#[test]
fn a_damaged_page_fails_only_its_file() {
    let project = Project::new(":");
    project.agent("echo marker-one > a; echo other > b");
    project.real("at=$(grep -abo marker-one ~/state | cut -d: -f1); printf X | dd of=~/state bs=1 seek=$at conv=notrunc status=none");
    let (status, said) = project.try_real("h -c 'cat b a'");
    assert!(status == 1 && said.starts_with("other\n") && said.contains("the state is damaged"), "{said}");
    project.refuses("h apply", 1);
}

#[test]
fn contents_lie_on_disk_under_their_own_limit() {
    let project = Project::new("seq -f %099g 200000 > big");
    let small = "h --max-memory 8M -e -c";
    project.real(&format!("{small} 'sed -i 1s/0/x/ big; echo end >> big; mkdir d; split -b 100K big d/'"));
    assert_eq!(
        project.real(&format!("{small} 'cat d/* | cmp - big'; h apply big; head -c 2 big; tail -1 big")),
        "x0end\n"
    );
    let (status, said) = project.try_real("h --max-disk 30M -c 'yes > /tmp/y'");
    assert!(status == 125 && said.contains("the disk limit of 30 MiB ended the call"), "{said}");
    // What is removed or replaced gives its room back.
    project.real(
        "h -c 'rm -r /tmp/y d'; h --max-disk 30M -e -c 'for i in {1..5}; do cp big /tmp/t; rm /tmp/t; done'",
    );
    assert!(std::fs::metadata(project.state()).unwrap().len() < 2 << 20);
}

#[test]
fn a_call_reads_and_writes_only_what_it_touches() {
    let project = Project::new(":");
    project.agent("mkdir /tmp/many; cd /tmp/many; seq -f %0999g 2000 | split -a 4 -l 1");
    let (sandbox, saved) = (project.sandbox(), std::fs::read(project.state()).unwrap());
    let at_rest = sandbox.memory_used();
    let state = hermitsh::State::open(project.state(), &sandbox).unwrap();
    sandbox.exec("echo hi").blocking();
    hermitsh::block_on(state.save()).unwrap();
    assert!(sandbox.memory_used() < at_rest + 4096 && std::fs::read(project.state()).unwrap() == saved);
    sandbox.exec("echo hi >> /tmp/many/xaaaa").blocking();
    hermitsh::block_on(state.save()).unwrap();
    let now = std::fs::read(project.state()).unwrap();
    assert!(now.chunks(16384).zip(saved.chunks(16384)).filter(|(new, old)| new != old).count() < 16);
}

#[test]
fn files_outside_the_root_keep_their_links_and_removals() {
    let project = Project::new(":");
    project
        .agent("cd /tmp; mkdir a b; echo 1 > a/f; ln a/f b/g; mkfifo p; rmdir /usr/local/bin; touch -d @5 t");
    project.agent("echo 2 >> /tmp/a/f; mv /tmp/a /tmp/c");
    let shown = project.agent("cd /tmp; cat b/g; stat -c '%n %h %F' c/f p; stat -c %Y t; ls . /usr/local");
    assert_eq!(shown, "1\n2\nc/f 2 regular file\np 1 fifo\n5\n.:\nb\nc\np\nt\n\n/usr/local:\n");
}

#[test]
fn format_1_is_not_tied_to_a_directory_that_it_was_opened_in_by_mistake() {
    let project = with_format_1();
    project.real("mkdir ../other; cd ../other; h status");
    assert_eq!(project.real("h apply; head -qn1 edited there; ls ../other"), "agent\nm\n");
}

/// A record of a few bytes can put a page terabytes into a file, and the list of the pages before it takes memory.
#[test]
fn the_holes_of_a_states_files_must_fit_in_memory() {
    let (project, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let open = |memory| {
        let mut limits = Limits::default();
        limits.memory = memory;
        let sandbox = Sandbox::builder().root(&project).limits(limits).build().unwrap();
        (State::open(home.path().join("state"), &sandbox).unwrap(), sandbox)
    };
    let (state, sandbox) = open(64 << 20);
    // Each list of pages takes 3 MiB.
    let script = "for f in a b/c; do mkdir -p b; truncate -s 12G $f; echo end >> $f; done";
    assert_eq!(sandbox.exec(script).blocking().exit_code, 0);
    block_on(state.save()).unwrap();
    drop(state);

    let error = block_on(open(4 << 20).0.review(&Default::default())).unwrap_err().to_string();
    assert!(error.ends_with("b/c cannot be read: it does not fit in the memory limit"), "{error}");
    let (_state, sandbox) = open(64 << 20);
    assert_eq!(sandbox.exec("tail -qc4 a b/c").blocking().stdout, b"end\nend\n");
}
