//! Decides where subtitles break.
//!
//! Every cue and every break has a cost, in units where 10 is about as bad as one more cue. Dynamic
//! programming finds the cheapest way to lay out a run of words.

use otolith_text::is_unspaced;

use super::punctuation::{TITLES, ends_clause, is_among};
use super::tokens::{Token, tokenize};
use crate::Word;

/// A wide character, as in Chinese, takes two.
const LINE_COLUMNS: usize = 42;
/// A cue is not stretched past this, and its words may take longer only if there is just one.
pub(super) const LONGEST_MS: u64 = 7000;
pub(super) const SHORTEST_MS: u64 = 1000;
/// A pause this long is as good a place to break as the end of a sentence.
const CLEAR_PAUSE_MS: f64 = 700.0;

const CUE_COST: f64 = 10.0;
const SECOND_LINE_COST: f64 = 2.0;
/// For a cue of a word or so, and for a line of one next to a full one.
const ORPHAN_COST: f64 = 20.0;
const ORPHAN_COLUMNS: f64 = 16.0;
/// For each second that the words of a cue fall short of [`SHORTEST_MS`].
const FLASH_COST: f64 = 15.0;
/// For each second of a pause within a cue beyond [`CLEAR_PAUSE_MS`]: it shows words long before they come.
const WAIT_COST: f64 = 30.0;
/// For a sentence that ends within a line.
const RUN_ON_COST: f64 = 6.0;
/// A bad break between lines hurts less than one between cues.
const LINE_BREAK_WEIGHT: f64 = 0.6;

const AFTER_CLAUSE_COST: f64 = 3.0;
const BEFORE_LINK_COST: f64 = 8.0;
const PLAIN_BREAK_COST: f64 = 14.0;
const DANGLING_COST: f64 = 30.0;

/// Words that belong with the next one: articles and possessives, in the commonest languages.
const DETERMINERS: &str = "a an the my your his its our their i der die das den dem ein eine einen einem einer \
    le la les un une des du el los las una il lo gli uma het een";
/// Words that open a phrase: conjunctions and prepositions.
const LINKS: &str = "and but or nor because if when while which who whose than of to in on at by for from with \
    into und aber oder dass von zu mit für et mais ou que qui de à dans pour avec y pero en con por para e di che";

/// One or two lines, and when their words are spoken.
pub(super) struct Cue {
    pub start_ms: u64,
    pub end_ms: u64,
    pub lines: Vec<String>,
}

/// Lays out consecutive words. `label` opens every cue, and counts towards the length of its line.
pub(super) fn lay_out(words: &[Word], label: &str) -> Vec<Cue> {
    let indent = label.chars().count();
    let mut tokens = tokenize(words, LINE_COLUMNS.saturating_sub(indent).max(1));
    for next in 1..tokens.len() {
        tokens[next - 1].pause_after_ms =
            tokens[next].start_ms.saturating_sub(tokens[next - 1].end_ms) as f64;
        tokens[next - 1].break_after_cost = break_cost(&tokens[next - 1], &tokens[next]);
    }

    // `best[end]` is the cheapest layout of `tokens[..end]`, by its last cue.
    let mut best = vec![Choice { cost: 0.0, start: 0, second_line: 0 }];
    for end in 1..=tokens.len() {
        let choices = (0..end).rev().map_while(|start| {
            let (cost, first_line) = cue_cost(&tokens[start..end], indent)?;
            Some(Choice { cost: best[start].cost + cost, start, second_line: start + first_line })
        });
        let alone = Choice { cost: best[end - 1].cost, start: end - 1, second_line: end };
        best.push(choices.min_by(|a, b| a.cost.total_cmp(&b.cost)).unwrap_or(alone));
    }

    let mut cues = Vec::new();
    let mut end = tokens.len();
    while end > 0 {
        let Choice { start, second_line, .. } = best[end];
        let mut lines = vec![label.to_owned() + &join(&tokens[start..second_line])];
        lines.extend((second_line < end).then(|| join(&tokens[second_line..end])));
        cues.push(Cue { start_ms: tokens[start].start_ms, end_ms: tokens[end - 1].end_ms, lines });
        end = start;
    }
    cues.reverse();
    cues
}

#[derive(Clone, Copy)]
struct Choice {
    cost: f64,
    start: usize,
    second_line: usize,
}

fn break_cost(before: &Token, after: &Token) -> f64 {
    // A script that has no spaces between words has them between phrases.
    let between_phrases =
        !after.attached && before.text.ends_with(is_unspaced) && after.text.starts_with(is_unspaced);
    let by_grammar = if before.ends_sentence {
        0.0
    } else if between_phrases || ends_clause(&before.text) {
        AFTER_CLAUSE_COST
    } else if [DETERMINERS, LINKS, TITLES].iter().any(|list| is_among(&before.text, list)) {
        DANGLING_COST
    } else if is_among(&after.text, LINKS) {
        BEFORE_LINK_COST
    } else {
        PLAIN_BREAK_COST
    };
    (by_grammar - PLAIN_BREAK_COST * (before.pause_after_ms / CLEAR_PAUSE_MS).min(1.0)).max(0.0)
}

/// The cost of `tokens` as one cue, and how many go on its first line. `None` if they do not fit.
fn cue_cost(tokens: &[Token], indent: usize) -> Option<(f64, usize)> {
    let (last, inner) = tokens.split_last()?;
    let duration_ms = last.end_ms.saturating_sub(tokens[0].start_ms);
    if duration_ms > LONGEST_MS && !inner.is_empty() {
        return None;
    }
    let (lines_cost, first_line) = (1..=tokens.len())
        .filter_map(|count| Some((lines_cost(tokens.split_at(count), indent)?, count)))
        .min_by(|a, b| a.0.total_cmp(&b.0))?;

    let orphan = (1.0 - width(tokens) as f64 / ORPHAN_COLUMNS).max(0.0);
    let flash_s = SHORTEST_MS.saturating_sub(duration_ms) as f64 / 1000.0;
    let wait_s: f64 =
        inner.iter().map(|token| (token.pause_after_ms - CLEAR_PAUSE_MS).max(0.0) / 1000.0).sum();
    let faults = ORPHAN_COST * orphan + FLASH_COST * flash_s + WAIT_COST * wait_s;
    Some((CUE_COST + lines_cost + faults + last.break_after_cost, first_line))
}

fn lines_cost((first, second): (&[Token], &[Token]), indent: usize) -> Option<f64> {
    let (top, bottom) = (indent + width(first), width(second));
    if top.max(bottom) > LINE_COLUMNS {
        return None;
    }
    let run_ons = |line: &[Token]| line.iter().rev().skip(1).filter(|token| token.ends_sentence).count();
    let mut cost = RUN_ON_COST * (run_ons(first) + run_ons(second)) as f64;
    if !second.is_empty() {
        let imbalance = top.abs_diff(bottom) as f64 / (top + bottom) as f64;
        cost += SECOND_LINE_COST
            + ORPHAN_COST * imbalance.powi(2)
            + LINE_BREAK_WEIGHT * first.last()?.break_after_cost;
    }
    Some(cost)
}

fn width(line: &[Token]) -> usize {
    let spaces = line.iter().skip(1).filter(|token| !token.attached).count();
    line.iter().map(|token| token.columns).sum::<usize>() + spaces
}

fn join(line: &[Token]) -> String {
    let spaced = line.iter().flat_map(|token| [if token.attached { "" } else { " " }, &token.text]);
    spaced.skip(1).collect()
}
