//! Published text as it was written: with its lines, in any script, and never as markup.

use loti_core::text::{Content, Count};
use maud::{Markup, html};

use super::context::Context;

const MOST_CHARACTERS: usize = 4000;
const MOST_HEX: usize = 1000;

/// A character that does not show, or that could make the others read in another order.
fn is_hidden(letter: char) -> bool {
    (letter.is_control() && !"\n\r\t".contains(letter))
        || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200b}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Each character, or the name of what stands in its place.
fn letters(bytes: &[u8]) -> Vec<Result<char, String>> {
    let chunks = bytes.utf8_chunks().flat_map(|chunk| {
        let letter =
            |it| if is_hidden(it) { Err(format!("U+{:04X}", u32::from(it))) } else { Ok(it) };
        chunk
            .valid()
            .chars()
            .map(letter)
            .chain(chunk.invalid().iter().map(|byte| Err(format!("\\x{byte:02x}"))))
    });
    chunks.collect()
}

pub fn of(content: &[u8], context: &Context) -> Markup {
    let letters = letters(content);
    let odd = letters.iter().filter(|it| it.is_err()).count();
    if context.pipeline.redacts
        || content.is_empty()
        || odd > 1.max(letters.len() / 4)
        || odd == letters.len()
    {
        return context.content(Content::preview(content, MOST_HEX));
    }
    html! {
        bdi.content.writing {
            @for letter in letters.iter().take(MOST_CHARACTERS) {
                @match letter { Ok(letter) => (letter), Err(name) => span.odd { (name) } }
            }
        }
        @if letters.len() > MOST_CHARACTERS { p.advice { "That is the start of " (Count(content.len(), "byte")) "." } }
        @if odd > 0 { p.advice { "A framed code stands for a byte that is not UTF-8, or for a character that does not show." } }
    }
}
