//! How a long-running process is watched: logs on stderr, and probes and metrics on a plain HTTP port.

use std::sync::Arc;

use arbora_coordinator::Vitals;
use arbora_tasks::{Error, Result};
use arbora_worker::Worker;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use clap::{Args, ValueEnum};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Args)]
#[command(next_help_heading = "Monitoring")]
pub struct Monitor {
    /// Serve /healthz, /readyz and /metrics here, over plain HTTP
    #[arg(long, value_name = "HOST:PORT")]
    monitor: Option<String>,
    /// How each line of the log is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Clone)]
pub enum Subject {
    Coordinator(Arc<Vitals>),
    /// One for each GPU, or one for all the cores.
    Workers(Arc<[Worker]>),
}

impl Monitor {
    pub fn start_logging(&self) {
        // Below warnings, libraries log frames and headers, which may hold secrets.
        let wanted = Targets::new().with_target("arbora", self.log_level);
        let log = tracing_subscriber::registry().with(wanted.with_default(self.log_level.min(Level::WARN)));
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Text => log.with(lines).init(),
            LogFormat::Json => log.with(lines.json().flatten_event(true)).init(),
        }
    }

    /// Serves for as long as the process lives.
    pub async fn watch(&self, subject: Subject) -> Result<()> {
        let Some(address) = &self.monitor else { return Ok(()) };
        let listener = tokio::net::TcpListener::bind(address).await.map_err(|error| {
            Error::input(format!("cannot listen on {address}: {error}"))
                .with_hint("give --monitor a free port")
        })?;
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics));
        tokio::spawn(axum::serve(listener, routes.with_state(subject)).into_future());
        Ok(())
    }
}

async fn readiness(State(subject): State<Subject>) -> impl IntoResponse {
    let (is_ready, why_not) = match subject {
        Subject::Coordinator(vitals) => (vitals.is_ready(), "no leader is known\n"),
        Subject::Workers(workers) => {
            (workers.iter().all(|worker| worker.vitals().takes_tasks), "not taking tasks\n")
        }
    };
    if is_ready { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, why_not) }
}

async fn metrics(State(subject): State<Subject>) -> Result<impl IntoResponse, StatusCode> {
    let mut metrics = Registry::with_prefix("arbora");
    match subject {
        Subject::Coordinator(vitals) => vitals.measure(&mut metrics).await,
        Subject::Workers(workers) => measure_workers(&workers, metrics.sub_registry_with_prefix("worker")),
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &metrics)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}

fn measure_workers(workers: &[Worker], metrics: &mut Registry) {
    let vitals: Vec<_> = workers.iter().map(Worker::vitals).collect();
    let total = |of: fn(&arbora_worker::Vitals) -> i64| vitals.iter().map(of).sum();
    for (name, help, value) in [
        ("ready", "1 while it takes tasks", i64::from(vitals.iter().all(|it| it.takes_tasks))),
        ("slots", "Tasks that it can run at once", total(|it| it.slots as i64)),
        ("tasks_running", "Tasks that it is running", total(|it| it.running_tasks as i64)),
        ("cache_bytes", "What its cache holds", total(|it| it.cache_bytes as i64)),
        ("cache_limit_bytes", "What its cache may hold", total(|it| it.cache_limit_bytes as i64)),
    ] {
        metrics.register(name, help, ConstGauge::new(value));
    }
}
