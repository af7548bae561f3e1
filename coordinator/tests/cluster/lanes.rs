//! Tasks that run together on one slot.

use arbora_coordinator::{Lane, TaskRequest};
use arbora_proto::{Failure, Outcome};
use arbora_worker::{Context, Options, Runner, Worker};
use bytes::Bytes;
use futures::future::join_all;

use crate::toy::{Cluster, Link};

/// Has memory for only four tasks at once, and fails at task 9. It answers with the size of the batch.
struct SmallGpu;

impl Runner for SmallGpu {
    fn device(&self) -> String {
        "small".into()
    }

    fn run(&self, spec: &[u8], context: &Context) -> Outcome {
        Ok(self.run_together(&[Bytes::copy_from_slice(spec)], context)?.remove(0))
    }

    fn run_together(&self, specs: &[Bytes], _: &Context) -> Result<Vec<Bytes>, Failure> {
        if specs.len() > 4 || specs.iter().any(|spec| spec[0] == 9) {
            return Err(Failure::failed("no"));
        }
        Ok(specs.iter().map(|spec| vec![spec[0], specs.len() as u8].into()).collect())
    }
}

#[tokio::test]
async fn a_batch_that_fails_is_split_until_it_fits_or_the_fault_is_found() {
    let cluster = Cluster::start(Link::Tls, |_, job| async move {
        let lane = Some(Lane { key: 0, bytes: 1 });
        let tasks = (0..12)
            .map(|task| job.run(TaskRequest { spec: vec![task].into(), lane, ..TaskRequest::default() }));
        Ok(join_all(tasks)
            .await
            .into_iter()
            .flat_map(|outcome| outcome.unwrap_or(vec![99, 0].into()))
            .collect())
    })
    .await;
    cluster
        .add(Worker::start(Options { slots: 1, lane_bytes: 100, ..Options::default() }, SmallGpu).unwrap())
        .await;
    let answers = cluster.run("").await.unwrap();
    let (tasks, lanes): (Vec<_>, Vec<_>) = answers.chunks(2).map(|answer| (answer[0], answer[1])).unzip();
    assert_eq!(tasks, [0, 1, 2, 3, 4, 5, 6, 7, 8, 99, 10, 11]);
    assert_eq!(lanes, [3, 3, 3, 3, 3, 3, 3, 3, 3, 0, 1, 1]);
}
