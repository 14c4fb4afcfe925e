//! Language codes, and the tokens that name a language inside a transcript.
//!
//! A token names the language of the words after it. It is a two-letter code of ISO 639-1 in capitals, such
//! as `[DE]`. Any other language has a longer form, such as `[LANG:YUE]`, because noise marks like `[SIL]` and
//! `[UNK]` are three-letter codes too. Only a text that starts with a token has any, so that elsewhere `[BR]`
//! can be a breath.
//!
//! ```
//! use otolith_text::language;
//!
//! let text = "[DE] guten tag [NOISE] [EN] hello";
//! assert_eq!(language::without_tokens(text), "guten tag [NOISE] hello");
//! assert_eq!(language::sequence(text, None), ["de", "en"]);
//! assert_eq!(language::token("en_US"), "[EN]");
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

const LONG_PREFIX: &str = "LANG:";
/// No token is looked for beyond this many bytes from its bracket.
const LONGEST_TOKEN: usize = 128;
/// A space that no token may follow. Whatever splits a text into words drops it.
const ESCAPE: char = '\u{a0}';

const ISO_639_1: &str = "\
    AA AB AE AF AK AM AN AR AS AV AY AZ BA BE BG BI BM BN BO BR BS CA CE CH CO CR CS CU CV CY DA DE DV DZ \
    EE EL EN EO ES ET EU FA FF FI FJ FO FR FY GA GD GL GN GU GV HA HE HI HO HR HT HU HY HZ IA ID IE IG II \
    IK IO IS IT IU JA JV KA KG KI KJ KK KL KM KN KO KR KS KU KV KW KY LA LB LG LI LN LO LT LU LV MG MH MI \
    MK ML MN MR MS MT MY NA NB ND NE NG NL NN NO NR NV NY OC OJ OM OR OS PA PI PL PS PT QU RM RN RO RU RW \
    SA SC SD SE SG SH SI SK SL SM SN SO SQ SR SS ST SU SV SW TA TE TG TH TI TK TL TN TO TR TS TT TW TY UG \
    UK UR UZ VE VI VO WA WO XH YI YO ZA ZH ZU";

/// Words in one language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run<'a> {
    /// The [canonical] code of the token before them. A text without tokens is one run, which has none.
    pub language: Option<String>,
    /// Trimmed, and empty if a token has no words after it.
    pub text: &'a str,
}

/// The one spelling of a language code: lower case, with hyphens, and without a country.
///
/// A script stays, as in `sr-latn`. So does the country of Chinese, which stands for a script or a language.
pub fn canonical(code: &str) -> String {
    let code = code.to_lowercase();
    let mut subtags = code.split(|c: char| !c.is_alphanumeric()).filter(|subtag| !subtag.is_empty());
    let language = subtags.next().unwrap_or_default();
    let has_regions = language.len() <= 3 && language != "zh";
    let is_region = |subtag: &str| match subtag.len() {
        2 => subtag.bytes().all(|byte| byte.is_ascii_alphabetic()),
        3 => subtag.bytes().all(|byte| byte.is_ascii_digit()),
        _ => false,
    };
    let kept = subtags.filter(|subtag| !(has_regions && is_region(subtag)));
    std::iter::once(language).chain(kept).collect::<Vec<_>>().join("-")
}

/// Whether `value` has the form of one code, such as `en`, `yue` or `sr_Latn_RS`.
pub fn is_code(value: &str) -> bool {
    let mut subtags = value.split(['-', '_']);
    let is_language = |subtag: &str| {
        (2..=3).contains(&subtag.len()) && subtag.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    subtags.next().is_some_and(is_language)
        && subtags.all(|subtag| !subtag.is_empty() && subtag.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

/// Whether two codes in any spelling agree as far as both go. So `zh` matches `zh-CN`, and `zh-TW` does not.
pub fn matches(first: &str, second: &str) -> bool {
    canonical(first).split('-').zip(canonical(second).split('-')).all(|(first, second)| first == second)
}

/// What a code stands for among some `known` ones: itself, or else each that it [matches](matches()).
pub fn find<'a>(code: &str, known: &'a [impl AsRef<str>]) -> Vec<&'a str> {
    let found: Vec<_> = known.iter().map(AsRef::as_ref).filter(|own| matches(own, code)).collect();
    let same = found.iter().copied().find(|own| canonical(own) == canonical(code));
    same.map_or(found, |same| vec![same])
}

/// The token for a language code in any spelling.
pub fn token(code: &str) -> String {
    let code = canonical(code).to_ascii_uppercase();
    format!("[{}{code}]", if is_short(&code) { "" } else { LONG_PREFIX })
}

/// The [canonical] code that `word` names, if it is a token.
pub fn of_token(word: &str) -> Option<String> {
    let inside = word.strip_prefix('[')?.strip_suffix(']')?;
    if is_short(inside) {
        return Some(inside.to_ascii_lowercase());
    }
    let (prefix, code) = inside.split_at_checked(LONG_PREFIX.len())?;
    let is_token = prefix.eq_ignore_ascii_case(LONG_PREFIX) && !code.contains(['[', ']']);
    is_token.then(|| canonical(code)).filter(|code| !code.is_empty())
}

/// Whether `text` starts with a token.
pub fn has_tokens(text: &str) -> bool {
    tokens(text).next().is_some()
}

/// Cuts `text` at its tokens, which need no spaces around them. Blank text has no runs.
pub fn runs(text: &str) -> Vec<Run<'_>> {
    let (mut runs, mut language, mut start) = (Vec::new(), None, 0);
    for (place, next) in tokens(text) {
        runs.push(Run { language: language.replace(next), text: text[start..place.start].trim() });
        start = place.end;
    }
    runs.push(Run { language, text: text[start..].trim() });
    runs.retain(|run| run.language.is_some() || !run.text.is_empty());
    runs
}

/// The words alone. A text without tokens is unchanged.
pub fn without_tokens(text: &str) -> Cow<'_, str> {
    if !has_tokens(text) {
        return text.into();
    }
    let words = runs(text).into_iter().map(|run| run.text).filter(|words| !words.is_empty());
    words.collect::<Vec<_>>().join(" ").into()
}

/// `text` with the token of `language` in front, unless it starts with a token. A mark that would then be read
/// as one gets angle brackets, as in `<BR>`.
pub fn with_token<'a>(text: &'a str, language: &str) -> Cow<'a, str> {
    if has_tokens(text) {
        return text.into();
    }
    let mut words = text.to_owned();
    for (Range { start, end }, _) in marks(text) {
        words.replace_range(start..end, &format!("<{}>", &text[start + 1..end - 1]));
    }
    format!("{} {}", token(language), words.trim_start()).into()
}

/// The same words with no tokens among them, for a text whose first mark is known to name no language.
pub fn escape(text: String) -> String {
    if has_tokens(&text) { format!("{ESCAPE}{text}") } else { text }
}

/// Undoes [`escape`].
pub fn unescape(text: &str) -> &str {
    text.strip_prefix(ESCAPE).filter(|words| has_tokens(words)).unwrap_or(text)
}

/// The main language of some runs, which is that of the most characters.
pub fn dominant<'a>(runs: impl IntoIterator<Item = Run<'a>>) -> Option<String> {
    let mut lengths = BTreeMap::new();
    for Run { language, text } in runs {
        *lengths.entry(language).or_insert(0) += text.chars().count();
    }
    lengths.into_iter().max_by_key(|(_, length)| *length)?.0
}

/// The [canonical] codes of the languages that `text` goes through, with an entry for each switch.
/// `label` is the language of a text that has no tokens.
pub fn sequence(text: &str, label: Option<&str>) -> Vec<String> {
    let mut languages: Vec<_> = tokens(text).map(|(_, code)| code).collect();
    languages.extend(label.filter(|_| languages.is_empty()).map(canonical));
    languages.dedup();
    languages
}

/// Each token's place and code.
fn tokens(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let mut marks = marks(text).peekable();
    let leads = marks.peek().is_some_and(|(place, _)| text[..place.start].trim_ascii().is_empty());
    marks.take_while(move |_| leads)
}

/// The same for all that has the form of a token.
fn marks(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    text.match_indices('[').filter_map(|(start, _)| {
        let end = start + 1 + text[start..].bytes().take(LONGEST_TOKEN).position(|byte| byte == b']')?;
        Some((start..end, of_token(&text[start..end])?))
    })
}

fn is_short(code: &str) -> bool {
    code.len() == 2 && ISO_639_1.split(' ').any(|known| known == code)
}
