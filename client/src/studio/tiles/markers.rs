//! The folder of marker files. An edit names pixels, so edits from two tabs add up.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use arbora_formats::{
    Mark, MarkedImage, MarkerFile, encode_markers, extension, list_files, picture_shape, read_file,
    read_marker_file, read_markers,
};
use arbora_tasks::Result;
use serde_json::{Value, json};

use super::collection::Collection;
use crate::studio::{at, save, unsaved};

/// A pixel's column and row, and its label, or none to erase it.
pub type Touch = (u32, u32, Option<i32>);

pub struct Markers {
    pub folder: PathBuf,
    by_row: BTreeMap<usize, Marked>,
}

struct Marked {
    file: PathBuf,
    labels: BTreeSet<i32>,
    /// How often it has changed, for tabs that show it.
    revision: u64,
}

impl Markers {
    /// Marked images that the collection lacks are added to it.
    pub fn open(folder: &Path, collection: &mut Collection) -> Result<Self> {
        let needs_folder =
            "name a folder of marker files in text; `train` also takes single files and label images";
        let made = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        let folder = made.map_err(|error| at(error, folder).with_hint(needs_folder))?;
        collection.roots.push(folder.clone());
        let mut by_row = BTreeMap::new();
        for MarkedImage { image, markers, marks } in Self::load(&folder, collection)? {
            if extension(&markers) != "txt" {
                return Err(at("the studio cannot save label images", &markers).with_hint(needs_folder));
            }
            let row =
                row_of(&image, collection).filter(|row| !by_row.contains_key(row)).unwrap_or_else(|| {
                    collection.ids.push(image.strip_prefix(&folder).unwrap_or(&image).display().to_string());
                    collection.paths.push(image);
                    collection.paths.len() - 1
                });
            by_row.insert(row, Marked { file: markers, labels: labels(&marks), revision: 0 });
        }
        Ok(Self { folder, by_row })
    }

    /// As `train` reads them.
    pub fn load(folder: &Path, collection: &Collection) -> Result<Vec<MarkedImage>> {
        if list_files(folder)?.is_empty() {
            return Ok(Vec::new());
        }
        Ok(read_markers(folder, &collection.paths[..collection.labels.of_row.len()])?)
    }

    pub fn describe(&self) -> Value {
        let describe = |(row, Marked { labels, revision, .. }): (&usize, &Marked)| json!({"row": row, "labels": labels, "revision": revision});
        self.by_row.iter().map(describe).collect()
    }

    pub fn read(&self, row: usize) -> Result<Vec<Touch>> {
        let file = self.by_row.get(&row).map(|marked| read_marker_file(&marked.file)).transpose()?;
        Ok(file.iter().flat_map(|file| &file.marks).map(|mark| (mark.x, mark.y, Some(mark.label))).collect())
    }

    pub fn apply(&mut self, collection: &Collection, row: usize, touches: &[Touch]) -> Result<()> {
        let (image, known) = (collection.path(row)?, self.by_row.get(&row));
        let mut content = match known {
            Some(marked) => read_marker_file(&marked.file)?,
            None => {
                let [height, width, _] = picture_shape(&image.display().to_string(), &read_file(image)?)?;
                MarkerFile { width: width as u32, height: height as u32, marks: Vec::new() }
            }
        };
        if let Some((x, y, _)) = touches.iter().find(|&&(x, y, _)| x >= content.width || y >= content.height)
        {
            return Err(at(format!("it has no pixel at {x}, {y}"), image));
        }
        let touched: BTreeMap<_, _> = touches.iter().map(|&(x, y, label)| ((y, x), label)).collect();
        let stroke = content.marks.iter().map(|mark| mark.stroke.saturating_add(1)).max().unwrap_or(1);
        content.marks.retain(|mark| !touched.contains_key(&(mark.y, mark.x)));
        content.marks.extend(
            touched.iter().filter_map(|(&(y, x), &label)| Some(Mark { x, y, stroke, label: label? })),
        );

        let (file, revision) = match known {
            Some(marked) => (marked.file.clone(), marked.revision + 1),
            None => (self.new_file(collection, row)?, 1),
        };
        save(&file, encode_markers(&content).as_bytes())?;
        self.by_row.insert(row, Marked { file, labels: labels(&content.marks), revision });
        Ok(())
    }

    /// A marker file finds its image by stem. Where that could mislead, it gets a folder with a copy of the image.
    fn new_file(&self, collection: &Collection, row: usize) -> Result<PathBuf> {
        let image = collection.path(row)?;
        let (own, name) = (stem(image), image.file_name().unwrap_or_default());
        let is_rival = |other: &PathBuf| {
            let other = stem(other);
            other == own || own.rsplit_once(['-', '_']).is_some_and(|(start, _)| start == other)
        };
        let (plain, kept) = (Path::new(name).with_extension("txt"), list_files(&self.folder)?);
        if collection.paths.iter().chain(&kept).filter(|path| is_rival(path)).count() == 1 {
            return Ok(self.folder.join(plain));
        }
        let beside = image.with_extension("txt");
        if image.starts_with(&self.folder) && !beside.exists() {
            return Ok(beside);
        }
        let is_visible = |rest: &Path| !rest.iter().any(|part| part.to_string_lossy().starts_with('.'));
        if self.folder.strip_prefix(&collection.roots[0]).is_ok_and(is_visible) {
            return Err(at("a copy of the image here would join the data set", &self.folder)
                .with_hint("keep --out and --markers outside the images' folder"));
        }
        let content = read_file(image)?;
        // A save that failed may have left the folder, or the copy too.
        let is_copy =
            |file: &PathBuf| file.ends_with(name) && fs::read(file).is_ok_and(|copy| copy == content);
        let is_free = |folder: &PathBuf| {
            !folder.exists()
                || (folder.is_dir() && list_files(folder).is_ok_and(|files| files.iter().all(is_copy)))
        };
        let folder =
            (1..).map(|number| self.folder.join(format!("{own}.{number}"))).find(is_free).unwrap_or_default();
        fs::create_dir_all(&folder).map_err(|error| unsaved(error).at(folder.display()))?;
        save(&folder.join(name), &content)?;
        Ok(folder.join(plain))
    }
}

/// The row that is this file, or of which it is a copy.
fn row_of(image: &Path, collection: &Collection) -> Option<usize> {
    let namesakes =
        collection.paths.iter().zip(0..).filter(|(path, _)| path.file_name() == image.file_name());
    let content = fs::read(image).ok()?;
    let copies = namesakes.filter(|(path, _)| fs::read(path).is_ok_and(|own| own == content));
    copies.min_by_key(|&(path, row)| (path != image, row)).map(|(_, row)| row)
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn labels(marks: &[Mark]) -> BTreeSet<i32> {
    marks.iter().map(|mark| mark.label).collect()
}
