//! The tools of hermitsh: grep, sed, awk, jq and the rest, in folders by family.
//!
//! The guide to writing one is the introduction of `hermitsh_kernel`.

mod archive;
mod awk;
mod bc;
mod changes;
mod common;
mod files;
mod jq;
mod net;
mod search;
mod sed;
mod system;
mod text;
#[cfg(feature = "yq")]
mod yq;

use hermitsh_kernel::Tool;

const FAMILIES: &[&[Tool]] = &[
    // Languages.
    &[hermitsh_kernel::tool!(bc)],
    jq::TOOLS,
    #[cfg(feature = "yq")]
    yq::TOOLS,
    &[hermitsh_kernel::tool!(awk), hermitsh_kernel::tool!(awk::GAWK, awk::run)],
    // Changes.
    changes::TOOLS,
    // Files.
    archive::TOOLS,
    files::TOOLS,
    // The network.
    net::TOOLS,
    // Search.
    search::TOOLS,
    sed::TOOLS,
    // The environment.
    system::TOOLS,
    // Text.
    text::TOOLS,
];

/// Every tool.
pub fn tools() -> impl Iterator<Item = Tool> {
    FAMILIES.iter().copied().flatten().copied()
}
