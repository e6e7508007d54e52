//! Tools that fetch from the web, and one that makes a page readable.

mod curl;
#[cfg(feature = "html")]
mod html;
mod sink;
mod web;
mod wget;

use hermitsh_kernel::{Tool, tool};

pub const TOOLS: &[Tool] = &[
    tool!(curl),
    #[cfg(feature = "html")]
    tool!(html),
    tool!(wget),
];
