//! Compiles the C shim against the installed Wireshark, whose minor version the plugin is bound to.

use std::process::exit;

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
    let files = std::fs::read_dir("shim").expect("the shim is part of the source");
    let mut files: Vec<_> = files.flatten().map(|file| file.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    shim.files(files)
        .flag("-Werror=incompatible-pointer-types")
        .flag("-Werror=implicit-function-declaration")
        .compile("shim");
    println!("cargo::rerun-if-changed=shim");

    for folder in &wireshark.link_paths {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
    for library in &wireshark.libs {
        println!("cargo::rustc-link-lib={library}");
    }
    // A missing symbol must fail the build: Wireshark would only decline to load the plugin.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,defs");
    }
}
