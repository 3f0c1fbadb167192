//! What reaches a collector through restarts, outages and refusals, and what the person is told.

use std::fs;
use std::time::Duration;

use serde_json::json;
use tapline_scenarios::until;

use super::rig::{Collector, TAKEN, configure, emit, logged, notes, start_up, told};
use crate::journal::Folder;

fn failure(status: &str, message: &str) -> String {
    format!("{status}\r\ncontent-type: application/json\r\n\r\n{}", json!({ "message": message }))
}

#[test]
fn each_event_goes_once_in_batches_across_restarts() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    configure(&folder, &collector.url, "batch_size = 4");
    let mut log = folder.log("test", "s");
    let mut ids = emit(&mut log, 10);
    let up = start_up(&folder, &[]);
    assert_eq!(collector.taken_up_to(&ids[9]), ids);
    assert_eq!(collector.received()[0].ids, ids[..4]);

    // Half a line waits for its other half.
    let whole =
        fs::read_to_string(&log.path).unwrap().lines().last().unwrap().replace("s-10", "s-half");
    log.append(&whole[..40]);
    let other = emit(&mut folder.log("test", "t"), 1);
    collector.taken_up_to(&other[0]);
    log.append(format!("{}\nnot an event\n", &whole[40..]));
    ids.extend([other[0].clone(), "s-half".to_owned()]);
    collector.taken_up_to("s-half");
    up.stop("TERM");

    ids.extend(emit(&mut log, 2));
    let _up = start_up(&folder, &[]);
    assert_eq!(collector.taken_up_to("s-12"), ids);
}

#[test]
fn a_stop_sends_what_is_left() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    configure(&folder, &collector.url, "");
    let mut log = folder.log("test", "s");
    emit(&mut log, 1);
    let up = start_up(&folder, &[("OTEL_BLRP_SCHEDULE_DELAY", "3600000")]);
    collector.taken_up_to("s-1");
    emit(&mut log, 1);
    up.stop("TERM");
    assert_eq!(collector.taken_up_to("s-2"), ["s-1", "s-2"]);
}

#[test]
fn a_new_log_under_an_old_name_goes_from_its_start() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    configure(&folder, &collector.url, "");
    let mut log = folder.log("test", "s");
    let mut ids = emit(&mut log, 2);
    let up = start_up(&folder, &[]);
    collector.taken_up_to("s-2");
    up.stop("TERM");

    fs::remove_file(&log.path).unwrap();
    ids.extend(emit(&mut log, 3));
    let _up = start_up(&folder, &[]);
    assert_eq!(collector.taken_up_to("s-5"), ids);
}

#[test]
fn an_outage_loses_nothing_and_a_pause_that_is_asked_for_is_kept() {
    let collector = Collector::start(|_, earlier| match earlier {
        0 => "429 Too Many Requests\r\nretry-after: 2\r\n\r\n".to_owned(),
        1 => String::new(),
        2 => failure("503 Service Unavailable", "starting"),
        _ => TAKEN.to_owned(),
    });
    let folder = Folder::new();
    configure(&folder, &collector.url, "");
    let ids = emit(&mut folder.log("test", "s"), 3);
    let _up = start_up(&folder, &[]);

    assert_eq!(collector.taken_up_to("s-3"), ids);
    let times: Vec<_> = collector.received().iter().map(|request| request.at).collect();
    for (pair, least) in times.windows(2).zip([2, 1, 2]) {
        assert!(pair[1] - pair[0] >= Duration::from_secs(least));
    }
    until("the trouble to end", || notes(&folder).is_empty());
    let log = logged(&folder);
    assert!(
        log.contains("503 Service Unavailable: starting") && log.contains("works again"),
        "{log}"
    );
}

#[test]
fn a_wrong_credential_is_told_but_never_shown_and_loses_nothing() {
    let folder = Folder::new();
    let refusing = Collector::start(|_, _| failure("401 Unauthorized", "no key hunter2\u{1b}[2J"));
    configure(&folder, &refusing.url, "headers = { authorization = 'Bearer hunter2' }");
    let ids = emit(&mut folder.log("test", "s"), 3);
    let up = start_up(&folder, &[]);

    let note = told(&folder, "the OTLP export has been failing since");
    assert!(note.contains(r"401 Unauthorized: no key ***\u{1b}"), "{note}");
    let [doctor, sessions] = ["doctor", "sessions"].map(|command| folder.run(command));
    assert_eq!(doctor.status.code(), Some(1));
    for said in [doctor.stdout, sessions.stderr, logged(&folder).into()] {
        let said = String::from_utf8(said).unwrap();
        assert!(said.contains("401 Unauthorized") && !said.contains("hunter2"), "{said}");
    }
    drop(up);

    let taking = Collector::taking_all();
    configure(&folder, &taking.url, "");
    let _up = start_up(&folder, &[]);
    assert_eq!(taking.taken_up_to("s-3"), ids);
    until("the trouble to end", || notes(&folder).is_empty());
}

#[test]
fn a_partial_success_and_bad_data_are_counted_and_not_sent_again() {
    let collector = Collector::start(|ids, _| match ids.first().map(String::as_str) {
        Some("s-1") => {
            let partial = json!({ "rejectedLogRecords": "1", "errorMessage": "too old" });
            TAKEN.replace("{}", &json!({ "partialSuccess": partial }).to_string())
        }
        Some("s-3") => failure("400 Bad Request", "malformed"),
        _ => TAKEN.to_owned(),
    });
    let folder = Folder::new();
    configure(&folder, &collector.url, "batch_size = 2");
    let ids = emit(&mut folder.log("test", "s"), 6);
    let _up = start_up(&folder, &[]);

    assert!(told(&folder, "refused 3 events").contains("400 Bad Request: malformed"));
    let sent: Vec<_> = collector.received().into_iter().flat_map(|request| request.ids).collect();
    assert_eq!(sent, ids);
    assert!(logged(&folder).contains("refused 1 events, which are not sent again: too old"));
}

#[test]
fn a_server_that_is_no_collector_uses_up_no_events() {
    let page = "200 OK\r\ncontent-type: text/html\r\n\r\n<p>Sign in";
    let folder = Folder::new();
    let ids = emit(&mut folder.log("test", "s"), 3);
    for (answer, words) in [
        (failure("400 Bad Request", "this port speaks TLS"), "speaks TLS"),
        (page.to_owned(), "a web page"),
        ("307 Temporary Redirect\r\nlocation: /elsewhere\r\n\r\n".to_owned(), "307"),
    ] {
        configure(&folder, &Collector::start(move |_, _| answer.clone()).url, "");
        let up = start_up(&folder, &[]);
        told(&folder, words);
        up.stop("TERM");
    }
    let collector = Collector::taking_all();
    configure(&folder, &collector.url, "");
    let _up = start_up(&folder, &[]);
    assert_eq!(collector.taken_up_to("s-3"), ids);
}

#[test]
fn a_batch_that_is_too_large_is_split_down_to_the_event_at_fault() {
    let collector = Collector::start(|ids, _| match ids.iter().any(|id| id == "s-4") {
        true => failure("413 Content Too Large", ""),
        false => TAKEN.to_owned(),
    });
    let folder = Folder::new();
    configure(&folder, &collector.url, "");
    let mut ids = emit(&mut folder.log("test", "s"), 9);
    let _up = start_up(&folder, &[]);
    ids.remove(3);
    assert_eq!(collector.taken_up_to("s-9"), ids);
    told(&folder, "refused 1 events");
}
