//! Joined utterances, judged by counting what is drawn and by reading the audio back.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use otolith_audio::AudioFormat;
use otolith_data::concat::{self, Options, Settings, Source, draw};
use otolith_data::scene::{self, Speakers};
use otolith_data::{
    Format, ProblemKind, SplitOptions, check, export, load, load_translations, read_samples, read_sentences,
    split,
};
use otolith_text::language::{runs, sequence};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{assert_holds, folder, read, wav, write};

const RATE: u32 = 8_000;
const OPTIONS: Options = Options { seed: 1, rate: None, format: AudioFormat::Wav, allow_commands: false };

fn sources(languages: &[(&'static str, usize, f64)]) -> Vec<Source<'static>> {
    languages
        .iter()
        .flat_map(|&(language, count, seconds)| vec![Source { language, seconds }; count])
        .collect()
}

fn seconds(sources: &[Source], parts: &[usize]) -> f64 {
    parts.iter().map(|&part| sources[part].seconds).sum()
}

/// Four utterances in three languages. All but `d` can be put into English.
fn corpus() -> TempDir {
    let data = folder(&[
        ("in/wav.scp", "a a.wav\nb b.wav\nc c.wav\nd d.wav\n"),
        ("in/text", "a one\nb zwei\nc trois\nd vier\n"),
        ("in/text.en", "b two\nc three\n"),
        ("in/text.bak", "a uno\n"),
        ("in/utt2lang", "a en-US\nb DE\nc fr\nd de_AT\n"),
        ("in/utt2spk", "a ann\nb bob\nc cy\nd di\n"),
    ]);
    for (id, frames) in ["a", "b", "c", "d"].into_iter().zip([4_000, 5_000, 6_000, 7_000]) {
        write(&data, &format!("in/{id}.wav"), wav(RATE, 1, frames));
    }
    data
}

fn join(data: &TempDir, input: &str, output: &str) -> Result<otolith_data::Report, otolith_data::Error> {
    let settings = Settings { hours: Some(0.01), max_uses: 100, ..Settings::default() };
    concat::write(&data.path().join(input), &data.path().join(output), &settings, OPTIONS, |_| ())
}

fn mix(data: &TempDir, input: &str, output: &str) -> Vec<otolith_data::Utterance> {
    let Options { seed, rate, format, allow_commands } = OPTIONS;
    let options = scene::Options {
        in_rooms: false,
        count: Some(200),
        seed,
        rate,
        format,
        images: false,
        allow_commands,
    };
    let (settings, output) =
        (scene::Settings { talkers: [2, 2], ..Default::default() }, data.path().join(output));
    scene::write(&data.path().join(input), &output, &settings, options, |_| ()).unwrap();
    load(&output).unwrap()
}

#[test]
fn a_language_gets_the_mean_of_its_own_and_an_equal_share_of_the_time() {
    let sources = sources(&[("big", 9_000, 4.0), ("small", 4_000, 1.0)]);
    let joined = draw(&sources, &Settings::default(), &mut Rng::with_seed(0));
    let parts = joined.concat();
    let total = seconds(&sources, &parts);
    assert!((40_000.0..40_012.0).contains(&total), "{total}");
    let small = parts.iter().filter(|&&part| part >= 9_000).count() as f64;
    assert!((small / total - (0.1 + 0.5) / 2.0).abs() < 0.01);
    for count in 1..=3 {
        let share = joined.iter().filter(|parts| parts.len() == count).count() as f64 / joined.len() as f64;
        assert!((share - 1.0 / 3.0).abs() < 0.02);
    }
    // Three rounds of the small language, and not all of one of the big.
    let mut uses = vec![0; sources.len()];
    parts.iter().for_each(|&part| uses[part] += 1);
    assert!(uses[..9_000].iter().all(|&uses| uses <= 1));
    assert!(uses[9_000..].iter().max().unwrap() - uses[9_000..].iter().min().unwrap() <= 1);
}

#[test]
fn limits_on_length_reuse_and_parts_hold() {
    let sources = sources(&[("a", 50, 2.0), ("b", 2, 3.0), ("c", 20, 19.0), ("d", 3, 31.0)]);
    for (seed, fewest) in (0..20).zip([1, 2].into_iter().cycle()) {
        let settings = Settings { parts: [fewest, 3], hours: Some(100.0), ..Settings::default() };
        let joined = draw(&sources, &settings, &mut Rng::with_seed(seed));
        for parts in &joined {
            assert!((fewest..=3).contains(&parts.len()) && seconds(&sources, parts) <= 30.0);
            assert_eq!(BTreeSet::from_iter(parts).len(), parts.len());
        }
        let parts = joined.concat();
        for source in 0..72 {
            let uses = parts.iter().filter(|&&part| part == source).count();
            assert!(uses == 5 || uses < 5 && fewest > 1);
        }
    }
}

#[test]
fn audio_tokens_speakers_and_translations_follow_the_records() {
    let data = corpus();
    assert!(join(&data, "in", "out").unwrap().notes.is_empty());
    let by_id = |name| -> HashMap<_, _> {
        load(&data.path().join(name)).unwrap().into_iter().map(|each| (each.id.clone(), each)).collect()
    };
    let (sources, joined) = (by_id("in"), by_id("out"));
    let translations = load_translations(&data.path().join("out"), "EN").unwrap();
    let facts = HashMap::from([
        ("a", ("[EN] one", "en", Some("one"))),
        ("b", ("[DE] zwei", "de", Some("two"))),
        ("c", ("[FR] trois", "fr", Some("three"))),
        ("d", ("[DE] vier", "de", None)),
    ]);
    for line in read(&data, "out/parts.jsonl").lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let (utterance, parts) =
            (&joined[record["id"].as_str().unwrap()], record["parts"].as_array().unwrap());
        let ids: Vec<_> = parts.iter().map(|part| part["utterance"].as_str().unwrap()).collect();
        let samples = read_samples(utterance, RATE).unwrap();
        for (part, id) in parts.iter().zip(&ids) {
            let [start, end] =
                ["start", "end"].map(|key| (part[key].as_f64().unwrap() * 8e3).round() as usize);
            assert!(samples[start..end] == read_samples(&sources[*id], RATE).unwrap());
        }

        let texts: Vec<_> = ids.iter().map(|id| facts[id].0).collect();
        assert_eq!(utterance.text, Some(texts.join(" ")));
        let languages: BTreeSet<_> = ids.iter().map(|id| facts[id].1).collect();
        assert_eq!(
            utterance.language.as_deref(),
            languages.first().copied().filter(|_| languages.len() == 1)
        );
        let speakers: BTreeSet<_> = ids.iter().map(|id| sources[*id].speaker.clone().unwrap()).collect();
        assert_eq!(utterance.speaker, Some(Vec::from_iter(speakers).join("+")));
        let english = ids.iter().map(|id| facts[id].2).collect::<Option<Vec<_>>>().filter(|_| ids != ["a"]);
        let written = translations.iter().find(|translation| translation.id == utterance.id);
        assert_eq!(written.map(|translation| translation.text.clone()), english.map(|words| words.join(" ")));
    }
    assert!(!data.path().join("out/text.bak").exists());

    export(&data.path().join("in"), &data.path().join("in.jsonl"), Format::Nemo, false).unwrap();
    join(&data, "in.jsonl", "again").unwrap();
    for table in ["text", "text.en", "utt2spk", "utt2lang", "parts.jsonl"] {
        assert_eq!(read(&data, &format!("again/{table}")), read(&data, &format!("out/{table}")));
    }
}

#[test]
fn mixed_talkers_keep_their_languages_and_have_different_voices() {
    let data = corpus();
    for mixture in mix(&data, "in", "plain") {
        let expected = ["[EN] one", "[DE] zwei", "[FR] trois", "[DE] vier"];
        assert!(mixture.talker_texts.iter().all(|text| expected.contains(&text.as_str())));
        assert_eq!(mixture.language.is_some(), mixture.languages().len() == 1);
    }
    join(&data, "in", "joined").unwrap();
    let mixtures = mix(&data, "joined", "both");
    assert!(
        mixtures.iter().any(|mixture| mixture.talker_texts.iter().all(|text| sequence(text, None).len() > 1))
    );
    for mixture in &mixtures {
        // Each voice has one word.
        let words: Vec<_> =
            mixture.talker_texts.iter().flat_map(|text| runs(text)).map(|run| run.text).collect();
        assert_eq!(BTreeSet::from_iter(&words).len(), words.len(), "{}", mixture.id);
    }

    let speakers = Speakers::new(["a+b+c", "a+b", "b+c", "c"].map(Some));
    assert_eq!(speakers.draw(0, 2, &mut Rng::with_seed(0)), [0, 3]);
}

#[test]
fn other_commands_do_not_take_tokens_for_words() {
    let data = corpus();
    join(&data, "in", "out").unwrap();
    assert!(read_sentences(&data.path().join("out")).unwrap().iter().all(|sentence| !sentence.contains('[')));
    let report =
        split(&data.path().join("out"), &data.path().join("parts"), SplitOptions::default()).unwrap();
    assert!(report.notes.iter().any(|note| note.contains("split first, and join each part")));

    write(&data, "in/text", format!("a [EN]\nb {}zwei\nc trois\nd vier\n", "[DE] ".repeat(20)));
    let problems = check(&data.path().join("in"), false).unwrap().problems;
    assert_eq!(Vec::from_iter(problems.iter().map(|problem| problem.kind)), [ProblemKind::EmptyText]);
}

#[test]
fn an_utterance_without_a_language_is_named() {
    let data = corpus();
    write(&data, "in/utt2lang", "a en\nb de\nd de\n");
    assert_holds(join(&data, "in", "out").unwrap_err(), "`c` has no language");
    assert!(!data.path().join("out").exists());
    write(&data, "in/text", "a one\nb zwei\nc [FR] trois\nd vier\n");
    join(&data, "in", "out").unwrap();
}
