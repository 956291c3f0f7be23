//! Which files of a crate import which, by reading its source.
//!
//! A name counts as an import of the file that defines it, however often it is exported again on the way. Inline
//! test modules may import anything. A call of a method names no path, so it is not seen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// The segments of a path. Those of a file lead to it from the crate's root.
pub type Segments = Vec<String>;

/// For each file, the other files that it imports.
pub type Imports = BTreeMap<Segments, BTreeSet<Segments>>;

#[derive(Default)]
struct File {
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
    /// The paths that its code and its private `use`s name.
    paths: BTreeSet<Segments>,
}

impl File {
    fn add_items(&mut self, items: &[Item]) {
        for item in items {
            match item {
                Item::Use(import) => {
                    let is_export = !matches!(import.vis, Visibility::Inherited);
                    self.add_use(&import.tree, Vec::new(), is_export);
                }
                // The only inline modules with paths to other files are tests, and exports for other crates.
                Item::Mod(_) => {}
                other => self.add_code(other.to_token_stream()),
            }
        }
    }

    fn add_use(&mut self, tree: &UseTree, mut path: Segments, is_export: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_export);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use(item, path.clone(), is_export);
                }
                return;
            }
            UseTree::Glob(_) => {
                self.paths.insert(path);
                return;
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if !is_export {
            self.paths.insert(path.clone());
        }
        // `use ensure;` exports a macro of this very file.
        if path.len() > 1 {
            self.aliases.insert(alias.unwrap_or_else(|| path[path.len() - 1].clone()), path);
        }
    }

    /// Reads tokens and not syntax, so that it sees into macros. It skips names after a `.`, and `pub(super)`.
    fn add_code(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(punct) => {
                    punctuation.push(punct.as_char());
                    continue;
                }
                TokenTree::Ident(name) if punctuation == "::" && !path.is_empty() => {
                    path.push(name.to_string())
                }
                TokenTree::Ident(name) => {
                    self.paths.insert(std::mem::take(&mut path));
                    if punctuation != "." {
                        path.push(name.to_string());
                    }
                }
                TokenTree::Group(group) if punctuation == "::" => {
                    // The braces of a `use` in a function.
                    for item in group.stream() {
                        self.paths.insert([path.clone(), vec![item.to_string()]].concat());
                    }
                }
                TokenTree::Group(group) if path != ["pub"] => self.add_code(group.stream()),
                TokenTree::Group(_) | TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        self.paths.insert(path);
    }
}

/// The files of one crate.
#[derive(Default)]
pub struct Crate(BTreeMap<Segments, File>);

impl Crate {
    /// Reads the library whose `lib.rs` is in this directory.
    pub fn read(directory: &Path) -> Self {
        let mut files = Self::default();
        files.add_directory(directory, &[]);
        files
    }

    fn add_directory(&mut self, directory: &Path, module: &[String]) {
        for entry in std::fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            let child = [module, &[name.to_owned()]].concat();
            if path.is_dir() {
                self.add_directory(&path, &child);
            } else if path.extension().is_some_and(|extension| extension == "rs") && name != "main" {
                let is_parent = name == "mod" || name == "lib";
                let text = std::fs::read_to_string(&path).unwrap();
                self.add_file(if is_parent { module.to_vec() } else { child }, &text);
            }
        }
    }

    pub fn add_file(&mut self, module: Segments, text: &str) {
        let mut file = File::default();
        file.add_items(&syn::parse_file(text).unwrap().items);
        self.0.insert(module, file);
    }

    /// The file that defines what a path in the file `from` names, unless that is in another crate.
    fn resolve(&self, from: &Segments, path: &[String]) -> Option<Segments> {
        let mut file = from.clone();
        for (index, segment) in path.iter().enumerate() {
            let child = [&file[..], std::slice::from_ref(segment)].concat();
            let rest = &path[index + 1..];
            match segment.as_str() {
                "crate" => file.clear(),
                "super" => _ = file.pop(),
                "self" => {}
                // A function may have the name of the module that it is in.
                _ if self.0.contains_key(&child) && !(rest.is_empty() && self.has_alias(&file, segment)) => {
                    file = child;
                }
                _ if self.has_alias(&file, segment) => {
                    let target = &self.0[&file].aliases[segment];
                    let is_external = target[0] == *segment && !self.0.contains_key(&child);
                    return if is_external { None } else { self.resolve(&file, &[target, rest].concat()) };
                }
                _ => return (index > 0).then_some(file),
            }
        }
        Some(file)
    }

    fn has_alias(&self, file: &Segments, name: &str) -> bool {
        self.0[file].aliases.contains_key(name)
    }

    pub fn imports(&self) -> Imports {
        let mut imports = Imports::new();
        for (name, file) in &self.0 {
            // A word by itself is a variable, unless it was imported.
            let is_path = |path: &&Segments| match &path[..] {
                [] => false,
                [word] => word == "super" || file.aliases.contains_key(word),
                _ => true,
            };
            let targets = file.paths.iter().filter(is_path).filter_map(|path| self.resolve(name, path));
            imports.insert(name.clone(), targets.filter(|target| target != name).collect());
        }
        imports
    }
}
