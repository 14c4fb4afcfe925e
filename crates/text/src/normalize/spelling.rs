//! British spellings in their American form, for the families in which a rule is safe.

/// Letters that change after certain stems and before certain endings.
struct Rule {
    british: &'static str,
    american: &'static str,
    /// What the letters before must end in, separated by spaces.
    stems: &'static str,
    /// What all the letters after must be. `None` allows any.
    endings: Option<&'static [&'static str]>,
}

const VERB_ENDINGS: &[&str] = &["e", "ed", "es", "er", "ers", "ing", "able", "ation", "ations"];

const RULES: &[Rule] = &[
    Rule {
        british: "our",
        american: "or",
        stems: "arb ard arm behavi cand clam col demean endeav fav ferv flav harb hon hum lab neighb od parl \
                ranc rig rum sav savi splend succ tum val vap vig",
        endings: None,
    },
    Rule {
        british: "is",
        american: "iz",
        stems: "al apolog bapt critic emphas energ ern gan gon il lar man mar mon mor mpath nim nom ogn ron \
                ter thor tim tin xim",
        endings: Some(VERB_ENDINGS),
    },
    Rule { british: "ys", american: "yz", stems: "anal paral catal", endings: Some(&["e", "ed", "ing"]) },
    Rule {
        british: "re",
        american: "er",
        stems: "calib cent fib lit lust meag met mit reconnoit sab scept sepulch somb spect theat",
        endings: Some(&["", "s"]),
    },
    Rule {
        british: "ll",
        american: "l",
        stems: "cance counse due fue jewe labe mode quarre riva signa ve woo",
        endings: Some(&["ed", "ing", "er", "ers", "or", "ors", "ous", "ously", "en"]),
    },
    Rule {
        british: "ce",
        american: "se",
        stems: "defen licen offen preten",
        endings: Some(&["", "s", "less"]),
    },
];

/// Words outside those families, which may take any of `STEM_ENDINGS`.
const STEMS: &[(&str, &str)] = &[
    ("aeroplane", "airplane"),
    ("catalogue", "catalog"),
    ("cheque", "check"),
    ("dialogue", "dialog"),
    ("draught", "draft"),
    ("fulfil", "fulfill"),
    ("grey", "gray"),
    ("judgement", "judgment"),
    ("mediaeval", "medieval"),
    ("mould", "mold"),
    ("moustache", "mustache"),
    ("plough", "plow"),
    ("practis", "practic"),
    ("programme", "program"),
    ("sceptic", "skeptic"),
    ("skilful", "skillful"),
    ("tyre", "tire"),
    ("wilful", "willful"),
];
const STEM_ENDINGS: &[&str] = &["", "s", "e", "es", "ed", "ing", "ly", "al", "ish", "y"];

pub fn american(mut word: String) -> String {
    for &(british, american) in STEMS {
        if let Some(ending) = word.strip_prefix(british).filter(|ending| STEM_ENDINGS.contains(ending)) {
            return format!("{american}{ending}");
        }
    }
    for rule in RULES {
        if let Some((stem, ending)) = word.rsplit_once(rule.british)
            && rule.endings.is_none_or(|endings| endings.contains(&ending))
            && rule.stems.split_whitespace().any(|known| stem.ends_with(known))
        {
            word = format!("{stem}{}{ending}", rule.american);
        }
    }
    word
}
