//! The names that an expression may use.

/// What a name in an expression stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Variable {
    /// A tuning parameter.
    Parameter(usize),
    /// An integer argument, by position.
    Argument(usize),
    /// `array.size()` of an argument.
    Size(usize),
    /// `array.extent(d)` of an argument.
    Extent(usize, usize),
    /// `blockDim.x`, `.y` or `.z`.
    Block(usize),
    /// `launch.x`, `.y` or `.z`: the size given to `launch`.
    Launch(usize),
    /// `device.multiprocessors`.
    Multiprocessors,
    /// `warpSize`.
    WarpSize,
}

pub(super) const KEYWORDS: [&str; 6] = ["and", "or", "not", "in", "if", "else"];
pub(super) const TRUTH_VALUES: [&str; 4] = ["true", "false", "True", "False"];

#[derive(Default)]
pub(crate) struct Names<'a> {
    pub parameters: Vec<&'a str>,
    pub arguments: Vec<&'a str>,
    /// The parameters that have no value but 0 and 1.
    pub flags: Vec<&'a str>,
    /// The parameters whose values are words, with those words.
    pub words: &'a [(String, Vec<String>)],
    /// Whether `parameters` are merely the words of the text, since the real ones are not declared yet.
    pub are_undeclared: bool,
}

impl<'a> Names<'a> {
    /// Takes every word of a text for a parameter.
    pub fn undeclared(text: &'a str) -> Self {
        let is_name = |word: &&str| {
            word.starts_with(|first: char| !first.is_ascii_digit())
                && !KEYWORDS.contains(word)
                && !TRUTH_VALUES.contains(word)
        };
        let parameters = text.split(|c| !is_in_word(c)).filter(is_name).collect();
        Self { parameters, are_undeclared: true, ..Self::default() }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &'a str> {
        self.parameters.iter().chain(&self.arguments).copied().chain(["warpSize"])
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.all().any(|name| name == word)
    }
}

pub(super) fn is_in_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}
