//! What several tools share.

pub mod account;
pub mod choice;
pub mod rewrite;
pub mod size;
pub mod time;
pub mod walk;
