//! Groups of tools that are offered together.

use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Toolset {
    Core,
}

impl Toolset {
    const ALL: [Self; 1] = [Self::Core];

    pub fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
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
                None if name == "all" || name == "default" => chosen.extend(Toolset::ALL),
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
