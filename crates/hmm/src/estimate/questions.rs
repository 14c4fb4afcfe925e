//! The questions that a tree may ask. Sets of phones come from clustering them by sound, so no phonetician is needed.

use super::sums::Sums;
use super::trees::Item;
use crate::tying::{Aspect, Question};
use crate::{Place, STATES};

/// Each clustering's positions, and the neighbours that it is for. A phone is coloured by the end of the one
/// before it, and by the start of the one after.
const CLUSTERINGS: [(&[usize], &[Aspect]); 3] =
    [(&[2], &[Aspect::Left]), (&[0], &[Aspect::Right]), (&[0, 1, 2], &[Aspect::Left, Aspect::Right])];

pub(super) fn questions(items: &[Item], families: &[u32], floor: &[f64]) -> Vec<Question> {
    let count = families.iter().max().map_or(0, |last| *last as usize + 1);
    let mut sounds = vec![vec![Sums::new(floor.len()); STATES]; count];
    for item in items {
        sounds[families[usize::from(item.triphone.phone)] as usize][item.position].add(item.sums, 1.0);
    }
    let members = |set: &[u32]| {
        (0..).zip(families).filter(|(_, own)| set.contains(own)).map(|(phone, _)| phone).collect()
    };
    let mut all = Vec::new();
    let mut ask = |about, among| {
        let question = Question { about, among };
        if !all.contains(&question) {
            all.push(question);
        }
    };
    for (positions, aspects) in CLUSTERINGS {
        let heard = (0..).zip(&sounds).filter(|(_, own)| own.iter().any(|sums| sums.count > 0.0));
        let singles = heard.map(|(family, own)| {
            Cluster::new(
                vec![family],
                positions.iter().map(|position| own[*position].clone()).collect(),
                floor,
            )
        });
        for set in cluster(singles.collect(), floor) {
            aspects.iter().for_each(|about| ask(*about, members(&set)));
        }
    }
    (0..families.len() as u16).for_each(|phone| ask(Aspect::Phone, vec![phone]));
    let [inside, first, last, alone] =
        [Place::Inside, Place::First, Place::Last, Place::Alone].map(|own| own as u16);
    for among in [vec![inside], vec![first], vec![last], vec![alone], vec![first, alone], vec![last, alone]] {
        ask(Aspect::Place, among);
    }
    all
}

struct Cluster {
    families: Vec<u32>,
    /// For each position.
    sums: Vec<Sums>,
    likelihood: f64,
}

impl Cluster {
    fn new(families: Vec<u32>, sums: Vec<Sums>, floor: &[f64]) -> Self {
        Self { likelihood: sums.iter().map(|sums| sums.likelihood(floor)).sum(), families, sums }
    }

    fn joined(&self, other: &Self, floor: &[f64]) -> Self {
        let sums = self.sums.iter().zip(&other.sums).map(|(a, b)| Sums::of(floor.len(), [a, b]));
        Self::new([&self.families[..], &other.families].concat(), sums.collect(), floor)
    }
}

/// Every set that comes of joining, again and again, the two that lose the least likelihood by it.
fn cluster(singles: Vec<Cluster>, floor: &[f64]) -> Vec<Vec<u32>> {
    let (mut clusters, mut open, mut losses) = (Vec::<Cluster>::new(), Vec::<usize>::new(), Vec::new());
    let mut pending = singles;
    while let Some(new) = pending.pop() {
        losses.extend(open.iter().map(|&old| {
            let own = &clusters[old];
            (own.likelihood + new.likelihood - own.joined(&new, floor).likelihood, [old, clusters.len()])
        }));
        open.push(clusters.len());
        clusters.push(new);
        if pending.is_empty()
            && open.len() > 2
            && let Some(&(_, pair)) = losses.iter().min_by(|a, b| a.0.total_cmp(&b.0))
        {
            pending.push(clusters[pair[0]].joined(&clusters[pair[1]], floor));
            open.retain(|own| !pair.contains(own));
            losses.retain(|(_, own)| !own.iter().any(|own| pair.contains(own)));
        }
    }
    clusters.into_iter().map(|cluster| cluster.families).collect()
}
