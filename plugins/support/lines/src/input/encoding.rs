//! Other character sets as UTF-8. This comes before any search for a delimiter, since in GBK and
//! its like the second byte of a character can be `|` or `\`.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

/// Stands for bytes that the encoding does not have. UTF-8 never holds it.
pub const UNDECODABLE: u8 = 0xff;

/// Each read must offer room for a few characters.
pub struct Transcoder<R> {
    source: BufReader<R>,
    decoder: Option<Decoder>,
}

impl<R: Read> Transcoder<R> {
    pub fn new(source: R, encoding: &'static Encoding) -> Self {
        Self { source: BufReader::new(source), decoder: Some(encoding.new_decoder_without_bom_handling()) }
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let bytes = self.source.fill_buf()?;
            let (is_last, room) = (bytes.is_empty(), out.len() - 1);
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut out[..room], is_last);
            self.source.consume(read);
            match result {
                DecoderResult::Malformed(..) => {
                    out[written] = UNDECODABLE;
                    return Ok(written + 1);
                }
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
