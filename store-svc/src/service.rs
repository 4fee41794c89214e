//! The `Store` gRPC service.

use mdhive_markdown::resolve::name_key;
use mdhive_proto::{BOARD, DAILY_NOTES, Error, Kind, OWN_SETTINGS, Result, Scope, VaultPath, pb};
use mdhive_runtime::{Call, Reply, answer, blocking, blocking_if};
use tonic::Request;

use crate::vault::Opened;
use crate::vaults::Store;
use crate::{audit, commit, follow, history, idempotency, lookup, pieces, transfer, watch};

/// More lookups than this leave the async worker.
const FEW_LOOKUPS: usize = 128;

impl Store {
    /// The vault, once any start-up scan is done.
    async fn ready<'a>(&'a self, call: &'a Call, vault: i64) -> Result<Opened<'a>> {
        let opened = self.find(&call.caller, vault)?;
        if let Some(folder) = opened.folder {
            folder.scanned(call).await?;
        }
        Ok(opened)
    }

    async fn read_file(&self, call: Call, request: pb::ReadRequest) -> Result<pb::File> {
        let path = VaultPath::new(&request.path)?;
        let opened = self.ready(&call, request.vault).await?;
        let Opened { vault, access, .. } = &opened;
        if request.revision != 0 {
            return match access.can_read(&path) {
                true => vault
                    .read(|log| lookup::old_version(log, access, &path, request.revision, request.any_kind)),
                false => Err(lookup::no_version(&path, request.revision)),
            };
        }
        let file = match opened.current(&path, request.any_kind) {
            Err(error) if error.kind() == Kind::InvalidArgs && !access.can_read(&path) => None,
            file => file?,
        };
        let file = file.unwrap_or_else(|| pb::File { path: path.to_string(), ..pb::File::default() });
        if file.revision != 0 || request.may_be_absent {
            return Ok(file);
        }
        let near = match call.caller.has(Scope::Read) {
            true => blocking(|| vault.read(|log| lookup::near(log, access, &path)))?,
            false => Vec::new(),
        };
        Err(Error::no_note(&path).candidates("Did you mean", near))
    }

    async fn follow_log(&self, call: Call, request: pb::FollowRequest) -> Result<pb::FollowReply> {
        call.caller.require_system()?;
        let Opened { vault, folder, .. } = self.find(&call.caller, request.vault)?;
        let from = request.position.unwrap_or_default();
        loop {
            // Taken before the log is read, so a scan that ends in between is not missed.
            let mut scan = folder.map_or(Ok(None), |folder| folder.first_scan())?;
            let mut reply = vault.read(|log| {
                let (mut reply, heavy) = follow::locate(log, from)?;
                if reply.more {
                    blocking_if(heavy, || follow::fill(log, from, &mut reply))?;
                }
                Ok(reply)
            })?;
            reply.tenant.clone_from(&vault.tenant);
            let Some(scan) = &mut scan else { return Ok(reply) };
            reply.more = !reply.diverged;
            reply.files = reply.files.max(scan.files());
            if reply.diverged || !reply.entries.is_empty() || !scan.moves_on().await {
                return Ok(reply);
            }
        }
    }

    fn files(&self, call: &Call, request: pb::ManifestRequest, with_bodies: bool) -> Result<pb::Files> {
        call.caller.require(Scope::Read).or_else(|_| call.caller.require_admin(&call.caller.tenant))?;
        blocking(|| {
            transfer::list(&self.find(&call.caller, request.vault)?, &call.caller, request.after, with_bodies)
        })
    }
}

#[tonic::async_trait]
impl pb::store_server::Store for Store {
    async fn list_vaults(&self, request: Request<pb::ListVaultsRequest>) -> Reply<pb::VaultList> {
        answer(request, async |call, request| {
            let heavy = request.for_admin && request.name.is_empty();
            Ok(pb::VaultList { vaults: blocking_if(heavy, || self.vaults(&call.caller, &request))? })
        })
        .await
    }

    async fn read(&self, request: Request<pb::ReadRequest>) -> Reply<pb::File> {
        answer(request, |call, request| self.read_file(call, request)).await
    }

    async fn read_version(&self, request: Request<pb::VersionRef>) -> Reply<pb::Version> {
        answer(request, async |call, request| {
            self.ready(&call, request.vault).await?.version(request.revision)
        })
        .await
    }

    async fn read_part(&self, request: Request<pb::PartRequest>) -> Reply<pb::Part> {
        answer(request, async |call, request| {
            let checked = if request.revision == 0 { VaultPath::new } else { VaultPath::with_settings };
            let (opened, path) = (self.ready(&call, request.vault).await?, checked(&request.path)?);
            let Opened { vault, access, .. } = &opened;
            let part = match blocking(|| {
                opened.part(&call.caller, &pb::PartRequest { path: path.to_string(), ..request })
            }) {
                Err(error) if error.kind() == Kind::InvalidArgs && !access.can_read(&path) => None,
                part => part?,
            };
            part.ok_or_else(|| {
                let namesakes = vault.read(|log| log.named(&name_key(&path))).unwrap_or_default();
                Error::not_found(format!("no file at {path}"))
                    .at(&path)
                    .hint("kb_resolve_link finds the file that a link leads to.")
                    .candidates("Did you mean", namesakes.into_iter().filter(|other| access.can_read(other)))
            })
        })
        .await
    }

    async fn watch(&self, request: Request<pb::WatchRequest>) -> Reply<pb::WatchReply> {
        answer(request, async |call, request| {
            let Opened { vault, access, .. } = self.ready(&call, request.vault).await?;
            blocking_if(request.list || request.paths.len() > FEW_LOOKUPS, || {
                vault.read(|log| watch::changes(log, &access, &request))
            })
        })
        .await
    }

    async fn resolve(&self, request: Request<pb::ResolveRequest>) -> Reply<pb::ResolveReply> {
        answer(request, async |call, request| {
            let Opened { vault, access, .. } = self.ready(&call, request.vault).await?;
            blocking_if(request.targets.len() > FEW_LOOKUPS, || {
                vault.read(|log| lookup::resolve(log, &access, &request))
            })
        })
        .await
    }

    async fn excerpts(&self, request: Request<pb::ExcerptsRequest>) -> Reply<pb::ExcerptsReply> {
        answer(request, async |call, request| {
            let Opened { vault, access, .. } = self.find(&call.caller, request.vault)?;
            blocking_if(request.spots.len() > FEW_LOOKUPS, || {
                vault.read(|log| lookup::excerpts(log, &access, &request.spots))
            })
        })
        .await
    }

    async fn commit(&self, request: Request<pb::CommitRequest>) -> Reply<pb::Receipt> {
        answer(request, async |call, mut request| {
            let opened = self.ready(&call, request.vault).await?;
            let takes_settings = request.as_files
                && opened.folder.is_none()
                && call.caller.has(Scope::Admin)
                && opened.access.reads_all();
            commit::validate(&mut request, takes_settings)?;
            blocking(|| opened.commit(&call, request))
        })
        .await
    }

    async fn recall(&self, request: Request<pb::RecallRequest>) -> Reply<pb::RecallReply> {
        answer(request, async |call, request| {
            let key = request.key.unwrap_or_default();
            let opened = self.ready(&call, request.vault).await?;
            Ok(pb::RecallReply {
                receipt: opened.vault.read(|log| idempotency::recall(log, &call.caller.subject, &key))?,
            })
        })
        .await
    }

    async fn follow(&self, request: Request<pb::FollowRequest>) -> Reply<pb::FollowReply> {
        answer(request, |call, request| self.follow_log(call, request)).await
    }

    async fn health(&self, request: Request<pb::VaultRef>) -> Reply<pb::VaultHealth> {
        answer(request, async |call, request| {
            let Opened { vault, folder, access } = self.find(&call.caller, request.vault)?;
            folder.map_or_else(
                || blocking(|| vault.read(|log| lookup::oversized(log, &access))),
                |folder| Ok(folder.health(&access)),
            )
        })
        .await
    }

    async fn rescan(&self, request: Request<pb::VaultRef>) -> Reply<pb::Empty> {
        answer(request, async |call, request| {
            let folder = self.ready(&call, request.vault).await?.folder;
            folder.map_or(Ok(()), |folder| blocking(|| folder.rescan())).map(|()| pb::Empty {})
        })
        .await
    }

    async fn history(&self, request: Request<pb::HistoryQuery>) -> Reply<pb::Changes> {
        answer(request, async |call, query| {
            let Opened { vault, access, .. } = self.ready(&call, query.vault).await?;
            Ok(pb::Changes { changes: blocking(|| vault.read(|log| history::list(log, &access, &query)))? })
        })
        .await
    }

    async fn tree(&self, request: Request<pb::PathRef>) -> Reply<pb::TreeReply> {
        answer(request, async |call, request| {
            let (opened, path) = (self.ready(&call, request.vault).await?, VaultPath::folder(&request.path)?);
            blocking_if(!mdhive_markdown::FileKind::of(&path).is_text(), || opened.tree(&path))
        })
        .await
    }

    async fn list(&self, request: Request<pb::ListRequest>) -> Reply<pb::Stats> {
        answer(request, async |call, pb::ListRequest { vault, path, depth }| {
            let opened = self.ready(&call, vault).await?;
            let is_root = path.is_empty();
            let path = if is_root {
                path
            } else if opened.folder.is_some() {
                VaultPath::new(&path)?.into()
            } else {
                VaultPath::with_settings(&path)?.into()
            };
            Ok(pb::Stats {
                stats: blocking_if(depth > 0 || !opened.access.reads_all(), || {
                    opened.list(&call.caller, &path, depth as usize)
                })?,
            })
        })
        .await
    }

    async fn stage(&self, request: Request<pb::Piece>) -> Reply<pb::Empty> {
        answer(request, async |call, piece| {
            let Opened { vault, access, .. } = self.find(&call.caller, piece.vault)?;
            access.require_write(&piece.path)?;
            // A vault that has been erased meanwhile has no head.
            blocking(|| vault.write(|log| log.head().and_then(|_| pieces::stage(log, &piece))))
                .map(|()| pb::Empty {})
        })
        .await
    }

    async fn setting(&self, request: Request<pb::PathRef>) -> Reply<pb::File> {
        answer(request, async |call, pb::PathRef { vault, path }| {
            let Opened { vault, folder, access } = self.find(&call.caller, vault)?;
            // An agent's trace quotes notes.
            let is_solomd_s = path.strip_prefix(".solomd/").is_some_and(|rest| VaultPath::new(rest).is_ok())
                && access.reads_all();
            if !is_solomd_s && ![DAILY_NOTES, BOARD, OWN_SETTINGS].contains(&path.as_str()) {
                return Err(Error::denied("that setting needs a grant to the whole vault"));
            }
            let hosted = || vault.read(|log| Ok(log.body(log.file(&path)?.revision)?.unwrap_or_default().1));
            Ok(pb::File {
                body: folder.map_or_else(hosted, |folder| Ok(folder.setting(&path).into()))?,
                ..pb::File::default()
            })
        })
        .await
    }

    async fn git(&self, request: Request<pb::GitRequest>) -> Reply<pb::GitReply> {
        answer(request, async |call, request| {
            let Opened { folder, access, .. } = self.find(&call.caller, request.vault)?;
            // A commit's message may tell of any note.
            folder
                .filter(|_| access.reads_all())
                .map_or(Ok(pb::GitReply::default()), |folder| blocking(|| folder.git(&request)))
        })
        .await
    }

    async fn purge(&self, request: Request<pb::PathRef>) -> Reply<pb::Empty> {
        answer(request, async |call, request| {
            blocking(|| self.purge_file(&call.caller, request.vault, &request.path)).map(|()| pb::Empty {})
        })
        .await
    }

    async fn create_vault(&self, request: Request<pb::NewVault>) -> Reply<pb::Vault> {
        answer(request, async |call, request| blocking(|| self.create(&call.caller, &request.name))).await
    }

    async fn delete_vault(&self, request: Request<pb::VaultRef>) -> Reply<pb::Empty> {
        answer(request, async |call, request| {
            blocking(|| self.delete(&call.caller, request.vault)).map(|()| pb::Empty {})
        })
        .await
    }

    async fn delete_tenant(&self, request: Request<pb::TenantRef>) -> Reply<pb::Empty> {
        answer(request, async |call, request| {
            blocking(|| self.delete_all(&call.caller, &request.tenant)).map(|()| pb::Empty {})
        })
        .await
    }

    async fn erasures(&self, request: Request<pb::ErasuresRequest>) -> Reply<pb::ErasuresReply> {
        answer(request, async |call, request| {
            call.caller.require_system()?;
            Ok(pb::ErasuresReply { erasures: self.erased_since(request.since)? })
        })
        .await
    }

    async fn manifest(&self, request: Request<pb::ManifestRequest>) -> Reply<pb::Files> {
        answer(request, async |call, request| self.files(&call, request, false)).await
    }

    async fn export(&self, request: Request<pb::ManifestRequest>) -> Reply<pb::Files> {
        answer(request, async |call, request| self.files(&call, request, true)).await
    }

    async fn import(&self, request: Request<pb::Files>) -> Reply<pb::Receipt> {
        answer(request, async |call, request| {
            call.caller.require(Scope::Write).or_else(|_| call.caller.require_admin(&call.caller.tenant))?;
            if call.caller.inbox_only() {
                return Err(Error::denied("an inbox-only token cannot import").hint("Use kb_capture."));
            }
            blocking(|| transfer::import(&self.find(&call.caller, request.vault)?, &call, &request.files))
        })
        .await
    }

    async fn audit(&self, request: Request<pb::AuditEvents>) -> Reply<pb::Empty> {
        answer(request, async |call, request| {
            call.caller.require_system()?;
            blocking(|| {
                self.db.write(|tx| request.events.iter().try_for_each(|event| audit::insert(tx, event)))
            })?;
            Ok(pb::Empty {})
        })
        .await
    }

    async fn read_audit(&self, request: Request<pb::AuditQuery>) -> Reply<pb::AuditEvents> {
        answer(request, async |call, query| {
            call.caller.require_admin(&query.tenant)?;
            Ok(pb::AuditEvents { events: blocking(|| self.db.read(|tx| audit::read(tx, &query)))? })
        })
        .await
    }
}
