//! Everything but the model, whose words are given and whose searches find nothing.

use otolith_text::Word;

use super::draft::Draft;
use super::splice::Splice;
use super::*;
use crate::Format;

/// Words of 0.4 s, one after another. `_` is a pause as long.
fn hear(speech: &str) -> Vec<Word> {
    let words = speech.split(' ').enumerate().filter(|(_, word)| *word != "_");
    let word = |(at, word): (usize, &str)| {
        let [start, end] = [at, at + 1].map(|at| at as f64 * 0.4);
        Word { word: word.into(), start, end, confidence: 0.9, ..Word::default() }
    };
    words.map(word).collect()
}

fn align(text: &str, speech: &str) -> Result<Alignment, Misfit> {
    let duration = speech.split(' ').count() as f64 * 0.4;
    let can_spell = |word: &Word| {
        word.word.contains(char::is_alphabetic) && !word.word.contains(|c: char| c.is_numeric() || c == 'ж')
    };
    let (words, untranscribed) = Draft::new(text, hear(speech), 0.0..duration, can_spell)?.finish()?;
    let (text, segments) = (AlignedWord::join(&words), AlignedSegment::group(&words, None));
    Ok(Alignment {
        id: "a".into(),
        recording: None,
        start: 0.0,
        duration,
        language: None,
        text,
        segments,
        untranscribed,
    })
}

/// Each word with its start and its end, in tenths of a second, or with `!` if it was not spoken.
fn times(alignment: &Alignment) -> String {
    let words = alignment.words().map(|AlignedWord { word, unspoken, .. }| {
        let [start, end] = [word.start, word.end].map(|time| (time * 10.0).round());
        if *unspoken { format!("{}!{start}", word.word) } else { format!("{}@{start}-{end}", word.word) }
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn every_word_gets_a_time() {
    for (text, speech, expected) in [
        (
            "\u{feff}Written IN\r\n\r\n1984, remember?",
            "written in nineteen eighty four remember",
            "Written@0-4 IN@4-8 1984,@8-20 remember?@20-24",
        ),
        (
            "Thunder & жук lightning",
            "thunder and _ zhuk lightning",
            "Thunder@0-4 &@4-11 жук@11-16 lightning@16-20",
        ),
        ("Terrible ! — Perhaps", "terrible _ perhaps", "Terrible@0-4 !@4-4 —@8-8 Perhaps@8-12"),
        (
            "Title. Certainly. Not so. Absolutely.",
            "_ certainly _ absolutely",
            "Title.!4 Certainly.@4-8 Not!8 so.!8 Absolutely.@12-16",
        ),
        (
            "Chapter 12",
            "chapter twelve _ _ _ read by somebody whom the text does not name",
            "Chapter@0-4 12@4-8",
        ),
        ("「今天」天气，很好。", "今天 天气 _ 很好", "「今@0-2 天」@2-4 天@4-6 气，@6-8 很@12-14 好。@14-16"),
    ] {
        let alignment = align(text, speech).unwrap();
        assert_eq!(times(&alignment), expected);
        assert_eq!(alignment.text, text.trim_start_matches('\u{feff}').replace("\r\n\r\n", " "));
    }
}

#[test]
fn a_misheard_word_is_doubtful_but_a_replaced_sentence_is_unspoken() {
    let alignment = align("Detective Soames answered", "detective psalms answered").unwrap();
    assert_eq!(alignment.words().map(AlignedWord::is_doubtful).collect::<Vec<_>>(), [false, true, false]);

    let alignment = align(
        "Yesterday morning. Rain fell hard. Everyone remembers.",
        "yesterday morning we all went down to town everyone remembers",
    )
    .unwrap();
    assert_eq!(alignment.unspoken_passages(), [(0.8, "Rain fell hard.".into())]);
    assert_eq!(alignment.untranscribed[0].heard, "we all went down to town");
}

#[test]
fn another_transcript_is_refused() {
    assert!(matches!(
        align("ten of clubs", "he was not an ill disposed young man"),
        Err(Misfit::OtherSpeech { .. })
    ));
    assert!(matches!(align("ten of clubs", "_"), Err(Misfit::NoSpeech)));
    assert!(matches!(align("жук жил here", "a beetle lived here"), Err(Misfit::Alphabet { .. })));
}

#[test]
fn each_format_shows_what_was_not_spoken() {
    let alignment = align("\"Certainly\" my dear fellow !", "_ certainly fellow _").unwrap();
    assert_eq!(alignment.render(Format::Txt), "\"Certainly\" [unspoken: my dear] fellow !\n");
    assert_eq!(alignment.render(Format::Kaldi), "a \"Certainly\" fellow !\n");
    assert!(alignment.render(Format::Srt).contains("\n\"Certainly\" fellow !\n"));
    assert!(alignment.render(Format::Ctm).contains("a 1 0.800 0.000 dear 0.000\n"));
    assert!(
        alignment
            .render(Format::Json)
            .contains(r#""word":"my","start":0.8,"end":0.8,"confidence":0.0,"unspoken":true"#)
    );
    let grid = alignment.render(Format::TextGrid);
    let values: Vec<_> = grid.lines().filter_map(|line| Some(line.split_once(" = ")?.1.trim())).collect();
    let expected = r#""ooTextFile"|"TextGrid"|0|1.6|3
        |"IntervalTier"|"segments"|0|1.6|3|0|0.4|""|0.4|1.2|"""Certainly"" fellow !"|1.2|1.6|""
        |"IntervalTier"|"words"|0|1.6|4|0|0.4|""|0.4|0.8|"""Certainly"""|0.8|1.2|"fellow !"|1.2|1.6|""
        |"TextTier"|"unspoken"|0|1.6|1|0.8|"my dear""#;
    assert_eq!(values, expected.split('|').map(str::trim).collect::<Vec<_>>());
}

#[test]
fn cuts_fall_at_breaks_and_hold_only_what_is_sure() {
    let text = "Everything started quietly. Nothing happened afterwards. Not read. Inspector Soames arrived. \
                Everybody departed together.";
    let speech = "everything started quietly _ nothing happened afterwards _ inspector psalms arrived _ \
                  one moment _ everybody departed together";
    let (cuts, left_out) = align(text, speech).unwrap().cut(2.0);
    let found: Vec<_> = cuts.iter().map(|cut| (&cut.text[..], (cut.span.start * 10.0).round())).collect();
    assert_eq!(
        found,
        [
            ("Everything started quietly.", 0.0),
            ("Nothing happened afterwards.", 14.0),
            ("Everybody departed together.", 58.0)
        ]
    );
    assert_eq!((left_out.unspoken_words, left_out.doubtful_words, left_out.other_words), (2, 1, 2));
    assert!((left_out.untranscribed_seconds - 0.8).abs() < 1e-9);
}

#[test]
fn a_splice_is_short_however_long_its_gap() {
    let paused = Splice::new(&hear(&format!("before {}after", "_ ".repeat(999))), 0.0..400.4);
    assert!((paused.seconds() - 2.4).abs() < 1e-9);
    let restored = paused.restore(paused.clip_time(400.0)..paused.clip_time(400.4)).unwrap();
    assert!((restored.start - 400.0).abs() < 1e-9);
    assert!(Splice::new(&hear(&["word"; 1000].join(" ")), 0.0..400.0).seconds() < 25.0);
}
