//! The one error type.

use std::fmt::{self, Display};
use std::sync::Arc;

/// The result of every fallible operation in matog.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What happened, where, and what to do about it.
///
/// `Debug` prints the same text as `Display`, so an error returned from `main` reads well.
///
/// ```
/// let error = "aosoa3".parse::<matog::Layout>().unwrap_err();
/// assert_eq!(error.kind(), matog::ErrorKind::Invalid);
/// assert!(error.to_string().contains("4, 8, 16, 32, 64 or 128"));
/// ```
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

/// The broad cause of an [`Error`], for a program that reacts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value that the caller gave is wrong: an argument, a range, a name or a setting.
    Invalid,
    /// A kernel does not compile.
    Compile,
    /// The backend cannot run this kernel correctly.
    Unsupported,
    /// A compiler, library or device is missing or too old.
    Unavailable,
    /// The device has too little memory. No array was changed.
    OutOfMemory,
    /// A file cannot be read or written, or is not what it should be.
    File,
    /// A kernel or the driver failed while running.
    Fault,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string().into();
        Self { kind, message }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn file(path: &std::path::Path, cause: impl Display) -> Self {
        Self::new(ErrorKind::File, format_args!("{}: {cause}", path.display()))
    }

    /// Puts the place where the error arose in front of its text.
    pub(crate) fn context(self, context: impl Display) -> Self {
        Self::new(self.kind, format_args!("{context}: {}", self.message))
    }

    /// Whether it says that some code cannot be had or started, so that other code may do.
    pub(crate) fn is_refusal(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, Compile | Unsupported | Invalid | Unavailable)
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an [`ErrorKind::Invalid`] error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::invalid(format_args!($($message)+)).into());
        }
    };
}
pub(crate) use ensure;
