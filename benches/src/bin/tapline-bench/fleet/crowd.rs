//! A fleet's clients, half at each relay. A consumer gets its own team's events, which come in at
//! both relays, and everyone's asks.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{interval, sleep, timeout};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{ClientRequestBuilder, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use crate::program::TOKEN;
use crate::socket::{PATIENCE, has_type};

pub(super) const EMITTERS: usize = 1000;
pub(super) const SESSIONS: usize = 10 * EMITTERS;
pub(super) const CONSUMERS: usize = 50;
const START: &str = "session.started";
pub(super) const STEP: &str = "tool.completed";
const ASK: &str = "attention.requested";
const ANSWER: &str = "attention.resolved";
const BATCH: usize = 20;
const ASKS_PER_SECOND: u32 = 100;

type Socket = WebSocketStream<TcpStream>;

pub(super) struct Crowd {
    emitters: Vec<Emitter>,
    heard: Arc<Mutex<Heard>>,
}

struct Emitter {
    socket: Socket,
    /// Each of its sessions, with the next `seq`.
    sessions: Vec<(usize, usize)>,
    turn: usize,
}

struct Heard {
    /// Of each session, the `seq` that its team's consumer expects.
    next: Vec<usize>,
    /// Events that came in their place.
    events: usize,
    /// The session and `seq` of each ask that any consumer got, and when.
    asks: Vec<((usize, usize), Instant)>,
}

impl Crowd {
    pub(super) async fn connect(relays: [&str; 2]) -> Self {
        let heard =
            Arc::new(Mutex::new(Heard { next: vec![0; SESSIONS], events: 0, asks: Vec::new() }));
        for team in 0..CONSUMERS {
            let mut socket = open(relays[team % 2], "consumer").await;
            let own = json!({ "agent": format!("team-{team}"), "type": [START, STEP, ANSWER] });
            say(
                &mut socket,
                json!({ "type": "subscribe", "id": "own", "filter": own }),
                "subscribed",
            )
            .await;
            let asks = json!({ "type": ASK });
            say(
                &mut socket,
                json!({ "type": "subscribe", "id": "asks", "filter": asks }),
                "subscribed",
            )
            .await;
            tokio::spawn(consume(socket, team, heard.clone()));
        }
        let mut emitters = Vec::new();
        for number in 0..EMITTERS {
            let sessions =
                (number..SESSIONS).step_by(EMITTERS).map(|session| (session, 0)).collect();
            emitters.push(Emitter {
                socket: open(relays[number % 2], "emitter").await,
                sessions,
                turn: 0,
            });
        }
        Self { emitters, heard }
    }

    pub(super) async fn start_sessions(&mut self) {
        self.send_batches(START, 1, SESSIONS / EMITTERS).await;
    }

    /// Lets the leader list the new sessions, which is no part of an event's cost.
    pub(super) async fn settle(&self) {
        sleep(Duration::from_secs(4)).await;
    }

    /// Sends as fast as the relays confirm, and returns when the consumers have it all.
    pub(super) async fn flood(&mut self, events: usize) {
        self.send_batches(STEP, events / BATCH, BATCH).await;
    }

    /// The microseconds from each ask to each consumer. Asks go out on a schedule, among other events.
    pub(super) async fn ask_steadily(&mut self, per_second: u32, time: Duration) -> Vec<f64> {
        let (mut ticks, mut asked) = (interval(Duration::from_secs(1) / per_second), Vec::new());
        for number in 0..(per_second * time.as_secs() as u32) as usize {
            ticks.tick().await;
            let emitter = &mut self.emitters[number * 7 % EMITTERS];
            if number % (per_second / ASKS_PER_SECOND + 1) as usize == 0 {
                let (now, (session, seq)) = (Instant::now(), emitter.feed(ASK, "").await);
                asked.push(((session, seq), now));
                emitter.socket.flush().await.unwrap();
                emitter.turn -= 1;
                emitter.feed(ANSWER, &id(session, seq)).await;
            } else {
                emitter.feed(STEP, "").await;
            }
            emitter.socket.flush().await.unwrap();
        }
        let expected = asked.len() * CONSUMERS;
        self.wait(|heard| heard.asks.len() == expected).await;
        let (asked, heard) =
            (std::collections::HashMap::<_, _>::from_iter(asked), self.heard.lock().unwrap());
        assert_eq!(heard.asks.len(), expected, "every consumer gets every ask");
        heard.asks.iter().map(|(ask, time)| (*time - asked[ask]).as_secs_f64() * 1e6).collect()
    }

    pub(super) fn sent(&self) -> usize {
        self.emitters.iter().flat_map(|emitter| &emitter.sessions).map(|(_, seq)| seq).sum()
    }

    pub(super) fn lost(&self) -> usize {
        self.sent() - self.heard.lock().unwrap().events
    }

    async fn send_batches(&mut self, kind: &str, batches: usize, size: usize) {
        let send = async |emitter: &mut Emitter| {
            for _ in 0..batches {
                for _ in 0..size {
                    emitter.feed(kind, "").await;
                }
                say(&mut emitter.socket, json!({ "type": "ping" }), "pong").await;
            }
        };
        join_all(self.emitters.iter_mut().map(send)).await;
        self.wait(|_| true).await;
    }

    /// Until the consumers have every event and `also` holds, or patience is over.
    async fn wait(&self, also: impl Fn(&Heard) -> bool) {
        let began = Instant::now();
        while (self.lost() > 0 || !also(&self.heard.lock().unwrap())) && began.elapsed() < PATIENCE
        {
            sleep(Duration::from_millis(5)).await;
        }
    }
}

impl Emitter {
    /// Queues an event of its next session, and gives that and the `seq`.
    async fn feed(&mut self, kind: &str, subject: &str) -> (usize, usize) {
        let turn = self.turn % self.sessions.len();
        let (session, seq) = self.sessions[turn];
        (self.turn, self.sessions[turn].1) = (self.turn + 1, seq + 1);
        self.socket.feed(Message::text(event(session, seq, kind, subject))).await.unwrap();
        (session, seq)
    }
}

/// Of the size of a tool's event at the capture level `metadata`.
pub(super) fn event(session: usize, seq: usize, kind: &str, subject: &str) -> String {
    let (id, emitter, team) = (id(session, seq), session % EMITTERS, team_of(session));
    let subject = if subject.is_empty() { "bash" } else { subject };
    format!(
        r#"{{"type":"{kind}","session":"ses_{session:026}","seq":{seq},"aep":"0.1","id":"{id}","time":"2026-07-03T10:00:00.000Z","source":"aep://build-{emitter}/agent/opencode/opencode","agent":"team-{team}","run":"msg_{session:026}","subject":"{subject}","severity":"info","capture":"metadata","data":{{"tool":"bash","call_id":"call_{id}","duration_ms":412,"result_digest":"sha256:{seq:064}"}}}}"#
    )
}

fn id(session: usize, seq: usize) -> String {
    format!("{session:013}{seq:013}")
}

fn team_of(session: usize) -> usize {
    session / 2 % CONSUMERS
}

/// Reads the two numbers without parsing, so that consumers take little from the relays.
async fn consume(mut socket: Socket, team: usize, heard: Arc<Mutex<Heard>>) {
    while let Some(Ok(message)) = socket.next().await {
        let text = message.to_text().unwrap_or_default();
        let number =
            |after, end| text.split_once(after)?.1.split_once(end)?.0.parse::<usize>().ok();
        let Some((session, seq)) = number(r#""session":"ses_"#, '"').zip(number(r#""seq":"#, ','))
        else {
            socket.send(Message::text(r#"{"type":"pong"}"#)).await.ok();
            continue;
        };
        let mut heard = heard.lock().unwrap();
        if has_type(text, ASK) {
            heard.asks.push(((session, seq), Instant::now()));
        }
        if team_of(session) == team && heard.next[session] <= seq {
            (heard.next[session], heard.events) = (seq + 1, heard.events + 1);
        }
    }
}

async fn open(relay: &str, role: &str) -> Socket {
    let stream = TcpStream::connect(relay).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let request = ClientRequestBuilder::new(format!("ws://{relay}/socket").parse().unwrap());
    let request = request.with_header("authorization", format!("Bearer {TOKEN}"));
    let config = WebSocketConfig::default().read_buffer_size(16 * 1024);
    let (mut socket, _) = client_async_with_config(request, stream, Some(config)).await.unwrap();
    let hello = json!({ "type": "hello", "versions": ["0.1"], "role": role, "identity": { "agent": "opencode" } });
    say(&mut socket, hello, "hello").await;
    socket
}

/// Sends a frame, and reads up to the reply of this type.
async fn say(socket: &mut Socket, frame: Value, reply: &str) {
    socket.send(Message::text(frame.to_string())).await.unwrap();
    loop {
        let message = timeout(3 * PATIENCE, socket.next()).await.unwrap().unwrap().unwrap();
        let text = message.to_text().unwrap();
        assert!(!has_type(text, "error") && !has_type(text, "closing"), "{text}");
        if has_type(text, reply) {
            return;
        }
    }
}
