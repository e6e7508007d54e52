//! The examples, which check their own results.

#[path = "../../examples/parallel.rs"]
mod parallel;
#[path = "../../examples/plan.rs"]
mod plan;
#[path = "../../examples/stories.rs"]
mod stories;

#[test]
fn a_plan_is_written_and_then_carried_out() {
    plan::main().unwrap();
}

#[test]
fn a_loop_over_stories_cannot_alter_its_check() {
    stories::main().unwrap();
}

#[test]
fn model_calls_run_side_by_side() {
    parallel::main().unwrap();
}
