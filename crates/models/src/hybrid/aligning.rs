//! A hybrid model's CTC scores for given words.

use otolith_nn::HostMatrix;
use otolith_text::tokenizer::Tokenizer;
use otolith_text::vocabulary::Vocabulary;
use rayon::prelude::*;

use super::Hybrid;
use crate::aligning::Alignable;
use crate::batch::Encoded;

impl Hybrid {
    /// Only a model that has it can align.
    pub(crate) fn has_ctc(&self) -> bool {
        self.network.ctc.is_some()
    }

    /// Such an encoder cannot be run on a clip alone.
    pub(crate) fn tells_encoder_the_language(&self) -> bool {
        self.config.variant.tells_encoder()
    }
}

impl Alignable for Hybrid {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn blank(&self) -> u32 {
        Tokenizer::BLANK
    }

    fn frame_seconds(&self) -> f64 {
        self.config.frame_seconds()
    }

    fn encode_clips(&self, clips: &[&[f32]]) -> Encoded {
        let ctc = self.network.ctc.as_ref().expect("a model without CTC is refused when it is loaded");
        let features: Vec<_> = clips.par_iter().map(|clip| self.frontend.features(clip)).collect();
        Encoded::new(
            &features.iter().map(|features| &features[..]).collect::<Vec<_>>(),
            |features| self.config.encoder.frames(features.len() / self.config.features.width()),
            |batch| HostMatrix::new(ctc.forward(self.network.encode(batch, &[]).0)),
        )
    }
}
