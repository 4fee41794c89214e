//! Reads the git repository at a folder's root, through the `git` program.
//!
//! Only plumbing commands are run, since the others start programs that a repository's own settings name.

use std::io::Read;
use std::process::{Command, Stdio};

use mdhive_proto::{Error, Kind, Result, VaultPath, limits, pb};

use super::Folder;

fn commit(line: &str) -> Option<pb::GitCommit> {
    let [id, parents, author, time, summary] = line.splitn(5, '\0').collect::<Vec<_>>().try_into().ok()?;
    let parent = parents.split(' ').next()?.to_owned();
    Some(pb::GitCommit {
        id: id.to_owned(),
        parent,
        author: author.to_owned(),
        time: time.parse().ok()?,
        summary: summary.to_owned(),
    })
}

impl Folder {
    /// `None` if git fails.
    fn run_git(&self, arguments: &[&str]) -> Result<Option<Vec<u8>>> {
        let mut command = Command::new("git");
        command
            .current_dir(self.root.dir())
            .args(["--git-dir=.git", "--literal-pathspecs", "-c", "protocol.allow=never"])
            .args(arguments);
        let mut git = command
            .env("GIT_NO_LAZY_FETCH", "1")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map_err(|error| {
                Error::new(Kind::External, format!("cannot run git: {error}"))
                    .hint("Install git on the server.")
            })?;
        let mut output = Vec::new();
        let read =
            git.stdout.take().map(|stdout| stdout.take(limits::NOTE as u64 + 1).read_to_end(&mut output));
        let status = git.wait().map_err(Error::internal)?;
        if output.len() > limits::NOTE {
            return Err(Error::invalid("that version is over the limit of 10 MiB"));
        }
        Ok((status.success() && read.is_some_and(|read| read.is_ok())).then_some(output))
    }

    fn commits(&self, limit: u32, which: &[&str]) -> Result<Vec<pb::GitCommit>> {
        let options = [
            "rev-list",
            "--full-history",
            &format!("--max-count={limit}"),
            "--format=%H%x00%P%x00%an%x00%ct%x00%s",
            "--end-of-options",
        ];
        let listed = self.run_git(&[&options, which].concat())?;
        // In a sound repository, it only means that there is no such commit.
        if listed.is_none() && self.run_git(&["rev-parse", "--git-dir"])?.is_none() {
            return Err(Error::new(Kind::External, "git cannot read the folder's repository")
                .hint("Run `git status` there."));
        }
        let listed = listed.unwrap_or_default();
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(commit).collect())
    }

    pub fn git(&self, pb::GitRequest { path, revision, limit, .. }: &pb::GitRequest) -> Result<pb::GitReply> {
        let (path, mut reply) = (VaultPath::new(path)?, pb::GitReply::default());
        reply.is_repository = self.root.dir().join(".git").exists();
        if reply.is_repository && revision.is_empty() {
            reply.commits = self.commits(*limit, &["HEAD", "--", &path])?;
        } else if reply.is_repository && !revision.contains('\0') {
            reply.commits = self.commits(1, &[revision, "--"])?;
            if let Some(commit) = reply.commits.first() {
                reply.body =
                    self.run_git(&["cat-file", "blob", &format!("{}:{path}", commit.id)])?.map(Into::into);
            }
        }
        Ok(reply)
    }
}
