//! Grants: which folders of which vaults.

use mdhive_proto::pb::Grant;
use mdhive_proto::{Error, Result, VaultPath, is_within};
use prost::Message;

/// Grants travel with every RPC, in a header.
const MAX_BYTES: usize = 4096;

/// With each folder in its one spelling, and without the grants that grant nothing.
pub fn checked(mut grants: Vec<Grant>) -> Result<Vec<Grant>> {
    grants.retain(|grant| !grant.read.is_empty() || !grant.write.is_empty());
    for folder in grants.iter_mut().flat_map(|grant| grant.read.iter_mut().chain(&mut grant.write)) {
        *folder = VaultPath::folder(folder)?;
    }
    if grants.iter().map(Grant::encoded_len).sum::<usize>() > MAX_BYTES {
        return Err(Error::invalid(format!(
            "the vaults and folders granted take more than {MAX_BYTES} bytes to name"
        ))
        .hint("Grant a folder that holds several of them, or all vaults."));
    }
    Ok(grants)
}

/// What both allow.
pub fn intersection(one: &[Grant], other: &[Grant]) -> Vec<Grant> {
    let readable = |grant: &Grant| [&grant.read[..], &grant.write[..]].concat();
    let pairs = one.iter().flat_map(|one| other.iter().map(move |other| (one, other)));
    pairs
        .filter(|(one, other)| one.vault == 0 || other.vault == 0 || one.vault == other.vault)
        .map(|(one, other)| Grant {
            vault: one.vault.max(other.vault),
            read: common(&readable(one), &readable(other)),
            write: common(&one.write, &other.write),
        })
        .filter(|grant| !grant.read.is_empty())
        .collect()
}

fn common(one: &[String], other: &[String]) -> Vec<String> {
    let inside = |folders: &[String], bounds: &[String]| -> Vec<String> {
        folders.iter().filter(|folder| bounds.iter().any(|bound| is_within(folder, bound))).cloned().collect()
    };
    let mut common = [inside(one, other), inside(other, one)].concat();
    common.sort();
    common.dedup();
    common
}

/// Whether `wide` allows every folder that `narrow` does.
pub fn covers(wide: &Grant, narrow: &Grant) -> bool {
    let is_in = |folder: &String, bounds: &[String]| {
        bounds.iter().any(|bound| VaultPath::folder(bound).is_ok_and(|bound| is_within(folder, &bound)))
    };
    narrow.write.iter().all(|folder| is_in(folder, &wide.write))
        && narrow.read.iter().all(|folder| is_in(folder, &wide.read) || is_in(folder, &wide.write))
}
