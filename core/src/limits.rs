//! The bound of every buffer, queue and map. `docs/reference/events.md` has those that users meet.
//!
//! | Past the bound of | What happens |
//! |---|---|
//! | A frame, an id, a directory, plugins or directories | It is refused |
//! | A session's calls or todos | They are left to the agent |
//! | Recent ids, or remembered commands | A repeat of the oldest counts as new |
//! | A session's arguments | A request may lack them, and says so |
//! | Commands in flight | The next is refused as `busy` |
//! | Unproven commands | A late proof no longer credits the oldest |
//! | Held frames | The ack is `will-try`, or the bridge takes the session from the plugin |
//! | The backlog | Its moments go out, perhaps before the words that lead up to them |
//! | The outbox | `debug` is dropped, then `info`, and the rest is read back from the journal |
//! | The tail | Older events are only in the journal |
//! | Hooks | The next is not reported |

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// One SSE frame, plugin message or REST response.
pub(crate) const FRAME_BYTES: usize = 32 * MIB;
/// A session, request, call or command id, a directory aside.
pub(crate) const ID_BYTES: usize = 512;
pub(crate) const DIRECTORY_BYTES: usize = 4 * KIB;
/// What is read of a title. It is well above what is kept, for the sake of redaction.
pub(crate) const TITLE_BYTES: usize = 4 * KIB;
/// One piece of free text in an event. JSON escapes can make it six times as long.
pub(crate) const TEXT_BYTES: usize = 128 * KIB;
/// All the free text of a request's detail.
pub(crate) const DETAIL_BYTES: usize = 150 * KIB;
pub(crate) const FILES_PER_REQUEST: usize = 200;
/// A file that is compared with what a call would make of it, before and after.
pub(crate) const COMPARED_BYTES: usize = 2 * MIB;
/// The arguments that a session keeps of its open calls, in case one asks.
pub(crate) const ARGUMENT_BYTES: usize = 4 * MIB;

pub(crate) const SESSIONS: usize = 4096;
/// From this many on, a new session takes the place of one at rest, if there is any.
pub(crate) const KEPT_SESSIONS: usize = 1024;
pub(crate) const REQUESTS_PER_SESSION: usize = 256;
pub(crate) const CALLS_PER_SESSION: usize = 1024;
pub(crate) const TODOS_PER_SESSION: usize = 1024;
/// Ids of finished requests, calls and prompts that a session knows again.
pub(crate) const RECENT_IDS: usize = 256;

pub(crate) const REMEMBERED_COMMANDS: usize = 4096;
/// Prompts that wait for the turn of one session to end.
pub(crate) const QUEUED_PROMPTS: usize = 16;
pub(crate) const COMMANDS_IN_FLIGHT: usize = 256;
/// Commands of a session that ended as unknown, and that a late broadcast can still prove.
pub(crate) const UNPROVEN_COMMANDS: usize = 8;
/// Frames that one session holds back until an ack is out, or the stream until a plugin has spoken.
pub(crate) const HELD_BYTES: usize = 4 * MIB;
/// Moments of one session that wait for the agent's files.
pub(crate) const BACKLOG_MOMENTS: usize = 4096;

pub(crate) const OUTBOX_BYTES: usize = 8 * MIB;
/// Sent to the relay, but not yet known to have arrived.
pub(crate) const WINDOW_BYTES: usize = MIB;
/// Delivered events kept in case the relay restarts: this many at `info`, as many again above.
pub(crate) const TAIL_EVENTS: usize = 1000;
pub(crate) const TAIL_BYTES: usize = 2 * MIB;

/// Hooks that are connected at once, most of them held.
pub(crate) const HOOKS: usize = 1024;
pub(crate) const PLUGINS: usize = 256;
pub(crate) const DIRECTORIES: usize = 1024;
