//! From ESPnet's `config.yaml` to a hybrid model's settings.

use std::cell::RefCell;

use serde_norway::Value;

use super::statistics::Statistics;
use super::table::Table;
use super::tokens::Tokens;
use super::{decoder, encoder, frontend};
use crate::hybrid::Config;

/// What ESPnet's `Speech2Text` gives CTC, whatever the model was trained with.
const SEARCH_CTC_WEIGHT: f32 = 0.5;
/// Keys that only ESPnet's other tasks write.
const OTHER_TASKS: [(&str, &str); 8] = [
    ("tts", "text-to-speech"),
    ("svs", "singing synthesis"),
    ("lm", "language"),
    ("separator", "speech enhancement"),
    ("enh_separator", "speech enhancement"),
    ("src_token_list", "translation"),
    ("attractor", "diarisation"),
    ("joint_network_conf", "transducer"),
];

pub(super) struct Settings {
    pub config: Config,
    pub tokens: Tokens,
    /// For global normalisation.
    pub statistics: Option<Statistics>,
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self, String> {
        let entries = serde_norway::from_str(text)
            .map_err(|error| format!("{error}; use the config.yaml that ESPnet wrote in training"))?;
        let problems = RefCell::default();
        let mut top = Table::new(entries, &problems);
        if let Some((_, task)) = OTHER_TASKS.iter().find(|(key, _)| top.has(key)) {
            return Err(format!("this is a {task} model; choose a model of ESPnet2's ASR task"));
        }
        let settings = Self::read(&mut top, text);
        let problems = problems.take();
        let Some(settings) = settings.filter(|_| problems.is_empty()) else {
            return Err(format!(
                "otolith cannot run this model as ESPnet would:\n  {}\n\
                 choose a model without these settings, or run this one in ESPnet",
                problems.join("\n  ")
            ));
        };
        let checked = settings.config.check().map(|()| settings);
        checked.map_err(|problem| format!("it describes a model that otolith cannot build: {problem}"))
    }

    /// `None` only after a problem has been noted. The top table is mostly about training, so
    /// unknown keys are let through there.
    fn read(top: &mut Table, text: &str) -> Option<Self> {
        for key in ["input_size", "speech_volume_normalize", "preencoder", "postencoder", "postdecoder"] {
            top.only(key, Value::Null);
        }
        top.only_off(&["use_adapter", "use_lang_prompt", "use_nlp_prompt"]);
        top.only("preprocessor", "default");
        top.only("model", "espnet");
        let trained_weight = top.within("model_conf", trained_ctc_weight);
        let (has_ctc, has_decoder) = (trained_weight > 0.0, trained_weight < 1.0);
        let features = frontend::features(top);
        let (normalization, statistics) = frontend::normalization(top);
        let encoder = encoder::read(top);
        let decoder = has_decoder.then(|| decoder::read(top));
        let tokens = Tokens::named_in(top, text);
        let config = Config {
            array: None,
            features: features?,
            normalization,
            encoder: encoder?,
            talkers: None,
            decoder: if let Some(decoder) = decoder { Some(decoder?) } else { None },
            ctc: has_ctc,
            ctc_weight: if has_ctc && has_decoder { SEARCH_CTC_WEIGHT } else { trained_weight },
            shortest_seconds: 0.0,
            longest_seconds: None,
            languages: Vec::new(),
            variant: Default::default(),
            translation: None,
        };
        Some(Self { config, tokens: tokens?, statistics })
    }
}

fn trained_ctc_weight(model: &mut Table) -> f32 {
    model.ignore(&[
        "aux_ctc",
        "autocast_frontend",
        "extract_feats_in_collect_stats",
        "ignore_id",
        "interctc_weight",
        "length_normalized_loss",
        "lsm_weight",
        "report_cer",
        "report_wer",
        "sym_space",
        "transducer_multi_blank_sigma",
    ]);
    model.only("sym_blank", "<blank>");
    model.only("sym_sos", "<sos/eos>");
    model.only("sym_eos", "<sos/eos>");
    model.only("lang_token_id", -1);
    model.only("transducer_multi_blank_durations", Value::Sequence(Vec::new()));
    let weight = model.take("ctc_weight", 0.5);
    if !(0.0..=1.0).contains(&weight) {
        model.refuse("ctc_weight", &weight, "must be from 0 to 1");
    }
    weight
}
