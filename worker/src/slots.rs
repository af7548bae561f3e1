//! The threads that compute, so that tokio's never do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use arbora_proto::limits::{PAYLOAD_BYTES, check_size};
use arbora_proto::wire::Report;
use arbora_proto::{Failure, JobId, Outcome};
use bytes::Bytes;
use tokio::sync::SetOnce;
use tokio::sync::mpsc::OwnedPermit;
use tokio_util::sync::CancellationToken;

use crate::context::{Context, cancelled};

/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;
/// How long a cancelled task has to return before its slot goes on without it.
const GRACE: Duration = Duration::from_millis(400);
/// Shorter tasks come by the thousand, and are logged only for debugging.
const NOTABLE: Duration = Duration::from_secs(1);

/// Gives task specs their meaning.
pub trait Runner: Send + Sync + 'static {
    /// What it computes on, as `arbora status` shows it.
    fn device(&self) -> String;

    /// Runs one task on a slot's own thread. Any task may run twice, so the result must depend on `spec` alone.
    fn run(&self, spec: &[u8], context: &Context) -> Result<Bytes, Failure>;

    /// Runs like tasks on one slot, and returns each one's result.
    fn run_together(&self, specs: &[Bytes], context: &Context) -> Result<Vec<Bytes>, Failure> {
        specs.iter().map(|spec| self.run(spec, context)).collect()
    }

    /// Asked after a task has failed. An error says that all later ones would too, and the worker leaves with it.
    fn check_device(&self) -> Result<(), Failure> {
        Ok(())
    }
}

/// One task, or several that run together.
pub struct Work {
    pub job: JobId,
    pub specs: Vec<Bytes>,
    pub tickets: Vec<Ticket>,
    pub context: Context,
}

pub struct Ticket {
    pub task: u64,
    /// Room for the report, reserved on arrival. It bounds the queue, and a slot never waits to report.
    pub report: OwnedPermit<Report>,
}

impl Ticket {
    fn report(self, outcome: Outcome, seconds: f64) {
        self.report.send(Report { task: self.task, outcome: Some(outcome.into()), seconds });
    }
}

/// What one thread is running. Whoever takes it out reports it.
type Seat = Mutex<Option<Running>>;

struct Running {
    cancellation: CancellationToken,
    tickets: Vec<Ticket>,
}

/// Threads on one queue. They are never joined: each exits once this is dropped and its task returns.
pub struct Slots {
    queue: mpsc::Sender<Work>,
    crew: Arc<Crew>,
}

struct Crew {
    queue: Mutex<mpsc::Receiver<Work>>,
    runner: Box<dyn Runner>,
    seats: Mutex<Vec<Arc<Seat>>>,
    /// Threads that have lost their slot and still compute.
    abandoned: AtomicUsize,
    breakdown: SetOnce<Failure>,
}

impl Slots {
    pub fn start(count: usize, runner: impl Runner) -> Result<Self, Failure> {
        let (queue, receiver) = mpsc::channel();
        let (seats, abandoned, breakdown) = Default::default();
        let crew = Arc::new(Crew {
            queue: Mutex::new(receiver),
            runner: Box::new(runner),
            seats,
            abandoned,
            breakdown,
        });
        let seats: Result<_, _> = (0..count).map(|slot| crew.start_thread(slot)).collect();
        *lock(&crew.seats) =
            seats.map_err(|error| Failure::failed(format!("cannot start {count} slots: {error}")))?;
        Ok(Self { queue, crew })
    }

    pub fn enqueue(&self, work: Work) -> Result<(), Failure> {
        self.queue.send(work).map_err(|_| Failure::failed("the worker's slots have stopped"))
    }

    pub fn busy(&self) -> usize {
        lock(&self.crew.seats).iter().filter(|seat| lock(seat).is_some()).count()
    }

    /// Waits until the device has failed for good.
    pub async fn breakdown(&self) -> Failure {
        self.crew.breakdown.wait().await.clone()
    }

    /// For after a cancellation: a task that is deep in one long computation must not keep its slot.
    pub fn reclaim(&self) {
        let crew = self.crew.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            crew.abandon_cancelled();
        });
    }
}

impl Crew {
    fn start_thread(self: &Arc<Self>, slot: usize) -> std::io::Result<Arc<Seat>> {
        let seat = Arc::<Seat>::default();
        let (crew, its_seat) = (self.clone(), seat.clone());
        let thread = std::thread::Builder::new().name(format!("slot-{slot}")).stack_size(STACK_BYTES);
        thread.spawn(move || crew.work_through(&its_seat)).map(|_| seat)
    }

    fn work_through(&self, seat: &Seat) {
        let next = || lock(&self.queue).recv().ok();
        while let Some(Work { job, specs, tickets, context }) = next() {
            *lock(seat) = Some(Running { cancellation: context.cancellation.clone(), tickets });
            let began = Instant::now();
            let (outcomes, time) = (run(&*self.runner, &specs, &context), began.elapsed());
            let Some(Running { tickets, .. }) = lock(seat).take() else {
                self.abandoned.fetch_sub(1, Relaxed);
                return;
            };
            // The failure is not the tasks' own. Unreported, they run elsewhere as those of any lost worker do.
            if outcomes.iter().any(Result::is_err)
                && let Err(breakdown) = self.runner.check_device()
            {
                self.breakdown.set(breakdown).ok();
                return;
            }
            let (seconds, lanes) = (time.as_secs_f64(), specs.len());
            for (ticket @ Ticket { task, .. }, outcome) in tickets.into_iter().zip(outcomes) {
                match &outcome {
                    Err(_) if context.is_cancelled() => tracing::debug!(%job, task, "gave up a task"),
                    Err(cause) => tracing::warn!(%job, task, %cause, "a task failed"),
                    Ok(_) if time < NOTABLE => tracing::debug!(%job, task, seconds, lanes, "finished a task"),
                    Ok(_) => tracing::info!(%job, task, seconds, lanes, "finished a task"),
                }
                ticket.report(outcome, seconds);
            }
            context.cancellation.cancel();
        }
    }

    /// A thread cannot be stopped, so another takes its place. To bound memory, they at most double.
    fn abandon_cancelled(self: &Arc<Self>) {
        let mut seats = lock(&self.seats);
        for slot in 0..seats.len() {
            let seat = seats[slot].clone();
            let mut seat = lock(&seat);
            if seat.as_ref().is_some_and(|running| running.cancellation.is_cancelled())
                && self.abandoned.load(Relaxed) < seats.len()
                && let Ok(new_seat) = self.start_thread(slot)
                && let Some(Running { tickets, .. }) = seat.take()
            {
                self.abandoned.fetch_add(1, Relaxed);
                seats[slot] = new_seat;
                tickets.into_iter().for_each(|ticket| ticket.report(Err(cancelled()), 0.0));
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An outcome for each spec. Tasks that fail together are tried again in halves, which makes room if memory ran
/// out, and otherwise finds the one at fault.
fn run(runner: &dyn Runner, specs: &[Bytes], context: &Context) -> Vec<Outcome> {
    let attempt = AssertUnwindSafe(|| match specs {
        _ if context.is_cancelled() => Err(cancelled()),
        [spec] => Ok(vec![runner.run(spec, context)?]),
        _ => runner.run_together(specs, context),
    });
    let checked = |result: Bytes| check_size("a task's result", result.len(), PAYLOAD_BYTES).map(|()| result);
    match catch_unwind(attempt).unwrap_or_else(|payload| Err(Failure::panicked("a task", &*payload))) {
        // Whatever a task returns after being told to stop may be half done.
        _ if context.is_cancelled() => vec![Err(cancelled()); specs.len()],
        Ok(results) => results.into_iter().map(checked).collect(),
        Err(failure) if specs.len() == 1 => vec![Err(failure)],
        Err(cause) => {
            tracing::info!(lanes = specs.len(), %cause, "splitting tasks that failed together");
            specs.chunks(specs.len().div_ceil(2)).flat_map(|half| run(runner, half, context)).collect()
        }
    }
}
