//! Spelled-out text reads as one would say it, and the scorer's normaliser turns it back into its digits.

use otolith_text::normalize::Normalizer;
use otolith_text::spoken::spell_out;

/// Each row is `written | said`.
fn check(table: &str) {
    for (written, said) in table.lines().filter_map(|row| row.trim().split_once(" | ")) {
        assert_eq!(spell_out(written), said);
    }
}

#[test]
fn numbers() {
    check(
        "0, 13, 101 and 1,200,000. | zero, thirteen, one hundred one and one million two hundred thousand.
         007 or 1,2,3 | zero zero seven or one,two,three
         1000000000000000 | one zero zero zero zero zero zero zero zero zero zero zero zero zero zero zero
         -3.14, (-.5) and v1.2.3 | minus three point one four, (minus point five) and v one point two point three
         Fig.5 | Fig.five
         the 1st, 22ND and 100th | the first, twenty second and one hundredth
         1905, 1900, 2005, 2024 | nineteen oh five, nineteen hundred, two thousand five, twenty twenty four
         1,905 | one thousand nine hundred five
         the 1960s, 80's and 2000s | the nineteen sixties, eighties and two thousands
         B2B mp3 COVID-19 | B two B mp three COVID-nineteen
         1914–1918, 5%-10% | nineteen fourteen to nineteen eighteen, five percent to ten percent
         500-1000 | five hundred to one thousand
         555-0123 | five five five, zero one two three
         2024-01-15 | January fifteenth, twenty twenty four
         1/2, 3/4, 2 1/8, 1½ | one half, three quarters, two and an eighth, one and a half
         24/7 on 1/2/10 | twenty four/seven on one/two/ten
         ４２ ٤٢ x² | forty two forty two x squared",
    );
}

#[test]
fn amounts_and_times() {
    check(
        "$1, $1.01, $0.50, $3.00 | one dollar, one dollar and one cent, fifty cents, three dollars
         £2.50 or 5 € | two pounds and fifty pence or five euros
         $1.5 million, €2bn, $5-10 | one point five million dollars, two billion euros, five to ten dollars
         -$1999 | minus one thousand nine hundred ninety nine dollars
         2 $5 bills, a $2m deal | two five dollar bills, a two million dollar deal
         ¥500 or ₹1 | five hundred yen or one rupee
         a 5 kg bag, 1km, 60 km/h | a five kilogram bag, one kilometer, sixty kilometers per hour
         2 lbs. of it, 8 GB, 8 Gb, 5m, 18 ℃ | two pounds of it, eight gigabytes, eight Gb, five m, eighteen degrees Celsius
         2 < 3, ~5, <b>5 | two less than three, about five, <b>five
         www.a.org or me@b.co.uk. Net.Net | www dot a dot org or me at b dot co dot uk. Net.Net
         3/14/2024, 14/03/2024 | March fourteenth, twenty twenty four, March fourteenth, twenty twenty four
         03/4/1999, 1999/03/04 | three, four, nineteen ninety nine, March fourth, nineteen ninety nine
         1°C, -40 °F, 2.5 % | one degree Celsius, minus forty degrees Fahrenheit, two point five percent
         3:00, 09:05, 15:00 | three o'clock, nine oh five, fifteen hundred
         5pm or 7:30 a.m. sharp, by 8:00 p.m. | five P-M or seven thirty A-M sharp, by eight P-M.
         1:02:03 | one oh two and three seconds
         AT&T: 1+1=2 @ #1 | AT and T: one plus one equals two at number one",
    );
}

#[test]
fn abbreviations() {
    check(
        "Mr. and Mrs Lee vs. MR. X | Mister and Missus Lee versus MISTER X
         Ask Dr. Wu of St. Paul, on Elm Dr. | Ask Doctor Wu of Saint Paul, on Elm Drive.
         On Baker St. We met at 5th St. today | On Baker Street. We met at fifth Street today
         Figs, etc., e.g. these, etc. Then more | Figs, et cetera, for example these, et cetera. Then more
         No. 5 is Gen. Lee Jr. | Number five is General Lee Junior.
         Gen Z and Prof Wu | Gen Z and Professor Wu
         No. Ask the rep. He has MS - a well-known fact | No. Ask the rep. He has MS - a well-known fact",
    );
}

#[test]
fn roman_numerals() {
    check(
        "Chapter I. CHAPTER XLIV, World War I began | Chapter one. CHAPTER forty four, World War one began
         II. Henry VIII saw Rocky III | two. Henry the eighth saw Rocky three
         the part I liked, an IV, Malcolm X, Pixel XL | the part I liked, an IV, Malcolm X, Pixel XL
         IV fluids | IV fluids",
    );
}

#[test]
fn the_normaliser_recovers_the_digits() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let limit = 10u64.pow(random.u32(1..=15));
        let (value, cents) = (random.u64(2..limit), random.u8(1..100));
        let year = random.u32(1000..2100);
        let mut written = vec![value.to_string(), year.to_string(), format!("{value}%"), format!("${value}")];
        written.extend([
            format!("{value}.{cents:02}"),
            format!("${value}.{cents:02}"),
            format!("{value}5th"),
        ]);
        for written in written.iter().filter(|written| value < 10u64.pow(14) || !written.ends_with("th")) {
            let said = spell_out(written);
            assert_eq!(&Normalizer::English.apply(&said), written, "{said}");
        }
    }
}

#[test]
fn no_digit_remains_of_any_text() {
    let pieces =
        "0|1|2|12|000|1999|99999999999999999999|.|,|:|-|–|/|$|€|%|°| |th|s|pm|St|No|kg|°C|IV|<|é|½|٣|²|\n";
    let pieces: Vec<_> = pieces.split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..10)).map(|_| *random.choice(&pieces).unwrap()).collect();
        assert!(!spell_out(&text).contains(char::is_numeric), "{text:?}");
    }
}
