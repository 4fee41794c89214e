//! Finds notes by their properties.

mod condition;
mod property;
mod value;

use std::cmp::Ordering;

use jiff::tz::TimeZone;
use mdhive_proto::{Access, Result, is_within, pb};

use self::condition::Condition;
use self::property::Property;
use self::value::{Scalar, scalars};
use crate::file::{File, key};
use crate::graph::{Graph, Id};
use crate::listing::page;

struct Scope<'a> {
    graph: &'a Graph,
    access: &'a Access<'a>,
    zone: TimeZone,
}

impl Scope<'_> {
    fn resolve(&self, target: &str, from: &str) -> Option<Id> {
        self.graph.candidates(key(target), target, from, |path| self.access.can_read(path)).first().copied()
    }
}

pub fn run(graph: &Graph, access: &Access, request: &pb::QueryRequest) -> Result<pb::QueryReply> {
    let scope = &Scope { graph, access, zone: TimeZone::get(&request.time_zone).unwrap_or(TimeZone::UTC) };
    let conditions = |asked: &[pb::Condition]| {
        asked.iter().map(|one| Condition::new(scope, one)).collect::<Result<Vec<_>>>()
    };
    let (all, any) = (conditions(&request.all)?, conditions(&request.any)?);
    let select = request.select.iter().map(|name| Property::named(name)).collect::<Result<Vec<_>>>()?;
    let sort = request
        .sort
        .iter()
        .map(|name| Ok((Property::named(name.trim_start_matches('-'))?, name.starts_with('-'))));
    let sort = sort.collect::<Result<Vec<_>>>()?;
    let pb::Listing { folder, offset, limit, .. } = request.listing.clone().unwrap_or_default();

    // Whoever asks about extensions means attachments too.
    let any_kind = all.iter().chain(&any).any(|condition| condition.property == Property::Extension);
    let files = graph.by_path.iter().filter(|(path, _)| is_within(path, &folder) && access.can_read(path));
    let matching = files.map(|(_, &id)| &**graph.file(id)).filter(|file| {
        (file.is_note || any_kind)
            && all.iter().all(|condition| condition.holds(scope, file))
            && (any.is_empty() || any.iter().any(|condition| condition.holds(scope, file)))
    });
    let first_item =
        |property: &Property, file| scalars(&property.value(scope, file)?, &scope.zone).into_iter().next();
    let mut found: Vec<(&File, Vec<Option<Scalar>>)> = matching
        .map(|file| (file, sort.iter().map(|(property, _)| first_item(property, file)).collect()))
        .collect();

    let (total, end) = (found.len(), offset as usize + limit as usize);
    let order = |(one, own): &(&File, Vec<_>), (other, theirs): &(&File, Vec<_>)| {
        let by_each = own
            .iter()
            .zip(theirs)
            .zip(&sort)
            .map(|((own, theirs), (_, descends))| order_of(own, theirs, *descends));
        by_each.fold(Ordering::Equal, Ordering::then).then_with(|| one.path.cmp(&other.path))
    };
    if end < total && !sort.is_empty() {
        found.select_nth_unstable_by(end, order);
    }
    found.truncate(end);
    found.sort_unstable_by(order);
    let show = |(file, _): (&File, _)| pb::Selected {
        page: Some(page(file)),
        values: select
            .iter()
            .map(|property| property.value(scope, file).unwrap_or_default().to_string())
            .collect(),
    };
    Ok(pb::QueryReply {
        pages: found.into_iter().skip(offset as usize).map(show).collect(),
        total: total as u64,
    })
}

/// Notes without the property come last either way.
fn order_of(own: &Option<Scalar>, theirs: &Option<Scalar>, descends: bool) -> Ordering {
    match (own, theirs) {
        (Some(own), Some(theirs)) if descends => theirs.order(own),
        (Some(own), Some(theirs)) => own.order(theirs),
        _ => own.is_none().cmp(&theirs.is_none()),
    }
}
