//! Following the lines on which a picture crosses a threshold, to a fraction of a pixel. Whole pixels would
//! make a staircase, whose steps look like the teeth of a leaf.

use ndarray::Array2;

use super::polygon::Polygon;

/// Every closed line. Those around shapes go clockwise, and those around holes the other way. Pixels that
/// touch at a corner belong to one shape, and nothing lies outside the picture.
pub fn boundaries(values: &Array2<f32>, threshold: f32) -> Vec<Polygon> {
    let (mut followed, mut boundaries) = (Array2::from_elem(values.dim(), false), Vec::new());
    for (y, row) in values.rows().into_iter().enumerate() {
        let mut was_inside = false;
        for (x, &value) in row.iter().enumerate() {
            let is_inside = value > threshold;
            if is_inside && !was_inside && !followed[(y, x)] {
                boundaries.push(follow(values, threshold, [x as isize, y as isize], &mut followed));
            }
            was_inside = is_inside;
        }
    }
    boundaries
}

/// Walks along the sides of pixels from the left side of `start`, and marks the left sides that it passes.
fn follow(values: &Array2<f32>, threshold: f32, start: [isize; 2], followed: &mut Array2<bool>) -> Polygon {
    const LEFT: [isize; 2] = [-1, 0];
    let value = |[x, y]: [isize; 2]| values.get((y as usize, x as usize)).copied().unwrap_or(0.0);
    let step = |[x, y]: [isize; 2], [across, down]: [isize; 2]| [x + across, y + down];
    let (mut pixel, mut outwards, mut points) = (start, LEFT, Vec::new());
    loop {
        if outwards == LEFT {
            followed[(pixel[1] as usize, pixel[0] as usize)] = true;
        }
        let share = f64::from((value(pixel) - threshold) / (value(pixel) - value(step(pixel, outwards))));
        points.push([0, 1].map(|axis| pixel[axis] as f64 + 0.5 + share * outwards[axis] as f64));

        let onwards = [-outwards[1], outwards[0]];
        let ahead = step(pixel, onwards);
        (pixel, outwards) = if value(step(ahead, outwards)) > threshold {
            (step(ahead, outwards), onwards.map(|way| -way))
        } else if value(ahead) > threshold {
            (ahead, outwards)
        } else {
            (pixel, onwards)
        };
        if (pixel, outwards) == (start, LEFT) {
            return Polygon(points);
        }
    }
}
