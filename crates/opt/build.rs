//! Generates the matcher of `combine` from the declared rules.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let matcher = sinopia_rules::generate_matcher(&sinopia_rules::builtin_rules()?);
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("matcher.rs"), matcher)?)
}
