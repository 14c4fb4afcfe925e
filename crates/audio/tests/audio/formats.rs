//! Files from real encoders.

use otolith_audio::{AudioStream, Channels, EXTENSIONS, Error, looks_like_media};

use crate::support::*;

const EXCERPT: usize = 6400;
const EXACT: f32 = f32::INFINITY;

#[test]
fn every_format_gives_back_the_speech_on_time() {
    let speech = speech();
    let whole = speech.len();
    // The last column is the encoder padding that the file gives no way to remove.
    let cases = [
        ("ulaw.wav", 35.0, EXCERPT, 0),
        ("ulaw.sph", 35.0, EXCERPT, 0),
        ("alaw.caf", 35.0, EXCERPT, 0),
        ("pcm.aiff", EXACT, EXCERPT, 0),
        ("ima.aiff", 10.0, EXCERPT, 0),
        ("alac.m4a", EXACT, EXCERPT, 0),
        ("alac.caf", EXACT, EXCERPT, 0),
        ("piped.caf", EXACT, EXCERPT, 0),
        ("ima.wav", 10.0, whole, 2041),
        ("ms.wav", 10.0, whole, 2036),
        ("speech.flac", EXACT, whole, 0),
        ("speech.mp3", 10.0, whole, 1),
        ("vorbis.ogg", 10.0, whole, 0),
        ("aac.m4a", 10.0, whole, 16),
        ("video.mp4", 10.0, whole, 16),
        ("silk.opus", 4.0, whole, 0),
        ("hybrid.opus", 4.0, whole, 0),
        ("celt.webm", 10.0, whole, 320),
        ("piped.webm", 4.0, whole, 320),
    ];
    for (name, least_snr, length, padding) in cases {
        let decoded = decode(&fixture(name));
        assert!((length..=length + padding).contains(&decoded.len()), "{name}: {} samples", decoded.len());
        // The filters of Opus's speech modes shift the phase a little.
        let (lag, is_speech_mode) = (lag(&speech, &decoded), least_snr < 10.0);
        assert!(lag.abs() <= is_speech_mode.into(), "{name} is {lag} samples late");
        assert!(snr(&speech, &decoded) >= least_snr, "{name}: {} dB", snr(&speech, &decoded));
        if let Some(duration) = open(&fixture(name), Via::File, Channels::Mix).unwrap().duration() {
            // ffmpeg's CAF header counts the last packet as a full one.
            let tolerance = if name == "alac.caf" { 0.256 } else { 0.03 };
            assert!(
                (duration - decoded.len() as f64 / f64::from(RATE)).abs() < tolerance,
                "{name}: {duration} s"
            );
        }
    }
}

#[test]
fn streams_that_do_not_state_their_delay_keep_it_and_lose_nothing() {
    let speech = speech();
    for (name, delay, silence) in [("adts.aac", 1024, 0), ("untagged.mp3", 1105, 4 * RATE as usize)] {
        let decoded = decode(&fixture(name));
        assert!(decoded.len() >= delay + speech.len() + silence, "{name}: {} samples", decoded.len());
        assert!(snr(&speech, &decoded[delay..]) > 10.0, "{name}");
    }
}

#[test]
fn surround_opus_has_its_centre_where_wav_does() {
    let (channels, _) = drain(open(&fixture("centre.opus"), Via::File, Channels::Split).unwrap());
    let has_speech: Vec<bool> = channels.iter().map(|channel| snr(&speech(), channel) > 6.0).collect();
    assert_eq!(has_speech, [false, false, true, false, false, false]);
}

#[test]
fn chained_ogg_streams_play_one_after_the_other() {
    let (first, second) = (fixture("silk.opus"), fixture("hybrid.opus"));
    let (decoded, length) = (decode(&[first, second.clone()].concat()), speech().len());
    assert_eq!(decoded.len(), 2 * length);
    assert!(snr(&decode(&second), &decoded[length..]) > 40.0);
}

#[test]
fn a_change_of_sample_rate_is_refused_after_the_first_part() {
    let (decoded, error) = salvage(&[fixture("vorbis.ogg"), fixture("hybrid.opus")].concat(), Via::File);
    assert!(decoded.starts_with(&decode(&fixture("vorbis.ogg"))));
    assert!(error.unwrap().to_string().contains("from 16000 to 48000 Hz"));
}

#[test]
fn joined_mp3_files_run_past_the_first_header() {
    assert!(decode(&fixture("speech.mp3").repeat(2)).len() >= 2 * speech().len());
}

#[test]
fn tags_and_half_frames_before_the_audio_are_passed_over() {
    let tag = [&b"ID3\x03\0\0\0\0\x01\0"[..], &[0xff; 128]].concat();
    assert_eq!(decode(&[tag, fixture("speech.flac")].concat()), speech());
    assert!(decode(&fixture("untagged.mp3")[100..]).len() > 4 * RATE as usize);
}

#[test]
fn unreadable_codecs_come_with_the_command_that_converts_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Ann's call");
    let shorten = format!(
        "{:1024}",
        "NIST_1A\n   1024\nsample_rate -i 8000\nsample_coding -s26 pcm,embedded-shorten-v2.00\n"
    );
    let cases = [
        (fixture("ac3.mkv"), "AC-3"),
        (fixture("surround.m4a"), "AAC with more than two channels"),
        (b"#!AMR\n\x3c".to_vec(), "AMR"),
        (wav(&wav_format(0x31, 1, 8000, 0), &[0; 65]), "GSM"),
        (shorten.into_bytes(), "shorten"),
    ];
    for (bytes, codec) in cases {
        std::fs::write(&path, bytes).unwrap();
        let error = AudioStream::open(&path, RATE, Channels::Mix).err().unwrap();
        let message = error.to_string();
        assert!(matches!(error, Error::Unsupported { .. }) && message.contains(codec), "{message}");
        assert!(message.ends_with(r"Ann'\''s call' -f wav - | otolith transcribe -"), "{message}");
        assert!(looks_like_media(&path));
    }
}

#[test]
fn media_is_known_by_content_and_by_extension() {
    for name in all_fixtures() {
        assert!(looks_like_media(on_disk(&fixture(&name)).path()), "{name}");
        assert!(EXTENSIONS.contains(&name.rsplit('.').next().unwrap()), "{name}");
    }
}

#[test]
fn other_files_are_not_audio() {
    let mut random = fastrand::Rng::with_seed(1);
    let cases = [
        b"one line of a transcript\n".to_vec(),
        "\u{feff}UTF-16 starts like MPEG. ".repeat(99).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        b"\0\0\0\x18ftypheic\0\0\0\0mif1heic".to_vec(),
        speech().iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()).collect(),
        (0..50_000).map(|_| random.u8(..)).collect(),
    ];
    for bytes in cases {
        assert!(!looks_like_media(on_disk(&bytes).path()));
        assert!(matches!(salvage(&bytes, Via::Pipe).1, Some(Error::NotAudio { .. })));
    }
    assert!(matches!(salvage(&fixture("mute.mp4"), Via::File).1, Some(Error::NotAudio { .. })));
    assert!(matches!(salvage(b"", Via::File).1, Some(Error::Empty { .. })));
}

#[test]
fn missing_files_and_folders_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for path in [&folder.path().join("absent.wav"), folder.path()] {
        let error = otolith_audio::read_mono(path, RATE).unwrap_err();
        assert!(matches!(error, Error::Io { .. }) && error.to_string().contains(path.to_str().unwrap()));
    }
}

#[test]
fn a_pipe_is_decoded_as_it_arrives_on_any_thread() {
    let header = wav(&wav_format(1, 2, 44_100, 16), &[]);
    let endless = std::io::Read::chain(std::io::Cursor::new(header), std::io::repeat(0));
    let mut stream = AudioStream::from_reader("pipe", Box::new(endless), RATE, Channels::Mix).unwrap();
    assert_eq!(stream.duration(), None);
    let block = std::thread::spawn(move || stream.next_block()).join().unwrap().unwrap().unwrap();
    assert!((1..RATE as usize).contains(&block[0].len()));
}
