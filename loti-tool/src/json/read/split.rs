//! Finds the objects in a stream of JSON, whether it is lines, pretty-printed, or an array, so that
//! each can be parsed alone and in bounded memory.

use anyhow::{Result, bail, ensure};
use bytes::{Buf, Bytes, BytesMut};
use loti_core::limits;

pub struct Splitter {
    line: usize,
    /// The line on which the current object began.
    first_line: usize,
    /// How much of the current object has been seen.
    scanned: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_array: bool,
}

impl Splitter {
    pub fn new(line: usize) -> Self {
        Self {
            line,
            first_line: line,
            scanned: 0,
            depth: 0,
            in_string: false,
            escaped: false,
            in_array: false,
        }
    }

    /// Takes the next whole object off `buffer`, with the number of its first line.
    pub fn next(&mut self, buffer: &mut BytesMut) -> Result<Option<(usize, Bytes)>> {
        while self.depth == 0 {
            let Some(&byte) = buffer.first() else { return Ok(None) };
            match (byte, self.in_array) {
                (b'{', _) => {
                    self.first_line = self.line;
                    break;
                }
                (b'[', false) | (b']', true) => self.in_array = !self.in_array,
                (b'\n', _) => self.line += 1,
                (b' ' | b'\t' | b'\r', _) | (b',', true) => {}
                _ => bail!(
                    "line {}: expected a JSON object, found '{}'",
                    self.line,
                    byte.escape_ascii()
                ),
            }
            buffer.advance(1);
        }
        let (most, deepest) = (limits::TEXT_BYTES.most, limits::JSON_DEPTH.most);
        while let Some(&byte) = buffer.get(self.scanned) {
            self.scanned += 1;
            ensure!(
                self.scanned <= most,
                "line {}: longer than the limit of {most} bytes",
                self.first_line
            );
            match (byte, self.in_string) {
                (b'\n', true) => bail!("line {}: a string has no closing quote", self.line),
                (b'\n', false) => self.line += 1,
                _ if self.escaped => self.escaped = false,
                (b'\\', true) => self.escaped = true,
                (b'"', _) => self.in_string = !self.in_string,
                (b'{' | b'[', false) => {
                    self.depth += 1;
                    ensure!(
                        self.depth <= deepest,
                        "line {}: nested deeper than the limit of {deepest}",
                        self.line
                    );
                }
                (b'}' | b']', false) => {
                    self.depth -= 1;
                    if self.depth == 0 {
                        let object = buffer.split_to(std::mem::take(&mut self.scanned));
                        return Ok(Some((self.first_line, object.freeze())));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn finish(&self) -> Result<()> {
        ensure!(
            self.depth == 0,
            "line {}: the object that starts here is never closed",
            self.first_line
        );
        ensure!(!self.in_array, "line {}: the array is never closed", self.line);
        Ok(())
    }
}
