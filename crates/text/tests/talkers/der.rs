use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use otolith_text::score::Error;
use otolith_text::score::diarization::{Options, Recording, Score, Times, Turn};

use crate::{cases, cheapest_pairing};

type Turns = Vec<(String, f64, f64)>;

fn recording<'a>(id: &'a str, turns: &[(&'a str, Range<f64>)]) -> Recording<'a> {
    Recording { id, turns: turns.iter().cloned().map(|(speaker, time)| Turn { speaker, time }).collect() }
}

/// `None` if no speech is scored.
fn measure(said: &Turns, heard: &Turns, options: &Options) -> Option<Times> {
    let [said, heard] = [said, heard].map(|turns| {
        let turns = turns.iter().map(|(speaker, start, end)| Turn { speaker, time: *start..*end });
        [Recording { id: "a", turns: turns.collect() }]
    });
    match Score::new(&said, &heard, options) {
        Err(Error::NoReferenceSpeech) => None,
        score => Some(score.unwrap().times()),
    }
}

#[test]
fn times_equal_those_recorded_from_pyannote() {
    type Case = (Turns, Turns, f64, bool, Option<Vec<(f64, f64)>>, [f64; 4]);
    for case in cases::<Case>(include_str!("fixtures/pyannote.jsonl")) {
        let (said, heard, collar, skip_overlap, regions, expected) = &case;
        let ranges = regions.as_ref().map(|spans| spans.iter().map(|&(start, end)| start..end).collect());
        let regions = ranges.map(|ranges| [("a".into(), ranges)].into());
        let options =
            Options { collar: Duration::from_secs_f64(*collar), skip_overlap: *skip_overlap, regions };
        let times = measure(said, heard, &options)
            .map(|times| [times.reference_length, times.missed, times.false_alarm, times.confusion]);
        assert_eq!(times, (expected[0] > 0.0).then(|| expected.map(Duration::from_secs_f64)), "{case:?}");
    }
}

#[test]
fn no_pairing_has_fewer_errors_second_by_second() {
    const SPEAKERS: usize = 4;
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        // Speakers overlap themselves here, and some turns are empty.
        let [said, heard] = [(); 2].map(|()| {
            let turns = 0..rng.usize(..10);
            Turns::from_iter(turns.map(|_| {
                let start = f64::from(rng.u8(..20));
                (rng.usize(..SPEAKERS).to_string(), start, start + f64::from(rng.u8(..8)))
            }))
        });
        let talks = |turns: &Turns, speaker: usize, second: u8| {
            let name = speaker.to_string();
            turns.iter().any(|(who, start, end)| *who == name && (*start..*end).contains(&second.into()))
        };
        let voices = |turns, second| (0..SPEAKERS).filter(|&speaker| talks(turns, speaker, second)).count();
        let at_most: usize = (0..30).map(|second| voices(&said, second).max(voices(&heard, second))).sum();
        let saved = cheapest_pairing(SPEAKERS, |row, column| {
            -((0..30).filter(|&second| talks(&said, row, second) && talks(&heard, column, second)).count()
                as i64)
        });
        let has_speech = said.iter().any(|(_, start, end)| start < end);
        let errors = measure(&said, &heard, &Options::default()).map(|times| times.errors().as_secs() as i64);
        assert_eq!(errors, has_speech.then_some(at_most as i64 + saved), "{said:?} {heard:?}");
    }
}

#[test]
fn recordings_add_up_and_are_resampled_whole() {
    let said = [recording("a", &[("ann", 0.0..6.0)]), recording("b", &[("bob", 1.0..3.0)])];
    let heard = [recording("z", &[("1", 0.0..9.0)]), recording("a", &[("1", 0.0..6.0)])];
    let score = Score::new(&said, &heard, &Options::default()).unwrap();
    assert_eq!((&score.missing[..], &score.unknown[..]), (&["b"][..], &["z"][..]));
    assert_eq!((score.times().missed.as_secs(), score.times().error_rate()), (2, Some(25.0)));
    let interval = score.confidence_interval(0).unwrap();
    assert_eq!((interval.low, interval.high), (0.0, 100.0));

    let perfect = Score::new(&said, &said, &Options::default()).unwrap();
    assert_eq!(score.compare(&perfect, 0).unwrap().difference, -25.0);
    let collar = Options { collar: Duration::from_millis(250), ..Options::default() };
    let with_collar = Score::new(&said, &said, &collar).unwrap();
    assert!(matches!(score.compare(&with_collar, 0), Err(Error::DifferentReferences)));
}

#[test]
fn impossible_times_and_absent_regions_are_errors() {
    let said = [recording("a", &[("ann", 0.0..6.0)])];
    for time in [-1.0..1.0, 2.0..1.0, 0.0..f64::NAN, 0.0..1e300] {
        let score = Score::new(&said, &[recording("a", &[("1", time)])], &Options::default());
        assert!(matches!(score, Err(Error::ImpossibleTimes { .. })));
    }
    let options = Options { regions: Some([("b".into(), Vec::new())].into()), ..Options::default() };
    assert!(matches!(Score::new(&said, &said, &options), Err(Error::NoRegion { .. })));
}
