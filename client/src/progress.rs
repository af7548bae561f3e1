//! A job's progress on stderr: a bar on a terminal, and a line now and then in a log.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use arbora_plans::map::AREA_STAGE;
use arbora_proto::{Failure, Progress};
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::output::say;

/// Set to `json`, this variable has progress written as lines of `{text, done, total}`.
pub const FOR_PROGRAMS: &str = "ARBORA_PROGRESS";
const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Meter {
    bar: ProgressBar,
    stage: String,
    stage_began: Instant,
    /// When the stage should end, going by its pace up to its latest step.
    expected_end: Option<Instant>,
    done: u64,
    last_logged: Instant,
    /// Why nothing runs, as last said.
    waiting: Option<String>,
}

impl Meter {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} {wide_bar}");
        let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        let now = Instant::now();
        Self {
            bar,
            stage: String::new(),
            stage_began: now,
            expected_end: None,
            done: 0,
            last_logged: now,
            waiting: None,
        }
    }

    pub fn show(&mut self, news: Result<&Progress, &Failure>) {
        let waiting = match news {
            Ok(progress) => progress.waiting.clone(),
            Err(_) => Some("the coordinator is away; the job goes on when one is back".to_owned()),
        };
        if let Some(reason) = waiting.as_ref().filter(|_| waiting != self.waiting) {
            self.bar.suspend(|| say(format!("waiting: {reason}")));
        }
        self.waiting = waiting;
        let Ok(progress) = news else { return };
        let line = self.describe(progress);
        if std::env::var_os(FOR_PROGRAMS).is_some_and(|form| form == "json") {
            let text = self.waiting.as_ref().unwrap_or(&line);
            say(serde_json::json!({"text": text, "done": progress.done, "total": progress.total}));
        } else if io::stderr().is_terminal() {
            self.bar.set_length(progress.total.max(1));
            self.bar.set_position(progress.done.min(progress.total));
            self.bar.set_message(line);
            self.bar.enable_steady_tick(Duration::from_millis(120));
        } else if self.waiting.is_none() && self.last_logged.elapsed() >= LOG_INTERVAL {
            self.last_logged = Instant::now();
            say(line);
        }
    }

    fn describe(&mut self, &Progress { ref stage, done, total, .. }: &Progress) -> String {
        let now = Instant::now();
        if *stage != self.stage {
            (self.stage, self.stage_began, self.expected_end, self.done) = (stage.clone(), now, None, done);
        } else if done > self.done {
            let whole = (now - self.stage_began).as_secs_f64() * total as f64 / done as f64;
            self.expected_end =
                Duration::try_from_secs_f64(whole).ok().and_then(|whole| self.stage_began.checked_add(whole));
            self.done = done;
        }
        let count = match stage.as_str() {
            AREA_STAGE => format!("{:.3} of {:.3} km²", done as f64 / 1e6, total as f64 / 1e6),
            _ => format!("{done} of {total}"),
        };
        match (total, self.expected_end) {
            (0, _) if done == 0 => stage.clone(),
            (0, _) => format!("{stage}: {done}"),
            (_, None) => format!("{stage}: {count}"),
            (_, Some(end)) => format!("{stage}: {count}, about {} left", HumanDuration(end - now)),
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
