//! Cuts a stream of JSON into its objects without parsing them, so that no more than one is held at a time.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::MAX_OBJECT_BYTES;
use crate::model::Nesting;

/// Inside the outer object and its array.
const ITEM_DEPTH: usize = 2;

#[derive(Debug, PartialEq)]
pub struct Frame {
    /// None if it is over the limit.
    pub bytes: Option<Vec<u8>>,
    pub line: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// One value to a line, as a watch sends them.
    Lines,
    /// Objects one after another, on one line each or indented.
    Sequence,
    /// The objects in the arrays of one outer object, as a list sends them.
    Items,
}

pub struct Framer {
    layout: Layout,
    nesting: Nesting,
    in_array: bool,
    at_line_start: bool,
    line: u64,
    /// The frame so far.
    partial: Option<Frame>,
    /// The frame is no object, or is a watch's line, and so ends with its line.
    ends_with_line: bool,
    /// For `Items`: the outer object, with its arrays emptied.
    pub envelope: Vec<u8>,
}

impl Framer {
    pub fn new(layout: Layout) -> Self {
        let (nesting, envelope) = Default::default();
        Self { layout, nesting, in_array: false, at_line_start: true, line: 1, partial: None, ends_with_line: false, envelope }
    }

    pub fn push(&mut self, mut chunk: &[u8], frames: &mut Vec<Frame>) {
        while let Some(&first) = chunk.first() {
            // Nothing nested starts a line, so this begins anew after a line that was cut off.
            if self.layout == Layout::Sequence && self.at_line_start && first == b'{' {
                frames.extend(self.partial.take());
            }
            if self.partial.is_none() {
                self.begin_or_pass(first);
            }
            let end = if self.partial.is_some() { self.find_end(chunk) } else { Err(1) };
            let (taken, rest) = chunk.split_at(end.unwrap_or_else(|length| length));
            if let Some(frame) = &mut self.partial {
                frame.bytes.take_if(|held| held.len() + taken.len() > MAX_OBJECT_BYTES);
                frame.bytes.iter_mut().for_each(|held| held.extend_from_slice(taken));
            }
            frames.extend(self.partial.take_if(|_| end.is_ok()));
            if self.layout == Layout::Sequence {
                self.line += memchr::memchr_iter(b'\n', taken).count() as u64;
            }
            (chunk, self.at_line_start) = (rest, taken.ends_with(b"\n"));
        }
    }

    /// What is left when the input ends in the middle of a frame.
    pub fn finish(&mut self) -> Option<Frame> {
        self.partial.take()
    }

    /// Takes a byte that follows a frame: it begins the next one, or lies in between.
    fn begin_or_pass(&mut self, byte: u8) {
        let is_item = byte == b'{' && self.in_array && self.nesting.depth == ITEM_DEPTH && !self.nesting.in_string;
        if is_item || (self.layout != Layout::Items && !byte.is_ascii_whitespace()) {
            self.partial = Some(Frame { bytes: Some(Vec::new()), line: self.line });
            self.ends_with_line = self.layout == Layout::Lines || !matches!(byte, b'{' | b'[');
            self.nesting = if is_item { self.nesting } else { Nesting::default() };
        } else if self.layout == Layout::Items {
            self.nesting.step(byte);
            let opens_array = byte == b'[' && !self.nesting.in_string && self.nesting.depth == ITEM_DEPTH;
            let was_in_array = self.in_array;
            self.in_array = (was_in_array || opens_array) && self.nesting.depth >= ITEM_DEPTH;
            let is_of_envelope = !(was_in_array && self.in_array) && self.envelope.len() < MAX_OBJECT_BYTES;
            self.envelope.extend(is_of_envelope.then_some(byte));
        }
    }

    /// How much of `chunk` belongs to the frame: Ok if the frame ends there.
    fn find_end(&mut self, chunk: &[u8]) -> Result<usize, usize> {
        static NEXT_OBJECT: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n{"));
        if self.ends_with_line {
            return memchr::memchr(b'\n', chunk).map(|at| at + 1).ok_or(chunk.len());
        }
        if self.layout == Layout::Items {
            return self.nesting.close_to(ITEM_DEPTH, chunk).ok_or(chunk.len());
        }
        // In steps, so that neither search runs far beyond what the other would find.
        let step = &chunk[..chunk.len().min(8 << 10)];
        let reach = NEXT_OBJECT.find(step).map_or(step.len(), |at| at + 1);
        self.nesting.close_to(0, &step[..reach]).ok_or(reach)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The frames and the envelope, which must not depend on how the input is cut into chunks.
    fn cut(layout: Layout, input: &str) -> (Vec<(u64, String)>, String) {
        let results = [1, 2, 7, input.len()].map(|size| {
            let (mut framer, mut frames) = (Framer::new(layout), Vec::new());
            input.as_bytes().chunks(size).for_each(|chunk| framer.push(chunk, &mut frames));
            frames.extend(framer.finish());
            let frames =
                frames.into_iter().map(|frame| (frame.line, String::from_utf8(frame.bytes.unwrap()).unwrap().trim().to_owned()));
            (frames.collect::<Vec<_>>(), String::from_utf8(framer.envelope).unwrap())
        });
        assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
        results[0].clone()
    }

    #[test]
    fn a_list_gives_its_items_and_its_envelope() {
        let (items, envelope) = cut(Layout::Items, r#"{"items":[{"a":"}\"\\"},{"b":[{}]}],"metadata":{"continue":"[x"}}"#);
        assert_eq!(items, [(1, r#"{"a":"}\"\\"}"#.into()), (1, r#"{"b":[{}]}"#.into())]);
        assert_eq!(envelope, r#"{"items":[],"metadata":{"continue":"[x"}}"#);
    }

    #[test]
    fn long_items_are_cut_right_wherever_their_quotes_and_brackets_fall() {
        for padding in 0..24 {
            let item = serde_json::json!({"a".repeat(padding): [{"k:{\"}]": {"é]}": [[], {}]}}], "zzzzzzzzzzzz": "}}}}}}}}}\\"})
                .to_string();
            assert_eq!(cut(Layout::Items, &format!("{{\"items\":[{item},{item}]}}")).0, [(1, item.clone()), (1, item)]);
        }
    }

    #[test]
    fn a_sequence_goes_on_after_a_cut_off_line_and_after_junk() {
        let (frames, _) = cut(Layout::Sequence, "{\"a\":\"b\n{\r\n  \"c\": {}\r\n}\r\n\nWarning: x\n{}{}");
        let lines: Vec<u64> = frames.iter().map(|frame| frame.0).collect();
        assert_eq!(lines, [1, 2, 6, 7, 7]);
        assert_eq!(frames[1].1, "{\r\n  \"c\": {}\r\n}");
    }

    #[test]
    fn an_oversized_frame_is_refused_and_the_next_is_whole() {
        let (mut framer, mut frames) = (Framer::new(Layout::Lines), Vec::new());
        framer.push(&vec![b'x'; MAX_OBJECT_BYTES + 1], &mut frames);
        framer.push(b"x\n{}\n", &mut frames);
        assert_eq!(frames.into_iter().map(|frame| frame.bytes).collect::<Vec<_>>(), [None, Some(b"{}\n".to_vec())]);
    }
}
