//! Descriptions with mistakes fail to build, each with its whole message pinned. `TRYBUILD=overwrite` rewrites those.

use std::fs;
use std::path::Path;

/// Copies of a shipped target, for `tests/ui/fail` to include: the copy's name, and the file and line that it lacks.
const WITHOUT_A_LINE: [(&str, &str, &str); 2] =
    [("alloca", "nvptx/frame.gtd", "refuse (dynamic_alloca"), ("brx", "nvptx/control.gtd", "does (br_table")];

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

fn copy_without(name: &str, file: &str, start: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let ((target, file), copy) = (file.split_once('/').unwrap(), root.join("tests/ui/changed").join(name));
    copy_folder(&root.join("targets").join(target), &copy);
    let text = fs::read_to_string(copy.join(file)).unwrap();
    let kept: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with(start)).collect();
    assert_eq!(kept.len() + 1, text.lines().count(), "one line of {file} has to begin with `{start}`");
    fs::write(copy.join(file), kept.join("\n")).unwrap();
}

#[test]
fn descriptions_build_only_if_they_are_total() {
    WITHOUT_A_LINE.into_iter().for_each(|(name, file, start)| copy_without(name, file, start));
    // Those that do build are in `tests/macros`: with one here, trybuild would compile all of girih again.
    trybuild::TestCases::new().compile_fail("tests/ui/fail/*.rs");
}
