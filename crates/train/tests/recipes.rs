//! Recipes as people write them.

use std::fs;

use otolith_train::Recipe;
use otolith_train::recipe::BUILT_IN;

const NO_CHANGES: [&str; 0] = [];

fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Recipe, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mine.toml"), bytes).unwrap();
    Recipe::load(folder.path().join("mine.toml"), &NO_CHANGES).map_err(|error| error.to_string())
}

#[test]
fn every_recipe_in_the_repository_loads_and_survives_being_written() {
    let files =
        ["../../recipes", "../../benchmarks"].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let files = files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "toml"));
    for name in files.chain(BUILT_IN.map(|(name, _)| name.into())) {
        let recipe = Recipe::load(&name, &NO_CHANGES).unwrap();
        assert_eq!(from_bytes(recipe.to_toml()), Ok(recipe), "{name:?}");
    }
}

#[test]
fn a_file_and_the_command_line_make_the_same_changes() {
    let changes = ["encoder.layers = 2", "encoder.kind=blstm", "tokens.unit=bpe", "augment.speeds=[1]"];
    let expected = Recipe::load("Conformer", &changes).unwrap();
    assert!(expected.to_toml().contains("speeds = [1.0]"));
    let text = "extends = 'conformer'\ntokens.unit = 'bpe'\naugment.speeds = [1]\n\n[encoder]\nkind = 'blstm'\nlayers = 2\n";
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
        assert_eq!(from_bytes(bytes).as_ref(), Ok(&expected));
    }
}

#[test]
fn scenes_follow_the_model_and_refuse_what_it_cannot_learn_from() {
    let toml = |recipe, changes: &[&str]| Recipe::load(recipe, changes).unwrap().to_toml();
    assert!(toml("far-field", &[]).contains("talkers = [1, 1]"));
    assert!(toml("multispeaker", &["talkers.count=3"]).contains("talkers = [3, 3]"));
    assert!(toml("mimo", &["array.masks.kind=transformer", "array.masks.reach=9"]).contains("reach = 9"));
    assert!(toml("mimo", &["scenes.room.responses=rooms"]).contains("responses = \"rooms\""));
    let cases = [
        ("multispeaker", "talkers.count=5", "talkers.count is 5, but must be from 2 to 4"),
        ("multispeaker", "talkers.mixture_layers=3", "talkers.own_layers is 2, but must be from 1 to 1"),
        ("multispeaker", "loss.ctc_weight=0", "CTC chooses the talkers' order"),
        ("multispeaker", "scenes.talkers=[1,3]", "a range that ends at the model's 2"),
        ("multispeaker", "scenes.ratio_db=[5,0]", "scenes.ratio_db runs from 5 to 0"),
        ("multispeaker", "optimizer.front_end_rate=0.1", "a recipe with no [array]"),
        ("far-field", "augment.noise.path=noise", "use scenes.noise.path"),
        ("mimo", "talkers.count=2", "leave one out"),
        ("mimo", "staging.rooms=0", "staging.rooms is 0"),
        ("mimo", "staging.clean_share=1", "staging.clean_share is 1.0"),
        ("mimo", "staging.microphones=[1,2]", "the first of staging.microphones is 1"),
        ("mimo", "scenes.room.microphones=[1,2]", "at least 2 for an [array]"),
        ("mimo", "augment.masks.time_warp=5", "use augment.tempo"),
        ("mimo", "staging.rooms=2001", "from 1 to 2000"),
    ];
    for (recipe, change, expected) in cases {
        let error = Recipe::load(recipe, &[change]).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(expected), "{change}: {error}");
    }
}

#[test]
fn a_key_with_no_effect_is_refused_unless_it_is_inherited() {
    let cases = [
        ("multispeaker", "staging.rooms=0 scenes.room.anechoic_share=1", "scenes.room"),
        ("far-field", "staging.rooms=0 scenes.noise.path=noise", "scenes.noise"),
        ("multispeaker", "staging.microphones=[2,3]", "staging.microphones"),
        ("multichannel", "staging.curriculum=0.5", "staging.curriculum"),
        ("far-field", "staging.single_share=0.5", "staging.single_share"),
        ("far-field", "scenes.overlap=[0,1]", "scenes.overlap"),
        ("mimo", "scenes.noise.snr_db=[1,2]", "scenes.noise.snr_db"),
    ];
    for (recipe, changes, key) in cases {
        let error = Recipe::load(recipe, &changes.split(' ').collect::<Vec<_>>()).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(&format!("{key} would go unused")), "{error}");
    }
    assert!(
        from_bytes("extends = 'far-field'\nstaging.curriculum = 0.5").unwrap_err().contains("one talker")
    );
    let inheriting = [
        ("multichannel", "scenes.noise.sources=[0,0]"),
        ("multispeaker", "staging.rooms=0"),
        ("mimo", "array.talkers=1"),
    ];
    for (recipe, change) in inheriting {
        let recipe = Recipe::load(recipe, &[change]).unwrap();
        assert_eq!(from_bytes(recipe.to_toml()), Ok(recipe));
    }
}

#[test]
fn mistakes_are_named_with_their_remedy() {
    let cases = [
        ("encoder.layer=2", "no key 'encoder.layer'; did you mean 'layers'?"),
        ("optimizer.learning_rate=0.1", "no key 'optimizer.learning_rate'; did you mean 'rate'?"),
        ("optimiser.rate=0.1", "no key 'optimiser'; did you mean 'optimizer'?"),
        ("augment.masks.time_mask=1", "no key 'augment.masks.time_mask'; did you mean 'time_masks'?"),
        ("batch.xyz=1", "choose from seconds, words, utterances, sort_pool"),
        ("encoder.kind=confomer", "cannot be 'confomer'; did you mean 'conformer'?"),
        ("encoder.heads=5", "encoder.heads is 5, but must be a divisor of the width, 96"),
        ("loss.ctc_weight=1.5", "loss.ctc_weight is 1.5, but must be from 0 to 1"),
        ("optimizer.rate=nan", "optimizer.rate is NaN, but must be above 0"),
        ("batch.seconds=long", "batch.seconds: invalid type: string \"long\""),
        ("features.bins=4", "features.bins is 4, but must be enough"),
        ("format_version=2", "format_version is 2"),
        ("encoder.layers", "write KEY=VALUE"),
    ];
    for (change, expected) in cases {
        let error = Recipe::load("conformer", &[change]).unwrap_err();
        assert!(error.is_usage() && error.to_string().contains(expected), "{change}: {error}");
    }
    let error = Recipe::load("confromer", &NO_CHANGES).unwrap_err().to_string();
    assert!(error.contains("did you mean 'conformer'?"), "{error}");
    let error = from_bytes("extends = 'rnn'\n[encoder\n").unwrap_err();
    assert!(error.contains("mine.toml") && error.contains("line 2"), "{error}");
}
