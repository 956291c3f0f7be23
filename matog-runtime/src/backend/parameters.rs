//! The parameters of an entry, as the bytes that a driver takes.

use std::ffi::c_void;

use smallvec::SmallVec;

/// An address in a device's memory.
pub type Address = u64;

/// Where one parameter is.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub word: u32,
    pub bytes: u16,
    #[cfg_attr(not(feature = "opencl"), expect(dead_code, reason = "only OpenCL tells them apart"))]
    pub is_address: bool,
}

/// The parameters of an entry, in order.
#[derive(Clone, Default)]
pub struct Parameters {
    pub(super) words: SmallVec<[u64; 256]>,
    pub(super) spans: SmallVec<[Span; 128]>,
}

impl Parameters {
    /// Adds the words from `first` on as one parameter.
    #[inline]
    fn close(&mut self, first: usize, bytes: usize, is_address: bool) {
        self.spans.push(Span { word: first as u32, bytes: bytes as u16, is_address });
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.close(self.words.len(), bytes.len(), false);
        self.words.extend(bytes.chunks(8).map(|chunk| {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            u64::from_ne_bytes(word)
        }));
    }

    #[inline]
    pub(crate) fn push_address(&mut self, address: Address) {
        self.close(self.words.len(), 8, true);
        self.words.push(address);
    }

    /// Adds an integer, or a struct of them, of 64 bits each.
    pub(crate) fn push_words(&mut self, words: impl IntoIterator<Item = usize>) {
        let first = self.words.len();
        for word in words {
            self.words.push(word as u64);
        }
        self.close(first, 8 * (self.words.len() - first), false);
    }

    /// Becomes a copy of others, and moves no more bytes than they have.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.words.clear();
        self.words.extend_from_slice(&other.words);
        self.spans.clear();
        self.spans.extend_from_slice(&other.spans);
    }

    /// The size of each in bytes.
    pub fn sizes(&self) -> Vec<usize> {
        self.spans.iter().map(|span| span.bytes.into()).collect()
    }

    /// A pointer to each, for reading only.
    pub(super) fn pointers(&self) -> SmallVec<[*mut c_void; 128]> {
        self.spans.iter().map(|span| self.words[span.word as usize..].as_ptr().cast_mut().cast()).collect()
    }
}
