//! The figure of a part: its first microphone, its voices and their masks.

use std::ops::Range;

use otolith_array::{Mask, Stream};
use otolith_audio::features::{Panel, Spectrogram, Strip, figure};

use crate::pipeline::trim::Trim;

pub(super) struct Plot {
    rate: u32,
    /// The input comes with its context.
    own: Trim,
    before: Spectrogram,
    /// Each talker's voice, and their mask if the front end has one.
    after: Vec<(Spectrogram, Option<Strip>)>,
    /// Samples of output so far.
    length: u64,
}

impl Plot {
    pub fn new(rate: u32, talkers: usize, own: Range<u64>) -> Self {
        let after = (0..talkers).map(|_| (Spectrogram::new(rate), None)).collect();
        Self { rate, own: Trim::new(own), before: Spectrogram::new(rate), after, length: 0 }
    }

    pub fn add_input(&mut self, samples: &[f32]) {
        self.before.push(&samples[self.own.next(samples.len())]);
    }

    pub fn add_output(&mut self, streams: &[Stream]) {
        for ((voice, strip), stream) in self.after.iter_mut().zip(streams) {
            voice.push(&stream.samples);
            if let Some(Mask { shares, bins, hop }) = &stream.mask {
                strip.get_or_insert_default().add(shares, *bins, self.length, *hop);
            }
        }
        self.length += streams[0].samples.len() as u64;
    }

    pub fn draw(self) -> String {
        let mut panels = vec![Panel::Power("Before: microphone 1".into(), self.before.finish())];
        let (mut masks, talkers) = (Vec::new(), self.after.len());
        for (talker, (voice, mask)) in (1..).zip(self.after) {
            let whose = if talkers > 1 { format!(": talker {talker}") } else { String::new() };
            panels.push(Panel::Power(format!("After{whose}"), voice.finish()));
            masks.extend(mask.map(|mask| Panel::Mask(format!("Mask{whose}"), mask)));
        }
        panels.extend(masks);
        figure(&panels, self.length as f64 / f64::from(self.rate), self.rate)
    }
}
