//! Tells the tests whether this processor can run the IFMA arithmetic, so that they show as ignored if not.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(builds_on_ifma)");
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512ifma") {
        println!("cargo::rustc-cfg=builds_on_ifma");
    }
}
