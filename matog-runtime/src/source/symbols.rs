//! Finds the `__constant__` and `__device__` variables that a program may set and read.

use std::sync::Arc;

use super::excerpt::Edits;
use super::outline::{Category, Item};
use super::preprocess::Place;
use super::reach::Reach;
use super::reading::Reading;
use super::tokens::{skip_group, split_list};

/// A variable with one of these cannot change, or has no one name in a module.
const EXCLUDED: [&str; 4] = ["const", "constexpr", "typedef", "__shared__"];

/// A variable at namespace scope.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Symbol {
    pub name: Arc<str>,
    /// It is `__device__`, so a kernel may change it.
    pub writable: bool,
    pub initialised: bool,
    pub place: Place,
}

/// The symbols that an item declares.
fn declared_by(reading: &Reading, item: &Item) -> Vec<Symbol> {
    let is_data = matches!(item.category, Category::Variable | Category::Class | Category::Enum);
    let is_on_device = ["__constant__", "__device__", "__managed__"].iter().any(|space| item.has(space));
    let is_excluded = EXCLUDED.iter().any(|word| item.has(word)) || item.template_parameters.is_some();
    if !is_data || !is_on_device || is_excluded || item.has_unknown_name || !item.qualifiers.is_empty() {
        return Vec::new();
    }
    let tokens =
        reading.view(item.body.as_ref().map_or(item.tokens.start, |body| body.end + 1)..item.tokens.end);
    let mut symbols = Vec::new();
    for declarator in split_list(&tokens) {
        let Some(name) = declarator.iter().position(|token| item.names.contains(&token.start)) else {
            continue;
        };
        let mut end = name + 1;
        while declarator.get(end).is_some_and(|token| token.text == "[") {
            end = skip_group(declarator, end);
        }
        // An address would be wrong in another module.
        if name > 0 && declarator[name - 1].text == "*" {
            continue;
        }
        let is_constructed = declarator.get(end).is_some_and(|token| token.text == "(");
        symbols.push(Symbol {
            name: declarator[name].text.into(),
            writable: !item.has("__constant__"),
            initialised: is_constructed
                || declarator[end..].iter().any(|token| matches!(token.text, "=" | "{")),
            place: reading.place(declarator[name].start).clone(),
        });
    }
    symbols
}

/// The names of all variables in a source that can be set.
pub(super) fn all_names(reading: &Reading) -> Vec<Arc<str>> {
    let mut names = Vec::new();
    for symbol in reading.outline.items.iter().flat_map(|item| declared_by(reading, item)) {
        if !names.contains(&symbol.name) {
            names.push(symbol.name);
        }
    }
    names
}

/// Whether it only says that its variables exist.
fn is_extern(reading: &Reading, item: &Item, symbols: &[Symbol]) -> bool {
    let is_word = |at: usize| reading.text(at) == "extern";
    item.tokens.clone().any(is_word) && symbols.iter().all(|symbol| !symbol.initialised)
}

/// Returns the symbols that a kernel names, and gives them plain names in its module.
pub(super) fn export(reach: &Reach, edits: &mut Edits) -> Vec<Symbol> {
    let reading = reach.reading;
    let mut statements = Vec::from_iter(reach.reached().map(|item| (item, declared_by(reading, item))));
    statements.retain(|(_, symbols)| !symbols.is_empty());
    let mut named = Vec::<Symbol>::new();
    for (item, symbols) in &statements {
        let defines_it = |(other, its): &(&Item, Vec<Symbol>)| {
            !is_extern(reading, other, its) && its.iter().any(|own| own.name == symbols[0].name)
        };
        // With no other file to link, a variable that is only declared is defined here.
        let is_definition = !is_extern(reading, item, symbols) || !statements.iter().any(defines_it);
        for at in item.tokens.start..item.names[0] {
            let word = reading.text(at);
            if matches!(word, "static" | "inline" | "\"C\"") || word == "extern" && is_definition {
                edits.replace(at, "");
            } else if word == "__managed__" {
                // The host reaches it only through matog, as it does any other variable.
                edits.replace(at, if item.has("__device__") { "" } else { "__device__" });
            }
        }
        edits.insert_before(item.tokens.start, "MATOG_SYMBOLS_BEGIN ");
        for symbol in symbols.iter().filter(|_| is_definition) {
            edits.insert_after(item.tokens.end - 1, &format!(" MATOG_SYMBOL({})", symbol.name));
            // The branches of an `#if` may each declare it.
            match named.iter_mut().find(|known| known.name == symbol.name) {
                Some(known) => known.writable |= symbol.writable,
                None if reach.uses(&symbol.name) => named.push(symbol.clone()),
                None => {}
            }
        }
        edits.insert_after(item.tokens.end - 1, " MATOG_SYMBOLS_END");
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    #[test]
    fn variables_are_told_from_all_else() {
        let text = "#define CMEM __constant__
            #define COUNTER(name) static __device__ unsigned name = 0
            __constant__ float a[N * (M + 1)], b = 1, c[2] = {1, 2}, *no, d;
            namespace n { static __device__ __align__(16) Pair<int, 2> e{}; }
            CMEM int f;
            COUNTER(g);
            extern \"C\" __device__ int h(1);
            __device__ struct { int x; } i;
            __device__ float function(float x) { return x; }
            __device__ float declared(float);
            __device__ const int fixed = 1;
            __device__ float* pointer;
            __device__ float (*callback)(float);
            struct S { __device__ void method() {} };
            int plain;";
        let reading = Reading::new(&Source::new("k.cu", text), &[]).unwrap();
        let symbols =
            Vec::from_iter(reading.outline.items.iter().flat_map(|item| declared_by(&reading, item)));
        let seen = Vec::from_iter(symbols.iter().map(|s| (&*s.name, s.writable, s.initialised)));
        let expected = [
            ("a", false, false),
            ("b", false, true),
            ("c", false, true),
            ("d", false, false),
            ("e", true, true),
            ("f", false, false),
            ("g", true, true),
            ("h", true, true),
            ("i", true, false),
        ];
        assert_eq!(seen, expected);
    }
}
