//! The `.ts` format of aeon and sktime: `@` tags, then a row a line as `channel:channel:label`.

use std::collections::HashSet;

use super::{SeriesRows, class_of, dataset, parse_channel, statements};
use crate::error::{Locate, excerpt, expect_count};
use crate::labels::class_name;
use crate::{Dataset, Labels, Problem, ReadOptions, Result};

#[derive(Default)]
struct Tags {
    has_timestamps: bool,
    has_labels: bool,
    equal_length: bool,
    /// In lower case, because some writers fold the case of the header and not of the rows.
    classes: HashSet<String>,
}

pub(super) fn parse(text: &str, options: &ReadOptions) -> Result<Dataset> {
    let mut lines = statements(text);
    let tags = parse_tags(&mut lines)?;
    let (mut rows, mut classes) = (SeriesRows::default(), Vec::new());
    for (number, mut line) in lines {
        if tags.has_labels {
            let label;
            (line, label) = line.rsplit_once(':').ok_or(Problem::MissingLabel).at_line(number)?;
            if !options.ignores_labels() {
                classes.push(tags.class(label).at_line(number)?);
            }
        }
        let channels = tags.channels(line).at_line(number)?;
        if tags.equal_length && rows.longest > 0 {
            let check = |channel: &Vec<f32>| expect_count(channel.len(), rows.longest, "values");
            channels.iter().try_for_each(check).at_line(number)?;
        }
        rows.push(channels).at_line(number)?;
    }
    Ok(dataset(rows.padded()?, (!classes.is_empty()).then(|| Labels::from_names(&classes))))
}

fn parse_tags<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> Result<Tags> {
    let mut tags = Tags::default();
    for (number, line) in lines {
        let line = line.to_lowercase();
        match line.split_whitespace().collect::<Vec<_>>().as_slice() {
            ["@data"] => return Ok(tags),
            ["@targetlabel", "true", ..] => return Err(Problem::Regression.at_line(number)),
            ["@timestamps", "true"] => tags.has_timestamps = true,
            ["@equallength", "true"] => tags.equal_length = true,
            ["@classlabel", "true", classes @ ..] => {
                tags.has_labels = true;
                tags.classes = classes.iter().map(|class| class_name(class)).collect();
            }
            _ if line.starts_with('@') => {}
            _ => return Err(Problem::malformed(".ts file", "expected @data before the rows").at_line(number)),
        }
    }
    Err(Problem::Empty.into())
}

impl Tags {
    fn class(&self, label: &str) -> Result<String, Problem> {
        let class = class_of(label)?;
        let declared = self.classes.is_empty() || self.classes.contains(&class.to_lowercase());
        if declared { Ok(class) } else { Err(Problem::UndeclaredLabel(excerpt(label))) }
    }

    fn channels(&self, line: &str) -> Result<Vec<Vec<f32>>, Problem> {
        if !self.has_timestamps {
            return line.split(':').map(|channel| parse_channel(channel.split(','))).collect();
        }
        // Points are `(time,value)`, and times hold colons of their own. Only their order is kept.
        let values = |channel| parse_channel(str::split(channel, "),").map(value_of_point));
        line.split("):").map(values).collect()
    }
}

fn value_of_point(point: &str) -> &str {
    point.rsplit_once(',').map_or(point, |(_, value)| value.trim_end_matches(')'))
}
