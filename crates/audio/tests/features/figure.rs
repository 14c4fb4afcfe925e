//! Figures, whose pictures are decoded and read.

use std::f64::consts::TAU;
use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use otolith_audio::features::{Panel, Spectrogram, Strip, figure};

/// The shades of each panel as `[row][column]`, from the top left. Its key, which comes next, is left out.
fn pictures(svg: &str) -> Vec<Vec<Vec<u8>>> {
    let decode = |rest: &str| {
        let file = BASE64_STANDARD.decode(rest.split('"').next().unwrap()).unwrap();
        let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let width = reader.next_frame(&mut pixels).unwrap().width;
        pixels.chunks(width as usize).map(Vec::from).collect()
    };
    svg.split("base64,").skip(1).step_by(2).map(decode).collect()
}

#[test]
fn a_long_figure_keeps_time_frequency_and_one_scale() {
    // A minute at 8 kHz, whose second half is a tone of 1 kHz.
    let tone = |amplitude: f64| {
        let sample =
            |at: i32| (f64::from(at / 240_000) * amplitude * (TAU * f64::from(at) / 8.0).sin()) as f32;
        let mut spectrogram = Spectrogram::new(8_000);
        (0..480_000).map(sample).collect::<Vec<_>>().chunks(7_001).for_each(|block| spectrogram.push(block));
        Panel::Power("a < b".into(), spectrogram.finish())
    };
    // In the first half the low bins are on, and in the second the high ones.
    let mut mask = Strip::default();
    mask.add(&[1.0, 0.0].repeat(2_400), 2, 0, 100);
    mask.add(&[0.0, 1.0].repeat(2_400), 2, 240_000, 100);

    let svg = figure(&[tone(0.5), tone(0.005), Panel::Mask("mask".into(), mask)], 60.0, 8_000);
    assert!([">a &lt; b<", ">60 s<", ">4 kHz<"].iter().all(|label| svg.contains(label)));
    let pictures = pictures(&svg);
    let shade = |panel: usize, seconds: usize, hertz: usize| {
        let row = &pictures[panel][255 - hertz * 256 / 4_000];
        assert!(row.len() <= 2_048);
        row[row.len() * seconds / 60]
    };
    assert_eq!([shade(0, 29, 1_000), shade(0, 31, 2_000)], [0, 0]);
    // 40 dB less is half of the scale.
    assert!(shade(0, 31, 1_000) >= 254 && shade(1, 31, 1_000).abs_diff(127) <= 1);
    let corners = [(29, 500), (29, 3_500), (31, 500), (31, 3_500)];
    assert_eq!(corners.map(|(seconds, hertz)| shade(2, seconds, hertz)), [255, 0, 0, 255]);
}
