//! Out-of-fold predictions, as one CSV file for each result and in tsml-eval's format.

use std::fs;
use std::path::Path;

use arbora_formats::encode_csv;
use arbora_formats::tsml::{Resample, plain_name, results_path};
use arbora_learn::Seed;
use arbora_learn::metrics::best_classes;
use arbora_plans::cv::FoldScore;
use arbora_proto::Blobs;
use arbora_tasks::fold::Scored;
use arbora_tasks::{Error, Result, in_order};

use super::findings::{Entry, Study, by_set, entries};
use crate::delivery::save;

pub async fn write(folder: &Path, studies: &[Study<'_>], seed: Seed, blobs: &Blobs) -> Result<()> {
    for studies in by_set(studies) {
        let rows = studies[0].set.rows.download(blobs).await?;
        for entry in entries(studies) {
            let scored = entry.scores.folds.iter().filter_map(|fold| fold.scored);
            let scored = in_order(scored.map(|scored| scored.download(blobs))).await?;
            if scored.iter().flat_map(|fold| &fold.rows).any(|&row| row >= rows.len()) {
                return Err(Error::failed("the predictions are not for this data set"));
            }
            write_entry(folder, entry, &rows, &scored, seed)?;
        }
    }
    Ok(())
}

pub fn split_name(fold: &FoldScore) -> String {
    format!("{:016x}", fold.sides.fingerprint)
}

fn write_entry(
    folder: &Path,
    entry: Entry,
    rows: &[(String, u32)],
    scored: &[Scored],
    seed: Seed,
) -> Result<()> {
    let (set, method, folds) = (entry.study.set, entry.method(), entry.scores.folds.iter().zip(scored));
    for (number, (fold, scored)) in folds.clone().enumerate() {
        let resample = Resample {
            dataset: set.name.clone(),
            method: method.clone(),
            number,
            split: Some(split_name(fold)),
            truth: scored.rows.iter().map(|&row| rows[row].1).collect(),
            predicted: best_classes(&scored.scores),
        };
        save(
            &folder.join(results_path(&method, &set.name, number)),
            resample.encode(seed.0, &scored.scores).as_bytes(),
        )?;
    }

    // What is left of an earlier run with more folds would be read as part of this one.
    let later = (scored.len()..).map(|number| folder.join(results_path(&method, &set.name, number)));
    for stale in later.take_while(|path| path.is_file()) {
        fs::remove_file(&stale).map_err(|error| Error::input(error).at(stale.display()))?;
    }

    let mut header = ["id", "repeat", "fold", "truth", "label"].map(str::to_owned).to_vec();
    header.extend(set.classes.iter().map(|class| format!("score_{class}")));
    let class = |class: u32| set.classes.get(class as usize).cloned().unwrap_or_default();
    let mut lines = Vec::new();
    for (fold, Scored { rows: tested, scores }) in folds {
        let each = tested.iter().zip(best_classes(scores)).zip(scores.rows());
        lines.extend(each.map(|((&row, best), scores)| (fold, row, best, scores)));
    }
    lines.sort_by_key(|&(fold, row, ..)| (fold.repeat, row));
    let cells = lines.into_iter().map(|(fold, row, best, scores)| {
        let (id, truth) = rows[row].clone();
        let facts = [id, fold.repeat.to_string(), fold.fold.to_string(), class(truth), class(best)];
        facts.into_iter().chain(scores.iter().map(f32::to_string)).collect()
    });
    save(&folder.join(plain_name(&method)).join(plain_name(&set.name) + ".csv"), &encode_csv(&header, cells)?)
}
