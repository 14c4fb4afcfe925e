//! NIST's segment time marks: `<recording> <channel> <speaker> <start> <end> [<label>] <text>`.

use std::collections::HashSet;

use super::{Transcript, nist_lines, refuse_alternatives};
use crate::Error;
use crate::text_file::{Line, TextFile};

const FIXED_FIELDS: usize = 5;

/// The turns, by recording and then by time.
pub fn turns(file: &TextFile) -> Result<Vec<Transcript>, Error> {
    let labels = Labels::of(file);
    let mut turns = nist_lines(file).map(|line| turn(line, &labels)).collect::<Result<Vec<_>, _>>()?;
    turns.sort_by(|(start, turn), (other_start, other)| {
        turn.id.cmp(&other.id).then(start.total_cmp(other_start))
    });
    Ok(turns.into_iter().map(|(_, turn)| turn).collect())
}

fn turn(line: Line, labels: &Labels) -> Result<(f64, Transcript), Error> {
    let fields: Vec<_> = line.text.split_whitespace().collect();
    let [id, _channel, speaker, start, end, ref words @ ..] = fields[..] else {
        let layout = "<recording> <channel> <speaker> <start> <end> <text>";
        return Err(line.error(format!("found `{}`; write `{layout}`", line.text)));
    };
    let span = line.span(line.seconds("start", start)?, Some(line.seconds("end", end)?))?;
    let is_labelled = words.first().is_some_and(|word| labels.include(word));
    let text = words[usize::from(is_labelled)..].join(" ");
    refuse_alternatives(&text, line)?;
    if text.eq_ignore_ascii_case("ignore_time_segment_in_scoring") {
        return Err(line.error("times cannot be left out of a score of words; remove this line"));
    }
    Ok((span.start, Transcript::new(id, text, Some(speaker.into()))))
}

/// Tells a label, which lists subsets as in `<o,f0,male>`, from a first word such as `<unk>`.
struct Labels<'a> {
    /// The subsets of lines like `;; LABEL "o" "Overall" "All segments"`.
    declared: HashSet<&'a str>,
    are_on_every_line: bool,
}

impl<'a> Labels<'a> {
    fn of(file: &'a TextFile) -> Self {
        let declared = file.lines().filter_map(|line| {
            line.text.strip_prefix(";;")?.trim_start().strip_prefix("LABEL")?.split('"').nth(1)
        });
        let has_one =
            |line: Line| line.text.split_whitespace().nth(FIXED_FIELDS).and_then(bracketed).is_some();
        Self { declared: declared.collect(), are_on_every_line: nist_lines(file).all(has_one) }
    }

    fn include(&self, field: &str) -> bool {
        bracketed(field).is_some_and(|subsets| {
            subsets.is_empty()
                || subsets.contains(',')
                || self.declared.iter().any(|subset| subset.eq_ignore_ascii_case(subsets))
                || self.are_on_every_line && !subsets.eq_ignore_ascii_case("unk")
        })
    }
}

fn bracketed(field: &str) -> Option<&str> {
    field.strip_prefix('<')?.strip_suffix('>')
}
