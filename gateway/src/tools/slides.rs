//! Marp decks.

use mdhive_markdown::deck::Deck;
use mdhive_markdown::decode;
use mdhive_markdown::edit::EditError;
use mdhive_proto::{Error, Result, Revision, Scope};
use mdhive_runtime::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::edit::{Draft, Edit, PARTIAL, Returns};
use crate::registry::{About, Effect, Tool, Toolset};
use crate::{paths, reply};

const MAX_LISTED: usize = 500;

#[derive(Serialize, JsonSchema)]
pub struct Changed {
    path: String,
    /// Of the slide that was added, changed or moved; or that it had.
    index: usize,
    /// Of slides, afterwards.
    count: usize,
}

fn checked(index: usize, count: usize) -> Result<usize, EditError> {
    let missing = || {
        EditError::Refused(
            format!("there is no slide {index}: the deck has {count}"),
            "kb_list_marp_slides lists them.",
        )
    };
    index.checked_sub(1).filter(|&index| index < count).ok_or_else(missing)
}

/// `rearrange` gets the slides by their indexes, and gives the place that it acted on.
async fn change<'a>(
    draft: &mut Draft<'_>,
    path: &str,
    rearrange: impl FnOnce(&mut Vec<Result<usize, &'a str>>) -> Result<usize, EditError>,
) -> Result<Changed> {
    let note = draft.existing(path).await?.markdown()?;
    let (index, count) = note.edit(|text| {
        let deck = Deck::parse(text);
        let mut slides = (0..deck.slides.len()).map(Ok).collect();
        let index = rearrange(&mut slides)?;
        Ok((deck.with(&slides)?, (index + 1, slides.len().max(1))))
    })?;
    Ok(Changed { path: note.path().to_owned(), index, count })
}

/// Create a Marp deck.
#[derive(Deserialize, JsonSchema)]
pub struct CreateDeck {
    path: String,
    /// Of the one slide that it has without `slides`.
    title: Option<String>,
    /// `default` unless given.
    theme: Option<String>,
    /// True unless given.
    paginate: Option<bool>,
    /// The Markdown of each.
    #[serde(default)]
    slides: Vec<String>,
}

impl Edit for CreateDeck {
    const ABOUT: About = About {
        name: "kb_create_marp",
        title: "Create a deck",
        toolset: Toolset::Slides,
        needs: Scope::Write,
        effect: Effect::Adds,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Changed;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Changed> {
        let title =
            [format!("# {}", self.title.as_deref().unwrap_or("Untitled deck").replace(['\r', '\n'], " "))];
        let slides: Vec<&str> = if self.slides.is_empty() { &title[..] } else { &self.slides }
            .iter()
            .map(String::as_str)
            .collect();
        let note = draft.new_note(&self.path).await?;
        note.edit(|_| {
            Ok((
                Deck::create(
                    self.theme.as_deref().unwrap_or("default"),
                    self.paginate.unwrap_or(true),
                    &slides,
                )?,
                (),
            ))
        })?;
        Ok(Changed { path: note.path().to_owned(), index: 1, count: slides.len() })
    }
}

/// List a deck's slides.
#[derive(Deserialize, JsonSchema)]
pub struct ListSlides {
    path: String,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    /// Pass it to a change as `expected_revision`, since indexes shift.
    revision: String,
    /// As it is written, with its fences.
    frontmatter: String,
    count: usize,
    slides: Vec<Slide>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Slide {
    index: usize,
    first_line: String,
    chars: usize,
}

impl Tool for ListSlides {
    const ABOUT: About = About {
        name: "kb_list_marp_slides",
        title: "List slides",
        toolset: Toolset::Slides,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Listed;

    async fn run(self, cx: &Context<'_>) -> Result<Listed> {
        let (revision, skipped): (i64, usize) =
            reply::read_cursor(self.cursor.as_deref())?.unwrap_or_default();
        let file = paths::read(cx, &self.path, revision, false).await?;
        let text = decode(&file.body).text;
        let deck = blocking(|| Deck::parse(&text));
        let show = |(slide, index): (&&str, usize)| Slide {
            index,
            first_line: slide.lines().next().unwrap_or("").trim().chars().take(120).collect(),
            chars: slide.chars().count(),
        };
        let mut slides: Vec<Slide> =
            deck.slides.iter().zip(1..).skip(skipped).take(MAX_LISTED + 1).map(show).collect();
        let truncated = reply::fit(&mut slides, MAX_LISTED, reply::budget(None));
        Ok(Listed {
            revision: format!("{}{PARTIAL}", Revision(file.revision)),
            frontmatter: reply::fit_text(deck.frontmatter.trim_end(), reply::budget(None)).to_owned(),
            count: deck.slides.len(),
            next_cursor: truncated.then(|| reply::write_cursor(&(file.revision, skipped + slides.len()))),
            slides,
            truncated,
        })
    }
}

/// Read one slide.
#[derive(Deserialize, JsonSchema)]
pub struct ReadSlide {
    path: String,
    /// From 1.
    #[schemars(range(min = 1, max = 1_000_000))]
    index: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Read {
    revision: String,
    content: String,
    /// If so, read the rest with `kb_get_page`.
    truncated: bool,
}

impl Tool for ReadSlide {
    const ABOUT: About = About {
        name: "kb_read_marp_slide",
        title: "Read a slide",
        toolset: Toolset::Slides,
        needs: Scope::Read,
        effect: Effect::Reads,
    };
    type Output = Read;

    async fn run(self, cx: &Context<'_>) -> Result<Read> {
        let file = paths::read(cx, &self.path, 0, false).await?;
        let text = decode(&file.body).text;
        let slides = blocking(|| Deck::parse(&text).slides);
        let slide = slides[checked(self.index, slides.len())
            .map_err(|cause| Error::invalid(cause.to_string()).hint("kb_list_marp_slides lists them."))?];
        let content = reply::fit_text(slide, reply::LARGEST).to_owned();
        Ok(Read {
            revision: format!("{}{PARTIAL}", Revision(file.revision)),
            truncated: content.len() < slide.len(),
            content,
        })
    }
}

/// Add a slide.
#[derive(Deserialize, JsonSchema)]
pub struct AddSlide {
    path: String,
    content: String,
    /// The place that it takes, from 1; the last unless given.
    index: Option<i64>,
}

impl Edit for AddSlide {
    const ABOUT: About = About {
        name: "kb_add_marp_slide",
        title: "Add a slide",
        toolset: Toolset::Slides,
        needs: Scope::Write,
        effect: Effect::Adds,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Changed;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Changed> {
        change(draft, &self.path, |slides| {
            let index =
                self.index.map_or(slides.len(), |index| (index.max(1) as usize - 1).min(slides.len()));
            slides.insert(index, Err(&self.content));
            Ok(index)
        })
        .await
    }
}

/// Replace one slide's Markdown.
#[derive(Deserialize, JsonSchema)]
pub struct EditSlide {
    path: String,
    /// From 1.
    #[schemars(range(min = 1, max = 1_000_000))]
    index: usize,
    content: String,
}

impl Edit for EditSlide {
    const ABOUT: About = About {
        name: "kb_edit_marp_slide",
        title: "Replace a slide",
        toolset: Toolset::Slides,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Changed;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Changed> {
        change(draft, &self.path, |slides| {
            checked(self.index, slides.len()).inspect(|&index| slides[index] = Err(&self.content))
        })
        .await
    }
}

/// Delete one slide.
#[derive(Deserialize, JsonSchema)]
pub struct DeleteSlide {
    path: String,
    /// From 1.
    #[schemars(range(min = 1, max = 1_000_000))]
    index: usize,
}

impl Edit for DeleteSlide {
    const ABOUT: About = About {
        name: "kb_delete_marp_slide",
        title: "Delete a slide",
        toolset: Toolset::Slides,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Changed;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Changed> {
        change(draft, &self.path, |slides| {
            checked(self.index, slides.len()).inspect(|&index| drop(slides.drain(index..=index)))
        })
        .await
    }
}

/// Move a slide, so that it ends up at `to`.
#[derive(Deserialize, JsonSchema)]
pub struct MoveSlide {
    path: String,
    /// From 1.
    #[schemars(range(min = 1, max = 1_000_000))]
    from: usize,
    #[schemars(range(min = 1, max = 1_000_000))]
    to: usize,
}

impl Edit for MoveSlide {
    const ABOUT: About = About {
        name: "kb_move_marp_slide",
        title: "Move a slide",
        toolset: Toolset::Slides,
        needs: Scope::Write,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Changed;

    fn path(&self) -> &str {
        &self.path
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Changed> {
        change(draft, &self.path, |slides| {
            let (from, to) = (checked(self.from, slides.len())?, checked(self.to, slides.len())?);
            let slide = slides.remove(from);
            slides.insert(to, slide);
            Ok(to)
        })
        .await
    }
}
