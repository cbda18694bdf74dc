#![no_main]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| loti_fuzz::forger(bytes));
