//! Bytes as hex text, and back.

use std::fmt::{self, Display, Formatter};

/// Lower-case hex with no prefix.
pub struct Hex<'a>(pub &'a [u8]);

impl Display for Hex<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let mut digits = [0; 128];
        self.0.chunks(digits.len() / 2).try_for_each(|chunk| {
            let digits = &mut digits[..2 * chunk.len()];
            hex::encode_to_slice(chunk, digits).map_err(|_| fmt::Error)?;
            f.write_str(str::from_utf8(digits).map_err(|_| fmt::Error)?)
        })
    }
}

/// Why typed text is not the value that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextError(pub String);

impl Display for TextError {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TextError {}

/// Reads hex as people paste it: either case, `0x` prefixes, and spaces or colons between bytes.
pub fn parse_hex(text: &str) -> Result<Vec<u8>, TextError> {
    let mut bytes = Vec::with_capacity(text.len() / 2);
    for word in text.split(|c: char| c.is_whitespace() || c == ':') {
        let digits = without_0x(word);
        if let Some(other) = digits.chars().find(|c| !c.is_ascii_hexdigit()) {
            return Err(TextError(format!("{other:?} is not a hex digit")));
        }
        let odd = |_| TextError(format!("an odd number of hex digits ({})", digits.len()));
        bytes.extend(hex::decode(digits).map_err(odd)?);
    }
    Ok(bytes)
}

/// The digits after `0x`, or else all of them.
pub fn without_0x(text: &str) -> &str {
    text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text)
}
