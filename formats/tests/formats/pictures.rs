use arbora_formats::{Picture, decode_image, encode_png, shows_any_of};
use image::ImageFormat::{Bmp, Jpeg, Png, Pnm, Tiff, WebP};
use image::{ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};
use ndarray::array;

use crate::fixtures::*;

fn gradient() -> RgbImage {
    RgbImage::from_fn(32, 16, |x, y| Rgb([x as u8 * 8, y as u8 * 8, 51]))
}

#[test]
fn every_format_decodes_whole_and_is_refused_when_cut() {
    for format in [Png, Jpeg, Tiff, Bmp, WebP, Pnm] {
        let bytes = encoded(gradient(), format);
        let pixels = decode_image("p", &bytes).unwrap().pixels;
        assert_eq!(pixels.dim(), (16, 32, 3));
        for (band, expected) in [160.0, 40.0, 51.0].into_iter().enumerate() {
            assert!((pixels[[5, 20, band]] * 255.0 - expected).abs() < 6.0, "{format:?}");
        }
        assert_refused(decode_image("p", &bytes[..bytes.len() - 30]), "p: not a readable picture");
    }
}

#[test]
fn sixteen_bits_are_kept_and_alpha_is_dropped() {
    let deep = encoded(ImageBuffer::from_pixel(1, 1, Luma([300u16])), Png);
    assert_eq!(decode_image("p", &deep).unwrap().pixels, array![[[300.0 / 65535.0]]]);
    let clear = encoded(RgbaImage::from_pixel(1, 1, Rgba([255, 0, 51, 9])), Png);
    assert_eq!(decode_image("p", &clear).unwrap().pixels, array![[[1.0, 0.0, 0.2]]]);
}

#[test]
fn a_tiff_keeps_every_band_but_alpha() {
    // One pixel of three 16-bit samples: grey, an unspecified extra, and alpha. Fields are tag, count and values.
    let fields: [[u16; 4]; 9] = [
        [256, 1, 1, 0],
        [257, 1, 1, 0],
        [258, 3, 14, 0],
        [259, 1, 1, 0],
        [262, 1, 1, 0],
        [273, 1, 8, 0],
        [277, 1, 3, 0],
        [279, 1, 6, 0],
        [338, 2, 0, 2],
    ];
    let start = [0x4949, 42, 20, 0, 13107, 65535, 9, 16, 16, 16, 9];
    let fields = fields.into_iter().flat_map(|[tag, count, first, second]| [tag, 3, count, 0, first, second]);
    let tiff: Vec<_> = start.into_iter().chain(fields).chain([0, 0]).flat_map(u16::to_le_bytes).collect();
    assert_eq!(decode_image("p", &tiff).unwrap().pixels, array![[[0.2, 1.0]]]);
    assert_eq!(arbora_formats::picture_shape("p", &tiff).unwrap(), [1, 1, 2]);
}

#[test]
fn exif_orientation_turns_the_picture() {
    let jpeg = encoded(gradient(), Jpeg);
    let turn_right =
        b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let turned = decode_image("p", &[&jpeg[..2], turn_right, &jpeg[2..]].concat()).unwrap().pixels;
    assert_eq!(turned.dim(), (32, 16, 3));
    assert_eq!(turned[[20, 15, 0]], decode_image("p", &jpeg).unwrap().pixels[[0, 20, 0]]);
}

#[test]
fn a_huge_picture_is_refused_by_its_header() {
    assert_refused(decode_image("p", b"P5 20000 20000 255\n"), "400000000 pixels is over the limit");
}

#[test]
fn a_picture_is_known_when_saved_anew_but_not_when_changed() {
    let folder = Folder::new();
    let rippled = |phase: u32| {
        let ripple = |x: u32| 40 * ((x + phase) / 2 % 2) as u8;
        RgbImage::from_fn(32, 16, |x, y| {
            Rgb([x as u8 * 2 + ripple(x), y as u8 * 4 + ripple(x), 51 + ripple(x)])
        })
    };
    let known = [folder.write("other.png", png(32, 16)), folder.write("known.png", encoded(rippled(0), Png))];
    let pictures = [
        folder.write("lossless.bmp", encoded(rippled(0), Bmp)),
        folder.write("lossy.jpg", encoded(rippled(0), Jpeg)),
        folder.write("shifted.png", encoded(rippled(2), Png)),
        folder.write("smaller.png", png(16, 16)),
    ];
    assert_eq!(shows_any_of(&pictures, &known).unwrap(), [true, true, false, false]);
}

#[test]
fn png_round_trips() {
    let picture = Picture { pixels: array![[[0.0], [0.2]], [[0.6], [1.0]]] };
    assert_eq!(decode_image("p", &encode_png(&picture).unwrap()).unwrap(), picture);
    assert_refused(encode_png(&Picture { pixels: array![[[0.0, 0.0]]] }), "2 bands");
}
