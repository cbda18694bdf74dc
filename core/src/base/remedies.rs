//! Lets a front end put its own flags into the advice in messages.

/// The caller's words for the steps that a refusal advises, such as the names of its flags.
#[derive(Clone, Copy, Debug)]
pub struct Remedies {
    /// What has the search take unsigned records.
    pub allow_unsigned: &'static str,
    /// What names a trusted clock.
    pub name_clock: &'static str,
    /// What asks for a document's own bytes.
    pub ask_for_content: &'static str,
    /// What asks for a document's SHA-256.
    pub ask_for_digest: &'static str,
    /// What saves the readable part of a capture.
    pub save_readable_part: &'static str,
}

/// The words for a program that uses this library.
impl Default for Remedies {
    fn default() -> Self {
        Self {
            allow_unsigned: "`Question::allow_unsigned`",
            name_clock: "`Question::clocks`",
            ask_for_content: "`Wanted::Bytes`",
            ask_for_digest: "`Wanted::DigestOf`",
            save_readable_part: "keeping only the datagrams that are whole and parse",
        }
    }
}
