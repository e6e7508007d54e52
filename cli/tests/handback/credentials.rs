//! The host's credentials stay out of what a script prints, and come to no harm.

use hermitsh::{Permissions, block_on};

use crate::{LISTING, PROJECT, Project, REPOSITORY};

const KEY: &str = r"printf -- '-----BEGIN EC PRIVATE KEY-----\nhush\n-----END EC PRIVATE KEY-----\n'";

fn project() -> Project {
    Project::new(&format!(
        "{REPOSITORY}; git remote add origin https://bot:hush@example.com/r.git
         echo A=hush > .env; echo A=fill > .env.example; ln -s .env link; mkdir .ssh; echo hush > .ssh/work
         {KEY} > deploy"
    ))
}

#[test]
fn credentials_are_listed_and_not_read() {
    let project = Project::new(&format!(
        r#"mkdir -p a/.aws .env.d/x venv/.env .kube
        for f in .env .ENV.local a/.env.production prod.env '#.env#' .env.dist.local .envrc .netrc a/.aws/config id_rsa tls.key a.pem .kube/config
        do echo hush > $f; done
        {KEY} | tee key.txt > deploy; (echo '-----BEGIN CERTIFICATE-----'; {KEY}) > both.pem
        echo '{{"private_key": "-----BEGIN PRIVATE KEY-----hush"}}' > a-1.json; echo '//r/:_authToken=hush' > .npmrc
        echo hush > target; ln -s target .env.linked
        for f in .env.example .env.local.sample example.env id_rsa.pub venv/.env/python environment env.py
        do echo open > $f; done
        echo '-----BEGIN CERTIFICATE----- open' > ca.pem; echo '//open/:_authToken=${{T}}' > a/.npmrc
        echo 'db = pg://open:pw@h' > config"#
    ));
    for mount in ["--root .", "--no-root --mount .:/m --cwd /m", "--no-root --mount .:/m:rw --cwd /m"] {
        let (_, text) =
            project.try_real(&format!("$H {mount} -c 'grep -rh . --exclude=target; cat .env.linked'"));
        assert!(!text.contains("hush"), "{text}");
        assert_eq!(text.lines().filter(|line| line.contains("open")).count(), 10, "{text}");
        assert_eq!(text.matches("Permission denied").count(), 19, "{text}");
        assert_eq!(project.real(&format!("$H {mount} -c 'stat -c %s .env'")), "5\n");
    }
    let notice = format!("--allow-read {PROJECT}/.env grants it");
    assert!(project.try_real("$H -c 'cat .env 2>/dev/null'").1.contains(&notice));
    assert_eq!(project.real(&format!("$H --allow-read {PROJECT}/.env -c 'cat .env'")), "hush\n");
}

#[test]
fn no_route_or_new_name_reads_them() {
    let routes = [
        "cat link; cat ./d/../.env /dev/fd/3 3<.env",
        "source .env; echo $A; echo $(<.env)",
        "exec 3>>.env; cat /dev/fd/3; exec 4<>.env; cat <&4",
        "cp .env e; ln .env f; ln -s .env g; mv .env h; cat e f g h",
        "mv .env /tmp; mv .ssh s; cat /tmp/.env s/work",
        "mv .env .env.old; mv .env.old .env.example; cat .env*",
        "mkdir x; mv .env x; mv x /tmp; grep -r . x /tmp",
        "chmod 777 .env; touch .env; echo >> .env; cat .env; ./.env",
        "tar cf - . | tar xOf -; gzip < .env | zcat; sed -i p .env; awk 1 .env; jq -R . .env; diff .env a",
        "printf x | dd of=deploy conv=notrunc; truncate -s -1 deploy; cat deploy; mv deploy d.txt; cat d.txt",
        "git add -f .env deploy; git show :.env :deploy; git hash-object -w .env; git diff --no-index .env a",
        "git add -N .env; git diff; git config -f .env -l",
        "git remote -v; git config -l; cat .git/config; tail -c +2 .git/config; mv .git/config c; cat c",
        "mv .git g; cat g/config",
    ];
    for route in routes {
        for how in ["h", "$H --diff", "$H --no-root --mount .:/m:rw --cwd /m --allow-git-settings"] {
            let script = format!("{how} -c '{route}' || :; h -c 'grep -r . . /tmp' || :; h diff");
            let (_, text) = project().try_real(&script);
            assert!(!text.contains("hush") && text.contains("--allow-read"), "{how} {route}\n{text}");
        }
    }
}

#[test]
fn a_script_reads_what_it_made_itself() {
    let script =
        "cp .env.example d/.env; sed -i s/fill/1/ d/.env; mv .env.example .env.test; cat d/.env .env.test
                  cd /tmp; git init -q; echo A=2 > .env; git add .; git commit -qm x; git show HEAD:.env";
    assert_eq!(project().agent(script), "A=1\nA=fill\nA=2\n");
}

#[test]
fn they_can_be_added_to_and_moved_whole() {
    let project = project();
    project.agent("echo B=1 >> .env; mv .env d/.env.old; mv deploy .ssh; mv d e");
    assert!(project.real("h diff").starts_with("# e/.env.old is left out"));
    assert_eq!(project.real("h apply; cat e/.env.old; grep -c hush .ssh/deploy"), "A=hush\nB=1\n1\n");
}

#[test]
fn a_mask_is_never_written_back() {
    let project = project();
    assert!(
        project
            .agent("git remote get-url origin")
            .starts_with("https://********@example.com/r.git\nhermitsh:")
    );
    assert_eq!(project.agent("git status -s a; git branch"), "* main\n");
    let edits = "sed -i s/origin/o/ .git/config; cp .git/config /tmp/c; cat /tmp/c > .git/config; mv /tmp/c .git/config
                 git config a.b c; git remote add other /x; git remote remove other";
    project.real(&format!("h -c '{edits}'; h --allow-git-settings apply"));
    assert_eq!(
        project.real("git config a.b; git remote get-url origin"),
        "c\nhttps://bot:hush@example.com/r.git\n"
    );
}

#[test]
fn included_settings_are_masked_too() {
    let project = Project::new(&format!(
        "{REPOSITORY}; git config -f .git/more.inc remote.o.url https://hush@example.com; git config include.path more.inc"
    ));
    let text = project.agent("git remote get-url o; cat .git/more.inc");
    assert_eq!(text.matches("https://****@example.com").count(), 2, "{text}");
}

#[test]
fn git_knows_whether_they_changed_and_shows_none_of_them() {
    let project = project();
    project
        .real("git add .; git commit -qm two; echo B=hush >> .env; git commit -qam three; touch .env deploy");
    assert_eq!(
        project.agent("git status -s; git diff; git diff HEAD; git add -A; git stash"),
        "No local changes to save\n"
    );
    let reads = "git log -p --binary; git show HEAD:.env HEAD~:./deploy; git grep . HEAD; git grep --cached .; git blame .env
                 git cat-file -p HEAD:.env; git show $(git rev-parse HEAD~:.env); git diff HEAD~:.env HEAD:.env
                 git ls-files -s | cut -c8-47 | git cat-file --batch; git diff --word-diff HEAD~
                 git format-patch --stdout --root; git diff -W --color HEAD~; git -c diff.external=cat diff HEAD~
                 git -c diff.default.textconv=cat log -p; git diff --quiet -IB=hu HEAD~ && echo hush
                 git log -L1,1:.env; git grep . HEAD:.env; git grep --no-index .; git config -l --blob HEAD:.env
                 echo | git blame --contents - .env; git tag raw HEAD:.env; git for-each-ref --format=%\\(raw\\)
                 cp -r .git /tmp; git -C /tmp diff; rm .env deploy; git diff; git checkout .; cat .env deploy";
    for packing in [":", "git gc -q"] {
        let (_, text) = project.try_real(&format!("{packing}; $H -c '{reads}'"));
        assert!(!text.contains("hush") && text.contains("A=fill"), "{text}");
    }

    project.real("echo C=hush >> .env; echo D=hush > d/.env; echo 21 >> a");
    let summary = "git status -s; git diff --stat";
    assert_eq!(project.agent(summary), project.real(summary));
    assert!(
        !project
            .agent("git diff; git stash -u; git stash show -p; git stash pop; git add -A; git commit -m x")
            .contains("hush")
    );
    assert_eq!(project.real("h apply; git status -s; tail -1 .env"), " M .env\n?? d/.env\nC=hush\n");
    assert_eq!(project.try_real("h -c 'git add .env'").0, 128);
    assert_eq!(project.agent("git rm -q --cached .env; git status -s .env"), "D  .env\n?? .env\n");
}

#[test]
fn the_index_gives_them_no_readable_name() {
    let project = project();
    project.real("git add .; git commit -qm two; echo B=hush >> .env; git commit -qam three");
    let reads = r#"id=$(git rev-parse :.env); old=$(git rev-parse HEAD~:.env)
        git update-index --add --cacheinfo 100644,$id,open; git update-index --add --cacheinfo 120000,$old,d/.env
        git show :open; git checkout-index -af; git checkout-index -a --prefix=/tmp/out/; git checkout-index --prefix=x .env
        printf "100644 $old 2\t.env\n100644 $id 3\t.env\n" | git update-index --index-info; git checkout -m .env
        git reset -q --soft HEAD~; git reset -q; GIT_EDITOR=cat git commit -vv --amend; git status -vv
        git read-tree -u --prefix=copy/ ORIG_HEAD; readlink d/.env; grep -rh . /tmp copy x.env open .env"#;
    let (_, text) = project.try_real(&format!("$H -c '{reads}'"));
    assert!(!text.contains("hush") && text.contains("A=fill"), "{text}");
}

#[test]
fn rules_grant_and_deny() {
    let project = project();
    let reads =
        |options: &str, script: &str| project.try_real(&format!("$H {options} -c '{script}' 2>/dev/null")).1;
    assert_eq!(reads("--allow-read .ssh", "cat .ssh/work .env"), "hush\n");
    assert_eq!(reads("--allow-read '.env*'", "mv .env e; cat e"), "A=hush\n");
    assert_eq!(reads("--allow-read .env.x", "ln -s .ssh/work .env.x; cat .env.x"), "");
    assert!(reads("--allow-read .git/config", "git remote -v").contains("bot:hush@"));
    assert_eq!(reads("--allow-read '**' --deny-read .env", "cat .env .ssh/work"), "hush\n");
    assert_eq!(
        reads("--deny-read y", "cat d/e/y d/x; mv d/e/y z; cat z; git show HEAD:d/e/y; git status -s d"),
        "x\n"
    );
    assert_eq!(reads("--deny-read d/", "mv d e; cat d/x e/x; [ -r d/x ] || ls d"), "e\nx\n");

    let sandbox = project.sandbox();
    let granted = sandbox.exec("cat .env").permissions(Permissions::default().allow_read(".env")).blocking();
    assert_eq!(granted.stdout_text(), "A=hush\n");
    assert_eq!(block_on(sandbox.files().read(".env")).unwrap(), b"A=hush\n");
    let before = sandbox.snapshot();
    sandbox.exec("mv .env .env.old").blocking();
    let patch = String::from_utf8(block_on(sandbox.snapshot().patch(&before, ".")).unwrap()).unwrap();
    assert!(patch.starts_with("# .env is left out") && !patch.contains("hush"), "{patch}");
}

#[test]
fn many_keys_leave_few_notices() {
    let project = Project::new("for n in $(seq 60); do echo hush > $n.key; done");
    assert_eq!(project.sandbox().exec("grep -r . .").blocking().notices.len(), 9);
}

#[test]
fn a_state_in_the_root_is_not_read() {
    let (_, text) = project().try_real("$H --state s -c 'echo >> .env'; $H --state s -c 'grep -ac hush s'");
    assert!(text.starts_with("grep: s: Permission denied"), "{text}");
}

#[test]
fn a_link_is_not_moved_to_where_it_leads_out_of_a_mount() {
    let project = Project::new("mkdir -p a/b; ln -s ../../x a/b/l");
    let before = project.real(LISTING);
    project.real("! $H --no-root --mount .:/m:rw --cwd /m -c 'mv a/b/l l || mv a/b b || ln a/b/l l'");
    assert_eq!(project.real(LISTING), before);
}
