//! Whether two sounds come from the same place, with no knowledge of the array's geometry.

use otolith_nn::{Matrices, Spectra};

use crate::bands::{BINS, Points, map, power, tensor};

const LOADING: f64 = 1e-7;

/// What a band's sound is like when all of its points count alike. Places are judged against it, since at low
/// frequencies every source looks much the same to a small array.
pub(crate) struct Surroundings(Matrices);

impl Surroundings {
    pub fn of(band: &Spectra) -> Self {
        let weights = map(&power(band), |power| (power + 1e-30).recip());
        Self(band.covariance(&[0], tensor(weights)))
    }
}

/// The covariances of a share of a band's points, each with a trace of 1.
pub(crate) fn place(band: &Spectra, shares: &Points) -> Matrices {
    with_unit_trace(band.covariance(&[0], tensor(shares.into())))
}

fn with_unit_trace(matrices: Matrices) -> Matrices {
    matrices.with_parts(matrices.parts() / (matrices.trace() + f64::MIN_POSITIVE))
}

/// How a source's covariances differ from its surroundings, in every bin of some bands.
pub(crate) struct Signature {
    /// `[band][2, channels, channels]`: the surroundings' inverse times the covariance, less its trace.
    terms: Vec<[f64; BINS]>,
    channels: usize,
    /// Its product with itself.
    square: f64,
}

impl Signature {
    /// Takes each band's surroundings and the source's [place](place) in it.
    pub fn new<'a>(bands: impl IntoIterator<Item = (&'a Surroundings, &'a Matrices)>) -> Self {
        let (mut terms, mut channels) = (Vec::new(), 0);
        for (Surroundings(surroundings), place) in bands {
            let own = with_unit_trace(surroundings.solve(place, LOADING)).parts().into_data();
            let first = terms.len();
            channels = place.dims()[0];
            terms.extend_from_slice(own.as_slice::<f64>().expect("matrices are f64").as_chunks::<BINS>().0);
            let diagonal = (first..).step_by(channels + 1).take(channels);
            let trace: [f64; BINS] =
                std::array::from_fn(|bin| diagonal.clone().map(|term| terms[term][bin]).sum());
            for term in diagonal {
                terms[term].iter_mut().zip(trace).for_each(|(term, trace)| *term -= trace / channels as f64);
            }
        }
        let unmeasured = Self { terms, channels, square: 0.0 };
        Self { square: unmeasured.product(&unmeasured), ..unmeasured }
    }

    /// From 0 for a sound that is like its surroundings to 1 for a point source with no echo.
    pub fn focus(&self) -> f32 {
        let bins = self.terms.len() / (2 * self.channels * self.channels) * BINS;
        (self.square / bins as f64 / (1.0 - 1.0 / self.channels as f64)) as f32
    }

    /// A cosine: near 1 for one place, and about 0 or less for two.
    pub fn likeness(&self, other: &Self) -> f32 {
        (self.product(other) / (self.square * other.square).max(f64::MIN_POSITIVE).sqrt()) as f32
    }

    /// The sum over the bins of the trace of the matrix product.
    fn product(&self, other: &Self) -> f64 {
        let (size, mut sum) = (self.channels, 0.0);
        let planes = self.terms.chunks_exact(size * size).zip(other.terms.chunks_exact(size * size));
        for ((own, other), sign) in planes.zip([1.0, -1.0].into_iter().cycle()) {
            for (index, own) in own.iter().enumerate() {
                let mirrored = &other[index % size * size + index / size];
                sum += sign * own.iter().zip(mirrored).map(|(a, b)| a * b).sum::<f64>();
            }
        }
        sum
    }
}
