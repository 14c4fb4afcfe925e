use super::*;
use crate::Event;
use crate::pipeline::assembler::Assembler;
use crate::pipeline::cutter::Place;
use crate::transcript::Label;

fn ready(assembler: &mut Assembler) -> Vec<String> {
    let describe = |event| match event {
        Event::Start { id, .. } => id,
        Event::Segment(segment) => format!("{} {}", segment.start, segment.text),
        _ => "end".into(),
    };
    assembler.ready().into_iter().map(describe).collect()
}

fn place(start: f64, end: f64) -> Place {
    Place { start, end, next: end }
}

#[test]
fn a_part_waits_for_an_earlier_one_that_outlasts_it() {
    let mut assembler = Assembler::default();
    assembler.start("long".into(), "talk".into(), vec![Label::default()]);
    assembler.start("short".into(), "talk".into(), vec![Label::default()]);
    assembler.add(1, 0, place(2.0, 4.0), vec![word("Inner.", 1.0, 1.5)]);
    assembler.end(1, 2.0);
    assert_eq!(ready(&mut assembler), ["long"]);
    assembler.add(0, 0, place(0.0, 20.0), vec![word("Outer.", 9.0, 9.5)]);
    assert_eq!(ready(&mut assembler), ["9 Outer."]);
    assembler.end(0, 20.0);
    assert_eq!(ready(&mut assembler), ["end", "short", "3 Inner.", "end"]);
}

#[test]
fn a_sentence_across_an_overlap_is_one_segment() {
    let mut assembler = Assembler::default();
    assembler.start("a".into(), "a".into(), vec![Label::default()]);
    let words = vec![word("Done.", 1.0, 2.0), word("Not", 17.0, 17.9), word("yet", 18.5, 19.0)];
    assembler.add(0, 0, Place { start: 0.0, end: 22.0, next: 18.0 }, words);
    assert_eq!(ready(&mut assembler), ["a", "1 Done."]);
    assembler.add(0, 0, place(18.0, 30.0), vec![word("yet", 0.5, 1.0), word("over.", 1.5, 4.5)]);
    assert_eq!(ready(&mut assembler), ["17 Not yet over."]);
}

#[test]
fn channels_come_out_in_time_order_however_their_windows_arrive() {
    for seed in 0..200 {
        let (mut random, mut assembler) = (Rng::with_seed(seed), Assembler::default());
        assembler.start(
            "a".into(),
            "a".into(),
            (1..=3).map(|channel| Label { channel: Some(channel), speaker: None }).collect(),
        );
        let (mut reached, mut said, mut events) = ([0.0; 3], Vec::new(), Vec::new());
        for _ in 0..20 {
            let (track, seconds) = (random.usize(..3), f64::from(random.u8(10..25)));
            let starts = (0..seconds as u8).filter(|_| random.u8(..6) == 0).map(f64::from);
            let words: Vec<_> = starts.map(|start| word("Word.", start, start + 0.5)).collect();
            said.extend(words.iter().map(|word| reached[track] + word.start));
            assembler.add(0, track, place(reached[track], reached[track] + seconds), words);
            reached[track] += seconds;
            events.extend(ready(&mut assembler));
        }
        assembler.end(0, 500.0);
        events.extend(ready(&mut assembler));
        said.sort_by(f64::total_cmp);
        let expected: Vec<_> = said.iter().map(|start| format!("{start} Word.")).collect();
        assert_eq!(events[1..events.len() - 1], expected, "seed {seed}");
    }
}

#[test]
fn words_that_two_talkers_streams_share_are_given_once() {
    let said = |text: &str, from: f64| -> Vec<_> {
        let words = text.split(' ').zip(0..).map(|(text, index)| (text, from + 0.3 * f64::from(index)));
        words.map(|(text, start)| word(text, start, start + 0.25)).collect()
    };
    let mut assembler = Assembler::new(true);
    let talkers = [1, 2].map(|talker| Label { channel: None, speaker: Some(talker) });
    assembler.start("a".into(), "a".into(), talkers.into());
    let first =
        [said("And then they became vest", 1.0), said("Thank you all.", 6.0), said("We went down.", 9.0)];
    assembler.add(0, 0, place(0.0, 20.0), first.concat());
    assert_eq!(ready(&mut assembler), ["a"]);
    let second = [
        said("then they became vexed and left.", 1.375),
        said("Thank you too.", 6.125),
        said("We went down.", 10.0),
    ];
    assembler.add(0, 1, place(0.0, 20.0), second.concat());
    let kept = [
        "1 And",
        "1.375 then they became vexed and left.",
        "6 Thank you all.",
        "6.125 Thank you too.",
        "9 We went down.",
        "10 We went down.",
    ];
    assert_eq!(ready(&mut assembler), kept);
}
