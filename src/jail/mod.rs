//! The jail: the host's own programs, run on the sandbox's files.
#![allow(clippy::disallowed_methods, clippy::disallowed_types, dead_code)]

mod survey;
mod toolchains;
