//! Classes that stand in for those of a data set, so that a wrong one is mended without moving a file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use arbora_formats::{Dataset, Labels, read_text, write_whole};
use arbora_tasks::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::output::note;

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Relabelling {
    format: u32,
    /// By the row's id.
    pub classes: BTreeMap<String, String>,
}

impl Default for Relabelling {
    fn default() -> Self {
        Self { format: FORMAT, classes: BTreeMap::new() }
    }
}

impl Relabelling {
    pub fn read(path: &Path) -> Result<Self> {
        match serde_json::from_str(&read_text(path)?) {
            Ok(read @ Self { format: FORMAT, .. }) => Ok(read),
            Ok(Self { format, .. }) => Err(Error::input(format!("its format is {format}, not {FORMAT}"))),
            Err(error) => {
                Err(Error::input(error).with_hint(r#"expected {"format": 1, "classes": {"ID": "CLASS"}}"#))
            }
        }
        .map_err(|error| error.at(path.display()))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        Ok(write_whole(path, &serde_json::to_vec_pretty(self).map_err(Error::failed)?)?)
    }

    pub fn apply(&self, mut dataset: Dataset) -> Dataset {
        let ids: HashSet<_> = dataset.ids.iter().collect();
        let unknown: Vec<_> = self.classes.keys().filter(|id| !ids.contains(id)).collect();
        if let Some(first) = unknown.first() {
            note(format!("{} lacks {} of the relabelled rows, such as {first}", dataset.name, unknown.len()));
        }
        dataset.labels = dataset.labels.map(|labels| {
            let rows = dataset.ids.iter().zip(labels.names());
            let names = rows.map(|(id, own)| self.classes.get(id).map_or(own, String::as_str));
            Labels::from_names(&Vec::from_iter(names))
        });
        dataset
    }
}
