//! What is written reads back through the decoders, which share no code with the encoders.

use std::io::Cursor;

use otolith_audio::{AudioFormat, AudioSpec, AudioStream, AudioWriter, Channels};

use crate::support::RATE;

fn round_trip(spec: AudioSpec, channels: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let mut file = Cursor::new(Vec::new());
    let mut writer = AudioWriter::new(&mut file, spec).unwrap();
    let frames = channels[0].len();
    for start in (0..frames).step_by(3000) {
        let block: Vec<_> = channels.iter().map(|all| &all[start..frames.min(start + 3000)]).collect();
        writer.write(&block).unwrap();
    }
    writer.finish().unwrap();
    file.set_position(0);
    let mut stream = AudioStream::from_reader("it", Box::new(file), spec.rate, Channels::Split).unwrap();
    assert_eq!(stream.own_rate(), spec.rate);
    let mut read = vec![Vec::new(); stream.channels()];
    while let Some(block) = stream.next_block().unwrap() {
        read.iter_mut().zip(block).for_each(|(all, more)| all.extend(more));
    }
    read
}

#[test]
fn every_layout_and_length_reads_back_to_half_a_step() {
    let mut random = fastrand::Rng::with_seed(1);
    for format in [AudioFormat::Wav, AudioFormat::Flac] {
        for (channels, frames) in [(1, 1), (1, 4096), (2, 4099), (3, 4096 + 65), (8, 10_001)] {
            let mut noise = |level: f32| (0..frames).map(|_| level * (random.f32() - 0.5)).collect();
            let written: Vec<Vec<_>> = (0..channels).map(|c| noise(1.9 / 3f32.powi(c as i32))).collect();
            let spec = AudioSpec { format, rate: 44_100, channels };
            let (read, written) = (round_trip(spec, &written).concat(), written.concat());
            assert_eq!(read.len(), written.len(), "{spec:?}");
            let half_step = 0.5f32.powi(16);
            assert!(read.iter().zip(written).all(|(a, b)| (a - b).abs() <= half_step), "{spec:?}");
        }
    }
}

#[test]
fn samples_past_full_scale_do_not_wrap() {
    let spec = AudioSpec { format: AudioFormat::Flac, rate: RATE, channels: 1 };
    assert_eq!(round_trip(spec, &[vec![2.0, -2.0, f32::NAN]]), [[32767.0 / 32768.0, -1.0, 0.0]]);
}

#[test]
fn nine_channels_need_wav() {
    let spec = AudioSpec { format: AudioFormat::Flac, rate: RATE, channels: 9 };
    let error = AudioWriter::new(Cursor::new(Vec::new()), spec).err().unwrap();
    assert_eq!(error.to_string(), "FLAC holds 1 to 8 channels, not 9; use --format wav");
    let nine = vec![vec![0.5; 10]; 9];
    assert_eq!(round_trip(AudioSpec { format: AudioFormat::Wav, ..spec }, &nine), nine);
}
