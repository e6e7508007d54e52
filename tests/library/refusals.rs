//! What the tools refuse, which no recorded case can show.

use hermitsh::{NoticeKind, Sandbox};

#[test]
fn what_awk_lacks_is_refused_by_name() {
    for (arguments, name) in [
        ("'BEGIN { for (name in SYMTAB) print name }'", "SYMTAB"),
        ("'BEGIN { print length(FUNCTAB) }'", "FUNCTAB"),
        ("'BEGIN { print SYMTAB[\"NF\"] }'", "SYMTAB[\"NF\"]"),
        ("'BEGIN { print PROCINFO[\"argv\"][0] }'", "PROCINFO[\"argv\"]"),
        ("'BEGIN { print typeof(1, flags) }'", "typeof"),
        ("'BEGIN { f = \"bindtextdomain\"; @f(\".\") }'", "bindtextdomain"),
        ("'BEGIN { LINT = \"fatal\" }'", "LINT"),
        ("-i join 'BEGIN {}'", "join"),
        ("--lint-old 'BEGIN {}'", "--lint-old"),
    ] {
        let output = Sandbox::new().exec(format!("awk {arguments}")).blocking();
        assert!(!output.success() && output.stdout.is_empty(), "{output:?}");
        let notice = &output.notices[0];
        assert!(notice.kind == NoticeKind::Unsupported && notice.to_string().contains(name), "{output:?}");
    }
}

#[test]
fn what_the_archive_tools_lack_is_refused_with_a_notice() {
    for script in [
        "printf 'LZIP\\1' > a.tar.lz; tar -tf a.tar.lz",
        "unzip '*.jar'",
        "touch a b; zstd a b -o both",
        "TAR_OPTIONS='--exclude=\"a b\"' tar -c .",
        "tar -c --pax-option=uname=me .",
        "tar -c --warning=all .",
    ] {
        let output = Sandbox::new().exec(script).blocking();
        assert!(!output.success() && output.notices[0].kind == NoticeKind::Unsupported, "{output:?}");
    }
}

#[test]
fn rare_syntax_is_refused_by_name_and_not_misread() {
    for (script, name) in [
        ("echo limits | bc", "limits"),
        ("echo 'random()' | bc", "random"),
        ("BC_ENV_ARGS=-w bc", "-w"),
        (r"echo a | grep -P '\N{U+61}'", r"\N{U+"),
        (r"echo a | grep -P '\C'", r"\C"),
        (r"echo a | grep -P '\p{Xan}'", "Xan"),
        (r"echo a | grep -P '[\Qa\E]'", r"\Q"),
        ("echo a | grep -P '[[:<:]]a'", "[[:<:]]"),
        ("echo a | grep -P '(?J)a'", "(?J"),
        ("echo a | grep -P '(a)(?(1)|b)'", "conditional"),
    ] {
        let output = Sandbox::new().exec(script).blocking();
        assert!(!output.success() && output.stdout.is_empty(), "{output:?}");
        let notice = &output.notices[0];
        assert!(notice.kind == NoticeKind::Unsupported && notice.to_string().contains(name), "{output:?}");
    }
}

#[test]
fn a_setting_that_changes_nothing_leaves_a_notice() {
    for (script, name) in [
        ("awk 'BEGIN { LINT = 1; print 2 }'", "LINT"),
        ("POSIXLY_CORRECT=1 awk 'BEGIN { print 2 }'", "POSIXLY_CORRECT"),
        ("echo 2 | POSIXLY_CORRECT=1 bc", "POSIXLY_CORRECT"),
    ] {
        let output = Sandbox::new().exec(script).blocking();
        assert!(output.stdout == b"2\n" && output.notices[0].to_string().contains(name), "{output:?}");
    }
}
