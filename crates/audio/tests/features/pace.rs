//! A change of pace keeps the pitch and the level.

use std::f32::consts::TAU;

use otolith_audio::Pacer;

#[test]
fn a_tone_only_changes_its_length_however_it_arrives() {
    let tone: Vec<_> = (0..16_000).map(|place| (TAU * 130.0 * place as f32 / 16_000.0).sin()).collect();
    for speed in [0.5, 1.01, 1.7, 4.0] {
        let [whole, dripped] = [tone.len(), 37].map(|block| {
            let mut pacer = Pacer::new(16_000, speed);
            let early: Vec<_> = tone.chunks(block).flat_map(|block| pacer.push(block)).collect();
            [early, pacer.finish()].concat()
        });
        assert_eq!(whole, dripped);
        assert_eq!(whole.len(), (16_000.0 / speed) as usize);
        let steady = &whole[..whole.len() - 1000];
        let rises = steady.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
        assert!((rises as f32 - 130.0 * steady.len() as f32 / 16_000.0).abs() < 1.5, "{speed}");
        let power = steady.iter().map(|sample| sample * sample).sum::<f32>() / steady.len() as f32;
        assert!((power - 0.5).abs() < 0.01, "{speed}: {power}");
    }
    assert!(Pacer::new(16_000, 2.0).finish().is_empty());
}
