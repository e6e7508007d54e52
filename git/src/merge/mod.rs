//! Three-way merges.

pub mod text;
