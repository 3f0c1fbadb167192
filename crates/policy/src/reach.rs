//! The paths that a command names, and the folders that it goes through.

use tapline_core::policy::Act;

use crate::commands::Match;
use crate::disk::{Disk, Filter, Sieve};
use crate::line::{Call, Origin};
use crate::programs::{FILE_TYPES, Kind, Language, Operands, Walk};
use crate::shell::assignment;
use crate::surroundings::{Entry, Place};

const MAX_NAME_BYTES: usize = 255;
/// Past this many paths of one request, links are not followed, and it is not allowed.
pub(crate) const MAX_PLACES: usize = 4096;
/// Past this many, paths are not looked at.
const MAX_NAMED_PLACES: usize = 100_000;
/// A command can name them without reading or writing a file.
const STREAMS: [&str; 5] = ["-", "/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

#[derive(Debug, Default)]
pub(crate) struct Reach {
    pub(crate) touched: Vec<Touched>,
    /// The folders that it goes through. What passes the sieve is touched as the folder is.
    pub(crate) trees: Vec<(Touched, Sieve)>,
    /// Words and input that could have a path in them.
    pub(crate) texts: Vec<String>,
    /// There is no telling where one of its paths leads.
    pub(crate) is_lost: bool,
    /// Its paths count for all that is in them.
    pub(crate) sweeps: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Touched {
    pub(crate) place: Place,
    /// `Read` or `Edit`, if it is known.
    pub(crate) act: Option<Act>,
    pub(crate) fit: Match,
    /// It was found in a folder, and is not named.
    pub(crate) is_found: bool,
}

impl Touched {
    pub(crate) fn named(place: Place, act: Option<Act>, fit: Match) -> Self {
        Self { place, act, fit, is_found: false }
    }
}

/// Gathers one request's paths.
pub(crate) struct Gatherer<'a> {
    pub(crate) disk: &'a Disk<'a>,
    /// Something in the line takes what is printed for arguments, as `xargs` does.
    pub(crate) is_fed: bool,
    pub(crate) places: usize,
}

impl Gatherer<'_> {
    pub(crate) fn has_missed(&self) -> bool {
        self.places > MAX_NAMED_PLACES
    }

    pub(crate) fn of_call(&mut self, call: &Call) -> Reach {
        let Call { words, arguments, folders, .. } = call;
        let (program, mut reach) = (arguments.program, Reach::default());
        let mut paths: Vec<(&str, Option<Act>)> = Vec::new();
        let by_path = Some(words[0].text.as_str()).filter(|it| it.contains('/'));
        let assigned = call.assignments.iter().filter_map(|it| Some(assignment(&it.text)?.1));
        paths.extend(by_path.into_iter().chain(assigned).map(|path| (path, None)));
        paths.extend(arguments.tails.iter().map(|tail| (tail.text(words), None)));
        let is_finder = program.operands == Operands::Listed && program.walk.is_some();
        let opens_finds = is_finder && (self.is_fed || !arguments.acting(words).is_empty());
        for option in &arguments.options {
            let is_path = match option.kind {
                Kind::Text => opens_finds && option.is_among("-name -path"),
                Kind::Folder => false,
                _ => true,
            };
            let values = option.value.filter(|_| is_path).map(|it| it.text(words));
            paths.extend(values.into_iter().flat_map(with_parts).map(|path| (path, None)));
        }

        let script = arguments.script();
        let operands = arguments.after_verb().filter(|at| Some(*at) != script);
        let mut operands = Vec::from_iter(operands.map(|at| words[at].text.as_str()));
        let is_in_place = program.script == Some(Language::Sed) && arguments.has("-i");
        let act = match program.operands {
            Operands::Changed | Operands::Moved => Some(Act::Edit),
            Operands::Read if is_in_place => Some(Act::Edit),
            Operands::Read | Operands::Copied => Some(Act::Read),
            _ => None,
        };
        let mut copies = Vec::new();
        if matches!(program.operands, Operands::Copied | Operands::Moved) {
            let target = arguments.options.iter().find(|it| it.is_among("-t"));
            let target = target.and_then(|it| it.value).map(|it| it.text(words));
            if let Some(target) = target.or_else(|| operands.pop()) {
                let names =
                    operands.iter().filter_map(|it| it.trim_end_matches('/').rsplit('/').next());
                copies.extend(names.map(|name| format!("{target}/{name}")));
                copies.retain(|_| self.is_folder(target, folders));
                paths.push((target, Some(Act::Edit)));
            }
        }
        paths.extend(copies.iter().map(|path| (path.as_str(), Some(Act::Edit))));
        let walk = program.walk.as_ref().filter(|walk| match program.operands {
            Operands::Listed => opens_finds,
            _ if arguments.has(walk.only_lists) => self.is_fed,
            _ => arguments.has(walk.with) || self.compares_outside_git(call, &operands),
        });
        let reads_pipe = call.is_piped || call.input.is_some();
        let starts_here = match walk {
            _ if program.operands == Operands::Listed => true,
            Some(walk) if matches!(program.operands, Operands::Read | Operands::Revisions) => {
                walk.with != "*" || !reads_pipe
            }
            _ => false,
        };
        let mut roots = operands.clone();
        if is_finder {
            let is_leading =
                |at: usize| words[at].text.len() == 2 || words[at].text.starts_with("-O");
            let expression = arguments.options.iter().find(|it| !is_leading(it.at));
            let starts =
                arguments.after_verb().filter(|at| expression.is_none_or(|it| *at < it.at));
            roots.truncate(starts.count());
            roots.retain(|it| !["!", "("].contains(it));
        }
        // Of these programs, the pattern is not told from the folders.
        let is_lone_pattern = program.script.is_none()
            && roots.len() == 1
            && ["ag", "ack"].contains(&words[0].program().as_str());
        if starts_here && (roots.is_empty() || is_lone_pattern) {
            roots.push(".");
            paths.push((".", None));
        }
        for operand in operands {
            match program.operands {
                Operands::Text if !self.is_fed => {}
                Operands::Read | Operands::Listed | Operands::Changed => paths.push((operand, act)),
                _ => paths.extend(with_parts(operand).map(|path| (path, act))),
            }
        }

        let fit = if call.origin == Origin::Guess { Match::Maybe } else { Match::Yes };
        for (path, act) in paths {
            let places = self.places(path, folders, &mut reach);
            reach.touched.extend(places.into_iter().map(|place| Touched::named(place, act, fit)));
        }
        if let Some(walk) = walk {
            let (sieve, is_exact) = sieve(walk, call);
            let fit = if is_exact && !is_finder { fit } else { Match::Maybe };
            for root in roots {
                let places = self.places(root, folders, &mut reach).into_iter();
                reach.trees.extend(places.map(|it| (Touched::named(it, act, fit), sieve.clone())));
            }
        }
        let takes_text =
            matches!(program.operands, Operands::Read | Operands::Revisions | Operands::Changed);
        reach.texts.extend(call.input.clone().filter(|_| !takes_text || self.is_fed));
        reach.sweeps = program.walk.is_some()
            && matches!(program.operands, Operands::Changed | Operands::Copied | Operands::Moved);
        reach
    }

    /// Where a path leads from each of the folders.
    pub(crate) fn places(&mut self, path: &str, from: &[Place], reach: &mut Reach) -> Vec<Place> {
        if path.is_empty() || STREAMS.contains(&path) {
            return Vec::new();
        }
        reach.texts.push(path.to_owned());
        if path.split('/').any(|name| name.len() > MAX_NAME_BYTES) {
            return Vec::new();
        }
        let is_absolute = path.starts_with(['/', '~']);
        let count = if is_absolute { 1 } else { from.len().max(1) };
        let mut places = Vec::new();
        for from in (0..count).map(|at| from.get(at)) {
            self.places += 1;
            if self.has_missed() {
                break;
            }
            let around = self.disk.around;
            let place = (self.places <= MAX_PLACES).then(|| around.place(path, from)).flatten();
            reach.is_lost |= place.is_none() && (from.is_some() || path.starts_with('/'));
            places.extend(place.or_else(|| around.place_as_named(path, from)));
        }
        places
    }

    fn is_folder(&self, path: &str, from: &[Place]) -> bool {
        let around = self.disk.around;
        let mut places = from.iter().filter_map(|from| around.place(path, Some(from)));
        places.any(|place| (around.look)(&place.real[0]) != Entry::File)
    }

    /// Given two paths that are not both in its repository, `git diff` compares whole folders.
    fn compares_outside_git(&self, call: &Call, operands: &[&str]) -> bool {
        let is_diff = call.arguments.verb.is_some_and(|at| call.words[at].text == "diff");
        is_diff
            && operands.len() == 2
            && call.folders.iter().any(|folder| {
                operands.iter().any(|it| it.starts_with(['/', '~', '$']) || it.starts_with(".."))
                    || !self.disk.is_in_repository(folder)
            })
    }
}

/// A word, and what could be a path in it: `of=PATH`, `@PATH`, `HEAD:PATH`.
fn with_parts(word: &str) -> impl Iterator<Item = &str> {
    let part = |mark| word.split_once(mark).map(|(_, part)| part);
    let after_colon = word.rsplit_once(':').map(|(_, part)| part).filter(|it| !it.starts_with('/'));
    let after_at = part('@').filter(|_| word.starts_with('@') || word.contains("=@"));
    [Some(word), part('='), after_at, after_colon].into_iter().flatten()
}

/// With whether it takes no more than the program does.
fn sieve(walk: &Walk, call: &Call) -> (Sieve, bool) {
    let Call { words, arguments, .. } = call;
    let (mut sieve, mut is_exact) = (Sieve::default(), true);
    sieve.follows_links = arguments.has(walk.follows_links);
    sieve.skips_hidden = !arguments.has(walk.sees_hidden);
    sieve.skips_ignored = !arguments.has(walk.sees_ignored);
    // find's names narrow only a plain list of tests, up to its first action.
    let is_finder = arguments.program.operands == Operands::Listed;
    let is_branched =
        is_finder && words.iter().any(|it| ["-o", "-or", "-not", "!", ","].contains(&&*it.text));
    let options = arguments.options.iter().take_while(|it| {
        !is_finder
            || !(is_branched || it.kind == Kind::Act || it.is_among("-print -print0 -printf"))
    });
    for option in options {
        let Some(value) = option.value else { continue };
        let is_known = option.is_sure && words[value.at].unknown.is_none();
        let glob = Some(value.text(words)).filter(|_| is_known);
        let negated = glob.and_then(|it| it.strip_prefix('!')).filter(|_| !walk.types.is_empty());
        if option.is_among(walk.types) {
            let known = FILE_TYPES.iter().find(|(name, _)| Some(*name) == glob);
            let known = known.filter(|_| !arguments.has("--type-add"));
            is_exact &= known.is_some();
            sieve.add(Filter::Type, known.map_or("*", |(_, glob)| glob));
        } else if let Some(glob) = negated.filter(|_| option.is_among(walk.only)) {
            sieve.add(Filter::Except, glob);
            sieve.add(Filter::ExceptFolders, glob.strip_suffix("/**").unwrap_or(glob));
        } else if option.is_among(walk.only) {
            sieve.add(Filter::Only, glob.unwrap_or("*"));
        }
        let glob = glob.filter(|_| option.kind == Kind::Text).unwrap_or_default();
        if option.is_among(walk.except) {
            sieve.add(Filter::Except, glob);
        }
        if option.is_among(walk.except_folders) {
            sieve.add(Filter::ExceptFolders, glob);
        }
    }
    (sieve, is_exact)
}
