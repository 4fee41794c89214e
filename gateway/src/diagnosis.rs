//! What `mdhive doctor` asks of the services, the vaults and Redis.

use std::time::Duration;

use mdhive_proto::{Error, Kind, Result, pb};
use mdhive_runtime::Call;
use serde_json::Value;

use crate::Gateway;
use crate::context::{MAX_VAULTS_LISTED, list_vaults};

const PATIENCE: Duration = Duration::from_secs(3);

async fn ping(url: &str) -> Result<String> {
    let ping = async {
        redis::cmd("PING")
            .query_async::<String>(&mut redis::Client::open(url)?.get_multiplexed_async_connection().await?)
            .await
    };
    let cause = match tokio::time::timeout(PATIENCE, ping).await {
        Ok(Ok(_)) => return Ok("answers".to_owned()),
        Ok(Err(error)) => error.category().to_owned(),
        Err(_) => "no answer in 3 seconds".to_owned(),
    };
    Err(Error::unavailable(format!("cannot be used ({cause})"))
        .hint("Start it, or correct --redis. Until then each gateway limits by itself."))
}

impl Gateway {
    /// Each thing that was looked at, and what was found.
    pub async fn diagnose(&self, redis: Option<&str>) -> Vec<(String, Result<String>)> {
        let (call, services) = (|| Call::system().with_timeout(PATIENCE), &self.services);
        let no_vault = || call().request(pb::VaultRef { vault: 0 });
        let answers = [
            ("store", list_vaults(services, &call(), "", 1).await.map(drop)),
            (
                "auth",
                services.auth().has_tokens(call().request(pb::Empty {})).await.map(drop).map_err(Error::from),
            ),
            ("search", services.search().state(no_vault()).await.map(drop).map_err(Error::from)),
            ("graph", services.graph().state(no_vault()).await.map(drop).map_err(Error::from)),
        ];
        let judge = |(name, answer): (&str, Result<()>)| match answer {
            Err(error) if error.kind() != Kind::NotFound => (
                format!("{name} service"),
                Err(error
                    .hint(format!("Start `mdhive {name}`, and check --{name} and MDHIVE_CLUSTER_SECRET."))),
            ),
            _ => (format!("{name} service"), Ok("answers".to_owned())),
        };
        let mut found: Vec<_> = answers.into_iter().map(judge).collect();
        if found.iter().all(|(_, finding)| finding.is_ok())
            && let Ok((_, call)) = self.local_call().await
        {
            for vault in list_vaults(services, &call, "", MAX_VAULTS_LISTED).await.unwrap_or_default() {
                found.push((format!("vault {}", vault.name), self.examine(vault.name).await));
            }
        }
        if let Some(url) = redis {
            found.push(("Redis".to_owned(), ping(url).await));
        }
        found
    }

    async fn examine(&self, vault: String) -> Result<String> {
        let call = async |tool, more: Option<(&str, &str)>| {
            self.call_locally(
                tool,
                [("vault", &*vault)]
                    .into_iter()
                    .chain(more)
                    .map(|(name, value)| (name.to_owned(), value.into()))
                    .collect(),
            )
            .await
        };
        // These wait for the two indexes.
        call("kb_list_pages", None).await?;
        call("kb_search", Some(("query", "a"))).await?;
        let status = call("kb_index_status", None).await?;
        let text = |value: &Value| value.as_str().unwrap_or_default().escape_debug().to_string();
        match (&status["problem"], &status["skipped"][0]) {
            (Value::Null, Value::Null) => Ok(format!("{} notes, all indexed", status["total_pages"])),
            (Value::Null, first) => Err(Error::invalid(format!(
                "{} files are skipped, such as {} ({})",
                status["skipped_count"],
                text(&first["path"]),
                text(&first["reason"])
            ))
            .hint("Mend or move them; `mdhive call kb_index_status` lists them.")),
            (problem, _) => {
                Err(Error::unavailable(text(problem)).hint("Check that the folder is mounted and readable."))
            }
        }
    }
}
