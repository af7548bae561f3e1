//! The table of accuracies, a data set to a row and a method to a column, for a spreadsheet or a paper.

use std::path::Path;

use arbora_formats::encode_csv;
use arbora_learn::metrics::Spread;
use arbora_tasks::{Error, Result};

use super::standings::{Rank, Standings};

#[derive(Clone, Copy)]
pub enum Kind {
    Csv,
    Latex,
}

/// A cell that has a value.
#[derive(Clone, Copy)]
pub struct Score {
    pub value: Spread,
    pub is_best: bool,
}

impl Kind {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            Some(extension) if extension == "tex" => Ok(Self::Latex),
            _ => Err(Error::input("a table's name must end in .csv or .tex").at(path.display())),
        }
    }

    pub fn encode(self, standings: &Standings) -> Result<Vec<u8>> {
        let (header, rows) = (header(standings), rows(standings));
        match self {
            Self::Csv => {
                let mean = |score: Option<Score>| {
                    score.map_or(String::new(), |score| format!("{:.6}", score.value.mean))
                };
                let cells =
                    |(name, scores): Row| [name].into_iter().chain(scores.into_iter().map(mean)).collect();
                Ok(encode_csv(&header, rows.into_iter().map(cells))?)
            }
            Self::Latex => Ok(latex(&header, &rows, standings.rows.len()).into_bytes()),
        }
    }
}

pub type Row = (String, Vec<Option<Score>>);

pub fn header(standings: &Standings) -> Vec<String> {
    ["dataset".to_owned()].into_iter().chain(standings.methods.iter().cloned()).collect()
}

/// The data sets and then, if there are several, the means over them.
pub fn rows(standings: &Standings) -> Vec<Row> {
    let row = |name: &str, values: Vec<Option<Spread>>, better: fn(f64, f64) -> f64| {
        let best =
            values.iter().flatten().map(|value| value.mean).reduce(better).filter(|_| values.len() > 1);
        let score = |value: Spread| Score {
            value,
            is_best: best.is_some_and(|best| (best - value.mean).abs() < 1e-9),
        };
        (name.to_owned(), values.iter().map(|value| value.map(score)).collect())
    };
    let mut rows = Vec::new();
    for (name, scores) in &standings.rows {
        rows.push(row(
            name,
            standings.methods.iter().map(|method| scores.get(method).copied()).collect(),
            f64::max,
        ));
    }
    let ranks = standings.ranks();
    if rows.len() > 1 && !ranks.is_empty() {
        let each = |part: fn(&Rank) -> f64| {
            ranks.iter().map(|rank| Some(Spread { mean: part(rank), std: 0.0 })).collect()
        };
        let over = if ranks[0].datasets < rows.len() {
            format!(" over {} of {}", ranks[0].datasets, rows.len())
        } else {
            String::new()
        };
        rows.push(row(&format!("mean accuracy{over}"), each(|rank| rank.accuracy), f64::max));
        rows.push(row(&format!("mean rank{over}"), each(|rank| rank.rank), f64::min));
    }
    rows
}

fn latex(header: &[String], rows: &[Row], datasets: usize) -> String {
    let score = |score: &Option<Score>| {
        let Some(Score { value: Spread { mean, std }, is_best }) = *score else { return "--".to_owned() };
        let mean = if is_best { format!("\\textbf{{{mean:.3}}}") } else { format!("{mean:.3}") };
        if std > 0.0 { format!("{mean} $\\pm$ {std:.3}") } else { mean }
    };
    let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
    let mut text = format!(
        "% Needs \\usepackage{{booktabs}}.\n\\begin{{tabular}}{{l{}}}\n\\toprule\n{}",
        "r".repeat(header.len() - 1),
        line(header.iter().map(|name| latex_text(name)).collect())
    );
    for (at, (name, scores)) in rows.iter().enumerate() {
        if at == 0 || at == datasets {
            text += "\\midrule\n";
        }
        text += &line([latex_text(name)].into_iter().chain(scores.iter().map(score)).collect());
    }
    text + "\\bottomrule\n\\end{tabular}\n"
}

fn latex_text(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '~' => "\\textasciitilde{}".to_owned(),
        '^' => "\\textasciicircum{}".to_owned(),
        '<' | '>' | '|' => format!("${letter}$"),
        // At the start of a row, these would be read as arguments of the line break before it.
        '[' | '*' => format!("{{{letter}}}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escaped).collect()
}
