//! Data sets with several talkers, and with a file for each microphone.

use otolith_data::{
    Format, ProblemKind, check, export, import, load, load_reference_talkers, read_channels, read_samples,
    write_kaldi,
};

use crate::support::{assert_holds, folder, read, sample, wav, write};

#[test]
fn each_talker_has_a_transcript_in_every_format() {
    let data = folder(&[
        ("in/wav.scp", "a a.wav\nb a.wav\nc a.wav\n"),
        ("in/text_spk1", "a one\nb alone\nstray words\n"),
        ("in/text_spk2", "a two\nc second\n"),
    ]);
    write(&data, "in/a.wav", wav(8000, 2, 8000));
    let at = |name: &str| data.path().join(name);
    let checked = check(&at("in"), false).unwrap();
    let problems: Vec<_> = checked.problems.iter().map(|problem| (&*problem.id, problem.kind)).collect();
    assert_eq!(problems, [("stray", ProblemKind::NoAudioEntry), ("c", ProblemKind::EmptyText)]);
    assert_eq!((checked.usable.len(), checked.usable[0].channels), (2, 2));

    export(&at("in"), &at("out.jsonl"), Format::Nemo, false).unwrap();
    export(&at("out.jsonl"), &at("back"), Format::Kaldi, false).unwrap();
    write_kaldi(&load(&at("out.jsonl")).unwrap(), &at("written")).unwrap();
    for name in ["in", "out.jsonl", "back", "written"] {
        let texts: Vec<_> = load(&at(name)).unwrap().into_iter().map(|found| found.talker_texts).collect();
        assert_eq!(texts, [&["one", "two"][..], &["alone"], &["", "second"]], "{name}");
    }
}

#[test]
fn files_are_the_channels_of_one_recording_in_every_format() {
    let line = r#"{"audio_filepath": ["a.wav", "mic b.wav"], "offset": 0.5, "duration": 0.5, "text": "hi"}"#;
    let data = folder(&[("in.jsonl", line)]);
    write(&data, "a.wav", wav(8000, 1, 8000));
    write(&data, "mic b.wav", wav(8000, 1, 7990));
    let at = |name: &str| data.path().join(name);
    export(&at("in.jsonl"), &at("kaldi"), Format::Kaldi, false).unwrap();
    export(&at("kaldi"), &at("lhotse"), Format::Lhotse, false).unwrap();
    import(&at("lhotse"), &at("back"), None).unwrap();
    export(&at("back"), &at("back.jsonl"), Format::Nemo, false).unwrap();
    assert_holds(read(&data, "kaldi/wav.scp"), "mic b.wav\"\n");
    assert_holds(export(&at("kaldi"), &at("x.csv"), Format::Csv, false).unwrap_err(), "several files");

    let whole: Vec<_> = (4000..8000).map(|frame| f32::from(sample(frame, 0)) / 32768.0).collect();
    let padded = [&whole[..3990], &[0.0; 10]].concat();
    for name in ["in.jsonl", "kaldi", "back.jsonl"] {
        let mut utterance = load(&at(name)).unwrap().remove(0);
        assert!(read_channels(&utterance, 8000).unwrap() == [&whole[..], &padded[..]], "{name}");
        assert_eq!(read_samples(&utterance, 8000).unwrap()[3999], whole[3999] / 2.0);
        utterance.channel = Some(1);
        assert!(read_channels(&utterance, 8000).unwrap() == [&whole[..3990]]);
    }
}

#[test]
fn columns_are_told_from_a_path_with_spaces_and_a_bad_file_is_named() {
    let scp =
        "spaces a.wav b.wav\nabsent my take.wav\ncolumns b.wav a.wav\nlost a.wav c.wav\nshort a.wav s.wav\n";
    let data = folder(&[("wav.scp", scp), ("text", "spaces x\nabsent x\ncolumns x\nlost x\nshort x\n")]);
    for (name, channels, frames) in
        [("a.wav", 1, 16_000), ("b.wav", 2, 16_000), ("a.wav b.wav", 1, 900), ("s.wav", 1, 800)]
    {
        write(&data, name, wav(8000, channels, frames));
    }
    let checked = check(data.path(), false).unwrap();
    assert_eq!(checked.usable.iter().map(|found| found.channels).collect::<Vec<_>>(), [1, 3]);
    let expected =
        ["/my take.wav does not exist", "/c.wav does not exist", "/s.wav is cut off after 0.10 s of 2.00 s"];
    assert_eq!(checked.problems.len(), expected.len());
    checked.problems.iter().zip(expected).for_each(|(problem, detail)| assert_holds(problem, detail));
}

#[test]
fn a_talker_with_a_wrong_number_is_refused_by_every_reader() {
    for name in ["text_spk0", "text_spk33", "text_spk01"] {
        let line = format!(r#"{{"audio_filepath": "a.wav", "text_spk1": "one", "{name}": "two"}}"#);
        let data =
            folder(&[("wav.scp", "a a.wav"), ("text_spk1", "a one"), (name, "a two"), ("m.jsonl", &line)]);
        for path in [data.path().into(), data.path().join("m.jsonl")] {
            let expected = format!("`{name}` names no talker");
            assert_holds(load(&path).unwrap_err(), &expected);
            assert_holds(load_reference_talkers(&path).unwrap_err(), &expected);
        }
    }
}

#[test]
fn an_stm_label_is_told_from_a_first_word() {
    let cases = [
        ("a 1 x 0 1 <unk> one", "<unk> one"),
        ("a 1 x 0 1 <o,f0> <unk> one\na 1 x 1 2 <noise> two\na 1 x 2 3 three", "<unk> one <noise> two three"),
        ("a 1 x 0 1 <O> one\na 1 x 1 2 <O> two", "one two"),
        (";; LABEL \"F\" \"Female\" \"Women\"\na 1 x 0 1 <F> one\na 1 x 1 2 two", "one two"),
    ];
    for (stm, text) in cases {
        let data = folder(&[("a.stm", stm)]);
        assert_eq!(load_reference_talkers(&data.path().join("a.stm")).unwrap()[0].text, text);
    }
}
