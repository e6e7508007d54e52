//! Comparing texts as git does, and writing the result as one of its patches.
//!
//! A [`Search`] finds the [`Edit`]s between two lists of lines. A [`Comparison`] keeps them with the lines, and
//! gathers them into [`Hunk`]s. A [`FileHeader`] writes what comes before the hunks, and [`binary`] what stands in
//! their place for a file that is not text. GNU's `diff` chooses other edits, so that command has its own search.

pub mod binary;
mod header;
mod hunks;
mod lines;
mod pairing;

pub use header::{FileHeader, Move};
pub use hunks::{Grouping, Hunk, after_line, starts_function};
pub use lines::{Algorithm, Comparison, Edit, Method, Search, Spacing};
