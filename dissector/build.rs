//! Compiles the C shim against the installed Wireshark, whose minor version the plugin is bound to.

use std::path::PathBuf;
use std::process::exit;

fn c_files(folder: &str) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).expect("the shim is part of the source");
    let mut files: Vec<_> = files.flatten().map(|file| file.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    files
}

/// Writes `bridge.h` from the Rust side, and gives its folder.
fn write_header() -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo runs this"));
    let mut config = cbindgen::Config {
        language: cbindgen::Language::C,
        pragma_once: true,
        usize_is_size_t: true,
        ..Default::default()
    };
    config.enumeration.rename_variants = cbindgen::RenameRule::QualifiedScreamingSnakeCase;
    let mut header = cbindgen::Builder::new().with_config(config);
    for file in ["src/bridge.rs", "src/exports.rs"] {
        println!("cargo::rerun-if-changed={file}");
        header = header.with_src(file);
    }
    header.generate().expect("the bridge is valid Rust").write_to_file(folder.join("bridge.h"));
    folder
}

fn main() {
    let found =
        pkg_config::Config::new().atleast_version("4.0").cargo_metadata(false).probe("wireshark");
    let wireshark = found.unwrap_or_else(|error| {
        eprintln!("{error}");
        eprintln!("The plugin needs the headers of Wireshark 4.0 or later. On Debian:");
        eprintln!("    sudo apt-get install libwireshark-dev libglib2.0-dev pkg-config");
        exit(1)
    });
    for (name, number) in ["MAJOR", "MINOR"].into_iter().zip(wireshark.version.split('.')) {
        println!("cargo::rustc-env=WIRESHARK_{name}={number}");
    }

    let mut shim = cc::Build::new();
    for folder in &wireshark.include_paths {
        // As system headers, so that only the shim's own warnings show.
        shim.flag("-isystem").flag(folder);
        let version = folder.join("ws_version.h");
        if version.exists() {
            println!("cargo::rerun-if-changed={}", version.display());
        }
    }
    let protocols = c_files("shim/protocols");
    let list = |file: &PathBuf| format!("EACH({})", file.file_stem().unwrap_or_default().display());
    shim.files(c_files("shim"))
        .files(&protocols)
        .define("PROTOCOLS(EACH)", &protocols.iter().map(list).collect::<Vec<_>>().join(" ")[..])
        .include("shim")
        .include(write_header())
        .flag("-Werror=incompatible-pointer-types")
        .flag("-Werror=implicit-function-declaration")
        .compile("shim");
    println!("cargo::rerun-if-changed=shim");

    for folder in &wireshark.link_paths {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    for library in wireshark.libs.iter().map(String::as_str).chain(["wiretap"]) {
        println!("cargo::rustc-link-lib={library}");
    }
    // A missing symbol must fail the build: Wireshark would only decline to load the plugin.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    }
}
