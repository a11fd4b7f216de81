//! Huffman codes of limited length.

/// The length and the bits, least significant first, of each symbol's code.
pub(super) struct Code {
    pub(super) lengths: Vec<usize>,
    pub(super) bits: Vec<usize>,
}

impl Code {
    /// The canonical code with these lengths.
    pub(super) fn with_lengths(lengths: Vec<usize>) -> Self {
        let (mut bits, mut next) = (vec![0; lengths.len()], 0_usize);
        for length in 1..=15 {
            for symbol in (0..lengths.len()).filter(|&symbol| lengths[symbol] == length) {
                bits[symbol] = next.reverse_bits() >> (usize::BITS as usize - length);
                next += 1;
            }
            next <<= 1;
        }
        Self { lengths, bits }
    }

    /// An optimal code, by the package-merge algorithm. How ties are broken shows in the output.
    pub(super) fn for_counts(counts: &[usize], longest: usize) -> Self {
        let mut symbols: Vec<usize> = (0..counts.len()).filter(|&symbol| counts[symbol] > 0).collect();
        symbols.sort_by_key(|&symbol| counts[symbol]);
        // Each level lists `(weight, is a leaf)`, so that a package sorts before a leaf of the same weight.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest.min(symbols.len().max(2) - 1) {
            let packages = levels.last().into_iter().flat_map(|below| below.chunks_exact(2));
            let mut level: Vec<_> = packages.map(|pair| (pair[0].0 + pair[1].0, false)).collect();
            level.extend(symbols.iter().map(|&symbol| (counts[symbol], true)));
            level.sort_unstable();
            levels.push(level);
        }
        let (mut lengths, mut wanted) = (vec![0; counts.len()], 2 * symbols.len().max(2) - 2);
        for level in levels.iter().rev() {
            let leaves = level.iter().take(wanted).filter(|(_, is_leaf)| *is_leaf).count();
            for &symbol in &symbols[..leaves] {
                lengths[symbol] += 1;
            }
            wanted = 2 * (wanted - leaves);
        }
        Self::with_lengths(lengths)
    }

    pub(super) fn cost(&self, counts: &[usize]) -> usize {
        self.lengths.iter().zip(counts).map(|(length, count)| length * count).sum()
    }
}
