//! Generates the wire types with `protox`, so that a build needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=arbora.proto");
    let mut builder = tonic_prost_build::configure().bytes(".");
    for message in ["Status", "WorkerStatus", "JobStatus"] {
        builder = builder.type_attribute(format!(".arbora.{message}"), "#[derive(serde::Serialize)]");
    }
    Ok(builder.compile_fds(protox::compile(["arbora.proto"], ["."])?)?)
}
