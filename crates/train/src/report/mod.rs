//! `report.html`: one file, with no script and nothing to fetch.

mod chart;

use crate::{Epoch, Job};

/// A task's part of the report.
pub(crate) enum Section {
    Table {
        title: &'static str,
        header: Vec<&'static str>,
        rows: Vec<Vec<String>>,
    },
    /// Each picture has a caption and rows of values from 0 to 1.
    Heatmaps {
        title: &'static str,
        about: &'static str,
        pictures: Vec<(String, Vec<Vec<f32>>)>,
    },
    /// Each has a caption and an `<svg>` element, and is as wide as the page.
    Figures {
        title: &'static str,
        figures: Vec<(String, String)>,
    },
    Samples {
        title: &'static str,
        about: &'static str,
        samples: Vec<Sample>,
    },
}

/// A heatmap, with sounds to play.
pub(crate) struct Sample {
    pub caption: String,
    pub picture: Vec<Vec<f32>>,
    /// Each has a label and a `data:` address.
    pub sounds: Vec<(&'static str, String)>,
}

pub(crate) fn page(job: &Job, verdict: &str, epochs: &[Epoch], sections: &[Section]) -> String {
    let name = escape(&job.output.file_name().unwrap_or_default().to_string_lossy());
    let sum = |of: fn(&Epoch) -> f64| epochs.iter().map(of).sum::<f64>();
    let is_text = epochs.iter().any(|epoch| epoch.words.is_some());
    let summary = format!(
        "{} epochs in {:.1} minutes of steps, at {:.0} {} a second. {} steps were skipped as not finite.",
        epochs.len(),
        sum(|epoch| epoch.seconds) / 60.0,
        sum(|epoch| epoch.words.map_or(epoch.audio_s, |words| words as f64)) / sum(|epoch| epoch.seconds),
        if is_text { "words" } else { "seconds of audio" },
        sum(|epoch| epoch.skipped_steps as f64),
    );
    let series =
        |name: &str, of: &dyn Fn(&Epoch) -> f64| (name.to_owned(), epochs.iter().map(of).collect::<Vec<_>>());
    let losses =
        [series("training", &|epoch| epoch.train_loss), series("validation", &|epoch| epoch.valid_loss)];
    let errors = epochs.iter().take(1).flat_map(|epoch| epoch.more.keys()).filter_map(|key| {
        let name = key.strip_suffix("_error")?.replace('_', " ").replace("ctc", "CTC") + "s";
        Some(series(&name, &|epoch| epoch.more.get(key).copied().unwrap_or(f64::NAN)))
    });
    let is_voice = epochs.iter().any(|epoch| epoch.more.contains_key(Epoch::DISTORTION));
    let ranked = [series("validation", &|epoch| epoch.valid_error)];
    let errors = match (is_text, is_voice) {
        (true, _) => chart::lines("Perplexity for each word", &ranked),
        (_, true) => chart::lines("Mel-cepstral distortion, dB", &ranked),
        _ => chart::lines("Validation errors, %", &errors.collect::<Vec<_>>()),
    };
    let title = match (is_voice, job.recipe.is_hmm()) {
        (true, _) => "Loss for each step",
        (_, true) => "Loss for each frame",
        _ => "Loss for each token",
    };
    let charts = chart::lines(title, &losses) + &errors;
    let (style, sections) =
        (include_str!("style.css"), sections.iter().map(Section::html).collect::<String>());
    let (verdict, recipe) = (escape(verdict), escape(&job.recipe.to_toml()));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src data:\">\n\
         <title>{name}: training report</title>\n<style>\n{style}</style>\n<h1>{name}</h1>\n\
         <p class=\"verdict\">{verdict}</p>\n<p>{summary}</p>\n<div class=\"figures\">{charts}</div>\n{sections}\
         <details><summary>The recipe</summary><pre>{recipe}</pre></details>\n</html>\n"
    )
}

impl Section {
    fn html(&self) -> String {
        match self {
            Self::Table { rows, .. } if rows.is_empty() => String::new(),
            Self::Table { title, header, rows } => {
                let header: String = header.iter().map(|name| format!("<th>{name}</th>")).collect();
                let cells = |row: &Vec<String>| {
                    row.iter()
                        .map(|cell| format!("<td dir=\"auto\">{}</td>", escape(cell)))
                        .collect::<String>()
                };
                let rows: String = rows.iter().map(|row| format!("<tr>{}</tr>\n", cells(row))).collect();
                format!("<h2>{title}</h2>\n<table>\n<tr>{header}</tr>\n{rows}</table>\n")
            }
            Self::Figures { figures, .. } if figures.is_empty() => String::new(),
            Self::Figures { title, figures } => {
                let figure = |(caption, drawing): &(String, String)| {
                    let caption = escape(caption);
                    format!(
                        "<figure class=\"wide\"><figcaption dir=\"auto\">{caption}</figcaption>{drawing}</figure>\n"
                    )
                };
                format!("<h2>{title}</h2>\n{}", figures.iter().map(figure).collect::<String>())
            }
            Self::Samples { title, about, samples } => {
                let player = |(label, address): &(&str, String)| {
                    format!("<label>{label}<audio controls src=\"{address}\"></audio></label>")
                };
                let sample = |Sample { caption, picture, sounds }: &Sample| {
                    format!(
                        "<div>{}{}</div>\n",
                        chart::heatmap(caption, picture),
                        sounds.iter().map(player).collect::<String>()
                    )
                };
                let samples: String = samples.iter().map(sample).collect();
                format!("<h2>{title}</h2>\n<p>{about}</p>\n<div class=\"figures\">{samples}</div>\n")
            }
            Self::Heatmaps { title, about, pictures } => {
                let figures: String =
                    pictures.iter().map(|(caption, rows)| chart::heatmap(caption, rows)).collect();
                format!("<h2>{title}</h2>\n<p>{about}</p>\n<div class=\"figures\">{figures}</div>\n")
            }
        }
    }
}

/// Text as the content of an element.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
