//! Spectrograms and masks of one recording, of any length, as an SVG figure with titles and axes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::bank::{FilterBank, hann};
use super::log_mel::copy;
use super::mel::Filter;
use super::picture::picture_between;

/// The bands of a [`Strip`], from 0 Hz to half of the rate.
const ROWS: usize = 256;
/// A strip that would pass this width halves it.
const MAX_COLUMNS: usize = 2048;
/// How far below the loudest point of a figure black lies, in decibels.
const RANGE_DB: f32 = 80.0;
/// The size of a panel's picture.
const PANEL: [f64; 2] = [1024.0, 160.0];
/// Room around it for the labels: left, right, top and bottom.
const MARGINS: [f64; 4] = [56.0, 84.0, 28.0, 24.0];

/// Values over time and frequency, averaged to a bounded size as they come.
#[derive(Clone, Debug, Default)]
pub struct Strip {
    /// Samples in each column; 0 before the first frame.
    span: u64,
    /// The sum of each column's frames, and their number.
    columns: Vec<([f32; ROWS], u32)>,
}

impl Strip {
    /// Adds `[frames, bins]`, whose frame `t` lies at sample `start + t * hop`. Neither size is 0.
    pub fn add(&mut self, frames: &[f32], bins: usize, start: u64, hop: usize) {
        self.span = self.span.max(hop as u64);
        for (frame, position) in frames.chunks_exact(bins).zip((start..).step_by(hop)) {
            while position / self.span >= MAX_COLUMNS as u64 {
                self.halve();
            }
            let column = (position / self.span) as usize;
            self.columns.resize(self.columns.len().max(column + 1), ([0.0; ROWS], 0));
            let (sums, count) = &mut self.columns[column];
            for (row, sum) in sums.iter_mut().enumerate() {
                let first = row * bins / ROWS;
                let band = &frame[first..((row + 1) * bins / ROWS).max(first + 1)];
                *sum += band.iter().sum::<f32>() / band.len() as f32;
            }
            *count += 1;
        }
    }

    fn halve(&mut self) {
        let join = |pair: &[([f32; ROWS], u32)]| {
            let sums = std::array::from_fn(|row| pair.iter().map(|(sums, _)| sums[row]).sum());
            (sums, pair.iter().map(|(_, count)| count).sum())
        };
        self.columns = self.columns.chunks(2).map(join).collect();
        self.span *= 2;
    }

    /// `[columns, ROWS]`
    fn means(&self) -> impl Iterator<Item = f32> {
        self.columns.iter().flat_map(|(sums, count)| sums.map(|sum| sum / (*count).max(1) as f32))
    }
}

/// Computes the power of a signal, block by block, as a [`Strip`].
pub struct Spectrogram {
    bank: FilterBank,
    /// The length of a frame, which is a quarter of this after the last.
    fft: usize,
    /// Starts half a frame before `position`, so that frames are centred.
    waiting: Vec<f32>,
    position: u64,
    strip: Strip,
}

impl Spectrogram {
    /// Frames are 32 to 64 ms long at `rate` hertz.
    pub fn new(rate: u32) -> Self {
        let fft = (rate as usize * 32 / 1000).max(4).next_power_of_two();
        let window = hann(fft, true).map(|weight| weight as f32).collect();
        let bins = (0..fft / 2).map(|first| Filter { first, weights: vec![1.0] }).collect();
        let bank = FilterBank::new(fft, window, fft / 4, bins);
        Self { bank, fft, waiting: vec![0.0; fft / 2], position: 0, strip: Strip::default() }
    }

    /// Adds the next samples.
    pub fn push(&mut self, samples: &[f32]) {
        self.waiting.extend_from_slice(samples);
        let hop = self.fft / 4;
        let frames = (self.waiting.len() + hop).saturating_sub(self.fft) / hop;
        self.strip.add(&self.bank.powers(&self.waiting, frames, copy), self.fft / 2, self.position, hop);
        self.waiting.drain(..frames * hop);
        self.position += (frames * hop) as u64;
    }

    /// The power of all that was pushed.
    pub fn finish(mut self) -> Strip {
        self.push(&vec![0.0; self.fft / 2]);
        self.strip
    }
}

/// A part of a [`figure`], with its title.
pub enum Panel {
    /// Drawn in decibels below the loudest point of all such panels.
    Power(String, Strip),
    /// Drawn from 0 to 1.
    Mask(String, Strip),
}

/// An `<svg>` element, whole as a file or in a page, with the panels of `seconds` at `rate` one above another.
///
/// Its pictures are `data:` addresses, which a page's content security policy must allow.
pub fn figure(panels: &[Panel], seconds: f64, rate: u32) -> String {
    let ([width, height], [left, right, top, bottom]) = (PANEL, MARGINS);
    let powers = panels.iter().filter_map(|panel| match panel {
        Panel::Power(_, strip) => Some(strip.means()),
        Panel::Mask(..) => None,
    });
    let loudest = powers.flatten().fold(f32::MIN_POSITIVE, f32::max);
    let (axes, pitch) = (axes(seconds, rate), top + height + bottom);
    let ramp: Vec<_> = (0..ROWS).map(|row| row as f32).collect();
    let key = image(&ramp, ROWS as f32, width + 12.0, 12.0);

    let draw = |(index, panel): (usize, &Panel)| {
        let (title, shades, labels): (_, Vec<_>, _) = match panel {
            Panel::Power(title, strip) => {
                let shade = |power: f32| 1.0 + 10.0 * (power / loudest).log10() / RANGE_DB;
                (title, strip.means().map(shade).collect(), ["0 dB".into(), format!("-{RANGE_DB} dB")])
            }
            Panel::Mask(title, strip) => (title, strip.means().collect(), ["1".into(), "0".into()]),
        };
        let title = title.replace('&', "&amp;").replace('<', "&lt;");
        let (picture, [high, low]) = (image(&shades, 1.0, 0.0, width), labels);
        let (x, y) = (width + 30.0, top + pitch * index as f64);
        format!(
            "<g transform=\"translate({left} {y})\"><text y=\"-7\" font-weight=\"bold\">{title}</text>\
             {picture}{axes}{key}<text x=\"{x}\" y=\"10\">{high}</text>\
             <text x=\"{x}\" y=\"{height}\">{low}</text></g>\n"
        )
    };
    let drawing: String = panels.iter().enumerate().map(draw).collect();
    let (width, height) = (left + width + right, pitch * panels.len() as f64 + 4.0);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" role=\"img\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n{drawing}</svg>\n"
    )
}

/// `[columns, ROWS]` from 0 to `high`, stretched to `width` and a panel's height.
fn image(values: &[f32], high: f32, x: f64, width: f64) -> String {
    let png = BASE64_STANDARD.encode(picture_between(values, ROWS, 0.0..high));
    format!(
        "<image x=\"{x}\" width=\"{width}\" height=\"{}\" preserveAspectRatio=\"none\" \
         href=\"data:image/png;base64,{png}\"/>",
        PANEL[1]
    )
}

fn axes(seconds: f64, rate: u32) -> String {
    let [width, height] = PANEL;
    let (length, unit) = if seconds > 600.0 { (seconds / 60.0, "min") } else { (seconds, "s") };
    let times = ticks(length, 12.0).map(|(time, share)| {
        let (x, y) = (share * width, height + 16.0);
        format!(
            "<path d=\"M{x:.1} {height}v4\" stroke=\"black\"/>\
             <text x=\"{x:.1}\" y=\"{y}\" text-anchor=\"middle\">{time} {unit}</text>"
        )
    });
    let frequencies = ticks(f64::from(rate) / 2000.0, 5.0).map(|(frequency, share)| {
        let y = (1.0 - share) * height;
        format!(
            "<path d=\"M0 {y:.1}h-4\" stroke=\"black\"/>\
             <text x=\"-7\" y=\"{y:.1}\" dy=\"4\" text-anchor=\"end\">{frequency} kHz</text>"
        )
    });
    times.chain(frequencies).collect()
}

/// Round values from 0 to `end` in at most `steps` steps, each with its share of the way.
fn ticks(end: f64, steps: f64) -> impl Iterator<Item = (f32, f64)> {
    let mut round = (-6..9).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
    let spacing = round.find(|spacing| spacing * steps >= end).unwrap_or(end);
    let values = (0..).map(move |step| f64::from(step) * spacing);
    values.take_while(move |&value| value <= end && end > 0.0).map(move |value| (value as f32, value / end))
}
