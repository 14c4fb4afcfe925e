//! Log-mel features turn back into the sound that they came from.

use otolith_audio::features::{Features, Kind, Vocoder};
use otolith_audio::{Stft, read_mono};

use crate::speech;

fn features() -> Features {
    Features { window_ms: 64.0, hop_ms: 16.0, low_hz: Some(80.0), ..Features::default() }
}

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
fn speech_comes_back_with_its_spectra() {
    let vocoder = Vocoder::new(&features(), 1.0);
    for name in ["austen-0880", "austen-0930", "cards-1", "cards-4"] {
        let mut original = read_mono(format!("../../samples/{name}.wav").as_ref(), 16_000).unwrap();
        // With headroom, no copy is turned down to keep it from clipping.
        original.iter_mut().for_each(|sample| *sample /= 4.0);
        let log_mel = features().extractor().compute(&original);
        let copy = vocoder.synthesize(&log_mel, 1);
        let errors =
            features().extractor().compute(&copy).into_iter().zip(&log_mel).map(|(a, b)| (a - b).abs());
        let (in_mels, in_hertz) =
            (errors.sum::<f32>() / log_mel.len() as f32, spectral_convergence(&original, &copy));
        assert!(in_mels < 0.4 && in_hertz < 0.4, "{name}: {in_mels}, {in_hertz}");
    }
}

#[test]
fn the_seed_decides_the_samples() {
    let vocoder = Vocoder::new(&features(), 1.0);
    let log_mel = features().extractor().compute(&speech());
    assert_eq!(vocoder.synthesize(&log_mel, 1), vocoder.synthesize(&log_mel, 1));
    assert_ne!(vocoder.synthesize(&log_mel, 1), vocoder.synthesize(&log_mel, 2));
}

#[test]
fn sharpening_keeps_the_loudness() {
    let [plain, sharp] = [1.0, 1.3].map(|sharpening| {
        let vocoder = Vocoder::new(&features(), sharpening);
        vocoder.synthesize(&features().extractor().compute(&speech()), 1)
    });
    let ratio = otolith_audio::augment::energy(&sharp) / otolith_audio::augment::energy(&plain);
    assert!(plain != sharp && (0.8..1.2).contains(&ratio), "{ratio}");
}

#[test]
fn any_spectrogram_gives_samples_within_full_scale() {
    let mut random = fastrand::Rng::with_seed(1);
    let values = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e30, 5.0, 0.0, -11.0];
    for (frames, sharpening) in [(0, 1.0), (1, 1.0), (2, 2.0), (20, 1.0), (20, 2.0)] {
        let vocoder = Vocoder::new(&features(), sharpening);
        let mixed = (0..frames * 80).map(|_| random.choice(values).unwrap()).collect();
        for log_mel in values.map(|value| vec![value; frames * 80]).into_iter().chain([mixed]) {
            let samples = vocoder.synthesize(&log_mel, 1);
            assert_eq!(samples.len(), frames * 256);
            assert!(samples.iter().all(|sample| sample.abs() < 1.0));
        }
    }
}

#[test]
fn settings_with_no_inverse_are_named() {
    assert_eq!(features().check_inverse(), Ok(()));
    for (key, bad) in [
        ("kind", Features { kind: Kind::Mfcc, ..features() }),
        ("fft", Features { fft: Some(1025), ..features() }),
        ("hop_ms", Features { hop_ms: 33.0, ..features() }),
    ] {
        assert!(bad.check_inverse().unwrap_err().starts_with(key), "{key}");
    }
}

#[test]
fn a_data_uri_holds_the_wav_file() {
    // Python's `wave` and `base64` give this for the samples 16384 and -16384.
    let expected = "data:audio/wav;base64,UklGRigAAABXQVZFZm10IBAAAAABAAEAgD4AAAB9AAACABAAZGF0YQQAAAAAQADA";
    assert_eq!(otolith_audio::wav_data_uri(&[0.5, -0.5], 16_000).unwrap(), expected);
}
