//! Any microphones, in any order, at any level.

use burn::prelude::*;
use otolith_array::FrontEnd;
use otolith_audio::features::{Features, Kind};
use otolith_models::hybrid::array::{ArrayConfig, ArrayNetwork};
use otolith_nn::{Form, HostMatrix, Precision, Weights};
use serde_json::json;

use crate::support::{
    Clip, TRAINABLE, assert_near, build, composed, dot, fresh, front_ends, hear, length, probe, scene,
    settings, speech,
};

/// `[talker][sample]`
fn separate(network: &ArrayNetwork, clip: &Clip) -> Clip {
    let streams = network.separate(&clip.iter().map(Vec::as_slice).collect::<Vec<_>>());
    assert!(
        streams.len() == network.talkers() && streams.iter().all(|own| own.samples.len() == clip[0].len())
    );
    streams.into_iter().map(|stream| stream.samples).collect()
}

fn scaled(clip: &Clip, gain: f32) -> Clip {
    clip.iter().map(|channel| channel.iter().map(|sample| sample * gain).collect()).collect()
}

#[test]
fn the_order_the_level_the_batch_and_the_form_change_nothing() {
    let clip = scene(4, 3001);
    for (config, parameters) in front_ends() {
        let network = build(&config, &parameters, &TRAINABLE);
        let expected = separate(&network, &clip).concat();
        let check = |voices: Clip, case| assert_near(&voices.concat(), &expected, 1e-3, (case, &config));
        check(separate(&network, &[2, 0, 3, 1].map(|index| clip[index].clone()).into()), "order");
        for gain in [1e-20, 3e4] {
            check(scaled(&separate(&network, &scaled(&clip, gain)), gain.recip()), "level");
        }
        let [alone, batched] = [vec![clip.clone()], vec![scene(2, 500), clip.clone()]].map(|clips| {
            let voices = network.forward(&clips).pop().unwrap().into_iter();
            HostMatrix::new(Tensor::cat(voices.map(|voice| voice.samples).collect(), 0))
        });
        assert_near(batched.values(), alone.values(), 1e-5, ("batch", &config));
        for form in [composed(), Form::Fused(Precision::Int8)] {
            check(separate(&build(&config, &parameters, &form), &clip), "form");
        }
    }
}

#[test]
fn identical_dead_silent_and_short_channels_give_finite_values_and_gradients() {
    let ([live, other], dead) = (scene(2, 1500).try_into().unwrap(), vec![0.0; 1500]);
    let gap = |channel: &Vec<f32>| [&channel[..500], &dead[..500], &channel[1000..]].concat();
    let clips = [
        vec![live.clone(); 3],
        vec![live.clone(), dead.clone(), other.clone()],
        vec![dead.clone(), live.clone()],
        vec![dead.clone(); 2],
        vec![gap(&live), gap(&other)],
        scene(16, 200),
        scene(3, 1),
        scene(2, 0),
    ];
    for (config, parameters) in front_ends() {
        for (case, clip) in clips.iter().enumerate() {
            let loss = |weights: Weights| {
                let voices = hear(weights, &config, std::slice::from_ref(clip))?.into_iter();
                Ok(probe(Tensor::cat(voices.map(|[features, _]| features).collect(), 0)))
            };
            let (gradients, value) = parameters.differentiate(&TRAINABLE, 0, loss).unwrap();
            let voices = separate(&build(&config, &parameters, &TRAINABLE), clip).concat();
            let sizes = gradients.of.values().map(|gradient| length(gradient.values()));
            assert!(sizes.chain([value, length(&voices)]).all(f64::is_finite), "clip {case}: {config:?}");
            assert!(length(&voices) <= 3.0 * length(&clip.concat()), "clip {case}: {config:?}");
        }
    }
}

#[test]
fn one_microphone_passes_the_beamformer_unchanged() {
    let (config, clip) = (settings(json!({"wpe": {"taps": 0}, "post_filter": 0})), scene(1, 5003));
    assert_near(&separate(&build(&config, &fresh(&config), &TRAINABLE), &clip)[0], &clip[0], 1e-5, "bypass");
}

#[test]
fn the_cues_part_two_talkers_before_any_training_and_a_dead_microphone_is_never_the_reference() {
    const SAMPLES: usize = 48_000;
    let config = settings(json!({"talkers": 2, "wpe": {"taps": 0}}));
    let mut clip = scene(3, SAMPLES);
    clip.insert(0, vec![0.0; SAMPLES]);
    let voices = separate(&build(&config, &fresh(&config), &TRAINABLE), &clip);
    for name in ["austen-0870", "austen-0890"] {
        // Each microphone hears the talker at another time.
        let talker = speech(name, SAMPLES + 6);
        let cosines = talker
            .windows(SAMPLES)
            .flat_map(|heard| voices.iter().map(|voice| dot(voice, heard) / length(voice) / length(heard)));
        let best = cosines.fold(0.0, f64::max);
        // The mixture has about 0.7.
        assert!(best > 0.9, "{name} is matched by only {best}");
    }
}

#[test]
fn wrong_settings_are_named() {
    let cases = [
        (json!({"talkers": 4}), "talkers is 4"),
        (json!({"window_ms": -1}), "window_ms is -1"),
        (json!({"window_ms": 1e30}), "window_ms is 1e30"),
        (json!({"hop_ms": 17}), "hop_ms is 17"),
        (json!({"post_filter": 1.5}), "post_filter is 1.5"),
        (json!({"wpe": {"delay": 0}}), "wpe.delay is 0"),
        (json!({"masks": {"kind": "transformer", "heads": 5}}), "masks.heads is 5"),
    ];
    for (table, start) in cases {
        let problem =
            serde_json::from_value::<ArrayConfig>(table).unwrap().check(&Features::default()).unwrap_err();
        assert!(problem.starts_with(start), "{problem}");
    }
    let problem =
        ArrayConfig::default().check(&Features { kind: Kind::Mfcc, ..Features::default() }).unwrap_err();
    assert!(problem.contains("log-mel"), "{problem}");
}
