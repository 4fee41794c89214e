//! mdnest's task, slide and drawing tools, which are ours without `kb_`.

use mdhive_markdown::edit::split_mdnest_marker;
use mdhive_proto::Result;
use serde_json::{Value, json};

use crate::context::Context;
use crate::profiles::Profile;
use crate::profiles::adapter::{items, pick, run, text};
use crate::registry::{Declared, Toolset};
use crate::{reply, tools};

/// More than a reply holds.
const MOST: usize = 5000;

pub fn tools() -> impl Iterator<Item = Declared> {
    let shared = tools::ALL.iter().filter(|tool| {
        matches!(tool.about.toolset, Toolset::Tasks | Toolset::TaskList | Toolset::Slides | Toolset::Drawings)
    });
    shared.map(|tool| {
        let mut input = (*tool.input).clone();
        input.insert("description".to_owned(), tool.description.replace("kb_", "").into());
        input["properties"]
            .as_object_mut()
            .into_iter()
            .for_each(|known| known.retain(|name, _| !["cursor", "limit"].contains(&name.as_str())));
        Profile::Mdnest.declared(tool.about.name.trim_start_matches("kb_"), tool, input, run!(call))
    })
}

/// Every box in a task's block is one of its steps.
fn with_nested_as_steps(tasks: Vec<Value>) -> Vec<Value> {
    let (mut outer, mut lines) = (Vec::<Value>::new(), Vec::new());
    for mut task in tasks {
        let own_lines: Vec<Value> =
            items(&task["steps"]).iter().chain([&task]).map(|item| item["line"].clone()).collect();
        match outer
            .last_mut()
            .filter(|last| last["path"] == task["path"] && lines.contains(&task["parentLine"]))
        {
            Some(parent) => {
                let mut steps =
                    [items(&parent["steps"]), &[pick(&task, "text checked line raw")], items(&task["steps"])]
                        .concat();
                steps.sort_by_key(|step| step["line"].as_u64());
                parent["steps"] = steps.into();
                lines.extend(own_lines);
            }
            None => {
                task.as_object_mut().into_iter().for_each(|fields| {
                    let vault = fields.shift_remove("vault");
                    fields.extend(vault.map(|vault| ("namespace".to_owned(), vault)));
                });
                outer.push(task);
                lines = own_lines;
            }
        }
    }
    outer
}

async fn call(cx: &Context<'_>, given: Value) -> Result<Value> {
    let name = format!("kb_{}", cx.tool);
    let all = async |list| cx.native_list(&name, given.clone(), list, MOST).await;
    Ok(match cx.tool {
        "list_tasks" | "search_tasks" => {
            let (tasks, last) = all("tasks").await?;
            let mut tasks = with_nested_as_steps(tasks);
            let truncated = reply::fit(&mut tasks, MOST, reply::LARGEST * 3 / 4) || last["truncated"] == true;
            match (cx.tool, Some(tasks).filter(|tasks| !tasks.is_empty())) {
                ("list_tasks", tasks) => {
                    json!({"board": last["board"], "tasks": tasks, "truncated": truncated})
                }
                (_, tasks) => tasks.map_or("No matching tasks.".into(), Value::from),
            }
        }
        "list_marp_slides" => {
            let (slides, mut last) = all("slides").await?;
            last["slides"] = slides.into();
            last
        }
        "read_marp_slide" => {
            split_mdnest_marker(text(&cx.native(&name, given).await?["content"])).0.trim_end().into()
        }
        "read_excalidraw" => {
            let (edges, (nodes, mut last)) = (all("edges").await?.0, all("nodes").await?);
            (last["nodes"], last["edges"], last["others"]) =
                (nodes.into(), edges.into(), all("others").await?.0.into());
            last
        }
        tool => match cx.native(&name, given).await? {
            mut task if tool.contains("task") && tool != "delete_task" => {
                if !task["parentLine"].is_null() {
                    task["step"] = true.into();
                }
                task
            }
            done if done["dry_run"] == true => done["diff"].clone(),
            done if tool == "draw_excalidraw" => {
                format!("Drew in {}. Element ids: {}", text(&done["path"]), pick(&done, "nodes edges")).into()
            }
            done => format!("Done: {} in {}.", tool.replace('_', " "), text(&done["path"])).into(),
        },
    })
}
