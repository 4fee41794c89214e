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
}

impl Toolset {
    const ALL: [Self; 7] =
        [Self::Core, Self::Edit, Self::History, Self::Context, Self::Inbox, Self::Upkeep, Self::Chatgpt];
    const DEFAULT: [Self; 4] = [Self::Core, Self::Edit, Self::History, Self::Context];

    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Edit => "edit",
            Self::History => "history",
            Self::Context => "context",
            Self::Inbox => "inbox",
            Self::Upkeep => "upkeep",
            Self::Chatgpt => "chatgpt",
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
            match Toolset::ALL.into_iter().find(|toolset| toolset.name() == name) {
                Some(toolset) => chosen.push(toolset),
                None if name == "all" => chosen.extend(Toolset::ALL),
                None if name == "default" => chosen.extend(Toolset::DEFAULT),
                None => {
                    return Err(format!(
                        "the toolsets are default, all, {}",
                        Toolset::ALL.map(Toolset::name).join(", ")
                    ));
                }
            }
        }
        Ok(Self(chosen))
    }
}
