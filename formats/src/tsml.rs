//! The results files of tsml-eval: `METHOD/Predictions/DATASET/testResampleN.csv`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use ndarray::ArrayRef2;

use crate::error::Locate;
use crate::{Problem, Result, files};

const FORMAT: &str = "tsml-eval results file";
const SPLIT_TAG: &str = "Arbora split ";

/// One method's predictions for one test set. Classes are numbered from 0.
#[derive(Debug, PartialEq)]
pub struct Resample {
    pub dataset: String,
    pub method: String,
    pub number: usize,
    /// Tells which rows trained and which were tested. Only our own files have it.
    pub split: Option<String>,
    pub truth: Vec<u32>,
    pub predicted: Vec<u32>,
}

/// A name that can stand in a path, and in a cell that is never quoted.
pub fn plain_name(name: &str) -> String {
    let plain = |(at, letter): (usize, char)| {
        if letter.is_alphanumeric() || (at > 0 && "-+.".contains(letter)) { letter } else { '_' }
    };
    name.char_indices().map(plain).collect()
}

/// Relative to the folder of all results.
pub fn results_path(method: &str, dataset: &str, number: usize) -> PathBuf {
    [&plain_name(method), "Predictions", &plain_name(dataset), &format!("testResample{number}.csv")]
        .iter()
        .collect()
}

impl Resample {
    /// Every results file at or under `root`, one at a time.
    pub fn read_all(root: &Path) -> Result<impl Iterator<Item = Result<Self>> + use<>> {
        let mut paths = files::list_files(root)?;
        paths.retain(|path| {
            path == root || (files::extension(path) == "csv" && files::stem(path).contains("testResample"))
        });
        if paths.is_empty() {
            return Err(Problem::NoResults.in_file(root));
        }
        Ok(paths.into_iter().map(|path| Self::parse(&files::read_text(&path)?).in_file(&path)))
    }

    fn parse(text: &str) -> Result<Self> {
        let first: Vec<_> = text.lines().next().unwrap_or_default().split(',').map(str::trim).collect();
        let [dataset, method, _, number, rest @ ..] = &first[..] else {
            return Err(
                Problem::malformed(FORMAT, "expected a data set, a method, TEST and a number").at_line(1)
            );
        };
        let classes = |(number, line): (usize, &str)| {
            let mut classes = line.split(',').map(|cell| cell.trim().parse::<u32>().ok());
            (classes.next().flatten().zip(classes.next().flatten()))
                .ok_or_else(|| Problem::malformed(FORMAT, "expected two class numbers").at_line(number))
        };
        let rows = files::filled_lines(text).filter(|&(number, _)| number > 3).map(classes);
        let (truth, predicted): (Vec<_>, _) = rows.collect::<Result<_>>()?;
        if truth.is_empty() {
            return Err(Problem::Empty.into());
        }
        let number = match *number {
            "None" => 0,
            number => number.parse().map_err(|cause| Problem::malformed(FORMAT, cause).at_line(1))?,
        };
        let split = rest.iter().find_map(|cell| cell.strip_prefix(SPLIT_TAG)).map(str::to_owned);
        Ok(Self {
            dataset: (*dataset).to_owned(),
            method: (*method).to_owned(),
            number,
            split,
            truth,
            predicted,
        })
    }

    /// The format wants probabilities. Where `scores` are something else, the predicted class gets it all.
    pub fn encode(&self, seed: u64, scores: &ArrayRef2<f32>) -> String {
        let (dataset, method, number) = (plain_name(&self.dataset), plain_name(&self.method), self.number);
        let hits =
            self.truth.iter().zip(&self.predicted).filter(|(truth, predicted)| truth == predicted).count();
        let (accuracy, classes) = (hits as f64 / self.truth.len() as f64, scores.ncols());
        let split = self.split.as_ref().map_or(String::new(), |split| format!("{SPLIT_TAG}{split}"));
        let mut text = format!(
            "{dataset},{method},TEST,{number},MILLISECONDS,PREDICTIONS,{split}\n\
             {{'seed': {seed}}}\n\
             {accuracy},-1,-1,-1,-1,{classes},,-1,-1\n"
        );
        let are_probabilities = scores.iter().all(|&score| score >= 0.0)
            && scores.rows().into_iter().all(|row| (row.sum() - 1.0).abs() < 1e-4);
        for ((truth, &predicted), scores) in self.truth.iter().zip(&self.predicted).zip(scores.rows()) {
            // Readers check the sum in double precision.
            let total: f64 = scores.iter().copied().map(f64::from).sum();
            let probability = |(class, &score)| {
                if are_probabilities { f64::from(score) / total } else { f64::from(class == predicted) }
            };
            let probabilities: Vec<_> =
                (0..).zip(scores).map(probability).map(|value| value.to_string()).collect();
            writeln!(text, "{truth},{predicted},,{}", probabilities.join(",")).ok();
        }
        text
    }
}
