//! Writing a deflate block (RFC 1951) in the smallest of its three forms.

use super::huffman::Code;
use super::{Match, Token};

const END_OF_BLOCK: usize = 256;
const LENGTH_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A symbol of some code, and the plain bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    index: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(index: usize) -> Self {
        Self { index, extra: 0, extra_bits: 0 }
    }

    /// Lengths and distances are coded like floating-point numbers, with `kept` bits after the leading one.
    fn ranged(first_index: usize, value: usize, kept: u32) -> Self {
        let extra_bits = value.max(1).ilog2().saturating_sub(kept) as usize;
        Self {
            index: first_index + (extra_bits << kept) + (value >> extra_bits),
            extra: value & ((1 << extra_bits) - 1),
            extra_bits,
        }
    }

    /// A token's literal or length, and its distance.
    fn of(token: Token) -> (Self, Option<Self>) {
        match token {
            Token::Literal(byte) => (Self::plain(byte.into()), None),
            Token::Match(Match { length, distance }) => {
                let length = if length == 258 { Self::plain(285) } else { Self::ranged(257, length - 3, 2) };
                (length, Some(Self::ranged(0, distance - 1, 1)))
            }
        }
    }
}

/// How often each of `size` symbols occurs, and how many extra bits they have in all.
fn tally(symbols: impl Iterator<Item = Symbol>, size: usize) -> (Vec<usize>, usize) {
    let (mut counts, mut extra_bits) = (vec![0; size], 0);
    for symbol in symbols {
        counts[symbol.index] += 1;
        extra_bits += symbol.extra_bits;
    }
    (counts, extra_bits)
}

fn used_length(lengths: &[usize]) -> usize {
    lengths.iter().rposition(|&length| length > 0).map_or(0, |last| last + 1)
}

/// The description of a block's own codes.
struct Header {
    literal_count: usize,
    distance_count: usize,
    runs: Vec<Symbol>,
    run_code: Code,
    run_code_lengths: Vec<usize>,
    cost: usize,
}

impl Header {
    fn new(literals: &Code, distances: &Code) -> Self {
        let (literal_count, distance_count) = (used_length(&literals.lengths), used_length(&distances.lengths));
        let runs = run_lengths(&[&literals.lengths[..literal_count], &distances.lengths[..distance_count]].concat());
        let (counts, extra_bits) = tally(runs.iter().copied(), LENGTH_ORDER.len());
        let run_code = Code::for_counts(&counts, 7);
        let mut run_code_lengths = LENGTH_ORDER.map(|symbol| run_code.lengths[symbol]).to_vec();
        run_code_lengths.truncate(used_length(&run_code_lengths).max(4));
        let cost = 5 + 5 + 4 + 3 * run_code_lengths.len() + run_code.cost(&counts) + extra_bits;
        Self { literal_count, distance_count, runs, run_code, run_code_lengths, cost }
    }
}

fn run_lengths(lengths: &[usize]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(|left, right| left == right) {
        let (length, mut left) = (run[0], run.len());
        while left > 0 {
            let (index, fewest, most, extra_bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if left < run.len() => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            symbols.push(Symbol { index, extra: left.min(most) - fewest, extra_bits });
            left -= left.min(most);
        }
    }
    symbols
}

fn fixed_codes() -> (Code, Code) {
    let lengths = [(8, 144), (9, 112), (7, 24), (8, 8)]
        .into_iter()
        .flat_map(|(length, count)| std::iter::repeat_n(length, count));
    (Code::with_lengths(lengths.collect()), Code::with_lengths(vec![5; 30]))
}

pub(super) struct BitWriter {
    bytes: Vec<u8>,
    pending: usize,
    pending_bits: usize,
}

impl BitWriter {
    pub(super) fn after(bytes: Vec<u8>) -> Self {
        Self { bytes, pending: 0, pending_bits: 0 }
    }

    /// The output, which ends on a whole byte after a stored block.
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn bits(&mut self, value: usize, count: usize) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += count;
        while self.pending_bits >= 8 {
            self.bytes.push(self.pending.to_le_bytes()[0]);
            (self.pending, self.pending_bits) = (self.pending >> 8, self.pending_bits - 8);
        }
    }

    fn symbol(&mut self, code: &Code, symbol: Symbol) {
        self.bits(code.bits[symbol.index], code.lengths[symbol.index]);
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub(super) fn stored_block(&mut self, raw: &[u8], is_last: bool) {
        self.bits(is_last.into(), 3);
        self.bits(0, (8 - self.pending_bits) % 8);
        self.bits(raw.len(), 16);
        self.bits(raw.len() ^ 0xffff, 16);
        self.bytes.extend_from_slice(raw);
    }

    pub(super) fn block(&mut self, tokens: &[Token], raw: Option<&[u8]>) {
        let symbols: Vec<_> =
            tokens.iter().copied().map(Symbol::of).chain([(Symbol::plain(END_OF_BLOCK), None)]).collect();
        let (literal_counts, length_bits) = tally(symbols.iter().map(|pair| pair.0), 286);
        let (mut distance_counts, distance_bits) = tally(symbols.iter().filter_map(|pair| pair.1), 30);
        if used_length(&distance_counts) == 0 {
            distance_counts[0] = 1;
        }
        let cost = |codes: &(Code, Code)| {
            3 + codes.0.cost(&literal_counts) + codes.1.cost(&distance_counts) + length_bits + distance_bits
        };
        let (fixed, own) =
            (fixed_codes(), (Code::for_counts(&literal_counts, 15), Code::for_counts(&distance_counts, 15)));
        let header = Header::new(&own.0, &own.1);
        let (fixed_cost, own_cost) = (cost(&fixed), cost(&own) + header.cost);
        if let Some(raw) = raw.filter(|raw| raw.len() <= 0xffff && 8 * (raw.len() + 5) < fixed_cost.min(own_cost)) {
            return self.stored_block(raw, false);
        }
        let (literals, distances) = if own_cost < fixed_cost {
            self.header(&header);
            own
        } else {
            self.bits(0b010, 3);
            fixed
        };
        for (first, distance) in symbols {
            self.symbol(&literals, first);
            if let Some(distance) = distance {
                self.symbol(&distances, distance);
            }
        }
    }

    fn header(&mut self, header: &Header) {
        self.bits(0b100, 3);
        self.bits(header.literal_count - 257, 5);
        self.bits(header.distance_count - 1, 5);
        self.bits(header.run_code_lengths.len() - 4, 4);
        for &length in &header.run_code_lengths {
            self.bits(length, 3);
        }
        for &run in &header.runs {
            self.symbol(&header.run_code, run);
        }
    }
}
