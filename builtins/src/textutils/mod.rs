//! Filters over lines and bytes.

mod base;
mod cat;
mod checksum;
mod column;
mod comm;
mod cut;
mod dos2unix;
mod emit;
mod envsubst;
mod expand;
mod factor;
mod fmt;
mod fold;
mod head;
mod hexdump;
mod iconv;
mod inputs;
mod join;
mod nl;
mod numfmt;
mod od;
mod old_forms;
mod paste;
mod portion;
mod pr;
mod ranges;
mod rev;
mod seq;
mod shuf;
mod sort;
mod strings;
mod tab_stops;
mod tac;
mod tail;
mod tee;
mod tr;
mod tsort;
mod unexpand;
mod uniq;
mod wc;
mod xxd;
mod yes;

use hermitsh_engines::regex::{self, Regex};
use hermitsh_kernel::{Error, Process, Result, Tool, tool};

pub const TOOLS: &[Tool] = &[
    tool!(base),
    tool!(cat),
    tool!(column),
    tool!(comm),
    tool!(cut),
    tool!(dos2unix),
    tool!(envsubst),
    tool!(expand),
    tool!(factor),
    tool!(fmt),
    tool!(fold),
    tool!(head),
    tool!(hexdump),
    tool!(iconv),
    tool!(join),
    tool!(nl),
    tool!(numfmt),
    tool!(od),
    tool!(paste),
    tool!(pr),
    tool!(rev),
    tool!(seq),
    tool!(shuf),
    tool!(sort),
    tool!(strings),
    tool!(tac),
    tool!(tail),
    tool!(tee),
    tool!(tr),
    tool!(tsort),
    tool!(unexpand),
    tool!(uniq),
    tool!(wc),
    tool!(xxd),
    tool!(yes),
    tool!(base::BASE32_SPEC, base::run),
    tool!(base::BASENC_SPEC, base::run),
    tool!(dos2unix::UNIX2DOS, dos2unix::run),
    tool!(hexdump::HD, hexdump::run),
    tool!(checksum::B2SUM, checksum::run),
    tool!(checksum::CKSUM, checksum::run),
    tool!(checksum::MD5SUM, checksum::run),
    tool!(checksum::SHA1SUM, checksum::run),
    tool!(checksum::SHA224SUM, checksum::run),
    tool!(checksum::SHA256SUM, checksum::run),
    tool!(checksum::SHA384SUM, checksum::run),
    tool!(checksum::SHA512SUM, checksum::run),
    tool!(checksum::SUM, checksum::run_sum),
];

fn compile(pattern: &[u8], options: &regex::Options, p: &Process) -> Result<Regex> {
    Regex::new(pattern, options, p.meter()).map_err(|error| match error {
        regex::Error::Invalid(message) => Error::new(message),
        regex::Error::Stop(stop) => stop.into(),
    })
}

/// A key whose bytes sort as `sort -V` sorts `name`.
pub fn version_key(name: &[u8]) -> Vec<u8> {
    let mut key = Vec::new();
    sort::encode::file_version(name, &mut key);
    key
}
