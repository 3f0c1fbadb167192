//! The verdict of a whole file's rules.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use sha2::{Digest, Sha256};
use tapline_core::policy::{Act, Case, Decision, Policy, Rules, Verdict};

use crate::commands::{CommandPattern, Match};
use crate::file::{self, Error, File};
use crate::line::{Call, Origin};
use crate::protected::Protected;
use crate::reach::{Reach, Touched};
use crate::rule::Rule;
use crate::scene::Scene;
use crate::shell::Word;
use crate::surroundings::Surroundings;

/// The rules of one `policy.toml`.
#[derive(Debug)]
pub struct RuleSet {
    file: File,
    /// For each program, the rules and patterns of `commands` that are about it.
    by_program: BTreeMap<String, Vec<(usize, usize)>>,
    /// The rules without `commands`: denies and asks, and allows.
    wary: Vec<usize>,
    willing: Vec<usize>,
    /// Whether a deny or an ask cannot be judged without the session's folder.
    needs_project: bool,
    digest: String,
    around: Surroundings,
    /// Only an allow needs it, and it takes many looks at the disk.
    protected: OnceLock<Protected>,
}

impl RuleSet {
    /// Reads a file's bytes. One mistake refuses the whole file.
    pub fn parse(bytes: &[u8], around: Surroundings) -> Result<Self, Error> {
        Ok(Self::new(file::parse(bytes, &around)?, bytes, around))
    }

    /// These rules and a hub's as one set, so that a deny of either wins. The hub's are named `hub:NAME`.
    #[must_use]
    pub fn beside(self, hub: Self) -> Self {
        let (mut both, mut hubs) = (self.file, hub.file);
        hubs.rules.iter_mut().for_each(|rule| rule.name.insert_str(0, "hub:"));
        both.rules.append(&mut hubs.rules);
        both.reject_after = both.reject_after.into_iter().chain(hubs.reject_after).min();
        both.limits.append(&mut hubs.limits);
        Self::new(both, (self.digest + &hub.digest).as_bytes(), self.around)
    }

    /// Its digest is that of `source`.
    fn new(file: File, source: &[u8], around: Surroundings) -> Self {
        let (rules, mut by_program) = (&file.rules, BTreeMap::<_, Vec<_>>::new());
        for (rule, Rule { commands, .. }) in rules.iter().enumerate() {
            for (index, pattern) in commands.any.iter().enumerate() {
                by_program.entry(pattern.program()).or_default().push((rule, index));
            }
        }
        let others = (0..rules.len()).filter(|rule| rules[*rule].commands.is_empty());
        let (wary, willing) = others.partition(|rule| rules[*rule].is_wary());
        let digest = base16ct::lower::encode_string(&Sha256::digest(source));
        let needs_project = rules.iter().any(|rule| rule.is_wary() && rule.needs_project());
        let protected = OnceLock::new();
        Self { file, by_program, wary, willing, needs_project, digest, around, protected }
    }

    /// The same, as a machine takes it.
    pub fn into_policy(self) -> Policy {
        let mut policy = Policy::default();
        (policy.count, policy.reject_after) = (self.file.rules.len(), self.file.reject_after);
        policy.digest.clone_from(&self.digest);
        policy.limits.clone_from(&self.file.limits);
        policy.rules = Some(Arc::new(self));
        policy
    }

    /// Whether any rule denies or asks.
    pub fn has_objections(&self) -> bool {
        self.file.rules.iter().any(Rule::is_wary)
    }

    /// The deny or the ask that a rule gives, if one does. It is what [`Rules::judge`] would say.
    pub fn objection_to(&self, case: &Case) -> Option<Verdict> {
        let wary = self.file.rules.iter().filter(|rule| rule.is_wary());
        self.has_objections().then(|| self.objection(&Scene::read(case, &self.around, wary)))?
    }

    pub(crate) fn scene<'a>(&'a self, case: &'a Case) -> Scene<'a> {
        let mut scene = Scene::read(case, &self.around, self.file.rules.iter());
        scene.guard(self.protected.get_or_init(|| Protected::new(&self.around)));
        scene.suspect(self.needs_project && scene.project.is_none(), "its project is not known");
        scene
    }

    /// The strongest deny or ask, of equals the first.
    pub(crate) fn objection(&self, scene: &Scene<'_>) -> Option<Verdict> {
        let (mut strongest, project) = (Objections::default(), scene.project.as_ref());
        for (calls, reaches) in scene.commands() {
            for (at, call) in calls.iter().enumerate() {
                for (rule, pattern) in self.patterns(&call.words[0]).filter(|it| it.0.is_wary()) {
                    let fit = means(pattern, call, scene);
                    if fit == Match::No
                        || !rule.applies(scene)
                        || is_excepted(rule, &calls[at..], scene)
                    {
                        continue;
                    }
                    let touched = reaches[at..].iter().flat_map(|it| &it.touched);
                    let minded = touched.filter(|it| rule.has_path(&it.place, project));
                    let fit = match rule.paths.is_empty() {
                        true => fit,
                        false => fit.min(minded.map(|it| it.fit).max().unwrap_or(Match::No)),
                    };
                    strongest.note(rule, fit, None, || shown(&call.words));
                }
            }
        }
        let all_touched = || scene.all_reaches().flat_map(|reach| &reach.touched);
        let all_paths: String =
            all_touched().flat_map(|it| &it.place.folded).map(String::as_str).collect();
        for rule in self.wary.iter().map(|index| &self.file.rules[*index]) {
            if rule.paths.any.iter().any(|pattern| pattern.may_be_in(&all_paths)) {
                let applies = rule.applies(scene);
                let applies = |it: &&Touched| {
                    applies || it.act.is_some_and(|act| rule.applies_as(act, scene))
                };
                for touched in
                    all_touched().filter(|it| rule.has_path(&it.place, project)).filter(applies)
                {
                    let found = touched.is_found.then_some(touched.place.named.as_str());
                    strongest.note(rule, touched.fit, found, || touched.place.named.clone());
                }
            } else if let Some(host) = scene.host.as_ref().filter(|host| rule.has_host(host)) {
                strongest.note(rule, rule.applies(scene).into(), None, || host.clone());
            } else if rule.is_blanket() {
                strongest.note(rule, rule.applies(scene).into(), None, || "this request".into());
            }
        }
        if scene.line.is_cut {
            let is_about_it = |rule: &&Rule| rule.is_wary() && rule.hosts.is_empty();
            for rule in
                self.file.rules.iter().filter(is_about_it).filter(|rule| rule.applies(scene))
            {
                strongest.note(rule, Match::Maybe, None, || "what is too long to be read".into());
            }
        }
        strongest.verdict.map(|(_, verdict)| verdict)
    }

    /// For one command, with those that it runs.
    pub(crate) fn allowing_command(
        &self,
        (calls, reaches): (&[Call], &[Reach]),
        scene: &Scene<'_>,
    ) -> Option<&Rule> {
        let is_fit = |rule: &&Rule| {
            let is_excepted = |call: &Call| {
                let own = |it: &&CommandPattern| is_about(it, &call.words[0]);
                rule.commands
                    .except
                    .iter()
                    .filter(own)
                    .any(|it| means(it, call, scene) != Match::No)
            };
            rule.applies(scene)
                && !calls.iter().any(is_excepted)
                && (rule.paths.is_empty() || stays_within(rule, calls, reaches, scene))
        };
        let spelt = scene.forms(calls).into_iter().find_map(|form| {
            let patterns = self.patterns(form.words[0].0);
            let spelt = patterns.filter(|(rule, pattern)| !rule.is_wary() && pattern.spells(&form));
            spelt.map(|(rule, _)| rule).find(is_fit)
        });
        // A variable in front is allowed only where a pattern spells it out.
        spelt
            .or_else(|| self.allowing(scene, |_| false).filter(|_| calls[0].assignments.is_empty()))
    }

    /// The first allow without `commands` that is for everything, or `has` what is asked.
    pub(crate) fn allowing(&self, scene: &Scene<'_>, has: impl Fn(&Rule) -> bool) -> Option<&Rule> {
        let mut rules = self.willing.iter().map(|rule| &self.file.rules[*rule]);
        rules.find(|rule| (rule.is_blanket() || has(rule)) && rule.applies(scene))
    }

    /// The rule that would let the agent read or edit the file of a redirection.
    fn allowing_file(&self, file: &Touched, scene: &Scene<'_>) -> Option<&Rule> {
        let is_for_it = |rule: &&Rule| {
            (rule.is_blanket() || rule.has_path(&file.place, scene.project.as_ref()))
                && file.act.is_some_and(|act| rule.applies_as(act, scene))
        };
        let first =
            |rules: &[usize]| rules.iter().map(|rule| &self.file.rules[*rule]).find(is_for_it);
        first(&self.willing).filter(|_| first(&self.wary).is_none())
    }

    /// The rule that allows each part of a request, or the first part that none does.
    fn allowances(&self, scene: &Scene<'_>) -> Result<Vec<&Rule>, String> {
        let (case, files) = (scene.case, &scene.files.touched);
        match case.act {
            Act::Shell => {
                let commands = scene.commands().map(|command| {
                    self.allowing_command(command, scene).ok_or_else(|| lack(command.0, scene))
                });
                let files = files.iter().map(|file| {
                    let verb = if file.act == Some(Act::Edit) { "writing" } else { "reading" };
                    self.allowing_file(file, scene).ok_or(format!("{verb} {}", file.place.real[0]))
                });
                commands.chain(files).collect()
            }
            Act::Read | Act::Edit if !case.has_more && !files.is_empty() => {
                let rule = |Touched { place, .. }: &Touched| {
                    let rule =
                        self.allowing(scene, |rule| rule.has_path(place, scene.project.as_ref()));
                    rule.ok_or_else(|| place.real[0].clone())
                };
                files.iter().map(rule).collect()
            }
            _ => {
                let host = scene.host.as_deref();
                let rule = self.allowing(scene, |rule| host.is_some_and(|it| rule.has_host(it)));
                Ok(vec![rule.ok_or(host.unwrap_or("this request"))?])
            }
        }
    }

    fn patterns(&self, program: &Word) -> impl Iterator<Item = (&Rule, &CommandPattern)> + use<'_> {
        let about = [&program.program(), "*"].map(|program| self.by_program.get(program));
        let found = about.into_iter().flatten().flatten();
        let rules = &self.file.rules;
        found.map(|&(rule, index)| (&rules[rule], &rules[rule].commands.any[index]))
    }
}

impl Rules for RuleSet {
    fn judge(&self, case: &Case) -> Verdict {
        let scene = self.scene(case);
        if let Some(objection) = self.objection(&scene) {
            return objection;
        }
        let allowances = match scene.doubt {
            Some(doubt) => Err(doubt.to_owned()),
            None => self.allowances(&scene).map_err(|part| format!("no rule allows {part}")),
        };
        let rules = match allowances {
            Ok(rules) => rules,
            Err(why) => return Verdict::new(Decision::Ask, None, why),
        };
        let mut names = Vec::new();
        for Rule { name, .. } in rules {
            names.extend(Some(name.as_str()).filter(|name| !names.contains(name)));
        }
        let why = match case.act {
            Act::Shell => "every command in it is allowed",
            _ => "all that it asks is allowed",
        };
        Verdict::new(Decision::Allow, Some(names.join(" + ")), why)
    }
}

#[derive(Default)]
struct Objections {
    verdict: Option<(Match, Verdict)>,
}

impl Objections {
    /// `found` is a file that the request does not name. The model is told, so that it can leave it out.
    fn note(&mut self, rule: &Rule, fit: Match, found: Option<&str>, what: impl Fn() -> String) {
        let decision = if fit == Match::Yes { rule.decision } else { Decision::Ask };
        let is_stronger =
            self.verdict.as_ref().is_none_or(|it| (it.1.decision, it.0) < (decision, fit));
        if fit == Match::No || !is_stronger {
            return;
        }
        let verb = match (fit, found) {
            (Match::Yes, None) => "matches",
            (Match::Yes, Some(_)) => "reaches",
            (_, None) => "may match",
            (_, Some(_)) => "may reach",
        };
        let mut verdict =
            Verdict::new(decision, Some(rule.name.clone()), format!("it {verb} {}", what()));
        let hint = found.map(|path| match &rule.reason {
            Some(reason) => format!("{reason} The command would reach {path}."),
            None => {
                format!("The user's rule \"{}\" denies {path}, which this would reach.", rule.name)
            }
        });
        verdict.reason = hint.or(rule.reason.clone()).filter(|_| decision == Decision::Deny);
        self.verdict = Some((fit, verdict));
    }
}

fn means(pattern: &CommandPattern, call: &Call, scene: &Scene<'_>) -> Match {
    let is_same_path = |own: &str, path: &str| {
        let named = |path, from| scene.around.place_as_named(path, from).map(|it| it.named);
        let (own, mut from) = (named(own, None), call.folders.iter().map(Some).chain([None]));
        own.is_some() && !path.is_empty() && from.any(|from| named(path, from) == own)
    };
    let fit = pattern.means(&call.assignments, (&call.words, &call.arguments), &is_same_path);
    if call.origin == Origin::Guess { fit.min(Match::Maybe) } else { fit }
}

fn is_about(pattern: &CommandPattern, program: &Word) -> bool {
    ["*", &program.program()].contains(&pattern.program().as_str())
}

/// Whether the first of the calls is an exception from a deny or an ask.
fn is_excepted(rule: &Rule, calls: &[Call], scene: &Scene<'_>) -> bool {
    let spells = |form| rule.commands.except.iter().any(|it| it.spells(form));
    !rule.commands.except.is_empty() && scene.forms(&calls[..1]).iter().any(spells)
}

/// Whether a command works in the project, and on nothing but the rule's paths.
fn stays_within(rule: &Rule, calls: &[Call], reaches: &[Reach], scene: &Scene<'_>) -> bool {
    let has = |place| rule.has_path(place, scene.project.as_ref());
    let mut folders = calls.iter().flat_map(|call| &call.folders);
    // A variable could be any path, or a secret.
    calls
        .iter()
        .all(|call| !call.folders.is_empty() && call.words.iter().all(|it| it.unknown.is_none()))
        && folders.all(|folder| scene.is_in_project(folder) || has(folder))
        && reaches.iter().flat_map(|it| &it.touched).all(|it| has(&it.place))
}

/// A command that no rule allows, with the word that no `*` stands for, if it has one.
fn lack(calls: &[Call], scene: &Scene<'_>) -> String {
    let command = shown(&[&calls[0].assignments[..], &calls[0].words].concat());
    match scene.forms(calls)[0].words.iter().find(|(_, acts)| *acts) {
        Some((word, _)) => {
            format!("{command}, in which `{}` could write or run something", word.text)
        }
        None => command,
    }
}

/// Without what its globs come to.
fn shown(command: &[Word]) -> String {
    let written = command.iter().filter(|word| !word.is_match);
    format!("`{}`", Vec::from_iter(written.map(|word| word.text.as_str())).join(" "))
}
