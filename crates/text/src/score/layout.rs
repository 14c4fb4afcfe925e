//! An alignment as columns of text.

use unicode_width::UnicodeWidthStr;

use super::{Edit, Utterance};

const LABELS: [&str; 3] = ["REF:", "HYP:", "    "];

/// Three lines, or several sets of three if one would be wider than `width` terminal cells.
pub fn columns(utterance: &Utterance, width: usize) -> String {
    let mut text = String::new();
    let mut lines = LABELS.map(String::from);
    let mut used = LABELS[0].len();
    for ((said, heard), &edit) in utterance.pairs().zip(&utterance.edits) {
        let column_width = said.into_iter().chain(heard).map(str::width).fold(1, usize::max);
        if used + 1 + column_width > width && used > LABELS[0].len() {
            flush(&mut lines, &mut text);
            used = LABELS[0].len();
        }

        let gap = "*".repeat(column_width);
        for (line, cell) in lines.iter_mut().zip([said.unwrap_or(&gap), heard.unwrap_or(&gap), mark(edit)]) {
            // `format!` pads by characters, which is wrong for wide ones and for accents.
            line.extend([" ", cell, &" ".repeat(column_width - cell.width())]);
        }
        used += 1 + column_width;
    }
    flush(&mut lines, &mut text);
    text
}

fn flush(lines: &mut [String; 3], text: &mut String) {
    for line in std::mem::replace(lines, LABELS.map(String::from)) {
        text.extend([line.trim_end(), "\n"]);
    }
}

fn mark(edit: Edit) -> &'static str {
    match edit {
        Edit::Match => "",
        Edit::Substitution => "S",
        Edit::Deletion => "D",
        Edit::Insertion => "I",
    }
}
