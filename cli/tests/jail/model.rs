//! Seeded random changes, made by turns in the jail and by built-in commands, beside real bash on a copy of the root.

use fastrand::Rng;

use crate::Project;

const TREE: &str = "mkdir -p a/a a/b b; for f in c a/c a/a/a a/a/c b/c; do echo $f >$f; done; ln -s c b/a";
const SHOW: &str =
    r"find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs -r grep -H ''";

fn path(rng: &mut Rng) -> String {
    (0..rng.usize(1..=3)).map(|_| ["a", "b", "c"][rng.usize(..3)]).collect::<Vec<_>>().join("/")
}

/// A few changes, of which many fail. No file is written or given a mode through a link, which may lead anywhere.
fn changes(rng: &mut Rng) -> String {
    let change = |rng: &mut Rng| {
        let (at, other, number) = (path(rng), path(rng), rng.u32(1000..9999));
        match rng.usize(..12) {
            0 | 1 => format!("[ -L {at} ] || echo {number} >{at}"),
            2 => format!("[ -L {at} ] || echo {number} >>{at}"),
            3 => format!("mkdir -p {at}"),
            4 => format!("rm -rf {at}"),
            5 => format!("rm -rf {at}; mkdir -p {at}/{other}"),
            6 | 7 => {
                format!("[ -e {other} -o -L {other} ] || case {other} in {at}/*) ;; *) mv {at} {other}; esac")
            }
            8 => format!("[ -L {at} ] || chmod {} {at}", ["700", "755", "750"][rng.usize(..3)]),
            9 => format!("[ -d {at} ] || ln -sfn nowhere{number} {at}"),
            10 => format!("[ -L {at} -o -d {at} ] || sed -i s/^/{number}/ {at}"),
            _ => format!("[ -d {at} -o -d {other} ] || mv {at} {other}"),
        }
    };
    format!(
        "{{ {}; }} 2>/dev/null; true",
        (0..rng.usize(1..5)).map(|_| change(rng)).collect::<Vec<_>>().join("; ")
    )
}

fn check(seed: u64, access: &str) {
    let (mut rng, project) = (Rng::with_seed(seed), Project::new(&format!("{TREE}; cp -a . ../twin")));
    let place = match access {
        "root" => String::new(),
        "memory" => "--no-root --cwd /work".into(),
        _ => format!("--no-root --mount .:/work:{access} --cwd /work"),
    };
    let options = format!("--jail jbash=/bin/bash --state ../state {place}");
    if access == "memory" {
        project.jailed(&options, TREE);
    }
    let mut history = String::new();
    for _ in 0..5 {
        // While this job runs the files stay mounted, and changes reach them by another way.
        let mut script =
            String::from(if rng.bool() { "jsh -c 'echo; sleep 60' > >(cat >/dev/null) &\n" } else { "" });
        let mut real = String::from("set +e; cd ../twin\n");
        for _ in 0..5 {
            let changes = changes(&mut rng);
            script += &if rng.bool() { format!("jbash -c '{changes}'\n") } else { format!("{changes}\n") };
            real += &format!("{changes}\n");
            for viewer in ["bash", "jbash"].into_iter().filter(|_| rng.bool()) {
                script += &format!("{viewer} -c \"{SHOW}\"; echo\n");
                real += &format!("{SHOW}; echo\n");
            }
        }
        script += "kill $! 2>/dev/null; wait";
        if access != "rw" && rng.usize(..4) == 0 {
            let undone = project.try_jailed(&format!("{options} --rollback"), &format!("{script}; false"));
            assert_eq!(undone.status, 1);
            history += "# the next call is first run and rolled back\n";
        }
        let (outcome, expected) = (project.try_jailed(&options, &script), project.real(&real));
        history += &format!("{}\n\n", script.replace(SHOW, "SHOW"));
        let differing =
            outcome.stdout.split("\n\n").zip(expected.split("\n\n")).enumerate().find(|(_, (a, b))| a != b);
        assert!(
            outcome.stdout == expected,
            "seed {seed}, {access}:\n{history}{}{differing:#?}",
            outcome.stderr
        );
    }
    if access == "root" {
        project.real("$H --state ../state apply");
    }
    if matches!(access, "root" | "rw") {
        let show = |dir| project.real(&format!("set +e; cd {dir}; {SHOW}; true"));
        assert_eq!(show("."), show("../twin"), "seed {seed}, {access}:\n{history}");
    }
}

#[test]
#[ignore = "needs a jail"]
fn the_jail_and_the_sandbox_see_what_real_bash_would() {
    let seeds = std::env::var("SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in (0..seeds).rev() {
        check(seed, "root");
        check(seed, ["memory", "rw"][seed as usize % 2]);
    }
}
