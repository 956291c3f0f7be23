//! What a kernel's code does that changes how it may be compiled and run.

use super::indices::sees_block;
use super::outline::Item;
use super::tokens::{Kind, Token, skip_group};

const BARRIERS: &str = "__syncthreads";
const OTHER_BARRIERS: [&str; 4] =
    ["this_thread_block", "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE", "reqd_work_group_size"];
const WARP_OPERATIONS: [&str; 8] =
    ["__syncwarp", "__shfl", "__ballot", "__any", "__all", "__uni_sync", "__match_", "__reduce_"];

/// The features that a kernel may use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub(crate) barriers: bool,
    pub(crate) warp_operations: bool,
    pub(crate) shared_memory: bool,
    /// One thread may see another's writes, which `__restrict__` would let the compiler ignore.
    pub(crate) communicates: bool,
    /// It pastes tokens, so it may use anything.
    pub(crate) pastes: bool,
    /// It names `MATOG_BLOCK_X`, `_Y` or `_Z`, so each block size is compiled separately.
    pub(crate) block_constants: bool,
    /// Its result may depend on how the same threads are divided into blocks.
    pub(crate) sees_block: bool,
    /// It calls `matog::index`, and so probably indexes in 64 bits.
    pub(crate) calls_index: bool,
    /// The first thing that the host backend would get wrong.
    pub(crate) gpu_only: Option<GpuOnly>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GpuOnly {
    pub what: &'static str,
    pub file: String,
    pub line: usize,
}

impl Usage {
    pub(crate) fn of(items: &[&Item]) -> Self {
        let mut usage = Self::default();
        for item in items {
            for (i, token) in item.tokens.iter().enumerate() {
                let text = token.text;
                usage.barriers |= text.starts_with(BARRIERS) || OTHER_BARRIERS.contains(&text);
                usage.warp_operations |= WARP_OPERATIONS.iter().any(|name| text.starts_with(name));
                usage.shared_memory |= matches!(text, "__shared__" | "__local");
                usage.communicates |= is_atomic(text) || text.starts_with("__threadfence");
                usage.pastes |= text == "##";
                usage.block_constants |= text.starts_with("MATOG_BLOCK_");
                usage.calls_index |=
                    text == "index" && item.tokens.get(i + 1).is_some_and(|next| next.text == "(");
                if usage.gpu_only.is_none()
                    && let Some(what) = gpu_only(&item.tokens, i)
                {
                    let file = item.file.to_owned();
                    usage.gpu_only = Some(GpuOnly { what, file, line: token.line });
                }
            }
        }
        usage.block_constants |= usage.pastes;
        usage.communicates |= usage.waits() || usage.pastes || usage.gpu_only.is_some();
        usage.sees_block = usage.waits()
            || usage.shared_memory
            || usage.block_constants
            || usage.gpu_only.is_some()
            || sees_block(items);
        usage
    }

    /// Whether threads wait for each other.
    pub(crate) fn waits(&self) -> bool {
        self.barriers || self.warp_operations
    }
}

fn is_atomic(word: &str) -> bool {
    ["atomic", "atom_", "__atomic", "__nv_atomic"].iter().any(|prefix| word.starts_with(prefix))
}

fn gpu_only(tokens: &[Token], at: usize) -> Option<&'static str> {
    match tokens[at].text {
        "asm" | "__asm" | "__asm__" => Some("inline PTX"),
        "volatile" | "__volatile__" => Some(
            "`volatile`, which kernels use to rely on a warp running in step (use `__syncwarp` \
             or a shuffle)",
        ),
        "__activemask" => Some("`__activemask`, which relies on a warp running in step"),
        "__shfl" | "__shfl_up" | "__shfl_down" | "__shfl_xor" | "__ballot" | "__any" | "__all" => {
            Some("a warp operation without `_sync`, which relies on a warp running in step")
        }
        "while" if spins(tokens, at) => {
            Some("a loop that spins on an atomic, waiting for another thread or block")
        }
        _ => None,
    }
}

/// Whether the `while` at `at` polls with an atomic and does nothing else.
fn spins(tokens: &[Token], at: usize) -> bool {
    let after = skip_group(tokens, at + 1);
    if !tokens[at..after].iter().any(|token| is_atomic(token.text)) {
        return false;
    }
    let closes_do = at > 0 && tokens[at - 1].text == "}";
    let opening = (0..at).rev().find(|&i| tokens[i].text == "{" && skip_group(tokens, i) == at);
    let body = match (opening, tokens.get(after).map(|token| token.text)) {
        (Some(open), _) if closes_do && open > 0 && tokens[open - 1].text == "do" => &tokens[open..at],
        (_, Some("{")) => &tokens[after..skip_group(tokens, after)],
        _ => tokens[after..].split(|token| token.text == ";").next().unwrap_or_default(),
    };
    body.iter().all(|token| {
        token.kind != Kind::Word || token.text == "__nanosleep" || token.text.starts_with("__threadfence")
    })
}

#[cfg(test)]
mod tests {
    use super::super::outline::Outline;
    use super::*;

    fn usage(text: &str) -> Usage {
        Usage::of(&Outline::new([("k.cu", text)]).reachable("k"))
    }

    #[test]
    fn a_barrier_is_found_wherever_the_kernel_can_reach_it() {
        for text in [
            "__global__ void k() { __syncthreads(); }",
            "void f() { __syncthreads(); } void g() { f(); } __global__ void k() { g(); }",
            "#define WAIT __syncthreads()\n__global__ void k() { WAIT; }",
            "namespace n { void f() { __syncthreads(); } } __global__ void k() { n::f(); }",
            "struct S { ~S() { __syncthreads(); } }; __global__ void k() { S s; }",
            "S::S() : x(1) { __syncthreads(); } __global__ void k() { T t; }",
            "S operator+(S a, S b) { __syncthreads(); } __global__ void k(S s) { s + s; }",
            "#define F(n) void n()\nF(f) { __syncthreads(); } __global__ void k() { f(); }",
            "#define CALL(n) f##n()\nvoid f1() { __syncthreads(); } __global__ void k() { CALL(1); }",
            "void f() noexcept(true) { __syncthreads(); } __global__ void k() { f(); }",
            "#if A\nvoid a() {\n#else\nvoid f() {\n#endif\n__syncthreads(); } __global__ void k() { f(); }",
        ] {
            assert!(usage(text).barriers && usage(text).communicates, "{text}");
        }
    }

    #[test]
    fn a_kernel_does_not_pay_for_its_neighbours() {
        let text = "#define WAIT __syncthreads()
            __device__ void f() { asm(\"\"); }
            extern \"C\" { __global__ void other() { __shared__ int s; WAIT; f(); } }
            __global__ void k(int* a) { a[0] = 1; /* __syncthreads() */ }";
        assert_eq!(usage(text), Usage::default());
    }

    #[test]
    fn whatever_lets_threads_communicate_is_noticed() {
        for body in ["atomicAdd(a, 1)", "__threadfence()", "__shfl_sync(1, 1, 1)", "volatile int v"] {
            assert!(usage(&format!("__global__ void k() {{ {body}; }}")).communicates, "{body}");
        }
    }

    #[test]
    fn waiting_is_told_from_retrying() {
        let refused = |body| usage(&format!("__global__ void k() {{ {body} }}")).gpu_only.is_some();
        assert!(refused("while (atomicAdd(f, 0) == 0); x = 1;"));
        assert!(refused("if (a) { b = 1; } while (atomicCAS(f, 1, 1) != 1) { __nanosleep(9); }"));
        assert!(refused("do {} while (!atomicOr(f, 0));"));
        assert!(!refused("while ((i = atomicAdd(next, 1)) < n) { out[i] = i; }"));
        assert!(!refused("do { old = *p; } while (atomicCAS(p, old, old * 2) != old);"));
    }
}
