//! Saved snapshots, as `Snapshot::load` reads them.
#![no_main]

use hermitsh::block_on;
use hermitsh_fuzz::{checksums, saved};

fn plant_seeds() {
    for (number, script) in saved::CHANGES.iter().enumerate() {
        let sandbox = saved::sandbox();
        sandbox.exec(*script).blocking();
        let snapshot = sandbox.snapshot();
        saved::plant(
            "snapshot",
            &format!("delta-{number}"),
            &block_on(snapshot.save_delta(&snapshot.initial())).unwrap(),
        );
        saved::plant("snapshot", &format!("whole-{number}"), &block_on(snapshot.save()).unwrap());
    }
    saved::plant("snapshot", "version-1", include_bytes!("../../tests/snapshots/version-1.bin"));
    saved::plant("snapshot", "state-1", include_bytes!("../../tests/snapshots/state-1.bin"));
}

libfuzzer_sys::fuzz_target!(init: plant_seeds(), |input: &[u8]| {
    let sandbox = saved::sandbox();
    if let Ok(snapshot) = block_on(sandbox.snapshot().load(&checksums::snapshot(input))) {
        sandbox.restore(&snapshot);
        saved::exercise(&sandbox);
    }
});
