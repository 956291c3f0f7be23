//! The driver's error codes, each with a reason for the person who runs the test.

use std::fmt::Display;

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code(pub i32);

impl Code {
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_INITIALIZED: Self = Self(3);
    pub const INVALID_DEVICE: Self = Self(101);
    pub const INVALID_IMAGE: Self = Self(200);
    pub const INVALID_CONTEXT: Self = Self(201);
    pub const NO_BINARY_FOR_GPU: Self = Self(209);
    pub const PEER_ACCESS_UNSUPPORTED: Self = Self(217);
    pub const INVALID_PTX: Self = Self(218);
    pub const UNSUPPORTED_PTX_VERSION: Self = Self(222);
    pub const INVALID_HANDLE: Self = Self(400);
    pub const NOT_FOUND: Self = Self(500);
    pub const NOT_READY: Self = Self(600);
    pub const ILLEGAL_ADDRESS: Self = Self(700);
    pub const LAUNCH_OUT_OF_RESOURCES: Self = Self(701);
    pub const PEER_ACCESS_ALREADY_ENABLED: Self = Self(704);
    pub const CONTEXT_IS_DESTROYED: Self = Self(709);
    pub const ASSERT: Self = Self(710);
    pub const ILLEGAL_INSTRUCTION: Self = Self(715);
    pub const MISALIGNED_ADDRESS: Self = Self(716);
    pub const LAUNCH_FAILED: Self = Self(719);
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: Self = Self(720);
    pub const NOT_SUPPORTED: Self = Self(801);

    /// An error that is a mistake of the caller's, or a limit of the simulator's.
    pub fn because(self, reason: impl Display) -> Error {
        Error { code: self, reason: Some(reason.to_string()) }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    /// `None` for an ordinary answer, such as that an event is not ready.
    pub reason: Option<String>,
}

impl Error {
    /// Says where the error happened.
    pub fn within(self, place: impl Display) -> Self {
        Self { code: self.code, reason: self.reason.map(|reason| format!("{place}: {reason}")) }
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, reason: None }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Refuses a call's arguments unless a condition holds.
pub fn require(holds: bool, reason: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Code::INVALID_VALUE.because(reason)) }
}
