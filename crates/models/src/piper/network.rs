//! Phonemes to samples. rten runs the graph as far as the [`Decoder`] takes over, if it does.

use std::path::Path;
use std::sync::Arc;

use otolith_nn::Precision;
use rten::{Model, ModelOptions, NodeId, RunOptions, ThreadPool, ValueView};
use rten_onnx::onnx::{DataLocation, GraphProto, StringStringEntryProto};

use super::decoder::{self, Decoder};
use super::{graph, noise};
use crate::voice::{Delivery, Sink};

pub(super) const TEXT_INPUTS: [&str; 3] = ["input", "input_lengths", "scales"];
pub(super) const SPEAKER_INPUT: &str = "sid";
/// The operators' own constants, such as shapes, are smaller.
const LEAST_WEIGHT_BYTES: usize = 1024;

pub(super) struct Network {
    model: Model,
    /// The text's inputs, the noise and, if there are several, the speaker.
    inputs: Vec<NodeId>,
    decoder: Option<Decoder>,
}

impl Network {
    /// With no `precision`, rten runs the whole graph.
    pub fn load(path: &Path, has_speakers: bool, precision: Option<Precision>) -> Result<Self, String> {
        let mut onnx = graph::read(path)?;
        let graph = onnx.graph.as_mut().ok_or("it has no graph")?;
        let speaker = has_speakers.then_some(SPEAKER_INPUT);
        let given: Vec<_> = graph.input.iter().filter_map(|input| input.name.as_deref()).collect();
        let wanted: Vec<_> = TEXT_INPUTS.into_iter().chain(speaker).collect();
        if given.len() != wanted.len() || !wanted.iter().all(|name| given.contains(name)) {
            return Err(format!("its inputs are {given:?}, where its settings call for {wanted:?}"));
        }

        let waveform =
            graph.output.first().and_then(|output| output.name.clone()).ok_or("it has no output")?;
        let (decoder, outputs) =
            precision.and_then(|precision| decoder::find(graph, &waveform, precision)).unzip();
        graph::cut(graph, &outputs.unwrap_or_else(|| vec![waveform]));
        noise::make_input(graph);

        let mut options = ModelOptions::with_all_ops();
        hand_over_weights(graph, &mut options);
        let model = options.load(onnx.write_buf().map_err(describe)?).map_err(describe)?;
        let inputs = TEXT_INPUTS.into_iter().chain([noise::INPUT]).chain(speaker);
        let inputs = inputs.map(|name| model.node_id(name)).collect::<Result<_, _>>().map_err(describe)?;
        Ok(Self { model, inputs, decoder })
    }

    /// Passes the samples to `sink` as they are ready.
    pub fn run(
        &self,
        pool: &Arc<ThreadPool>,
        ids: &[i32],
        scales: [f32; 3],
        delivery: &Delivery,
        sink: Sink,
    ) -> Result<(), String> {
        let (length, speaker, noise) =
            ([ids.len() as i32], [delivery.speaker as i32], noise::draw(delivery.seed));
        let values = [
            ValueView::from_shape([1, ids.len()], ids).map_err(describe)?,
            ValueView::from_shape([1], &length).map_err(describe)?,
            ValueView::from_shape([3], &scales).map_err(describe)?,
            ValueView::from_shape([noise.len()], &noise).map_err(describe)?,
            ValueView::from_shape([1], &speaker).map_err(describe)?,
        ];
        let inputs = self.inputs.iter().zip(values).map(|(id, value)| (*id, value.into())).collect();
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let outputs = self.model.run(inputs, self.model.output_ids(), Some(options)).map_err(describe)?;
        let outputs =
            outputs.into_iter().map(|value| value.into_tensor::<f32>().ok_or("its output is not floats"));
        let outputs: Vec<_> = outputs.collect::<Result<_, _>>()?;

        let mut emit = |mut samples: Vec<f32>| {
            if !samples.iter().all(|sample| sample.is_finite()) {
                return Err("its output is not finite".into());
            }
            samples.iter_mut().for_each(|sample| *sample = sample.clamp(-1.0, 1.0));
            sink(&samples);
            Ok(())
        };
        let mut outputs = outputs.into_iter().map(|tensor| tensor.into_data());
        let first = outputs.next().unwrap_or_default();
        match &self.decoder {
            Some(decoder) => decoder.run(&first, &outputs.collect::<Vec<_>>(), emit),
            None => emit(first),
        }
    }
}

/// rten takes a graph only as bytes. Weights that are set apart from those are neither written nor read again.
fn hand_over_weights(graph: &mut GraphProto, options: &mut ModelOptions) {
    for (index, tensor) in graph.initializer.iter_mut().enumerate() {
        let Some(bytes) = tensor.raw_data.take_if(|bytes| bytes.get_mut().len() >= LEAST_WEIGHT_BYTES) else {
            continue;
        };
        let (bytes, name) = (bytes.into_inner(), format!("{index}.data"));
        let entries =
            [("location", name.clone()), ("offset", "0".into()), ("length", bytes.len().to_string())];
        let entry =
            |(key, value): (&str, _)| StringStringEntryProto { key: Some(key.into()), value: Some(value) };
        tensor.external_data = entries.map(entry).into();
        tensor.data_location = Some(DataLocation::EXTERNAL);
        options.external_data(&name, bytes);
    }
}

fn describe(error: impl ToString) -> String {
    error.to_string()
}
