//! What a coordinator tells probes and Prometheus. It outlasts any one term as the leader.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arbora_proto::JobState;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::coordinator::Shared;
use crate::scheduler::Retry;

/// Its values are fixed words, so that the number of series is fixed too.
type Label = [(&'static str, &'static str); 1];

pub struct Vitals {
    term: Mutex<Weak<Shared>>,
    is_standing_by: AtomicBool,
    leader_changes: Counter,
    retries: Family<Label, Counter>,
    pub(crate) task_seconds: Histogram,
}

impl Default for Vitals {
    fn default() -> Self {
        let vitals = Self {
            term: Mutex::default(),
            is_standing_by: AtomicBool::default(),
            leader_changes: Counter::default(),
            retries: Family::default(),
            // From a millisecond to over an hour.
            task_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 12)),
        };
        // A rate would miss the first retry of a series that began with it.
        Retry::ALL.into_iter().for_each(|cause| _ = vitals.retries(cause));
        vitals
    }
}

impl Vitals {
    /// Whether a caller would be served, here or by the leader.
    pub fn is_ready(&self) -> bool {
        self.is_standing_by.load(Relaxed) || self.term().is_some()
    }

    /// Only the leader knows the queue, so a sum over all coordinators counts it once.
    pub async fn measure(&self, metrics: &mut Registry) {
        let term = self.term();
        metrics.register("leader", "1 on the leader", ConstGauge::new(i64::from(term.is_some())));
        metrics.register(
            "leader_changes",
            "Leaders that this process has known",
            self.leader_changes.clone(),
        );
        metrics.register("task_retries", "Tasks that were run again", self.retries.clone());
        metrics.register(
            "task_seconds",
            "Time that finished tasks spent on a slot",
            self.task_seconds.clone(),
        );

        let Some(shared) = term else { return };
        let Ok(status) = shared.dispatcher.describe().await else { return };
        let staying = status.workers.iter().filter(|worker| !worker.is_draining);
        for (name, help, value) in [
            ("workers", "Workers that take tasks", staying.clone().count() as i64),
            ("slots", "Their slots", staying.map(|worker| i64::from(worker.slots)).sum()),
            ("tasks_queued", "Tasks that wait for a slot", status.queued_tasks as i64),
            ("tasks_running", "Tasks that workers have been sent", status.running_tasks as i64),
        ] {
            metrics.register(name, help, ConstGauge::new(value));
        }
        let (jobs, records) = (Family::<Label, Gauge>::default(), shared.registry.list());
        for state in JobState::ALL {
            let count = records.iter().filter(|record| record.state() == state).count();
            jobs.get_or_create(&[("state", state.name())]).set(count as i64);
        }
        metrics.register("jobs", "Jobs that have not been removed", jobs);
    }

    pub(crate) fn retries(&self, cause: Retry) -> Counter {
        self.retries.get_or_create_owned(&[("cause", cause.name())])
    }

    pub(crate) fn lead(&self, term: &Arc<Shared>) {
        *self.term.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(term);
        self.leader_changes.inc();
    }

    /// Hears of each change in who else leads.
    #[cfg(feature = "etcd")]
    pub(crate) fn stand_by(&self, has_leader: bool) {
        self.is_standing_by.store(has_leader, Relaxed);
        self.leader_changes.inc_by(has_leader.into());
    }

    fn term(&self) -> Option<Arc<Shared>> {
        let latest = self.term.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        latest.filter(|shared| !shared.term.is_cancelled())
    }
}
