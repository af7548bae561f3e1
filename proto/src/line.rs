//! A channel to the cluster that outlasts any one coordinator.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tonic::transport::Channel;

use crate::{Access, Failure, transport};

/// How long a call is tried again: many times what a change of leader takes.
const PATIENCE: Duration = Duration::from_secs(60);
const REDIAL_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Line(Arc<State>);

struct State {
    /// Absent inside one process, where there is nobody else to dial.
    access: Option<Access>,
    channel: Mutex<Arc<Channel>>,
    dialling: tokio::sync::Mutex<()>,
}

impl Line {
    pub fn new(channel: Channel, access: Option<Access>) -> Self {
        Self(Arc::new(State { access, channel: Mutex::new(channel.into()), dialling: Default::default() }))
    }

    pub fn channel(&self) -> Arc<Channel> {
        self.0.channel.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Makes a call that is safe to repeat, until it is answered or patience runs out.
    pub async fn call<T, E: Into<Failure>, F: Future<Output = Result<T, E>>>(
        &self,
        call: impl Fn(Channel) -> F,
    ) -> Result<T, Failure> {
        let mut first_failure = None;
        loop {
            let channel = self.channel();
            let failure = match call(Channel::clone(&channel)).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error.into(),
            };
            if first_failure.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Err(failure);
            }
            self.recover(&channel, failure).await?;
        }
    }

    /// Tries to replace the channel that failed, or returns the failure if that cannot help.
    pub async fn recover(&self, failed: &Arc<Channel>, failure: Failure) -> Result<(), Failure> {
        let Some(access) = self.0.access.as_ref().filter(|_| failure.is_transient()) else {
            return Err(failure);
        };
        tokio::time::sleep(REDIAL_DELAY).await;
        let _turn = self.0.dialling.lock().await;
        if Arc::ptr_eq(&self.channel(), failed) {
            match transport::dial(access).await {
                Ok(channel) => {
                    *self.0.channel.lock().unwrap_or_else(PoisonError::into_inner) = channel.into()
                }
                Err(failure) if failure.is_transient() => {}
                Err(refusal) => return Err(refusal),
            }
        }
        Ok(())
    }
}
