//! The tools of hermitsh: grep, sed, awk, jq and the rest, in folders by family.
//!
//! The guide to writing one is the introduction of `hermitsh_kernel`.

mod archive;
mod bc;
mod common;
mod diffutils;
mod files;
mod net;
mod search;
mod sed;
mod system;
mod textutils;

use hermitsh_kernel::Tool;

const FAMILIES: &[&[Tool]] = &[
    // Languages.
    &[hermitsh_kernel::tool!(bc)],
    hermitsh_jq::TOOLS,
    #[cfg(feature = "yq")]
    hermitsh_yq::TOOLS,
    hermitsh_awk::TOOLS,
    // Comparing and patching.
    diffutils::TOOLS,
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
    textutils::TOOLS,
];

/// Every tool.
pub fn tools() -> impl Iterator<Item = Tool> {
    FAMILIES.iter().copied().flatten().copied()
}
