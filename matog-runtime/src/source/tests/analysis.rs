use crate::Source;
use crate::source::analysis::Analysis;
use crate::source::signature::Binding;

fn analyse(text: &str) -> Analysis {
    Analysis::new(&Source::new("k.cu", text), "k", &[("N", 1)], None).unwrap()
}

#[test]
fn parameters_are_read_after_preprocessing() {
    let text = "#define REAL float
        __global__ void __launch_bounds__(B * 2, 4) k(matog::Array<Pair<int, REAL[3]>> auto p,
        #ifdef OFFSET
            int offset,
        #endif
            const  REAL x[N], float (*rows)[3], unsigned, auto any, matog::Array<int, 2> auto grid, int n = 3) {}";
    let analysis = analyse(text);
    let seen = analysis.parameters().unwrap().iter().map(|p| (&*p.name, &*p.text, p.place.line, p.binding));
    let expected = [
        ("p", "matog::Array<Pair<int, float[3]>> auto p", 2, Binding::Array),
        ("x", "const float x[N]", 6, Binding::Declared),
        ("rows", "float (*rows)[3]", 6, Binding::Declared),
        ("", "unsigned", 6, Binding::Declared),
        ("any", "auto any", 6, Binding::Deduced),
        ("grid", "matog::Array<int, 2> auto grid", 6, Binding::Array),
        ("n", "int n = 3", 6, Binding::Declared),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(analysis.parameter(0).unwrap().type_text, "Pair < int , float [ 3 ] >");
    assert!(analysis.text.contains("#define MATOG_KERNEL_BOUNDS __launch_bounds__ ( B * 2 , 4 )"));
}

#[test]
fn host_code_and_all_that_is_not_reached_is_left_out() {
    let text = "#include <vector>
        #include \"absent.h\"
        using namespace cv;
        FILE* gone_log; int count; Point* points;
        struct Gone { std::vector<int> values; };
        struct Kept {
            float x, hash, string;
            float scaled() const { return hash * set(x); }
            __host__ void gone_reset();
            void print() { std::cout << gone_value; }
            __device__ float gone_unused() const { return x; }
            __device__ float twice() const;
        };
        __device__ float Kept::twice() const { return 2 * x; }
        __device__ Gone operator+(Gone a, Gone gone_b);
        float scale(std::string gone_text) { return 0; }
        __device__ float scale(float kept_value) { return kept_value; }
        #define GONE_MACRO 1
        namespace gone_space { __global__ void k(int gone) {} }
        __global__ void gone_kernel() {}
        __global__ void k(Kept* points, int count) { points->x = scale(points->twice() + points->scaled() + count); points->print(); }
        template __global__ void gone_kernel<int>();
        int main() { k<<<1, 1>>>(gone_argument); }";
    let kept = analyse(text).text;
    assert!(
        !kept.to_lowercase().contains("gone") && !kept.contains("Point*") && !kept.contains("cv"),
        "{kept}"
    );
    assert!(kept.contains("Kept::twice") && kept.contains("set(x)") && kept.contains("kept_value"), "{kept}");
}

#[test]
fn an_identity_covers_what_any_parameter_value_reaches_and_no_more() {
    let text = "#define SCALE 2
        #define OTHER 3
        __device__ int small(int x) { return x; }
        __device__ int large(int x) { return x * SCALE; }
        __device__ int unused(int x) { return OTHER; }
        __global__ void other(int* a) { *a = unused(4); }
        __global__ void k(int* a) {
        #if N > 8
            *a = large(5); // why
        #elif defined(NEVER)
            *a = 6;
        #else
            *a = small(7);
        #endif
        }";
    let digests = |analysis: Analysis| [analysis.digest, analysis.code_digest];
    let original = digests(analyse(text));
    for (old, new, changes) in [
        ("// why", "/* a\nlonger comment */", false),
        ("#define OTHER 3", "\n\n#define OTHER 30", false),
        ("unused(4)", "unused(40) +\n 1", false),
        ("*a = 6", "*a = 60", false),
        ("x * SCALE", "x*SCALE", false),
        ("SCALE 2", "SCALE 20", true),
        ("large(5)", "large(50)", true),
        ("return x; }", "return -x; }", true),
        ("N > 8", "N > 9", true),
    ] {
        let edited = digests(analyse(&text.replacen(old, new, 1)));
        assert_eq!([0, 1].map(|at| edited[at] != original[at]), [changes; 2], "{old}");
    }
}

#[test]
fn safety_is_decided_for_each_variant() {
    let analysis = analyse(
        "#define JOIN(a, b) a##b
        #define PICK(a, b) JOIN(a, b)
        __device__ void step1() {}
        __device__ void step2() { __syncthreads(); }
        __global__ void k() {
            PICK(step, N)();
        #if N == 3
            asm(\"\");
        #endif
        }",
    );
    assert!(analysis.usage.barriers && analysis.usage.gpu_only.is_some() && !analysis.usage.pastes);
    let seen = [1, 2, 3]
        .map(|value| analysis.usage_with(&[value]))
        .map(|usage| (usage.barriers, usage.communicates));
    assert_eq!(seen, [(false, false), (true, true), (false, true)]);
    assert_eq!(analysis.usage_with(&[3]).gpu_only.as_ref().unwrap().place.to_string(), "k.cu:8");
}

#[test]
fn text_that_would_become_code_is_refused() {
    let plain = || Source::new("k.cu", "__global__ void k() {}");
    for (source, kernel, cause) in [
        (plain(), "k(); void evil", "a kernel's name is"),
        (plain(), "k<int>(); x<y>", "a kernel's name is"),
        (plain(), "kk", "no `__global__` function of that name; it has k"),
        (plain().header("matog/target.h", ""), "k", "no name for a header"),
        (plain().define("A B", 1), "k", "no name for a macro"),
        (plain().define("A", "1\n#include <x>"), "k", "must be one line"),
        (plain().option("-I/usr/include"), "k", "is not allowed"),
        (Source::new("k.cu", "\n#include NAME"), "k", "k.cu:2: this `#include` must name a header"),
    ] {
        let error = Analysis::new(&source, kernel, &[], None).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_source_in_the_program_reads_no_file() {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let analysis =
        analyse(&format!("#include \"{manifest}\"\n#include \"Cargo.toml\"\n__global__ void k() {{}}"));
    assert!(analysis.files.is_empty() && !analysis.text.contains("Cargo"));
    assert_eq!(analysis.omissions.headers.len(), 2);
}

#[test]
fn no_text_makes_the_analysis_panic() {
    let parts = "__global__|void|k|(|)|{|}|[|]|<|>|>>|,|;|\n|#|\n#define|\n#if N\n|\n#else\n|\n#endif\n|\n#include|N|M|M(|##|\
        extern|\"C\"|__shared__|matog::Shared<|matog::Array<|auto|while|atomicOr|do|\"|=|*|::|:|->|__launch_bounds__|\
        namespace|template <|struct|enum|typedef|using|operator|requires|volatile|__constant__|__device__|\\|sizeof|\
        reinterpret_cast|(T&)|T|é|__global__ void k(|) {}|struct T {|};|\n#define M(a) a\n";
    let parts = Vec::from_iter(parts.split('|'));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..std::env::var("MATOG_TEST_SEEDS").map_or(20_000, |count| count.parse().unwrap()) {
        let mut words =
            || Vec::from_iter((0..rng.usize(..7)).map(|_| parts[rng.usize(..parts.len())])).join(" ");
        let text = format!("{} __global__ void k({}) {{ T {} }} {}", words(), words(), words(), words());
        let outcome = std::panic::catch_unwind(|| {
            Analysis::new(&Source::new("k", &text), "k", &[("N", 1)], None).is_ok()
        });
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("{text:?}")));
    }
    assert!(accepted > 5000, "{accepted}");
}
