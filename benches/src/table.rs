//! Prints results as rows of a Markdown table, and picks measures by name.

/// The head of the table.
pub const HEAD: &str =
    "| Measure; baseline | Figure | Baseline | Ratio | Target | |\n|---|--:|--:|--:|---|---|";

/// Whether the command line names this measure, or names none.
pub fn is_picked(name: &str) -> bool {
    let mut names = std::env::args().skip(1).filter(|word| !word.starts_with('-')).peekable();
    names.peek().is_none() || names.any(|picked| picked == name)
}

/// What a figure is held to.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Target {
    /// At most this multiple of the baseline.
    Times(f64),
    /// At most the baseline divided by this.
    Fraction(f64),
    /// It is only reported.
    None,
}

/// Prints a figure beside its baseline.
pub fn compare(measure: &str, unit: &str, figure: f64, baseline: f64, target: Target) {
    let ratio = figure / baseline;
    let (ratio, target) = match target {
        Target::Times(most) => (format!("{ratio:.2}x"), verdict(format!("{most}x"), ratio <= most)),
        Target::Fraction(least) => {
            (format!("1/{:.1}", ratio.recip()), verdict(format!("1/{least}"), ratio * least <= 1.0))
        }
        Target::None => (format!("{ratio:.2}x"), "|".to_owned()),
    };
    let (figure, baseline) = (amount(figure, unit), amount(baseline, unit));
    println!("| {measure} | {figure} | {baseline} | {ratio} | {target} |");
}

/// Prints a figure that has no baseline, and the most that it may be.
pub fn state(measure: &str, unit: &str, figure: f64, most: Option<f64>) {
    let target = match most {
        Some(most) => verdict(amount(most, unit), figure <= most),
        None => "|".to_owned(),
    };
    println!("| {measure} | {} | | | {target} |", amount(figure, unit));
}

/// Prints a rate, and the least that it may be.
pub fn rate(measure: &str, unit: &str, figure: f64, least: f64) {
    let target = format!("at least {} | {}", amount(least, unit), outcome(figure >= least));
    println!("| {measure} | {} | | | {target} |", amount(figure, unit));
}

fn verdict(target: String, is_met: bool) -> String {
    format!("at most {target} | {}", outcome(is_met))
}

fn outcome(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

/// Three significant digits, or a whole number.
fn amount(number: f64, unit: &str) -> String {
    let decimals = match number.abs() {
        size if size >= 100.0 || size.fract() == 0.0 => 0,
        10.0.. => 1,
        _ => 2,
    };
    format!("{number:.decimals$} {unit}").trim_end().to_owned()
}
