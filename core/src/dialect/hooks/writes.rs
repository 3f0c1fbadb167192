//! Which hook carries an answer, a cancel or a prompt to a session, and what that proves.

use serde_json::Value;

use super::replies::{self, Output};
use super::terminal::{Held, Setting, Terminal};
use crate::dialect::Action;
use crate::moment::{Canceller, Moment, Outcome, Text};
use crate::profile::Hooked;
use crate::tasks::Prompt;
use crate::{Errand, Id};

/// How a write goes out.
#[derive(Debug)]
pub(crate) enum Way {
    Hook(Id, Output),
    Errand(Errand),
    NextHook,
}

impl Terminal {
    /// Whether `action` can go out at all. `None` while another of its kind waits.
    pub(crate) fn takes(&self, action: &Action, is_away: bool) -> Option<bool> {
        Some(match action {
            Action::Decide { request, .. } | Action::Answer { request, .. } => {
                self.asks.iter().any(|ask| ask.ask.id == *request && ask.hook.is_some())
            }
            Action::Abort => replies::can_cancel(self.agent),
            Action::Prompt { .. } if self.follow_up.is_some() => return None,
            Action::Prompt { .. } => {
                let will_wait = self.is_running && (is_away || self.agent == Hooked::Claude);
                self.inbox().is_some()
                    || self.waiter.is_some()
                    || (will_wait && self.agent != Hooked::Qwen)
            }
        })
    }

    /// How `action` goes out. Its moments have happened only once it has.
    pub(crate) fn write(&mut self, action: &Action, setting: &Setting<'_>) -> Way {
        self.waiting_looks = 0;
        match action {
            Action::Decide { request, decision, .. } => {
                let allows = ["allow", "always", "accept-edits", "ask-edits"].contains(decision);
                self.answer(request, action, Some((*decision).into()), !allows)
            }
            Action::Answer { request, answers, .. } => {
                self.answer(request, action, answers.clone(), answers.is_none())
            }
            Action::Abort => {
                // The run's end may have been heard, and wait to be told.
                self.is_to_stop = self.is_running;
                let Some(hook) = self.asks.iter_mut().find_map(|ask| ask.hook.take()) else {
                    return Way::NextHook;
                };
                let (output, ends_run) = replies::deny_and_stop(self.agent);
                self.stop_delivered(ends_run);
                Way::Hook(hook, output)
            }
            Action::Prompt { prompt: Prompt { text, .. }, .. } => {
                if let Some(errand) = self.message(text, setting) {
                    // Claude Code may refuse a message, so only its hook or its log is proof.
                    if self.agent != Hooked::Claude {
                        self.followed_up(text, setting);
                    }
                    Way::Errand(errand)
                } else if let Some(hook) = self.waiter.take() {
                    self.followed_up(text, setting);
                    Way::Hook(hook, replies::follow_up(self.agent, text))
                } else {
                    self.follow_up = Some(text.clone());
                    Way::NextHook
                }
            }
        }
    }

    /// Without a `reply`, the action declines a form.
    fn answer(&mut self, id: &str, action: &Action, reply: Option<Value>, is_no: bool) -> Way {
        let Some(index) = self.asks.iter().position(|ask| ask.ask.id == id) else {
            return Way::NextHook;
        };
        let ask = &mut self.asks[index];
        let output = replies::answer(self.agent, ask, action);
        let way = ask.hook.take().map_or(Way::NextHook, |hook| Way::Hook(hook, output));
        // A yes in the terminal leaves the hook running, and a late deny is ignored. The call's end tells.
        ask.is_denied = is_no && ask.is_prompt_live && self.has_status;
        if !ask.is_denied {
            let (request, call) = (Text::owned(id), self.asks.remove(index).ask.call);
            self.moments.push(Moment::Settled { request, reply });
            self.refuse_call(call.filter(|_| is_no));
        }
        way
    }

    pub(super) fn wait_for_follow_up(
        &mut self,
        hook: Id,
        may_wait: bool,
        setting: &Setting<'_>,
    ) -> Held {
        if !(may_wait && setting.takes_prompts) {
            return Held::No;
        }
        match self.follow_up.take() {
            Some(text) => {
                let output = replies::follow_up(self.agent, &text);
                self.once_printed(output, |terminal| terminal.followed_up(&text, setting))
            }
            None => Held::Yes { replaces: self.waiter.replace(hook) },
        }
    }

    fn followed_up(&mut self, text: &str, setting: &Setting<'_>) {
        self.finish_ending();
        self.moments.push(Moment::Prompt {
            id: Text::owned(&format!("{}-sent", setting.name)),
            text: Some(Text::owned(text)),
        });
        self.last_status = None;
        self.owes_echo = matches!(self.agent, Hooked::Copilot | Hooked::Gemini);
        self.begin_run(setting);
    }

    /// No hook follows a stop. Where the agent keeps a status, that shows whether it worked.
    pub(super) fn stop_delivered(&mut self, ends_run: bool) {
        self.moments.push(Moment::Stopping { is_delivered: ends_run });
        if ends_run && !self.has_status {
            self.end_run(Outcome::Cancelled(Canceller::User));
        }
    }
}
