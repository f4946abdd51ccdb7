//! Decodes compressed bodies, piece by piece and under a size limit.

use std::io::{self, ErrorKind, Write};

use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, header};

/// Collects output until it is taken, and fails rather than grow past its limit.
pub struct Sink {
    bytes: Vec<u8>,
    limit: usize,
    /// Some decoders hide an error's kind, so the sink remembers.
    overflowed: bool,
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.overflowed |= self.bytes.len() + bytes.len() > self.limit;
        if self.overflowed {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub enum Decoder {
    Plain,
    Gzip(Box<MultiGzDecoder<Sink>>),
    Deflate(Box<ZlibDecoder<Sink>>),
    Zstd(Box<zstd::stream::write::Decoder<'static, Sink>>),
    Brotli(Box<brotli_decompressor::DecompressorWriter<Sink>>),
    Unknown,
}

impl Decoder {
    /// `limit` bounds what any one piece may decode to.
    pub fn new(headers: &HeaderMap, limit: usize) -> Self {
        let sink = Sink { bytes: Vec::new(), limit, overflowed: false };
        let name = headers
            .get(header::CONTENT_ENCODING)
            .map(|name| name.as_bytes().trim_ascii().to_ascii_lowercase());
        match name.as_deref() {
            None | Some(b"" | b"identity") => Self::Plain,
            Some(b"gzip" | b"x-gzip") => Self::Gzip(MultiGzDecoder::new(sink).into()),
            Some(b"deflate") => Self::Deflate(ZlibDecoder::new(sink).into()),
            Some(b"zstd") => zstd::stream::write::Decoder::new(sink)
                .map_or(Self::Unknown, |decoder| Self::Zstd(decoder.into())),
            Some(b"br") => {
                Self::Brotli(brotli_decompressor::DecompressorWriter::new(sink, 32 << 10).into())
            }
            Some(_) => Self::Unknown,
        }
    }

    /// The error's kind is `FileTooLarge` if the limit was passed.
    pub fn feed(&mut self, piece: &Bytes) -> io::Result<Bytes> {
        let decode =
            |decoder: &mut dyn Write| decoder.write_all(piece).and_then(|()| decoder.flush());
        let (outcome, sink) = match self {
            Self::Plain => return Ok(piece.clone()),
            Self::Unknown => return Err(ErrorKind::Unsupported.into()),
            Self::Gzip(decoder) => (decode(decoder), decoder.get_mut()),
            Self::Deflate(decoder) => (decode(decoder), decoder.get_mut()),
            Self::Zstd(decoder) => (decode(decoder), decoder.get_mut()),
            Self::Brotli(decoder) => (decode(decoder), decoder.get_mut()),
        };
        match outcome {
            Err(_) if sink.overflowed => Err(ErrorKind::FileTooLarge.into()),
            Err(error) => Err(error),
            Ok(()) => Ok(std::mem::take(&mut sink.bytes).into()),
        }
    }
}
