//! Seeded random work on both sides of an apply. `SEEDS=FIRST..END` runs others.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use hermitsh::{ApplyError, ApplyOptions, Review, Sandbox, Side, State, block_on};

use crate::{LISTING, PROJECT, Project};

fn seeds(usual: Range<u64>) -> Range<u64> {
    let named = std::env::var("SEEDS").ok();
    named
        .and_then(|text| {
            text.split_once("..").map(|(first, end)| first.parse().unwrap()..end.parse().unwrap())
        })
        .unwrap_or(usual)
}

/// The sandbox's side: a state that is opened for each call, or one sandbox that stays alive.
struct Agent<'a> {
    project: &'a Project,
    lasting: Option<Sandbox>,
}

impl<'a> Agent<'a> {
    fn new(project: &'a Project, seed: u64) -> Self {
        Self { project, lasting: seed.is_multiple_of(2).then(|| project.sandbox()) }
    }

    fn with<T>(&self, work: impl FnOnce(&Sandbox, Option<&State>) -> T) -> T {
        let sandbox = self.lasting.clone().unwrap_or_else(|| self.project.sandbox());
        let state = self.lasting.is_none().then(|| State::open(self.project.state(), &sandbox).unwrap());
        let result = work(&sandbox, state.as_ref());
        state.inspect(|state| block_on(state.save()).unwrap());
        result
    }

    fn run(&self, script: &str) -> String {
        self.with(|sandbox, _| sandbox.exec(script).blocking().stdout_text().into())
    }

    /// Looks through a fork, so that it does not count as the sandbox having read the files.
    fn peek(&self, script: &str) -> String {
        self.with(|sandbox, _| sandbox.fork().exec(script).blocking().stdout_text().into())
    }

    fn review(&self) -> (Review, Vec<u8>) {
        self.with(|sandbox, _| {
            let review =
                block_on(sandbox.snapshot().review(PROJECT, self.project.root(), &ApplyOptions::default()))
                    .unwrap();
            let patch = block_on(review.patch()).unwrap();
            (review, patch)
        })
    }

    fn apply(&self, options: &ApplyOptions) -> Result<(), ApplyError> {
        let apply = |sandbox: &Sandbox, state: Option<&State>| match state {
            Some(state) => block_on(state.apply(options)),
            None => block_on(sandbox.snapshot().apply_with(PROJECT, self.project.root(), options)),
        };
        self.with(apply).map(drop)
    }
}

/// Each file's lines. Every line that anyone writes is a new word.
type Files = BTreeMap<String, Vec<String>>;

const DUMP: &str = "find . -name .git -prune -o -type f -exec grep -H '' {} +; :";

fn parse(dump: &str) -> Files {
    let mut files = Files::new();
    for (path, word) in dump.lines().filter_map(|line| line.strip_prefix("./")?.split_once(':')) {
        files.entry(path.into()).or_default().push(word.into());
    }
    files
}

fn words(files: &Files) -> BTreeSet<String> {
    files.values().flatten().cloned().collect()
}

struct Model<'a> {
    project: &'a Project,
    agent: Agent<'a>,
    rng: Rng,
    count: u32,
    /// The words that have been written, and that nobody has removed on purpose.
    live: BTreeSet<String>,
    commits: BTreeSet<String>,
    /// The files that the sandbox has read, as they were then.
    remembered: Files,
    log: String,
}

impl Model<'_> {
    fn word(&mut self) -> String {
        self.count += 1;
        format!("w{}", self.count)
    }

    fn view(&self, is_agent: bool) -> Files {
        parse(&if is_agent { self.agent.peek(DUMP) } else { self.project.real(DUMP) })
    }

    /// A script for either side, which sees `files`.
    fn script(&mut self, files: &Files, is_agent: bool) -> String {
        let (word, rng) = (self.word(), &mut self.rng);
        let dir = ["", "d/", "d/e/", "m/"][rng.usize(..4)];
        let new = format!("{dir}f{}", rng.u32(..8));
        let Some((file, lines)) = rng.choice(files) else { return format!("echo {word} > f0") };
        let line = rng.usize(1..=lines.len());
        match rng.u32(..20) {
            0..=3 => format!("sed -i '{line}s/.*/{word}/' {file}"),
            4..=5 => format!("sed -i '{line}i {word}' {file}"),
            6 => format!("echo {word} >> {file}"),
            7 => format!("mkdir -p ./{dir}; echo {word} >> {new}"),
            8 => format!("mkdir -p ./{dir}; mv -n {file} {new}"),
            9 => "if [ -e m ]; then mv -T m d; else mv d m; fi".into(),
            10 => format!("cat {file} > /dev/null; rm {file}"),
            11 => format!("chmod +x {file}"),
            12 => "rm -r d/e".into(),
            13..=14 if is_agent => match self.remembered.remove(file) {
                Some(old) => format!("printf '%s\\n' {} {word} > {file} # from memory", old.join(" ")),
                None => {
                    self.remembered.insert(file.clone(), lines.clone());
                    format!("cat {file}")
                }
            },
            13 => "git status".into(),
            14 => "git gc -q".into(),
            15..=17 => format!("git add -A && git commit -qm {word} && git log -1 --format='commit %H'"),
            18 => format!("git checkout -qb {word}"),
            _ => format!("git tag {word}"),
        }
    }

    fn work(&mut self, is_agent: bool) {
        let before = self.view(is_agent);
        let script = self.script(&before, is_agent);
        self.log += &format!("{}: {script}\n", if is_agent { "sandbox" } else { "host" });
        let is_from_memory = script.ends_with("memory");
        if is_agent && !script.starts_with("cat") {
            // It may have read them again, and so know better.
            self.remembered.retain(|file, _| {
                !script.contains(file.as_str()) && !script.starts_with("git") && !script.contains("mv")
            });
        }
        let output = if is_agent { self.agent.run(&script) } else { self.project.try_real(&script).1 };
        self.commits.extend(output.lines().filter_map(|line| line.strip_prefix("commit ")).map(String::from));
        let after = self.view(is_agent);
        // The sandbox sees a word twice if the host has moved a file that it has edited.
        let count =
            |files: &Files, word: &String| files.values().flatten().filter(|other| *other == word).count();
        self.live.retain(|word| is_from_memory || count(&after, word) >= count(&before, word));
        self.live.extend(words(&after).take(&format!("w{}", self.count)));
    }

    /// The words of one side that are in the paths of a review's conflicts.
    fn in_conflict(&self, review: &Review, is_agent: bool) -> BTreeSet<String> {
        let text = |path: &[u8]| String::from_utf8(path.to_vec()).unwrap();
        let mut paths: Vec<_> = review.conflicts.iter().map(|conflict| text(&conflict.path)).collect();
        for change in review.changes.iter().rev() {
            let Some(from) = change.from.as_deref().map(text) else { continue };
            let moved = |path: &String| Some(format!("{from}{}", path.strip_prefix(&text(&change.path))?));
            paths.extend(paths.iter().filter_map(moved).collect::<Vec<_>>());
        }
        let mut files = self.view(is_agent);
        files.retain(|file, _| paths.iter().any(|path| std::path::Path::new(file).starts_with(path)));
        words(&files)
    }

    fn apply(&mut self) {
        let (listing, (review, _)) = (self.project.real(LISTING), self.agent.review());
        self.log += &format!("review:\n{review}");
        let (host, agent) = (words(&self.view(false)), words(&self.view(true)));
        let lost: Vec<_> =
            self.live.iter().filter(|word| !host.contains(*word) && !agent.contains(*word)).collect();
        assert!(lost.is_empty(), "{lost:?} are on neither side after\n{}", self.log);

        let result = self.agent.apply(&ApplyOptions::default());
        assert_eq!(
            matches!(result, Err(ApplyError::Conflicts(_))),
            !review.conflicts.is_empty(),
            "{result:?}\n{}",
            self.log
        );
        if result.is_err() {
            assert_eq!(self.project.real(LISTING), listing, "{}", self.log);
            let side = if self.rng.bool() { Side::Ours } else { Side::Theirs };
            self.log += &format!("settled for {side:?}\n");
            let given_up = self.in_conflict(&review, side == Side::Theirs);
            self.live.retain(|word| !given_up.contains(word));
            self.agent
                .apply(&ApplyOptions::default().conflicts(side))
                .unwrap_or_else(|error| panic!("{error}\n{}", self.log));
        }
        let host = self.view(false);
        let lost: Vec<_> = self.live.difference(&words(&host)).cloned().collect();
        assert!(lost.is_empty(), "{lost:?} are lost after\n{}", self.log);
        assert!(
            host.values().all(|lines| BTreeSet::from_iter(lines).len() == lines.len()),
            "{host:?}\n{}",
            self.log
        );
        assert_eq!(
            (self.view(true), self.agent.review().0.to_string()),
            (host, String::new()),
            "{}",
            self.log
        );
        let commits: String =
            self.commits.iter().map(|commit| format!("git cat-file -e {commit}\n")).collect();
        let (status, said) = self.project.try_real(&format!("git fsck --strict; git status; {commits}"));
        assert_eq!(status, 0, "{said}\n{}", self.log);
        // What it remembers may have been merged since, and it has not read the result.
        self.remembered.clear();
    }
}

#[test]
fn every_line_is_on_the_host_in_the_sandbox_or_in_a_conflict() {
    for seed in seeds(0..16) {
        let project = Project::new(
            "git init -q -b main; mkdir -p d/e; for f in f0 f1 d/f2 d/f3 d/e/f4; do seq -f \"${f##*/}-%g\" 8 > $f; done
             git add .; git commit -qm one",
        );
        let (agent, live, log) =
            (Agent::new(&project, seed), words(&parse(&project.real(DUMP))), format!("seed {seed}\n"));
        let (commits, remembered) = Default::default();
        let mut model = Model {
            project: &project,
            agent,
            rng: Rng::with_seed(seed),
            count: 0,
            live,
            commits,
            remembered,
            log,
        };
        for _ in 0..40 {
            match model.rng.u32(..12) {
                0 => model.apply(),
                turn => model.work(turn > 4),
            }
        }
        model.apply();
    }
}

/// A command on a few names, which often fails, as it then does on both sides.
fn command(rng: &mut Rng, number: u32) -> String {
    let mut name =
        || (0..rng.usize(1..=2)).map(|_| ["a", "b", "c", "d"][rng.usize(..4)]).collect::<Vec<_>>().join("/");
    let (one, other) = (name(), name());
    match rng.u32(..14) {
        0..=4 => format!("mv -T {one} {other}"),
        5 => format!("rm -r {one}"),
        6 => format!("mkdir {one}"),
        7 => format!("[ -L {one} ] || echo {number} >> {one}"),
        8 => format!("[ -L {one} ] || echo {number} > {one}"),
        9 => format!("[ -L {one} ] || sed -i 1i{number} {one}"),
        10 => format!("[ -f {one} ] && chmod {} {one}", ["644", "755"][rng.usize(..2)]),
        11 => format!("[ -L {one} ] || ln -T {one} {other}"),
        12 => format!("ln -sT nowhere {one}"),
        _ => format!("cp -RT {one} copy{number}"),
    }
}

#[test]
fn with_the_host_idle_an_apply_and_its_patch_do_what_real_bash_does() {
    const SETUP: &str =
        "mkdir a b a/c; for f in c a/a a/b a/c/a b/a; do echo $f > $f; done; ln -s nowhere b/d";
    const TEXTS: &str = "find . -type l -printf '%p %l\\n' -o -type f -perm -100 -print -exec cksum {} + -o -type f -exec cksum {} + | sort";
    for seed in seeds(0..60) {
        let [project, twin, patched] = [SETUP; 3].map(Project::new);
        let (agent, mut rng, mut log) =
            (Agent::new(&project, seed), Rng::with_seed(seed), format!("seed {seed}\n"));
        for round in 0..2 {
            for call in 0..3 {
                let script: String =
                    (0..8).map(|number| command(&mut rng, round * 100 + call * 10 + number) + "\n").collect();
                // A call that is rolled back leaves no trace.
                if rng.u32(..4) == 0 {
                    log += &format!("rolled back:\n{script}end\n");
                    agent
                        .with(|sandbox, _| sandbox.exec(format!("{script} false")).rollback(true).blocking());
                } else {
                    log += &script;
                    agent.run(&script);
                    twin.try_real(&format!("set +e\n{script}"));
                }
                assert_eq!(agent.peek(TEXTS), twin.real(TEXTS), "{log}");
            }
            let (review, patch) = agent.review();
            log += &format!("review:\n{review}");
            std::fs::write(patched.0.path().join("patch"), &patch).unwrap();
            // Git knows of no empty directory, and cannot put a file in the place of one.
            let (_, said) = patched
                .try_real("find . -mindepth 1 -type d -empty -delete; git apply --allow-empty ../patch");
            assert_eq!(
                patched.real(TEXTS),
                twin.real(TEXTS),
                "{log}{said}{}",
                String::from_utf8_lossy(&patch)
            );
            agent.apply(&ApplyOptions::default()).unwrap_or_else(|error| panic!("{error}\n{log}"));
            assert_eq!(
                (project.real(LISTING), agent.review().0.to_string()),
                (twin.real(LISTING), String::new()),
                "{log}"
            );
            // The sandbox does not see that two of the host's names are one file, so the next round starts without any.
            for side in [&project, &twin] {
                side.real("find . -type f -links +1 -exec sed -i '' {} +");
            }
            patched.real(&format!("find . -mindepth 1 -delete; cp -a {}/. .", twin.root().display()));
            agent.run("find . -type f -exec cat {} +");
        }
    }
}
