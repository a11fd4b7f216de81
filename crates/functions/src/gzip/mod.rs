//! A gzip compressor that makes the choices of Go's at its default level, and so writes the same bytes.
//!
//! `base64gzip` mostly makes machines' user data. Any other valid output would replace those machines.

mod block;
mod huffman;
mod matcher;

use self::block::BitWriter;

pub(crate) fn compress(input: &[u8]) -> Vec<u8> {
    const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
    let mut writer = BitWriter::after(HEADER.to_vec());
    matcher::split_into_blocks(input, |tokens, raw| writer.block(tokens, raw));
    // The stream is flushed and then closed, and each leaves an empty block.
    writer.stored_block(&[], false);
    writer.stored_block(&[], true);
    let mut out = writer.into_bytes();
    out.extend(crc32fast::hash(input).to_le_bytes());
    out.extend(&input.len().to_le_bytes()[..4]);
    out
}

#[derive(Clone, Copy)]
enum Token {
    Literal(u8),
    Match(Match),
}

#[derive(Clone, Copy)]
struct Match {
    length: usize,
    distance: usize,
}
