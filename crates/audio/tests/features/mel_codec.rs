//! The synthesiser's spectrograms follow their definition, and turn back into the sound that they came from.

use std::f64::consts::TAU;

use otolith_audio::{MelCodec, MelSettings, Stft, read_mono};

use crate::{largest_difference, speech};

/// The error in the magnitudes as a share of the original's, from 125 Hz: the filters leave rumble out.
fn spectral_convergence(original: &[f32], copy: &[f32]) -> f32 {
    let stft = Stft::new(1024, 1024, 256);
    let [original, copy] = [original, &copy[..original.len()]].map(|samples| {
        let [mut real, mut imaginary] = [(); 2].map(|()| vec![0.0; stft.frames(samples.len()) * stft.bins()]);
        stft.analyze(samples, &mut real, &mut imaginary);
        let magnitudes: Vec<_> = real.iter().zip(imaginary).map(|(re, im)| re.hypot(im)).collect();
        magnitudes.chunks(stft.bins()).flat_map(|frame| frame[8..].to_vec()).collect::<Vec<_>>()
    });
    let error: f32 = original.iter().zip(copy).map(|(a, b)| (a - b).powi(2)).sum();
    (error / original.iter().map(|a| a * a).sum::<f32>()).sqrt()
}

#[test]
fn a_frame_equals_its_definition() {
    let samples = speech();
    let magnitude = |bin: usize| {
        let terms = samples[8 * 256 - 512..][..1024].iter().enumerate().map(|(at, &sample)| {
            let turn = TAU * at as f64 / 1024.0;
            (f64::from(sample) * (turn / 2.0).sin().powi(2), turn * bin as f64)
        });
        let (re, im) =
            terms.fold((0.0, 0.0), |(re, im), (x, turn)| (re + x * turn.cos(), im + x * turn.sin()));
        f64::hypot(re, im)
    };
    // Below 1 kHz Slaney's scale is linear, so these triangles peak at every 100 Hz.
    let expected = [100.0, 200.0, 300.0, 400.0].map(|centre| {
        let weight = |bin: usize| (1.0 - (bin as f64 * 15.625 - centre).abs() / 100.0).max(0.0) / 100.0;
        (0..40).map(|bin| weight(bin) * magnitude(bin)).sum::<f64>().ln() as f32
    });
    let codec = MelCodec::new(MelSettings { bands: 4, lowest_hz: 0, highest_hz: 500, ..Default::default() });
    assert!(largest_difference(&codec.analyze(&samples)[8 * 4..][..4], &expected) < 1e-3);
    assert_eq!(codec.analyze(&[0.0; 256]), [1e-5f32.ln(); 4]);
}

#[test]
fn speech_comes_back_with_its_spectra() {
    let codec = MelCodec::new(MelSettings::default());
    for name in ["austen-0880", "austen-0930", "cards-1", "cards-4"] {
        let original = read_mono(format!("../../samples/{name}.wav").as_ref(), 16_000).unwrap();
        let log_mel = codec.analyze(&original);
        let copy = codec.synthesize(&log_mel, 1);
        let errors = codec.analyze(&copy).into_iter().zip(&log_mel).map(|(a, b)| (a - b).abs());
        let (in_mels, in_hertz) =
            (errors.sum::<f32>() / log_mel.len() as f32, spectral_convergence(&original, &copy));
        assert!(in_mels < 0.2 && in_hertz < 0.4, "{name}: {in_mels}, {in_hertz}");
    }
}

#[test]
fn the_seed_decides_the_samples() {
    let codec = MelCodec::new(MelSettings::default());
    let log_mel = codec.analyze(&speech());
    assert_eq!(codec.synthesize(&log_mel, 1), codec.synthesize(&log_mel, 1));
    assert_ne!(codec.synthesize(&log_mel, 1), codec.synthesize(&log_mel, 2));
}

#[test]
fn sharpening_keeps_the_loudness() {
    let [plain, sharp] = [1.0, 1.3].map(|sharpening| {
        let codec = MelCodec::new(MelSettings { sharpening, ..Default::default() });
        codec.synthesize(&codec.analyze(&speech()), 1)
    });
    let ratio = otolith_audio::augment::energy(&sharp) / otolith_audio::augment::energy(&plain);
    assert!(plain != sharp && (0.8..1.2).contains(&ratio), "{ratio}");
}

#[test]
fn any_spectrogram_gives_samples_within_full_scale() {
    let mut random = fastrand::Rng::with_seed(1);
    let values = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30, 5.0, 0.0, -11.0];
    for (frames, sharpening) in [(0, 1.0), (1, 1.0), (2, 2.0), (20, 1.0), (20, 2.0)] {
        let codec = MelCodec::new(MelSettings { sharpening, ..Default::default() });
        let mixed = (0..frames * 80).map(|_| random.choice(values).unwrap()).collect();
        for log_mel in values.map(|value| vec![value; frames * 80]).into_iter().chain([mixed]) {
            let samples = codec.synthesize(&log_mel, 1);
            assert_eq!(samples.len(), frames * 256);
            assert!(samples.iter().all(|sample| sample.abs() < 1.0));
        }
    }
}

#[test]
fn bad_settings_are_named() {
    let good = MelSettings::default();
    assert_eq!(good.check(), Ok(()));
    for (key, bad) in [
        ("sample_rate", MelSettings { sample_rate: 0, ..good }),
        ("window", MelSettings { window: 1023, ..good }),
        ("hop", MelSettings { hop: 512, ..good }),
        ("bands", MelSettings { bands: 1000, ..good }),
        ("lowest_hz", MelSettings { lowest_hz: 7600, ..good }),
        ("highest_hz", MelSettings { sample_rate: 8000, ..good }),
        ("sharpening", MelSettings { sharpening: f32::NAN, ..good }),
    ] {
        assert!(bad.check().unwrap_err().starts_with(&format!("{key} is ")), "{key}");
    }
}

#[test]
fn a_data_uri_holds_the_wav_file() {
    // Python's `wave` and `base64` give this for the samples 16384 and -16384.
    let expected = "data:audio/wav;base64,UklGRigAAABXQVZFZm10IBAAAAABAAEAgD4AAAB9AAACABAAZGF0YQQAAAAAQADA";
    assert_eq!(otolith_audio::wav_data_uri(&[0.5, -0.5], 16_000).unwrap(), expected);
}
