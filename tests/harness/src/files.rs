//! Folders as maps from path to bytes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

pub fn put(root: &Path, path: &str, body: impl AsRef<[u8]>) {
    let file = root.join(path);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, body).unwrap();
}

/// Every file, hidden ones too. One that goes while the folder is read is left out.
pub fn read_tree(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(root).unwrap().to_string_lossy().into_owned();
    files.filter_map(|entry| Some((name(entry.path()), fs::read(entry.path()).ok()?))).collect()
}

pub fn copy_tree(from: &Path, to: &Path) {
    read_tree(from).into_iter().for_each(|(path, body)| put(to, &path, body));
}
