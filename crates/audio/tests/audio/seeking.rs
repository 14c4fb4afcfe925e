//! Skipping against reading straight through.

use otolith_audio::Channels;

use crate::support::*;

#[test]
fn skipping_lands_on_the_exact_sample() {
    let long = sample("austen-0870.wav");
    let built = [RATE, 8_000, 44_100].map(|rate| (format!("{rate} Hz"), float_wav(&[&long], rate)));
    let encoded = ["ima.wav", "speech.flac", "vorbis.ogg", "celt.webm", "video.mp4", "untagged.mp3"];
    let joined = ("joined MP3".into(), fixture("untagged.mp3").repeat(2));
    for (name, bytes) in
        encoded.map(|name| (name.into(), fixture(name))).into_iter().chain(built).chain([joined])
    {
        let whole = decode(&bytes);
        for position in [0, 1, whole.len() / 2 + 7, whole.len() - 1, whole.len()] {
            for via in [Via::File, Via::Pipe] {
                let mut stream = open(&bytes, via, Channels::Mix).unwrap();
                stream.skip_to(position as u64).unwrap();
                let (rest, error) = drain(stream);
                assert!(error.is_none() && rest[0] == whole[position..], "{name} {via:?} at {position}");
            }
        }
    }
}

#[test]
fn skips_can_alternate_with_reads() {
    let bytes = float_wav(&[&sample("austen-0870.wav")], 11_025);
    let (whole, mut stream) = (decode(&bytes), open(&bytes, Via::File, Channels::Mix).unwrap());
    let mut position = 0;
    for stride in [0, 3, 700, 5_000, 40_000, 1] {
        position += stride;
        stream.skip_to(position as u64).unwrap();
        stream.skip_to(0).unwrap();
        let block = stream.next_block().unwrap().unwrap().remove(0);
        assert!(whole[position..].starts_with(&block), "at {position}");
        position += block.len();
    }
    stream.skip_to(u64::MAX).unwrap();
    assert!(stream.next_block().unwrap().is_none());
}
