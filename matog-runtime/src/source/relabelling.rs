//! Makes the four index variables parameters of a kernel, so that its entry can say which thread it is run as.

use super::excerpt::Edits;
use super::indices::{BUILT_IN_VARIABLES, reveals_block};
use super::kernels::Declarations;
use super::outline::Category;
use super::reach::Reach;
use super::tokens::{Token, text_at};

/// They hide the built-in variables within the kernel's own body, and nowhere else.
const PARAMETERS: &str = "const matog::Coordinates threadIdx, const matog::Coordinates blockIdx, const dim3 blockDim, const dim3 gridDim, ";

/// What matog's functions for an index are given there.
const INDEX_ARGUMENTS: &str = "threadIdx, blockIdx, blockDim";

/// Whether the token at `at` names one of matog's functions for an index.
fn is_index_function(tokens: &[Token], at: usize) -> bool {
    let is_called = text_at(tokens, at + 1) == "(" && text_at(tokens, at + 2) == ")";
    let is_qualified = at >= 2 && tokens[at - 2].text == "matog";
    matches!(tokens[at].text, "index" | "index_y" | "index_z") && (is_called || is_qualified)
}

fn reads_index(tokens: &[Token]) -> bool {
    let is_variable = |token: &Token| BUILT_IN_VARIABLES.contains(&token.text) || reveals_block(token.text);
    tokens.iter().any(is_variable) || (0..tokens.len()).any(|at| is_index_function(tokens, at))
}

/// Whether a library's header has functions that read the built-in variables.
fn library_reads_index(header: &str) -> bool {
    let is_standard = !header.contains('/') || header.starts_with("cuda/std/");
    !is_standard || ["cooperative_groups", "curand", "mma"].iter().any(|start| header.starts_with(start))
}

/// Adds the edits, unless some code that the kernel reaches would still see the built-in variables.
pub(super) fn relabel(
    declarations: &Declarations,
    reach: &Reach,
    library_headers: &[String],
    edits: &mut Edits,
) -> Option<()> {
    let reading = declarations.reading;
    let outline = &reading.outline;
    let own = Vec::from_iter(declarations.items.iter().map(|&index| &outline.items[index]));
    let mut others = reach.reached().filter(|item| !own.iter().any(|kernel| std::ptr::eq(*kernel, *item)));
    let helpers_read_index = others.any(|item| {
        item.category == Category::Opaque
            || outline.ranges(item, |_| true).into_iter().any(|range| reads_index(&reading.view(range)))
    });
    let mut macros =
        reach.macros.iter().flat_map(|name| outline.macros.definitions(&reading.preprocessed.listing, name));
    if own.is_empty()
        || outline.is_tangled
        || reach.pastes
        || helpers_read_index
        || macros.any(|definition| reads_index(&definition.tokens))
        || library_headers.iter().any(|header| library_reads_index(header))
    {
        return None;
    }
    for kernel in own {
        // Even the shortest parameter that is used has a type and a name.
        let parameters = kernel.parameters.clone().filter(|parameters| parameters.len() > 1)?;
        edits.insert_after(parameters.start - 1, PARAMETERS);
        if let Some(body) = kernel.body.clone() {
            relabel_body(&reading.view(body), edits)?;
        }
    }
    Some(())
}

fn relabel_body(tokens: &[Token], edits: &mut Edits) -> Option<()> {
    for (at, token) in tokens.iter().enumerate() {
        let before = |distance: usize| text_at(tokens, at.wrapping_sub(distance));
        if reveals_block(token.text) || BUILT_IN_VARIABLES.contains(&token.text) && before(1) == "::" {
            return None;
        }
        if is_index_function(tokens, at) {
            if (before(2), before(1), text_at(tokens, at + 1)) != ("matog", "::", "(") {
                return None;
            }
            edits.insert_after(tokens[at + 1].start, INDEX_ARGUMENTS);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use crate::Source;
    use crate::source::analysis::Analysis;

    fn relabelled(before: &str, body: &str) -> Option<String> {
        let text = format!("{before}\n__global__ void k(int* a) {{ {body} }}");
        Analysis::new(&Source::new("k.cu", text), "k", &[], None).unwrap().relabelled_text
    }

    #[test]
    fn every_declaration_and_every_index_function_gets_the_variables() {
        let before =
            "#define ID matog::index()\n__global__ void k(int*p);\nint unused() { return threadIdx.x; }";
        let text = relabelled(before, "a[ID] = matog::index_y() + blockIdx.x;").unwrap();
        assert_eq!(text.matches("Coordinates threadIdx").count(), 2, "{text}");
        assert_eq!(text.matches("threadIdx, blockIdx, blockDim").count(), 2, "{text}");
    }

    #[test]
    fn no_code_may_be_left_with_the_built_in_variables() {
        for (before, body) in [
            ("int f() { return threadIdx.x; }", "a[f()] = 1;"),
            ("int g() { return matog::index(); } int f() { return g(); }", "a[f()] = 1;"),
            ("struct S { int i = blockIdx.x; };", "a[S().i] = 1;"),
            ("int f(int n = gridDim.x);", "a[f()] = 1;"),
            ("using namespace matog;", "a[index()] = 1;"),
            ("", "a[::threadIdx.x] = 1;"),
            ("", "auto f = matog::index; a[f()] = 1;"),
            ("#ifdef __CUDA_ARCH__\n#define ID matog::index()\n#else\n#define ID 0\n#endif", "a[ID] = 1;"),
            ("#include <cooperative_groups.h>", "a[cooperative_groups::this_grid().thread_rank()] = 1;"),
        ] {
            assert_eq!(relabelled(before, body), None, "{before} {body}");
        }
    }
}
