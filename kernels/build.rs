//! Compiles the kernels in `cuda/` to PTX, which the driver translates for any card of capability 8.0 or later.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=cuda");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return Ok(());
    }
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    let mut sources =
        fs::read_dir("cuda")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    sources.sort();

    let mut modules = String::new();
    for source in sources {
        let ptx = output_directory.join(source.with_extension("ptx").strip_prefix("cuda")?);
        let status = Command::new("nvcc")
            .args(["--ptx", "-arch=compute_80", "-std=c++17", "-ftz=true", "--Werror=all-warnings", "-o"])
            .args([&ptx, &source])
            // Flags that shorten the build of candle's kernels must not change these.
            .env_remove("NVCC_APPEND_FLAGS")
            .status()
            .map_err(|cause| format!("the `cuda` feature needs nvcc on the PATH: {cause}"))?;
        if !status.success() {
            return Err(format!("nvcc failed on {}", source.display()).into());
        }
        writeln!(modules, "include_str!({ptx:?}),")?;
    }
    Ok(fs::write(output_directory.join("modules.rs"), format!("&[{modules}]"))?)
}
