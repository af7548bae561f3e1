//! What a command has to show, for people and for programs.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, Write};

use arbora_proto::JobId;
use arbora_tasks::{Error, Result};
use comfy_table::{Table, presets};
use serde_json::Value;

#[derive(Clone, Copy)]
pub enum Format {
    Text,
    Json,
}

pub struct Output {
    pub text: String,
    /// An object.
    pub json: Value,
}

impl Output {
    /// Whether parts of the job failed, which the exit status must not hide.
    pub fn is_partial(&self) -> bool {
        self.json["failures"].as_array().is_some_and(|failures| !failures.is_empty())
    }

    /// Adds what every job reports to the JSON.
    pub fn of_job(mut self, job: JobId, seconds: f64) -> Self {
        (self.json["job"], self.json["seconds"]) = (job.to_string().into(), seconds.into());
        self
    }

    pub fn print(self, format: Format) -> Result<()> {
        let shown = match format {
            Format::Text => printable(&self.text),
            Format::Json => self.json.to_string(),
        };
        match writeln!(io::stdout().lock(), "{shown}") {
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| Error::failed(format!("cannot write the result: {error}"))),
        }
    }
}

/// `f32`s with the fewest digits that tell them apart. `json!` would widen each to an `f64`, and print 17 digits.
pub fn floats(values: &[f32]) -> Value {
    serde_json::to_vec(values).and_then(|text| serde_json::from_slice(&text)).unwrap_or_default()
}

/// A command of ours as it would be typed in a POSIX shell.
pub fn command_line(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let words: Vec<_> =
        arguments.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()).collect();
    format!("arbora {}", shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

/// Writes a line to stderr. If nobody listens there, the work goes on.
pub fn say(line: impl Display) {
    writeln!(io::stderr().lock(), "{}", printable(&line.to_string())).ok();
}

pub fn note(line: impl Display) {
    say(format!("note: {line}"));
}

pub fn complain(Error(failure): &Error) {
    say(format!("error: {}", failure.message));
    if let Some(hint) = &failure.hint {
        say(format!("hint: {hint}"));
    }
}

/// Names from users' files must not reach a terminal as escape sequences.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).add_rows(rows);
    if !header.is_empty() {
        table.set_header(header);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A table of names and values.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(&[], facts.into_iter().map(|(name, value)| vec![name.to_owned(), value]))
}
