//! Tacotron 2 agrees with ESPnet's, speaks as it reads, and always ends.

use burn::prelude::*;
use otolith_models::tacotron::{Config, Generator, Network, Objective, Pair, Prediction, Script, Symbol};
use otolith_nn::{Form, HostMatrix, Parameters, Precision};
use serde_json::json;

const BINS: usize = 5;
const VOICEPRINT: [f32; 2 * BINS] = [0.5; 2 * BINS];

fn forms() -> [Form; 3] {
    [Form::Composed(Device::flex()), Form::Trainable(Precision::F32), Form::Fused(Precision::F32)]
}

fn config(attention: &str) -> Config {
    let config = json!({
        "features": {"bins": BINS, "hop_ms": 50, "window_ms": 100}, "sharpening": 1, "symbols": ["a", "b", "c", "d", "e"],
        "has_lexicon": false, "spells_numbers": true, "speakers": ["one"], "longest_sentence": 9,
        "shape": {
            "encoder_width": 4, "encoder_layers": 2, "kernel": 3, "speaker_width": 3, "prenet_width": 8,
            "decoder_width": 6, "reduction": 2, "postnet_width": 3, "postnet_layers": 3, "prenet_dropout": 0,
            "attention": {"kind": attention, "width": 7, "filters": 2, "reach": 2},
        },
    });
    serde_json::from_value(config).unwrap()
}

fn symbols(ids: impl IntoIterator<Item = u32>) -> Vec<Symbol> {
    ids.into_iter().map(|id| Symbol { id, mark: 0 }).collect()
}

fn script(symbols: &[Symbol]) -> Script<'_> {
    Script { symbols, voiceprint: &VOICEPRINT }
}

fn values(tensor: &Tensor<2>) -> Vec<f32> {
    HostMatrix::of(tensor).values().into()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-4 * b.abs().max(1.0);
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?}, not {expected:?}"
    );
}

/// `fixtures/make_tacotron.py` makes the oracle.
#[test]
fn outputs_and_losses_match_espnet_whatever_else_is_in_the_batch() {
    let oracle = Parameters::read("tests/fixtures/tacotron.safetensors".as_ref()).unwrap().0.tensors;
    let own = oracle
        .iter()
        .filter_map(|(name, tensor)| Some((name.strip_prefix("weights/")?.into(), tensor.clone())));
    let parameters = Parameters { tensors: own.collect(), ..Parameters::default() };
    let [said, other] = [symbols(oracle["symbols"].values().iter().map(|id| *id as u32)), symbols([2, 1, 5])];
    let pairs = [
        Pair { script: script(&said), frames: oracle["frames"].values() },
        Pair { script: script(&other), frames: &[1.0; 25 * BINS] },
    ];
    for form in forms() {
        let network = parameters.build(&form, |weights| Network::load(weights, &config("location"))).unwrap();
        let prediction = network.predict(&pairs);
        let Prediction { frames, stops, alignment, .. } = &prediction;
        for (name, found) in
            [("before", &frames[0]), ("after", &frames[1]), ("stops", stops), ("alignment", alignment)]
        {
            assert_close(&values(found)[..oracle[name].values().len()], oracle[name].values());
        }
        let objective = Objective { stop_weight: 5.0, guide_weight: 1.0, guide_width: 0.4 };
        let losses = objective.losses(&prediction, &pairs, &[1.0; 2]).1[0];
        assert_close(
            &[losses.frames, losses.stop, losses.guide].map(|loss| loss as f32),
            oracle["losses"].values(),
        );
    }
}

fn random_generator(form: &Form, seed: u64, stop: f32) -> Generator {
    let mut config = config("coverage-location");
    config.shape.postnet_layers = 0;
    let mut parameters =
        Parameters::default().completed(seed, |weights| Generator::load(weights, &config)).unwrap();
    parameters.tensors.get_mut("stop.bias").unwrap().values_mut().fill(stop);
    parameters.build(form, |weights| Generator::load(weights, &config)).unwrap()
}

#[test]
fn a_model_that_reads_its_own_frames_predicts_them() {
    // The window holds the whole of so short a script at first.
    let said = symbols([1, 3, 5]);
    for form in forms() {
        let generator = random_generator(&form, 1, -50.0);
        let generated = generator.generate(&[script(&said)], 0).remove(0);
        let free =
            generated.alignment.iter().take_while(|step| step.iter().all(|weight| *weight > 0.0)).count();
        let prediction =
            generator.network().predict(&[Pair { script: script(&said), frames: &generated.frames }]);
        assert!(free >= 1);
        assert_close(&values(&prediction.frames[0])[..free * 2 * BINS], &generated.frames[..free * 2 * BINS]);
    }
}

#[test]
fn generation_reaches_the_end_of_the_text_and_then_ends_whatever_the_stop_token_says() {
    let mut rng = fastrand::Rng::with_seed(0);
    for (seed, stop) in (0..4).flat_map(|seed| [-50.0, 50.0, f32::NAN].map(|stop| (seed, stop))) {
        let generator = random_generator(&Form::Fused(Precision::F32), seed, stop);
        let texts = [1, 30, 7].map(|length| symbols((0..length).map(|_| rng.u32(..6))));
        let together = generator.generate(&texts.each_ref().map(|text| script(text)), 0);
        for (text, generated) in texts.iter().zip(together) {
            let last = generated.alignment.last().unwrap();
            assert!(last[text.len().saturating_sub(3)..].iter().sum::<f32>() > 0.0);
            // A step is 0.1 s.
            assert!(generated.alignment.len() <= 8 * text.len());
            assert_eq!(generated.ran_on, stop != 50.0);
            assert_close(&generated.frames, &generator.generate(&[script(text)], 0)[0].frames);
        }
    }
}
