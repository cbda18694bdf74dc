//! The symbols that Wireshark looks up, in this library alone, which makes `no_mangle` sound.

use std::ffi::c_int;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");

const fn number(digits: &str) -> c_int {
    match c_int::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("Wireshark's version is not a number"),
    }
}

// rustc hides the symbols of C code, so those that Wireshark looks for are defined here.
#[unsafe(no_mangle)]
static plugin_version: [u8; VERSION.len()] = *VERSION.as_bytes().first_chunk().unwrap();
#[unsafe(no_mangle)]
static plugin_want_major: c_int = number(env!("WIRESHARK_MAJOR"));
#[unsafe(no_mangle)]
static plugin_want_minor: c_int = number(env!("WIRESHARK_MINOR"));

// SAFETY: it takes nothing and only registers callbacks, as `shim/plugin.c` shows.
unsafe extern "C" {
    safe fn shim_register();
}

#[unsafe(no_mangle)]
extern "C" fn plugin_register() {
    shim_register();
}

#[unsafe(no_mangle)]
extern "C" fn plugin_describe() -> u32 {
    const DISSECTOR: u32 = 1;
    DISSECTOR
}
