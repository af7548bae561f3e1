//! The small parts of a page, and ways to lay them out.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, Render, html};

/// The few figures that a reader came for, in large type, each under its name.
pub fn headlines(figures: impl IntoIterator<Item = (impl Render, impl Render)>) -> Markup {
    html! { dl.headlines { @for (name, value) in figures { div { dt { (name) } dd { (value) } } } } }
}

/// Names and values, a pair to a line.
pub fn facts(facts: impl IntoIterator<Item = (impl Render, impl Render)>) -> Markup {
    html! { dl.facts { @for (name, value) in facts { dt { (name) } dd { (value) } } } }
}

/// Things that the reader should not miss. With none, there is no box.
pub fn notes(notes: impl IntoIterator<Item = impl Render>) -> Markup {
    let notes: Vec<_> = notes.into_iter().collect();
    html! { @if !notes.is_empty() { ul.notes { @for note in &notes { li { (note) } } } } }
}

/// A command or a recipe, to be copied.
pub fn code(text: &str) -> Markup {
    html! { pre { (text) } }
}

/// Folded away until the reader asks.
pub fn details(summary: impl Render, body: impl Render) -> Markup {
    html! { details { summary { (summary) } (body) } }
}

pub fn figure(content: impl Render, caption: impl Render) -> Markup {
    html! { figure { (content) figcaption { (caption) } } }
}

/// A figure that is one of many, so that its name comes first.
pub fn titled(title: impl Render, content: impl Render) -> Markup {
    html! { figure.titled { figcaption { (title) } (content) } }
}

/// A PNG that fills the width it is given, with sharp pixels where it is enlarged.
pub fn image(png: &[u8], description: &str) -> Markup {
    html! { img src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) } alt=(description); }
}

/// Charts and tables side by side, two to a row where the window allows.
pub fn columns(parts: impl IntoIterator<Item = Markup>) -> Markup {
    html! { .columns { @for part in parts { div { (part) } } } }
}

/// Rows of many small things, each at least `width_px` wide.
pub fn gallery(width_px: u32, parts: impl IntoIterator<Item = Markup>) -> Markup {
    html! { .gallery style={ "--width: " (width_px) "px" } { @for part in parts { (part) } } }
}
