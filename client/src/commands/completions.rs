//! `arbora completions`: a shell's script for completing commands and options.

use clap::{Arg, Args, Command, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::Cli;
use crate::output::Output;

#[derive(Args)]
pub struct Completions {
    /// The shell that will load the script
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Output {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut with_choices(Cli::command()), "arbora", &mut script);
        let text = String::from_utf8_lossy(&script).into_owned();
        Output { json: json!({"script": text}), text }
    }
}

/// These options parse their own values, so clap would offer file names for them.
fn with_choices(command: Command) -> Command {
    let choices = |option: Arg| match option.get_long() {
        Some("head") => option.value_parser(["softmax", "svm", "knn", "ridge", "mlp", "conv"]),
        Some("device") => option.value_parser(["auto", "cpu", "cuda"]),
        Some("sampling") => option.value_parser(["outline", "angle"]),
        Some("layout") => option.value_parser(["channels-first", "channels-last"]),
        Some("log-level") => option.value_parser(["error", "warn", "info", "debug", "trace"]),
        _ => option,
    };
    command.mut_args(choices).mut_subcommands(with_choices)
}
