//! Pairs marker files and label images with the images that they mark.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::Locate;
use crate::files::{self, stem};
use crate::markers::parse;
use crate::{Mark, MarkerFile, Problem, Result, label_image, picture_set, picture_shape};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MarkedImage {
    pub image: PathBuf,
    pub markers: PathBuf,
    pub marks: Vec<Mark>,
}

/// What may follow an image's stem, after a hyphen or an underscore, in the name of its markers.
const SUFFIXES: [&str; 6] = ["seeds", "mask", "marker", "markers", "label", "labels"];

/// The authors' tools keep images in a folder of such a name, beside that of the markers.
pub(crate) const IMAGE_FOLDERS: [&str; 2] = ["orig", "images"];

/// Reads one marker file or label image, or a folder of them. Each finds its image by stem: beside it, or
/// among `dataset_images`, or else in one of the [`IMAGE_FOLDERS`].
pub fn read_markers(path: &Path, dataset_images: &[PathBuf]) -> Result<Vec<MarkedImage>> {
    let (mut pictures, mut texts) = picture_set::sort_out(files::list_files(path)?)?;
    let mut near = pictures.clone();
    if path.is_dir() {
        texts.retain(|file| files::extension(file) == "txt");
    } else {
        near = files::list_folder(files::folder_of(path))?;
        near.retain(|file| {
            image_stem(&stem(path)).is_some_and(|wanted| wanted == stem(file)) || stem(file) == stem(path)
        });
        near = picture_set::sort_out(near)?.0;
    }
    // Where any pictures have a suffix, the others are what they mark.
    if pictures.iter().any(|picture| image_stem(&stem(picture)).is_some()) {
        pictures.retain(|picture| image_stem(&stem(picture)).is_some());
    }
    let (are_texts, marker_files) = if texts.is_empty() { (false, pictures) } else { (true, texts) };
    if marker_files.is_empty() {
        return Err(Problem::NoMarkers.in_file(path));
    }
    let own: HashSet<_> =
        marker_files.iter().map(|file| (files::folder_of(file), files::name(file))).collect();
    near.retain(|file| !own.contains(&(files::folder_of(file), files::name(file))));
    let above = files::folder_of(&marker_files[0]).join("..");
    let apart =
        IMAGE_FOLDERS.iter().flat_map(|name| files::list_folder(&above.join(name)).unwrap_or_default());
    let apart: Vec<_> = apart.filter(|file| picture_set::has_picture_extension(file)).collect();
    let candidates = [by_stem(&near), by_stem(dataset_images), by_stem(&apart)];
    marker_files.iter().map(|file| read_marked_image(file, are_texts, &candidates).in_file(file)).collect()
}

type ByStem<'a> = HashMap<Cow<'a, str>, Vec<&'a PathBuf>>;

fn by_stem(paths: &[PathBuf]) -> ByStem<'_> {
    let mut index = ByStem::new();
    paths.iter().for_each(|path| index.entry(stem(path)).or_default().push(path));
    index
}

fn image_stem(own_stem: &str) -> Option<&str> {
    own_stem
        .rsplit_once(['-', '_'])
        .filter(|(_, suffix)| SUFFIXES.contains(&&*suffix.to_lowercase()))
        .map(|(rest, _)| rest)
}

fn read_marked_image(markers: &Path, is_text: bool, candidates: &[ByStem; 3]) -> Result<MarkedImage> {
    let (header_line, MarkerFile { width, height, marks }) = match is_text {
        true => parse(&files::read_text(markers)?).map(|(line, file)| (Some(line), file))?,
        false => (None, label_image::decode(&files::read_file(markers)?)?),
    };
    let image = find_image(markers, candidates)?;
    let [real_height, real_width, _] = picture_shape(&image.to_string_lossy(), &files::read_file(&image)?)?;
    let real = (real_width, real_height);
    if real != (width as usize, height as usize) {
        let problem = Problem::WrongImageSize { image, stated: (width, height), real };
        return Err(match header_line {
            Some(line) => problem.at_line(line),
            None => problem.into(),
        });
    }
    Ok(MarkedImage { image, markers: markers.to_owned(), marks })
}

/// Of several images with the stem, one whose folder is named like that of the markers wins.
fn find_image(markers: &Path, [near, in_dataset, apart]: &[ByStem; 3]) -> Result<PathBuf, Problem> {
    let (own_stem, folder) = (stem(markers), files::folder_of(markers));
    let named = |index: &ByStem| -> Vec<PathBuf> {
        let stems = [Some(&*own_stem), image_stem(&own_stem)].into_iter().flatten();
        stems.filter_map(|stem| index.get(stem)).flatten().map(|&path| path.clone()).collect()
    };
    let mut found = named(near);
    found.retain(|image| files::folder_of(image) == folder);
    for index in [in_dataset, apart] {
        if found.is_empty() {
            found = named(index);
        }
    }
    let is_alike = |image: &PathBuf| files::folder_of(image).file_name() == folder.file_name();
    if found.iter().any(is_alike) {
        found.retain(is_alike);
    }
    match found.as_slice() {
        [] => Err(Problem::NoImage(image_stem(&own_stem).unwrap_or(&own_stem).to_owned())),
        [image] => Ok(image.clone()),
        [first, second, ..] => Err(Problem::AmbiguousImage(first.clone(), second.clone())),
    }
}
