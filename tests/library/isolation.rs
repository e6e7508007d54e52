//! Many sandboxes in one process.

use std::collections::BTreeSet;

use hermitsh::{Cancel, Sandbox};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_sandboxes_share_nothing() {
    let script = r#"export ID=$1; echo $1 >> /tmp/mine; cp /bin/cat /usr/local/bin/cat$1; sleep 0.01
        echo "$(cat /tmp/mine) $(ls /usr/local/bin) $(jq -nr env.ID) $(awk 'BEGIN { print ENVIRON["ID"] }')"
        echo $RANDOM $RANDOM $RANDOM $RANDOM >&2"#;
    let start = |id: usize| tokio::spawn(Sandbox::new().exec(script).args([id.to_string()]).into_future());
    let mut random = BTreeSet::new();
    for (id, call) in (0..1000).map(start).collect::<Vec<_>>().into_iter().enumerate() {
        let output = call.await.unwrap();
        assert_eq!(output.stdout_text(), format!("{id} cat{id} {id} {id}\n"));
        random.insert(output.stderr);
    }
    // Two of a thousand 31-bit seeds are the same once in four thousand runs.
    assert!(random.len() > 990);
}

/// On one thread, the second call can only finish if the first lets it.
#[tokio::test(flavor = "current_thread")]
async fn a_busy_sandbox_does_not_starve_another() {
    for busy in [
        "while :; do :; done",
        "yes | cat > /dev/null",
        "awk 'BEGIN { for (;;); }'",
        "echo | sed ':a; ba'",
        "jq -n 'until(false; .)'",
        "jq -n 'reduce range(1e12) as $i (0; . + 1)'",
        "while :; do seq 200000 | sort -r > /dev/null; done",
    ] {
        let token = Cancel::new();
        let hog = tokio::spawn(Sandbox::new().exec(busy).cancel(&token).into_future());
        let output = Sandbox::new().exec("for i in 1 2 3; do sleep 0.02; echo $i; done").await;
        token.cancel();
        assert_eq!((&*output.stdout_text(), hog.await.unwrap().exit_code), ("1\n2\n3\n", 130), "{busy}");
    }
}

#[test]
fn a_busy_filter_can_be_killed_by_its_own_script() {
    let sandbox = Sandbox::new();
    let at_rest = sandbox.memory_used();
    assert_eq!(
        crate::stdout(
            &sandbox,
            "jq -n '[range(9999)] | until(false; .)' & sleep 0.1; kill $!; wait $!; echo $?"
        ),
        "143\n"
    );
    assert_eq!(sandbox.memory_used(), at_rest);
}
