//! `arbora demo`: synthetic sample files, and the main jobs run on them through the ordinary commands.

mod leaves;
mod mosaic;
mod plantation;

use std::fs;
use std::path::PathBuf;

use arbora_tasks::{Error, Result};
use clap::{Args, Parser};
use serde_json::json;

use crate::Cli;
use crate::delivery::save;
use crate::output::{Output, command_line, say};

const NOTICE_FILE: &str = "SYNTHETIC.txt";
const NOTICE: &str = "These leaves, tiles, markers and the plantation are synthetic: `arbora demo` drew them by program.\n\
                      Scores on them say nothing about real data.\n";

#[derive(Args)]
pub struct Demo {
    /// Where to write the files: a new or empty folder, or that of an earlier demo
    #[arg(default_value = "arbora-demo")]
    dir: PathBuf,
    /// Write the files, and run nothing on them
    #[arg(long)]
    files_only: bool,
}

impl Demo {
    pub async fn run(self) -> Result<Output> {
        let is_in_use = fs::read_dir(&self.dir).is_ok_and(|mut entries| entries.next().is_some());
        if is_in_use && !self.dir.join(NOTICE_FILE).exists() {
            return Err(Error::input("it holds other files")
                .at(self.dir.display())
                .with_hint("name a new folder"));
        }
        save(&self.dir.join(NOTICE_FILE), NOTICE.as_bytes())?;
        leaves::write(&self.dir.join("leaves.csv"))?;
        plantation::write(&self.dir)?;
        mosaic::write(&self.dir)?;
        say(format!("wrote synthetic leaves, tiles, markers and a plantation to {}", self.dir.display()));

        if self.files_only {
            let text = format!("try: arbora studio {}", self.dir.join("tiles/train").display());
            return Ok(Output { text, json: json!({"synthetic": true, "steps": []}) });
        }

        let path = |name: &str| self.dir.join(name).display().to_string();
        let commands: [&[&str]; 5] = [
            &["cv", &path("leaves.csv"), "--folds", "5"],
            &[
                "train",
                &path("tiles/train"),
                "--markers",
                &path("markers"),
                "--out",
                &path("palms.safetensors"),
            ],
            &["predict", &path("palms.safetensors"), &path("tiles/test"), "--out", &path("predictions.csv")],
            // Drawn palms take far less learning than real ones.
            &[
                "train",
                &path("plantation.tif"),
                "--labels",
                &path("clicked.geojson"),
                "--set",
                "least_images_seen=1500",
                "--out",
                &path("detector.safetensors"),
            ],
            &[
                "map",
                &path("detector.safetensors"),
                &path("plantation.tif"),
                "--plots",
                &path("plots.geojson"),
                "--truth",
                &path("palms.geojson"),
                "--out",
                &path("trees.geojson"),
                "--report",
                &path("map.html"),
            ],
        ];
        let (mut transcript, mut steps) = (Vec::new(), Vec::new());
        for arguments in commands {
            let words = ["arbora"].iter().chain(arguments).copied();
            let line = command_line(arguments);
            let output = Cli::try_parse_from(words).map_err(Error::input)?.command.run().await?;
            transcript.push(format!("$ {line}\n{}", output.text));
            steps.push(json!({"command": line, "result": output.json}));
        }
        Ok(Output { text: transcript.join("\n\n"), json: json!({"synthetic": true, "steps": steps}) })
    }
}
