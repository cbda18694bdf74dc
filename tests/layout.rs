//! Imports point one way, and generic code names no protocol.
//!
//! `cargo modules --acyclic` takes a type and its own methods for a circle, so this reads the
//! source itself. An import counts toward the file that defines the name, through any `pub use`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Item, UseTree};

/// A module or an item, from its crate's root.
type ItemPath = Vec<String>;
type Graph = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    imported: BTreeMap<String, ItemPath>,
    globs: Vec<ItemPath>,
    /// A macro declares items in it, whose names this cannot see.
    has_table: bool,
    /// Every path in its code, but for imports and tests.
    mentioned: BTreeSet<ItemPath>,
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|it| it == "rs" || it == "c")).collect()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

impl Module {
    fn parse(source: &str) -> Self {
        let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
        let mut module = Self::default();
        for item in syn::parse_file(code).unwrap().items {
            let name = match item {
                Item::Use(import) => {
                    module.import(Vec::new(), &import.tree);
                    continue;
                }
                Item::Macro(it)
                    if it.mac.path.segments.last().is_some_and(|it| it.ident == "fields") =>
                {
                    module.has_table = true;
                    continue;
                }
                Item::Const(it) => it.ident,
                Item::Enum(it) => it.ident,
                Item::Fn(it) => it.sig.ident,
                Item::Static(it) => it.ident,
                Item::Struct(it) => it.ident,
                Item::Trait(it) => it.ident,
                Item::Type(it) => it.ident,
                _ => continue,
            };
            module.defined.insert(name.to_string());
        }
        module.mention(code.parse().unwrap());
        module
    }

    fn import(&mut self, path: ItemPath, tree: &UseTree) {
        let with = |name: &syn::Ident| {
            path.iter()
                .cloned()
                .chain((name != "self").then(|| name.to_string()))
                .collect::<Vec<_>>()
        };
        match tree {
            UseTree::Path(it) => self.import(with(&it.ident), &it.tree),
            UseTree::Group(it) => it.items.iter().for_each(|tree| self.import(path.clone(), tree)),
            UseTree::Glob(_) => self.globs.push(path),
            UseTree::Name(it) => {
                drop(self.imported.insert(with(&it.ident).pop().unwrap(), with(&it.ident)))
            }
            UseTree::Rename(it) => {
                drop(self.imported.insert(it.rename.to_string(), with(&it.ident)))
            }
        }
    }

    fn mention(&mut self, tokens: TokenStream) {
        let mut path = Vec::new();
        let mut punctuation = String::new();
        let mut tokens = tokens.into_iter();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Ident(word)
                    if word == "use" && path.last().is_none_or(|_| punctuation != "+") =>
                {
                    tokens.find(|token| token.to_string() == ";");
                }
                TokenTree::Ident(word) => {
                    if punctuation != "::" {
                        self.mentioned.insert(std::mem::take(&mut path));
                    }
                    // A field or a method is no path.
                    path.extend((punctuation != ".").then(|| word.to_string()));
                    punctuation.clear();
                }
                TokenTree::Punct(mark) => punctuation.push(mark.as_char()),
                TokenTree::Group(group) => {
                    self.mention(group.stream());
                    punctuation = "()".into();
                }
                TokenTree::Literal(_) => {}
            }
        }
        self.mentioned.insert(path);
    }
}

struct Crate(BTreeMap<ItemPath, Module>);

/// What a path leads to.
enum Target {
    Module(ItemPath),
    ItemOf(ItemPath),
}

impl Crate {
    fn read(name: &str) -> Self {
        let folder = root().join(name).join("src");
        let module = |file: PathBuf| {
            let path = file.strip_prefix(&folder).unwrap().with_extension("");
            let parts = path.iter().map(|part| part.display().to_string());
            let path = parts.filter(|part| part != "mod" && part != "lib").collect();
            (path, Module::parse(&fs::read_to_string(file).unwrap()))
        };
        let is_test = |file: &PathBuf| {
            file.strip_prefix(&folder).unwrap().with_extension("").iter().any(|it| it == "tests")
        };
        Self(sources(&folder).into_iter().filter(|it| !is_test(it)).map(module).collect())
    }

    fn resolve(&self, from: &ItemPath, path: &[String], depth: usize) -> Option<Target> {
        let (name, rest) = match path {
            [] => return Some(Target::Module(from.clone())),
            [name, rest @ ..] => (name, rest),
        };
        let module = self.0.get(from).filter(|_| depth < 12)?;
        let child = [&from[..], &path[..1]].concat();
        let imported = module.imported.get(name).filter(|it| it.len() > 1);
        let through_glob = |glob: &ItemPath| self.resolve(from, &[glob, path].concat(), depth + 4);
        match name.as_str() {
            "crate" => self.resolve(&Vec::new(), rest, depth),
            "super" => self.resolve(&from[..from.len() - 1].to_vec(), rest, depth),
            _ if self.0.contains_key(&child) && !(rest.is_empty() && imported.is_some()) => {
                self.resolve(&child, rest, depth)
            }
            _ if module.defined.contains(name) => Some(Target::ItemOf(from.clone())),
            _ if let Some(full) = imported => {
                // A macro may have defined it, in the module that the import names.
                let named = || match self.resolve(from, &full[..full.len() - 1], depth + 1)? {
                    Target::Module(module) | Target::ItemOf(module) => Some(Target::ItemOf(module)),
                };
                self.resolve(from, &[full, rest].concat(), depth + 1).or_else(named)
            }
            _ if module.has_table => Some(Target::ItemOf(from.clone())),
            _ => module.globs.iter().find_map(through_glob),
        }
    }

    fn imports(&self) -> Graph {
        let of = |(path, module): (&ItemPath, &Module)| {
            let targets =
                module.mentioned.iter().filter_map(|it| match self.resolve(path, it, 0)? {
                    Target::ItemOf(target) => Some(target).filter(|target| target != path),
                    Target::Module(_) => None,
                });
            (path.clone(), targets.collect())
        };
        self.0.iter().map(of).collect()
    }
}

/// Each import also counts between the two folders, or files, in which its ends part ways.
fn with_folders(files: &Graph) -> Graph {
    let mut graph = files.clone();
    for (from, to) in files.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))) {
        if let Some(fork) = from.iter().zip(to).position(|(a, b)| a != b) {
            let folder = |path: &ItemPath| [&path[..=fork], &["*".into()]].concat();
            graph.entry(folder(from)).or_default().insert(folder(to));
        }
    }
    graph
}

/// The imports that lie on a circle.
fn circles(graph: &Graph) -> Vec<String> {
    let reaches = |start: &ItemPath, goal: &ItemPath| {
        let mut seen = BTreeSet::new();
        let mut open = vec![start];
        while let Some(module) = open.pop() {
            open.extend(graph.get(module).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen.contains(goal)
    };
    let edges = graph.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    let circular = edges.filter(|(from, to)| reaches(to, from));
    circular.map(|(from, to)| format!("{} → {}", from.join("::"), to.join("::"))).collect()
}

#[test]
fn imports_point_one_way() {
    for name in ["core/proof", "core", "loti-tool", "dissector"] {
        let found = circles(&with_folders(&Crate::read(name).imports()));
        assert!(found.is_empty(), "in {name}:\n{}", found.join("\n"));
    }
}

#[test]
fn a_circle_is_found_through_a_re_export_a_glob_and_a_folder() {
    let circles_in = |files: &[(&str, &str)]| {
        let module = |(path, code): &(&str, &str)| {
            (path.split_terminator('/').map(String::from).collect(), Module::parse(code))
        };
        circles(&with_folders(&Crate(files.iter().map(module).collect()).imports()))
    };
    let root = ("", "pub use a::A;");
    let a = ("a", "use crate::b::*; pub struct A(B);");
    assert_eq!(circles_in(&[root, a, ("b", "pub struct B;")]), [""; 0]);
    assert!(circles_in(&[root, a, ("b", "pub struct B(super::A);")]).contains(&"b → a".into()));
    let folder = [root, a, ("b", "pub struct B;"), ("b/c", "fn f(_: crate::A) {}")];
    assert_eq!(circles_in(&folder), ["a::* → b::*", "b::* → a::*"]);
}

#[test]
fn generic_code_names_no_companion_protocol() {
    // The enum of protocols, the crate's root, and the two commands with work of their own for a companion.
    let allowed = ["inspect/protocols.rs", "core/src/lib.rs", "cli/craft/", "cli/extract.rs"];
    for folder in ["core/src", "loti-tool/src", "dissector"] {
        for file in sources(&root().join(folder)) {
            let path = file.strip_prefix(root()).unwrap().display().to_string();
            let source = fs::read_to_string(&file).unwrap();
            // A command's help may speak of any protocol.
            let is_help = |line: &&str| {
                path.contains("/cli/") && (line.contains("///") || !line.starts_with([' ', 'u']))
            };
            let code =
                source.lines().filter(|line| !is_help(line)).collect::<String>().to_lowercase();
            for name in ["openmv", "opennngp"] {
                let is_its_own = path.contains(name) || allowed.iter().any(|it| path.contains(it));
                assert!(is_its_own || !code.contains(name), "{path} names {name}");
            }
        }
    }
}

#[test]
fn core_names_no_flag_of_the_reading_commands() {
    let of_a_node = ["bind", "expiry", "force", "key", "peer", "route", "store"];
    for file in sources(&root().join("core/src")) {
        let source = fs::read_to_string(&file).unwrap();
        for line in source.lines().filter(|line| !line.trim().starts_with("// ")) {
            for after in line.split("--").skip(1) {
                let flag: String = after.chars().take_while(char::is_ascii_lowercase).collect();
                assert!(
                    flag.is_empty() || of_a_node.contains(&&flag[..]),
                    "{}: {line}",
                    file.display()
                );
            }
        }
    }
}

#[test]
fn the_judge_has_few_dependencies_and_no_cache() {
    let manifest = fs::read_to_string(root().join("core/proof/Cargo.toml")).unwrap();
    let section = manifest.split("[dependencies]\n").nth(1).unwrap().split("\n\n").next().unwrap();
    assert!(section.lines().count() <= 6 && !section.contains("loti"), "{section}");
    for file in sources(&root().join("core/proof/src")) {
        let source = fs::read_to_string(&file).unwrap();
        let state = ["static mut", "Mutex", "RefCell", "OnceLock", "thread_local", "curve25519"];
        assert!(!state.iter().any(|word| source.contains(word)), "{}", file.display());
    }
}
