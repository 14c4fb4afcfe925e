//! Recordings of any length to events, in constant memory.
//!
//! One thread [reads](reader) the recordings and [cuts](cutter) them into windows. The caller's
//! thread takes whatever windows are waiting, from however many recordings, has the model
//! [listen](listen) to them as one batch, and [assembles](assembler) the words in order.

mod assembler;
mod cutter;
mod levels;
mod listen;
mod queue;
mod reader;
mod segments;
mod source;
mod squeeze;
mod stitch;

use otolith_models::Recognizer;

use self::assembler::Assembler;
use self::cutter::Window;
use self::queue::Queue;
use crate::{ChannelMode, Event, Recording};

/// Seconds of audio in a batch, for each thread. More would barely speed the search up.
const BATCH_SECONDS_PER_THREAD: usize = 120;

pub(crate) struct Settings {
    pub channels: ChannelMode,
    /// The label of every segment.
    pub language: Option<String>,
}

/// What the reader finds. Parts are numbered from zero in the order that they start; they may overlap.
enum Item {
    Start {
        id: String,
        recording: String,
        channels: Vec<Option<usize>>,
    },
    Window {
        part: usize,
        track: usize,
        window: Window,
    },
    End {
        part: usize,
        duration: f64,
    },
    /// An event that needs no recognition.
    Event(Event),
}

pub(crate) fn run<E>(
    model: &dyn Recognizer,
    settings: &Settings,
    recordings: impl Iterator<Item = Recording> + Send,
    mut on_event: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let rate = model.rate();
    let queue = Queue::new(BATCH_SECONDS_PER_THREAD * rayon::current_num_threads() * rate as usize);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _closer = queue.closer();
            let mut send = |item: Item| {
                let samples = if let Item::Window { window, .. } = &item { window.samples.len() } else { 0 };
                // Even items without audio count for something, or a million bad files would all be waiting.
                queue.push(item, samples + rate as usize / 10)
            };
            reader::read_all(recordings, settings.channels, rate, &mut send)
        });
        let _closer = queue.closer();
        let mut assembler = Assembler::new(settings.language.clone());
        while let Some(items) = queue.take_all() {
            let windows = items.iter().filter_map(|item| match item {
                Item::Window { window, .. } => Some(&window.samples[..]),
                _ => None,
            });
            let mut heard = listen::listen(model, &windows.collect::<Vec<_>>()).into_iter();
            for item in items {
                match item {
                    Item::Start { id, recording, channels } => assembler.start(id, recording, channels),
                    Item::Window { part, track, window } => {
                        assembler.add(
                            part,
                            track,
                            window.place,
                            heard.next().expect("words for each window"),
                        );
                        if track == 0 {
                            on_event(Event::Progress { seconds: window.place.next - window.place.start })?;
                        }
                    }
                    Item::End { part, duration } => assembler.end(part, duration),
                    Item::Event(event) => on_event(event)?,
                }
                assembler.ready().into_iter().try_for_each(&mut on_event)?;
            }
        }
        Ok(())
    })
}
