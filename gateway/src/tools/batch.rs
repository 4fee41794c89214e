//! Several tool calls as one.

use futures_util::FutureExt;
use mdhive_proto::{Error, Result, Scope, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::get_page::GetPage;
use crate::context::Context;
use crate::edit::{self, Draft, Edit, Returns};
use crate::registry::{About, Arguments, Declared, Effect, Tool, Toolset, arguments, find_tool, parse};

const MAX_STEPS: usize = 100;

/// Run several tools in order, each seeing the last. The writes are one change: all happen, or none.
#[derive(Deserialize, JsonSchema)]
pub struct Batch {
    steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Step {
    tool: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
pub struct Results {
    /// One for each step. That of a read between writes is null when a retry is answered by its key.
    results: Vec<Value>,
}

fn at_step(index: usize, error: Error) -> Error {
    error.within(&format!("step {}", index + 1))
}

/// Plans the steps from the first write to the last.
impl Edit for Batch {
    const ABOUT: About = About {
        name: "kb_batch",
        title: "Several steps at once",
        toolset: Toolset::Edit,
        needs: Scope::Read,
        effect: Effect::Replaces,
    };
    const RETURNS: Returns = Returns::NoNote;
    type Outcome = Results;

    fn path(&self) -> &str {
        ""
    }

    async fn plan(&self, draft: &mut Draft<'_>) -> Result<Results> {
        draft.refuse_guard()?;
        let mut results = Vec::new();
        for (index, Step { tool, mut arguments }) in self.steps.iter().cloned().enumerate() {
            let step = async {
                let Some(plan) = find_tool(&draft.cx.call.caller, &tool)?.plan else {
                    return read_draft(draft, index, &tool, arguments, &self.steps).await;
                };
                draft.expect(
                    arguments
                        .shift_remove("expected_revision")
                        .and_then(|revision| revision.as_str().map(str::to_owned)),
                );
                plan(draft, arguments).await
            };
            results.push(step.await.map_err(|error| at_step(index, error))?);
        }
        draft.subject = None;
        Ok(Results { results })
    }
}

/// A read between writes sees the draft, which only a read of one note can do.
async fn read_draft(
    draft: &mut Draft<'_>,
    index: usize,
    tool: &str,
    arguments: Arguments,
    steps: &[Step],
) -> Result<Value> {
    let cx = draft.cx;
    let writes = |steps: &[Step]| {
        steps.iter().any(|step| find_tool(&cx.call.caller, &step.tool).is_ok_and(Declared::writes))
    };
    if !writes(&steps[..index]) || (!writes(&steps[index..]) && !draft.is_dry_run) {
        return Ok(Value::Null);
    }
    if tool != GetPage::ABOUT.name {
        return Err(Error::invalid(format!("{tool} cannot see writes that are not made yet"))
            .hint("Put it before the first write, or after the last of a real run."));
    }
    let page: GetPage = parse(arguments)?;
    let note = draft.existing(page.path()).await?;
    let file = pb::File { body: note.body().unwrap_or_default(), ..note.before.clone() };
    let shown = serde_json::to_value(page.show(cx, &file).await?).map_err(Error::internal)?;
    // Beside the outcome, which is kept with an idempotency key and holds no note text.
    draft.cx.reads.lock().insert(index, shown);
    Ok(Value::Null)
}

pub fn declare() -> Declared {
    edit::declare::<Batch>().for_any_scope(|cx, arguments| run(cx, arguments).boxed())
}

async fn run(cx: &Context<'_>, mut arguments: Arguments) -> Result<String> {
    let mut steps: Vec<Step> = serde_json::from_value(arguments["steps"].take()).map_err(Error::internal)?;
    if !(1..=MAX_STEPS).contains(&steps.len()) {
        return Err(Error::invalid(format!("`steps` must hold 1 to {MAX_STEPS} steps")));
    }
    let mut tools = Vec::new();
    for (index, step) in steps.iter_mut().enumerate() {
        tools.push(check(cx, step).map_err(|error| at_step(index, error))?);
    }
    let read = async |index: usize| -> Result<Value> {
        let json = tools[index]
            .run(cx, steps[index].arguments.clone())
            .await
            .map_err(|error| at_step(index, error))?;
        serde_json::from_str(&json).map_err(Error::internal)
    };
    let first_write = tools.iter().position(|tool| tool.writes()).unwrap_or(tools.len());
    let mut results = Vec::new();
    for index in 0..first_write {
        results.push(read(index).await?);
    }
    let Some(last_write) = tools.iter().rposition(|tool| tool.writes()) else {
        return Ok(reply_with(json!({}), results));
    };
    let is_dry_run = arguments.get("dry_run") == Some(&Value::Bool(true));
    arguments["steps"] = json!(steps);
    let mut whole: Value =
        serde_json::from_str(&edit::run::<Batch>(cx, arguments).await?).map_err(Error::internal)?;
    for index in first_write..steps.len() {
        let between = cx.reads.lock().remove(&index);
        results.push(match between {
            Some(result) => result,
            // The writes are made by now, so a read that fails must not look as if they were not.
            None if index > last_write && !is_dry_run => {
                read(index).await.unwrap_or_else(|error| json!({"error": crate::error_json(&error)}))
            }
            None => whole["results"][index].take(),
        });
    }
    Ok(reply_with(whole, results))
}

fn reply_with(mut whole: Value, mut results: Vec<Value>) -> String {
    let mut room = crate::reply::LARGEST.saturating_sub(crate::reply::cost(&whole));
    for result in &mut results {
        match room.checked_sub(crate::reply::cost(result)) {
            Some(left) => room = left,
            None => {
                *result = json!({"truncated": true, "hint": "The reply is full; make this call by itself."})
            }
        }
    }
    whole["results"] = results.into();
    whole.to_string()
}

fn check(cx: &Context<'_>, step: &mut Step) -> Result<&'static Declared> {
    let tool = find_tool(&cx.call.caller, &step.tool)?;
    if tool.about.name == Batch::ABOUT.name
        || tool.about.effect == Effect::Refreshes
        || tool.attaches
        || (tool.writes() && tool.plan.is_none())
    {
        return Err(Error::invalid(format!("{} cannot be a step", step.tool)).hint("Call it by itself."));
    }
    cx.gateway.authorize(&cx.call.caller, tool)?;
    arguments::check(&tool.input, &mut step.arguments)?;
    if step.arguments.shift_remove("vault").is_some_and(|vault| vault != *cx.vault.name)
        || ["dry_run", "idempotency_key"].iter().any(|name| step.arguments.contains_key(*name))
    {
        return Err(Error::invalid("`vault`, `dry_run` and `idempotency_key` belong to the whole batch")
            .hint("Move them out of the step."));
    }
    Ok(tool)
}
