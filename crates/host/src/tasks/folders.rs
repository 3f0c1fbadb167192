//! Lists projects, and finds out where a path really leads.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tapline_core::Groundwork;

use super::server::AgentServer;
use super::{Result, past, pictures, trust, worktrees};
use crate::Settings;

/// Of one folder, further entries are not looked at.
const MOST_ENTRIES: usize = 256;

pub(super) fn carry_out(work: Groundwork, settings: &Settings) -> Result<Value> {
    let profile = &settings.config.profile;
    let home = settings.home.as_ref().ok_or("there is no state folder");
    let server = || AgentServer::new(home?.path(), profile);
    Ok(match work {
        Groundwork::List { program, roots } => {
            // This is asked for again and again.
            home.into_iter().for_each(pictures::remove_old);
            let roots = real_folders(&roots);
            let projects: Vec<_> =
                roots.iter().flat_map(|root| projects(Path::new(root))).collect();
            json!({
                "has_program": which::which(program).is_ok(),
                "has_hooks": home.is_ok_and(|it| it.path().join("agents").join(profile.name).exists()),
                "roots": roots,
                "projects": Vec::from_iter(projects.iter().filter_map(|path| path.to_str())),
            })
        }
        Groundwork::Find { paths, roots } => {
            let folder = real_folders(&paths).into_iter().next();
            let is_trusted = folder.as_ref().is_some_and(|it| trust::holds(profile, Path::new(it)));
            json!({ "folder": folder, "roots": real_folders(&roots), "is_trusted": is_trusted })
        }
        Groundwork::AddWorktree { project, name } => worktrees::add(Path::new(&project), &name)?,
        Groundwork::RemoveWorktree { project, name } => {
            worktrees::remove(Path::new(&project), &name).map(|()| Value::Null)?
        }
        Groundwork::StorePicture { name, base64 } => {
            json!(pictures::store(home?, &name, &base64)?.to_str())
        }
        Groundwork::StartServer => json!({ "generation": server()?.start()? }),
        Groundwork::AskServer(request) => server()?.ask(request)?,
        Groundwork::StopServer => server()?.stop().map(|()| Value::Null)?,
        Groundwork::Recall { session } => {
            let channels =
                Vec::from_iter(settings.config.channels().iter().map(|it| it.name(profile)));
            past::recall(home?, &channels, &session)?
        }
    })
}

/// Those of `paths` that are folders, with every link followed.
fn real_folders(paths: &[String]) -> Vec<String> {
    let real = paths.iter().filter_map(|path| fs::canonicalize(path).ok());
    real.filter(|path| path.is_dir())
        .filter_map(|it| it.into_os_string().into_string().ok())
        .collect()
}

/// The folders in `root`. One that only holds repositories, as an organisation's does, gives those.
fn projects(root: &Path) -> Vec<PathBuf> {
    let is_repository = |folder: &Path| folder.join(".git").exists();
    let within = |folder: PathBuf| {
        let inner = if is_repository(&folder) { Vec::new() } else { subfolders(&folder) };
        let repositories: Vec<_> = inner.into_iter().filter(|it| is_repository(it)).collect();
        if repositories.is_empty() { vec![folder] } else { repositories }
    };
    match is_repository(root) {
        true => vec![root.to_owned()],
        false => subfolders(root).into_iter().flat_map(within).collect(),
    }
}

/// Neither hidden ones nor links.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_ENTRIES);
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    shown.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn projects_are_real_folders_and_a_link_is_found_where_it_leads() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path().canonicalize().unwrap();
        let path = |name: &str| home.join(name).to_str().unwrap().to_owned();
        for folder in ["work/shop/.git", "work/shop/src", "work/acme/api/.git", "work/.old", "keys"]
        {
            fs::create_dir_all(path(folder)).unwrap();
        }
        std::os::unix::fs::symlink(path("keys"), path("work/out")).unwrap();

        let mut found = projects(&home.join("work"));
        found.sort();
        assert_eq!(found, [home.join("work/acme/api"), home.join("work/shop")]);
        assert_eq!(real_folders(&[path("work/gone"), path("work/out")]), [path("keys")]);
    }
}
