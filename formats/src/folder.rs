//! Finds the data set in a folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::files::{self, extension};
use crate::{Dataset, Problem, ReadOptions, Result, picture_list, picture_set, series};

/// Archives ship one data set in several formats. The earliest of these is read.
const SERIES_EXTENSIONS: [&str; 10] = ["ts", "tsv", "arff", "csv", "npz", "npy", "txt", "dat", "data", ""];

pub(crate) fn read(folder: &Path, options: &ReadOptions) -> Result<Dataset> {
    let (mut pictures, others) = picture_set::sort_out(files::list_files(folder)?)?;
    let name = files::name(&folder.canonicalize()?).into_owned();
    // Beside an archive's files, pictures are plots of them. But `train.txt` beside pictures lists them.
    let is_archive = others.iter().any(|path| path.parent() == Some(folder) && series::is_archive_part(path));
    let dataset = if is_archive || pictures.is_empty() {
        read_series(folder, &name, others, options)?
    } else {
        let listed_train_rows = picture_list::given_split(folder, &others, &mut pictures, options)?;
        let dataset = picture_set::read(folder, pictures, options)?;
        Dataset { given_train_rows: dataset.given_train_rows.or(listed_train_rows), ..dataset }
    };
    Ok(Dataset { name, ..dataset })
}

fn read_series(folder: &Path, name: &str, mut files: Vec<PathBuf>, options: &ReadOptions) -> Result<Dataset> {
    files.retain(|path| preference(path).is_some() && !series::is_label_array(path));
    let part = |word| files.iter().filter_map(move |path| Some((key_without(word, folder, path)?, path)));
    let tests: HashMap<_, _> = part("test").collect();
    let mut splits: Vec<_> =
        part("train").filter_map(|(key, train)| tests.get(&key).map(|&test| (key.0, train, test))).collect();
    // The multivariate archive adds a pair of files for each channel to the pair named after the folder.
    let own_name = name.to_lowercase();
    if splits.iter().any(|(set, ..)| *set == own_name) {
        splits.retain(|(set, ..)| *set == own_name);
    }
    splits.sort_by_key(|(_, train, _)| preference(train));

    let several = |a, b| Problem::SeveralDatasets(files::name(a).into(), files::name(b).into()).into();
    match (splits.as_slice(), files.as_slice()) {
        ([(set, train, test), others @ ..], _) => match others.iter().find(|(other, ..)| other != set) {
            Some((_, other, _)) => Err(several(train, other)),
            None => series::read(train, options)?.with_test(series::read(test, options)?),
        },
        ([], [only]) => series::read(only, options),
        ([], [first, second, ..]) => Err(several(first, second)),
        ([], []) => Err(Problem::NoDataset.into()),
    }
}

fn preference(path: &Path) -> Option<usize> {
    let extension = extension(path);
    SERIES_EXTENSIONS.iter().position(|&known| known == extension)
}

/// What a file shares with its partner in a split: its path without `word`, and its extension.
fn key_without(word: &str, folder: &Path, path: &Path) -> Option<(String, String)> {
    let relative = path.strip_prefix(folder).ok()?.with_extension("").to_string_lossy().to_lowercase();
    let (found, rest): (Vec<_>, Vec<_>) =
        relative.split(|c: char| !c.is_alphanumeric()).partition(|&token| token == word);
    (!found.is_empty()).then(|| (rest.join("_"), extension(path)))
}
