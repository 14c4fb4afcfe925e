//! Mixtures and rooms, judged by measuring the audio.

use std::collections::HashSet;
use std::path::Path;

use fastrand::Rng;
use otolith_audio::AudioFormat;
use otolith_data::scene::{self, Mix, Options, Settings, Simulator, Speakers};
use otolith_data::{check, load, read_channels, read_samples};
use serde_json::{Value, json};

use crate::support::{assert_holds, folder, read, wav, write};

const RATE: u32 = 8_000;
const OPTIONS: Options = Options {
    in_rooms: true,
    count: Some(4),
    seed: 3,
    rate: Some(RATE),
    format: AudioFormat::Wav,
    images: true,
    allow_commands: false,
};

fn settings(table: Value) -> Settings {
    serde_json::from_value(table).unwrap()
}

fn speech() -> Vec<Vec<f32>> {
    let utterances = load("../../samples".as_ref()).unwrap();
    [0, 5, 9].map(|index| read_samples(&utterances[index], RATE).unwrap()).into()
}

fn decibels(a: &[f32], b: &[f32]) -> f64 {
    let energy = |samples: &[f32]| samples.iter().map(|&sample| f64::from(sample).powi(2)).sum::<f64>();
    10.0 * (energy(a) / energy(b)).log10()
}

/// The speech at the first microphone, and the rest.
fn speech_and_noise(mixture: &[f32], images: &[Vec<f32>]) -> (Vec<f32>, Vec<f32>) {
    let speech = (0..mixture.len()).map(|at| images.iter().map(|image| image[at]).sum::<f32>());
    speech.zip(mixture).map(|(speech, all)| (speech, all - speech)).unzip()
}

#[test]
fn talkers_are_added_at_their_ratios_and_overlaps() {
    let sources = speech();
    let lengths: Vec<_> = sources.iter().map(Vec::len).collect();
    let settings = settings(json!({ "ratio_db": [-20, -20], "overlap": [0.5, 0.5] }));
    let mix = Mix::draw(&settings, &lengths, RATE, &mut Rng::with_seed(0));
    let scene = mix.render(&sources);

    let overlap = lengths[0] - mix.talkers[1].start;
    assert!(overlap.abs_diff(lengths[0].min(lengths[1]) / 2) <= 1);
    assert!(scene.images[1][..mix.talkers[1].start].iter().all(|&sample| sample == 0.0));
    assert!((decibels(&scene.images[0], &scene.images[2]) + 20.0).abs() < 0.01);
    assert!(scene.mixture[0].iter().all(|sample| sample.abs() < 1.0));
    let (speech, noise) = speech_and_noise(&scene.mixture[0], &scene.images);
    assert!(decibels(&speech, &noise) > 100.0);
}

#[test]
fn levels_hold_at_the_first_of_the_chosen_microphones() {
    let (sources, mut rng) = (&speech()[..2], Rng::with_seed(1));
    let settings = settings(json!({ "room": { "rt60_seconds": [0.25, 0.25], "microphones": [3, 3] } }));
    let room = Simulator::new(&settings, RATE, false).unwrap().draw_room(3, 5000, &mut rng).unwrap();
    let mut mix = Mix::draw(&settings, &[sources[0].len(), sources[1].len()], RATE, &mut rng);
    mix.talkers[1].ratio_db = 4.0;

    for (snr_db, sensor_snr_db) in [(Some(7.0), None), (None, Some(7.0))] {
        let scene = Mix { snr_db, sensor_snr_db, ..mix.clone() }.render_in(&room, &[2, 0], sources, &mut rng);
        let (speech, noise) = speech_and_noise(&scene.mixture[0], &scene.images);
        assert_eq!(scene.mixture.len(), 2);
        assert!((decibels(&scene.images[0], &scene.images[1]) - 4.0).abs() < 0.01);
        assert!((decibels(&speech, &noise) - 7.0).abs() < 0.1);
    }

    // The first microphone is rendered talker by talker, and the others at once.
    let quiet = Mix { snr_db: None, sensor_snr_db: None, ..mix };
    let twice = quiet.render_in(&room, &[1, 1], sources, &mut rng).mixture;
    let (same, error) = speech_and_noise(&twice[0], &twice[1..]);
    assert!(decibels(&same, &error) > 100.0);
}

#[test]
fn partners_are_any_utterance_of_another_speaker() {
    let names = [Some("a"), Some("b"), None, Some("a"), Some("c"), Some("b"), None];
    let (speakers, mut rng) = (Speakers::new(names), Rng::with_seed(0));
    let drawn: HashSet<_> = (0..500).map(|_| speakers.draw(1, 3, &mut rng)).collect();
    let allowed = [0, 2, 3, 4, 6].into_iter().flat_map(|b| [0, 2, 3, 4, 6].map(|c| vec![1, b, c]));
    let allowed =
        allowed.filter(|scene| scene[1] != scene[2] && scene[1..] != [0, 3] && scene[1..] != [3, 0]);
    assert_eq!((speakers.count(), drawn), (5, allowed.collect()));
}

#[test]
fn impossible_settings_are_named() {
    assert_eq!(Settings::default().check(), Ok(()));
    assert!(serde_json::from_value::<Settings>(json!({ "room": { "rt60": [0.2, 0.3] } })).is_err());
    for (table, message) in [
        (json!({ "ratio_db": [5, 0] }), "ratio_db runs from 5 to 0"),
        (json!({ "talkers": [0, 2] }), "talkers has the value 0"),
        (json!({ "overlap": [0, 1], "offset_seconds": [0, 1] }), "give one"),
        (json!({ "room": { "rt60_seconds": [0.05, 0.3] } }), "cannot go below 0.17"),
        (json!({ "room": { "distance_m": [20, 20] } }), "room.distance_m starts at 20"),
        (json!({ "room": { "responses": "x", "microphones": [2, 2] } }), "room.responses fixes"),
        (json!({ "noise": { "sources": [0, 0], "path": "x" } }), "noise.sources is 0"),
    ] {
        assert_holds(settings(table).check().unwrap_err(), message);
    }
}

#[test]
fn a_written_set_is_usable_true_to_its_records_and_the_same_on_any_threads() {
    let samples = Path::new("../../samples").canonicalize().unwrap();
    let line = |(number, speaker)| {
        let file = samples.join(format!("cards-{number}.wav"));
        format!("{}\n", json!({ "audio_filepath": file, "speaker": speaker, "text": "clubs" }))
    };
    let output =
        folder(&[("in.jsonl", &(1..).zip(["ann", "ann", "ann", "bob"]).map(line).collect::<String>())]);
    let settings = settings(json!({ "room": { "rt60_seconds": [0.2, 0.3] }, "offset_seconds": [0, 1] }));
    for threads in [1, 3] {
        let target = output.path().join(threads.to_string());
        let write = || scene::write(&output.path().join("in.jsonl"), &target, &settings, OPTIONS, |_| {});
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(write).unwrap();
    }
    assert_eq!(read(&output, "1/scenes.jsonl"), read(&output, "3/scenes.jsonl"));

    let checked = check(&output.path().join("1"), false).unwrap();
    assert_eq!((checked.usable.len(), checked.problems.len()), (4, 0));
    let [again, first, second] =
        ["3", "1/spk1.scp", "1/spk2.scp"].map(|name| load(&output.path().join(name)).unwrap());
    let records: Vec<Value> =
        read(&output, "1/scenes.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for (index, scene) in checked.usable.iter().enumerate() {
        let record = records.iter().find(|record| record["id"] == scene.utterance.id).unwrap();
        let mixture = read_channels(&scene.utterance, RATE).unwrap();
        assert!(mixture == read_channels(&again[index], RATE).unwrap());
        assert_eq!(scene.channels, record["room"]["microphones_m"].as_array().unwrap().len());
        assert_eq!(scene.utterance.talker_texts.len(), 2);
        assert_ne!(record["talkers"][0]["speaker"], record["talkers"][1]["speaker"]);

        let images = [&first, &second].map(|images| read_samples(&images[index], RATE).unwrap());
        let (speech, noise) = speech_and_noise(&mixture[0], &images);
        assert!(
            (decibels(&images[0], &images[1]) - record["talkers"][1]["ratio_db"].as_f64().unwrap()).abs()
                < 0.01
        );
        assert!((decibels(&speech, &noise) - record["snr_db"].as_f64().unwrap()).abs() < 0.5);
    }
}

#[test]
fn measured_responses_give_the_array_and_need_a_place_for_each_talker() {
    let responses = folder(&[]);
    write(&responses, "hall/left.wav", wav(RATE, 3, 200));
    let settings = settings(json!({ "room": { "responses": responses.path() } }));
    let simulator = || Simulator::new(&settings, RATE, false);
    assert_holds(simulator().err().unwrap(), "hall: it has 1 response(s) of 3 channel(s), but 2 talkers");

    write(&responses, "hall/right.wav", wav(RATE, 3, 100));
    let room = simulator().unwrap().draw_room(2, 1000, &mut Rng::with_seed(0)).unwrap();
    let places = json!(room)["responses"].clone();
    assert_eq!(room.microphones(), 3);
    assert_ne!(places[0], places[1]);
}
