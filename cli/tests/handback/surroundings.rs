//! What git and searches take from around the root: other directories of its repository, and the user's settings.

use crate::{Project, REPOSITORY};

impl Project {
    /// Checks that a script prints in the sandbox what it does on the host, in the directory `dir`.
    #[track_caller]
    fn agrees(&self, dir: &str, options: &str, script: &str) {
        let ours = self.real(&format!("cd {dir}; $H {options} -e -c '{script}'"));
        assert_eq!(ours, self.real(&format!("cd {dir}; {script}")));
    }

    /// The options that the notice of a script's failure says to give.
    #[track_caller]
    fn advice(&self, dir: &str, script: &str) -> String {
        let (status, text) = self.try_real(&format!("cd {dir}; $H -c '{script}' 2>&1"));
        assert_eq!(status, 128, "{text}");
        let advice = text.split_once("(--").and_then(|(_, rest)| rest.split_once(" grants"));
        format!(
            "--{}",
            advice.unwrap_or_else(|| panic!("{text}")).0.replace('~', self.0.path().to_str().unwrap())
        )
    }
}

const READING: &str = "git status -sb; git log --oneline; git diff; git ls-files";

#[test]
fn a_linked_work_tree_in_the_root_works_and_is_handed_back() {
    let project = Project::new(&format!("{REPOSITORY}; git worktree add -q .w/y -b y; echo 21 >> .w/y/a"));
    project.agrees(".", "", &format!("cd .w/y; {READING}"));
    project.agent("cd .w/y; git commit -qam two");
    assert_eq!(project.real("h apply; git -C .w/y status -s; git log --format=%s y; git fsck"), "two\none\n");
}

#[test]
fn a_root_whose_repository_is_elsewhere_says_how_to_grant_that() {
    let submodule = "git clone -q . ../sub; git -c protocol.file.allow=always submodule -q add ../sub m";
    for (setup, dir) in [
        ("git worktree add -q ../linked -b y", "../linked"),
        ("git clone -qs . ../borrowing", "../borrowing"),
        (submodule, "m"),
        (":", "d"),
        (":", "d/e"),
    ] {
        let project =
            Project::new(&format!("{REPOSITORY}; {setup}; cd {dir}; sed -i 1p $(git ls-files); touch new"));
        project.agrees(dir, &project.advice(dir, "git log"), READING);
        project.agrees(dir, "--mount ~/root:/anywhere", READING);
    }
}

#[test]
fn commits_in_a_linked_root_reach_the_host_as_the_notice_says() {
    let project =
        Project::new(&format!("{REPOSITORY}; git worktree add -q ../x -b x; git worktree add -q .w/y -b y"));
    let commit = "--apply --yes -c 'echo 21 >> a; git commit -qam two'";
    assert!(project.try_real("cd .w/y; $H -c 'git log'").1.contains("give --root ~/root --cwd .w/y instead"));
    project.real(&format!("cd .w/y; $H --root ~/root --cwd .w/y {commit}"));
    project
        .real(&format!("cd ../x; $H {} {commit}", project.advice("../x", "git log").replace(":cow", ":rw")));
    for dir in ["../x", ".w/y"] {
        assert_eq!(
            project.real(&format!("cd {dir}; git status -s; git log --format=%s; git fsck")),
            "two\none\n"
        );
    }
}

#[test]
fn a_subdirectory_is_joined_to_a_mount_of_its_repository() {
    let project = Project::new(REPOSITORY);
    let script = "echo 1 > new; rm x; git add -A $PWD; git status -s; git checkout -q HEAD x; cat x; git rev-parse --show-prefix";
    let ours = project.real(&format!("cd d; $H --mount ..:/r:cow --state ~/s -c '{script}'"));
    assert_eq!(ours, "A  new\nD  x\nx\nd/\n");
}

#[test]
fn a_search_follows_the_ignore_files_of_the_whole_repository() {
    let project = Project::new(&format!(
        "{REPOSITORY}; printf '*.log\\n/d/e/out\\n/x\\n' > .gitignore; printf 'own\\n!keep.log\\n' > d/.gitignore
         echo excluded >> .git/info/exclude; git worktree add -q .w/y -b y
         touch d/{{a.log,keep.log,own,out,e/out,excluded}} .w/y/excluded"
    ));
    assert_eq!(project.real("$H --root d -c 'rg --files'"), "e/y\nkeep.log\nout\nx\n");
    assert_eq!(project.real("$H --root d/e -c 'rg --files; rg --files --no-ignore'"), "y\nout\ny\n");
    assert_eq!(
        project.real("$H --root .w/y -c 'rg --files --max-depth 1'; $H -c 'rg --files --max-depth 1 .w/y'"),
        "a\nb\n.w/y/a\n.w/y/b\n"
    );
}

#[test]
fn the_user_is_the_hosts_and_nothing_else_is() {
    let project = Project::new(&format!(
        r#"{REPOSITORY}; mkdir -p ~/dotfiles ~/.config/git; ln -s ~/dotfiles/config ~/.gitconfig
        git config --global user.name 'Zoë "Z" #1'; git config --global user.email home@example.com
        git config --global includeIf.gitdir:~/root/.path '~/work'; git config -f ~/work user.email work@example.com
        git config --global github.token hush; git config --global alias.st status
        echo by-default > ~/.config/git/ignore; echo named > ~/ignores; touch by-default named"#
    ));
    let bare = "unset ${!GIT_AUTHOR@} ${!GIT_COMMITTER@}";
    project.real(&format!("{bare}; $H --apply --yes -c 'git add -A; git commit -qm two'"));
    assert_eq!(
        project.real("git show --format='%an %ce' --name-only"),
        "Zoë \"Z\" #1 work@example.com\n\nnamed\n"
    );
    project.real("git rm -q --cached named; git config --global core.excludesFile '~/ignores'");
    project.agrees(".", "", "git ls-files -o --exclude-standard; git config --global user.name");
    assert_eq!(project.real("$H -c 'rg --files --max-depth 1'"), "a\nb\nby-default\n");
    let seen = project.real(&format!("{bare}; $H -c 'git config -l; grep -r . /etc; ls -A ~'"));
    assert!(!seen.contains("hush") && !seen.contains("alias") && seen.ends_with("\nproject\n"), "{seen}");
    assert_eq!(
        project.real(&format!("{bare}; $H -c 'git config --global user.name B; git config user.name'")),
        "B\n"
    );
}

#[test]
fn a_filter_counts_only_if_it_is_defined() {
    let project = Project::new(&format!("{REPOSITORY}; echo 'a filter=upper' > .git/info/attributes"));
    let edit = "$H -c 'echo new > a; git add a; echo status $?'";
    assert!(project.real(edit).starts_with("status 0\n"));
    project.real("git config --global filter.upper.clean 'tr a-z A-Z'");
    let text = project.real(edit);
    assert!(text.contains("status 128") && text.contains("needs the filter 'upper'"), "{text}");
}

#[test]
fn a_broken_configuration_on_the_host_does_not_stop_git() {
    let project = Project::new(&format!("{REPOSITORY}; echo '[' > ~/.gitconfig"));
    let text = project.real("$H -c 'git log --format=%s'");
    assert!(text.starts_with("one\nhermitsh: host:") && text.contains("bad config line 1"), "{text}");
}

#[test]
fn status_sees_an_edit_that_moved_only_the_change_time() {
    let project = Project::new(&format!("{REPOSITORY}; touch -d 2020-01-01 a; git status -s; sleep 0.05"));
    project.real("seq 20 | tr 1 9 > a; touch -d 2020-01-01 a");
    for mount in ["", "--no-root --mount .:/m --cwd /m"] {
        assert_eq!(project.real(&format!("$H {mount} -c 'git status -s'")), " M a\n");
    }
    assert_eq!(project.real("$H -c ': >> a; git status -s'"), " M a\n");
}
