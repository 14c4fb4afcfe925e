//! Draws features as a PNG.

use std::ops::Range;

/// A picture is enlarged by a whole factor until it is this high.
const LEAST_HEIGHT: usize = 240;
/// Neighbouring frames are averaged to stay within this width.
const GREATEST_WIDTH: usize = 8192;
/// The darkest share of the values, so that a little digital silence does not wash out the rest.
const BLACK_SHARE: f64 = 0.02;
/// From low to high. Lightness rises throughout, so the picture also reads in grey.
const COLOURS: [[f32; 3]; 5] = [
    [4.0, 4.0, 24.0],
    [72.0, 24.0, 116.0],
    [184.0, 56.0, 108.0],
    [248.0, 140.0, 72.0],
    [255.0, 250.0, 200.0],
];

/// The PNG of `[frames, width]`: time runs to the right, column 0 is at the bottom, and high values are
/// light. Without frames, it is one dark pixel.
pub fn picture(features: &[f32], width: usize) -> Vec<u8> {
    if width == 0 || features.len() < width {
        return encode(&[0], 1);
    }
    let pooled = pool(features, width, (features.len() / width).div_ceil(GREATEST_WIDTH));
    picture_between(&pooled, width, extent(&pooled))
}

/// The same, for at most [`GREATEST_WIDTH`] frames and a given range from darkest to lightest.
pub(super) fn picture_between(features: &[f32], width: usize, Range { start, end }: Range<f32>) -> Vec<u8> {
    if features.is_empty() {
        return encode(&[0], 1);
    }
    // The cast saturates, and makes black of the NaN that constant features give.
    let shades: Vec<_> =
        features.iter().map(|value| ((value - start) / (end - start) * 255.0) as u8).collect();
    let (frames, tall) = (features.len() / width, LEAST_HEIGHT.div_ceil(width));
    let wide = tall.min(3).min(GREATEST_WIDTH / frames);
    let pixels = (0..width * tall).rev().flat_map(|y| (0..frames * wide).map(move |x| (x / wide, y / tall)));
    let pixels: Vec<_> = pixels.map(|(frame, bin)| shades[frame * width + bin]).collect();
    encode(&pixels, frames * wide)
}

/// The mean of every `count` frames.
fn pool(features: &[f32], width: usize, count: usize) -> Vec<f32> {
    let groups = features[..features.len() / width * width].chunks(count * width);
    let means = groups.flat_map(|group| {
        (0..width).map(|bin| group[bin..].iter().step_by(width).sum::<f32>() / (group.len() / width) as f32)
    });
    means.collect()
}

fn extent(values: &[f32]) -> Range<f32> {
    let rank = (values.len() as f64 * BLACK_SHARE) as usize;
    let low = *values.to_vec().select_nth_unstable_by(rank, f32::total_cmp).1;
    low..values.iter().copied().fold(low, f32::max)
}

fn encode(pixels: &[u8], width: usize) -> Vec<u8> {
    let palette = (0..256).flat_map(|shade| {
        let position = shade as f32 / 256.0 * (COLOURS.len() - 1) as f32;
        let [from, to] = [0, 1].map(|step| COLOURS[position as usize + step]);
        [0, 1, 2].map(|channel| (from[channel] + position.fract() * (to[channel] - from[channel])) as u8)
    });
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(palette.collect::<Vec<_>>());
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(pixels));
    written.expect("whole rows, written to memory");
    file
}
