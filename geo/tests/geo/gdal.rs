//! GDAL's programs, in a scratch folder that holds `scene.tif`.

use std::path::PathBuf;
use std::process::Command;

use arbora_geo::{Raster, View, Window};
use ndarray::Array3;
use serde_json::Value;
use tempfile::TempDir;

pub const WIDTH: usize = 150;
pub const HEIGHT: usize = 100;

pub struct Gdal(TempDir);

/// Smooth, so that JPEG keeps it, with a black corner.
pub fn scene() -> Array3<u8> {
    Array3::from_shape_fn((HEIGHT, WIDTH, 3), |(y, x, band)| match x < 32 && y < 16 {
        true => 0,
        false => (20 + [x, 2 * y, (x + y) / 2][band]) as u8,
    })
}

impl Gdal {
    pub fn new() -> Self {
        let gdal = Self(TempDir::new().unwrap());
        let header = format!("P6 {WIDTH} {HEIGHT} 255\n");
        gdal.write("scene.ppm", [header.as_bytes(), scene().as_slice().unwrap()].concat());
        gdal.run(
            "gdal_translate -a_srs EPSG:32701 -a_ullr 672000 7666010 672015 7666000 scene.ppm scene.tif",
        );
        gdal
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn run(&self, line: &str) -> String {
        let output = Command::new("sh").args(["-c", line]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(line)).unwrap()
    }

    pub fn numbers(&self, line: &str) -> Vec<f64> {
        self.run(line).split_whitespace().map(|number| number.parse().unwrap()).collect()
    }

    pub fn open(&self, name: &str) -> Raster {
        Raster::open_file(&self.path(name)).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The whole picture, from 0 to 255.
    pub fn picture(&self, name: &str, zoom: f64) -> Array3<f32> {
        let raster = self.open(name);
        let view = View::picture(raster.layout(), zoom);
        let frame = view.frame(&raster.layout().frame);
        let whole = Window::whole([frame.width, frame.height]);
        raster.read(&view, whole).unwrap().cut(whole) * 255.0
    }
}
