//! Extraction stays inside its target, whatever the archive holds.

use hermitsh::Sandbox;

/// What `script` prints when it starts beside an empty `target` and an `outside` that holds `kept`.
fn outcome(script: &str) -> String {
    let sandbox = Sandbox::builder().file("/tmp/outside/kept", "whole\n").build().unwrap();
    let script = format!(
        "cd /tmp; mkdir target; echo new >f; exec 2>&1\n{script}\necho $?; ls outside; cat outside/kept"
    );
    sandbox.exec(script.as_str()).blocking().stdout_text().into()
}

#[test]
fn tar_does_not_write_through_a_link_that_leads_out() {
    let script =
        "ln -s ../outside l; tar cf a.tar l; tar rf a.tar --transform s,f,l/kept, f; tar xf a.tar -C target";
    let failure = "tar: l/kept: Cannot open: Invalid cross-device link\ntar: Exiting with failure status due to previous errors\n";
    assert_eq!(outcome(script), format!("{failure}2\nkept\nwhole\n"));
}

#[test]
fn tar_replaces_a_link_in_the_way_and_follows_one_that_stays_inside() {
    let script = "mkdir target/real; ln -s real target/l; ln -s ../outside/kept target/f; tar cf a.tar f
        tar rf a.tar --transform s,f,l/g, f; tar xf a.tar --overwrite -C target && cat target/f target/real/g";
    assert_eq!(outcome(script), "new\nnew\n0\nkept\nwhole\n");
}

#[test]
fn tar_neither_links_to_nor_renames_to_what_is_outside() {
    let linking = "ln f g; ln -s ../outside l; tar cf a.tar --transform 's,^f$,l/kept,RS' l f g
        tar xf a.tar -C target 2>/dev/null; ls target; stat -c %h outside/kept";
    assert_eq!(outcome(linking), "f\nl\n1\n0\nkept\nwhole\n");
    let renaming = "tar cf a.tar f; tar xf a.tar -C target --transform s,f,../outside/kept, 2>/dev/null";
    assert_eq!(outcome(renaming), "2\nkept\nwhole\n");
}

#[test]
fn unzip_drops_dots_and_does_not_write_through_a_link_that_leads_out() {
    let dots = "cd target; zip -q ../a ../f; unzip -q ../a; cd ..; cat target/f";
    assert_eq!(outcome(dots), "new\n0\nkept\nwhole\n");
    let link =
        "mkdir l; cp f l/kept; zip -q a l/kept; ln -s ../outside target/l; unzip -qo a -d target 2>/dev/null";
    assert_eq!(outcome(link), "50\nkept\nwhole\n");
}

#[test]
fn tar_says_that_it_stores_holes_as_zeros() {
    let notices = |script| Sandbox::new().exec(script).blocking().notices.len();
    assert_eq!(notices("seq 9 > f; tar -Scf a.tar f"), 0);
    assert_eq!(notices("truncate -s 1M f; tar -Scf a.tar f"), 1);
}
