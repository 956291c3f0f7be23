//! What a kernel's code does that changes how it may be compiled and run.

use super::indices::sees_block;
use super::libraries::lets_threads_cooperate;
use super::outline::Category;
use super::preprocess::Place;
use super::reach::Reach;
use super::tokens::{Kind, Token, skip_group, text_at};

const BARRIERS: &str = "__syncthreads";
const OTHER_BARRIERS: [&str; 6] = [
    "this_thread_block",
    "this_thread",
    "barrier_arrive",
    "CLK_LOCAL_MEM_FENCE",
    "CLK_GLOBAL_MEM_FENCE",
    "reqd_work_group_size",
];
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
    /// It has an atomic, a fence, `volatile` or `asm`, through which it may depend on the order of its threads.
    pub(crate) may_see_order: bool,
    /// It pastes a name from unknown parts, so it may use anything.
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
    pub place: Place,
}

/// A reached item, or the definition of an unknown macro that one uses.
struct Code<'a> {
    tokens: Vec<Token<'a>>,
    /// For a function, the index at which its body starts.
    body_start: Option<usize>,
    /// Its tokens' offsets are in the listing, and are no indices of expanded tokens.
    is_macro: bool,
}

fn reached_code<'a>(reach: &Reach<'a>) -> Vec<Code<'a>> {
    let reading = reach.reading;
    let outline = &reading.outline;
    if outline.is_tangled {
        return vec![Code {
            tokens: reading.view(0..reading.preprocessed.tokens.len()),
            body_start: None,
            is_macro: false,
        }];
    }
    let mut code = Vec::new();
    for item in reach.reached() {
        let is_function = matches!(item.category, Category::Kernel | Category::Function | Category::Operator);
        let body_start =
            item.body.as_ref().filter(|_| is_function).map(|body| body.start - item.tokens.start);
        for range in outline.ranges(item, |_| true) {
            code.push(Code { tokens: reading.view(range), body_start, is_macro: false });
        }
    }
    code
}

impl Usage {
    pub(super) fn of(reach: &Reach) -> Self {
        let reading = reach.reading;
        let listing = &reading.preprocessed.listing;
        let mut all = reached_code(reach);
        for name in &reach.macros {
            for definition in reading.outline.macros.definitions(listing, name) {
                all.push(Code { tokens: definition.tokens, body_start: None, is_macro: true });
            }
        }
        let names = Vec::from_iter(reach.names.iter().map(|name| &**name));
        let mut usage =
            Self { pastes: reach.pastes, barriers: lets_threads_cooperate(&names), ..Self::default() };
        for code in &all {
            for (i, token) in code.tokens.iter().enumerate() {
                let text = token.text;
                usage.barriers |= text.starts_with(BARRIERS) || OTHER_BARRIERS.contains(&text);
                usage.warp_operations |= WARP_OPERATIONS.iter().any(|name| text.starts_with(name));
                usage.shared_memory |= matches!(text, "__shared__" | "__local");
                usage.communicates |= is_atomic(text) || text.starts_with("__threadfence");
                usage.may_see_order |= matches!(text, "volatile" | "__volatile__" | "this_grid");
                usage.block_constants |= text.starts_with("MATOG_BLOCK_");
                usage.calls_index |= text == "index" && text_at(&code.tokens, i + 1) == "(";
                if usage.gpu_only.is_none()
                    && let Some(what) = gpu_only(code, i)
                {
                    let place =
                        if code.is_macro { listing.place(token.start) } else { reading.place(token.start) };
                    usage.gpu_only = Some(GpuOnly { what, place: place.clone() });
                }
            }
        }
        let macros = Vec::from_iter(reach.macros.iter().map(|name| &**name));
        usage.block_constants |= usage.pastes;
        usage.may_see_order |= usage.communicates || usage.pastes || usage.gpu_only.is_some();
        usage.communicates |= usage.waits() || usage.pastes || usage.gpu_only.is_some();
        usage.sees_block = usage.waits()
            || usage.shared_memory
            || usage.block_constants
            || usage.gpu_only.is_some()
            // The grid's ranks and sizes follow from the block's.
            || names.contains(&"this_grid")
            || all.iter().any(|code| sees_block(&code.tokens, &macros));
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

/// Whether the `volatile` at `at` declares variables that only one thread can see.
fn is_private(code: &Code, at: usize) -> bool {
    let Some(body_start) = code.body_start.filter(|&start| start <= at) else { return false };
    let tokens = &code.tokens;
    let is_boundary = |token: &Token| matches!(token.text, ";" | "{" | "}" | "(" | "<" | ",");
    let start = tokens[..at].iter().rposition(is_boundary).map_or(body_start, |boundary| boundary + 1);
    let starts_statement =
        matches!(tokens[start - 1].text, ";" | "{" | "}") || text_at(tokens, start - 2) == "for";
    let mut is_in_value = false;
    let mut at = start;
    while !matches!(text_at(tokens, at), ";" | ")" | "}" | "") {
        match tokens[at].text {
            "=" => is_in_value = true,
            "," => is_in_value = false,
            "*" | "&" | "&&" | "(" | "__shared__" | "static" | "extern" | "typedef" | "using"
                if !is_in_value =>
            {
                return false;
            }
            _ => {}
        }
        at = skip_group(tokens, at);
    }
    starts_statement && !is_in_local_class(&tokens[body_start..start])
}

/// Whether the code before a statement defines a class, of which that statement may declare a member.
fn is_in_local_class(before: &[Token]) -> bool {
    let opens_class = |at: usize| (1..=2).any(|distance| text_at(before, at + distance) == "{");
    (0..before.len()).any(|at| matches!(before[at].text, "struct" | "class" | "union") && opens_class(at))
}

fn gpu_only(code: &Code, at: usize) -> Option<&'static str> {
    let tokens = &code.tokens;
    match tokens[at].text {
        "asm" | "__asm" | "__asm__" => Some("inline PTX"),
        "volatile" | "__volatile__" if !is_private(code, at) => Some(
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
        name if matches!(text_at(tokens, at + 1), "(" | "<") => texture_function(name),
        _ => None,
    }
}

/// Names a function of CUDA's for a kind of texture or surface that matog does not have.
fn texture_function(name: &str) -> Option<&'static str> {
    let plain = name.strip_suffix("Lod").or(name.strip_suffix("Grad")).unwrap_or(name);
    Some(match plain {
        "tex1DLayered" => "`tex1DLayered`, since only its two-dimensional textures have layers",
        "tex2Dgather" => "`tex2Dgather`, which reads only CUDA arrays",
        "texCubemap" => "`texCubemap`, since it has no cube maps",
        "texCubemapLayered" => "`texCubemapLayered`, since it has no cube maps",
        "surfCubemapread" | "surfCubemapwrite" | "surfCubemapLayeredread" | "surfCubemapLayeredwrite" => {
            "`surfCubemapread` or `surfCubemapwrite`, layered or not, since it has no cube maps"
        }
        _ => return None,
    })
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
    use super::super::reading::Reading;
    use super::*;
    use crate::Source;

    fn usage(text: &str) -> Usage {
        let reading = Reading::new(&Source::new("k.cu", text), &["A"]).unwrap();
        Usage::of(&Reach::new(&reading, &[], &["k"], &[]))
    }

    #[test]
    fn a_barrier_is_found_wherever_the_kernel_can_reach_it() {
        for text in [
            "__global__ void k() { __syncthreads(); }",
            "void f() { __syncthreads(); } void g() { f(); } __global__ void k() { g(); }",
            "#define WAIT __syncthreads()\n__global__ void k() { WAIT; }",
            "namespace n { void f() { __syncthreads(); } } __global__ void k() { n::f(); }",
            "struct S { ~S() { __syncthreads(); } }; __global__ void k() { S s; }",
            "struct S { S(); }; S::S() : x{1} { __syncthreads(); } typedef S T; __global__ void k() { T t; }",
            "struct S { virtual void f(); }; void S::f() { __syncthreads(); } __global__ void k(S* s) {}",
            "#if A\n#define WAIT __syncthreads()\n#else\n#define WAIT\n#endif\n__global__ void k() { WAIT; }",
            "#define P(a, b) a##b\n#define Q(a, b) P(a, b)\nvoid f1() { __syncthreads(); } __global__ void k() { Q(f, A)(); }",
            "namespace cg = cooperative_groups; __global__ void k() { cg::sync(cg::this_grid()); }",
            "__global__ void k() { cub::BlockReduce<int, 32>().Sum(1); }",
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
            struct S { int x; __device__ void unused() { WAIT; } };
            __global__ void k(S* a) {
                a[0].x = 1; /* __syncthreads() */
            #if 0
                WAIT;
            #endif
            }";
        assert_eq!(usage(text), Usage::default());
    }

    #[test]
    fn whatever_lets_threads_communicate_is_noticed() {
        for body in ["atomicAdd(a, 1)", "__threadfence()", "__shfl_sync(1, 1, 1)", "volatile int* v"] {
            assert!(usage(&format!("__global__ void k() {{ {body}; }}")).communicates, "{body}");
        }
    }

    #[test]
    fn only_a_volatile_that_other_threads_can_see_is_refused() {
        let refused = |text: &str| usage(text).gpu_only.is_some();
        for body in ["volatile float4 p = a[i * 2];", "int volatile x, y[2];", "for (volatile int i = 0;;);"]
        {
            assert!(!refused(&format!("__global__ void k() {{ {body} }}")), "{body}");
        }
        for body in [
            "volatile int* p = a;",
            "volatile int x = 1, *p = a;",
            "volatile int& x = a[0];",
            "__shared__ volatile int s[32];",
            "volatile __shared__ int s;",
            "x = *(volatile int*)a;",
            "f<volatile int>(a);",
            "typedef volatile int V;",
            "struct S { volatile int x; };",
        ] {
            assert!(refused(&format!("__global__ void k() {{ {body} }}")), "{body}");
        }
        assert!(refused("__global__ void k(volatile int a[]) {}"));
        assert!(refused("__device__ volatile int flag; __global__ void k() { flag = 1; }"));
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
