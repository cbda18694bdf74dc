//! Writes the page as one file. Takes the path of the WebAssembly module.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let module = std::env::args_os().nth(1).context("give the path of the module")?;
    let mut bindgen = Bindgen::new();
    bindgen
        .input_path(module)
        .no_modules(true)?
        .remove_name_section(true)
        .omit_default_module_path(true);
    let mut bound = bindgen.generate_output()?;
    let module = BASE64_STANDARD.encode(bound.wasm_mut().emit_wasm());
    let script =
        format!("{}\nconst MODULE = \"{module}\";\n{}", bound.js(), include_str!("../../page.js"));
    print!("{}", include_str!("../../page.html").replace("/* script */", &script));
    Ok(())
}
