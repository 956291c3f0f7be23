//! Decides whether a kernel can tell one block size from another.
//!
//! It cannot if it knows only a thread's index in the whole grid and the number of threads there. Every form that
//! is not recognised as one of those two counts as seeing the block.

use super::tokens::{Token, skip_group};

pub(super) const BUILT_IN_VARIABLES: [&str; 4] = ["threadIdx", "blockIdx", "blockDim", "gridDim"];

/// The starts of other names that reveal a block, a warp or a lane, in CUDA, HIP and OpenCL.
const REVEALING: [&str; 19] = [
    "cooperative_groups",
    "__nvvm",
    "__builtin_amdgcn",
    "__ockl",
    "__lane",
    "hipThreadIdx",
    "hipBlock",
    "hipGridDim",
    "get_local_",
    "get_enqueued_",
    "get_group_id",
    "get_num_",
    "get_sub_group",
    "get_max_sub_group",
    "barrier",
    "work_group_",
    "sub_group_",
    "intel_sub_group",
    "async_work_group",
];

/// Casts to these keep the value of an index.
const WIDE_INTEGERS: [&str; 13] = [
    "int",
    "unsigned",
    "long",
    "uint",
    "ulong",
    "size_t",
    "ptrdiff_t",
    "int32_t",
    "uint32_t",
    "int64_t",
    "uint64_t",
    "std",
    "::",
];

/// Neighbours that bind no tighter than `+`, and so take a sum whole.
const BEFORE_A_SUM: [&str; 18] =
    ["=", "+=", "-=", "*=", "(", "[", "{", ",", "?", ":", "return", "+", "<", "<=", ">", ">=", "==", "!="];
const AFTER_A_SUM: [&str; 17] =
    [";", ")", "]", "}", ",", "?", ":", "+", "-", "<", "<=", ">", ">=", "==", "!=", "&&", "||"];

/// Whether a name other than the built-in variables' reveals a block, a warp or a lane.
pub(super) fn reveals_block(word: &str) -> bool {
    REVEALING.iter().any(|start| word.starts_with(start))
}

/// Whether some code may depend on the size of a block. `macros` are those that it uses unexpanded.
pub(super) fn sees_block(tokens: &[Token], macros: &[&str]) -> bool {
    Code { tokens, macros }.sees_block()
}

/// A built-in variable and its member, such as `blockDim` and `x`.
type Factor<'a> = (&'a str, &'a str);

struct Code<'a> {
    tokens: &'a [Token<'a>],
    macros: &'a [&'a str],
}

impl<'a> Code<'a> {
    fn text(&self, at: usize) -> &'a str {
        self.tokens.get(at).map_or("", |token| token.text)
    }

    fn sees_block(&self) -> bool {
        let mut at = 0;
        while at < self.tokens.len() {
            if let Some(end) = self.whole_grid_value(at) {
                at = end;
                continue;
            }
            let word = self.text(at);
            if BUILT_IN_VARIABLES.contains(&word) || reveals_block(word) {
                return true;
            }
            at += 1;
        }
        false
    }

    /// The end of a global index or a count of all threads that starts at `at`, if its neighbours take it whole.
    fn whole_grid_value(&self, at: usize) -> Option<usize> {
        if !BEFORE_A_SUM.contains(&self.text(at.checked_sub(1)?)) {
            return None;
        }
        let count = || self.times_block_size(at, "gridDim").map(|(_, end)| end);
        let end = self.global_index(at).or_else(count)?;
        (AFTER_A_SUM.contains(&self.text(end)) && !self.is_in_macro_argument(at)).then_some(end)
    }

    /// A macro may put an operator beside its argument.
    fn is_in_macro_argument(&self, at: usize) -> bool {
        (1..at).any(|open| {
            self.text(open) == "("
                && self.macros.contains(&self.text(open - 1))
                && self.text(open.wrapping_sub(2)) != "define"
                && skip_group(self.tokens, open) > at
        })
    }

    /// `blockIdx.x * blockDim.x + threadIdx.x`, in any order.
    fn global_index(&self, at: usize) -> Option<usize> {
        if let Some((axis, plus)) = self.times_block_size(at, "blockIdx") {
            let (thread, end) = self.factor(plus + 1)?;
            return (self.text(plus) == "+" && thread == ("threadIdx", axis)).then_some(end);
        }
        let (thread, plus) = self.factor(at)?;
        let (axis, end) = self.times_block_size(plus + 1, "blockIdx")?;
        (self.text(plus) == "+" && thread == ("threadIdx", axis)).then_some(end)
    }

    /// The axis and the end of `variable.x * blockDim.x`, in either order and with or without brackets.
    fn times_block_size(&self, at: usize, variable: &str) -> Option<(&'a str, usize)> {
        let bare = |at: usize| {
            let ((left, axis), star) = self.factor(at)?;
            let ((right, right_axis), end) = self.factor(star + 1)?;
            let names = [left, right];
            let has_both = names.contains(&"blockDim") && names.contains(&variable);
            if self.text(star) == "*" && has_both && axis == right_axis { Some((axis, end)) } else { None }
        };
        bare(at).or_else(|| self.bracketed(at, bare))
    }

    /// `blockDim.x` or the like, with any cast to a wide integer, and its end.
    fn factor(&self, at: usize) -> Option<(Factor<'a>, usize)> {
        let bare = |at: usize| {
            let is_it = BUILT_IN_VARIABLES.contains(&self.text(at)) && self.text(at + 1) == ".";
            is_it.then(|| ((self.text(at), self.text(at + 2)), at + 3))
        };
        match self.text(at) {
            "(" => match self.integer_type(at + 1) {
                Some(close) if self.text(close) == ")" => bare(close + 1),
                _ => self.bracketed(at, bare),
            },
            "static_cast" => self.bracketed(self.integer_type(at + 2)? + 1, bare),
            _ => bare(at).or_else(|| self.bracketed(self.integer_type(at)?, bare)),
        }
    }

    /// The end of the name of a wide integer type.
    fn integer_type(&self, at: usize) -> Option<usize> {
        let words = (at..).take_while(|&at| WIDE_INTEGERS.contains(&self.text(at))).count();
        (words > 0).then_some(at + words)
    }

    fn bracketed<T>(&self, at: usize, inner: impl Fn(usize) -> Option<(T, usize)>) -> Option<(T, usize)> {
        let (found, close) = inner(at + 1)?;
        (self.text(at) == "(" && self.text(close) == ")").then_some((found, close + 1))
    }
}

#[cfg(test)]
mod tests {
    use crate::Source;
    use crate::source::analysis::Analysis;

    fn sees_block(before: &str, body: &str) -> bool {
        let text = format!("{before}\n__global__ void k() {{ {body} }}");
        Analysis::new(&Source::new("k.cu", text), "k", &[], None).unwrap().usage.sees_block
    }

    #[test]
    fn the_usual_indices_do_not_see_the_block() {
        for body in [
            "auto i = matog::index();",
            "long i = get_global_id(0) + get_global_size(0);",
            "int i = blockIdx.x * blockDim.x + threadIdx.x, j = threadIdx.y + blockDim.y * blockIdx.y;",
            "a[first + (blockIdx.z * blockDim.z) + threadIdx.z - 1] = 2 * (blockDim.x * blockIdx.x + threadIdx.x);",
            "size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;",
            "auto i = static_cast<std::size_t>(blockIdx.x) * size_t(blockDim.x) + (unsigned long)threadIdx.x;",
            "for (int i = ID; i < n; i += gridDim.x * blockDim.x) f(i);",
        ] {
            let before =
                "#define ID (blockIdx.x * blockDim.x + threadIdx.x)\nint unused() { return threadIdx.x; }";
            assert!(!sees_block(before, body), "{body}");
        }
    }

    #[test]
    fn every_other_use_does() {
        for body in [
            "if (threadIdx.x == 0) f();",
            "int i = blockIdx.x * 256 + threadIdx.x;",
            "int i = blockIdx.x * blockDim.y + threadIdx.x;",
            "int i = blockIdx.x * blockDim.x + threadIdx.y;",
            "int i = blockIdx.x * blockDim.x - threadIdx.x;",
            "int i = 2 * blockIdx.x * blockDim.x + threadIdx.x;",
            "int i = n - blockIdx.x * blockDim.x + threadIdx.x;",
            "int i = blockIdx.x * blockDim.x + threadIdx.x * 2;",
            "int i = threadIdx.x + blockIdx.x * blockDim.x / 2;",
            "int i = f(blockIdx.x * blockDim.x) + threadIdx.x;",
            "int i = (char)blockIdx.x * blockDim.x + threadIdx.x;",
            "int i = n / gridDim.x * blockDim.x;",
            "int i = blockDim.x * blockDim.x;",
            "dim3 size = blockDim;",
            "int i = 2 * BARE;",
            "int i = TWICE(blockIdx.x * blockDim.x + threadIdx.x);",
            "int i = helper();",
            "int i = get_local_id(0);",
            "int i = cooperative_groups::thread_block::thread_rank();",
        ] {
            let before = "#define BARE blockIdx.x * blockDim.x + threadIdx.x
                #define TWICE(a) a * 2
                int helper() { return blockIdx.x; }";
            assert!(sees_block(before, body), "{body}");
        }
    }
}
