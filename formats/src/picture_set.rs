//! Data sets of pictures, whose classes and split come from their paths.

use std::path::{Path, PathBuf};

use crate::files::{self, extension};
use crate::labels::class_name;
use crate::{Dataset, Labels, Problem, ReadOptions, Result, Rows};

/// Includes formats that cannot be decoded, so that such a picture is an error and not a missing row.
const PICTURE_EXTENSIONS: [&str; 20] = [
    "png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "bmp", "webp", "pbm", "pgm", "ppm", "pnm", "gif",
    "heic", "heif", "avif", "jp2", "jxl", "dng",
];
/// Text can start with the signature of a BMP or PNM file ("BMI", "P1").
const TEXT_EXTENSIONS: [&str; 5] = ["txt", "csv", "tsv", "md", "dat"];

pub(crate) fn has_picture_extension(path: &Path) -> bool {
    PICTURE_EXTENSIONS.contains(&extension(path).as_str())
}

pub(crate) fn is_picture(path: &Path) -> Result<bool> {
    if has_picture_extension(path) {
        return Ok(true);
    }
    // Looking into a pipe would use up its start.
    let may_look = !TEXT_EXTENSIONS.contains(&extension(path).as_str()) && path.is_file();
    Ok(may_look && image::guess_format(&files::read_start(path)?).is_ok())
}

/// The pictures, and the other files.
pub(crate) fn sort_out(paths: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut pictures, mut others) = (Vec::new(), Vec::new());
    for path in paths {
        if is_picture(&path)? { pictures.push(path) } else { others.push(path) }
    }
    Ok((pictures, others))
}

pub(crate) fn single(path: &Path) -> Dataset {
    Dataset {
        name: files::stem(path).into_owned(),
        ids: vec![files::name(path).into_owned()],
        labels: None,
        groups: None,
        given_train_rows: None,
        rows: Rows::Images(vec![path.to_owned()]),
    }
}

pub(crate) fn read(root: &Path, pictures: Vec<PathBuf>, options: &ReadOptions) -> Result<Dataset> {
    let depth = wrapping_folders(root, &pictures);
    let (mut train, mut test, mut outside) = (Vec::new(), Vec::new(), Vec::new());
    for picture in &pictures {
        let part = match steps(root, picture)[depth].to_lowercase().as_str() {
            "train" => &mut train,
            "test" => &mut test,
            _ => &mut outside,
        };
        part.push(picture.clone());
    }
    if train.is_empty() || test.is_empty() {
        return read_part(root, depth, pictures, options);
    }
    if let Some(stray) = outside.first() {
        return Err(Problem::PictureOutsideSplit.in_file(stray));
    }
    read_part(root, depth + 1, train, options)?.with_test(read_part(root, depth + 1, test, options)?)
}

/// How many lone folders lie between `root` and the folders that differ, as unzipping leaves them.
fn wrapping_folders(root: &Path, pictures: &[PathBuf]) -> usize {
    let paths: Vec<_> = pictures.iter().map(|picture| steps(root, picture)).collect();
    let wraps =
        |depth: usize| paths.iter().all(|steps| steps.len() > depth + 2 && steps[depth] == paths[0][depth]);
    (0..paths.first().map_or(0, Vec::len)).take_while(|&depth| wraps(depth)).count()
}

/// Reads pictures whose class folders, if they have any, are `depth` folders below `root`.
fn read_part(root: &Path, depth: usize, pictures: Vec<PathBuf>, options: &ReadOptions) -> Result<Dataset> {
    let paths: Vec<_> = pictures.iter().map(|picture| steps(root, picture)).collect();
    let has_folders = paths.iter().any(|steps| steps.len() > depth + 1);
    let classes: Vec<_> = paths
        .iter()
        .map(|steps| match &steps[depth..] {
            [folder, _, ..] => Some(class_name(folder)),
            [file] if !has_folders => class_number(file),
            _ => None,
        })
        .collect();

    let names: Vec<_> = classes.iter().flatten().collect();
    // A few names like `2024_beach.jpg` do not make a folder labelled.
    let meant_as_labelled = has_folders || names.len() * 2 > pictures.len();
    let labels = match classes.iter().position(Option::is_none) {
        _ if options.ignores_labels() => None,
        None => Some(Labels::from_names(&names)),
        Some(odd) if meant_as_labelled && options.needs_labels() => {
            return Err(Problem::PictureWithoutClass.in_file(&pictures[odd]));
        }
        Some(_) => None,
    };
    Ok(Dataset {
        name: root.display().to_string(),
        ids: paths.iter().map(|steps| steps.join("/")).collect(),
        labels,
        groups: None,
        given_train_rows: None,
        rows: Rows::Images(pictures),
    })
}

/// The folders from `root` down to a file, then the file's name.
fn steps(root: &Path, file: &Path) -> Vec<String> {
    file.strip_prefix(root).unwrap_or(file).iter().map(|step| step.to_string_lossy().into_owned()).collect()
}

/// `000002_000123.png` is of class 2.
fn class_number(file: &str) -> Option<String> {
    file.split_once('_')?.0.parse::<u32>().ok().map(|number| number.to_string())
}
