//! Programs that run at the same time, beside each other or beside the script.

use crate::Project;

/// Shell for a jailed program, which waits until the files that it is given exist.
const AWAIT: &str = r#"export AWAIT='await() { for f; do until [ -e $f ]; do sleep 0.01; done; done; }'"#;

#[test]
#[ignore = "needs bubblewrap"]
fn jobs_lose_none_of_each_others_writes() {
    let project = Project::new("echo host > log");
    let script = format!(
        r#"{AWAIT}
        for name in a b c; do
          jsh -c 'eval "$AWAIT"; : > /tmp/$0; await /tmp/a /tmp/b /tmp/c; for n in $(seq 50); do echo $0$n | tee $0$n >> log; done' $name &
        done; wait
        cat [abc]* | sort -u | wc -l; sort -u log | wc -l; wc -l < log; head -1 log"#
    );
    assert_eq!(project.jailed("", &script), "150\n151\n151\nhost\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_pipeline_loses_no_write() {
    let project = Project::new("echo host > log");
    let script = "jsh -c 'for n in $(seq 30); do echo a$n >> log; echo $n > a$n; echo $n; done' |
                    while read n; do echo s$n >> log; echo $n > s$n; echo $n; done |
                    jsh -c 'while read n; do echo b$n >> log; cat a$n > b$n; done'
                  cat a* b* s* | wc -l; sort -u log | wc -l; wc -l < log";
    assert_eq!(project.jailed("", script), "90\n91\n91\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_script_and_a_job_see_each_others_files() {
    let script = format!(
        r#"{AWAIT}
        jsh -c 'eval "$AWAIT"; echo question > q; await a; cat a > echoed' &
        until [[ -s q ]]; do sleep 0.01; done; cat q; echo answer > a; wait; cat echoed"#
    );
    assert_eq!(Project::new("").jailed("", &script), "question\nanswer\n");
    for pause in ["", "sleep 0.001;", "sleep 0.01;", "sleep 0.1;"] {
        let script =
            format!(r#"{AWAIT}; jsh -c 'eval "$AWAIT"; await a; cat a' & {pause} echo answer > a; wait"#);
        assert_eq!(Project::new("").jailed("", &script), "answer\n");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_that_ends_does_not_take_another_with_it() {
    let script = format!(
        r#"{AWAIT}
        jsh -c 'eval "$AWAIT"; await second; echo first > first' & first=$!
        jsh -c 'eval "$AWAIT"; : > second; await go; cat first > last' &
        wait $first; : > go; wait; cat last"#
    );
    assert_eq!(Project::new("").jailed("", &script), "first\n");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_server_and_a_client_share_a_loopback() {
    let script = r#"python3 -u -m http.server --bind 127.0.0.1 8000 > /tmp/log 2>&1 &
        until grep -q Serving /tmp/log; do sleep 0.02; done
        echo edited > page
        python3 -c 'import urllib.request as r; print(r.urlopen("http://localhost:8000/page").read().decode(), end="")'
        kill %1; wait"#;
    let project = Project::new("echo host > page");
    assert_eq!(project.jailed("--jail python3=/usr/bin/python3", script), "edited\n");
    project.assert_nothing_runs();
}

#[test]
#[ignore = "needs bubblewrap"]
fn two_calls_on_one_root_are_apart() {
    let project = Project::new("echo host > f");
    let script = "for name in a b; do j -c \"jsh -c 'echo $name >> f; sleep 0.3; cat f'\" > ~/$name 2> /dev/null & done; wait; cat ~/a ~/b f";
    assert_eq!(project.real(script), "host\na\nhost\nb\nhost\n");
}
