//! Telling a shape from its background, which is whatever lies along the picture's edges.

use ndarray::{Array2, ArrayRef2, ArrayRef3, Axis, CowArray, Ix3, s};

use super::Unusable;

/// Larger pictures are reduced, so that an outline's length does not follow the camera's noise.
const LONGEST_SIDE_PX: usize = 1200;
/// The background is read this far in from each edge, past any line that a scanner leaves there.
const INSET: f32 = 0.015;
/// Where the threshold lies between the background and the shape. Below the middle, it keeps thin stalks.
const THRESHOLD_SHARE: f32 = 0.4;
/// How much of the rim may differ from the background.
const MOST_BUSY: f32 = 0.3;

pub struct Separation {
    /// How much each pixel differs from the background.
    pub contrast: Array2<f32>,
    pub threshold: f32,
    /// How many of the picture's pixels lie along a side of one of these.
    pub reduction: usize,
}

impl Separation {
    pub fn of(pixels: &ArrayRef3<f32>, alpha: Option<&ArrayRef2<f32>>) -> Result<Self, Unusable> {
        let (height, width, _) = pixels.dim();
        let reduction = height.max(width).div_ceil(LONGEST_SIDE_PX).max(1);
        if height.min(width) < 8 * reduction {
            return Err(Unusable::Speck);
        }
        let cut_out = alpha.filter(|alpha| median(rim(alpha).concat()) < 0.5);
        let pixels = reduced(
            cut_out.map_or(pixels.view(), |alpha| alpha.view().insert_axis(Axis(2))).into(),
            reduction,
        );

        let mut contrast = Array2::zeros((pixels.dim().0, pixels.dim().1));
        pixels.axis_iter(Axis(2)).for_each(|band| add_squared_contrast(&band, &mut contrast));
        contrast.mapv_inplace(f32::sqrt);
        let threshold = threshold(&contrast).ok_or(Unusable::Blank)?;
        let rim = rim(&contrast).concat();
        if rim.iter().filter(|&&value| value > threshold).count() as f32 > MOST_BUSY * rim.len() as f32 {
            return Err(Unusable::BusyBackground);
        }
        Ok(Self { contrast, threshold, reduction })
    }
}

/// The means of squares of `side` pixels.
fn reduced(pixels: CowArray<f32, Ix3>, side: usize) -> CowArray<f32, Ix3> {
    if side == 1 {
        return pixels;
    }
    let (height, width, bands) = pixels.dim();
    let mut sums = ndarray::Array3::zeros((height / side, width / side, bands));
    for (mut sums, strip) in sums.outer_iter_mut().zip(pixels.axis_chunks_iter(Axis(0), side)) {
        let columns = strip.sum_axis(Axis(0));
        (0..side).for_each(|first| sums += &columns.slice(s![first..width / side * side;side, ..]));
    }
    (sums / (side * side) as f32).into()
}

/// The values near the top, bottom, left and right edges.
fn rim(band: &ArrayRef2<f32>) -> [Vec<f32>; 4] {
    let (height, width) = band.dim();
    let [down, across] = [height, width].map(|side| (side as f32 * INSET) as usize);
    [band.row(down), band.row(height - 1 - down), band.column(across), band.column(width - 1 - across)]
        .map(|line| line.to_vec())
}

fn median(mut values: Vec<f32>) -> f32 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}

/// The background is a plane, since light falls off across a photo. Medians keep the shape out of its fit.
fn add_squared_contrast(band: &ArrayRef2<f32>, squares: &mut Array2<f32>) {
    let slope = |lines: [&[f32]; 2]| {
        let half = lines[0].len() / 2;
        let rises =
            lines.into_iter().flat_map(|line| line.iter().zip(&line[half..]).map(|(near, far)| far - near));
        median(rises.collect()) / half as f32
    };
    let ([top, bottom, left, right], (height, width)) = (rim(band), band.dim());
    let (across, down) = (slope([&top, &bottom]), slope([&left, &right]));
    let levelled = |line: Vec<f32>, slope: f32, start: f32| {
        (0..).zip(line).map(move |(at, value): (u32, f32)| value - start - slope * at as f32)
    };
    let corner = levelled(top, across, 0.0)
        .chain(levelled(bottom, across, down * height as f32))
        .chain(levelled(left, down, 0.0))
        .chain(levelled(right, down, across * width as f32));
    let (corner, ramp) =
        (median(corner.collect()), ndarray::Array1::from_shape_fn(width, |x| across * x as f32));
    for (y, (squares, values)) in squares.rows_mut().into_iter().zip(band.rows()).enumerate() {
        let start = corner + down * y as f32;
        ndarray::azip!((square in squares, value in values, ramp in &ramp) *square += (value - start - ramp).powi(2));
    }
}

/// Otsu's method splits the values in two, and the threshold lies between the two means.
fn threshold(contrast: &Array2<f32>) -> Option<f32> {
    const BINS: usize = 256;
    let sample = contrast.slice(s![..;3, ..;3]);
    let bin_width = sample.fold(0f32, |most, &value| most.max(value)) / (BINS - 1) as f32;
    let mut counts = [0.0; BINS];
    sample.for_each(|value| counts[((value / bin_width + 0.5) as usize).min(BINS - 1)] += 1.0);

    let moments = |bins: std::ops::Range<usize>| {
        let (count, sum) =
            bins.fold((0.0, 0.0), |(count, sum), bin| (count + counts[bin], sum + counts[bin] * bin as f32));
        (count, sum / count)
    };
    let splits =
        (1..BINS).map(|cut| (moments(0..cut), moments(cut..BINS))).map(|((below, low), (above, high))| {
            (below * above * (high - low).powi(2), low + THRESHOLD_SHARE * (high - low))
        });
    let (_, place) = splits.filter(|(spread, _)| *spread > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(place * bin_width)
}
