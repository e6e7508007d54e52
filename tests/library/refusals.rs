//! What awk and the archive tools refuse, which no recorded case can show.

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
    for script in
        ["printf 'LZIP\\1' > a.tar.lz; tar -tf a.tar.lz", "unzip '*.jar'", "touch a b; zstd a b -o both"]
    {
        let output = Sandbox::new().exec(script).blocking();
        assert!(!output.success() && output.notices[0].kind == NoticeKind::Unsupported, "{output:?}");
    }
}
