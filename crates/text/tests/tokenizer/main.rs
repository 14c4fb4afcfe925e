//! Trains tokenizers, and compares imported ones with SentencePiece.

use otolith_text::join_words;
use otolith_text::tokenizer::{Tokenizer, Unit};
use otolith_text::vocabulary::Token;

const UNITS: [Unit; 4] = [Unit::Char, Unit::Word, Unit::Bpe, Unit::Unigram];
const AWKWARD: [&str; 6] =
    ["<blank> <unk> <sos/eos>", "a▁b ▁ <space> <0x41>", "今天天气很好 世界", "สวัสดีครับ ไทย", "Café aaaaa", ""];

fn texts() -> Vec<&'static str> {
    include_str!("../../../../samples/text").lines().map(|line| line.split_once(' ').unwrap().1).collect()
}

/// A text and its tokens.
type Case = (String, Vec<u32>);

/// A SentencePiece model, its token list, and sentences with their ids.
fn fixture(name: &str) -> (Vec<u8>, Vec<String>, Vec<Case>) {
    let read = |extension| std::fs::read(format!("tests/tokenizer/fixtures/{name}.{extension}")).unwrap();
    let (tokens, cases) = serde_json::from_slice(&read("json")).unwrap();
    (read("model"), tokens, cases)
}

fn pieces<'a>(tokenizer: &'a Tokenizer, text: &str) -> Vec<&'a str> {
    tokenizer.encode(text).into_iter().map(|id| tokenizer.piece(id)).collect()
}

fn through_json(tokenizer: &Tokenizer) -> Tokenizer {
    serde_json::from_str(&serde_json::to_string(tokenizer).unwrap()).unwrap()
}

#[test]
fn any_training_text_comes_back_from_its_tokens() {
    let texts = [&texts()[..], &AWKWARD, &AWKWARD].concat();
    for unit in UNITS {
        let tokenizer = Tokenizer::train(unit, 200, &texts).unwrap();
        assert_eq!(through_json(&tokenizer), tokenizer);
        for text in &texts {
            let ids = tokenizer.encode(text);
            assert!(ids.iter().all(|id| (2..tokenizer.end()).contains(id)), "{unit:?}: {text}");
            let ids = [&[Tokenizer::BLANK, Tokenizer::UNKNOWN], &ids[..], &[tokenizer.end()]].concat();
            assert_eq!(tokenizer.decode(&ids), *text, "{unit:?}");
            let tokens =
                (0..).zip(ids).map(|(start, id)| Token { id, start, end: start + 1, probability: 1.0 });
            let words = tokenizer.vocabulary().words(&tokens.collect::<Vec<_>>(), 0.04);
            assert_eq!(join_words(&words), *text, "{unit:?}");
        }
    }
}

#[test]
fn text_is_composed_and_its_spaces_evened_out() {
    for unit in UNITS {
        let tokenizer = Tokenizer::train(unit, 50, &["Cafe\u{301}\tau  lait"]).unwrap();
        assert_eq!(tokenizer.decode(&tokenizer.encode(" Café\u{a0}\n Cafe\u{301} ")), "Café Café");
        assert!(tokenizer.encode("café").contains(&Tokenizer::UNKNOWN), "{unit:?}");
    }
}

#[test]
fn the_order_of_the_texts_does_not_matter() {
    let reversed: Vec<_> = texts().into_iter().rev().collect();
    for unit in UNITS {
        assert_eq!(Tokenizer::train(unit, 50, &texts()), Tokenizer::train(unit, 50, &reversed));
    }
}

#[test]
fn size_is_a_limit_that_yields_only_to_the_alphabet() {
    let length = |unit, size, texts: &[&str]| Tokenizer::train(unit, size, texts).unwrap().len();
    for unit in [Unit::Word, Unit::Bpe, Unit::Unigram] {
        assert_eq!(length(unit, 40, &texts()), 40);
        assert!(length(unit, 5000, &texts()) < 500);
        assert_eq!(length(unit, 40, &[]), 3);
        assert_eq!(
            length(unit, 4, &texts()),
            if unit == Unit::Word { 4 } else { length(Unit::Char, 0, &texts()) }
        );
        assert!(Tokenizer::train(unit, 3, &texts()).unwrap_err().starts_with("size is 3"));
    }
}

#[test]
fn bpe_merges_the_commonest_pair_first() {
    let cut =
        |size| pieces(&Tokenizer::train(Unit::Bpe, size, &["xab yab yab zab"]).unwrap(), "yab").join(" ");
    assert_eq!([9, 10, 11, 12].map(cut), ["▁ y a b", "▁ y ab", "▁y ab", "▁yab"]);
}

#[test]
fn unigram_finds_stems_and_endings() {
    let words =
        ["walk", "jump", "climb", "push"].map(|stem| ["", "ing", "ed"].map(|end| format!("{stem}{end}")));
    let text = words.concat().join(" ");
    let alphabet = Tokenizer::train(Unit::Char, 0, &[&text]).unwrap().len();
    let tokenizer = Tokenizer::train(Unit::Unigram, alphabet + 6, &[&text]).unwrap();
    assert_eq!(pieces(&tokenizer, "walking pushed"), ["▁walk", "ing", "▁push", "ed"]);
}

#[test]
fn an_imported_model_cuts_as_sentencepiece_does() {
    for (name, unit) in [("bpe", Unit::Bpe), ("unigram", Unit::Unigram)] {
        let (model, tokens, cases) = fixture(name);
        let exact = through_json(&Tokenizer::from_espnet(Unit::Bpe, &tokens, Some(&model)).unwrap());
        let greedy = Tokenizer::from_espnet(Unit::Bpe, &tokens, None).unwrap();
        assert_eq!(exact.unit(), unit);
        for (text, ids) in cases {
            assert_eq!(exact.encode(&text), ids, "{name}: {text}");
            assert_eq!(greedy.decode(&greedy.encode(&text)), exact.decode(&ids), "{name}: {text}");
        }
    }
}

#[test]
fn espnets_characters_keep_their_ids() {
    let list = ["<blank>", "<unk>", "A", "<space>", "<noise>", "<sos/eos>"].map(String::from);
    let tokenizer = Tokenizer::from_espnet(Unit::Char, &list, None).unwrap();
    assert_eq!(tokenizer.encode("A <noise>BB"), [2, 3, 4, 1, 1]);
    assert_eq!(tokenizer.decode(&[5, 2, 3, 3, 0, 2, 99]), "A A");
}

#[test]
fn a_damaged_or_foreign_model_is_refused() {
    let (model, tokens, _) = fixture("bpe");
    let refusal = |model: &[u8]| Tokenizer::from_espnet(Unit::Bpe, &tokens, Some(model)).unwrap_err();
    assert!(refusal(&model[..101]).contains("damaged"));
    assert!(refusal(&[]).contains("damaged"));
    assert!(refusal(&fixture("unigram").0).contains("is not in the SentencePiece model"));
}

#[test]
fn a_stored_tokenizer_is_checked() {
    let cases = [
        (r#"[]"#, "there are 0 tokens"),
        (r#"["a", "b", "c"]"#, "they must run <blank>, <unk> ... <sos/eos>"),
        (r#"["<blank>", "<unk>", "", "<sos/eos>"]"#, "token 2 is empty"),
        (r#"["<blank>", "<unk>", "a", "a", "<sos/eos>"]"#, "tokens 2 and 3 are both \"a\""),
        (r#"["<blank>", "<unk>", "<sos/eos>"], "scores": [1]"#, "1 scores for 3 tokens"),
        (r#"["<blank>", "<unk>", "<sos/eos>"], "symbols": ["x"]"#, "\"x\" is not a token"),
        (r#"["<blank>", "<unk>", "<sos/eos>"], "size": 3"#, "unknown field `size`"),
    ];
    for (rest, expected) in cases {
        let error = serde_json::from_str::<Tokenizer>(&format!(r#"{{"unit": "bpe", "tokens": {rest}}}"#));
        let message = error.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn marked_characters_spend_no_token_on_a_space_that_they_have_seen() {
    let tokenizer = Tokenizer::train(Unit::MarkedChar, 0, &["no one", "日本"]).unwrap();
    let ids = tokenizer.encode("on eon 日");
    let pieces: Vec<_> = ids.iter().map(|id| tokenizer.piece(*id)).collect();
    assert_eq!(pieces, ["▁o", "n", "▁", "e", "o", "n", "▁", "日"]);
    assert_eq!(tokenizer.decode(&ids), "on eon 日");
}

#[test]
fn an_extended_tokenizer_writes_new_characters_and_old_text_as_before() {
    for unit in [Unit::Char, Unit::MarkedChar, Unit::Bpe, Unit::Unigram] {
        let old = Tokenizer::train(unit, 60, &texts()).unwrap();
        assert_eq!(old.with_characters_of(&texts()), old);
        let new = through_json(&old.with_characters_of(&["да cafe\u{301}", "世界"]));
        assert_eq!(String::from_iter(old.lacking(&["да cafe\u{301}"])), "éад");
        assert_eq!(new.decode(&new.encode("ад café 界")), "ад café 界");
        assert!(texts().iter().all(|text| new.encode(text) == old.encode(text)));
        let sources: Vec<_> = new.ids_in(&old).into_iter().flatten().collect();
        assert!(sources.into_iter().eq(0..=old.end()) && new.len() > old.len());
    }
}

#[test]
fn a_language_token_is_one_token_that_parts_words_and_spells_nothing() {
    for unit in UNITS.into_iter().chain([Unit::MarkedChar]) {
        let tokenizer = Tokenizer::train(unit, 200, &texts()).unwrap().with_languages(&["en", "yue"]);
        assert_eq!(through_json(&tokenizer).with_languages(&["EN"]), tokenizer);
        let ids = tokenizer.encode_with_languages("[EN] ten of[LANG:YUE]clubs");
        let [(_, english), (code, cantonese)] = tokenizer.languages() else { panic!() };
        let expected =
            [vec![*english], tokenizer.encode("ten of"), vec![*cantonese], tokenizer.encode("clubs")];
        assert!(code == "yue" && ids == expected.concat());
        assert_eq!(tokenizer.decode(&ids), "ten of clubs");
    }
}
