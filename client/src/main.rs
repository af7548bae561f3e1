//! The `arbora` command. Results go to stdout; progress, notes and errors go to stderr.

mod commands;
mod delivery;
mod demo;
mod hub;
mod images;
mod inputs;
mod journal;
mod machine;
mod memory;
mod models;
mod monitor;
mod outlines;
mod output;
mod progress;
mod rasters;
mod relabelling;
mod session;
mod settings;
mod studio;
mod upload;

use std::process::ExitCode;

use arbora_proto::FailureKind;
use arbora_tasks::{Error, Result};
use clap::Parser;

use crate::commands::Command;
use crate::output::{Format, complain};

/// Learns small convolutional networks from very little labelling, on one machine or a cluster.
#[derive(Parser)]
#[command(name = "arbora", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON object
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
}

impl Cli {
    async fn run(self) -> Result<ExitCode> {
        let output = self.command.run().await?;
        let status = if output.is_partial() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
        output.print(if self.json { Format::Json } else { Format::Text }).map(|()| status)
    }
}

fn main() -> ExitCode {
    memory::use_huge_pages(false);
    // macOS starts a process with room for only 256 files and connections.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    // Windows' shells leave `*` for the program to expand.
    run(Cli::parse_from(wild::args_os())).unwrap_or_else(|error| {
        complain(&error);
        ExitCode::from(if error.0.kind == FailureKind::Input { 2 } else { 1 })
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if !matches!(cli.command, Command::Coordinator(_)) {
        // The cores are for the slots. One thread carries all their messages.
        runtime.worker_threads(1);
    }
    let runtime = runtime.enable_all().build().map_err(Error::failed)?;
    if matches!(cli.command, Command::Predict(_)) {
        runtime.spawn(async {
            tokio::time::sleep(memory::TINY_JOB).await;
            memory::use_huge_pages(true);
        });
    } else {
        memory::use_huge_pages(true);
    }
    let outcome = runtime.block_on(cli.run());
    runtime.shutdown_background();
    outcome
}
