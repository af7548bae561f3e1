use std::num::NonZeroUsize;
use std::path::PathBuf;

use arbora_formats::{encode_npy, read_matrix, write_whole};
use arbora_learn::Seed;
use arbora_plans::kmeans::{ClusterRows, Clustering, Start};
use arbora_plans::shard_rows;
use arbora_tasks::{Error, Result};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::delivery::{Delivery, Destination};
use crate::inputs::{check_output, refuse_url};
use crate::output::{Output, facts, floats, table};
use crate::session::{ExecutionArgs, Session};

#[derive(Args)]
pub struct Kmeans {
    /// A matrix with a point in each row
    #[arg(value_name = "X.npy")]
    points: PathBuf,
    /// How many centroids to find
    #[arg(long, value_name = "K", required_unless_present = "init")]
    clusters: Option<NonZeroUsize>,
    /// Start from these centroids instead of seeding by k-means||
    #[arg(long, value_name = "C.npy")]
    init: Option<PathBuf>,
    /// Run this many rounds, unless no centroid moves [default: until they settle, at most 300]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroUsize>,
    /// Save the centroids
    #[arg(long, value_name = "C.npy")]
    out: Option<PathBuf>,
    /// Where the seeding's randomness comes from
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// How many rows make a shard [default: about 16 MB of them, or up to 1 GB on a local GPU]
    #[arg(long, value_name = "N")]
    shard_rows: Option<NonZeroUsize>,
    #[command(flatten)]
    place: ExecutionArgs,
}

impl Kmeans {
    pub async fn run(self) -> Result<Output> {
        if let Some(out) = &self.out {
            if out.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("npy")) {
                return Err(Error::input("centroids are saved as a NumPy array")
                    .at(out.display())
                    .with_hint("name a .npy file, or take them from --json"));
            }
            check_output(out, [&self.points])?;
        }
        self.init.iter().chain([&self.points]).try_for_each(|path| refuse_url(path))?;
        let (points, name) = (read_matrix(&self.points)?, self.points.display().to_string());
        let (rows, columns) = points.dim();
        let start = self.start(rows)?;

        let session = Session::open(&self.place).await?;
        let default_shard_rows = shard_rows(None, columns);
        let factor = session.get_gpu_batch_factor(
            rows.div_ceil(default_shard_rows),
            default_shard_rows * columns * size_of::<f32>(),
            1,
            64,
        );
        let shards = session
            .upload_rows(
                &name,
                points,
                self.shard_rows.map_or(factor * default_shard_rows, NonZeroUsize::get),
            )
            .await?;
        let plan = ClusterRows { shards, columns, start, rounds: self.rounds.map(NonZeroUsize::get) };
        let delivery = KmeansDelivery { out: self.out };
        session.run(&format!("kmeans {name}"), plan, delivery).await.map_err(|error| error.at(&name))
    }

    fn start(&self, rows: usize) -> Result<Start> {
        let (asked, given) =
            (self.clusters.map(NonZeroUsize::get), self.init.as_deref().map(read_matrix).transpose()?);
        let clusters = given.as_ref().map(|given| given.nrows()).or(asked).unwrap_or(1);
        if let Some(asked) = asked.filter(|&asked| asked != clusters) {
            return Err(Error::input(format!(
                "--init holds {clusters} centroids, but --clusters is {asked}"
            )));
        }
        if clusters > rows {
            return Err(Error::input(format!("{rows} rows cannot make {clusters} clusters"))
                .at(self.points.display()));
        }
        Ok(given.map_or(Start::Seeded { clusters, seed: Seed(self.seed) }, Start::Given))
    }
}

#[derive(Serialize, Deserialize)]
pub struct KmeansDelivery {
    out: Option<PathBuf>,
}

impl Delivery for KmeansDelivery {
    type Report = Clustering;

    async fn deliver(self, clustering: Clustering, to: &Destination) -> Result<Output> {
        let Clustering { centroids, sizes, inertia, rounds, seconds_per_round } = &clustering;
        if let Some(out) = &self.out {
            write_whole(&to.path(out), &encode_npy(centroids.view())?)?;
        }

        let centroids: Vec<_> =
            centroids.rows().into_iter().map(|centroid| floats(&centroid.to_vec())).collect();
        let json = json!({"centroids": centroids, "sizes": sizes, "inertia": inertia, "rounds": rounds, "seconds_per_round": seconds_per_round});
        Ok(Output { text: describe(&clustering), json })
    }
}

fn describe(clustering: &Clustering) -> String {
    const SHOWN_VALUES: usize = 6;
    let clusters = clustering.centroids.rows().into_iter().zip(&clustering.sizes).zip(1..).map(
        |((centroid, size), number): (_, usize)| {
            let shown = centroid.iter().take(SHOWN_VALUES).map(|value| format!("{value:9.4}"));
            let rest = (centroid.len() > SHOWN_VALUES).then(|| "…".to_owned());
            vec![number.to_string(), size.to_string(), shown.chain(rest).collect::<Vec<_>>().join(" ")]
        },
    );
    let summary = facts([
        ("rounds", clustering.rounds.to_string()),
        ("seconds per round", format!("{:.4}", clustering.seconds_per_round)),
        ("inertia", format!("{:.6e}", clustering.inertia)),
    ]);
    format!("{}\n\n{summary}", table(&["cluster", "rows", "centroid"], clusters))
}
