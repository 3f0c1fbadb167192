//! The app server's requests for a person, and the answers that each takes.

use serde_json::{Map, Value, json};

use super::items::{mcp_name, script};
use crate::dialect::values::{choices, list, string, word};
use crate::facts::{self, Act, Change, Facts, File};
use crate::form::{self, Form, Kind, label};
use crate::moment::{Ask, Permission, Wants};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subject {
    Command,
    Patch,
    /// More of the disk or the network than the sandbox gives.
    Reach,
    McpCall,
    McpForm,
    Questions,
}

impl Subject {
    fn of(request: &Value) -> Option<Self> {
        let is_call = request["params"]["_meta"]["codex_approval_kind"] == "mcp_tool_call";
        Some(match word(&request["method"]) {
            "item/commandExecution/requestApproval" => Self::Command,
            "item/fileChange/requestApproval" => Self::Patch,
            "item/permissions/requestApproval" => Self::Reach,
            "mcpServer/elicitation/request" if is_call => Self::McpCall,
            "mcpServer/elicitation/request" => Self::McpForm,
            "item/tool/requestUserInput" => Self::Questions,
            _ => return None,
        })
    }
}

/// The rest are for the terminal's program, and an answer of ours would take them from it.
pub(crate) fn is_for_a_person(request: &Value) -> bool {
    Subject::of(request).is_some()
}

/// The server counts its requests from zero at each start.
pub(crate) fn id(request: &Value) -> String {
    format!("{}:{}", word(&request["params"]["turnId"]), request["id"])
}

/// Whether `item` is the call that asks. The approval of an MCP call names none.
pub(crate) fn is_about(request: &Value, item: &Value) -> bool {
    let (asked, meta) = (&request["params"], &request["params"]["_meta"]);
    match Subject::of(request) {
        Some(Subject::McpCall) => {
            let has_arguments =
                meta["tool_params"].is_null() || item["arguments"] == meta["tool_params"];
            item["server"] == asked["serverName"]
                && item["tool"] == meta["tool_name"]
                && has_arguments
        }
        _ => asked["itemId"] == item["id"],
    }
}

/// `request` has its call as `item`, if that is known.
pub(super) fn ask(request: &Value) -> Option<Ask> {
    let (subject, asked, item) = (Subject::of(request)?, &request["params"], &request["item"]);
    let mut facts = Facts { description: string(&asked["reason"]), ..Facts::default() };
    let action = match subject {
        Subject::Command => {
            facts.kind = Act::Shell;
            facts.command = asked["command"].as_str().map(script);
            facts.folder = string(&asked["cwd"]);
            facts.arguments = members(asked, &["networkApprovalContext", "additionalPermissions"]);
            if asked["kind"] == "writeStdin" { "write_stdin" } else { "Bash" }.to_owned()
        }
        Subject::Patch => {
            facts.kind = Act::Edit;
            facts.files = list(&item["changes"]).map(file).collect();
            facts.paths = facts.files.iter().map(|file| file.path.clone()).collect();
            facts.arguments = members(asked, &["grantRoot"]).filter(|_| !facts.files.is_empty());
            "apply_patch".to_owned()
        }
        Subject::Reach => {
            facts.arguments = Some(asked["permissions"].clone());
            "request_permissions".to_owned()
        }
        Subject::McpCall => {
            let arguments = [&asked["_meta"]["tool_params"], &item["arguments"]];
            facts.arguments = arguments.into_iter().find(|it| !it.is_null()).cloned();
            mcp_name(&asked["serverName"], &asked["_meta"]["tool_name"])
        }
        Subject::McpForm | Subject::Questions => {
            let form = if subject == Subject::McpForm { mcp_form(asked) } else { questions(asked) };
            return Some(Ask::new(id(request), None, Wants::Answers(form)));
        }
    };
    let mut permission = Permission::allow_or_deny(&action, facts);
    permission.grant(Vec::from_iter(always(subject, asked).map(|(words, _)| words)));
    permission.takes_reason = asked["turnId"].is_string();
    let call = string(&item["id"]).or(string(&asked["itemId"]));
    Some(Ask::new(id(request), call, Wants::Permission(permission.into())))
}

/// The result that makes this decision, if the request offers it.
pub(crate) fn decision(request: &Value, decision: &str) -> Option<Value> {
    let (subject, asked) = (Subject::of(request)?, &request["params"]);
    let allows = decision == "allow";
    // Unlike the terminal's `cancel`, `decline` lets the turn go on.
    let verb = if allows { "accept" } else { "decline" };
    match subject {
        _ if decision == "always" => always(subject, asked).map(|(_, result)| result),
        Subject::Command | Subject::Patch => Some(json!({ "decision": verb })),
        Subject::Reach if allows => {
            Some(json!({ "permissions": asked["permissions"], "scope": "turn" }))
        }
        Subject::Reach => Some(json!({ "permissions": {}, "scope": "turn" })),
        Subject::McpCall => Some(json!({ "action": verb, "content": null })),
        Subject::McpForm | Subject::Questions => None,
    }
}

/// The result that gives these answers, by the names of their fields. `None` declines.
pub(crate) fn answers(request: &Value, answers: Option<&Value>) -> Option<Value> {
    let named = answers.and_then(Value::as_object).into_iter().flatten();
    match Subject::of(request)? {
        Subject::McpForm => {
            let action = if answers.is_some() { "accept" } else { "decline" };
            Some(json!({ "action": action, "content": answers }))
        }
        Subject::Questions => {
            let each = named.map(|(id, answer)| (id.clone(), json!({ "answers": [answer] })));
            Some(json!({ "answers": Map::from_iter(each) }))
        }
        Subject::Command | Subject::Patch | Subject::Reach | Subject::McpCall => None,
    }
}

/// What `always` would grant, and the result that does. Of several offers it is the first.
fn always(subject: Subject, asked: &Value) -> Option<(String, Value)> {
    let session = |what: &str| format!("{what}, for the rest of this session");
    let for_good = |what: &str| format!("{what}, in every project, for good");
    match subject {
        Subject::Command => list(&asked["availableDecisions"]).find_map(|offer| {
            let prefix = &offer["acceptWithExecpolicyAmendment"]["execpolicy_amendment"];
            let rule = &offer["applyNetworkPolicyAmendment"]["network_policy_amendment"];
            let host = |host| format!("connections to `{}`", word(host));
            let words = match &asked["networkApprovalContext"]["host"] {
                Value::Null if offer == "acceptForSession" => session("this command"),
                asked if offer == "acceptForSession" => session(&host(asked)),
                _ if rule["action"] == "allow" => for_good(&host(&rule["host"])),
                _ if prefix.is_array() => {
                    let prefix = shlex::try_join(list(prefix).map(word)).ok()?;
                    for_good(&format!(
                        "every command that starts with `{prefix}`, outside the sandbox"
                    ))
                }
                _ => return None,
            };
            Some((words, json!({ "decision": offer })))
        }),
        Subject::Patch => {
            let words = match asked["grantRoot"].as_str() {
                Some(root) => session(&format!("every change below `{root}`")),
                None => session("every change to these files"),
            };
            Some((words, json!({ "decision": "acceptForSession" })))
        }
        Subject::Reach => {
            let result = json!({ "permissions": asked["permissions"], "scope": "session" });
            Some((session("this access"), result))
        }
        Subject::McpCall => {
            let meta = &asked["_meta"];
            let is_offered = |span: &&str| {
                meta["persist"] == *span || list(&meta["persist"]).any(|it| it == span)
            };
            let span = ["session", "always"].into_iter().find(is_offered)?;
            let tool = mcp_name(&asked["serverName"], &meta["tool_name"]);
            let what = format!("every call of `{tool}`, whatever its arguments");
            let words = if span == "session" { session(&what) } else { for_good(&what) };
            let meta = json!({ "persist": span });
            Some((words, json!({ "action": "accept", "content": null, "_meta": meta })))
        }
        Subject::McpForm | Subject::Questions => None,
    }
}

fn members(object: &Value, names: &[&str]) -> Option<Value> {
    let present = names.iter().filter(|name| !object[**name].is_null());
    let members = Map::from_iter(present.map(|name| ((*name).to_owned(), object[*name].clone())));
    (!members.is_empty()).then(|| members.into())
}

/// `diff` is the whole text of a file that is added or deleted.
fn file(change: &Value) -> File {
    let (path, text) = (word(&change["path"]), word(&change["diff"]));
    match (word(&change["kind"]["type"]), string(&change["kind"]["move_path"])) {
        ("add", _) => File { content: Some(text.to_owned()), ..File::new(path, Change::Add) },
        ("delete", _) => File::new(path, Change::Delete),
        (_, None) => File { diff: facts::hunks(text), ..File::new(path, Change::Edit) },
        (_, Some(to)) => {
            let text = text.strip_suffix(&format!("\n\nMoved to: {to}")).unwrap_or(text);
            File { diff: Some(text.to_owned()), ..File::new(path, Change::Move(to)) }
        }
    }
}

fn questions(asked: &Value) -> Form {
    let mut form = Form::new(None);
    for question in list(&asked["questions"]) {
        let kind = match choices(question) {
            choices if choices.is_empty() => Kind::Text,
            choices => Kind::Select { choices, multi: false, other: question["isOther"] == true },
        };
        let label = label(word(&question["header"]), word(&question["question"]));
        form.add(Some(word(&question["id"])), label, true, kind);
        // An answer from elsewhere is journalled, which a secret must not be.
        form.answerable &= question["isSecret"] != true;
    }
    form
}

/// An MCP server's own form. Its other modes, such as a sign-in, are for the terminal.
fn mcp_form(asked: &Value) -> Form {
    let schema = &asked["requestedSchema"];
    let title = Some(label(word(&asked["serverName"]), word(&asked["message"])));
    let mut form = Form { answerable: asked["mode"] == "form", ..Form::new(title) };
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        let multi = field["type"] == "array";
        let one = if multi { &field["items"] } else { field };
        let titled = list(&one["oneOf"]).chain(list(&one["anyOf"]));
        let titled = titled.map(|it| [word(&it["title"]), word(&it["const"]), ""]);
        let plain = list(&one["enum"]).map(|it| [word(it), word(it), ""]);
        let choices = form::choices(titled.chain(plain));
        let (min, max) = (field["minimum"].as_f64(), field["maximum"].as_f64());
        let kind = match word(&field["type"]) {
            _ if !choices.is_empty() => Kind::Select { choices, multi, other: false },
            "boolean" => Kind::Boolean,
            kind @ ("number" | "integer") => Kind::Number { min, max, whole: kind == "integer" },
            kind => {
                form.answerable &= kind == "string";
                Kind::Text
            }
        };
        let label = label(field["title"].as_str().unwrap_or(key), word(&field["description"]));
        form.add(Some(key), label, list(&schema["required"]).any(|name| name == key), kind);
    }
    if form.fields.is_empty() {
        form.answerable = false;
        form.add(None, "Continue".to_owned(), true, Kind::Boolean);
    }
    form
}
