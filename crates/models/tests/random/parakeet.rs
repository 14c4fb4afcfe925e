//! Each form of each Parakeet against transformers, and against itself in a batch.

use otolith_audio::features::{LogMel, MelConfig, normalize};
use otolith_models::{Recognizer, Task};
use otolith_nn::{Form, Precision};

use crate::support::{MODELS, assert_close, clip, encode, exact_forms, fixture, forms, ids, load, oracle};

#[test]
fn features_match_transformers() {
    let config = MelConfig {
        rate: 16_000,
        fft: 512,
        window: 400,
        periodic: false,
        hop: 160,
        bins: 24,
        reflect: false,
        preemphasis: 0.97,
        floor: 2f32.powi(-24),
    };
    let mut features = LogMel::new(config).compute(&clip());
    normalize(&mut features, config.bins);
    assert_close(&features, &oracle("ctc", "features"), 2e-5, "features");
}

#[test]
fn encoders_match_transformers() {
    for name in MODELS {
        for form in forms() {
            // The fixtures' outputs have their mean taken out, which magnifies relative errors.
            let tolerance = match form {
                Form::Fused(Precision::Int8) => 0.12,
                Form::Fused(Precision::Bf16) => 0.06,
                _ => 5e-5,
            };
            assert_close(
                &encode(&load(&fixture(name), &form)),
                &oracle(name, "encoded"),
                tolerance,
                (name, form),
            );
        }
    }
}

#[test]
fn tokens_match_transformers() {
    for name in MODELS {
        let expected = oracle(name, "tokens");
        assert!(expected.chunk_by(f32::eq).count() > 5, "a fixture that says so little tests nothing");
        for form in exact_forms() {
            let tokens = load(&fixture(name), &form).tokens(&[&clip()]).remove(0);
            assert_eq!(ids(&tokens), expected, "{name} {form:?}");
        }
    }
}

#[test]
fn clips_of_any_length_leave_their_neighbours_unchanged() {
    let speech = clip();
    let clips = [&[][..], &speech, &speech[..1], &speech[3000..12_345], &speech[..160], &[0.0; 2000]];
    for name in MODELS {
        for form in forms() {
            let model = load(&fixture(name), &form);
            let mut together = model.tokens(&clips);
            let mut alone: Vec<_> = clips.iter().flat_map(|clip| model.tokens(&[clip])).collect();
            assert!(together[0].is_empty() && together[2].is_empty() && model.tokens(&[]).is_empty());
            assert!(together.iter().flatten().all(|token| (0.0..=1.0).contains(&token.probability)));
            if let Form::Composed(_) = form {
                // Burn's order of summation may depend on the shape.
                together.iter_mut().chain(&mut alone).flatten().for_each(|token| token.probability = 0.0);
            }
            assert_eq!(together, alone, "{name} {form:?}");
        }
    }
}

#[test]
fn the_longest_clips_are_heard_to_their_end() {
    let [fused, composed] = exact_forms().map(|form| load(&fixture("ctc"), &form));
    let long: Vec<_> = clip().into_iter().cycle().take(40 * 16_000).collect();
    assert_close(fused.encode(&[&long]).values(), composed.encode(&[&long]).values(), 5e-5, "longest");
    // More frames than one batch holds.
    let heard = fused.recognize(&[&long, &long[..16_000], &long], &Task::default());
    assert_eq!(heard[0].words, heard[2].words);
    assert!((39.0..=40.0).contains(&heard[0].words.last().unwrap().end));
}
