//! Recordings of any length to events, in constant memory.
//!
//! One thread [reads](reader) the recordings and [cuts](cutter) them into windows. Another takes
//! whatever windows are waiting, from however many recordings, and has the thread pool [listen] to
//! them as one batch; a model that knows only its corpus gets [utterances] instead. The caller's
//! thread [assembles](assembler) the words in order.

pub(crate) mod array;
mod assembler;
mod cutter;
mod doubles;
mod gaps;
mod hint;
pub(crate) mod levels;
mod listen;
pub(crate) mod part_enhancer;
pub(crate) mod parts;
pub(crate) mod pieces;
mod plausibility;
mod queue;
mod reader;
pub(crate) mod segments;
pub(crate) mod silence;
pub(crate) mod source;
mod squeeze;
mod stitch;
#[cfg(test)]
mod tests;
pub(crate) mod trim;
mod utterances;

use std::sync::{Arc, LazyLock, mpsc};
use std::thread;

use otolith_array::{FrontEnd, Method};
use otolith_models::{Recognizer, Task};
use otolith_text::Word;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use self::array::Array;
use self::assembler::Assembler;
use self::cutter::{Cutting, Window};
use self::queue::Queue;
use crate::diarize::{Collector, Diarizer, Observation};
use crate::transcript::Label;
use crate::{ChannelMode, Event, NBest, Recording};

/// Seconds of audio in a batch, for each thread. More would barely speed the search up.
const BATCH_SECONDS_PER_THREAD: usize = 80;

#[derive(Default)]
pub(crate) struct Settings {
    pub channels: ChannelMode,
    /// What turns an array's channels into a stream for each talker.
    pub front_end: Option<Arc<dyn FrontEnd>>,
    pub diarizer: Option<Diarizer>,
    pub task: Task,
}

/// What the reader finds. Parts are numbered from zero in the order that they start; they may overlap.
enum Item {
    Start {
        id: String,
        recording: String,
        tracks: Vec<Label>,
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

impl Item {
    fn window(&self) -> Option<&Window> {
        match self {
            Self::Window { window, .. } => Some(window),
            _ => None,
        }
    }
}

/// What a model made of a window, timed from its start.
#[derive(Clone, Default)]
struct Listened {
    words: Vec<Word>,
    /// One for each clip that was searched.
    nbest: Vec<NBest>,
    /// Why some of it could not be transcribed.
    failure: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// The voices of its words, if there is a diarizer.
    observation: Observation,
    /// The words and lists of the further talkers, for a model of [several](Recognizer::talkers).
    others: Vec<Listened>,
}

/// Items, and the result of each window among them.
type Batch = (Vec<Item>, Vec<Listened>);

/// As large as rayon's global pool, but apart from it: callers in a `par_iter` fill that one, and wait.
pub(crate) static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    let builder = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads());
    builder.build().expect("threads can be started")
});

pub(crate) fn run<E>(
    model: &dyn Recognizer,
    settings: &Settings,
    recordings: impl Iterator<Item = Recording> + Send + 'static,
    on_event: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let (rate, channels, is_trained) = (model.rate(), settings.channels, model.front_end().is_some());
    let array = settings.front_end.clone().map(|front_end| {
        if is_trained { Array::trained(front_end) } else { Array::blind(front_end, Method::Auto) }
    });
    let cutting = Cutting { rate, full: model.pads_clips(), longest_whole: utterances::longest_whole(model) };
    let queue = Arc::new(Queue::new(BATCH_SECONDS_PER_THREAD * POOL.current_num_threads() * rate as usize));
    // Not scoped: a run that is stopped cannot wait for a read from a pipe that has stalled.
    let reader = thread::spawn({
        let queue = Arc::clone(&queue);
        move || {
            let _closer = queue.closer();
            let mut send = |item: Item| {
                // Even items without audio count for something, or a million bad files would all be waiting.
                let size = item.window().map_or(0, |window| window.samples.len()) + rate as usize / 10;
                queue.push(item, size)
            };
            reader::read_all(recordings, channels, array, cutting, &mut send)
        }
    });
    recognize_all(model, settings, &queue, on_event)?;
    if let Err(panic) = reader.join() {
        std::panic::resume_unwind(panic);
    }
    Ok(())
}

fn recognize_all<E>(
    model: &dyn Recognizer,
    settings: &Settings,
    queue: &Queue<Item>,
    mut on_event: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let listen = if model.knows_only_its_corpus() { utterances::listen } else { listen::listen };
    thread::scope(|scope| {
        // With no buffer, two batches are under way: the next keeps the cores busy while one's search ends.
        let (batches, in_order) = mpsc::sync_channel(0);
        scope.spawn(move || {
            POOL.in_place_scope(|pool| {
                while let Some(items) = queue.take_all() {
                    let (done, batch) = mpsc::channel::<Batch>();
                    pool.spawn(move |_| {
                        let windows: Vec<_> = items.iter().filter_map(Item::window).collect();
                        let mut results = listen(model, &settings.task, &windows);
                        if let Some(diarizer) = &settings.diarizer {
                            results.par_iter_mut().zip(windows).for_each(|(result, window)| {
                                result.observation =
                                    diarizer.observe(&window.samples, model.rate(), &result.words);
                            });
                        }
                        // This fails only if the run was stopped.
                        let _ = done.send((items, results));
                    });
                    if batches.send(batch).is_err() {
                        break;
                    }
                }
            });
        });
        let _closer = queue.closer();
        // With the few words of a small corpus, two people often do say the same.
        let mut assembler = Assembler::new(!model.knows_only_its_corpus());
        let mut collector = settings.diarizer.as_ref().map(Collector::new);
        // A batch is missing only after a panic, which the scope passes on.
        let mut heard = in_order.into_iter().map_while(|batch| batch.recv().ok());
        heard.try_for_each(|heard| {
            report(heard, &settings.task, model.talkers(), &mut assembler, &mut collector, &mut on_event)
        })?;
        collector.iter_mut().flat_map(Collector::finish).try_for_each(on_event)
    })
}

/// Each stream that the reader found becomes a track for each of the model's `talkers`.
fn report<E>(
    (items, results): Batch,
    task: &Task,
    talkers: usize,
    assembler: &mut Assembler,
    collector: &mut Option<Collector>,
    mut on_event: impl FnMut(Event) -> Result<(), E>,
) -> Result<(), E> {
    let mut results = results.into_iter();
    for item in items {
        let mut events = Vec::new();
        match item {
            Item::Start { id, recording, tracks } => {
                if let Some(collector) = collector {
                    collector.start(&id, &recording, &tracks).into_iter().try_for_each(&mut on_event)?;
                }
                assembler.start(id, recording, for_each_talker(tracks, talkers));
            }
            Item::Window { part, track, window: Window { place, .. } } => {
                let Listened { words, nbest, failure, observation, others } =
                    results.next().expect("a result for each window");
                if let Some(error) = failure {
                    assembler.fail(part, Box::new(error));
                }
                let others = others.into_iter().map(|other| (other.words, other.nbest));
                for (track, (words, nbest)) in
                    (track * talkers..).zip([(words, nbest)].into_iter().chain(others))
                {
                    if task.nbest > 0 {
                        assembler.add_nbest(part, track, place, nbest);
                    }
                    assembler.add(part, track, place, words);
                }
                if let Some(collector) = collector {
                    collector.add(part, track, place.start..place.end, place.next, observation);
                }
                if track == 0 {
                    on_event(Event::Progress { seconds: place.next - place.start })?;
                }
            }
            Item::End { part, duration } => assembler.end(part, duration),
            Item::Event(event) => events.push(event),
        }
        events.extend(assembler.ready());
        if let Some(collector) = collector {
            events = events.into_iter().flat_map(|event| collector.push(event)).collect();
        }
        events.into_iter().try_for_each(&mut on_event)?;
    }
    Ok(())
}

/// Each channel has talkers of its own, as it has with a diarizer.
fn for_each_talker(streams: Vec<Label>, talkers: usize) -> Vec<Label> {
    if talkers == 1 {
        return streams;
    }
    let tracks = streams.into_iter().flat_map(|stream| std::iter::repeat_n(stream, talkers));
    tracks.zip(1..).map(|(stream, talker)| Label { speaker: Some(talker), ..stream }).collect()
}
