//! The normalisers, on tables of text and its normal form.

use otolith_text::normalize::Normalizer;

fn check(normalizer: Normalizer, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(normalizer.apply(text), *expected, "{text}");
    }
}

#[test]
fn none_changes_only_spaces() {
    check(Normalizer::None, &[(" Don't\tstop,  É. ", "Don't stop, É.")]);
}

#[test]
fn basic_suits_any_script() {
    let cases = [
        ("Well-known: DON'T, $5!", "well known don t 5"),
        ("Cafe\u{301} ＡＢ", "café ab"),
        ("मुझे हिंदी पसंद है।", "मुझे हिंदी पसंद है"),
        ("我用Rust。ですね", "我 用 rust で す ね"),
        ("สวัสดี\u{200B}ครับ!", "สวัสดี ครับ"),
        ("ΟΔΟΣ", "οδος"),
    ];
    check(Normalizer::Basic, &cases);
}

#[test]
fn english_words_take_one_form() {
    let cases = [
        ("I won't, and he doesn’t.", "i will not and he does not"),
        ("She's been; she's here; we'd've gone", "she has been she is here we would have gone"),
        ("'Mr. and Mrs. St. John's'", "mister and missus saint john is"),
        ("Um, [noise] yes <unk> (laughs) sir (really", "yes sir really"),
        ("Naïve Cæsar", "naive caesar"),
        ("grey colours, centre, realised, travelling", "gray colors center realized traveling"),
        ("four hours devoured a wise promise", "4 hours devoured a wise promise"),
    ];
    check(Normalizer::English, &cases);
}

#[test]
fn english_numbers_read_alike_in_words_and_digits() {
    let cases = [
        ("two million three hundred and five thousand and six", "2,305,006", "2305006"),
        ("nineteen eighty-four", "1984", "1984"),
        ("nineteen oh five", "1905.", "1905"),
        ("five double two nine", "5229", "5229"),
        ("the twenty first", "the 21st", "the 21st"),
        ("the nineteen sixties", "the 1960s", "the 1960s"),
        ("three point one four", "3.14", "3.14"),
        ("two and a half million dollars", "$2.5 million", "$2500000"),
        ("ten dollars and five cents", "$10.05", "$10.05"),
        ("fifty cents", "$0.50", "¢50"),
        ("minus ten per cent", "minus 10%", "-10%"),
        ("one and two", "1 and 2", "one and 2"),
        ("the point of m p three", "the % point of m p3", "the point of m p 3"),
    ];
    for (spoken, written, expected) in cases {
        check(Normalizer::English, &[(spoken, expected), (written, expected)]);
    }
}

#[test]
fn any_jumble_comes_out_single_spaced() {
    let pieces = "trillion hundred twenty oh point and a half double dollars cents minus $ % . , ' ( ] é 語 \
                  0 1st 18446744073709551615 n't";
    let pieces: Vec<_> = pieces.split(' ').collect();
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let text: String = (0..12)
            .flat_map(|_| [pieces[rng.usize(..pieces.len())], ["", " ", " "][rng.usize(..3)]])
            .collect();
        for normalizer in Normalizer::ALL {
            let normal = normalizer.apply(&text);
            assert_eq!(normal, Normalizer::None.apply(&normal), "{text}");
        }
    }
}
