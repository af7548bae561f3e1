//! Finds Leaflet for the studio's page, and sizes the stack on Windows.
//!
//! Cargo fetches only crates, so Leaflet comes inside one, pinned by `Cargo.lock`. That crate is never compiled.
//! The page states the hashes of Leaflet's own release, and the browser holds the files to them.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

const CARRIER: &str = "ferro-json-ui";
/// The target under which `Cargo.toml` lists the carrier. Naming it spares the download of other systems' crates.
const CARRIER_TARGET: &str = "x86_64-unknown-none";
/// What Linux and macOS give the main thread. Windows gives an eighth of it.
const STACK_BYTES: usize = 8 << 20;

fn main() -> Result<(), Box<dyn Error>> {
    let manifest = carrier_manifest()?;
    println!("cargo::rustc-env=LEAFLET={}", manifest.with_file_name("assets/leaflet").display());
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!("cargo::rerun-if-changed={}", manifest.display());
    if env::var("CARGO_CFG_TARGET_ENV")? == "msvc" {
        println!("cargo::rustc-link-arg-bins=/STACK:{STACK_BYTES}");
    }
    Ok(())
}

fn carrier_manifest() -> Result<PathBuf, Box<dyn Error>> {
    let listing = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--locked", "--filter-platform", CARRIER_TARGET])
        .stderr(Stdio::inherit())
        .output()?;
    if !listing.status.success() {
        return Err(
            "cannot fetch the crate that holds Leaflet; to build offline, run `cargo fetch` first".into()
        );
    }
    let metadata: Value = serde_json::from_slice(&listing.stdout)?;
    let carrier = metadata["packages"].as_array().into_iter().flatten().find(|it| it["name"] == CARRIER);
    Ok(carrier.and_then(|it| it["manifest_path"].as_str()).ok_or("Leaflet's crate is missing")?.into())
}
