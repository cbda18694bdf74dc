//! A camera frame, as the stream channel gives it.

use std::fmt;

use super::names::name_in;

pub(super) const FRAME_HEADER: usize = 24;

const BINARY: u32 = 0x0801_0000;
const GREY: u32 = 0x0802_0001;
const RGB565: u32 = 0x0c03_0002;
const ARGB8: u32 = 0x0c08_0004;
const BGGR: u32 = 0x0504_0001;
const GBRG: u32 = 0x0504_0101;
const GRBG: u32 = 0x0504_0201;
const RGGB: u32 = 0x0504_0301;
const YUV422: u32 = 0x1405_0002;
const YVU422: u32 = 0x1405_0102;
const JPEG: u32 = 0x0606_0000;
const PNG: u32 = 0x0607_0000;

pub(super) const PIXEL_FORMATS: &[(u32, &str)] = &[
    (0, "none"),
    (BINARY, "binary"),
    (GREY, "grey"),
    (RGB565, "RGB565"),
    (ARGB8, "ARGB8"),
    (BGGR, "Bayer BGGR"),
    (GBRG, "Bayer GBRG"),
    (GRBG, "Bayer GRBG"),
    (RGGB, "Bayer RGGB"),
    (YUV422, "YUV422"),
    (YVU422, "YVU422"),
    (JPEG, "JPEG"),
    (PNG, "PNG"),
];

#[derive(Clone, Copy)]
pub struct Picture<'a> {
    width: usize,
    height: usize,
    format: u32,
    compressed: usize,
    pixels: &'a [u8],
}

impl<'a> Picture<'a> {
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        let words = data.first_chunk::<FRAME_HEADER>()?.as_chunks().0;
        let [width, height, format, compressed, offset] =
            std::array::from_fn(|index| u32::from_le_bytes(words[index]) as usize);
        let pixels = data.get(offset..).unwrap_or_default();
        (offset >= FRAME_HEADER).then_some(Self {
            width,
            height,
            format: format as u32,
            compressed,
            pixels,
        })
    }

    /// In bytes. A format's last byte is its size of a pixel, and a binary row fills whole words.
    fn row(&self) -> usize {
        match self.format {
            BINARY => self.width.div_ceil(32) * 4,
            format => self.width.saturating_mul(format as usize & 0xff),
        }
    }

    /// Whether the frame has fewer bytes than its format needs. False for an unknown format.
    pub fn lacks_pixels(&self) -> bool {
        let size = if let JPEG | PNG = self.format {
            self.compressed
        } else {
            self.row().saturating_mul(self.height)
        };
        name_in(PIXEL_FORMATS, self.format).is_some() && self.pixels.len() < size
    }

    /// The frame as a file that image viewers open, with the file's extension.
    pub fn image(&self) -> Option<(&'static str, Vec<u8>)> {
        let Self { width, height, format, pixels, .. } = *self;
        if self.lacks_pixels() || width == 0 || height == 0 {
            return None;
        }
        let rows = || pixels.chunks(self.row()).take(height);
        let netpbm =
            |magic, depth| format!("{magic}\n{width} {height}\n{depth}").into_bytes().into_iter();
        let ppm = |colour: &dyn Fn(usize, usize) -> [u8; 3]| {
            let colours = (0..width * height).flat_map(|at| colour(at % width, at / width));
            ("ppm", netpbm("P6", "255\n").chain(colours).collect())
        };
        // Past the right or the lower edge, the last pixel stands in.
        let byte = |x: usize, y: usize, at: usize| {
            pixels
                [y.min(height - 1) * self.row() + x.min(width - 1) * (format as usize & 0xff) + at]
        };
        Some(match format {
            JPEG => ("jpg", pixels[..self.compressed].to_vec()),
            PNG => ("png", pixels[..self.compressed].to_vec()),
            GREY => ("pgm", netpbm("P5", "255\n").chain(rows().flatten().copied()).collect()),
            // The camera has the leftmost pixel in the lowest bit, and 1 for white. PBM has neither.
            BINARY => {
                let bytes = rows().flat_map(|row| &row[..width.div_ceil(8)]);
                ("pbm", netpbm("P4", "").chain(bytes.map(|it| !it.reverse_bits())).collect())
            }
            RGB565 => ppm(&|x, y| {
                let pixel = u16::from_le_bytes([byte(x, y, 0), byte(x, y, 1)]);
                [(11, 31), (5, 63), (0, 31)]
                    .map(|(shift, most)| ((pixel >> shift & most) * 255 / most) as u8)
            }),
            ARGB8 => ppm(&|x, y| [2, 1, 0].map(|at| byte(x, y, at))),
            // Each square of four gives one colour. The name says where in it red and blue are.
            BGGR | GBRG | GRBG | RGGB => ppm(&|x, y| {
                let blue = (format >> 8 & 3) as usize;
                [blue ^ 3, blue ^ 1, blue].map(|at| byte(x & !1 | at & 1, y & !1 | at >> 1, 0))
            }),
            // Two pixels share their colour, and the firmware's YUV has the red part first. These
            // are JPEG's factors.
            YUV422 | YVU422 => ppm(&|x, y| {
                let first = usize::from(format == YUV422);
                let [u, v] =
                    [first, first ^ 1].map(|at| f32::from(byte(x & !1 | at, y, 1)) - 128.0);
                [1.402 * v, -0.344 * u - 0.714 * v, 1.772 * u]
                    .map(|it| (f32::from(byte(x, y, 0)) + it).round() as u8)
            }),
            _ => return None,
        })
    }
}

impl fmt::Display for Picture<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let format = name_in(PIXEL_FORMATS, self.format).unwrap_or("unknown format");
        write!(f, "frame of {} × {}, {format}", self.width, self.height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(width: u32, height: u32, format: u32, pixels: &[u8]) -> Option<Vec<u8>> {
        let header = [width, height, format, 0, 24, 0].map(u32::to_le_bytes).concat();
        Some(Picture::parse(&[&header, pixels].concat())?.image()?.1)
    }

    #[test]
    fn raw_formats_give_their_colours() {
        let rows = [0b0000_0011, 1, 0, 0, 0, 0, 0, 0];
        assert_eq!(image(9, 2, BINARY, &rows).unwrap(), b"P4\n9 2\n\x3f\x7f\xff\xff");
        let ends_in = |image: Option<Vec<u8>>, colour: [u8; 3]| {
            assert_eq!(image.unwrap().last_chunk(), Some(&colour))
        };
        for (format, square) in [(BGGR, b"bggr"), (GBRG, b"gbrg"), (GRBG, b"grbg"), (RGGB, b"rggb")]
        {
            ends_in(image(2, 2, format, square), *b"rgb");
        }
        ends_in(image(1, 1, ARGB8, b"bgra"), *b"rgb");
        ends_in(image(1, 1, RGB565, &[0, 0xf8]), [255, 0, 0]);
        // Pure red is 76, 85, 255.
        ends_in(image(2, 1, YUV422, &[76, 255, 76, 85]), [254, 0, 0]);
        ends_in(image(2, 1, YVU422, &[76, 85, 76, 255]), [254, 0, 0]);
    }

    #[test]
    fn no_size_reads_past_the_pixels() {
        for (format, _) in PIXEL_FORMATS.iter().filter(|it| !matches!(it.0, 0 | JPEG | PNG)) {
            assert!(image(3, 3, *format, &[0; 36]).is_some());
            assert!(
                image(3, 3, *format, &[0; 8])
                    .or(image(u32::MAX, u32::MAX, *format, &[0; 8]))
                    .is_none()
            );
        }
    }
}
