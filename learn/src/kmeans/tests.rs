use ndarray::{Array1, ArrayRef2, array, s};

use super::*;
use crate::synthetic::{blobs, largest_gap, uniform};
use crate::to_tensor;

const UNTIL_STILL: Stop = Stop { rounds: 100, movement: 0.0 };

fn run(mut kmeans: KMeans, points: &ArrayRef2<f32>, shard_rows: usize) -> Result<KMeans> {
    let kernels = Kernels::cpu();
    while let Some(request) = kmeans.request() {
        let shards = points.axis_chunks_iter(Axis(0), shard_rows).enumerate();
        let answers = shards.map(|(at, shard)| {
            request.answer(&kernels, &Points::new(&kernels, to_tensor(&kernels, &shard)?)?, at * shard_rows)
        });
        kmeans.advance(answers.collect::<Result<_>>()?)?;
    }
    Ok(kmeans)
}

#[test]
fn rounds_follow_the_textbook() -> Result<()> {
    let points = uniform((500, 5), 1);
    let mut expected = points.slice(s![..7, ..]).to_owned();
    let kmeans =
        run(KMeans::starting_from(expected.clone(), Stop { rounds: 4, movement: 0.0 }), &points, 64)?;
    for _ in 0..4 {
        let distance = |row: usize, cluster: usize| (&points.row(row) - &expected.row(cluster)).pow2().sum();
        let nearest = |row| (0..7).min_by(|&a, &b| distance(row, a).total_cmp(&distance(row, b))).unwrap();
        let clusters: Vec<_> = (0..500).map(nearest).collect();
        for cluster in 0..7 {
            let members: Vec<_> = (0..500).filter(|&row| clusters[row] == cluster).collect();
            expected.row_mut(cluster).assign(&points.select(Axis(0), &members).mean_axis(Axis(0)).unwrap());
        }
    }
    assert_eq!(kmeans.rounds(), 4);
    assert!(largest_gap(kmeans.centroids(), &expected) < 1e-5);
    Ok(())
}

#[test]
fn seeding_finds_every_blob_however_the_points_are_sharded() -> Result<()> {
    let (points, _) = blobs(1200, 8, 12, 0.02, 1);
    for seed in (0..10).map(Seed) {
        let [whole, sharded] =
            [1200, 37].map(|rows| run(KMeans::seeded(12, 8, seed, UNTIL_STILL), &points, rows));
        let (whole, sharded) = (whole?, sharded?);
        assert_eq!(whole.sizes(), [100; 12]);
        assert!(largest_gap(whole.centroids(), sharded.centroids()) < 1e-5);
    }
    Ok(())
}

#[test]
fn few_distinct_points_give_a_centroid_each() -> Result<()> {
    let rare = |row: usize| if row < 997 { 0.5 } else { row as f32 - 1000.0 };
    let points = Array1::from_shape_fn(1000, rare).insert_axis(Axis(1));
    let mut sizes = run(KMeans::seeded(30, 1, Seed(0), UNTIL_STILL), &points, 128)?.sizes().to_vec();
    sizes.sort_unstable();
    assert_eq!(sizes, [1, 1, 1, 997]);
    Ok(())
}

#[test]
fn an_empty_cluster_takes_the_point_that_fits_worst() -> Result<()> {
    let points = array![[0.0], [1.0], [2.0], [9.0]];
    let kmeans =
        run(KMeans::starting_from(array![[1.0], [-50.0]], Stop { rounds: 1, movement: 0.0 }), &points, 3)?;
    assert_eq!((kmeans.centroids(), kmeans.sizes()), (&array![[1.0], [9.0]], [3, 1].as_slice()));
    Ok(())
}

#[test]
fn an_answer_of_the_wrong_shape_is_refused() {
    let mut kmeans = KMeans::starting_from(array![[1.0]], UNTIL_STILL);
    assert!(matches!(kmeans.advance(vec![Answer::default()]), Err(Error::Malformed(_))));
}

#[test]
fn outliers_do_not_round_the_inertia_away() -> Result<()> {
    let mut points: Array2<f32> = crate::synthetic::uniform((300, 8), 1) + 1e5;
    points.row_mut(7).fill(1e9);
    let kernels = Kernels::cpu();
    let shard = Points::new(&kernels, crate::to_tensor(&kernels, &points)?)?;
    let start = points.select(Axis(0), &[0, 7]);
    let mut kmeans = KMeans::starting_from(start, Stop::when_settled(1.0))
        .knowing_squares(points.mapv(f64::from).pow2().sum());
    while let Some(request) = kmeans.request() {
        kmeans.advance(vec![request.answer(&kernels, &shard, 0)?])?;
    }
    points.remove_index(Axis(0), 7);
    let expected = points.mapv(f64::from).var_axis(Axis(0), 0.0).sum() * 299.0;
    let actual = kmeans.inertia().unwrap();
    assert!((actual / expected - 1.0).abs() < 0.05, "{actual}, not {expected}");
    Ok(())
}
