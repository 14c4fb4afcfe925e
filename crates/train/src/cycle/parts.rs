//! The tensors of both models as one set, in which the recogniser's keep their names.

use otolith_nn::Parameters;

/// What the synthesiser's tensors are under, and its folder in the output.
pub(super) const SYNTHESIZER: &str = "synthesizer";

fn own_name(name: &str) -> Option<&str> {
    name.strip_prefix(SYNTHESIZER)?.strip_prefix('.')
}

pub(super) fn is_of_synthesizer(name: &str) -> bool {
    own_name(name).is_some()
}

pub(super) fn join(mut recognizer: Parameters, synthesizer: Parameters) -> Parameters {
    let renamed =
        synthesizer.tensors.into_iter().map(|(name, tensor)| (format!("{SYNTHESIZER}.{name}"), tensor));
    recognizer.tensors.extend(renamed);
    recognizer
}

pub(super) fn recognizer(both: &Parameters) -> Parameters {
    let mut own = both.clone();
    own.tensors.retain(|name, _| !is_of_synthesizer(name));
    own
}

pub(super) fn synthesizer(both: &Parameters) -> Parameters {
    let own = both.tensors.iter().filter_map(|(name, tensor)| Some((own_name(name)?.into(), tensor.clone())));
    Parameters { tensors: own.collect(), origin: both.origin.clone() }
}
