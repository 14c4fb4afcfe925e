//! Uncompressed files, built here byte by byte.

use otolith_audio::Error;

use crate::support::*;

type Store = fn(f32) -> Vec<u8>;

fn stored(store: impl Fn(f32) -> Vec<u8>) -> Vec<u8> {
    speech().into_iter().flat_map(store).collect()
}

/// The top `BYTES` bytes of a little-endian 32-bit sample.
fn integer<const BYTES: usize>(sample: f32) -> Vec<u8> {
    ((f64::from(sample) * 2f64.powi(31)) as i32).to_le_bytes()[4 - BYTES..].to_vec()
}

fn big_endian(sample: f32) -> Vec<u8> {
    integer::<2>(sample).into_iter().rev().collect()
}

fn plain_wav() -> Vec<u8> {
    wav(&wav_format(1, 1, RATE, 16), &stored(integer::<2>))
}

#[test]
fn plain_and_extensible_wav_is_bit_exact_at_every_depth() {
    let cases: [(u16, u16, Store); 5] = [
        (1, 16, integer::<2>),
        (1, 24, integer::<3>),
        (1, 32, integer::<4>),
        (3, 32, |sample| sample.to_le_bytes().into()),
        (3, 64, |sample| f64::from(sample).to_le_bytes().into()),
    ];
    for (tag, bits, store) in cases {
        let extension = [22, bits, 4, 0, tag, 0, 0, 0x10, 0x80, 0xaa00, 0x3800, 0x719b].map(u16::to_le_bytes);
        let extensible = [wav_format(0xfffe, 1, RATE, bits), extension.concat()].concat();
        for format in [wav_format(tag, 1, RATE, bits), extensible] {
            assert!(decode(&wav(&format, &stored(store))) == speech(), "tag {tag}, {bits} bits");
        }
    }
}

#[test]
fn eight_bit_wav_is_unsigned() {
    assert_eq!(decode(&wav(&wav_format(1, 1, RATE, 8), &[0, 128, 192])), [-1.0, 0.0, 0.5]);
}

#[test]
fn wav_with_a_placeholder_length_runs_to_the_end() {
    for size in [0, u32::MAX, 0x7fff_f000, 0x7fff_effc, 0x7fff_ffff, 0x8000_0000] {
        let mut bytes = plain_wav();
        bytes[4..8].copy_from_slice(&size.to_le_bytes());
        bytes[40..44].copy_from_slice(&size.to_le_bytes());
        assert!(decode(&bytes) == speech(), "{size:#x}");
    }
}

#[test]
fn chunks_around_the_data_are_not_audio() {
    let (plain, note) = (plain_wav(), chunk(b"LIST", b"odd"));
    assert!(decode(&[&plain[..36], &note, &plain[36..], &note].concat()) == speech());
    assert!(decode(&[wav(&wav_format(1, 1, RATE, 16), &[]), note].concat()).is_empty());
}

#[test]
fn rf64_takes_its_length_from_ds64() {
    let (plain, note) = (plain_wav(), chunk(b"LIST", b"note"));
    let data = &plain[44..];
    let sizes = chunk(b"ds64", &[0, data.len() as u64, 0].map(u64::to_le_bytes).concat());
    let bytes = [b"RF64\xff\xff\xff\xffWAVE", &sizes[..], &plain[12..40], &[0xff; 4], data, &note].concat();
    assert!(decode(&bytes) == speech());
}

#[test]
fn sphere_is_read_in_both_byte_orders() {
    let sphere = |fields: &str, data: &[u8]| {
        let header = format!("NIST_1A\n   1024\nsample_rate -i 16000\n{fields}\nend_head\n");
        [format!("{header:1024}").as_bytes(), data].concat()
    };
    assert!(decode(&sphere("sample_byte_format -s2 01", &stored(integer::<2>))) == speech());
    assert!(decode(&sphere("sample_byte_format -s2 10", &stored(big_endian))) == speech());
    let a_law = sphere("sample_coding -s4 alaw\nsample_count -i 2", &[0xaa, 0x2a, 0]);
    assert_eq!(decode(&a_law), [32256.0 / 32768.0, -32256.0 / 32768.0]);
}

#[test]
fn aiff_may_describe_its_sound_afterwards() {
    let bytes = fixture("pcm.aiff");
    let sound = bytes.windows(4).position(|id| id == b"SSND").unwrap();
    assert!(decode(&[&bytes[..12], &bytes[sound..], &bytes[12..sound]].concat()) == decode(&bytes));
}

#[test]
fn very_short_files_are_valid() {
    for (frames, rate, expected) in
        [(0, RATE, 0), (0, 44_100, 0), (1, RATE, 1), (1, 44_100, 1), (80, 8_000, 160)]
    {
        assert_eq!(decode(&float_wav(&[&vec![0.5; frames]], rate)).len(), expected);
    }
}

#[test]
fn samples_that_are_not_numbers_become_zero() {
    let samples = [0.25, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -2.0];
    assert_eq!(decode(&float_wav(&[&samples], RATE)), [0.25, 0.0, 0.0, 0.0, -2.0]);
}

#[test]
fn samples_that_are_too_large_become_zero_and_are_reported() {
    let samples = [vec![0.25; RATE as usize / 2], vec![-1e13, f32::MAX, 1e11]].concat();
    let (read, error) = salvage(&float_wav(&[&samples], RATE), Via::File);
    assert_eq!(read[read.len() - 4..], [0.25, 0.0, 0.0, 1e11]);
    assert!(error.unwrap().to_string().contains("beyond 1e12, first at 0.50 s"));
}

#[test]
fn limits_are_refused_with_the_value() {
    for (channels, rate, wrong) in [(0, RATE, 0), (257, RATE, 257), (1, 0, 0), (1, u32::MAX, u32::MAX)] {
        let (_, error) = salvage(&wav(&wav_format(1, channels, rate, 16), &[0; 1024]), Via::File);
        assert!(matches!(error, Some(Error::OverLimit { value, .. }) if value == wrong.into()), "{error:?}");
    }
    assert_eq!(decode(&wav(&wav_format(1, 256, 768_000, 16), &[0; 48 * 512])).len(), 1);
}
