//! What is known about an agent, and what follows from it. The facts are in `table.rs`.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tapline_core::Profile;

use crate::envelope::{Envelope, Limit, Refusal};
use crate::error::UnknownWord;
use crate::event::Event;
use crate::files;
use crate::payload::Payload;
use crate::release::Release;
use crate::table;
use crate::tool::ToolKind;
use crate::watch::Watch;

/// A coding agent that can call `tapline hook`.
///
/// ```
/// use tapline_hooks::{Agent, Event};
///
/// let copilot = Agent::named("copilot")?;
/// let reply = copilot.render_context(Event::SessionStart, "on branch main");
/// assert_eq!(reply, "{\"additionalContext\":\"on branch main\"}\n");
/// # Ok::<(), tapline_hooks::UnknownWord>(())
/// ```
#[derive(Debug)]
pub struct Agent {
    pub(crate) name: &'static str,
    pub(crate) programs: &'static [&'static str],
    /// Paths whose presence shows that a project uses this agent.
    pub(crate) traces: &'static [&'static str],
    pub(crate) file: &'static str,
    /// Another file beside it, in which a person may have registered tapline by hand.
    pub(crate) second_file: Option<&'static str>,
    /// The files whose hooks apply to every project. Each starts at `~` or at a `$VARIABLE`.
    pub(crate) user_files: &'static [&'static str],
    /// The key under which a reply carries a message for the person.
    pub(crate) notice_key: Option<&'static str>,
    pub(crate) layout: Layout,
    pub(crate) timeout_unit: Duration,
    /// The variable in which it names the project to a hook.
    pub(crate) project_variable: Option<&'static str>,
    pub(crate) hooks: &'static [NativeHook],
    pub(crate) tools: &'static [(&'static str, ToolKind)],
    pub(crate) quirks: &'static [Quirk],
    pub(crate) guest: Option<Guest>,
    /// What a person must still do before the agent runs a project's hooks.
    pub(crate) trust_step: Option<&'static str>,
    pub(crate) watch: Option<&'static Watch>,
    /// Its name in spec-kit, and the file in which spec-kit registers its own hooks.
    pub(crate) spec_kit: (&'static str, &'static str),
}

/// One event as one agent has it. An agent may have a second, for a tool that failed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NativeHook {
    pub(crate) event: Event,
    pub(crate) name: &'static str,
    pub(crate) envelope: Envelope,
    pub(crate) refusal: Option<Refusal>,
    pub(crate) limit: Limit,
    /// How long the agent is told to wait.
    pub(crate) timeout: Duration,
}

/// How an agent's configuration lists hooks.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Layout {
    Json(JsonLayout),
    /// `[[hooks.EVENT]]` groups, each with `[[hooks.EVENT.hooks]]` entries.
    TomlGroups,
    /// `[[hooks]]` entries that name their event.
    TomlList,
    /// The plugin file, which for a user goes under this folder of `~/.config`.
    Plugin {
        user_folder: &'static str,
        /// The variable that replaces that folder.
        user_variable: Option<&'static str>,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct JsonLayout {
    /// The events are under `hooks`, not at the top.
    pub(crate) wrapped: bool,
    /// An event lists groups, each with its own `hooks`, rather than entries.
    pub(crate) grouped: bool,
    /// The file needs `"version": 1`.
    pub(crate) versioned: bool,
    pub(crate) command_key: &'static str,
    pub(crate) timeout_key: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// It fires the prompt event again, with an empty prompt, after each tool.
    RepeatsPrompt,
    /// It puts the session-start context in front of the prompt that hooks see.
    PrefixesPrompt,
    /// It shows a successful hook's stderr to the user as a message.
    ShowsStderr,
    /// A comment in its JSON silently switches every hook off.
    RejectsComments,
    /// Its older versions load only a plugin that is a function.
    OlderPluginShape,
    /// It trusts a hook by its position in the file, and skips one that has moved.
    TrustsByPosition,
    /// In a linked worktree it takes hooks from the main checkout.
    ReadsMainCheckout,
}

/// How to recognise an agent that also runs the hooks in Claude's settings. A variable alone
/// would also be inherited by a Claude started from that agent's shell.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Guest {
    pub(crate) variable: Option<&'static str>,
    pub(crate) payload_field: Option<&'static str>,
}

impl Agent {
    /// Every supported agent.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        table::AGENTS.iter()
    }

    /// The agent with this name, such as `claude`, or whose program has it, such as `kilo`.
    pub fn named(name: &str) -> Result<&'static Self, UnknownWord> {
        Self::all()
            .find(|agent| agent.name == name || agent.programs.contains(&name))
            .ok_or_else(|| UnknownWord::new("agent", name, Self::all().map(Self::name)))
    }

    /// Its name on tapline's command line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it loads tapline's plugin, rather than calling commands named in its settings.
    pub fn uses_plugin(&self) -> bool {
        matches!(self.layout, Layout::Plugin { .. })
    }

    /// Whether the project at `root` holds files of this agent's.
    pub fn is_in_project(&self, root: &Path) -> bool {
        self.traces.iter().any(|trace| root.join(trace).exists())
    }

    /// Whether its program is on `PATH`.
    pub fn is_on_path(&self) -> bool {
        self.programs.iter().any(|program| which::which(program).is_ok())
    }

    /// Runs its program for the first two numbers of its `--version`, waiting 20 s at most.
    pub fn installed_version(&self) -> Option<(u32, u32)> {
        let mut command = std::process::Command::new(self.programs.first()?);
        command.arg("--version");
        let printed = crate::process::printed_by(command, Duration::from_secs(20))?;
        printed.split_whitespace().find_map(|word| {
            let mut numbers = word.trim_start_matches('v').split('.').map(str::parse);
            let version = (numbers.next()?.ok()?, numbers.next()?.ok()?);
            // Development builds call themselves 0.0.0.
            Some(version).filter(|version| *version != (0, 0))
        })
    }

    /// For OpenCode, what the installed release can do. It runs [`Self::installed_version`].
    pub fn release(&self) -> Option<Release> {
        self.has(Quirk::OlderPluginShape).then(|| self.installed_version())?.map(Release::new)
    }

    /// What a person must still do, or should know, after an install for every project.
    pub fn user_step(&self) -> Option<&'static str> {
        self.watch.map(|watch| watch.next_step).or(self.trust_step)
    }

    /// Its name in events, such as `claude-code`, if `tapline up` can watch it.
    pub fn profile(&self) -> Option<&'static str> {
        Profile::known_as(self.name).map(|profile| profile.name)
    }

    /// Its own name for `event`, if it has that event.
    pub fn native_event(&self, event: Event) -> Option<&'static str> {
        self.hook(event).map(|hook| hook.name)
    }

    /// Its own name for its tool of a portable `kind`: `shell`, `read`, `edit` or `write`.
    pub fn native_tool(&self, kind: &str) -> Option<&'static str> {
        self.tools.iter().find(|(_, known)| known.names().contains(&kind)).map(|(name, _)| *name)
    }

    /// The envelope in which `text` reaches its model at `event`.
    pub fn envelope(&self, event: Event, text: &str) -> Envelope {
        self.hook(event).map_or(Envelope::Suppress, |hook| hook.envelope_for(text))
    }

    /// What a hook prints to give the model `text`: cut to the agent's limit, in its envelope.
    pub fn render_context(&self, event: Event, text: &str) -> String {
        self.hook(event).map(|hook| hook.render_context(text)).unwrap_or_default()
    }

    /// What a hook prints, exiting with 0, to refuse `event`; `None` if the agent has no way.
    pub fn render_refusal(&self, event: Event, reason: &str) -> Option<String> {
        let hook = self.hook(event)?;
        Some(hook.refusal?.render(&hook.limit.fit(reason), hook.name))
    }

    pub(crate) fn hook(&self, event: Event) -> Option<&'static NativeHook> {
        self.hooks.iter().find(|hook| hook.event == event)
    }

    /// How long it waits for `hook`, in words.
    pub(crate) fn patience(&self, hook: &NativeHook) -> String {
        format!("{} waits only {} s at {}", self.name, hook.timeout.as_secs(), hook.event)
    }

    /// Each user-wide file that this environment gives it: as the table names it, and its path.
    pub(crate) fn user_files(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        self.user_files.iter().filter_map(|pattern| Some((*pattern, files::expanded(pattern)?.0)))
    }

    /// The other agent that is running this one's hook, if one is.
    pub(crate) fn guest_in(&self, payload: &Payload<'_>) -> Option<&'static Self> {
        Self::all().filter(|_| *self == table::CLAUDE).find(|agent| {
            agent.guest.is_some_and(|guest| {
                guest.variable.is_none_or(|variable| env::var_os(variable).is_some())
                    && guest.payload_field.is_none_or(|field| payload.has(field))
            })
        })
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}

impl NativeHook {
    fn envelope_for(&self, text: &str) -> Envelope {
        match self.envelope {
            Envelope::Plain if text.trim_start().starts_with(['[', '{']) => {
                Envelope::HookSpecificOutput
            }
            envelope => envelope,
        }
    }

    pub(crate) fn render_context(&self, text: &str) -> String {
        let envelope = self.envelope_for(text);
        let mut reply = envelope.render(&self.limit.fit(text), self.name);
        if envelope == Envelope::Plain && !text.is_empty() {
            reply.push('\n');
        }
        reply
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Agent {}
