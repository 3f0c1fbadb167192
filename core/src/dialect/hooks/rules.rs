//! Which hooks a rule can answer. It answers at once, so its hook is held even where that hides the
//! terminal's prompt from a person who is there.

use serde_json::Value;

use super::payloads::input;
use super::terminal::{Held, OpenAsk, Setting, Terminal};
use super::{Event, Line, calls};
use crate::Id;
use crate::moment::{DENY, Moment, Permission, Wants};
use crate::policy::Decision;
use crate::profile::Hooked;

impl Line<'_> {
    /// What it asks, if it is the hook that can refuse a call.
    pub(crate) fn permission(&self, agent: Hooked) -> Option<Box<Permission>> {
        let decider = if agent == Hooked::Gemini { Event::BeforeTool } else { Event::Permission };
        let wants = (self.event() == decider)
            .then(|| calls::wants(&self.payload.tool_name, &input(self), &Value::Null));
        if let Some(Wants::Permission(asked)) = wants { Some(asked) } else { None }
    }

    /// Whether it has to be held for this decision, and would not be for a person who is there.
    pub(crate) fn is_held_for(&self, decision: Decision, agent: Hooked) -> bool {
        let can_carry = match decision {
            Decision::Allow => self.can_allow(agent),
            Decision::Ask => false,
            Decision::Deny => true,
        };
        let is_plan = agent != Hooked::Claude && calls::is_plan(&self.payload.tool_name);
        can_carry && !is_plan && !self.leaves_prompt_live(agent)
    }

    /// Whether `hear` holds it for a person who is away.
    pub(crate) fn can_allow(&self, agent: Hooked) -> bool {
        agent != Hooked::Gemini && !self.denials
    }
}

impl Terminal {
    /// Asks about a hook that has been heard, and that can refuse its call but never allow it.
    pub(crate) fn hold_to_refuse(
        &mut self,
        hook: Id,
        line: &Line<'_>,
        setting: &Setting<'_>,
        moments: &mut Vec<Moment<'_>>,
    ) -> Held {
        let Some(mut open) = self.ask_of(line, setting) else { return Held::No };
        if let Wants::Permission(asked) = &mut open.ask.wants {
            asked.options = DENY;
        }
        moments.push(Moment::Ask(Box::new(open.ask.clone())));
        self.asks.push(OpenAsk { hook: Some(hook), ..open });
        Held::Yes { replaces: None }
    }

    fn ask_of(&mut self, line: &Line<'_>, setting: &Setting<'_>) -> Option<OpenAsk> {
        // The same hook, after its link was lost.
        self.asks.retain(|known| known.ask.id != setting.name);
        if self.asks.len() >= crate::limits::REQUESTS_PER_SESSION {
            return None;
        }
        let heard = self.unconfirmed.pop_if(|open| open.ask.id == setting.name);
        heard.or_else(|| {
            Some(self.new_ask(&line.payload.tool_name, input(line), Value::Null, setting))
        })
    }
}
