//! Links the command at a fixed address on Linux, as the peers are. Relocating its tables at each start costs a short
//! command a tenth of its time.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, wanted: &str| var(format!("CARGO_CFG_TARGET_{name}")).is_ok_and(|it| it.contains(wanted));
    if is("OS", "linux") && is("ENV", "gnu") && !is("FEATURE", "crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
