//! The coordinator runs each job's plan and schedules the plan's tasks on workers.
//!
//! Specs and results are opaque here: a [`Planner`] gives jobs their meaning.

mod coordinator;
mod dispatcher;
mod driver;
#[cfg(feature = "etcd")]
pub mod etcd;
mod job;
mod ledger;
mod registry;
mod scheduler;
mod services;
mod steps;
mod uploads;
mod vitals;

pub use coordinator::Coordinator;
pub use job::{Job, Lane, Planner, TaskRequest};
pub use ledger::{Ledger, StoreLedger};
pub use vitals::Vitals;
