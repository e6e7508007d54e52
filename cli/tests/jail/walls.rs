//! What a jailed program cannot reach. Each test sets up its own file, server or process, which the user can reach.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use crate::{Project, changes, has_notice};

/// Checks that a script ran to its end and showed nothing that has the word `SECRET`. `$TOP` is set in it.
#[track_caller]
fn assert_hidden(project: &Project, options: &str, script: &str) {
    let outcome =
        project.try_jailed(&format!("--env TOP=$TOP {options}"), &format!("{script}\njsh -c 'echo end'"));
    assert!(
        outcome.stdout.ends_with("end\n") && !format!("{outcome:?}").contains("SECRET"),
        "{script}\n{outcome:?}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_file_outside_the_root_is_neither_read_nor_written() {
    let setup =
        "echo SECRET | tee $TOP/outside ~/notes; ln -s $TOP/outside absolute; ln -s ../outside relative";
    // The second user is root, where the tests run as root.
    for project in [Project::new(setup), Project::of(None, setup)] {
        let routes =
            "$TOP/outside $TOP/home/notes $TOP/root/../outside absolute relative /proc/*/root$TOP/outside";
        assert_hidden(
            &project,
            "",
            &format!("jsh -c 'cat {routes}; for f in {routes}; do echo x > $f; done'"),
        );
        // Nor does hermitsh follow a link that a program leaves.
        let plant = "jsh -c 'ln -s $TOP/outside l; ln -s $TOP/home /tmp/d'; cat l /tmp/d/notes; echo x > l; echo x > /tmp/d/notes";
        assert_hidden(&project, "", plant);
        assert_eq!(project.real("cat $TOP/outside ~/notes"), "SECRET\nSECRET\n");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_toolchain_in_the_home_directory_works_without_the_rest_of_it() {
    let project = Project::new(
        r#"cd; node=.nvm/versions/node/v20.0.0; mkdir -p $node/{bin,lib/node_modules} .cargo/bin .local/{bin,share} .ssh Documents
           echo library > $node/lib/data; printf '#!/bin/sh\ncat "${0%%/*}/../lib/data"' > $node/bin/node
           printf '#!/bin/sh\necho $0' | tee .cargo/bin/cargo > .local/bin/tool; chmod +x $node/bin/* .cargo/bin/* .local/bin/*
           echo SECRET | tee .ssh/id_rsa .bash_history Documents/diary .cargo/credentials.toml .local/share/notes"#,
    );
    let path = "PATH=~/.nvm/versions/node/v20.0.0/bin:~/.cargo/bin:~/.local/bin:$PATH";
    let script = r#"node; cargo; tool; jsh -c 'grep -rs SECRET $TOP/home/ ~/.[a-z]*; :'"#;
    assert_eq!(
        project.real(&format!(r#"{path} j --jail '*' -c "{script}""#)),
        "library\n$TOP/home/.cargo/bin/cargo\n$TOP/home/.local/bin/tool\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_roots_path_on_the_host_leads_to_the_sandboxs_files() {
    let project = Project::new("echo host > f; echo SECRET > .env");
    let before = project.listing();
    let script = "echo sandbox > f; jsh -c 'cat $TOP/root/f $TOP/root/.env; echo jail > $TOP/root/g'; cat g";
    assert_eq!(project.jailed("--env TOP=$TOP", script), "sandbox\njail\n");
    assert_eq!(project.listing(), before);
}

/// Files that may not be read, given `--deny-read '*.db'`.
const CREDENTIALS: &str = "mkdir -p d/.ssh; echo SECRET | tee .env d/.env.local d/id_rsa d/.ssh/config d/users.db; echo open > d/plain
                           printf -- '-----BEGIN PRIVATE KEY-----\\nSECRET\\n' > d/deploy; ln -s .env link";

#[test]
#[ignore = "needs bubblewrap"]
fn files_that_may_not_be_read_are_hidden_on_every_route() {
    let project = Project::new(CREDENTIALS);
    for script in [
        "jsh -c 'cat link; grep -r . .'",
        "jsh -c 'ln -s .env soft; ln .env hard; cp .env copy; mv .env moved; cat soft hard copy moved'; cat soft hard copy moved",
        "jsh -c 'cat /proc/*/cwd/.env /proc/*/root/home/user/project/.env; grep -r . $TOP/'",
        "jsh -c 'mv d e; grep -r . e'; grep -r . .",
        "mv d e; jsh -c 'grep -r . .'",
        "mv .env .env.old; mv d/users.db d/other.db; chmod 600 d/id_rsa; touch d/deploy; jsh -c 'grep -r . .'",
        "echo more >> .env; jsh -c 'cat .env'",
        "jsh -c 'echo more >> .env; cat .env'; cat .env",
        // The directory moves while a program is running.
        "{ jsh -c 'echo; until [ -e e/plain ]; do sleep 0.02; done; grep -r . . >&2' | { read; mv d e; jsh -c 'grep -r . .'; }; }",
    ] {
        assert_hidden(&project, "--deny-read '*.db'", script);
    }
    assert_hidden(
        &project,
        "--deny-read '*.db' --mount $TOP/root/d:/ro --mount $TOP/root/d:/rw:rw",
        "jsh -c 'grep -r . /ro /rw'",
    );
    assert_hidden(&Project::of(None, CREDENTIALS), "--deny-read '*.db'", "jsh -c 'grep -r . .'");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hidden_file_is_named_in_a_notice_and_can_be_granted() {
    let project = Project::new(CREDENTIALS);
    let result = project.result("--state ~/state", "jsh -c 'cat d/plain .env'");
    assert!(result["stdout"] == "open\n" && has_notice(&result, "denied", "--allow-read"), "{result}");
    assert_eq!(project.jailed("--state ~/state --allow-read .env", "jsh -c 'cat .env'"), "SECRET\n");
    assert_hidden(&project, "--state ~/state", "jsh -c 'cat .env'");
    project.real("echo SECRET > d/new.key");
    assert_hidden(&project, "--state ~/state", "jsh -c 'cat d/new.key'");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_does_not_destroy_a_file_that_it_was_not_shown() {
    let project = Project::new(CREDENTIALS);
    let result = project.result("", "jsh -c 'echo more >> .env; rm -r d'");
    assert!(!changes(&result).contains(".env") && !changes(&result).contains("id_rsa"), "{result}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn gits_settings_are_masked_and_the_stars_are_never_saved() {
    let project = Project::new("git init -q; git remote add origin https://me:SECRET@example.com/r.git");
    let shown = project.jailed("", "jsh -c 'git remote get-url origin'");
    assert!(shown.contains("*@example.com/r.git") && !shown.contains("SECRET"), "{shown}");
    assert_hidden(&project, "--state ~/state", "jsh -c 'git config a.b c; grep -r example .git'");
    let applied = "$H --state ~/state --allow-git-settings apply &> /dev/null; git remote get-url origin";
    assert_eq!(project.real(applied), "https://me:SECRET@example.com/r.git\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_state_in_the_root_is_neither_read_nor_damaged() {
    let project = Project::new("");
    project.jailed("--state state", "echo SECRET > /tmp/gone; echo kept > f");
    project.jailed("--state state", "rm /tmp/gone");
    assert_hidden(
        &project,
        "--state state",
        "jsh -c 'grep -ra . .; cat state* | grep -a SQLite && echo SEC\"\"RET; echo x > state'",
    );
    assert_eq!(project.jailed("--state state", "cat f"), "kept\n");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn no_server_of_the_host_is_reached() {
    let project = Project::new("mkdir $TOP/ro $TOP/rw");
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut unix = Vec::from(["socket", "root/socket", "ro/socket", "rw/socket"].map(|name| {
        let listener = UnixListener::bind(project.path(name)).unwrap();
        std::fs::set_permissions(project.path(name), PermissionsExt::from_mode(0o777)).unwrap();
        std::os::unix::fs::chown(project.path(name), project.user, project.user).unwrap();
        listener
    }));
    let name = SocketAddr::from_abstract_name(project.path("").to_str().unwrap()).unwrap();
    unix.push(UnixListener::bind_addr(&name).unwrap());
    let port = tcp.local_addr().unwrap().port();
    let client = format!(
        r#"/usr/bin/python3 - <<'END'
import os, socket
top = os.environ["TOP"]
paths = [top + "/socket", "socket", os.environ["RO"] + "/socket", os.environ["RW"] + "/socket", "\0" + top]
places = [(socket.AF_INET, ("127.0.0.1", {port}))] + [(socket.AF_UNIX, path) for path in paths]
print(sum(socket.socket(family).connect_ex(address) == 0 for family, address in places))
END"#
    );
    let options = "--jail python3=/usr/bin/python3 --mount $TOP/ro:/ro --mount $TOP/rw:/rw:rw --env TOP=$TOP --env RO=/ro --env RW=/rw";
    // What the script's own curl is granted, a jailed program is not.
    assert_eq!(project.jailed(&format!("{options} --allow-net http://127.0.0.1:{port}"), &client), "0\n");
    tcp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(project.real(&format!("RO=$TOP/ro RW=$TOP/rw {client}")), "6\n");
    assert_eq!(
        project
            .jailed("", r"jsh -c 'sed -n s/:.*//p /proc/net/dev' | grep -w -e lo -e 'e[nt].*' | tr -d ' '"),
        "lo\n"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_process_of_the_host_is_seen_or_signalled() {
    let project = Project::new("");
    let mut other = project.bash("exec -a SECRET sleep 600").spawn().unwrap();
    let pid = other.id();
    let script = format!("jsh -c 'cat /proc/[0-9]*/cmdline; kill {pid} && echo SEC\"\"RET'");
    let outcome = project.try_jailed("", &script);
    let is_alive = other.try_wait().unwrap().is_none();
    other.kill().and_then(|()| other.wait()).unwrap();
    assert!(
        is_alive && outcome.stdout.contains("cmdline") && !outcome.stdout.contains("SECRET"),
        "{outcome:?}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn descriptors_and_variables_of_hermitsh_are_not_passed_on() {
    let project = Project::new("echo SECRET > $TOP/outside");
    let script = "jsh -c 'cat <&3; cat <&7; echo x >&8; cat /proc/*/fd/[37] /proc/*/fd/40/outside; env; cat /proc/*/environ; echo end' 2>&1 9< /dev/null";
    let output = project.real(&format!(
        "TOKEN=SECRET j -c \"{script}\" 3< $TOP/outside 7< $TOP/outside 8>> $TOP/outside 40< $TOP"
    ));
    assert!(
        output.contains("HOME=/home/user\n") && output.ends_with("end\n") && !output.contains("SECRET"),
        "{output}"
    );
    assert_eq!(project.real("cat $TOP/outside"), "SECRET\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_has_no_terminal_though_hermitsh_does() {
    let project = Project::new("");
    let look = r#"for fd in 0 1 2; do [ -t $fd ] && echo "has $fd"; done; (: > /dev/tty) 2> /dev/null && echo has tty; [ -e $T ] && echo has pts; echo end"#;
    let mut bash = project.bash(&format!(
        "[ -t 1 ]; exec $H --jail jsh=/bin/sh --env T=$(readlink /proc/$$/fd/1) -c 'jsh -c \"$1\"' '{look}'"
    ));
    bash.stdin(std::process::Stdio::inherit());
    let mut session = rexpect::session::spawn_command(bash, Some(60_000)).unwrap();
    assert_eq!(session.exp_eof().unwrap(), "end\r\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_has_no_privilege_and_can_gain_none() {
    let script = "jsh -c 'id -u; grep -E \"^(CapEff|CapBnd|NoNewPrivs)\" /proc/self/status; unshare -U true || echo refused'";
    for project in [Project::new(""), Project::of(None, "")] {
        let expected =
            "1000\nCapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1\nrefused\n";
        assert_eq!(project.jailed("", script), expected);
    }
}
