//! Hybrid CTC/attention recognisers (Watanabe et al. 2017): those trained here, and ESPnet's.

mod aligning;
pub mod array;
mod attention_encoder;
pub mod config;
mod decoder;
mod deep_speech;
mod frontend;
mod layers;
mod network;
mod objective;
mod proposer;
mod recurrent_encoder;
mod search;
mod stored;

use std::sync::Arc;

use burn::prelude::Device;
use itertools::Itertools;
use otolith_array::FrontEnd;
use otolith_nn::{Form, HostMatrix, Loader, from_rows};
pub use otolith_search::joint::Scored;
use otolith_text::vocabulary::{Token, Vocabulary};
use rayon::prelude::*;

use self::array::ArrayNetwork;
pub use self::config::Config;
pub use self::decoder::Decoder;
pub use self::frontend::Frontend;
pub use self::layers::single_talker_name;
pub use self::network::{Encoding, Network};
pub use self::objective::{Head, Heads};
pub use self::search::{Decoding, Encoded};
pub use self::stored::{MODEL_TYPE, Stored};
use crate::batch::share_out;
use crate::guide::{Found, Guide, Profile};
use crate::memo::Memo;
use crate::recognizer::refuse;
use crate::{Error, Heard, Recognizer, Search, Share, Task};

/// The longest utterance that a model can be trained on.
pub const MAX_SECONDS: f64 = 120.0;
/// The width of a search, unless another is asked for.
pub const DEFAULT_BEAM: usize = 10;

const PROFILE: Profile = Profile { beam: DEFAULT_BEAM, max_beam: 1000, lm_weight: 0.5, lists_repeats: true };

/// A hybrid model, ready for inference.
pub struct Hybrid {
    config: Config,
    array: Option<Arc<ArrayNetwork>>,
    frontend: Frontend,
    network: Network,
    vocabulary: Vocabulary,
    memo: Option<Memo>,
    device: Device,
}

impl Hybrid {
    /// Loads what [`Stored::read`] reads.
    pub fn load(loader: Loader) -> Result<Self, Error> {
        Ok(Self::new(&Stored::read(loader.folder)?, loader.form)?)
    }

    /// Builds the model in a form.
    pub fn new(
        Stored { config, tokenizer, parameters }: &Stored,
        form: &Form,
    ) -> Result<Self, otolith_nn::Error> {
        parameters.build(form, |weights| {
            Ok(Self {
                config: config.clone(),
                array: config.load_array(weights.clone())?.map(Arc::new),
                frontend: Frontend::load(weights.clone(), config)?,
                network: Network::load(weights, config, tokenizer.len())?,
                vocabulary: tokenizer.vocabulary(),
                memo: None,
                device: form.device(),
            })
        })
    }

    /// Encodes clips in batches, and gives what `f` makes of each member of each batch. A clip that
    /// is too short for a frame gets the default.
    pub fn with_encoded<T: Default + Send>(
        &self,
        features: &[impl AsRef<[f32]> + Sync],
        f: impl Fn(&Encoded, &[usize]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let batches =
            share_out(&features.iter().map(|clip| self.count_frames(clip.as_ref())).collect::<Vec<_>>());
        let found = batches.par_iter().with_max_len(1).map(|members| {
            let own: Vec<_> = members.iter().map(|clip| features[*clip].as_ref()).collect();
            f(&self.encode(&own), members)
        });
        let mut results: Vec<_> = features.iter().map(|_| T::default()).collect();
        for (clip, result) in batches.iter().flatten().zip(found.collect::<Vec<_>>().into_iter().flatten()) {
            results[*clip] = result;
        }
        results
    }

    /// The search that a task asks for, or why this model has no such search.
    pub fn decoding(&self, task: &Task) -> Result<Decoding, String> {
        let (has_ctc, has_decoder) = (self.config.ctc, self.config.decoder.is_some());
        let beam = task.beam.map_or(DEFAULT_BEAM.max(task.nbest), usize::from);
        let only_ctc = task.ctc_weight.is_none_or(|weight| weight == 1.0);
        let search = task.search.unwrap_or(if beam == 1 && has_ctc && only_ctc {
            Search::Greedy
        } else {
            Search::Joint
        });
        let ctc_weight = match search {
            Search::Greedy | Search::Prefix => 1.0,
            // At a weight of 1, there would be nothing to rescore with.
            Search::Rescore => task.ctc_weight.unwrap_or(self.config.ctc_weight.min(0.7)),
            Search::Joint => task.ctc_weight.unwrap_or(self.config.ctc_weight),
        };
        let beam = if search == Search::Greedy { task.beam.map_or(1, usize::from) } else { beam };
        refuse([
            (!(0.0..=1.0).contains(&ctc_weight), "takes a --ctc-weight from 0 to 1"),
            (
                ctc_weight == 1.0 && !only_ctc,
                "uses CTC alone in that search; leave out --ctc-weight, or use --search joint",
            ),
            (
                search == Search::Greedy && beam > 1,
                "has no beam in a greedy search; leave out --beam, or use --search prefix",
            ),
            (
                !has_ctc && (ctc_weight > 0.0 || search != Search::Joint),
                "was trained without CTC; leave out --ctc-weight and --search",
            ),
            (
                !has_decoder && (ctc_weight < 1.0 || search == Search::Rescore),
                "has no attention decoder; leave out --ctc-weight and --search",
            ),
        ])?;
        PROFILE.check(task, beam)?;
        Ok(Decoding { search, beam, ctc_weight })
    }

    fn languages(&self) -> Option<Vec<&str>> {
        (!self.config.languages.is_empty())
            .then(|| self.config.languages.iter().map(String::as_str).collect())
    }

    fn encode(&self, features: &[&[f32]]) -> Encoded<'_> {
        let network = &self.network;
        if self.memo.is_none() {
            return Encoded::new(network, network.encode(features));
        }
        let lengths = |clip: &[f32]| std::iter::repeat_n(self.count_frames(clip), self.talkers());
        let output = Memo::encode(
            self.memo.as_ref(),
            features,
            |clip| lengths(clip).sum(),
            |new| HostMatrix::new(network.encode(new).0),
        );
        let output = from_rows([output.values()], output.columns(), &self.device);
        Encoded::new(network, (output, features.iter().flat_map(|clip| lengths(clip)).collect()))
    }

    fn count_frames(&self, features: &[f32]) -> usize {
        self.config.encoder.frames(features.len() / self.config.features.width())
    }

    /// What the model would write for each clip with no guide and no beam.
    fn unguided(&self, encoded: &Encoded, decoding: Decoding) -> Vec<Vec<Token>> {
        let search = if self.config.ctc { Search::Greedy } else { Search::Joint };
        let results = encoded.search(Decoding { search, beam: 1, ..decoding }).into_iter().enumerate();
        results
            .map(|(clip, found)| found.first().map_or(Vec::new(), |best| encoded.place(clip, &best.tokens)))
            .collect()
    }
}

fn found(hypothesis: &Scored, ctc_weight: f32) -> Found {
    let scores = [("decoder", 1.0 - ctc_weight, hypothesis.decoder), ("ctc", ctc_weight, hypothesis.ctc)];
    let shares = scores
        .into_iter()
        .filter_map(|(scorer, weight, score)| Some(Share { scorer, weight, score: score? }));
    Found { tokens: hypothesis.tokens.clone(), shares: shares.collect() }
}

impl Recognizer for Hybrid {
    fn rate(&self) -> u32 {
        self.config.features.rate
    }

    fn knows_only_its_corpus(&self) -> bool {
        true
    }

    fn longest_utterance(&self) -> Option<f64> {
        self.config.longest_seconds
    }

    fn keep_encodings(&mut self) {
        self.memo.get_or_insert_default();
    }

    fn front_end(&self) -> Option<Arc<dyn FrontEnd>> {
        Some(self.array.clone()?)
    }

    fn talkers(&self) -> usize {
        self.config.branches()
    }

    fn check(&self, task: &Task) -> Result<(), String> {
        task.check_transcription(self.languages().as_deref()).and(self.decoding(task).map(drop))
    }

    fn recognize(&self, clips: &[&[f32]], task: &Task) -> Vec<Heard> {
        let decoding = self.decoding(task).expect("the task has been checked");
        let language = task.only_language(self.languages().as_deref());
        let features: Vec<_> = clips.par_iter().map(|clip| self.frontend.features(clip)).collect();
        let guide = Guide::new(task, PROFILE, &self.vocabulary, self.config.frame_seconds());
        self.with_encoded(&features, |encoded, _| {
            let unguided = task.guidance.hotwords.is_some().then(|| self.unguided(encoded, decoding));
            let results = encoded.guided_search(decoding, guide.has_scorers().then_some(guide));
            let heard = results.into_iter().enumerate().map(|(clip, hypotheses)| {
                let found = hypotheses.iter().map(|hypothesis| found(hypothesis, decoding.ctc_weight));
                let Some((best, alternatives)) = guide.choose(found.collect()) else {
                    return Heard::default();
                };
                let (best, unguided) = (&hypotheses[best], unguided.as_ref().map(|all| &all[clip][..]));
                let heard = guide.heard(&encoded.place(clip, &best.tokens), unguided, alternatives);
                Heard { overwhelmed: !best.ended, ..heard.in_language(&language) }
            });
            let clips = heard.chunks(self.talkers());
            let clips = clips.into_iter().filter_map(|mut talkers| {
                let first = talkers.next()?;
                Some(Heard { others: talkers.collect(), ..first })
            });
            clips.collect()
        })
    }
}
