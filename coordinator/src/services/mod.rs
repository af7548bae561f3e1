//! The gRPC services, and who may call each.

mod blobs;
mod jobs;
mod tasks;

use std::sync::Arc;

use arbora_proto::limits::MESSAGE_BYTES;
use arbora_proto::wire::blobs_server::BlobsServer;
use arbora_proto::wire::jobs_server::JobsServer;
use arbora_proto::wire::tasks_server::TasksServer;
use arbora_proto::{Failure, Role};
use tonic::service::interceptor::InterceptedService;
use tonic::service::{Interceptor, Routes};
use tonic::{Request, Response, Status};

use crate::coordinator::Shared;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = futures::stream::BoxStream<'static, Result<T, Status>>;

/// How the role of a server's callers is known.
#[derive(Clone, Copy)]
pub enum Callers {
    InProcess(Role),
    /// From the certificate that TLS verified.
    Certified,
}

pub fn routes(shared: &Arc<Shared>, address: String, callers: Callers) -> Routes {
    let jobs = JobsServer::new(jobs::Service { shared: shared.clone(), address });
    let tasks = TasksServer::new(tasks::Service(shared.clone()));
    let blobs = BlobsServer::new(blobs::Service(shared.clone()));
    let gate = |allowed, purpose| Gate { callers, allowed, purpose };
    Routes::new(InterceptedService::new(
        jobs.max_decoding_message_size(MESSAGE_BYTES),
        gate(&[Role::Client], "submit or read jobs"),
    ))
    .add_service(InterceptedService::new(
        tasks.max_decoding_message_size(MESSAGE_BYTES),
        gate(&[Role::Worker], "take tasks"),
    ))
    .add_service(InterceptedService::new(blobs, gate(&[Role::Client, Role::Worker], "use the store")))
}

/// Checks the caller's role on every call to a service, before the request's body is read.
#[derive(Clone)]
struct Gate {
    callers: Callers,
    allowed: &'static [Role],
    purpose: &'static str,
}

impl Interceptor for Gate {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let role = match self.callers {
            Callers::InProcess(role) => Some(role),
            Callers::Certified => request.peer_certs().and_then(|chain| Role::of_certificate(chain.first()?)),
        };
        let refusal = match role {
            Some(role) if self.allowed.contains(&role) => {
                request.extensions_mut().insert(role);
                return Ok(request);
            }
            Some(role) => format!("a {role}'s access file cannot {}", self.purpose),
            None => "the access file's certificate names no role".into(),
        };
        tracing::warn!(peer = ?request.remote_addr(), "refused a call: {refusal}");
        let files: Vec<_> = self.allowed.iter().map(|role| role.file_name()).collect();
        Err(Failure::input(refusal).with_hint(format!("use {}", files.join(" or "))).into())
    }
}
