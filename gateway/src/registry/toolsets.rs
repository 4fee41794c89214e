//! Groups of tools that are offered together.

use std::str::FromStr;

use mdhive_proto::{Caller, Error, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::profiles::Profile;

/// Their order is stored, as bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toolset {
    Core,
    Edit,
    History,
    Context,
    Inbox,
    Upkeep,
    Chatgpt,
    Tasks,
    /// `kb_list_tasks`, the one tool of `tasks` that is offered by default.
    TaskList,
    Slides,
    Drawings,
}

impl Toolset {
    const ALL: [Self; 11] = [
        Self::Core,
        Self::Edit,
        Self::History,
        Self::Context,
        Self::Inbox,
        Self::Upkeep,
        Self::Chatgpt,
        Self::Tasks,
        Self::TaskList,
        Self::Slides,
        Self::Drawings,
    ];
    const DEFAULT: [Self; 5] = [Self::Core, Self::Edit, Self::History, Self::Context, Self::TaskList];

    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Edit => "edit",
            Self::History => "history",
            Self::Context => "context",
            Self::Inbox => "inbox",
            Self::Upkeep => "upkeep",
            Self::Chatgpt => "chatgpt",
            Self::Tasks | Self::TaskList => "tasks",
            Self::Slides => "slides",
            Self::Drawings => "drawings",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Toolsets(pub u32);

impl Toolsets {
    pub fn all() -> Self {
        Self(u32::MAX)
    }

    fn of(toolsets: impl IntoIterator<Item = Toolset>) -> Self {
        Self(toolsets.into_iter().fold(0, |bits, toolset| bits | 1 << toolset as u32))
    }

    /// Under a profile, all unless some are named.
    pub(crate) fn of_caller(caller: &Caller) -> Self {
        let usual =
            || if Profile::of(caller) == Profile::Native { Self::of(Toolset::DEFAULT) } else { Self::all() };
        caller.offer.and_then(|offer| offer.toolsets).map_or_else(usual, Self)
    }

    pub(crate) fn has(&self, toolset: Toolset) -> bool {
        self.0 & 1 << toolset as u32 != 0
    }
}

impl FromStr for Toolsets {
    type Err = String;

    fn from_str(list: &str) -> Result<Self, String> {
        let mut chosen = Vec::new();
        for name in list.split(',').map(|name| name.trim().to_lowercase()) {
            let named = |toolset: &Toolset| {
                name == toolset.name()
                    || name == "all"
                    || (name == "default" && Toolset::DEFAULT.contains(toolset))
            };
            if !Toolset::ALL.iter().any(named) {
                let mut names = Toolset::ALL.map(Toolset::name).to_vec();
                names.dedup();
                return Err(format!("the toolsets are default, all, {}", names.join(", ")));
            }
            chosen.extend(Toolset::ALL.into_iter().filter(named));
        }
        Ok(Self::of(chosen))
    }
}

#[derive(Clone, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[command(about = None)]
pub struct Offer {
    /// Which tools to offer: default, all, or a list such as default,tasks
    #[arg(long, value_name = "LIST|all")]
    pub toolsets: Option<String>,
    /// Offer another server's tools in place of the kb_ ones
    #[arg(long, ignore_case = true)]
    pub profile: Option<Profile>,
}

impl Offer {
    pub fn checked(&self) -> Result<pb::Offer, Error> {
        let toolsets =
            self.toolsets.as_deref().map(Toolsets::from_str).transpose().map_err(Error::invalid)?;
        Ok(pb::Offer {
            profile: self.profile.map(|profile| profile as u32),
            toolsets: toolsets.map(|toolsets| toolsets.0),
        })
    }
}

impl From<Option<pb::Offer>> for Offer {
    fn from(offer: Option<pb::Offer>) -> Self {
        let pb::Offer { profile, toolsets } = offer.unwrap_or_default();
        let names = |bits| {
            Toolset::ALL
                .into_iter()
                .filter(move |&own| own != Toolset::TaskList && Toolsets(bits).has(own))
                .map(Toolset::name)
        };
        Self {
            profile: profile.map(Profile::numbered),
            toolsets: toolsets.map(|bits| names(bits).collect::<Vec<_>>().join(",")),
        }
    }
}
