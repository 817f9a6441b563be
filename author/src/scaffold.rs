//! The files of a new target's crate.

use std::path::Path;

/// The module of the first filetest.
pub const FILETEST: &str = "tests/filetests/sum.ll";

const DESCRIPTION: &str = "{{name}}.gtd";

const TEMPLATES: &[(&str, &str)] = &[
    (".gitignore", "/target\n/wip\n"),
    ("Cargo.toml", include_str!("../templates/new/Cargo.toml.in")),
    ("build.rs", include_str!("../templates/new/build.rs.in")),
    (DESCRIPTION, include_str!("../templates/new/target.gtd.in")),
    ("src/main.rs", include_str!("../templates/new/main.rs.in")),
    ("tests/filetests.rs", include_str!("../templates/new/filetests.rs.in")),
    (FILETEST, include_str!("../templates/new/sum.ll.in")),
    ("tests/ui.rs", include_str!("../templates/new/ui.rs.in")),
    ("tests/ui/hole.rs", include_str!("../templates/new/hole.rs.in")),
    ("tests/ui/hole.stderr", include_str!("../templates/new/hole.stderr.in")),
];

/// Whether a word can name a target, its crate and its triple alike.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.chars().all(|next| next.is_ascii_lowercase() || next.is_ascii_digit() || next == '_')
        && !["if", "unless", "else"].contains(&name)
}

/// The path and the text of each file. The crate depends on a checkout of girih, or else on this version of it.
pub fn files(name: &str, checkout: Option<&Path>) -> Vec<(String, String)> {
    let source = |folder: &str| match checkout {
        // A string of JSON is one of TOML too.
        Some(root) => format!("path = {}", serde_json::json!(format!("{}{folder}", root.display()))),
        None => format!("version = \"{}\"", env!("CARGO_PKG_VERSION")),
    };
    let fill = |text: &str| {
        text.replace("{{name}}", name).replace("{{girih}}", &source("")).replace("{{girih-dsl}}", &source("/dsl"))
    };
    TEMPLATES.iter().map(|(path, text)| (fill(path), fill(text))).collect()
}
