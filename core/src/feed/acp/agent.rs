//! One process of the agent, which holds one session.
//!
//! ```text
//! greeting ─▶ opening ─▶ tuning ─▶ resting ◀─▶ working
//! ```
//!
//! A prompt in the middle of a turn would cancel it, so prompts wait here for their own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::{CLIENT_METHOD_NAMES as METHODS, InitializeResponse};
use serde_json::Value;

use super::turn::{Totals, Turn};
use super::{Choices, News};
use crate::dialect;
use crate::dialect::acp::requests::{self, Request};
use crate::dialect::acp::{self, Update, settings};
use crate::effects::Effects;
use crate::framing::{Lines, TooLarge};
use crate::moment::{Canceller, Fault, Moment, Outcome, Text};
use crate::profile::Hooked;
use crate::refusal::Refusal;
use crate::tasks::{Image, Prompt, Task};
use crate::{Failure, Id, limits};

const OPENING_TIMEOUT: Duration = Duration::from_secs(100);
/// An agent that has not ended its turn this long after a cancel is ended itself.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(4);
const REST: Duration = Duration::from_secs(10 * 60);

const NO_REOPENING: Refusal =
    Refusal::new("refused", "session-ended", "this agent cannot open a session again");

#[derive(Debug)]
pub(super) struct Agent {
    pub(super) link: Id,
    pub(super) known: Option<Hooked>,
    lines: Lines,
    pub(super) folder: String,
    pub(super) choices: Choices,
    /// It opens a session of its own, and loads none.
    pub(super) is_new: bool,
    pub(super) session: Option<Arc<str>>,
    pub(super) version: Option<String>,
    takes_images: bool,
    step: Step,
    /// When the step has lasted too long.
    pub(super) due: Option<Duration>,
    /// Only this one awaits its answer.
    last_request: u64,
    queue: VecDeque<Queued>,
    pub(super) turn: Turn,
    pub(super) totals: Totals,
    pub(super) news: Vec<News>,
}

#[derive(Debug)]
enum Step {
    Greeting,
    Opening,
    /// With the requests that are still to be made.
    Tuning(Vec<Request>),
    Resting,
    Working,
    Gone,
}

#[derive(Debug)]
struct Queued {
    prompt: Prompt,
    /// The start or the write that waits to hear that it was taken. `None` once that has heard, and
    /// so has the session.
    order: Option<Id>,
}

impl Agent {
    /// `order` is the start of a new task, or the write of a prompt for a session that exists.
    pub(super) fn new(
        link: Id,
        known: Option<Hooked>,
        order: Id,
        Task { session, folder, prompt, .. }: Task,
        choices: Choices,
        effects: &mut Effects,
    ) -> Self {
        let is_new = session.is_none();
        let mut agent = Self {
            link,
            known,
            lines: Lines::default(),
            folder,
            choices,
            is_new,
            totals: Totals::new(known, is_new),
            session,
            version: None,
            takes_images: true,
            step: Step::Greeting,
            due: Some(effects.after(OPENING_TIMEOUT)),
            last_request: 0,
            queue: [Queued { prompt, order: Some(order) }].into(),
            turn: Turn::default(),
            news: Vec::new(),
        };
        agent.request(Request::initialize(), effects);
        agent
    }

    pub(super) fn session(&self) -> Option<&str> {
        self.session.as_deref().filter(|_| !self.is_gone())
    }

    pub(super) fn is_opening(&self) -> bool {
        matches!(self.step, Step::Greeting | Step::Opening | Step::Tuning(_))
    }

    pub(super) fn is_resting(&self) -> bool {
        matches!(self.step, Step::Resting)
    }

    fn is_working(&self) -> bool {
        matches!(self.step, Step::Working)
    }

    pub(super) fn is_gone(&self) -> bool {
        matches!(self.step, Step::Gone)
    }

    /// Why it cannot take a prompt with these images, if it cannot.
    pub(super) fn obstacle(&self, images: &[Image]) -> Option<Refusal> {
        let is_blind = !images.is_empty() && !self.takes_images;
        let is_full = self.queue.len() >= limits::QUEUED_PROMPTS;
        is_blind.then_some(Refusal::NO_IMAGES).or(is_full.then_some(Refusal::OVERLOADED))
    }

    pub(super) fn take(&mut self, prompt: Prompt, order: Id, effects: &mut Effects) {
        self.queue.push_back(Queued { prompt, order: Some(order) });
        self.work(effects);
    }

    pub(super) fn cancel(&mut self, write: Id, effects: &mut Effects) {
        if !self.is_working() {
            return self.news.push(News::Done(write, Err(Refusal::NO_RUN)));
        }
        self.news.push(News::Done(write, Ok(())));
        self.cancel_turn(effects);
        self.due.get_or_insert(effects.after(CANCEL_TIMEOUT));
    }

    pub(super) fn read(&mut self, mut bytes: &[u8], effects: &mut Effects) {
        let mut lines = std::mem::take(&mut self.lines);
        while let Some(line) = lines.next(&mut bytes) {
            match line.map(|line| dialect::text(line).unwrap_or_default()) {
                // Some agents print a banner, or their log, between their messages.
                Ok(text) => serde_json::from_str(&text)
                    .iter()
                    .for_each(|it| self.hear(it, text.len(), effects)),
                Err(TooLarge) => effects.refuse("a message", limits::FRAME_BYTES, "bytes"),
            }
        }
        self.lines = lines;
    }

    pub(super) fn exited(&mut self, result: Result<(), Failure<'_>>, effects: &mut Effects) {
        let refusal = match result {
            Err(Failure::Unreachable(cause)) => Refusal::AGENT_ERROR.because(cause),
            Err(failure) => Refusal::AGENT_ERROR.because(&format!("it exited: {failure}")),
            Ok(()) => Refusal::AGENT_ERROR.because("it exited"),
        };
        let outcome = failure("agent-exited", &refusal.detail);
        self.end(refusal, outcome, effects);
    }

    pub(super) fn expire(&mut self, effects: &mut Effects) {
        if self.due.is_some_and(|due| due <= effects.now) {
            let refusal = Refusal::AGENT_ERROR.because("it did not open a session in time");
            self.end(refusal, Outcome::Cancelled(Canceller::User), effects);
        }
    }

    /// Ends it, and interrupts what it does.
    pub(super) fn dismiss(&mut self, effects: &mut Effects) {
        if self.is_working() {
            self.cancel_turn(effects);
        }
        self.end(Refusal::RESTARTED, Outcome::Cancelled(Canceller::Shutdown), effects);
    }

    /// `refusal` is for those who wait for it to open, and `outcome` for its turn.
    fn end(&mut self, refusal: Refusal, outcome: Outcome, effects: &mut Effects) {
        effects.close(self.link);
        self.due = None;
        let waiting = self.queue.iter().filter_map(|queued| queued.order);
        self.news.extend(waiting.map(|order| News::Done(order, Err(refusal.clone()))));
        let is_dropping = self.queue.drain(..).any(|queued| queued.order.is_none());
        if let Step::Working = std::mem::replace(&mut self.step, Step::Gone) {
            self.finish_words();
            self.news.push(News::CutOff(outcome));
            if is_dropping {
                let words = "the agent ended before it took a queued prompt";
                self.tell(Moment::Busy);
                self.news.push(News::CutOff(failure("prompt-dropped", words)));
            }
        }
    }

    fn hear(&mut self, message: &Value, bytes: usize, effects: &mut Effects) {
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            _ if self.is_gone() => {}
            (None, Some(id)) if *id == self.last_request => {
                let error = message.get("error").filter(|error| !error.is_null());
                let answer = error.map_or(Ok(&message["result"]), |it| Err(acp::fault(it)));
                self.answered(answer, effects)
            }
            (Some(method), Some(id)) if method == METHODS.session_request_permission => {
                let is_raised = self.is_working() && self.ask(id, params, bytes).is_some();
                if !is_raised {
                    effects.send(self.link, requests::choice(id, None));
                }
            }
            (Some(_), Some(id)) => effects.send(self.link, requests::unknown_method(id)),
            (Some("$/cancel_request"), None) => self.withdraw(&params["requestId"], effects),
            (Some(method), None) if method == METHODS.session_update => self.update(params, bytes),
            _ => {}
        }
    }

    /// Outside a turn, all but a title or a cost is the history that a load tells again.
    fn update(&mut self, params: &Value, bytes: usize) {
        let is_its = self.session().is_some_and(|session| params["sessionId"] == session);
        let Some(update) = Update::read(&params["update"]).filter(|_| is_its) else { return };
        let spent = match update {
            Update::Cost(dollars) => self.totals.note_cost(dollars),
            Update::Title(_) => None,
            // Qwen tells the tokens of each answer of its model here, and none of the turn.
            _ => acp::tokens(&params["update"]["_meta"]["usage"]),
        };
        if let Some(usage) = spent.filter(|_| self.is_working()) {
            self.tell(Moment::Spent(usage));
        }
        match update {
            Update::Title(title) if !self.is_opening() => self.tell(Moment::titled(Some(title))),
            _ if !self.is_working() => {}
            Update::Words(text, message_id) => self.add_words(&text, message_id),
            Update::Call(update) => self.update_call(*update, false, bytes),
            Update::Plan(todos) => self.tell(Moment::Todos(todos)),
            Update::Title(_) | Update::Cost(_) => {}
        }
    }

    fn answered(&mut self, answer: Result<&Value, Fault>, effects: &mut Effects) {
        let result = match (std::mem::replace(&mut self.step, Step::Resting), answer) {
            (Step::Resting | Step::Gone, _) => Ok(()),
            (Step::Working, answer) => {
                self.end_turn(answer);
                Ok(())
            }
            (_, Err(Fault { kind, message, .. })) => {
                let is_signed_out = kind.as_deref() == Some(acp::SIGNED_OUT);
                let refusal =
                    if is_signed_out { Refusal::SIGNED_OUT } else { Refusal::AGENT_REFUSED };
                Err(refusal.because(&message.unwrap_or_default()))
            }
            (Step::Greeting, Ok(greeting)) => self.open(greeting, effects),
            (Step::Opening, Ok(opened)) => {
                self.plan_tuning(opened).map(|it| self.tune(it, effects))
            }
            (Step::Tuning(rest), Ok(_)) => {
                self.tune(rest, effects);
                Ok(())
            }
        };
        match result {
            Ok(()) => self.work(effects),
            Err(refusal) => self.end(refusal, Outcome::Unknown, effects),
        }
    }

    fn open(&mut self, greeting: &Value, effects: &mut Effects) -> Result<(), Refusal> {
        let greeting = acp::read::<InitializeResponse>(greeting);
        let greeting = greeting.filter(|it| it.protocol_version == ProtocolVersion::V1);
        let InitializeResponse { agent_capabilities: can, agent_info, .. } =
            greeting.ok_or(Refusal::AGENT_ERROR.because("it does not speak version 1 of ACP"))?;
        (self.version, self.takes_images) =
            (agent_info.map(|it| it.version), can.prompt_capabilities.image);
        if !self.takes_images && self.queue.iter().any(|it| !it.prompt.images.is_empty()) {
            return Err(Refusal::NO_IMAGES);
        }
        let request = match &self.session {
            None => Request::new_session(&self.folder),
            Some(session) if can.load_session => Request::load(session, &self.folder),
            Some(session) if can.session_capabilities.resume.is_some() => {
                Request::resume(session, &self.folder)
            }
            Some(_) => return Err(NO_REOPENING),
        };
        self.step = Step::Opening;
        self.request(request, effects);
        Ok(())
    }

    /// The mode is always set, since an agent's own default may be one that does not ask.
    fn plan_tuning(&mut self, opened: &Value) -> Result<Vec<Request>, Refusal> {
        let is_fit = |name: &&str| (1..=limits::ID_BYTES).contains(&name.len());
        let named =
            self.session.clone().or(opened["sessionId"].as_str().filter(is_fit).map(Arc::from));
        let session =
            self.session.insert(named.ok_or(Refusal::AGENT_ERROR.because("it named no session"))?);
        let mode = settings::mode(session, opened, self.choices.mode);
        let model = self.choices.model.as_ref().filter(|_| self.known.is_none());
        let model = model.map_or(Ok(None), |model| settings::model(session, opened, model));
        let mode = mode.map_err(|offered| Refusal::UNKNOWN_MODE.because(&offered))?;
        let model = model.map_err(|offered| Refusal::BAD_MODEL.because(&offered))?;
        Ok(mode.into_iter().chain(model).collect())
    }

    fn tune(&mut self, mut requests: Vec<Request>, effects: &mut Effects) {
        if let Some(request) = requests.pop() {
            self.step = Step::Tuning(requests);
            return self.request(request, effects);
        }
        self.news.push(News::Opened);
    }

    /// Tells the session of each prompt, and begins a turn for the first if none is under way.
    fn work(&mut self, effects: &mut Effects) {
        let Some(session) = self.session.clone().filter(|_| !self.is_opening() && !self.is_gone())
        else {
            return;
        };
        let mut prompted = |text: Option<&str>| {
            let id = Text::owned(effects.new_ulid().as_str());
            News::Moment(Moment::Prompt { id, text: text.map(Text::owned) })
        };
        if self.is_resting() && self.queue.front().is_some_and(|queued| queued.order.is_none()) {
            self.news.push(prompted(None));
        }
        for queued in &mut self.queue {
            let Some(order) = queued.order.take() else { continue };
            self.news.extend([News::Done(order, Ok(())), prompted(Some(&queued.prompt.text))]);
        }
        if !self.is_resting() {
            return;
        }
        let Some(Queued { prompt, .. }) = self.queue.pop_front() else {
            return self.due = Some(effects.after(REST));
        };
        self.request(Request::prompt(&session, &prompt), effects);
        self.tell(Moment::Busy);
        self.turn.name = effects.new_ulid().as_str().into();
        (self.step, self.due) = (Step::Working, None);
    }

    pub(super) fn tell(&mut self, moment: Moment<'static>) {
        self.news.push(News::Moment(moment));
    }

    fn request(&mut self, request: Request, effects: &mut Effects) {
        self.last_request += 1;
        effects.send(self.link, request.line(self.last_request));
    }
}

fn failure(kind: &str, message: &str) -> Outcome {
    Outcome::Failed(Fault::new(Some(kind), Some(message)))
}
