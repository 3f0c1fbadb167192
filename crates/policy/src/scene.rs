//! A request, read once for all rules: its commands, places and host, and why not to allow it.

use tapline_core::policy::{Act, Case, Decision};

use crate::commands::{Form, Match};
use crate::disk::{Disk, Filter, Interest, Sieve};
use crate::hosts::host_of;
use crate::line::{Call, Line, Origin};
use crate::programs::Operands;
use crate::protected::{Protected, is_named_in};
use crate::reach::{Gatherer, MAX_PLACES, Reach, Touched};
use crate::rule::Rule;
use crate::shell::Word;
use crate::surroundings::{Place, Surroundings, below};

/// Agents' own tools that read all the files in a folder, as ripgrep does with `--hidden`.
const SEARCHERS: [&str; 5] = ["grep", "grep_search", "search_file_content", "rg", "ripgrep"];
const PROTECTED: &str = "it touches tapline's state folder, an agent's settings or a start-up file";
const LOST: &str = "there is no telling where one of its paths leads";
const TOO_MANY: &str = "it reaches more files than can be checked";

pub(crate) struct Scene<'a> {
    pub(crate) case: &'a Case,
    /// In lower case.
    pub(crate) tools: Vec<String>,
    pub(crate) project: Option<Place>,
    /// Of a request that is no shell line, it has only the folder.
    pub(crate) line: Line,
    /// What each of its calls reaches.
    pub(crate) reaches: Vec<Reach>,
    /// The files of its redirections, or those of another tool.
    pub(crate) files: Reach,
    pub(crate) host: Option<String>,
    pub(crate) doubt: Option<&'static str>,
    pub(crate) around: &'a Surroundings,
}

impl<'a> Scene<'a> {
    /// In the folders that it goes through, only what the `rules` mind is looked for.
    pub(crate) fn read<'r>(
        case: &'a Case,
        around: &'a Surroundings,
        rules: impl Iterator<Item = &'r Rule>,
    ) -> Self {
        let project = case.project.as_ref().and_then(|path| around.place(path, None));
        let folder = match &case.folder {
            Some(folder) => around.place(folder, project.as_ref()),
            None => project.clone(),
        };
        let mut scene = Self {
            case,
            tools: case.tools.iter().map(|tool| tool.to_lowercase()).collect(),
            project,
            line: Line { folders: Vec::from_iter(folder), ..Line::default() },
            reaches: Vec::new(),
            files: Reach::default(),
            host: None,
            doubt: case.doubt,
            around,
        };
        scene.suspect(case.folder.is_some() && scene.line.folders.is_empty(), LOST);
        scene.suspect(cfg!(not(unix)), "rules know only the paths and shells of Unix");
        let disk = Disk::new(around);
        match (case.act, &case.command, &case.url) {
            (Act::Shell, Some(line), _) => scene.read_line(line, &disk),
            (Act::Shell, None, _) => scene.suspect(true, "its command is not known"),
            (Act::Fetch, _, url) => {
                let (host, is_plain) = host_of(url.as_deref().unwrap_or_default());
                scene.suspect(!is_plain, "its URL is not a plain http or https one");
                scene.host = Some(host);
            }
            _ => scene.read_paths(),
        }
        if scene.all_reaches().any(|it| !it.trees.is_empty()) {
            scene.go_through_trees(&disk, rules);
        }
        let is_lost = scene.all_reaches().any(|it| it.is_lost);
        scene.suspect(is_lost, LOST);
        scene.suspect(disk.has_missed(), TOO_MANY);
        scene
    }

    fn read_paths(&mut self) {
        let Case { act, paths, has_more, .. } = self.case;
        self.suspect(
            *act == Act::Edit && (*has_more || paths.is_empty()),
            "not all its files are known",
        );
        self.suspect(paths.len() > MAX_PLACES, TOO_MANY);
        self.line.is_cut = paths.len() > MAX_PLACES;
        let folder = self.line.folders.first();
        let searches = self.tools.iter().any(|it| SEARCHERS.contains(&it.as_str()));
        let act = Some(if searches { Act::Read } else { *act });
        for path in paths.iter().take(MAX_PLACES) {
            let place = self.around.place(path, folder).filter(|_| !path.is_empty());
            self.files.is_lost |= place.is_none();
            let place = place.or_else(|| self.around.place_as_named(path, folder));
            self.files.touched.extend(place.map(|place| Touched::named(place, act, Match::Yes)));
        }
        if searches {
            let mut sieve = Sieve::default();
            sieve.skips_ignored = true;
            self.case.glob.iter().for_each(|glob| sieve.add(Filter::Only, glob));
            let named = self.files.touched.iter().map(|it| &it.place);
            let roots = named.chain(folder.filter(|_| paths.is_empty())).cloned();
            let tree = |root| (Touched::named(root, act, Match::Maybe), sieve.clone());
            self.files.trees = roots.map(tree).collect();
        }
    }

    fn read_line(&mut self, text: &str, disk: &Disk<'_>) {
        let mut line = Line::follow(text, self.line.folders.pop(), disk);
        self.doubt = self.doubt.or(line.doubt);
        self.suspect(line.calls.is_empty(), "it has no command");
        self.suspect(
            self.case.has_more,
            "it asks for more than the command, such as to leave a sandbox",
        );
        let is_fed = line.calls.iter().any(|call| {
            let is_shell = call.arguments.program.operands == Operands::Script;
            call.words[0].program().ends_with("xargs") || (is_shell && call.is_piped)
        });
        let mut gatherer = Gatherer { disk, is_fed, places: 0 };
        self.reaches = line.calls.iter().map(|call| gatherer.of_call(call)).collect();
        for redirection in &line.redirections {
            let (file, act) = (&redirection.file.text, Some(redirection.act));
            let places = gatherer.places(file, &redirection.folders, &mut self.files);
            self.files.is_lost |= places.is_empty() && !file.starts_with("/dev/");
            let touched = |place| Touched::named(place, act, Match::Yes);
            self.files.touched.extend(places.into_iter().map(touched));
        }
        self.suspect(gatherer.places > MAX_PLACES, TOO_MANY);
        line.is_cut |= gatherer.has_missed();
        self.line = line;
    }

    /// Adds the first file that each rule minds, and the links that are followed.
    fn go_through_trees<'r>(&mut self, disk: &Disk<'_>, rules: impl Iterator<Item = &'r Rule>) {
        let may_apply = |rule: &&Rule| {
            let as_tool = [Act::Read, Act::Edit].iter().any(|act| rule.applies_as(*act, self));
            !rule.minded().is_empty() && (rule.applies(self) || as_tool)
        };
        let rules = Vec::from_iter(rules.filter(may_apply));
        let project = self.project.as_ref();
        for reach in self.reaches.iter_mut().chain([&mut self.files]) {
            for (root, sieve) in &reach.trees {
                let touched = |place| Touched { place, is_found: true, ..*root };
                let mut open = rules.clone();
                let interest = |folder: &str| {
                    let each = rules.iter().map(|rule| rule.interest(folder, project));
                    each.max().unwrap_or(Interest::None)
                };
                let is_wanted = |path: &str| rules.iter().any(|rule| rule.minds(path, project));
                let links = disk.walk(&root.place, sieve, interest, is_wanted, |path| {
                    let (before, folded) = (open.len(), path.to_lowercase());
                    open.retain(|rule| !rule.minds(&folded, project));
                    let place = disk.around.place_as_named(path, None);
                    reach.touched.extend(place.filter(|_| open.len() < before).map(touched));
                    // Only a deny could still change the verdict.
                    let has_objection = rules.iter().any(|rule| {
                        rule.is_wary()
                            && rule.tools.is_empty()
                            && rule.commands.is_empty()
                            && rule.minds(&folded, project)
                    });
                    open.is_empty()
                        || (has_objection && open.iter().all(|it| it.decision != Decision::Deny))
                });
                reach.touched.extend(links.into_iter().map(touched));
            }
        }
    }

    /// There is no telling which words most commands write to, so none may be protected.
    pub(crate) fn guard(&mut self, protected: &Protected) {
        let is_shell = self.case.act == Act::Shell;
        let is_barred = |reach: &Reach| {
            let is_barred = |Touched { place, act, is_found, .. }: &Touched| match act {
                _ if (*is_found || reach.sweeps) && protected.is_above_secrets(place) => true,
                Some(Act::Edit) => protected.bars_writing(place),
                Some(Act::Read) if !is_shell => protected.is_state(place),
                _ => protected.covers(place),
            };
            reach.touched.iter().any(is_barred)
                || reach.trees.iter().any(|(root, _)| protected.is_above_secrets(&root.place))
                || reach.texts.iter().any(|text| is_named_in(&text.to_lowercase()))
        };
        let is_in_settings = is_shell && self.line.folders.iter().any(|it| protected.covers(it));
        let is_barred = self.all_reaches().any(is_barred);
        self.suspect(is_in_settings || is_barred, PROTECTED);
    }

    pub(crate) fn all_reaches(&self) -> impl Iterator<Item = &Reach> {
        self.reaches.iter().chain([&self.files])
    }

    /// Each command that the line has, with those that it runs.
    pub(crate) fn commands(&self) -> impl Iterator<Item = (&[Call], &[Reach])> {
        let mut reaches = &self.reaches[..];
        let commands = self.line.calls.chunk_by(|_, next| next.origin != Origin::Written);
        commands.map(move |calls| (calls, reaches.split_off(..calls.len()).unwrap_or_default()))
    }

    /// A command as it is written, and without each of `timeout` and git's harmless options.
    pub(crate) fn forms<'c>(&self, calls: &'c [Call]) -> Vec<Form<'c>> {
        let Some(written) = calls.first() else { return Vec::new() };
        let mut words = Vec::from_iter(written.words.iter().map(|word| (word, false)));
        for call in calls {
            let start = match call.origin {
                Origin::Wrapped(start) => start,
                _ if std::ptr::eq(call, written) => 0,
                _ => continue,
            };
            call.arguments
                .acting(&call.words)
                .into_iter()
                .for_each(|at| words[start + at].1 = true);
        }
        let mut forms = vec![Form { assignments: &written.assignments, words: words.clone() }];
        for call in calls {
            let (program, arguments) = (&call.words[0], &call.arguments);
            let Some(end) = arguments.after_harmless_options() else { break };
            let is_plain = |word: &Word| word.unknown.is_none() && !word.is_glob;
            if program.is_quoted
                || program.text != program.program()
                || !call.words[..end].iter().all(is_plain)
                || (arguments.has("-C") && !call.folders.iter().all(|it| self.is_in_project(it)))
            {
                break;
            }
            words.drain(usize::from(arguments.inner.is_none())..end);
            forms.push(Form { assignments: &written.assignments, words: words.clone() });
            if arguments.inner.is_none() {
                break;
            }
        }
        forms
    }

    pub(crate) fn is_in_project(&self, place: &Place) -> bool {
        let project = self.project.as_ref().map(|it| &it.real[0]);
        project.is_some_and(|project| place.real.iter().all(|it| below(it, project).is_some()))
    }

    pub(crate) fn suspect(&mut self, holds: bool, doubt: &'static str) {
        self.doubt = self.doubt.or(holds.then_some(doubt));
    }
}
