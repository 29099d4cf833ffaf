//! Links the command at a fixed address, as C compilers are. Relocating it would take a fifth of the
//! time of compiling a small file.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|library| library == "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder would otherwise be one more library to load.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
