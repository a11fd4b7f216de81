//! Finding repeated text: hash chains, with each match held back a byte in case a longer one starts there.

use super::{Match, Token};

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// A match this long is taken without looking a byte further.
const LONG_ENOUGH_TO_TAKE: usize = 16;
/// A match this long ends the search of a chain.
const LONG_ENOUGH_TO_STOP: usize = 128;
const MOST_CANDIDATES: usize = 128;
/// The shortest matches are only worth it this close.
const NEAR: usize = 4096;
const TOKENS_A_BLOCK: usize = 1 << 14;
const HASH_BITS: u32 = 17;

/// Calls `emit` with each block's tokens, and with its text if that may be stored as it is.
pub(super) fn split_into_blocks(input: &[u8], mut emit: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut chains = Chains { input, oldest: 0, heads: vec![0; 1 << HASH_BITS], links: vec![0; WINDOW] };
    let (mut tokens, mut block_start, mut covered) = (Vec::new(), 0, 0);
    let (mut position, mut held) = (0, None::<Match>);
    while covered < input.len() {
        chains.slide(position);
        let candidate = chains.insert(position);
        let length_to_beat = held.map_or(SHORTEST - 1, |held| held.length);
        let is_worth_searching = length_to_beat < LONG_ENOUGH_TO_TAKE && input.len() - position > length_to_beat;
        let found = candidate.filter(|_| is_worth_searching).and_then(|first| chains.longest_match(position, first));
        if let Some(taken) = held.filter(|held| found.is_none_or(|found| found.length <= held.length)) {
            tokens.push(Token::Match(taken));
            covered += taken.length;
            for skipped in position + 1..covered {
                chains.insert(skipped);
            }
            (position, held) = (covered, None);
        } else {
            if covered < position {
                tokens.push(Token::Literal(input[covered]));
                covered += 1;
            }
            (position, held) = (position + 1, found);
        }
        if tokens.len() == TOKENS_A_BLOCK || covered == input.len() {
            emit(&tokens, (block_start >= chains.oldest).then(|| &input[block_start..covered]));
            tokens.clear();
            block_start = covered;
        }
    }
}

struct Chains<'a> {
    input: &'a [u8],
    /// Go keeps two windows of input and drops the older when it nears the end of the newer. This is where they start.
    oldest: usize,
    /// One more than the latest position of each hash, and than the one before each position; zero if there is none.
    heads: Vec<usize>,
    links: Vec<usize>,
}

impl Chains<'_> {
    fn slide(&mut self, position: usize) {
        let end = self.oldest + 2 * WINDOW;
        if end < self.input.len() && position + SHORTEST + LONGEST > end {
            self.oldest += WINDOW;
        }
    }

    /// Returns the previous position with the same hash.
    fn insert(&mut self, position: usize) -> Option<usize> {
        let hash =
            u32::from_be_bytes(*self.input[position..].first_chunk()?).wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
        let previous = std::mem::replace(&mut self.heads[hash as usize], position + 1);
        self.links[position % WINDOW] = previous;
        previous.checked_sub(1)
    }

    fn longest_match(&self, position: usize, first: usize) -> Option<Match> {
        let wanted = &self.input[position..self.input.len().min(position + LONGEST)];
        let farthest = position.saturating_sub(WINDOW).max(self.oldest);
        let earlier =
            |&candidate: &usize| self.links[candidate % WINDOW].checked_sub(1).filter(|_| candidate > farthest);
        let candidates = std::iter::successors(Some(first), earlier).take_while(|&candidate| candidate >= farthest);
        let mut best = Match { length: SHORTEST - 1, distance: 0 };
        for candidate in candidates.take(MOST_CANDIDATES) {
            if self.input[candidate + best.length] != wanted[best.length] {
                continue;
            }
            let length = wanted.iter().zip(&self.input[candidate..]).take_while(|(left, right)| left == right).count();
            if length > best.length && (length > SHORTEST || position - candidate <= NEAR) {
                best = Match { length, distance: position - candidate };
                if length >= LONG_ENOUGH_TO_STOP.min(wanted.len()) {
                    break;
                }
            }
        }
        (best.length >= SHORTEST).then_some(best)
    }
}
