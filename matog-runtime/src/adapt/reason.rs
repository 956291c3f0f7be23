//! Why the policy makes a change.

/// Why the runtime made a [`Decision`](crate::Decision).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// The plan says so, or such a conversion has paid before at the start of a phase.
    Plan,
    /// The time lost in the present layout has paid for a conversion, or is predicted to.
    Loss,
    /// Something is tried for a few launches, or such a trial is called off.
    Trial,
    /// It has been measured to be faster.
    Faster,
    /// The launches no longer take the time that was expected.
    Drift,
    /// A kernel takes the array through a plain pointer, a texture or a surface, and so needs it in C's layout.
    Pointer,
}
