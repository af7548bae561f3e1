//! A fast Fourier transform of many signals at once, one in each lane of a vector.

use std::f64::consts::TAU;

use pulp::Simd;

use crate::simd::{Vector, vectors_mut};

#[derive(Clone, Copy)]
pub struct Complex<S: Simd>(pub Vector<S>, pub Vector<S>);

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0.mul_add(other.1, self.1 * other.0))
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

pub struct Fourier {
    /// The frequency that a transform leaves at each position.
    pub order: Vec<usize>,
    roots: Vec<[f32; 2]>,
}

impl Fourier {
    /// Its length is a power of four.
    pub fn at_least(len: usize) -> Self {
        let digits = len.next_power_of_two().ilog2().div_ceil(2);
        let len = 4usize.pow(digits);
        let reversed =
            |element: usize| (0..digits).fold(0, |sum, digit| 4 * sum + (element >> (2 * digit)) % 4);
        let root = |power: usize| {
            let (sin, cos) = (-TAU * power as f64 / len as f64).sin_cos();
            [cos as f32, sin as f32]
        };
        Self { order: (0..len).map(reversed).collect(), roots: (0..len).map(root).collect() }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// Each position holds the signals' real parts and then their imaginary parts, both in whole vectors.
    #[inline(always)]
    pub fn transform<S: Simd>(&self, simd: S, values: &mut [f32]) {
        let vectors = vectors_mut(simd, values);
        let (width, mut span) = (vectors.len() / self.len(), self.len());
        while span > 1 {
            let (quarter, step) = (span / 4, self.len() / span);
            for group in vectors.chunks_exact_mut(span * width) {
                let (low, high) = group.split_at_mut(2 * quarter * width);
                let ((a, b), (c, d)) =
                    (low.split_at_mut(quarter * width), high.split_at_mut(quarter * width));
                for offset in 0..quarter {
                    let element = offset * width..(offset + 1) * width;
                    let roots = [
                        self.roots[offset * step],
                        self.roots[2 * offset * step],
                        self.roots[3 * offset * step],
                    ];
                    let (a, b) = (&mut a[element.clone()], &mut b[element.clone()]);
                    butterfly(simd, [a, b, &mut c[element.clone()], &mut d[element]], roots);
                }
            }
            span = quarter;
        }
    }
}

#[inline(always)]
fn butterfly<S: Simd>(simd: S, mut elements: [&mut [S::f32s]; 4], roots: [[f32; 2]; 3]) {
    let half = elements[0].len() / 2;
    for offset in 0..half {
        let mut inputs = [Complex(Vector::splat(simd, 0.0), Vector::splat(simd, 0.0)); 4];
        for (input, element) in inputs.iter_mut().zip(&elements) {
            *input = Complex(Vector::new(simd, element[offset]), Vector::new(simd, element[half + offset]));
        }
        let [a, b, c, d] = inputs;
        // The last is `b - d`, turned back by a quarter.
        let (even, odd, across, turned) = (a.plus(c), b.plus(d), a.minus(c), Complex(b.1 - d.1, d.0 - b.0));
        let mut outputs = [even.plus(odd), across.plus(turned), even.minus(odd), across.minus(turned)];
        for (output, [cos, sin]) in outputs[1..].iter_mut().zip(roots) {
            *output = output.times(Complex(Vector::splat(simd, cos), Vector::splat(simd, sin)));
        }
        for (element, output) in elements.iter_mut().zip(outputs) {
            (element[offset], element[half + offset]) = (output.0.raw, output.1.raw);
        }
    }
}
