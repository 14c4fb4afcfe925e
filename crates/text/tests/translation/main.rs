//! BLEU and chrF, against sacreBLEU's recorded answers.

use fastrand::Rng;
use otolith_text::score::Transcript;
use otolith_text::score::translation::{Metric, Options, Score, Tokenizer};
use serde_json::Value;

fn transcripts<'a>(ids: &'a [String], texts: impl IntoIterator<Item = &'a str>) -> Vec<Transcript<'a>> {
    ids.iter().zip(texts).map(|(id, text)| Transcript { id, text, speaker: None }).collect()
}

fn ids(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[test]
fn scores_lengths_and_signatures_are_sacrebleus() {
    let ids = ids(5);
    for line in include_str!("fixtures/sacrebleu.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let [references, hypotheses] = ["references", "hypotheses"].map(|side| {
            transcripts(&ids, case[side].as_array().unwrap().iter().map(|text| text.as_str().unwrap()))
        });
        for tokenizer in Tokenizer::ALL {
            let options = Options { tokenizer, lowercase: case["lowercase"] == true, ..Options::default() };
            let expected = &case[tokenizer.name()];
            let Ok(score) = Score::new(&references, &hypotheses, options) else {
                assert_eq!(expected[1], 0, "{line}");
                continue;
            };
            let counts = score.counts();
            assert!(
                expected[1] == counts.reference_length() && expected[2] == counts.hypothesis_length(),
                "{line}"
            );
            for (metric, expected) in Metric::ALL.into_iter().zip([&expected[0], &case["chrf"]]) {
                assert!(
                    (counts.score(metric) - expected.as_f64().unwrap()).abs() < 1e-9,
                    "{metric:?} {line}"
                );
            }
            for (metric, signature) in
                Metric::ALL.into_iter().zip(case["signatures"].as_array().into_iter().flatten())
            {
                let settings = signature.as_str().unwrap().split_once("|version").unwrap().0;
                assert_eq!(options.signature(metric), settings.replace("none", tokenizer.name()));
            }
        }
    }
}

#[test]
fn the_tokenizer_suits_the_script() {
    let cases = [
        (None, "Tokyo is 東京.", Tokenizer::Mteval),
        (None, "안녕하세요", Tokenizer::Mteval),
        (None, "我们明天去北京的 IBM。", Tokenizer::Chinese),
        (Some("zh_TW"), "Windows 更新", Tokenizer::Chinese),
        (None, "東京へ行きます", Tokenizer::Char),
        (Some("th"), "สวัสดีครับ", Tokenizer::Char),
    ];
    for (code, text, expected) in cases {
        assert_eq!(Tokenizer::suiting(code, [text]), expected, "{text}");
    }
}

/// Sentences are right or wholly wrong, so both scores are the binomial share of right ones.
#[test]
fn intervals_and_tests_match_the_binomial_distribution() {
    let (right, wrong, mut rng) = ("a b c d e f", "u v w x y z", Rng::with_seed(0));
    for count in [400, 5_000] {
        let ids = ids(count);
        let references = transcripts(&ids, std::iter::repeat(right));
        let mut system = |share: f64| {
            let texts = std::iter::repeat_with(|| if rng.f64() < share { right } else { wrong });
            Score::new(&references, &transcripts(&ids, texts), Options::default()).unwrap()
        };
        let (weak, strong) = (system(0.5), system(0.7));
        let error = 1.96 * 50.0 / (count as f64).sqrt();
        for (metric, interval) in Metric::ALL.into_iter().zip(weak.confidence_intervals(0).unwrap()) {
            let score = weak.counts().score(metric);
            assert!(((score - interval.low) / error - 1.0).abs() < 0.1, "{interval:?}");
            assert!(((interval.high - score) / error - 1.0).abs() < 0.1, "{interval:?}");
        }
        let test = weak.compare(&strong, Metric::Chrf, 0).unwrap();
        assert!(test.p_value < 0.001 && test.confidence_interval.unwrap().low > 0.0, "{test:?}");
    }
    let references = [Transcript { id: "a", text: right, speaker: None }];
    let single = Score::new(&references, &references, Options::default()).unwrap();
    assert_eq!(
        (single.confidence_intervals(0), single.compare(&single, Metric::Bleu, 0).unwrap().p_value),
        (None, 1.0)
    );
}
