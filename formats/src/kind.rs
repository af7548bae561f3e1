//! Tells models, markers and data apart by their content.

use std::path::Path;

use crate::files::{extension, list_folder, read_start};
use crate::markers::starts_as_markers;
use crate::{Result, model};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Model,
    Markers,
    Data,
}

/// Which reader a path is for. That reader still checks the rest of it.
pub fn file_kind(path: &Path) -> Result<FileKind> {
    if path.is_dir() {
        for file in list_folder(path)? {
            if extension(&file) == "txt" && starts_as_markers(&read_start(&file)?) {
                return Ok(FileKind::Markers);
            }
        }
        return Ok(FileKind::Data);
    }
    Ok(match read_start(path)? {
        start if model::starts_as_safetensors(&start) => FileKind::Model,
        start if starts_as_markers(&start) => FileKind::Markers,
        _ => FileKind::Data,
    })
}
