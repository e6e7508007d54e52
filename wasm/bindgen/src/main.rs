//! `hermitsh-bindgen MODULE DIR` writes `DIR/hermitsh.js` and `DIR/hermitsh_bg.wasm`.
#![allow(clippy::disallowed_methods)]

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, dir] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: hermitsh-bindgen MODULE DIR".into());
    };
    // Glue that is not a module can be wrapped in a function, and so serve many instances.
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(module)
        .out_name("hermitsh")
        .no_modules(true)?
        .omit_default_module_path(true)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(dir)?;
    Ok(())
}
