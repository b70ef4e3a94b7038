//! The imports in `src/` follow the table of folders in `docs/architecture.md`, and form no circles within the core.
//!
//! A file *imports* another if it names an item that the other defines, in a `use` or anywhere in its code. Names are
//! followed through re-exports to the defining file. A `mod` declaration or a `pub use` is no import in itself.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// The folders whose files must not import each other in circles.
const CORE: [&str; 10] = ["numeric", "expr", "model", "tape", "step", "lower", "events", "hybrid", "run", "closure"];

/// The segments of a path. That of a module starts at the crate's root, and leaves out `crate`.
type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// Relative to `src/`.
    file: String,
    is_test: bool,
    /// The path behind each name that a `use` brings in.
    aliases: BTreeMap<String, Segments>,
    /// Every path in its code and its private `use` items. A glob ends in `*`.
    imports: Vec<Segments>,
    reexports: Vec<Segments>,
}

/// Every module of a library.
struct Library(BTreeMap<Segments, Module>);

/// Fills in one module, and adds those that it declares to the library.
struct Reader<'a> {
    source: &'a Path,
    library: &'a mut Library,
    path: Segments,
    module: Module,
}

impl Reader<'_> {
    fn read(mut self, items: &[syn::Item]) {
        items.iter().for_each(|item| self.visit_item(item));
        self.library.0.insert(self.path, self.module);
    }

    fn read_use(&mut self, tree: &syn::UseTree, mut path: Segments, is_reexport: bool) {
        let (last, alias) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.read_use(&step.tree, path, is_reexport);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.read_use(tree, path.clone(), is_reexport));
            }
            syn::UseTree::Name(name) => (name.ident.to_string(), None),
            syn::UseTree::Rename(rename) => (rename.ident.to_string(), Some(rename.rename.to_string())),
            syn::UseTree::Glob(_) => {
                assert!(!is_reexport, "{}: a re-export by `*` hides where its names are defined", self.module.file);
                ("*".to_owned(), None)
            }
        };
        path.extend((last != "self").then_some(last));
        let alias = alias.unwrap_or_else(|| path[path.len() - 1].clone());
        if alias != "*" {
            self.module.aliases.insert(alias, path.clone());
        }
        if is_reexport { &mut self.module.reexports } else { &mut self.module.imports }.push(path);
    }

    /// The arguments of a macro are bare tokens, in which a path is a run of names joined by `::`.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let (mut paths, mut colons) = (Vec::<Segments>::new(), 0);
        for token in tokens {
            match (&token, paths.last_mut()) {
                (TokenTree::Ident(name), Some(path)) if colons == 2 => path.push(name.to_string()),
                (TokenTree::Ident(name), _) => paths.push(vec![name.to_string()]),
                (TokenTree::Group(group), _) => self.read_tokens(group.stream()),
                _ => {}
            }
            colons = if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        }
        // A lone name in lower case is nearly always a variable or a field.
        self.module
            .imports
            .extend(paths.into_iter().filter(|path| path.len() > 1 || path[0].starts_with(char::is_uppercase)));
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let path = [&self.path[..], &[item.ident.to_string()]].concat();
        let (file, parsed);
        let items = if let Some((_, items)) = &item.content {
            file = self.module.file.clone();
            items
        } else {
            let stem = path.join("/");
            file = if self.source.join(&stem).join("mod.rs").exists() { stem + "/mod.rs" } else { stem + ".rs" };
            parsed = parse(&self.source.join(&file));
            &parsed.items
        };
        let is_test = self.module.is_test || item.attrs.iter().any(is_cfg_test);
        let module = Module { file, is_test, ..Module::default() };
        Reader { source: self.source, library: self.library, path, module }.read(items);
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.read_use(&item.tree, Vec::new(), !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.module.imports.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.read_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }
}

fn parse(file: &Path) -> syn::File {
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// Whether it is `#[cfg(test)]` or `#[cfg(all(test, ..))]`.
fn is_cfg_test(attribute: &syn::Attribute) -> bool {
    let syn::Meta::List(list) = &attribute.meta else { return false };
    let condition = list.tokens.to_string().replace(' ', "");
    list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all(test,"))
}

enum Target {
    Module(Segments),
    /// An item, by the module that defines it.
    ItemOf(Segments),
}

impl Library {
    fn read(source: &Path) -> Self {
        let (mut library, module) = (Self(BTreeMap::new()), Module { file: "lib.rs".to_owned(), ..Module::default() });
        Reader { source, library: &mut library, path: Vec::new(), module }.read(&parse(&source.join("lib.rs")).items);
        library
    }

    /// What a path in the module `from` leads to. None for a name of that module itself or of another crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Target> {
        let mut here = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&here[..], std::slice::from_ref(name)].concat();
            // An alias that is its own path names another crate.
            let alias =
                self.0[&here].aliases.get(name).filter(|alias| alias[0] != *name || self.0.contains_key(&child));
            match (name.as_str(), alias) {
                ("crate", _) => here.clear(),
                ("self", _) => {}
                ("super", _) => _ = here.pop(),
                // A function may share its name with a module, and only a module can have more of the path after it.
                _ if self.0.contains_key(&child) && (alias.is_none() || index + 1 < path.len()) => here = child,
                (_, Some(alias)) => match self.resolve(&here, alias)? {
                    Target::Module(module) => here = module,
                    item => return Some(item),
                },
                (_, None) => return (index > 0).then_some(Target::ItemOf(here)),
            }
        }
        Some(Target::Module(here))
    }

    /// The paths, tests' included, that lead into a folder which is not above their own among `layers`.
    fn breaches(&self, layers: &[String]) -> BTreeSet<String> {
        let rank = |folder: &String| layers.iter().position(|layer| layer == folder);
        let mut breaches = BTreeSet::new();
        for (from, module) in self.0.iter().filter(|(from, _)| !from.is_empty()) {
            for path in module.imports.iter().chain(&module.reexports) {
                let named = path.get(1).filter(|&folder| path[0] == "crate" && rank(folder).is_some());
                let Some(Target::Module(target) | Target::ItemOf(target)) = self.resolve(from, path) else { continue };
                if let Some(folder) = named.or(target.first()).filter(|&folder| rank(folder) > rank(&from[0])) {
                    breaches.insert(format!("{} takes `{}` from `{folder}`", module.file, path.join("::")));
                }
            }
        }
        breaches
    }

    /// For each file of a folder, the other files there that it imports, each with one of the names that it takes.
    fn imports_within(&self, folder: &str) -> BTreeMap<&str, BTreeMap<&str, String>> {
        let is_inside = |path: &Segments| path.first().is_some_and(|first| first == folder) && !self.0[path].is_test;
        let mut imports: BTreeMap<&str, BTreeMap<&str, String>> = BTreeMap::new();
        for (from, module) in self.0.iter().filter(|(from, _)| is_inside(from)) {
            let imported = imports.entry(&module.file).or_default();
            for path in &module.imports {
                if let Some(Target::ItemOf(target)) = self.resolve(from, path)
                    && is_inside(&target)
                    && self.0[&target].file != module.file
                {
                    imported.entry(&self.0[&target].file).or_insert_with(|| path.join("::"));
                }
            }
        }
        imports
    }

    /// The shortest circle of imports through each file of a folder that lies on one.
    fn circles(&self, folder: &str) -> Vec<String> {
        let imports = self.imports_within(folder);
        let mut circles: BTreeMap<BTreeSet<&str>, String> = BTreeMap::new();
        for &start in imports.keys() {
            let (mut trails, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
            while let Some(trail) = trails.pop_front() {
                let last = trail[trail.len() - 1];
                if last == start && trail.len() > 1 {
                    let steps = trail.windows(2).map(|pair| format!(" -> {} ({})", pair[1], imports[pair[0]][pair[1]]));
                    circles
                        .entry(trail.iter().copied().collect())
                        .or_insert(format!("{start}{}", String::from_iter(steps)));
                    break;
                }
                let unseen = imports[last].keys().filter(|&&next| seen.insert(next));
                trails.extend(unseen.map(|&next| [&trail[..], &[next]].concat()));
            }
        }
        circles.into_values().collect()
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folders and files in the first column of the architecture page's table, from the top, without `/` or `.rs`.
fn documented_layers() -> Vec<String> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let table =
        page.lines().skip_while(|line| !line.starts_with("| folder |")).take_while(|line| line.starts_with('|'));
    let cells = table.filter(|row| row.starts_with("| `")).map(|row| row.split('|').nth(1).unwrap());
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(|name| name.trim_end_matches('/').trim_end_matches(".rs").to_owned()).collect()
}

#[test]
fn the_architecture_page_lists_every_folder() {
    let entries = std::fs::read_dir(root().join("src")).unwrap().map(|entry| entry.unwrap().path());
    let names = entries.map(|path| path.file_stem().unwrap().to_str().unwrap().to_owned());
    let present: BTreeSet<String> = names.filter(|name| name != "lib" && !name.starts_with('.')).collect();
    assert_eq!(BTreeSet::from_iter(documented_layers()), present);
}

/// `bin/` is a crate of its own, so the compiler already holds it to the public API.
#[test]
fn each_folder_imports_only_from_those_above_it() {
    let layers = documented_layers();
    assert!(CORE.iter().all(|&folder| layers.iter().any(|layer| layer == folder)), "the table has only {layers:?}");
    let breaches = Vec::from_iter(Library::read(&root().join("src")).breaches(&layers));
    assert!(breaches.is_empty(), "imports from a lower row of the table:\n{}", breaches.join("\n"));
}

#[test]
fn files_of_the_core_do_not_import_each_other_in_circles() {
    let library = Library::read(&root().join("src"));
    let circles: Vec<String> = CORE.iter().flat_map(|folder| library.circles(folder)).collect();
    assert!(circles.is_empty(), "circles of imports:\n{}", circles.join("\n"));
}

#[test]
fn the_checks_find_planted_faults() {
    let library_with = |leaf: &str| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("low")).unwrap();
        for (file, text) in [
            ("lib.rs", "mod low; mod high; pub use high::High;"),
            ("high.rs", "pub struct High(crate::low::User);"),
            ("low/mod.rs", "mod leaf; mod user; pub use user::User; pub use leaf::Leaf; pub struct Top(User);"),
            ("low/user.rs", "use super::Leaf; pub struct User(Leaf);"),
            ("low/leaf.rs", &format!("pub struct Leaf; {leaf}")),
        ] {
            std::fs::write(folder.path().join(file), text).unwrap();
        }
        Library::read(folder.path())
    };
    let layers = ["low", "high"].map(String::from);
    for (leaf, circles, breaches) in [
        ("", 0, 0),
        ("#[cfg(test)] mod tests { use crate::low::User; }", 0, 0),
        ("use super::User;", 1, 0),
        ("use super::Top;", 1, 0),
        ("use super::user::{self as other}; fn f(_: other::User) {}", 1, 0),
        ("fn f() { assert!(crate::low::User::holds()) }", 1, 0),
        ("use crate::high::High;", 0, 1),
        ("fn f(_: crate::High) {}", 0, 1),
        ("fn f(_: super::super::high::High) {}", 0, 1),
    ] {
        let library = library_with(leaf);
        assert_eq!((library.circles("low").len(), library.breaches(&layers).len()), (circles, breaches), "{leaf}");
    }
    let circle = "low/leaf.rs -> low/user.rs (super::User) -> low/leaf.rs (super::Leaf)";
    assert_eq!(library_with("use super::User;").circles("low"), [circle]);
}
