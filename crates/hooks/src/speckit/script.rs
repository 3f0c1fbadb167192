//! From the name of a spec-kit command to the process that runs its script.

use std::path::{Path, PathBuf};
use std::process::Command;

use yaml_rust2::Yaml;

use super::extensions;
use super::formats::{parse_yaml, read_json, read_yaml};
use crate::error::Error;
use crate::files;

/// The process for `name`. The script must exist inside the project.
pub(crate) fn resolve(root: &Path, name: &str) -> Result<Command, Error> {
    let refuse = |why: &str| Error::Refused(format!("the spec-kit command {name:?} {why}"));
    let (file, base) = find_command(root, name)?.ok_or_else(|| refuse("is unknown or disabled"))?;
    let frontmatter = read_frontmatter(&file)?;

    let options = read_json(&root.join(".specify/init-options.json")).unwrap_or_default();
    let preferred = options["script"].as_str().unwrap_or("sh");
    let mut order = ["sh", "ps", "py"];
    order.sort_by_key(|variant| *variant != preferred);
    let mut usable = order.iter().filter_map(|variant| {
        Some((frontmatter["scripts"][*variant].as_str()?, launcher(root, variant)?))
    });
    let (line, mut launch) =
        usable.next().ok_or_else(|| refuse("has no script that can run here"))?;

    let words = shlex::split(line).ok_or_else(|| refuse("has an unclosed quote in its script"))?;
    let (script, arguments) = words.split_first().ok_or_else(|| refuse("has an empty script"))?;
    let script = confine(root, &base, script)
        .ok_or_else(|| refuse(&format!("names {script:?}, which is not a file in the project")))?;

    launch.push(script);
    let mut command = Command::new(&launch[0]);
    command.args(&launch[1..]).args(arguments);
    Ok(command)
}

/// The command's Markdown file, and the folder that its scripts are relative to.
fn find_command(root: &Path, name: &str) -> Result<Option<(PathBuf, PathBuf)>, Error> {
    let extensions = extensions::enabled(root)?;
    let mut unreadable = None;
    for extension in &extensions {
        // One broken extension must not hide the others' commands.
        let manifest = read_yaml(&extension.manifest_path()).unwrap_or_else(|error| {
            unreadable = Some(error);
            Yaml::Null
        });
        let is_named = |command: &&Yaml| {
            let declared = command["name"].as_str();
            declared
                .is_some_and(|declared| declared == name || extension.full_name(declared) == name)
        };
        let commands = manifest["provides"]["commands"].as_vec().into_iter().flatten();
        let file = commands.filter(is_named).find_map(|command| command["file"].as_str());
        if let Some(file) = file.and_then(|file| confine(root, &extension.folder, file)) {
            return Ok(Some((file, extension.folder.clone())));
        }
    }

    let core = root.join(".specify");
    let stem = name.replace("speckit.", "").replace("spec.", "");
    let by_file_name =
        extensions.into_iter().map(|extension| (extension.folder, format!("commands/{name}.md")));
    let mut candidates = by_file_name.chain([(core, format!("templates/commands/{stem}.md"))]);
    let found = candidates.find_map(|(base, file)| Some((confine(root, &base, &file)?, base)));
    match (found, unreadable) {
        (None, Some(error)) => Err(error),
        (found, _) => Ok(found),
    }
}

fn read_frontmatter(file: &Path) -> Result<Yaml, Error> {
    let text = files::read_clean(file)?.unwrap_or_default();
    match text.split_once("\n---") {
        Some((frontmatter, _)) if text.starts_with("---") => parse_yaml(file, frontmatter),
        _ => Ok(Yaml::Null),
    }
}

/// What goes before a script of this variant, if this machine can run one.
fn launcher(root: &Path, variant: &str) -> Option<Vec<PathBuf>> {
    let on_path =
        |programs: [&str; 2]| programs.iter().find_map(|program| which::which(program).ok());
    match variant {
        "py" => {
            let own = Some(root.join(".venv/bin/python")).filter(|python| python.is_file());
            Some(vec![own.or_else(|| on_path(["python3", "python"]))?])
        }
        "ps" => Some(vec![on_path(["pwsh", "powershell"])?, "-File".into()]),
        _ => Some(Vec::new()),
    }
}

/// `relative` under `base`, if that is a file inside the project once links are followed.
fn confine(root: &Path, base: &Path, relative: &str) -> Option<PathBuf> {
    let is_absolute =
        relative.starts_with(['/', '\\']) || relative.as_bytes().get(1) == Some(&b':');
    let path = base.join(relative).canonicalize().ok().filter(|_| !is_absolute)?;
    (path.starts_with(root.canonicalize().ok()?) && path.is_file()).then_some(path)
}
