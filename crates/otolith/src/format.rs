//! Writes transcripts as text, JSON, subtitles, speaker turns, Kaldi's tables and Praat's TextGrids.

mod aligned;
mod ctm;
mod cues;
mod json;
mod kaldi;
mod punctuation;
mod rttm;
mod subtitles;
mod textgrid;
mod tokens;
mod txt;

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

pub(crate) use self::punctuation::{ends_clause, ends_sentence, is_closing};
use crate::align::Alignment;
use crate::transcript::{Event, Label, NBest, Region, Segment, Transcript};
use subtitles::{Dialect, Subtitles};

/// An output format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Plain text, a segment a line.
    #[default]
    Txt,
    /// A [`Transcript`] a line.
    Json,
    /// SubRip subtitles.
    Srt,
    /// WebVTT subtitles.
    Vtt,
    /// NIST's time-marked words: `<recording> <channel> <start> <duration> <word> <confidence>`.
    Ctm,
    /// NIST's speaker turns. Words with no speaker are taken for one on each channel.
    Rttm,
    /// Kaldi's `text` table: `<id> <text>`.
    Kaldi,
    /// Praat's tiers of segments and of words.
    TextGrid,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 8] =
        [Self::Txt, Self::Json, Self::Srt, Self::Vtt, Self::Ctm, Self::Rttm, Self::Kaldi, Self::TextGrid];

    /// Its name in options.
    pub fn name(self) -> &'static str {
        match self {
            Self::Txt => "txt",
            Self::Json => "json",
            Self::Srt => "srt",
            Self::Vtt => "vtt",
            Self::Ctm => "ctm",
            Self::Rttm => "rttm",
            Self::Kaldi => "kaldi",
            Self::TextGrid => "textgrid",
        }
    }

    /// The extension of its files.
    pub fn extension(self) -> &'static str {
        if self == Self::TextGrid { "TextGrid" } else { self.name() }
    }

    /// The format that a file's extension stands for.
    pub fn from_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        if extension.eq_ignore_ascii_case("jsonl") { Some(Self::Json) } else { extension.parse().ok() }
    }

    /// Whether a document in this format can hold only one recording.
    pub fn holds_one_recording(self) -> bool {
        matches!(self, Self::Srt | Self::Vtt | Self::TextGrid)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// A name that is not that of a [`Format`].
#[derive(Debug, thiserror::Error)]
#[error("no format is called '{0}'; choose from {names}", names = Format::ALL.map(Format::name).join(", "))]
pub struct UnknownFormat(String);

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let format = Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        format.ok_or_else(|| UnknownFormat(name.into()))
    }
}

impl Transcript {
    /// This transcript as a whole document.
    ///
    /// ```
    /// use otolith::{Format, Segment, Transcript, Word};
    ///
    /// let words = vec![Word { word: "Hello.".into(), start: 0.4, end: 1.6, ..Word::default() }];
    /// let hello = Segment { start: 0.4, end: 1.6, text: "Hello.".into(), words, ..Segment::default() };
    /// let transcript = Transcript::new("call".into(), "call".into(), 2.0, vec![hello]);
    /// assert_eq!(transcript.render(Format::Kaldi), "call Hello.\n");
    /// assert_eq!(transcript.render(Format::Srt), "1\n00:00:00,400 --> 00:00:01,600\nHello.\n\n");
    /// ```
    pub fn render(&self, format: Format) -> String {
        let heading = Heading {
            id: self.id.clone(),
            recording: self.recording.as_ref().unwrap_or(&self.id).clone(),
            channels: self.segments.iter().filter_map(|segment| segment.channel).max().unwrap_or(1),
            talkers: self.segments.iter().filter_map(|segment| segment.speaker).max(),
        };
        let (mut layout, mut text) = (layout(format), String::new());
        for segment in &self.segments {
            layout.segment(&heading, segment, &mut text);
        }
        if let Some(lists) = &self.nbest {
            layout.nbest(lists);
        }
        if let Some(regions) = &self.regions {
            layout.regions(regions);
        }
        layout.end_part(&heading, self.duration, &mut text);
        layout.end_recording(&mut text);
        text
    }
}

impl Alignment {
    /// This alignment as a whole document.
    pub fn render(&self, format: Format) -> String {
        let (mut layout, mut text) = (layout(format), String::new());
        layout.alignment(&Heading::of(self), self, &mut text);
        layout.end_recording(&mut text);
        text
    }
}

/// Writes one document from a stream of [`Event`]s, flushing each piece as soon as it is final.
///
/// Subtitles and TextGrids have one timeline, so give each recording a writer of its own.
pub struct Writer<W> {
    output: W,
    layout: Box<dyn Layout>,
    heading: Option<Heading>,
}

impl<W: Write> Writer<W> {
    /// A writer for one recording.
    pub fn new(format: Format, output: W) -> Self {
        Self { output, layout: layout(format), heading: None }
    }

    /// A writer for several recordings: plain text gets ids, which the tables and JSON always have.
    pub fn with_ids(format: Format, output: W) -> Self {
        let layout = if format == Format::Txt { Box::new(txt::Txt::with_ids()) } else { layout(format) };
        Self { output, layout, heading: None }
    }

    /// Takes the next event. Failures and progress are not results, and are left to the caller.
    pub fn write(&mut self, event: &Event) -> io::Result<()> {
        let mut text = String::new();
        match (event, &self.heading) {
            (Event::Start { id, recording, channels, talkers }, _) => {
                self.leave_unless(recording, &mut text);
                let (id, recording) = (id.clone(), recording.clone());
                self.heading = Some(Heading { id, recording, channels: *channels, talkers: *talkers });
            }
            (Event::Segment(segment), Some(heading)) => self.layout.segment(heading, segment, &mut text),
            (Event::NBest(lists), Some(_)) => self.layout.nbest(lists),
            (Event::Regions(regions), Some(_)) => self.layout.regions(regions),
            (Event::End { duration }, Some(heading)) => self.layout.end_part(heading, *duration, &mut text),
            _ => {}
        }
        self.emit(&text)
    }

    /// Takes the next part whole, in place of its events.
    pub fn write_alignment(&mut self, alignment: &Alignment) -> io::Result<()> {
        let (heading, mut text) = (Heading::of(alignment), String::new());
        self.leave_unless(&heading.recording, &mut text);
        self.layout.alignment(self.heading.insert(heading), alignment, &mut text);
        self.emit(&text)
    }

    /// Writes what was held back, and returns the output.
    pub fn finish(mut self) -> io::Result<W> {
        let mut text = String::new();
        if self.heading.is_some() {
            self.layout.end_recording(&mut text);
        }
        self.emit(&text).map(|()| self.output)
    }

    /// Ends the last part's recording, unless the next part is of the same.
    fn leave_unless(&mut self, recording: &str, text: &mut String) {
        if self.heading.as_ref().is_some_and(|previous| previous.recording != recording) {
            self.layout.end_recording(text);
        }
    }

    fn emit(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.output.write_all(text.as_bytes())?;
        self.output.flush()
    }
}

/// What is known about a part when it starts.
struct Heading {
    id: String,
    recording: String,
    channels: usize,
    talkers: Option<usize>,
}

impl Heading {
    fn of(Alignment { id, recording, .. }: &Alignment) -> Self {
        Self {
            id: id.clone(),
            recording: recording.as_ref().unwrap_or(id).clone(),
            channels: 1,
            talkers: None,
        }
    }

    /// The parts of a recording may overlap, so only a whole one is sure to arrive in time order.
    fn is_whole_recording(&self) -> bool {
        self.id == self.recording
    }
}

/// One format. Each method appends to `out` the text that has become final.
trait Layout: Send {
    fn segment(&mut self, part: &Heading, segment: &Segment, out: &mut String);
    fn nbest(&mut self, _lists: &[NBest]) {}
    fn regions(&mut self, _regions: &[Region]) {}
    fn end_part(&mut self, _part: &Heading, _duration: f64, _out: &mut String) {}
    fn end_recording(&mut self, _out: &mut String) {}

    /// A whole part. A format that cannot mark unspoken words leaves them out.
    fn alignment(&mut self, part: &Heading, alignment: &Alignment, out: &mut String) {
        aligned::spoken_segments(alignment).for_each(|segment| self.segment(part, &segment, out));
        self.end_part(part, alignment.duration, out);
    }
}

fn layout(format: Format) -> Box<dyn Layout> {
    match format {
        Format::Txt => Box::<txt::Txt>::default(),
        Format::Json => Box::<json::Json>::default(),
        Format::Srt => Box::new(Subtitles::new(Dialect::Srt)),
        Format::Vtt => Box::new(Subtitles::new(Dialect::Vtt)),
        Format::Ctm => Box::<ctm::Ctm>::default(),
        Format::Rttm => Box::<rttm::Rttm>::default(),
        Format::Kaldi => Box::<kaldi::Kaldi>::default(),
        Format::TextGrid => Box::<textgrid::TextGrid>::default(),
    }
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}

/// `text` as one column of a table that is split at whitespace.
pub fn table_field(text: &str) -> String {
    text.replace(is_blank, "_")
}

fn one_line(text: &str) -> String {
    text.split(is_blank).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Shows a reader which channel a line was heard on, and who said it.
fn prefix(Label { channel, speaker }: Label) -> String {
    let channel = channel.map(|channel| format!("[ch{channel}] "));
    channel.into_iter().chain(speaker.map(|speaker| format!("[Speaker {speaker}] "))).collect()
}

fn milliseconds(seconds: f64) -> u64 {
    (seconds * 1000.0).round() as u64
}
