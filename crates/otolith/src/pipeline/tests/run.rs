use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use rayon::prelude::*;

use super::fake::Fake;
use super::*;
use crate::pipeline::{Settings, run};
use crate::{Event, Recording};

fn clip(id: usize) -> Recording {
    Recording::samples(id.to_string(), noise(&mut Rng::with_seed(0), 0.2, 0.5), RATE)
}

fn in_time<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, mpsc::RecvTimeoutError> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(work()).ok());
    receiver.recv_timeout(Duration::from_secs(30))
}

/// The events of a run, apart from progress.
fn events(recordings: impl Iterator<Item = Recording> + Send + 'static) -> Vec<String> {
    let mut events = Vec::new();
    let Ok(()) = run::<std::convert::Infallible>(&Fake, &Settings::default(), recordings, |event| {
        events.extend(match event {
            Event::Start { id, .. } => Some(id),
            Event::Segment(segment) => Some(segment.text),
            Event::End { .. } => Some("end".into()),
            Event::Failed { recording, .. } => Some(format!("{recording} failed")),
            Event::Progress { .. } | Event::NBest(_) | Event::Regions(_) | Event::Hint { .. } => None,
        });
        Ok(())
    });
    events
}

#[test]
fn events_keep_the_order_of_the_inputs() {
    let recordings = (0..1000).flat_map(|id| [clip(id), Recording::file("no such file")]);
    let expected = (0..1000).map(|id| format!("{id}, Sound., end, no such file failed"));
    assert_eq!(events(recordings).join(", "), expected.collect::<Vec<_>>().join(", "));
}

#[test]
fn an_error_from_the_caller_stops_an_endless_run() {
    let outcome = in_time(|| {
        let mut calls = 0;
        let outcome = run(&Fake, &Settings::default(), (0..).map(clip), |_| {
            calls += 1;
            if calls < 100 { Ok(()) } else { Err("enough") }
        });
        (outcome, calls)
    });
    assert_eq!(outcome, Ok((Err("enough"), 100)));
}

#[test]
fn a_stopped_run_does_not_wait_for_an_input_that_has_stalled() {
    let (_open, stalled) = mpsc::channel();
    let recordings = iter::once(clip(0)).chain(stalled);
    assert_eq!(
        in_time(|| run(&Fake, &Settings::default(), recordings, |_| Err("enough"))),
        Ok(Err("enough"))
    );
}

#[test]
fn a_panic_while_reading_reaches_the_caller() {
    let recordings = (0..3).map(|id| if id < 2 { clip(id) } else { panic!("on purpose") });
    assert_eq!(in_time(|| events(recordings)), Err(mpsc::RecvTimeoutError::Disconnected));
}

#[test]
fn callers_may_fill_the_global_thread_pool() {
    let callers = 4 * rayon::current_num_threads();
    let count =
        in_time(move || (0..callers).into_par_iter().flat_map(|id| events(iter::once(clip(id)))).count());
    assert_eq!(count, Ok(3 * callers));
}
