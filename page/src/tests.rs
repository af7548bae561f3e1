use maud::{Render, html};
use ndarray::arr2;

use crate::*;

#[test]
fn text_stays_text_in_every_part() {
    let name = "\"><script>";
    let names = [name.to_owned()];
    let cells = arr2(&[[(1.0, name.to_owned())]]);
    let body = html! {
        (headlines([(name, name)])) (facts([(name, name)])) (notes([name])) (code(name))
        (details(name, figure(image(&[], name), name)))
        (table(&names, [vec![Cell::Text(name.into()), Cell::Number(name.into()), Cell::Best(name.into())]]))
        (Chart::new(name, name, [Series::dots(name, 0, [([0.0, 0.0], name.to_owned())])]))
        (Grid { rows: (name, &names), columns: (name, &names), cells })
    };
    let page = Page::new(name, name).section(name, body).render();
    assert!(!page.contains("<script") && page.contains("&quot;&gt;&lt;script&gt;"));
}

#[test]
fn a_gap_breaks_a_line_and_leaves_the_scale_alone() {
    let points = [[0.0, 0.0], [1.0, 1.0], [2.0, f64::NAN], [3.0, 3.0], [4.0, 4.0]];
    let chart = Chart::plane([Series::line("", 0, points)]).sized(60, 60).render().into_string();
    assert!(chart.contains("\"M10.0 50.0L20.0 40.0M40.0 20.0L50.0 10.0\""), "{chart}");
}

#[test]
fn any_range_of_values_gets_finite_coordinates() {
    for values in [&[][..], &[0.0], &[7.0, 7.0], &[1e-30, 2e-30], &[-3e38, 3e38], &[f64::INFINITY]] {
        let line = Series::line("", 0, values.iter().map(|&value| [value, value]));
        let chart = Chart::new("x", "y", [line]).render().into_string();
        assert!(!chart.contains("NaN") && !chart.contains("inf") && chart.len() < 4000, "{chart}");
    }
}
