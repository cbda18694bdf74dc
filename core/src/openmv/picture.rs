//! A camera frame, as the stream channel gives it.

use std::fmt;

use super::names::{GREY, JPEG, PIXEL_FORMATS, RGB565, name_in};

pub(super) const FRAME_HEADER: usize = 24;

#[derive(Clone, Copy)]
pub struct Picture<'a> {
    width: u32,
    height: u32,
    format: u32,
    compressed: u32,
    pixels: &'a [u8],
}

impl<'a> Picture<'a> {
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        let words = data.first_chunk::<FRAME_HEADER>()?.as_chunks().0;
        let [width, height, format, compressed, offset] =
            std::array::from_fn(|index| u32::from_le_bytes(words[index]));
        let pixels = data.get(offset as usize..).filter(|_| offset as usize >= FRAME_HEADER)?;
        Some(Self { width, height, format, compressed, pixels })
    }

    /// As a file that image viewers open, and its extension. `None` if pixels are missing.
    pub fn image(&self) -> Option<(&'static str, Vec<u8>)> {
        let count =
            (self.width as usize).checked_mul(self.height as usize).filter(|count| *count > 0)?;
        let netpbm = |magic| format!("{magic}\n{} {}\n255\n", self.width, self.height).into_bytes();
        match self.format {
            JPEG => Some(("jpg", self.pixels.get(..self.compressed as usize)?.to_vec())),
            GREY => Some(("pgm", [&netpbm("P5"), self.pixels.get(..count)?].concat())),
            RGB565 => {
                let colours = self.pixels.as_chunks().0.get(..count)?.iter().flat_map(|pixel| {
                    let pixel = u16::from_le_bytes(*pixel);
                    [(11, 31), (5, 63), (0, 31)]
                        .map(|(shift, most)| ((pixel >> shift & most) * 255 / most) as u8)
                });
                Some(("ppm", netpbm("P6").into_iter().chain(colours).collect()))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Picture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let format = name_in(PIXEL_FORMATS, self.format).unwrap_or("unknown format");
        write!(f, "frame of {} × {}, {format}", self.width, self.height)
    }
}
