//! Finds where a JSON map or list ends, without parsing it.
//!
//! Half of a pod is `managedFields` and a third its spec, and a status write needs neither. So this counts brackets, 64 bytes
//! at a time. docs/architecture.md says why no library does it.

use wide::u8x16;

const BLOCK: usize = 64;

/// How deep the text so far has gone. The text may come in pieces that are cut anywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Nesting {
    pub depth: usize,
    pub in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    /// Reads up to the bracket that brings the depth down to `floor`, and gives the length so far. None if all of `bytes` holds
    /// no such bracket.
    pub fn close_to(&mut self, floor: usize, bytes: &[u8]) -> Option<usize> {
        let (blocks, tail) = bytes.as_chunks::<BLOCK>();
        for (number, block) in blocks.iter().enumerate() {
            if let Some(length) = self.block(floor, block) {
                return Some(number * BLOCK + length);
            }
        }
        let length = tail.iter().position(|byte| self.step(*byte) && self.depth == floor)?;
        Some(bytes.len() - tail.len() + length + 1)
    }

    /// Reads one byte, and says whether it is a closing bracket.
    pub fn step(&mut self, byte: u8) -> bool {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\\' => self.is_escaped = !is_escaped,
            b'"' if !is_escaped => self.in_string = !self.in_string,
            b'{' | b'[' if !self.in_string => self.depth += 1,
            b'}' | b']' if !self.in_string => {
                self.depth = self.depth.saturating_sub(1);
                return true;
            }
            _ => {}
        }
        false
    }

    /// As `step` for each byte. Every `u64` here has a bit for each byte of the block.
    #[inline(always)]
    fn block(&mut self, floor: usize, block: &[u8; BLOCK]) -> Option<usize> {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let lanes: [u8x16; 4] = std::array::from_fn(|lane| block.as_chunks::<16>().0[lane].into());
        let find = |byte: u8, either_way: u8| {
            let matches = lanes.map(|lane| (lane | u8x16::splat(either_way)).simd_eq(u8x16::splat(byte)).to_bitmask());
            matches.iter().rfold(0, |bits, lane| bits << 16 | u64::from(*lane))
        };
        // Subtracting borrows through each run of backslashes, which leaves a bit on every second one and on what it escapes.
        let backslashes = find(b'\\', 0) & !u64::from(self.is_escaped);
        let alternating = (backslashes << 1 | ODD).wrapping_sub(backslashes) ^ ODD;
        let escaped = alternating ^ (backslashes | u64::from(self.is_escaped));
        // A byte is in a string if the number of quotes up to it is odd.
        let quotes = (find(b'"', 0) & !escaped) ^ u64::from(self.in_string);
        let quoted = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        // Square and curly brackets differ in one bit.
        let (opening, closing) = (find(b'{', 0x20) & !quoted, find(b'}', 0x20) & !quoted);

        let closed = closing.count_ones() as usize;
        if self.depth > floor + closed {
            self.depth = self.depth + opening.count_ones() as usize - closed;
        } else {
            let mut brackets = opening | closing;
            while brackets != 0 {
                let at = brackets.trailing_zeros();
                let opens = (opening >> at & 1) as usize;
                self.depth = (self.depth + 2 * opens).saturating_sub(1);
                if self.depth == floor && opens == 0 {
                    *self = Self { depth: floor, ..Self::default() };
                    return Some(at as usize + 1);
                }
                brackets &= brackets - 1;
            }
        }
        (self.in_string, self.is_escaped) = (quoted >> 63 != 0, (alternating & backslashes) >> 63 != 0);
        None
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn blocks_agree_with_single_steps(text in r#"[{\[}\]"\\\\;Zé]{0,400}"#, depth in 0..12_usize, floor in 0..3_usize) {
            let [mut by_blocks, mut by_steps] = [Nesting { depth, ..Nesting::default() }; 2];
            let expected = text.bytes().position(|byte| by_steps.step(byte) && by_steps.depth == floor).map(|at| at + 1);
            prop_assert_eq!(by_blocks.close_to(floor, text.as_bytes()), expected);
            prop_assert_eq!(by_blocks, by_steps);
        }
    }
}
