use maud::{Markup, Render, html};

pub enum Cell {
    Text(String),
    /// Already formatted, and set to the right.
    Number(String),
    /// A number that stands out, such as the best of its row.
    Best(String),
    /// From 0 to 1, with a bar of that length.
    Share(f64),
}

impl Render for Cell {
    fn render(&self) -> Markup {
        match self {
            Self::Text(text) => html! { td { (text) } },
            Self::Number(number) => html! { td.number { (number) } },
            Self::Best(number) => html! { td.number { strong { (number) } } },
            Self::Share(share) => html! {
                td.number.share style=(format!("--share: {share:.3}")) { (format!("{share:.3}")) }
            },
        }
    }
}

pub fn table(header: &[impl Render], rows: impl IntoIterator<Item = Vec<Cell>>) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    let is_numeric = |column: usize| {
        rows.first().and_then(|row| row.get(column)).is_some_and(|cell| !matches!(cell, Cell::Text(_)))
    };
    html! {
        .scrolls {
            table {
                thead { tr { @for (at, name) in header.iter().enumerate() { th.number[is_numeric(at)] { (name) } } } }
                tbody { @for row in &rows { tr { @for cell in row { (cell) } } } }
            }
        }
    }
}
