//! Cuts a stream of JSON into its objects without parsing them, so that no more than one is held at a time.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::MAX_OBJECT_BYTES;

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
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    in_array: bool,
    at_line_start: bool,
    line: u64,
    /// The frame so far, and the line on which it began.
    partial: Option<Frame>,
    /// For `Items`: the outer object, with its arrays emptied.
    pub envelope: Vec<u8>,
}

impl Framer {
    pub fn new(layout: Layout) -> Self {
        let envelope = Vec::new();
        Self {
            layout,
            depth: 0,
            in_string: false,
            is_escaped: false,
            in_array: false,
            at_line_start: true,
            line: 1,
            partial: None,
            envelope,
        }
    }

    pub fn push(&mut self, chunk: &[u8], frames: &mut Vec<Frame>) {
        if self.layout != Layout::Lines {
            return self.push_nested(chunk, frames);
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            self.append(&chunk[start..end]);
            frames.extend(self.partial.take());
            start = end + 1;
        }
        self.append(&chunk[start..]);
    }

    /// What is left when the input ends in the middle of a frame.
    pub fn finish(&mut self) -> Option<Frame> {
        self.partial.take()
    }

    fn append(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let frame = self.partial.get_or_insert(Frame { bytes: Some(Vec::new()), line: self.line });
        frame.bytes.take_if(|held| held.len() + bytes.len() > MAX_OBJECT_BYTES);
        frame.bytes.iter_mut().for_each(|held| held.extend_from_slice(bytes));
    }

    fn push_nested(&mut self, chunk: &[u8], frames: &mut Vec<Frame>) {
        let frame_depth = if self.layout == Layout::Items { 2 } else { 0 };
        let (mut at, mut start) = (0, 0);
        while let Some(&byte) = chunk.get(at) {
            if self.depth > frame_depth && self.partial.is_some() && !self.at_line_start && !self.is_escaped {
                let skipped = self.skip_interior(&chunk[at..], frame_depth);
                at += skipped;
                if skipped > 0 {
                    continue;
                }
            }
            if let Some(line) = self.whole_line(&chunk[at..]) {
                self.append(line);
                frames.extend(self.partial.take());
                (at, self.line) = (at + line.len() + 1, self.line + 1);
                continue;
            }
            // Nothing nested starts a line, so this begins anew after a line that was cut off.
            let was_at_line_start = std::mem::replace(&mut self.at_line_start, byte == b'\n');
            if was_at_line_start && byte == b'{' && self.layout == Layout::Sequence && self.partial.is_some() {
                self.append(&chunk[start..at]);
                frames.extend(self.partial.take());
                self.depth = 0;
            }
            let starts_frame = match self.layout {
                Layout::Items => byte == b'{' && self.depth == frame_depth && self.in_array && !self.in_string,
                _ => !byte.is_ascii_whitespace(),
            };
            if self.partial.is_none() && starts_frame {
                (self.partial, start) = (Some(Frame { bytes: Some(Vec::new()), line: self.line }), at);
            }
            let was_in_array = self.in_array;
            self.track(byte);
            at += 1;
            if self.partial.is_none() {
                let is_of_envelope =
                    self.layout == Layout::Items && !(was_in_array && self.in_array) && self.envelope.len() < MAX_OBJECT_BYTES;
                self.envelope.extend(is_of_envelope.then_some(byte));
            } else if self.depth == frame_depth && !self.in_string && matches!(byte, b'}' | b'\n') {
                self.append(&chunk[start..at]);
                frames.extend(self.partial.take());
            }
        }
        if self.partial.is_some() {
            self.append(&chunk[start..]);
        }
    }

    /// Most recordings have one object to a line, and then the line's end is all that need be found.
    fn whole_line<'a>(&self, rest: &'a [u8]) -> Option<&'a [u8]> {
        static SEAM: LazyLock<Finder> = LazyLock::new(|| Finder::new("}{"));
        if self.layout != Layout::Sequence || self.partial.is_some() || !self.at_line_start || rest.first() != Some(&b'{') {
            return None;
        }
        let (line, after) = rest.split_at(memchr::memchr(b'\n', rest)?);
        (line.trim_ascii_end().ends_with(b"}") && after.starts_with(b"\n{") && SEAM.find(line).is_none()).then_some(line)
    }

    /// Passes over eight bytes at a time, for as long as they hold no escape, line end or end of the frame. Quotes and
    /// brackets come too irregularly for a branch on each to be fast, so this counts them with arithmetic.
    fn skip_interior(&mut self, bytes: &[u8], frame_depth: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        // A one in each byte of `word` that equals `byte`.
        let equal = |word: u64, byte: u8| {
            let difference = word ^ (ONES * u64::from(byte));
            !(((difference & (ONES * 0x7f)) + ONES * 0x7f) | difference) >> 7 & ONES
        };
        // In each byte, the sum of it and all before it.
        let running_sum = |flags: u64| flags.wrapping_mul(ONES);
        let mut skipped = 0;
        for word in bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes) {
            let in_string = running_sum(equal(word, b'"')).wrapping_add(ONES * u64::from(self.in_string)) & ONES;
            // Square and curly brackets differ in one bit.
            let [opened, closed] =
                [b'{', b'}'].map(|bracket| (running_sum(equal(word | (ONES * 0x20), bracket) & !in_string) >> 56) as usize);
            if equal(word, b'\\') | equal(word, b'\n') != 0 || self.depth <= frame_depth + closed {
                break;
            }
            (self.depth, self.in_string, skipped) = (self.depth + opened - closed, in_string >> 56 != 0, skipped + 8);
        }
        skipped
    }

    fn track(&mut self, byte: u8) {
        let is_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\n' => (self.line, self.in_string) = (self.line + 1, false),
            _ if is_escaped => {}
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => {
                self.depth += 1;
                self.in_array |= byte == b'[' && self.depth == 2;
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.in_array &= self.depth >= 2;
            }
            _ => {}
        }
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
        assert_eq!(frames.into_iter().map(|frame| frame.bytes).collect::<Vec<_>>(), [None, Some(b"{}".to_vec())]);
    }
}
