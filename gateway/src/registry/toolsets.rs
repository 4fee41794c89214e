//! Groups of tools that are offered together.

use std::str::FromStr;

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

#[derive(Clone)]
pub struct Toolsets(Vec<Toolset>);

impl Toolsets {
    pub fn all() -> Self {
        Self(Toolset::ALL.to_vec())
    }

    pub(crate) fn has(&self, toolset: Toolset) -> bool {
        self.0.contains(&toolset)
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
        Ok(Self(chosen))
    }
}
