//! The command line's words where they stand elsewhere too: in a script, a rule or an expectation.

pub mod quirks;
mod selectors;

pub use selectors::{SelectorArgs, node_patterns, number_range};

use anyhow::{Context, Result, anyhow};
use clap::{Args, ColorChoice, Command};

/// Splits a line as a shell does.
pub fn split(line: &str) -> Result<Vec<String>> {
    shlex::split(line).context("a quote is never closed")
}

/// Reads `words` as the arguments of `T`. An error is one line.
pub fn parse<T: Args>(words: &[String]) -> Result<T> {
    let command = T::augment_args(Command::new("line"))
        .no_binary_name(true)
        .disable_help_flag(true)
        .disable_help_subcommand(true)
        .color(ColorChoice::Never);
    let parsed = command.try_get_matches_from(words).and_then(|it| T::from_arg_matches(&it));
    parsed.map_err(|error| {
        let text = error.to_string();
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.contains("as a value, use"));
        let cause = lines.take_while(|it| !it.starts_with("Usage:") && !it.starts_with("For more"));
        anyhow!("{}", cause.collect::<Vec<_>>().join(" ").trim_start_matches("error: "))
    })
}

/// Replaces each value of the `options`, also within a list, by what `meaning` gives for it.
pub fn replace_values(
    words: &[String],
    options: &[&str],
    mut meaning: impl FnMut(&str) -> Result<String>,
) -> Result<Vec<String>> {
    let mut each = |list: &str| -> Result<String> {
        Ok(list.split(',').map(&mut meaning).collect::<Result<Vec<_>>>()?.join(","))
    };
    let before = [""].into_iter().chain(words.iter().map(String::as_str));
    let replace = |(word, before): (&String, &str)| match word.split_once('=') {
        Some((option, list)) if options.contains(&option) => {
            Ok(format!("{option}={}", each(list)?))
        }
        _ if options.contains(&before) && !word.starts_with("--") => each(word),
        _ => Ok(word.clone()),
    };
    words.iter().zip(before).map(replace).collect()
}
