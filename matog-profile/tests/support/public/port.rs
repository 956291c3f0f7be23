//! Loads a public program, either as it is or with the edits that let matog tune its layouts.

use std::path::Path;

use matog::Source;

pub struct Port {
    /// Below the corpus.
    pub directory: &'static str,
    /// The file that nvcc is given.
    pub main: &'static str,
    /// The file that has the kernels.
    pub edited: &'static str,
    /// Each replaces every occurrence of a text.
    pub edits: &'static [(&'static str, &'static str)],
}

impl Port {
    pub fn unchanged(&self, corpus: &Path) -> matog::Result<Source> {
        Ok(Source::file(corpus.join(self.directory).join(self.main))?
            .include_dir(corpus.join("samples/Common")))
    }

    /// The edited source, and the number of lines that differ.
    pub fn derived(&self, corpus: &Path) -> matog::Result<(Source, usize)> {
        let path = corpus.join(self.directory).join(self.edited);
        let original = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        let mut text = original.clone();
        for (old, new) in self.edits {
            assert!(text.contains(old), "{} lacks `{old}`", path.display());
            text = text.replace(old, new);
        }
        let changed = original.lines().zip(text.lines()).filter(|(old, new)| old != new).count();
        let name = path.to_string_lossy();
        let source = match self.edited == self.main {
            true => Source::new(name, text).include_dir(corpus.join(self.directory)),
            false => self.unchanged(corpus)?.header(name, text),
        };
        Ok((source, changed))
    }
}

#[track_caller]
pub fn assert_close(actual: impl Into<f64>, expected: impl Into<f64>, tolerance: f64) {
    let actual = actual.into();
    let expected = expected.into();
    assert!((actual - expected).abs() <= tolerance * expected.abs().max(1.0), "{actual} is not {expected}");
}
