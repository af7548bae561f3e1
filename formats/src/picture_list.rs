//! Split files, which list a picture on each line.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::{Locate, excerpt};
use crate::files::{self, extension, filled_lines};
use crate::marked_images::IMAGE_FOLDERS;
use crate::picture_set::{self, has_picture_extension};
use crate::{Dataset, Problem, ReadOptions, Result};

/// Whether its first line is just the name of a picture, as no table's is.
pub(crate) fn is_list(path: &Path) -> Result<bool> {
    if !matches!(extension(path).as_str(), "txt" | "csv") || !path.is_file() {
        return Ok(false);
    }
    let start = files::read_start(path)?;
    let start = String::from_utf8_lossy(&start);
    let first = start.split(['\r', '\n']).map(str::trim).find(|line| !line.is_empty());
    Ok(first.is_some_and(|line| !line.contains([',', ';', '\t']) && has_picture_extension(Path::new(line))))
}

pub(crate) fn read(list: &Path, options: &ReadOptions) -> Result<Dataset> {
    let pictures = listed(list)?;
    let root = pictures[0]
        .ancestors()
        .skip(1)
        .find(|folder| pictures.iter().all(|picture| picture.starts_with(folder)));
    let root = root.unwrap_or(Path::new("")).to_owned();
    Ok(Dataset { name: files::stem(list).into_owned(), ..picture_set::read(&root, pictures, options)? })
}

/// Orders a folder's pictures by the lists among its `others`, if `test.txt` names some and `train.txt`
/// and `val.txt` the rest. Returns how many are for training.
pub(crate) fn given_split(
    folder: &Path,
    others: &[PathBuf],
    pictures: &mut [PathBuf],
    options: &ReadOptions,
) -> Result<Option<usize>> {
    let part = |stems: &[&str]| -> Result<HashSet<PathBuf>> {
        let is_named = |path: &&PathBuf| {
            path.parent() == Some(folder) && stems.contains(&&*files::stem(path).to_lowercase())
        };
        let mut part = HashSet::new();
        for list in others.iter().filter(is_named) {
            part.extend(if is_list(list)? { listed(list)? } else { Vec::new() });
        }
        Ok(part)
    };
    // Prediction needs no split, so it does not mind a list that names missing pictures.
    let (train, test) = match (part(&["train", "val", "validation"]), part(&["test"])) {
        (Ok(train), Ok(test)) => (train, test),
        (Err(error), _) | (_, Err(error)) if options.needs_labels() => return Err(error),
        _ => return Ok(None),
    };
    if train.is_empty()
        || test.is_empty()
        || !pictures.iter().all(|path| train.contains(path) != test.contains(path))
    {
        return Ok(None);
    }
    pictures.sort_by_key(|path| test.contains(path));
    Ok(Some(pictures.partition_point(|path| !test.contains(path))))
}

/// A line is a path from the list's folder. Failing that, its file name is sought in that folder and those
/// in it, and then in the folder above and those in that, since lists are often kept beside their data.
fn listed(list: &Path) -> Result<Vec<PathBuf>> {
    let (text, folder) = (files::read_text(list)?, files::folder_of(list));
    let (mut indices, mut seen) = ([(folder.to_owned(), None), (folder.join(".."), None)], HashSet::new());
    let mut find = |line: &str| -> Result<PathBuf> {
        if folder.join(line).is_file() {
            return Ok(folder.join(line));
        }
        let name = line.rsplit(['/', '\\']).next().unwrap_or(line);
        for (root, index) in &mut indices {
            match index.get_or_insert_with(|| by_name(root)).get(name).map(Vec::as_slice) {
                Some([only]) => return Ok(only.clone()),
                // The authors' data sets keep masks under their pictures' names.
                Some(all @ [first, second, ..]) => {
                    let is_original = |path: &&PathBuf| {
                        IMAGE_FOLDERS.iter().any(|name| files::folder_of(path).ends_with(name))
                    };
                    return match all.iter().filter(is_original).collect::<Vec<_>>()[..] {
                        [only] => Ok(only.clone()),
                        _ => Err(Problem::AmbiguousListed(first.clone(), second.clone()).into()),
                    };
                }
                _ => {}
            }
        }
        Err(Problem::NotFoundListed(excerpt(line)).into())
    };
    let mut pictures = Vec::new();
    for (number, line) in filled_lines(&text) {
        let picture = find(line).at_line(number).in_file(list)?;
        pictures.extend(seen.insert(picture.clone()).then_some(picture));
    }
    if pictures.is_empty() { Err(Problem::Empty.in_file(list)) } else { Ok(pictures) }
}

/// Folders that cannot be read are passed over: they are only near the list, not named by it.
fn by_name(root: &Path) -> HashMap<String, Vec<PathBuf>> {
    let mut index = HashMap::<_, Vec<_>>::new();
    for entry in
        walkdir::WalkDir::new(root).max_depth(2).follow_links(true).sort_by_file_name().into_iter().flatten()
    {
        index.entry(files::name(entry.path()).into_owned()).or_default().push(entry.into_path());
    }
    index
}
