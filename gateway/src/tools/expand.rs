//! Opens handles, within a budget.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use mdhive_markdown::{FileKind, Lines, Note, decode};
use mdhive_proto::{Error, Result, Scope, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::edit::parse_note;
use crate::handle::{Handle, Handles, Opens};
use crate::registry::{About, Effect, Tool, Toolset};
use crate::tokens::{self, TWELFTHS};

const MAX_HANDLES: usize = 50;
const MAX_BYTES: usize = 64 << 20;
/// A handle is left out sooner than cut to less than this, unless it is the first.
const LEAST_TEXT: usize = 60 * TWELFTHS;

/// Open handles from kb_context, kb_search or kb_outline to their whole sections.
#[derive(Deserialize, JsonSchema)]
pub struct Expand {
    handles: Vec<String>,
    /// 4000 unless given.
    #[schemars(range(min = 50, max = 100_000))]
    max_tokens: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Expanded {
    /// In the order of `handles`.
    sections: Vec<Section>,
    /// The indexes, from 0, of the handles that there was no room for.
    omitted: Vec<usize>,
    /// Of this whole result.
    tokens_used: u32,
}

#[derive(Serialize, JsonSchema)]
struct Section {
    /// Where the note is now.
    path: String,
    line: u32,
    /// Exactly as it was at the handle's revision.
    text: String,
    /// Whether the note has since been changed, moved or deleted.
    stale: bool,
    truncated: bool,
    /// A handle for the part of the section before `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_handle: Option<String>,
    /// A handle for the part after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_handle: Option<String>,
}

struct Version {
    path: String,
    text: String,
    note: Note,
    lines: Lines,
    is_current: bool,
}

/// One handle, and what it would cost.
struct Wanted<'a> {
    handle: &'a Handle,
    version: &'a Version,
    whole: Range<usize>,
    whole_cost: usize,
    /// Of a section that is cut, beyond its text.
    frame_cost: usize,
}

impl<'a> Wanted<'a> {
    fn new(handles: &Handles, handle: &'a Handle, version: &'a Version) -> Self {
        let whole = match handle.opens {
            Opens::Around => version.note.sections_around(&version.text, handle.bytes.clone()),
            _ => handle.bytes.clone(),
        };
        let mut wanted = Self { handle, version, whole: whole.clone(), whole_cost: 0, frame_cost: 0 };
        let bare =
            Section { line: version.lines.line_at(whole.end), ..wanted.section(handles, whole.clone(), "") };
        wanted.whole_cost = tokens::cost(&bare) + tokens::cost_of_text(&version.text[whole.clone()]);
        // No handle into this section is longer, or has dearer characters.
        let longest = "0".repeat(handles.sign(&Handle { bytes: whole.end..2 * whole.end, ..*handle }).len());
        let [previous_handle, next_handle] = [Opens::Forwards, Opens::Backwards]
            .map(|without| (handle.opens != without).then(|| longest.clone()));
        wanted.frame_cost = tokens::cost(&Section { previous_handle, next_handle, ..bare });
        wanted
    }

    fn section(&self, handles: &Handles, range: Range<usize>, text: &str) -> Section {
        let rest = |bytes: Range<usize>, opens| {
            (!bytes.is_empty()).then(|| handles.sign(&Handle { bytes, opens, ..*self.handle }))
        };
        Section {
            path: self.version.path.clone(),
            line: self.version.lines.line_at(range.start),
            text: text.to_owned(),
            stale: !self.version.is_current,
            truncated: range != self.whole,
            previous_handle: rest(self.whole.start..range.start, Opens::Backwards),
            next_handle: rest(range.end..self.whole.end, Opens::Forwards),
        }
    }

    fn within(&self, handles: &Handles, room: usize) -> Section {
        let (text, start) = (&self.version.text[self.whole.clone()], self.whole.start);
        let for_text = room.saturating_sub(self.frame_cost);
        let part = match self.handle.opens {
            _ if self.whole_cost <= room => 0..text.len(),
            Opens::Around => {
                tokens::window(text, self.handle.bytes.start - start..self.handle.bytes.end - start, for_text)
            }
            Opens::Forwards => 0..tokens::head(text, for_text),
            Opens::Backwards => tokens::tail(text, for_text)..text.len(),
        };
        self.section(handles, start + part.start..start + part.end, &text[part])
    }
}

async fn read(cx: &Context<'_>, revision: i64) -> Result<Version> {
    let request = cx.request(pb::VersionRef { vault: cx.vault.id, revision });
    let pb::Version { path, body, is_current } =
        cx.services.store().read_version(request).await?.into_inner();
    let text = decode(&body).text.into_owned();
    Ok(Version {
        note: parse_note(FileKind::of(&path), &text),
        lines: Lines::of(&text),
        path,
        text,
        is_current,
    })
}

impl Tool for Expand {
    const ABOUT: About = About {
        name: "kb_expand",
        title: "Open handles",
        toolset: Toolset::Context,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Expanded;

    async fn run(self, cx: &Context<'_>) -> Result<Expanded> {
        if !(1..=MAX_HANDLES).contains(&self.handles.len()) {
            return Err(Error::invalid(format!("`handles` must hold 1 to {MAX_HANDLES} handles")));
        }
        let (signer, mut handles, mut versions) = (Handles::of(&cx.vault), Vec::new(), HashMap::new());
        for (index, text) in self.handles.iter().enumerate() {
            let which = format!("handles[{index}]");
            let handle = signer.open(text).ok_or_else(|| {
                Error::invalid(format!("{which} has been altered, or is a handle of another vault"))
                    .hint("Pass a `handle` unchanged, with the `vault` that it came from.")
            })?;
            if let Entry::Vacant(unread) = versions.entry(handle.revision) {
                unread.insert(read(cx, handle.revision).await.map_err(|error| error.within(&which))?);
            }
            if versions.values().map(|version: &Version| version.text.len()).sum::<usize>() > MAX_BYTES {
                return Err(Error::invalid("the handles lead into more than 64 MiB of notes")
                    .hint("Pass fewer at a time."));
            }
            handles.push(handle);
        }
        let wanted: Vec<Wanted> =
            handles.iter().map(|handle| Wanted::new(&signer, handle, &versions[&handle.revision])).collect();

        let budget = self.max_tokens.unwrap_or(4000);
        let frame = |kept: usize| Expanded {
            sections: Vec::new(),
            omitted: (kept..wanted.len()).collect(),
            tokens_used: budget,
        };
        let room_with = |kept: usize| (budget as usize * TWELFTHS).saturating_sub(tokens::cost(&frame(kept)));
        let least = |one: &Wanted, text: usize| one.whole_cost.min(one.frame_cost + text);
        let fits = |kept: &usize| {
            let text = if *kept == 1 { 4 * TWELFTHS } else { LEAST_TEXT };
            wanted[..*kept].iter().map(|one| least(one, text)).sum::<usize>() <= room_with(*kept)
        };
        let kept = (1..=wanted.len()).rev().find(fits).ok_or_else(|| {
            Error::invalid(format!("`max_tokens` of {budget} leaves no room for any text"))
                .hint("Raise it, or pass fewer handles.")
        })?;

        // Shortest first, so that what one leaves of its share goes to the longer ones.
        let mut order: Vec<usize> = (0..kept).collect();
        order.sort_by_key(|&index| wanted[index].whole_cost);
        let mut reserved: usize = wanted[..kept].iter().map(|one| least(one, 0)).sum();
        let (mut room, mut sections) = (room_with(kept), Vec::new());
        for (done, index) in order.into_iter().enumerate() {
            let own = least(&wanted[index], 0);
            let section = wanted[index].within(&signer, own + (room - reserved) / (kept - done));
            (room, reserved) = (room - tokens::cost(&section), reserved - own);
            sections.push((index, section));
        }
        sections.sort_by_key(|(index, _)| *index);
        let sections = sections.into_iter().map(|(_, section)| section).collect();
        Ok(Expanded { sections, tokens_used: budget - (room / TWELFTHS) as u32, ..frame(kept) })
    }
}
