//! Token times from cross-attention.

use std::ops::Range;

/// A token's time is trimmed to where it has at least this share of its strongest attention.
const EDGE: f32 = 0.2;
/// Attention that lasts fewer frames than this is not on a sound.
const LASTING: usize = 2;
/// Attention peaks on a sound about this many frames after it starts.
const LEAD: usize = 5;

/// The frames of each token, in order, from `[token][frame]` attention. There is at least one frame.
pub(super) fn align(attention: &[&[f32]]) -> Vec<Range<usize>> {
    let frames = attention[0].len();
    // Some frames draw every token's attention; dividing by the frame's norm discounts them.
    let norms: Vec<_> = (0..frames)
        .map(|frame| attention.iter().map(|row| row[frame].powi(2)).sum::<f32>().sqrt() + 1e-9)
        .collect();
    // `best[token]` is the best total for the frames so far, with the last given to `token`.
    let (mut best, mut came_from) =
        (vec![0.0; attention.len()], Vec::with_capacity(frames * attention.len()));
    for (frame, norm) in norms.iter().enumerate() {
        let mut leader = (f32::NEG_INFINITY, 0);
        for (token, (best, row)) in best.iter_mut().zip(attention).enumerate() {
            if *best >= leader.0 {
                leader = (*best, token);
            }
            *best = leader.0 + row[frame] / norm;
            came_from.push(leader.1);
        }
    }
    // Walking back, `starts[token]` becomes the first frame given to that token or a later one.
    let (mut starts, mut token) = (vec![frames; attention.len() + 1], attention.len() - 1);
    for frame in (0..frames).rev() {
        starts[..=token].fill(frame);
        token = came_from[frame * attention.len() + token];
    }
    starts
        .array_windows()
        .zip(attention)
        .map(|(&[start, end], row)| start + onset(&row[start..end])..end)
        .collect()
}

/// The frames that come before a token's main peak of attention: silence, or single frames that
/// the decoder uses as a resting place.
fn onset(weights: &[f32]) -> usize {
    let lasting = |frame: usize| {
        weights[frame..weights.len().min(frame + LASTING)].iter().copied().fold(f32::MAX, f32::min)
    };
    let Some(peak) =
        (0..weights.len().saturating_sub(LASTING - 1)).max_by(|a, b| lasting(*a).total_cmp(&lasting(*b)))
    else {
        return 0;
    };
    weights[..peak]
        .iter()
        .rposition(|weight| *weight < EDGE * lasting(peak))
        .unwrap_or(0)
        .saturating_sub(LEAD)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_keep_their_order_and_leave_out_the_silence_before_them() {
        // Each token also looks at frame 0, where the decoder rests.
        let rows = [20..30, 50..60, 60..80].map(|sound: Range<usize>| {
            (0..80)
                .map(|frame| if frame == 0 || sound.contains(&frame) { 0.5 } else { 0.001 })
                .collect::<Vec<_>>()
        });
        let spans = align(&rows.each_ref().map(Vec::as_slice));
        for (span, start) in spans.iter().zip([20, 50, 60]) {
            assert!((start - LEAD - 1..=start).contains(&span.start) && span.end >= start + 10, "{spans:?}");
        }
    }
}
