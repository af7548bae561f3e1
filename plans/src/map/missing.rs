//! Rasters and blocks that could not be read.

use std::fmt::{self, Display};

use arbora_geo::Window;
use arbora_proto::Failure;
use arbora_tasks::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Missing {
    pub raster: String,
    /// In the raster's pixels, unless all of it is missing.
    pub window: Option<Window>,
    pub cause: String,
}

impl Missing {
    pub(super) fn new(
        raster: String,
        window: Option<Window>,
        Failure { message, hint, .. }: Failure,
    ) -> Self {
        Self { raster, window, cause: Vec::from_iter([message].into_iter().chain(hint)).join("; ") }
    }
}

impl Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.cause)?;
        self.window.map_or(Ok(()), |Window { x, y, width, height }| {
            write!(formatter, " (the {width} × {height} pixels from column {x}, row {y})")
        })
    }
}

pub(super) fn refuse(missing: &[Missing]) -> Result<()> {
    const NAMED: usize = 10;
    let mut lines: Vec<_> = missing.iter().take(NAMED).map(Missing::to_string).collect();
    lines.extend((missing.len() > NAMED).then(|| format!("and {} more", missing.len() - NAMED)));
    let hint = "mend it and run the job again, which resumes; or pass --skip-unreadable to map the rest";
    if lines.is_empty() { Ok(()) } else { Err(Error::failed(lines.join("\n")).with_hint(hint)) }
}
