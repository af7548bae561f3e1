//! Knowing a picture by what it shows, even if it was saved anew in another format or at another quality.

use std::path::{Path, PathBuf};

use ndarray::{Array3, s};

use crate::{Result, decode_image, read_file};

/// A picture is first compared by its mean brightness in each cell of a grid of this side.
const GRID: usize = 4;
/// How far saving anew may move such a mean.
const DRIFT: f32 = 0.01;
/// The share of a picture's variance that may differ from another's.
const NOISE: f32 = 0.03;

/// For each of the `pictures`, whether it shows the same as one of the `known` ones.
pub fn shows_any_of(pictures: &[PathBuf], known: &[PathBuf]) -> Result<Vec<bool>> {
    if known.is_empty() {
        return Ok(vec![false; pictures.len()]);
    }
    let mut known = on_every_core(known, |path| Ok((Sketch::of(&load(path)?), path)))?;
    known.sort_by(|a, b| a.0.means[0].total_cmp(&b.0.means[0]));
    on_every_core(pictures, |path| {
        let pixels = load(path)?;
        let sketch = Sketch::of(&pixels);
        let [first, end] = [-DRIFT, DRIFT]
            .map(|gap| known.partition_point(|(other, _)| other.means[0] < sketch.means[0] + gap));
        for (_, other) in known[first..end].iter().filter(|(other, _)| sketch.is_near(other)) {
            if are_alike(&pixels, &load(other)?) {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

struct Sketch {
    size: (usize, usize),
    means: [f32; GRID * GRID],
}

impl Sketch {
    fn of(pixels: &Array3<f32>) -> Self {
        let (height, width, _) = pixels.dim();
        let span = |cell: usize, side: usize| cell * side / GRID..(cell + 1) * side / GRID;
        let mean = |cell| pixels.slice(s![span(cell / GRID, height), span(cell % GRID, width), ..]).mean();
        Self { size: (height, width), means: std::array::from_fn(|cell| mean(cell).unwrap_or(0.0)) }
    }

    fn is_near(&self, other: &Self) -> bool {
        self.size == other.size && self.means.iter().zip(other.means).all(|(a, b)| (a - b).abs() < DRIFT)
    }
}

/// Of one size. A grey picture is like its copy in three equal bands.
fn are_alike(a: &Array3<f32>, b: &Array3<f32>) -> bool {
    let (a, b) = if a.len() < b.len() { (b, a) } else { (a, b) };
    b.broadcast(a.dim()).and_then(|b| (a - &b).pow2().mean()).is_some_and(|gap| gap <= NOISE * a.var(0.0))
}

fn load(path: &Path) -> Result<Array3<f32>> {
    Ok(decode_image(&path.display().to_string(), &read_file(path)?)?.pixels)
}

fn on_every_core<'a, T: Send>(
    paths: &'a [PathBuf],
    work: impl Fn(&'a PathBuf) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let share = paths.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
    std::thread::scope(|scope| {
        let start = |paths: &'a [PathBuf]| scope.spawn(|| paths.iter().map(&work).collect::<Vec<_>>());
        let threads: Vec<_> = paths.chunks(share).map(start).collect();
        let done = threads.into_iter().map(|thread| thread.join());
        done.flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
