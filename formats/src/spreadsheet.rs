//! CSV output that is safe to open in a spreadsheet.

use crate::{Problem, Result};

/// Text that a spreadsheet would run as a formula gets a leading `'`. Numbers are left alone.
pub fn encode_csv(header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    encode(b',', header, rows)
}

pub fn encode_tsv(header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    encode(b'\t', header, rows)
}

fn encode(delimiter: u8, header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    for row in std::iter::once(header.to_vec()).chain(rows) {
        writer
            .write_record(row.into_iter().map(kept_as_text))
            .map_err(|cause| Problem::unencodable("CSV", cause))?;
    }
    Ok(writer.into_inner().map_err(|cause| Problem::unencodable("CSV", cause))?)
}

/// Undoes [`kept_as_text`], so that names survive a trip through our own tables.
pub(crate) fn without_guard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| kept_as_text((*text).to_owned()) == cell).unwrap_or(cell)
}

/// One cell, as [`encode_csv`] writes it.
pub fn kept_as_text(cell: String) -> String {
    let starts_formula =
        cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if starts_formula && !cell.parse().is_ok_and(f64::is_finite) { format!("'{cell}") } else { cell }
}
