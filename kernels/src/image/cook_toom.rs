//! Cook-Toom filtering: `m` neighboring outputs of a filter with `k` taps from `m + k - 1` products.
//!
//! A 3×3 pool wants three neighboring rows of a 7×7 convolution, which so take 9 row products, not 21.

/// Where the polynomials are evaluated, besides infinity. More points than these would lose precision.
const POINTS: [f64; 8] = [0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, -0.25];

/// `outputs = output · ((filter · taps) ⊙ (input · samples))`, each matrix as a list of rows.
pub struct CookToom {
    pub input: Vec<Vec<f32>>,
    pub filter: Vec<Vec<f32>>,
    pub output: Vec<Vec<f32>>,
}

impl CookToom {
    /// The scheme for as many of `requested` outputs as the points allow, and at least one.
    pub fn new(requested: usize, taps: usize) -> Self {
        let outputs = requested.min((POINTS.len() + 2).saturating_sub(taps));
        if outputs <= 1 {
            let identity: Vec<_> = (0..taps).map(|tap| unit(tap, taps)).collect();
            return Self { input: identity.clone(), filter: identity, output: vec![vec![1.0; taps]] };
        }
        let products = outputs + taps - 1;
        let points = &POINTS[..products - 1];
        let others = |point: f64| points.iter().copied().filter(move |&other| other != point);

        let input = points.iter().map(|&point| with_roots(others(point), products));
        let filter = points.iter().map(|&point| {
            let scale: f64 = others(point).map(|other| point - other).product();
            (0..taps as i32).map(|power| (point.powi(power) / scale) as f32).collect()
        });
        let output = (0..outputs).map(|power| {
            let finite = points.iter().map(|point| point.powi(power as i32) as f32);
            finite.chain([f32::from(power == outputs - 1)]).collect()
        });
        Self {
            input: input.chain([with_roots(points.iter().copied(), products)]).collect(),
            filter: filter.chain([unit(taps - 1, taps)]).collect(),
            output: output.collect(),
        }
    }
}

fn unit(axis: usize, len: usize) -> Vec<f32> {
    (0..len).map(|at| f32::from(at == axis)).collect()
}

/// The first `len` coefficients of the monic polynomial with these roots, from the constant up.
fn with_roots(roots: impl Iterator<Item = f64>, len: usize) -> Vec<f32> {
    let mut coefficients = vec![0.0; len];
    coefficients[0] = 1.0;
    for root in roots {
        let mut lower = 0.0;
        for coefficient in &mut coefficients {
            (*coefficient, lower) = (lower - root * *coefficient, *coefficient);
        }
    }
    coefficients.into_iter().map(|coefficient| coefficient as f32).collect()
}
