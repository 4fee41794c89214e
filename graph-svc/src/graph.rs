//! Every file of a vault, with the tables that find them.
//!
//! Invariant: a change costs only the file's own names and links. Links are kept by the name that
//! they ask for and resolved when needed, so a new file corrects every link to it at no cost.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use mdhive_markdown::resolve::Target;
use mdhive_proto::Access;
use xxhash_rust::xxh3::xxh3_64;

use crate::file::{File, Link, key, loose};

pub type Id = u32;
const BROKEN: Id = Id::MAX;

#[derive(Default)]
pub struct Graph {
    /// A deleted file leaves a blank, whose id is in `free`.
    files: Vec<Arc<File>>,
    free: Vec<Id>,
    /// Beside `files`, so that following a link need not load its target.
    are_notes: Vec<bool>,
    pub by_path: BTreeMap<Arc<str>, Id>,
    /// Notes only, newest first.
    pub by_time: BTreeMap<(Reverse<i64>, Arc<str>), Id>,
    pub with_tasks: BTreeMap<Arc<str>, Id>,
    names: HashMap<u64, Name>,
    other_names: HashMap<u64, Vec<Id>>,
    /// Grows whenever a file comes or goes.
    generation: u32,
    pub memory: usize,
}

#[derive(Default)]
struct Name {
    files: Vec<Id>,
    /// The files with a link that asks for this name, by path.
    linkers: Vec<Id>,
    /// The one in which `files` last changed.
    generation: u32,
}

fn other_key(name: &str) -> u64 {
    xxh3_64(loose(name).as_bytes())
}

fn link_keys(file: &File) -> Vec<u64> {
    let mut keys: Vec<u64> = file.links.iter().map(|link| link.key).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

impl Graph {
    pub fn file(&self, id: Id) -> &Arc<File> {
        &self.files[id as usize]
    }

    pub fn is_note(&self, id: Id) -> bool {
        self.are_notes[id as usize]
    }

    /// One more than the highest id.
    pub fn ids(&self) -> usize {
        self.files.len()
    }

    /// The notes that the caller may read, in no order.
    pub fn notes<'a>(&'a self, access: &'a Access) -> impl Iterator<Item = &'a File> {
        self.notes_among(0..self.ids(), access)
    }

    pub fn notes_among<'a>(
        &'a self,
        ids: Range<usize>,
        access: &'a Access,
    ) -> impl Iterator<Item = &'a File> {
        self.files[ids].iter().map(|file| &**file).filter(|file| file.is_note && access.can_read(&file.path))
    }

    pub fn find(&self, path: &str, access: &Access) -> Option<Id> {
        self.by_path.get(path).copied().filter(|_| access.can_read(path))
    }

    /// Makes `file` what stands at `path`.
    pub fn put(&mut self, path: &str, file: Option<Arc<File>>) {
        let old = self.by_path.get(path).copied();
        // Most edits keep most links, and a hub's list of linkers is long.
        let [was, is] = [old.map(|id| self.file(id)), file.as_ref()]
            .map(|file| file.map(|file| link_keys(file)).unwrap_or_default());
        let only_in = |one: &[u64], other: &[u64]| {
            one.iter().copied().filter(|key| other.binary_search(key).is_err()).collect()
        };
        old.inspect(|&id| self.unlist(id, only_in(&was, &is)));
        let id = match (old, &file) {
            (None, None) => return,
            (Some(id), Some(_)) => id,
            (Some(id), None) => {
                self.by_path.remove(path);
                self.free.push(id);
                self.change_namesakes(path, |files| files.retain(|&other| other != id));
                id
            }
            (None, Some(file)) => {
                let id = self.free.pop().unwrap_or_else(|| {
                    self.files.push(file.clone());
                    self.files.len() as Id - 1
                });
                self.by_path.insert(file.path.clone(), id);
                self.change_namesakes(path, |files| files.push(id));
                id
            }
        };
        let exists = file.is_some();
        self.files[id as usize] = file.unwrap_or_default();
        self.are_notes.resize(self.files.len(), false);
        self.are_notes[id as usize] = self.files[id as usize].is_note;
        if exists {
            self.list(id, only_in(&is, &was));
        }
    }

    fn change_namesakes(&mut self, path: &str, change: impl FnOnce(&mut Vec<Id>)) {
        self.generation += 1;
        let name = self.names.entry(key(path)).or_default();
        change(&mut name.files);
        name.generation = self.generation;
        if name.files.is_empty() && name.linkers.is_empty() {
            self.names.remove(&key(path));
        }
    }

    fn list(&mut self, id: Id, new_keys: Vec<u64>) {
        let Self { files, names, .. } = self;
        let file = &files[id as usize];
        for key in new_keys {
            let linkers = &mut names.entry(key).or_default().linkers;
            linkers.insert(linkers.partition_point(|&other| files[other as usize].path < file.path), id);
        }
        file.other_names().for_each(|name| self.other_names.entry(other_key(name)).or_default().push(id));
        if file.is_note {
            self.by_time.insert((Reverse(file.modified), file.path.clone()), id);
        }
        self.with_tasks.extend((!file.tasks.is_empty()).then(|| (file.path.clone(), id)));
        self.memory += file.memory();
    }

    fn unlist(&mut self, id: Id, old_keys: Vec<u64>) {
        let file = self.files[id as usize].clone();
        for key in old_keys {
            let Some(name) = self.names.get_mut(&key) else { continue };
            name.linkers.retain(|&other| other != id);
            if name.files.is_empty() && name.linkers.is_empty() {
                self.names.remove(&key);
            }
        }
        for key in file.other_names().map(other_key) {
            let Some(named) = self.other_names.get_mut(&key) else { continue };
            named.retain(|&other| other != id);
            if named.is_empty() {
                self.other_names.remove(&key);
            }
        }
        self.by_time.remove(&(Reverse(file.modified), file.path.clone()));
        self.with_tasks.remove(&file.path);
        self.memory -= file.memory();
    }

    /// The files that have a link with this key, by path.
    pub fn linkers(&self, key: u64) -> &[Id] {
        self.names.get(&key).map_or(&[], |name| &name.linkers)
    }

    pub fn namesakes(&self, key: u64) -> &[Id] {
        self.names.get(&key).map_or(&[], |name| &name.files)
    }

    /// Whether [`Graph::resolve`] would have to choose among many namesakes, as `index.md` may have.
    pub fn is_dear(&self, link: &Link) -> bool {
        let known = (link.resolved.load(Ordering::Relaxed) >> 32) as u32;
        known != self.generation
            && self.names.get(&link.key).is_some_and(|name| name.files.len() > 4 && known < name.generation)
    }

    /// The notes that may have `name` among their [`File::other_names`].
    pub fn otherwise_named(&self, name: &str) -> &[Id] {
        self.other_names.get(&other_key(name)).map_or(&[], Vec::as_slice)
    }

    /// The files that a link with this key and target could mean, best first.
    pub fn candidates(&self, key: u64, target: &str, from: &str, readable: impl Fn(&str) -> bool) -> Vec<Id> {
        let files = self.namesakes(key).iter().copied().filter(|&id| readable(&self.file(id).path));
        Target::new(target, from).choose(files, |&id| &self.file(id).path)
    }

    /// The file that `link` means, as if those that the caller may not read did not exist.
    pub fn resolve(&self, from: &File, link: &Link, access: &Access) -> Option<Id> {
        let choose = |readable: &dyn Fn(&str) -> bool| {
            self.candidates(link.key, from.target(link), &from.path, readable).first().copied()
        };
        let mut resolved = link.resolved.load(Ordering::Relaxed);
        let known = (resolved >> 32) as u32;
        if known != self.generation {
            let id = match self.names.get(&link.key).filter(|name| !name.files.is_empty()) {
                None => BROKEN,
                Some(name) if known >= name.generation => resolved as Id,
                Some(_) => choose(&|_| true).unwrap_or(BROKEN),
            };
            resolved = u64::from(self.generation) << 32 | u64::from(id);
            link.resolved.store(resolved, Ordering::Relaxed);
        }
        match resolved as Id {
            BROKEN => None,
            id if access.reads_all() || access.can_read(&self.file(id).path) => Some(id),
            _ => choose(&|path| access.can_read(path)),
        }
    }
}
