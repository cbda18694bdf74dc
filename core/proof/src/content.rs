//! The content that somebody asks about.

use crate::Digest;

/// The content that an event must hold.
#[derive(Clone, Debug)]
pub enum Wanted {
    /// Exactly these bytes.
    Bytes(Vec<u8>),
    /// A document's SHA-256: as 32 bytes, in hex, or in a line of `sha256sum` or `openssl dgst`.
    DigestOf(Digest),
}

impl Wanted {
    /// Whether an event with this content is the wanted event.
    pub fn matches(&self, content: &[u8]) -> bool {
        let digest = match self {
            Self::Bytes(bytes) => return bytes == content,
            Self::DigestOf(digest) => digest,
        };
        let digits = digest.to_string();
        let is_digest = |word: &[u8]| {
            let (label, rest) = word.split_at(word.len().saturating_sub(digits.len()));
            // `sha256sum` puts a backslash first if the name has one.
            let labels: [&[u8]; 4] = [b"", b"\\", b"0x", b"sha256:"];
            labels.iter().any(|it| it.eq_ignore_ascii_case(label))
                && rest.eq_ignore_ascii_case(digits.as_bytes())
        };
        let has_digest = |line: &[u8]| {
            let mut words = line.split(u8::is_ascii_whitespace);
            // After these tags, the file's name comes before the digest. `sha256sum --tag` and `openssl
            // dgst` write them.
            let tags = ["SHA256 (", "\\SHA256 (", "SHA256(", "SHA2-256(", "(stdin)= "];
            match tags.iter().any(|tag| line.starts_with(tag.as_bytes())) {
                true => words.next_back().is_some_and(is_digest),
                false => words.next().is_some_and(is_digest),
            }
        };
        content == digest.0
            || content.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).any(has_digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_matches_in_each_published_form_and_in_no_other() {
        let wanted = Wanted::DigestOf(Digest([0xab; 32]));
        assert!(wanted.matches(&[0xab; 32]) && !wanted.matches(&[0xab; 33]));
        let matches = |form: &str| {
            wanted.matches(form.replace('H', &"aB".repeat(32)).replace("S?A", "SHA").as_bytes())
        };
        for form in
            ["H", "H\r\n", "H  a b.pdf\n", "H *a", "\\H  a\\nb", "S?A256 (a) = H", "00  a\nH  b"]
        {
            assert!(matches(form), "{form}");
        }
        for form in ["", "H0", "0H", "00  H", "not H"] {
            assert!(!matches(form), "{form}");
        }
    }
}
