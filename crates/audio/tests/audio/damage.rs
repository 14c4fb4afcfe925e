//! Cut-off and corrupted files.

use otolith_audio::{Channels, Error};

use crate::support::*;

#[test]
fn a_cut_off_file_gives_its_start_and_then_an_error() {
    let names = [
        "ulaw.wav",
        "ms.wav",
        "ulaw.sph",
        "pcm.aiff",
        "alaw.caf",
        "speech.flac",
        "speech.mp3",
        "aac.m4a",
        "silk.opus",
        "celt.webm",
    ];
    for name in names {
        let bytes = fixture(name);
        let whole = decode(&bytes);
        for via in [Via::File, Via::Pipe] {
            let (start, error) = salvage(&bytes[..bytes.len() * 3 / 4], via);
            assert!((whole.len() / 2..whole.len()).contains(&start.len()), "{name}: {} samples", start.len());
            assert!(snr(&whole, &start) > 30.0, "{name}");
            let Some(Error::CutOff { readable, .. }) = error else { panic!("{name} {via:?}: {error:?}") };
            assert!((readable * f64::from(RATE) - start.len() as f64).abs() <= 1.0, "{name}");
        }
    }
}

#[test]
fn skipping_past_the_cut_still_reports_it() {
    let mut stream = open(&fixture("ulaw.wav")[..3000], Via::File, Channels::Mix).unwrap();
    stream.skip_to(5000).unwrap();
    let message = stream.next_block().unwrap_err().to_string();
    assert!(message.contains("cut off after 0.18 s of 0.40 s"), "{message}");
}

#[test]
fn a_damaged_packet_leaves_the_rest_on_time() {
    for name in ["speech.flac", "video.mp4", "silk.opus"] {
        let mut bytes = fixture(name);
        let whole = decode(&bytes);
        let middle = bytes.len() * if name == "speech.flac" { 6 } else { 3 } / 10;
        bytes[middle..][..300].fill(0x49);
        let (damaged, error) = salvage(&bytes, Via::File);
        assert_eq!(damaged.len(), whole.len(), "{name}");
        let tail = whole.len() * 2 / 3;
        assert!(snr(&whole[tail..], &damaged[tail..]) > 6.0, "{name}");
        assert!(error.is_some_and(|error| error.to_string().contains("became silence")), "{name}");
    }
}

#[test]
fn no_cut_invents_audio() {
    let mut random = fastrand::Rng::with_seed(7);
    for name in all_fixtures() {
        let bytes = fixture(&name);
        let (whole, _) = salvage(&bytes, Via::File);
        for reach in [64, 1024, bytes.len()].repeat(4) {
            let cut = random.usize(..reach.min(bytes.len()));
            let (start, _) = salvage(&bytes[..cut], Via::File);
            assert!(start.len() <= whole.len(), "{name} cut at {cut}");
        }
    }
}

#[test]
fn corrupt_bytes_give_finite_samples_or_a_named_error() {
    for name in all_fixtures() {
        for seed in 0..24 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = fixture(&name);
            let reach = [64, 1024, usize::MAX][seed as usize % 3].min(bytes.len());
            for _ in 0..3 {
                bytes[random.usize(..reach)] = random.u8(..);
            }
            let (samples, error) = salvage(&bytes, Via::Pipe);
            assert!(samples.iter().all(|sample| sample.is_finite()), "{name}, seed {seed}");
            assert!(error.is_none_or(|error| error.to_string().contains("pipe")), "{name}, seed {seed}");
        }
    }
}
