//! Words from byte-level tokens, in scripts with and without spaces.

use otolith_text::vocabulary::{Token, Vocabulary};
use otolith_text::{Word, join_words};
use serde_json::{Map, json};

/// A byte as GPT-2 writes it.
fn spell(byte: u8) -> char {
    let hidden = (0..=0x20).chain(0x7F..=0xA0).chain([0xAD]).position(|other| other == byte);
    hidden.map_or(byte.into(), |index| char::from_u32(0x100 + index as u32).unwrap())
}

/// The words of tokens that take a second each.
fn words<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Word> {
    let (mut vocab, mut tokens) = (Map::new(), Vec::new());
    for (start, piece) in pieces.into_iter().enumerate() {
        let next = vocab.len();
        let id = vocab.entry(piece.iter().copied().map(spell).collect::<String>()).or_insert(next.into());
        tokens.push(Token { id: id.as_u64().unwrap() as u32, start, end: start + 1, probability: 0.5 });
    }
    let file = json!({ "model": { "vocab": vocab }, "decoder": { "type": "ByteLevel" } });
    Vocabulary::from_tokenizer_json(file.to_string().as_bytes(), vocab.len()).unwrap().words(&tokens, 1.0)
}

fn parted(words: &[Word]) -> String {
    words.iter().map(|word| word.word.as_str()).collect::<Vec<_>>().join("|")
}

/// Tokens, and the words that they make.
const CASES: [(&str, &str); 13] = [
    ("我们|去|北京|。|好|吗|?", "我们|去|北京。|好|吗?"),
    ("我|用|Ru|st|写|了|3|0|行|,|对", "我|用|Rust|写|了|30|行,|对"),
    ("我|用| Open| AI| |的", "我|用|Open|AI|的"),
    ("他|说|：|“|好|”|。|《|书|》", "他|说：|“好”。|《书》"),
    ("これ|は|「|コ|ー|ヒ|ー|」|です|。", "これ|は|「コー|ヒー」|です。"),
    ("ち|ょ|っ|と|人|々", "ちょっ|と|人々"),
    ("か|\u{3099}|き", "か\u{3099}|き"),
    ("สว|ั|ส|ด|ี| คร|ับ", "สวั|ส|ดี|ครับ"),
    ("ไ|ป|ม|า|น|้|ำ|เ|ข|า", "ไป|มา|น้ำ|เขา"),
    ("ใช|้|Ru|st|ดี|ๆ", "ใช้|Rust|ดีๆ"),
    (" मु|झ|े| ह|ि|ं|दी| पसंद| है|।", "मुझे|हिंदी|पसंद|है।"),
    (" यह| Ru|st| है| |।", "यह|Rust|है|।"),
    (" 안녕|하세요| 여러|분|.", "안녕하세요|여러분."),
];

#[test]
fn a_word_keeps_its_marks_and_its_punctuation() {
    for (tokens, expected) in CASES {
        assert_eq!(parted(&words(tokens.split('|').map(str::as_bytes))), expected);
    }
}

#[test]
fn the_text_survives_however_its_characters_are_split() {
    for (tokens, _) in CASES {
        let text = tokens.replace('|', "");
        for size in 1..8 {
            let words = words(text.as_bytes().chunks(size));
            assert_eq!(join_words(&words), text.trim(), "in pieces of {size}");
            assert!(
                words.iter().all(|word| word.start < word.end) && words.is_sorted_by(|a, b| a.end <= b.start)
            );
        }
    }
}

#[test]
fn a_character_takes_the_time_of_all_its_tokens() {
    let words = words("你好。".as_bytes().chunks(1));
    let timed: Vec<_> =
        words.iter().map(|word| (&*word.word, word.start, word.end, word.confidence)).collect();
    assert_eq!(timed, [("你", 0.0, 3.0, 0.125), ("好。", 3.0, 6.0, 0.125)]);
}

#[test]
fn broken_characters_are_dropped() {
    let (you, good) = ("你".as_bytes(), "好".as_bytes());
    assert_eq!(join_words(&words([&you[1..], good, &you[..2], good, &you[..1]])), "好好");
}

#[test]
fn a_character_after_a_broken_one_is_kept() {
    let bytes = [&"你".as_bytes()[..2], "好".as_bytes()].concat();
    assert_eq!(join_words(&words(bytes.chunks(1))), "好");
}

#[test]
fn clips_join_as_their_script_does() {
    for (clip, expected) in
        [("你好", "你好你好"), (" はい", "はいはい"), ("ครับ", "ครับ ครับ"), ("Yes", "Yes Yes")]
    {
        let once = || words([clip.as_bytes()]);
        assert_eq!(join_words(&[once(), once()].concat()), expected);
    }
}
