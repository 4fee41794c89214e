//! Which tools a caller is shown, and may use.

use mdhive_proto::{Caller, Error, Result};

use super::{Declared, Effect, Toolset, Toolsets};
use crate::profiles::Profile;
use crate::{Gateway, tools};

/// An inbox-only token has the inbox tools on any server. Of a profile's tools, only mdnest's three groups can be left out.
fn is_offered(caller: &Caller, tool: &Declared) -> bool {
    let toolset = tool.about.toolset;
    let is_optional = matches!(toolset, Toolset::Tasks | Toolset::Slides | Toolset::Drawings);
    Toolsets::of_caller(caller).has(toolset)
        || (toolset == Toolset::Inbox && caller.inbox_only())
        || (Profile::of(caller) != Profile::Native && !is_optional)
}

pub fn find_tool(caller: &Caller, name: &str) -> Result<&'static Declared> {
    let all = Profile::of(caller).tools();
    let found = all.iter().find(|tool| {
        tool.about.name == name && (is_offered(caller, tool) || tool.about.toolset == Toolset::Inbox)
    });
    found.ok_or_else(|| {
        let names = all.iter().filter(|tool| is_offered(caller, tool)).map(|tool| tool.about.name.to_owned());
        Error::invalid(format!("unknown tool: {name}")).candidates("The tools are", names)
    })
}

/// One of our own tools, by a name that the code gives.
pub fn native(name: &str) -> &'static Declared {
    tools::ALL.iter().find(|tool| tool.about.name == name).expect("the name of a native tool")
}

impl Gateway {
    pub(crate) fn tools_for(&self, caller: &Caller) -> impl Iterator<Item = &'static Declared> {
        let may_write = caller.grants.iter().any(|grant| !grant.write.is_empty());
        Profile::of(caller).tools().iter().filter(move |tool| {
            (self.authorize(caller, tool).is_ok() && (may_write || !tool.writes() || tool.any_scope))
                || (tool.writes() && self.gates_writes(caller))
        })
    }

    /// SoloMD lists its writing tools while they are off, and has them fail with the way to turn them on.
    pub(crate) fn gates_writes(&self, caller: &Caller) -> bool {
        Profile::of(caller) == Profile::Solomd && self.identities.read_only()
    }

    pub(crate) fn authorize(&self, caller: &Caller, tool: &Declared) -> Result<()> {
        if caller.system {
            return Err(Error::denied("the operator's token belongs to no tenant")
                .hint("Make a token with `mdhive token create`."));
        }
        if !is_offered(caller, tool) {
            return Err(Error::denied(format!("{} is not offered here", tool.about.name))
                .hint("Add its toolset to --toolsets."));
        }
        self.permit(caller, tool)
    }

    /// Whether the caller's scopes allow the tool, listed or not.
    pub(crate) fn permit(&self, caller: &Caller, tool: &Declared) -> Result<()> {
        if caller.inbox_only() && tool.about.toolset != Toolset::Inbox && tool.about.effect != Effect::Reads {
            return Err(Error::denied("this token changes the vault only through kb_capture")
                .hint("Capture what should be done."));
        }
        let refused =
            if tool.any_scope && caller.scopes != 0 { Ok(()) } else { caller.require(tool.about.needs) };
        refused.map_err(|error| match tool.writes() {
            true if self.gates_writes(caller) => {
                error.hint("Writes are off. Restart the server with --allow-write.")
            }
            true if self.identities.read_only() => error.hint("This server is read-only."),
            _ => error,
        })
    }
}
