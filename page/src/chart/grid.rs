use maud::{Markup, Render, html};
use ndarray::Array2;

use super::px;
use crate::Colour;

const SIDE_PX: f64 = 420.0;
const LETTER_PX: f64 = 6.8;
const LABEL_LETTERS: usize = 22;

/// A heat chart of a matrix with named rows and columns, such as a confusion matrix.
pub struct Grid<'a> {
    /// What the rows stand for, and each one's name.
    pub rows: (&'a str, &'a [String]),
    pub columns: (&'a str, &'a [String]),
    /// Each cell's level from 0 to 1, and its text. A cell without text is left blank.
    pub cells: Array2<(f64, String)>,
}

impl Render for Grid<'_> {
    fn render(&self) -> Markup {
        let ((row_title, rows), (column_title, columns)) = (self.rows, self.columns);
        let cell = (SIDE_PX / rows.len().max(columns.len()).max(1) as f64).clamp(9.0, 72.0);
        let type_scale = (cell / 14.0).min(1.0);
        let room = |names: &[String]| {
            let letters = names.iter().map(|name| shortened(name).chars().count()).max().unwrap_or(0);
            letters as f64 * LETTER_PX * type_scale
        };
        let is_turned = room(columns) > cell;
        let (left, bottom) = (room(rows) + 32.0, cell * rows.len() as f64);
        let right = left + cell * columns.len() as f64;
        let height = bottom + 34.0 + if is_turned { room(columns) } else { 10.0 };
        let middle = |at: usize| (at as f64 + 0.5) * cell;
        html! {
            svg.chart viewBox=(format!("0 0 {right:.0} {height:.0}")) role="img"
                style=(format!("max-width: {:.0}px", right * 1.1))
            {
                rect x=(px(left)) width=(px(right - left)) height=(px(bottom)) fill=(Colour::tint(0.0)) {}
                g font-size=(px(11.5 * type_scale)) text-anchor="middle" dominant-baseline="central" {
                    @for ((row, column), (level, text)) in self.cells.indexed_iter().filter(|(_, cell)| !cell.1.is_empty()) {
                        g transform=(format!("translate({:.1} {:.1})", left + middle(column), middle(row))) {
                            @if let (Some(row), Some(column)) = (rows.get(row), columns.get(column)) {
                                title { (row_title) ": " (row) ", " (column_title) ": " (column) "\n" (text) }
                            }
                            // Even the lowest level must stand out from a blank.
                            rect x=(px(-cell / 2.0)) y=(px(-cell / 2.0)) width=(px(cell)) height=(px(cell))
                                fill=(Colour::tint(0.12 + 0.88 * level)) {}
                            @if text.len() as f64 * LETTER_PX * type_scale <= cell {
                                text fill=(if *level > 0.45 { "#fff" } else { "#1c2430" }) { (text) }
                            }
                        }
                    }
                    g.axes text-anchor="end" {
                        @for (at, name) in rows.iter().enumerate() {
                            text x=(px(left - 6.0)) y=(px(middle(at))) { (shortened(name)) }
                        }
                        @for (at, name) in columns.iter().enumerate() {
                            @let x = px(left + middle(at));
                            @if is_turned {
                                text transform=(format!("translate({x} {:.1}) rotate(-90)", bottom + 6.0)) { (shortened(name)) }
                            } @else {
                                text x=(x) y=(px(bottom + 12.0)) text-anchor="middle" { (name) }
                            }
                        }
                    }
                }
                g.axes text-anchor="middle" {
                    text transform=(format!("translate(11 {:.1}) rotate(-90)", bottom / 2.0)) { (row_title) }
                    text x=(px(left.midpoint(right))) y=(px(height - 5.0)) { (column_title) }
                }
            }
        }
    }
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(LABEL_LETTERS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}
