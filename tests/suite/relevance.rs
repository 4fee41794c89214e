//! The ranking, on real notes and labelled questions.

use crate::world::relevance::{known_items, missed, ndcg, write_collection};
use crate::world::*;

#[test]
#[cfg_attr(not(test_data), ignore = "needs MDHIVE_TEST_DATA")]
fn long_questions_rank_at_least_as_well_as_with_published_bm25() {
    let ((_parent, collection), mut world) = (unpack("scifact"), World::prepare(Wiring::Stdio, &[], &[]));
    write_collection(&collection, &world.root());
    world.start();
    let score = ndcg(&*world, &collection);
    assert!(score >= 0.68, "{score}");
}

#[test]
#[cfg_attr(not(test_data), ignore = "needs MDHIVE_TEST_DATA")]
fn a_note_s_unique_name_finds_it_first() {
    for name in ["oldwinter-zh", "lextoumbourou-notes"] {
        let (_parent, _, vault) = serve_real(name);
        let names = known_items(&vault, &vault.listed()).names;
        let missed = missed(&vault, &names);
        assert!(names.len() > 500 && missed.len() * 20 <= names.len(), "{name}: {missed:?}");
    }
}
