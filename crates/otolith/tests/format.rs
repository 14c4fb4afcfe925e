//! The output formats.

use otolith::format::Writer;
use otolith::{Event, Format, Segment, Transcript, Word};
use unicode_width::UnicodeWidthStr;

/// Words of 0.3 s each, with a pause of a second for each `|`.
fn segment(start: f64, text: &str, channel: Option<usize>) -> Segment {
    let (mut end, mut words) = (start, Vec::new());
    for word in text.split(' ') {
        if word == "|" {
            end += 1.0;
        } else {
            words.push(Word {
                word: word.into(),
                start: end,
                end: end + 0.3,
                confidence: 0.98765,
                ..Word::default()
            });
            end += 0.3;
        }
    }
    Segment {
        start,
        end,
        text: text.replace("| ", ""),
        language: Some("en".into()),
        channel,
        speaker: None,
        words,
    }
}

fn part(id: &str, recording: &str, channels: usize, segments: Vec<Segment>) -> Vec<Event> {
    let duration = segments.iter().map(|segment| segment.end + 2.0).fold(1.0, f64::max);
    let mut events =
        vec![Event::Start { id: id.into(), recording: recording.into(), channels, talkers: None }];
    events.extend(segments.into_iter().map(Event::Segment));
    events.push(Event::End { duration });
    events
}

fn write(format: Format, parts: &[Vec<Event>]) -> String {
    let mut writer = Writer::with_ids(format, Vec::new());
    parts.iter().flatten().for_each(|event| writer.write(event).unwrap());
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

fn render(format: Format, segments: Vec<Segment>) -> String {
    Transcript::new("a".into(), "a".into(), 9999.0, segments).render(format)
}

/// The start, end and text of each cue.
fn parse_srt(srt: &str) -> Vec<(u64, u64, String)> {
    let time = |stamp: &str| {
        stamp
            .split([':', ','])
            .zip([3_600_000, 60_000, 1000, 1])
            .map(|(n, unit)| n.parse::<u64>().unwrap() * unit)
            .sum()
    };
    let cue = |(index, block): (usize, &str)| {
        let fields: Vec<_> = block.splitn(3, '\n').collect();
        assert_eq!(fields[0], (index + 1).to_string());
        let (start, end) = fields[1].split_once(" --> ").unwrap();
        (time(start), time(end), fields[2].to_owned())
    };
    srt.split_terminator("\n\n").enumerate().map(cue).collect()
}

#[test]
fn each_format_writes_one_recording() {
    let segments = || vec![segment(0.40004, "Hello there.", None), segment(3661.0, "Bye.", None)];
    let cases = [
        (Format::Txt, "Hello there.\nBye.\n"),
        (Format::Kaldi, "a Hello there. Bye.\n"),
        (
            Format::Ctm,
            "a 1 0.400 0.300 Hello 0.988\na 1 0.700 0.300 there. 0.988\na 1 3661.000 0.300 Bye. 0.988\n",
        ),
        (
            Format::Srt,
            "1\n00:00:00,400 --> 00:00:01,400\nHello there.\n\n2\n01:01:01,000 --> 01:01:02,000\nBye.\n\n",
        ),
        (
            Format::Vtt,
            "WEBVTT\n\n00:00:00.400 --> 00:00:01.400\nHello there.\n\n01:01:01.000 --> 01:01:02.000\nBye.\n\n",
        ),
    ];
    for (format, expected) in cases {
        assert_eq!(render(format, segments()), expected);
        assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
    }
    assert_eq!(render(Format::Vtt, vec![]), "WEBVTT\n\n");
}

#[test]
fn json_rounds_and_leaves_out_what_is_unknown() {
    let parts =
        [part("u1", "call", 1, vec![segment(0.40004, "Hi.", None)]), part("quiet", "quiet", 1, vec![])];
    let expected = concat!(
        r#"{"id":"u1","recording":"call","duration":2.7,"language":"en","text":"Hi.","segments":[{"start":0.4,"#,
        r#""end":0.7,"text":"Hi.","language":"en","words":[{"word":"Hi.","start":0.4,"end":0.7,"confidence":0.988}]}]}"#,
        "\n",
        r#"{"id":"quiet","duration":1.0,"text":"","segments":[]}"#,
        "\n",
    );
    assert_eq!(write(Format::Json, &parts), expected);
}

#[test]
fn several_recordings_are_named_without_breaking_columns() {
    let parts =
        [part("my call", "my call", 1, vec![segment(0.0, "Hi.", None)]), part("a\nb", "a\nb", 1, vec![])];
    assert_eq!(write(Format::Txt, &parts), "my call: Hi.\na b:\n");
    assert_eq!(write(Format::Kaldi, &parts), "my_call Hi.\na_b\n");
    assert_eq!(write(Format::Ctm, &parts), "my_call 1 0.000 0.300 Hi. 0.988\n");
}

#[test]
fn every_format_shows_channels() {
    let parts = [part("a", "a", 3, vec![segment(0.0, "Hi.", Some(2)), segment(0.1, "Yes?", Some(1))])];
    assert_eq!(write(Format::Txt, &parts), "a: [ch2] Hi.\na: [ch1] Yes?\n");
    assert_eq!(write(Format::Kaldi, &parts), "a-1 Yes?\na-2 Hi.\na-3\n");
    assert_eq!(write(Format::Ctm, &parts), "a 1 0.100 0.300 Yes? 0.988\na 2 0.000 0.300 Hi. 0.988\n");
    assert!(write(Format::Json, &parts).contains(r#""channel":2"#));
    let cues = parse_srt(&write(Format::Srt, &parts));
    assert_eq!(cues, [(0, 1000, "[ch2] Hi.".into()), (100, 1100, "[ch1] Yes?".into())]);
}

#[test]
fn overlapping_parts_share_the_timeline_of_their_recording() {
    let parts = [
        part("u1", "call", 1, vec![segment(10.0, "One.", None), segment(20.0, "Three.", None)]),
        part("u2", "call", 1, vec![segment(15.0, "Two.", None)]),
    ];
    let starts: Vec<_> = parse_srt(&write(Format::Srt, &parts)).iter().map(|cue| cue.0).collect();
    assert_eq!(starts, [10_000, 15_000, 20_000]);
    assert_eq!(write(Format::Ctm, &parts).lines().nth(1), Some("call 1 15.000 0.300 Two. 0.988"));
}

#[test]
fn the_words_of_talkers_who_overlap_are_in_time_order() {
    let spoken = |speaker, start, text| Segment { speaker: Some(speaker), ..segment(start, text, None) };
    let ctm = render(Format::Ctm, vec![spoken(1, 0.0, "One | three."), spoken(2, 0.5, "Two.")]);
    let words: Vec<_> = ctm.lines().filter_map(|line| line.split(' ').nth(4)).collect();
    assert_eq!(words, ["One", "Two.", "three."]);
}

#[test]
fn results_appear_before_the_recording_ends() {
    for format in [Format::Txt, Format::Ctm, Format::Srt, Format::Vtt] {
        let mut output = Vec::new();
        let mut writer = Writer::new(format, &mut output);
        let events = part("a", "a", 1, vec![segment(0.0, "Early.", None), segment(5.0, "Late.", None)]);
        events[..3].iter().for_each(|event| writer.write(event).unwrap());
        drop(writer);
        assert!(String::from_utf8(output).unwrap().contains("Early."), "{format}");
    }
}

#[test]
fn subtitles_break_at_sensible_places() {
    let cases: [(&str, &[&str]); 5] = [
        ("This sentence fits on a single line.", &["This sentence fits on a single line."]),
        (
            "When the rain stopped, we all walked back to town.",
            &["When the rain stopped,\nwe all walked back to town."],
        ),
        (
            "Last Monday they all took the early train going northwards",
            &["Last Monday they all took\nthe early train going northwards"],
        ),
        (
            "we waited for an hour | | and then nobody came",
            &["we waited for an hour", "and then nobody came"],
        ),
        (
            "The committee met on Tuesday to discuss the budget, but nobody had remembered to invite Mr. Dashwood or his sister.",
            &[
                "The committee met on Tuesday\nto discuss the budget,",
                "but nobody had remembered\nto invite Mr. Dashwood or his sister.",
            ],
        ),
    ];
    for (text, expected) in cases {
        let cues = parse_srt(&render(Format::Srt, vec![segment(0.0, text, None)]));
        assert_eq!(cues.iter().map(|cue| cue.2.as_str()).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn brief_sentences_share_a_cue() {
    let cues =
        parse_srt(&render(Format::Srt, vec![segment(0.0, "No.", None), segment(0.3, "Not at all.", None)]));
    assert_eq!(cues, [(0, 1200, "No. Not at all.".into())]);
}

#[test]
fn subtitle_text_is_never_markup() {
    let segments = || vec![segment(0.0, "<i> R&D --> {\\an8} a\n\nb", None)];
    assert!(render(Format::Vtt, segments()).ends_with("\n&lt;i&gt; R&amp;D --&gt; {\\an8} a b\n\n"));
    assert!(render(Format::Srt, segments()).ends_with("\n‹i› R&D --› (\\an8) a b\n\n"));
}

#[test]
fn subtitles_keep_their_limits_on_random_speech() {
    let long_word = "ü".repeat(100);
    let vocabulary =
        ["a", "the", "and", "word", "yes.", "well,", "|", "extraordinarily", "слово", &long_word];
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let talks_over = seed % 2 == 1;
        let mut segments = Vec::new();
        for channel in 1..=2 {
            let mut start = 0.0;
            for _ in 0..8 {
                let words: Vec<_> = (0..rng.usize(0..30)).map(|_| rng.choice(vocabulary).unwrap()).collect();
                let next = segment(start, format!("so {}", words.join(" ")).trim_end(), Some(channel));
                start = if talks_over { start } else { next.end } + 2.0 * rng.f64();
                segments.push(next);
            }
        }
        segments.sort_by(|a, b| a.start.total_cmp(&b.start));
        let cues = parse_srt(&render(Format::Srt, segments.clone()));

        assert!(cues.is_sorted_by_key(|cue| cue.0), "seed {seed}");
        for (start, end, text) in &cues {
            assert!((200..=7000).contains(&(end - start)), "seed {seed}: {start} to {end}");
            assert!(
                text.lines().count() <= 2 && text.lines().all(|line| line.chars().count() <= 42),
                "{text}"
            );
        }
        for channel in 1..=2 {
            let label = format!("[ch{channel}] ");
            let own: Vec<_> = cues.iter().filter(|cue| cue.2.starts_with(&label)).collect();
            assert!(own.windows(2).all(|pair| pair[0].1 <= pair[1].0), "seed {seed}");

            let shown: String = own.iter().flat_map(|cue| cue.2[label.len()..].split_whitespace()).collect();
            let spoken = segments.iter().filter(|segment| segment.channel == Some(channel));
            let spoken: String =
                spoken.flat_map(|segment| &segment.words).map(|word| word.word.as_str()).collect();
            assert!(if talks_over { shown.len() == spoken.len() } else { shown == spoken }, "seed {seed}");
        }
    }
}

/// Words of 0.2 s each, which a space or a `/` parts. Only the space is written.
fn unspaced(start: f64, language: &str, text: &str) -> Segment {
    let pieces = text.split(' ').enumerate().flat_map(|(phrase, text)| {
        text.split('/').enumerate().map(move |(index, word)| (word, phrase == 0 || index > 0))
    });
    let words = pieces.zip(0..).map(|((word, attached), index)| {
        let start = start + 0.2 * f64::from(index);
        Word {
            word: word.into(),
            start,
            end: start + 0.2,
            confidence: 1.0,
            language: Some(language.into()),
            attached,
        }
    });
    let words: Vec<_> = words.collect();
    let (end, text) = (words[words.len() - 1].end, text.replace('/', ""));
    Segment { start, end, text, language: Some(language.into()), words, ..Segment::default() }
}

fn cue_texts(segments: Vec<Segment>) -> Vec<String> {
    parse_srt(&render(Format::Srt, segments)).into_iter().map(|cue| cue.2).collect()
}

#[test]
fn no_space_is_put_into_chinese() {
    let segments = || {
        vec![
            unspaced(0.0, "zh", "好。"),
            unspaced(0.2, "zh", "我/用/Rust/写。"),
            segment(5.0, "Fine.", None),
            unspaced(9.0, "zh", "再/见"),
        ]
    };
    assert_eq!(render(Format::Txt, segments()), "好。\n我用Rust写。\nFine.\n再见\n");
    assert_eq!(render(Format::Kaldi, segments()), "a 好。我用Rust写。 Fine. 再见\n");
    assert!(render(Format::Json, segments()).contains(r#""text":"好。我用Rust写。 Fine. 再见""#));
    assert_eq!(cue_texts(segments()).concat().replace('\n', ""), "好。我用Rust写。Fine.再见");

    let other_speaker = Segment { channel: Some(2), ..unspaced(1.0, "zh", "对") };
    assert!(render(Format::Json, vec![unspaced(0.0, "zh", "好"), other_speaker]).contains("好 对"));
}

#[test]
fn lines_fit_42_columns_and_never_start_with_a_closing_mark() {
    let mut random = fastrand::Rng::with_seed(0);
    let long = ["长".repeat(21) + "。", "长".repeat(50)];
    let words = [
        "我们",
        "去",
        "北京",
        "Rust",
        "好，",
        "「对」",
        "好/。",
        "好/」/、",
        "oui ?",
        "ดี",
        &long[0],
        &long[1],
    ];
    for _ in 0..200 {
        let text: Vec<_> = (0..random.usize(1..60)).map(|_| words[random.usize(..words.len())]).collect();
        let segment = unspaced(0.0, "zh", &text.join("/"));
        let cues = cue_texts(vec![segment.clone()]);
        assert_eq!(cues.concat().replace('\n', ""), segment.text);
        for line in cues.iter().flat_map(|cue| cue.lines()) {
            assert!(line.width() <= 42 && !line.starts_with(['。', '，', '、', '」', '?']), "{cues:?}");
        }
    }
}

#[test]
fn the_sentences_of_any_script_break_at_their_ends() {
    for mark in ["।", " ।", "؟", "۔", "。」"] {
        let sentences = ["one two three four five six seven", "eight nine ten eleven twelve"]
            .map(|text| format!("{text}{mark}"));
        let cues = cue_texts(vec![segment(0.0, &sentences.join(" "), None)]);
        assert_eq!(cues.join("\n"), sentences.join("\n"));
    }
}
