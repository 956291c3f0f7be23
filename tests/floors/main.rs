//! Imports only go down the floors of `docs/architecture.md`, and never in a circle.

mod imports;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use self::imports::{Crate, Imports, Segments};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The floor of each top-level module.
type Floors = BTreeMap<String, u32>;

/// Reads the rows of the form `| crate | floor | modules | job |`.
fn documented_floors(package: &str) -> Floors {
    let text = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let mut floors = Floors::new();
    for line in text.replace('`', "").lines() {
        if let ["", name, floor, modules, _, ""] = Vec::from_iter(line.split('|').map(str::trim))[..]
            && name == package
        {
            for module in modules.split(", ") {
                floors.insert(module.to_owned(), floor.parse().unwrap());
            }
        }
    }
    floors
}

fn name(file: &Segments) -> String {
    if file.is_empty() { "crate".to_owned() } else { file.join("::") }
}

/// The shortest circle through a file, from its least member on.
fn circle_through(imports: &Imports, start: &Segments) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(mut route) = routes.pop_front() {
        for next in imports.get(route[route.len() - 1]).into_iter().flatten() {
            if next == start {
                let least = (0..route.len()).min_by_key(|&index| route[index])?;
                route.rotate_left(least);
                route.push(route[0]);
                return Some(Vec::from_iter(route.into_iter().map(name)).join(" -> "));
            }
            if seen.insert(next) {
                routes.push_back([&route[..], &[next]].concat());
            }
        }
    }
    None
}

/// The imports between modules, where each takes in all files below this depth.
fn between_modules(imports: &Imports, depth: usize) -> Imports {
    let module = |file: &Segments| file[..depth.min(file.len())].to_vec();
    let mut modules = Imports::new();
    for (file, targets) in imports {
        let others = targets.iter().map(module).filter(|other| *other != module(file));
        modules.entry(module(file)).or_default().extend(others);
    }
    modules
}

/// Those among files, and those among the modules of each depth.
fn circles(imports: &Imports) -> BTreeSet<String> {
    let deepest = imports.keys().map(Vec::len).max().unwrap_or(0);
    let mut found = BTreeSet::new();
    for depth in 1..=deepest {
        let modules = between_modules(imports, depth);
        found.extend(modules.keys().filter_map(|module| circle_through(&modules, module)));
    }
    found
}

fn upward_imports(imports: &Imports, floors: &Floors) -> BTreeSet<String> {
    // The crate's root is above all floors.
    let floor = |file: &Segments| file.first().map_or(u32::MAX, |module| floors[module]);
    let mut found = BTreeSet::new();
    for (file, targets) in imports {
        for target in targets.iter().filter(|target| floor(target) > floor(file)) {
            found.insert(format!("{} -> {}", name(file), name(target)));
        }
    }
    found
}

fn imports_of(package: &str) -> Imports {
    Crate::read(&Path::new(ROOT).join(package).join("src")).imports()
}

#[track_caller]
fn assert_no_circle(imports: &Imports) {
    let circles = circles(imports);
    assert!(circles.is_empty(), "these import each other: {circles:#?}");
}

#[track_caller]
fn assert_keeps_floors(package: &str) {
    let imports = imports_of(package);
    assert_no_circle(&imports);
    let floors = documented_floors(package);
    let modules = BTreeSet::from_iter(imports.keys().filter_map(|file| file.first()));
    assert_eq!(modules, floors.keys().collect(), "docs/architecture.md must give each module a floor");
    let upward = upward_imports(&imports, &floors);
    assert!(upward.is_empty(), "these imports go up: {upward:#?}");
}

#[test]
fn the_runtime_keeps_its_floors() {
    assert_keeps_floors("matog-runtime");
}

#[test]
fn the_profiler_keeps_its_floors() {
    assert_keeps_floors("matog-profile");
}

#[test]
fn the_derive_and_the_simulator_have_no_circle() {
    assert_no_circle(&imports_of("matog-macros"));
    assert_no_circle(&imports_of("matog-sim"));
}

/// The imports of a crate in which `high::top` imports `low::base`, and `low::base` has this text.
fn planted(base: &str) -> Imports {
    let mut files = Crate::default();
    for (module, text) in [
        ("", "mod high; mod low; pub use crate::high::Top;"),
        ("high", "mod other; mod top; pub use self::top::Top;"),
        ("high other", "pub struct Other;"),
        ("high top", "use crate::low::Base; pub struct Top(Base);"),
        ("low", "mod base; pub use self::base::Base;"),
        ("low base", base),
    ] {
        files.add_file(module.split_whitespace().map(String::from).collect(), text);
    }
    files.imports()
}

#[test]
fn each_way_to_write_an_import_is_seen() {
    let floors = Floors::from([("low".to_owned(), 0), ("high".to_owned(), 1)]);
    for base in [
        "use crate::high::top::Top;",
        "use crate::{Top as Renamed};",
        "use super::super::high::top::*;",
        "fn make() { crate::high::Top::new(); }",
        "fn make() { assert!(crate::Top::is_ready()); }",
        "fn make() { use crate::high::{Top}; }",
        "pub use crate::Top; fn take(_: Top) {}",
    ] {
        let imports = planted(base);
        assert!(circles(&imports).contains("high::top -> low::base -> high::top"), "{base}");
        assert!(upward_imports(&imports, &floors).contains("low::base -> high::top"), "{base}");
    }
}

#[test]
fn modules_can_import_each_other_though_no_files_do() {
    let imports = planted("use crate::high::other::Other;");
    assert_eq!(circles(&imports), BTreeSet::from(["high -> low -> high".to_owned()]));
}

#[test]
fn comments_tests_and_visibility_are_no_imports() {
    let base = "/// See [`crate::Top`].\npub(crate) struct Base; #[cfg(test)] mod tests { use crate::Top; }";
    assert_no_circle(&planted(base));
}
