//! `otolith data mix` and `otolith data simulate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use otolith_data::Report;
use otolith_data::scene::{self, ArrayShape, NoiseSettings, Options, RoomSettings, Settings};

use super::range::{dimensions, range};
use super::rendering::RenderingArgs;
use crate::choice::one_of;
use crate::console::UsageError;

const ARRAYS: [(&str, ArrayShape); 3] =
    [("ring", ArrayShape::Ring), ("line", ArrayShape::Line), ("random", ArrayShape::Random)];

/// The option that sets each key of the settings.
const OPTIONS: [(&str, &str); 18] = [
    ("talkers", "--talkers"),
    ("ratio_db", "--ratio"),
    ("offset_seconds", "--offset"),
    ("overlap", "--overlap"),
    ("room.responses", "--responses"),
    ("room.length_m", "the length in --room"),
    ("room.width_m", "the width in --room"),
    ("room.height_m", "the height in --room"),
    ("room.rt60_seconds", "--rt60"),
    ("room.anechoic_share", "--anechoic"),
    ("room.microphones", "--microphones"),
    ("room.arrays", "--array"),
    ("room.array_size_m", "--array-size"),
    ("room.distance_m", "--distance"),
    ("room.separation_degrees", "--separation"),
    ("noise.sources", "--noise-sources"),
    ("noise.snr_db", "--snr"),
    ("noise.sensor_snr_db", "--sensor-snr"),
];

pub const RANGES: &str = "A range is one value, or the lowest and the highest: 3, -5:5, 0.2..0.8.";

#[derive(clap::Args)]
pub struct MixArgs {
    /// A Kaldi data directory or a JSONL manifest, with one talker in each utterance
    data: PathBuf,

    #[command(flatten)]
    rendering: RenderingArgs,

    /// How many scenes to make [default: one for each utterance]
    #[arg(long, value_name = "N")]
    count: Option<NonZeroUsize>,

    /// Also write each talker alone, as the first microphone hears them
    #[arg(long)]
    images: bool,

    /// How many speak in a scene [default: 2 for mix, 1 for simulate]
    #[arg(long, value_name = "RANGE", value_parser = range::<usize>, help_heading = "Talkers")]
    talkers: Option<[usize; 2]>,

    /// The first talker's energy over each other's, in dB [default: -5:5]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>, allow_hyphen_values = true, help_heading = "Talkers")]
    ratio: Option<[f64; 2]>,

    /// Seconds from one talker's start to the next's [default: 0]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>, help_heading = "Talkers")]
    offset: Option<[f64; 2]>,

    /// Or the share of the shorter utterance that overlaps, from 0 to 1
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>, conflicts_with = "offset", help_heading = "Talkers")]
    overlap: Option<[f64; 2]>,
}

#[derive(clap::Args)]
pub struct SimulateArgs {
    #[command(flatten)]
    mix: MixArgs,

    #[command(flatten)]
    room: RoomArgs,

    /// Measured impulse responses in place of simulated rooms: a folder for each room, a file for each place
    #[arg(long, value_name = "PATH", conflicts_with = "RoomArgs")]
    responses: Option<PathBuf>,

    #[command(flatten)]
    noise: NoiseArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Rooms")]
struct RoomArgs {
    /// Length, width and height in metres, each a range [default: 4:10x4:8x2.4:3.6]
    #[arg(long, value_name = "LxWxH", value_parser = dimensions)]
    room: Option<[[f64; 2]; 3]>,

    /// The reverberation time in seconds, by Sabine's formula [default: 0.2:0.8]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>)]
    rt60: Option<[f64; 2]>,

    /// Rooms that reflect nothing: all, or this share of them
    #[arg(long, value_name = "SHARE", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    anechoic: Option<f64>,

    /// How many microphones [default: 2:8]
    #[arg(long, value_name = "RANGE", value_parser = range::<usize>)]
    microphones: Option<[usize; 2]>,

    /// The array's shapes, with commas between [default: all]
    #[arg(long, value_name = "SHAPES", value_parser = one_of(ARRAYS), value_delimiter = ',')]
    array: Option<Vec<ArrayShape>>,

    /// The array's diameter or length in metres [default: 0.05:0.25]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>)]
    array_size: Option<[f64; 2]>,

    /// Metres from the array to each talker and noise [default: 0.7:3]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>)]
    distance: Option<[f64; 2]>,

    /// The least angle between two talkers, seen from the array [default: 20]
    #[arg(long, value_name = "DEGREES")]
    separation: Option<f64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Noise")]
struct NoiseArgs {
    /// A recording, a folder of them or a data set [default: synthetic noise]
    #[arg(long, value_name = "PATH")]
    noise: Option<PathBuf>,

    /// How many places the noise comes from, or 0 for none [default: 1:3]
    #[arg(long, value_name = "RANGE", value_parser = range::<usize>)]
    noise_sources: Option<[usize; 2]>,

    /// The energy of the speech over that of the noise, in dB [default: 0:20]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>, allow_hyphen_values = true)]
    snr: Option<[f64; 2]>,

    /// The same for each microphone's white noise [default: 30:45]
    #[arg(long, value_name = "RANGE", value_parser = range::<f64>, allow_hyphen_values = true)]
    sensor_snr: Option<[f64; 2]>,
}

pub fn mix(args: &MixArgs) -> Result<Report> {
    let settings = args.settings(2)?;
    refuse_if(settings.talkers[1] < 2, "a mixture needs --talkers 2 or more; `data simulate` takes one")?;
    args.write(&settings, false)
}

pub fn simulate(SimulateArgs { mix, room, responses, noise }: SimulateArgs) -> Result<Report> {
    let talkers = mix.settings(1)?;
    let is_idle = room.separation.is_some() && talkers.talkers[1] < 2;
    refuse_if(is_idle, "--separation needs --talkers 2 or more")?;
    mix.write(&Settings { room: room.settings(responses)?, noise: noise.settings()?, ..talkers }, true)
}

impl MixArgs {
    fn settings(&self, usual_talkers: usize) -> Result<Settings, UsageError> {
        let (talkers, usual) = (self.talkers.unwrap_or([usual_talkers; 2]), Settings::default());
        let is_idle = self.ratio.or(self.offset).or(self.overlap).is_some() && talkers[1] < 2;
        refuse_if(is_idle, "--ratio, --offset and --overlap need --talkers 2 or more")?;
        Ok(Settings {
            talkers,
            ratio_db: self.ratio.unwrap_or(usual.ratio_db),
            offset_seconds: self.offset.unwrap_or(usual.offset_seconds),
            overlap: self.overlap,
            ..usual
        })
    }

    fn write(&self, settings: &Settings, in_rooms: bool) -> Result<Report> {
        let RenderingArgs { ref output, seed, rate, format, allow_commands } = self.rendering;
        let channels = if in_rooms { settings.room.microphones[1].max(1) } else { 1 };
        let count = self.count.map(NonZeroUsize::get);
        let options = Options { in_rooms, count, seed, rate, format, images: self.images, allow_commands };
        self.rendering
            .run(channels, &OPTIONS, |progress| scene::write(&self.data, output, settings, options, progress))
    }
}

impl RoomArgs {
    fn settings(self, responses: Option<PathBuf>) -> Result<RoomSettings, UsageError> {
        let (usual, is_anechoic) = (RoomSettings::default(), self.anechoic == Some(1.0));
        let problem = "--anechoic rooms have no --rt60; leave one out, or give a share as in --anechoic=0.5";
        refuse_if(is_anechoic && self.rt60.is_some(), problem)?;
        let is_idle = self.microphones == Some([1, 1]) && (self.array.is_some() || self.array_size.is_some());
        refuse_if(is_idle, "--array and --array-size need --microphones 2 or more")?;
        let [length_m, width_m, height_m] =
            self.room.unwrap_or([usual.length_m, usual.width_m, usual.height_m]);
        Ok(RoomSettings {
            responses,
            length_m,
            width_m,
            height_m,
            rt60_seconds: self.rt60.unwrap_or(if is_anechoic { [0.0; 2] } else { usual.rt60_seconds }),
            anechoic_share: self.anechoic.unwrap_or(usual.anechoic_share),
            microphones: self.microphones.unwrap_or(usual.microphones),
            arrays: self.array.unwrap_or(usual.arrays),
            array_size_m: self.array_size.unwrap_or(usual.array_size_m),
            distance_m: self.distance.unwrap_or(usual.distance_m),
            separation_degrees: self.separation.unwrap_or(usual.separation_degrees),
        })
    }
}

impl NoiseArgs {
    fn settings(self) -> Result<NoiseSettings, UsageError> {
        let usual = NoiseSettings::default();
        let is_idle = self.snr.is_some() && self.noise_sources == Some([0, 0]);
        refuse_if(is_idle, "--snr needs --noise-sources 1 or more")?;
        Ok(NoiseSettings {
            path: self.noise,
            sources: self.noise_sources.unwrap_or(usual.sources),
            snr_db: self.snr.unwrap_or(usual.snr_db),
            sensor_snr_db: self.sensor_snr.unwrap_or(usual.sensor_snr_db),
        })
    }
}

fn refuse_if(is_wrong: bool, problem: &str) -> Result<(), UsageError> {
    if is_wrong { Err(UsageError(problem.into())) } else { Ok(()) }
}
