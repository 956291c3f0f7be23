//! A source that has been preprocessed and outlined. Its kernels share that work.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::description::{Files, Language, Source};
use super::files::Includes;
use super::outline::Outline;
use super::preprocess::{Place, Preprocessed, preprocess};
use super::tokens::Token;
use crate::Result;

/// How many readings the process remembers.
const REMEMBERED: usize = 8;

pub(super) struct Reading {
    pub language: Language,
    pub preprocessed: Preprocessed,
    pub outline: Outline,
    /// The headers that came from a disk.
    pub files: Arc<Files>,
}

struct Remembered {
    source: Source,
    tuned: Vec<String>,
    reading: Arc<Reading>,
}

/// The latest first.
static RECENT: Mutex<VecDeque<Remembered>> = Mutex::new(VecDeque::new());

impl Remembered {
    fn is_of(&self, source: &Source, tuned: &[&str]) -> bool {
        let has_same_files = match (&self.source.disk, &source.disk) {
            (Some(own), Some(other)) => Arc::ptr_eq(own, other) && self.source.files == source.files,
            (None, None) => self.source.files == source.files,
            _ => false,
        };
        // A parameter that no directive and no macro sees is a name like any other.
        let is_unseen = |name: &str| !self.reading.preprocessed.consulted.contains(name);
        self.source.digest() == source.digest()
            && has_same_files
            && self.source.words == source.words
            && self.tuned.iter().all(|own| tuned.contains(&&**own) || is_unseen(own))
            && tuned.iter().all(|name| self.tuned.iter().any(|own| own == name) || is_unseen(name))
    }
}

impl Reading {
    /// `tuned` are the macros that the tuner defines.
    pub fn new(source: &Source, tuned: &[&str]) -> Result<Self> {
        let mut includes = Includes::new(source);
        let preprocessed = preprocess(source, tuned, &mut includes)?;
        let language = source.language();
        let outline = Outline::new(&preprocessed, language);
        Ok(Self { language, preprocessed, outline, files: Arc::new(includes.read) })
    }

    /// The same, from memory if the source was read lately.
    pub fn shared(source: &Source, tuned: &[&str]) -> Result<Arc<Self>> {
        source.check()?;
        let mut recent = RECENT.lock();
        if let Some(position) = recent.iter().position(|known| known.is_of(source, tuned)) {
            recent.make_contiguous()[..=position].rotate_right(1);
            return Ok(recent[0].reading.clone());
        }
        drop(recent);
        let reading = Arc::new(Self::new(source, tuned)?);
        let tuned = tuned.iter().map(|name| (*name).to_owned()).collect();
        let mut recent = RECENT.lock();
        recent.truncate(REMEMBERED - 1);
        recent.push_front(Remembered { source: source.clone(), tuned, reading: reading.clone() });
        Ok(reading)
    }

    /// The text of an expanded token.
    pub fn text(&self, at: usize) -> &str {
        self.preprocessed.tokens.get(at).map_or("", |token| &token.lexeme.text)
    }

    pub fn place(&self, at: usize) -> &Place {
        self.preprocessed.listing.place(self.preprocessed.tokens[at].origin.start)
    }

    pub fn view(&self, range: std::ops::Range<usize>) -> Vec<Token<'_>> {
        self.preprocessed.view(range)
    }
}
