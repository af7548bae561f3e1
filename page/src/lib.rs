//! Self-contained HTML pages. They run no script and fetch nothing, and all text that goes in stays text.
//!
//! Every part is [`Markup`] or implements [`maud::Render`], so parts nest with `maud::html!`.

mod chart;
mod colour;
mod parts;
mod table;
#[cfg(test)]
mod tests;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use chart::{Chart, Grid, Series};
pub use colour::Colour;
pub use parts::{code, columns, details, facts, figure, gallery, headlines, image, notes, titled};
pub use table::{Cell, table};

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

pub struct Page {
    title: String,
    summary: String,
    sections: Vec<(String, Markup)>,
}

impl Page {
    pub fn new(title: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { title: title.into(), summary: summary.into(), sections: Vec::new() }
    }

    pub fn section(&mut self, heading: impl Into<String>, body: Markup) -> &mut Self {
        self.sections.push((heading.into(), body));
        self
    }

    pub fn render(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        p.brand { "Arbora " (env!("CARGO_PKG_VERSION")) }
                        h1 { (self.title) }
                        p { (self.summary) }
                        nav {
                            @for (number, (heading, _)) in self.sections.iter().enumerate() {
                                a href={ "#section-" (number) } { (heading) }
                            }
                        }
                    }
                    main {
                        @for (number, (heading, body)) in self.sections.iter().enumerate() {
                            section id={ "section-" (number) } { h2 { (heading) } (body) }
                        }
                    }
                }
            }
        };
        page.into_string()
    }
}
