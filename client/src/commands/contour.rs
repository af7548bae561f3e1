use std::path::PathBuf;

use arbora_formats::{Rows, encode_csv, encode_tsv, extension, write_whole};
use arbora_learn::contour::{Outline, Tracing};
use arbora_page::{Page, figure, gallery};
use arbora_plans::outlines::TraceOutlines;
use arbora_tasks::outlines::Traced;
use arbora_tasks::{Blob, Error, Result, in_order};
use clap::Args;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::delivery::{Delivery, Destination};
use crate::inputs::{Reading, check_outputs};
use crate::outlines::{TracingOptions, sketch};
use crate::output::{Output, note};
use crate::session::{ExecutionArgs, Session};

/// A contact sheet shows up to this many traced images, and as many others.
const MOST_SHOWN: usize = 2000;

#[derive(Args)]
pub struct Contour {
    /// An image, or a folder of images or of class folders
    images: PathBuf,
    /// Write each image's id, class and distances here
    #[arg(long, value_name = "FILE.tsv|csv", required_unless_present = "sheet")]
    out: Option<PathBuf>,
    /// Write a contact sheet of what was traced
    #[arg(long, value_name = "FILE.html", visible_alias = "report")]
    sheet: Option<PathBuf>,
    #[command(flatten)]
    tracing: TracingOptions,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    place: ExecutionArgs,
}

impl Contour {
    pub async fn run(self) -> Result<Output> {
        let tracing = self.tracing.tracing()?;
        let dataset = self.reading.read_for(&self.images, arbora_learn::Input::outlines(tracing))?;
        let Rows::Images(paths) = &dataset.rows else {
            return Err(Error::input("it holds series, not images").at(self.images.display()));
        };
        check_outputs([("--out", &self.out), ("--sheet", &self.sheet)], paths)?;

        let session = Session::open(&self.place).await?;
        let images = session.upload_outlines(&dataset.name, paths, tracing).await?;
        let labels = dataset.labels.map(|labels| labels.names().map(str::to_owned).collect());
        let plan = TraceOutlines { images, makes_thumbnails: self.sheet.is_some() };
        let title = format!("contour {}", dataset.name);
        let rows = Blob::upload(&session.blobs, &(dataset.ids, labels)).await?;
        let delivery =
            ContourDelivery { name: dataset.name, rows, tracing, out: self.out, sheet: self.sheet };
        session.run(&title, plan, delivery).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct ContourDelivery {
    name: String,
    /// The images' ids, and their classes if they have any.
    rows: Blob<(Vec<String>, Option<Vec<String>>)>,
    tracing: Tracing,
    out: Option<PathBuf>,
    sheet: Option<PathBuf>,
}

impl Delivery for ContourDelivery {
    type Report = Vec<Blob<Vec<Traced>>>;

    async fn deliver(self, packs: Self::Report, to: &Destination) -> Result<Output> {
        let packs = in_order(packs.into_iter().map(|pack| pack.download(&to.blobs))).await?;
        let (ids, labels) = self.rows.download(&to.blobs).await?;
        let images: Vec<_> = ids.into_iter().zip(packs.into_iter().flatten()).collect();

        let mut unusable = Vec::new();
        for (id, Traced { name, outline, .. }) in &images {
            if let Err(cause) = outline {
                note(format!("{name} is left out: {cause}"));
                unusable.push(json!({"id": id, "cause": cause}));
            }
        }
        let traced = images.len() - unusable.len();
        let mut lines = vec![format!("traced {traced} of {} images", images.len())];
        if let Some(sheet) = self.sheet.as_ref().map(|sheet| to.path(sheet)) {
            write_whole(&sheet, self.contact_sheet(&images, &lines[0]).as_bytes())?;
            lines.push(format!("saved the contact sheet in {}", sheet.display()));
        }
        if traced == 0 {
            return Err(Error::input("no image has a usable outline")
                .at(&self.name)
                .with_hint("each needs one whole shape on a plain or transparent background"));
        }
        if let Some(out) = self.out.as_ref().map(|out| to.path(out)) {
            write_whole(&out, &self.table(&images, labels.as_deref())?)?;
            lines.push(format!("saved {} distances for each in {}", self.tracing.points, out.display()));
        }
        let json = json!({"rows": traced, "length": self.tracing.points, "unusable": Value::from(unusable)});
        Ok(Output { text: lines.join("\n"), json })
    }
}

impl ContourDelivery {
    fn table(&self, images: &[(String, Traced)], labels: Option<&[String]>) -> Result<Vec<u8>> {
        let names = ["id"].into_iter().chain(labels.map(|_| "label")).map(str::to_owned);
        let header: Vec<_> =
            names.chain((1..=self.tracing.points).map(|point| format!("d{point}"))).collect();
        let rows = images.iter().enumerate().filter_map(|(row, (id, traced))| {
            let names = [id].into_iter().chain(labels.and_then(|labels| labels.get(row))).cloned();
            Some(names.chain(traced.outline.as_ref().ok()?.distances.iter().map(f32::to_string)).collect())
        });
        let is_csv = self.out.as_deref().is_some_and(|out| extension(out) == "csv");
        Ok(if is_csv { encode_csv(&header, rows) } else { encode_tsv(&header, rows) }?)
    }

    fn contact_sheet(&self, images: &[(String, Traced)], summary: &str) -> String {
        let (traced, unusable): (Vec<_>, Vec<_>) =
            images.iter().partition(|(_, image)| image.outline.is_ok());
        let mut page = Page::new(format!("Outlines of {}", self.name), format!("Arbora {summary}."));
        for (heading, legend, images) in [
            ("Without an outline", "These are left out.", unusable),
            ("Traced", "The cross is the centre. The series starts at the dot and goes clockwise.", traced),
        ] {
            let step = images.len().div_ceil(MOST_SHOWN);
            if step > 0 {
                let cards = images.into_iter().step_by(step).map(|(id, image)| card(id, image));
                page.section(heading, html! { p { (legend) @if step > 1 { " One image in " (step) " is shown." } } (gallery(130, cards)) });
            }
        }
        page.render()
    }
}

fn card(id: &str, Traced { outline, thumbnail, .. }: &Traced) -> Markup {
    let picture = thumbnail.as_ref().map(|thumbnail| {
        let unit = thumbnail.size[0].max(thumbnail.size[1]) as f32 / 40.0;
        sketch(thumbnail, outline.as_ref().map(|outline| drawing(outline, unit)).unwrap_or_default())
    });
    figure(
        picture.unwrap_or_default(),
        html! { (id) @if let Err(cause) = outline { ": " strong { (cause) } } },
    )
}

fn drawing(Outline { centre: [x, y], points, .. }: &Outline, unit: f32) -> Markup {
    let corners: String = points.iter().map(|[x, y]| format!("{x:.0},{y:.0} ")).collect();
    html! {
        polygon points=(corners) stroke="#ff2d8a" {}
        path d=(format!("M{} {y}h{1}M{x} {2}v{1}", x - unit, 2.0 * unit, y - unit)) stroke="#00b7ff" {}
        @if let Some([x, y]) = points.first() { circle cx=(x) cy=(y) r=(unit) fill="#00b7ff" {} }
    }
}
