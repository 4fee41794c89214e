//! The quality of the ranking.

use std::path::Path;

use mdhive_harness::relevance::{known_items, missed, ndcg, write_collection};
use mdhive_harness::{Client, Deployment, Wiring, read_tree};
use serde_json::json;

use crate::BINARY;
use crate::samples::{header, row};

pub fn run(dir: &Path) {
    let written = tempfile::TempDir::new().unwrap();
    let is_collection = dir.join("qrels.tsv").exists();
    if is_collection {
        write_collection(dir, written.path());
    }
    let vault = if is_collection { written.path().to_owned() } else { dir.canonicalize().unwrap() };
    let deployment = Deployment::new(BINARY, Wiring::Stdio, &[vault.to_str().unwrap()], &[]).started();
    deployment.call("kb_reindex", json!({}));
    if is_collection {
        return println!("nDCG@10: {:.3}", ndcg(&deployment, dir));
    }
    let paths: Vec<String> =
        read_tree(dir).into_keys().filter(|path| path.ends_with(".md") && !path.starts_with('.')).collect();
    let items = known_items(&deployment, &paths);
    header(&["Asked for by", "Tries", "Found first"]);
    for (way, items) in [("Name", items.names), ("Alias", items.aliases), ("Sentence", items.sentences)] {
        let missed = missed(&deployment, &items);
        missed.iter().take(10).for_each(|(query, path)| eprintln!("{query:?} does not find {path} first"));
        let share = 100.0 * (items.len() - missed.len()) as f64 / items.len().max(1) as f64;
        row([way.to_owned(), items.len().to_string(), format!("{share:.1}%")]);
    }
}
