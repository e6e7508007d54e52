//! What a jailed program sees of the sandbox's files, and what becomes of its writes.

use crate::Project;

#[test]
#[ignore = "needs bubblewrap"]
fn a_program_sees_the_sandbox_and_its_writes_stay_there() {
    let project = Project::new("echo old > edited; echo x > removed; echo x > doomed; mkdir d");
    let before = project.listing();
    let script = r#"echo new > edited; rm removed; echo scratch > /tmp/t; cd d; export V=1; W=2
                    jsh -c 'pwd; ls ..; cat ../edited /tmp/t; echo "$V,$W"; echo made > made; rm ../doomed'
                    cat made; ls .."#;
    assert_eq!(
        project.jailed("", script),
        "/home/user/project/d\nd\ndoomed\nedited\nnew\nscratch\n1,\nmade\nd\nedited\n"
    );
    assert_eq!(project.listing(), before);
}
