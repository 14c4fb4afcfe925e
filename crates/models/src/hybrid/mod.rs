//! Hybrid CTC/attention recognisers (Watanabe et al. 2017): those trained here, and ESPnet's.

mod aligning;
pub mod array;
mod attention_encoder;
mod choice;
pub mod config;
mod decoder;
mod deep_speech;
mod frontend;
mod languages;
mod layers;
mod network;
mod objective;
mod proposer;
mod recognizing;
mod recurrent_encoder;
mod search;
mod stored;
mod translating;
pub(crate) mod tuning;

use std::sync::Arc;

use burn::prelude::{Device, Tensor};
use otolith_nn::{Form, HostMatrix, Loader, Weights, from_rows};
pub use otolith_search::joint::Scored;
use otolith_text::tokenizer::Tokenizer;
use otolith_text::vocabulary::Vocabulary;
use rayon::prelude::*;

use self::array::ArrayNetwork;
use self::choice::Choice;
pub use self::config::Config;
use self::config::Variant;
pub use self::decoder::Decoder;
pub use self::frontend::Frontend;
pub use self::layers::single_talker_name;
pub use self::network::{Encoding, Network, Rows};
pub use self::objective::{Head, Heads, Target};
pub use self::search::{Decoding, Encoded};
pub use self::stored::{MODEL_TYPE, Stored};
use crate::batch::share_out;
use crate::guide::Profile;
use crate::memo::Memo;
use crate::recognizer::refuse;
use crate::{Error, Search, Task};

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
    /// Of its translations.
    target_vocabulary: Option<Vocabulary>,
    /// The code and the id of each language token.
    language_tokens: Vec<(String, u32)>,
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
        parameters.build(form, |weights| Self::build(weights, config, tokenizer))
    }

    fn build(weights: Weights, config: &Config, tokenizer: &Tokenizer) -> Result<Self, otolith_nn::Error> {
        Ok(Self {
            config: config.clone(),
            array: config.load_array(weights.clone())?.map(Arc::new),
            frontend: Frontend::load(weights.clone(), config)?,
            network: Network::load(weights.clone(), config, tokenizer.len())?,
            vocabulary: tokenizer.vocabulary(),
            target_vocabulary: config.translation.as_ref().map(|own| own.tokens.vocabulary()),
            language_tokens: match config.variant {
                Variant::Token => tokenizer.languages().to_vec(),
                _ => Vec::new(),
            },
            memo: None,
            device: weights.form().device(),
        })
    }

    /// Encodes clips in batches, and gives what `f` makes of each member of each batch. A clip that
    /// is too short for a frame gets the default. `languages` are as for [`Network::encode`].
    pub fn with_encoded<T: Default + Send>(
        &self,
        features: &[impl AsRef<[f32]> + Sync],
        languages: &[u32],
        f: impl Fn(&Encoded, &[usize]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        self.with_choice(features, languages, Choice::NONE, f)
    }

    /// The same with a choice of language tokens.
    fn with_choice<T: Default + Send>(
        &self,
        features: &[impl AsRef<[f32]> + Sync],
        languages: &[u32],
        choice: &Choice,
        f: impl Fn(&Encoded, &[usize]) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let batches =
            share_out(&features.iter().map(|clip| self.count_frames(clip.as_ref())).collect::<Vec<_>>());
        let found = batches.par_iter().with_max_len(1).map(|members| {
            let own: Vec<_> = members.iter().map(|clip| features[*clip].as_ref()).collect();
            let told: Vec<_> = members.iter().filter_map(|clip| languages.get(*clip).copied()).collect();
            f(&Encoded::new(&self.network, self.encode(&own, &told), &told, choice), members)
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
        let translates = self.config.translation.is_some();
        if translates && task.translate {
            let has_share = task.ctc_weight.is_some_and(|weight| weight != 0.0);
            refuse([(
                has_share || task.search.is_some_and(|search| search != Search::Joint),
                "translates with its decoder alone; leave out --ctc-weight and --search",
            )])?;
            PROFILE.check(task, beam)?;
            return Ok(Decoding { search: Search::Joint, beam, ctc_weight: 0.0, translate: true });
        }
        let only_ctc = task.ctc_weight.is_none_or(|weight| weight == 1.0);
        // CTC alone would make no use of the language that only the decoder is told.
        let tells_only_decoder = self.config.variant == Variant::ConditionedDecoder;
        let ctc_will_do = has_ctc && only_ctc && !tells_only_decoder;
        let search =
            task.search.unwrap_or(if beam == 1 && ctc_will_do { Search::Greedy } else { Search::Joint });
        let ctc_weight = match search {
            Search::Greedy | Search::Prefix => 1.0,
            // At a weight of 1, there would be nothing to rescore with.
            Search::Rescore => task.ctc_weight.unwrap_or(self.config.ctc_weight.min(0.7)),
            Search::Joint => task.ctc_weight.unwrap_or(self.config.ctc_weight),
        };
        let beam = if search == Search::Greedy { task.beam.map_or(1, usize::from) } else { beam };
        refuse([
            (translates && !has_ctc, "was trained without CTC, so it only translates; add --translate"),
            (
                translates && ctc_weight < 1.0,
                "transcribes with CTC alone, since its decoder translates; leave out --ctc-weight and --search",
            ),
            (
                tells_only_decoder && !translates && ctc_weight == 1.0,
                "tells the language to its decoder alone, which that search does not use; leave out --ctc-weight \
                 and --search",
            ),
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
        Ok(Decoding { search, beam, ctc_weight, translate: false })
    }

    fn encode(&self, features: &[&[f32]], languages: &[u32]) -> (Tensor<2>, Vec<usize>) {
        let network = &self.network;
        // A memo knows a clip by its sound alone.
        if self.memo.is_none() || self.config.variant.tells_encoder() {
            return network.encode(features, languages);
        }
        let lengths = |clip: &[f32]| std::iter::repeat_n(self.count_frames(clip), self.config.branches());
        let output = Memo::encode(
            self.memo.as_ref(),
            features,
            |clip| lengths(clip).sum(),
            |new| HostMatrix::new(network.encode(new, &[]).0),
        );
        let output = from_rows([output.values()], output.columns(), &self.device);
        (output, features.iter().flat_map(|clip| lengths(clip)).collect())
    }

    fn count_frames(&self, features: &[f32]) -> usize {
        self.config.encoder.frames(features.len() / self.config.features.width())
    }
}
