//! `[export.otlp]` and OpenTelemetry's variables.

use std::fs;

use serde_json::json;

use super::rig::{Collector, Received, configure, emit, logged, notes, records, start_up, told};
use crate::journal::Folder;

const JSON: (&str, &str) = ("OTEL_EXPORTER_OTLP_PROTOCOL", "HTTP/JSON");

fn first_request(folder: &Folder, collector: &Collector, variables: &[(&str, &str)]) -> Received {
    let last = folder.log("test", "s").ask("ls -l");
    let _up = start_up(folder, variables);
    collector.taken_up_to(&last);
    collector.received().remove(0)
}

#[test]
fn the_file_gives_headers_resource_and_ceiling() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    let more = "capture = 'redacted'\r\nresource_attributes = { team.name = 'a,b' } # ours\r\n\
                [export.otlp.headers]\r\nX-Key = 'a=b, 100%25'\r\n";
    configure(&folder, &format!("{}/otlp/?tenant=1", collector.url), more);
    let Received { head, body, .. } = first_request(&folder, &collector, &[]);
    assert!(head.starts_with("POST /otlp/v1/logs?tenant=1 "), "{head}");
    assert!(head.contains("\nx-key: a=b, 100%25\r"), "{head}");
    let record = &records(&body)[0];
    assert_eq!(record["resource"], json!({ "service.name": "opencode", "team.name": "a,b" }));
    assert_eq!(record["body"]["command"], "ls -l");
}

#[test]
fn variables_alone_are_enough_and_send_no_text() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    let variables = [
        JSON,
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization = Bearer%20abc==, x-b=2,"),
        ("OTEL_SERVICE_NAME", "agents"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=loses,team=a"),
    ];
    let Received { head, body, .. } = first_request(&folder, &collector, &variables);
    assert!(head.starts_with("POST /v1/logs "), "{head}");
    assert!(
        head.contains("\nauthorization: Bearer abc==\r") && head.contains("\nx-b: 2\r"),
        "{head}"
    );
    assert_eq!(records(&body)[0]["resource"], json!({ "service.name": "agents", "team": "a" }));
    assert!(!body.to_string().contains("ls -l"));
}

#[test]
fn the_variable_for_logs_wins_and_the_files_headers_stay_with_its_own_endpoint() {
    let folder = Folder::new();
    let [in_file, for_all, for_logs] = [(); 3].map(|()| Collector::taking_all());
    configure(&folder, &in_file.url, "headers = 'x-key=hunter2'");
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &*for_all.url),
        ("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", &*for_logs.url),
    ];
    let Received { head, .. } = first_request(&folder, &for_logs, &variables);
    assert!(head.starts_with("POST / ") && !head.contains("hunter2"), "{head}");
    assert!(in_file.received().is_empty() && for_all.received().is_empty());
}

#[test]
fn another_programs_variables_do_not_stop_up() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    emit(&mut folder.log("test", "s"), 1);
    let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", &*collector.url);
    start_up(&folder, &[endpoint, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]).stop("TERM");
    assert!(told(&folder, "OTEL_EXPORTER_OTLP_PROTOCOL").contains("does not speak gRPC"));
    assert!(logged(&folder).contains("does not speak gRPC"));

    for off in [("OTEL_SDK_DISABLED", "TRUE"), ("OTEL_LOGS_EXPORTER", "none")] {
        start_up(&folder, &[endpoint, JSON, off]).stop("TERM");
    }
    fs::write(folder.path("config.toml"), "export.otlp.enabled = false").unwrap();
    start_up(&folder, &[endpoint, JSON]).stop("TERM");
    assert!(collector.received().is_empty());
    assert_eq!(notes(&folder), "");
}

#[test]
fn a_mistake_in_the_file_is_named_without_its_value() {
    let (folder, collector) = (Folder::new(), Collector::taking_all());
    let secure = collector.url.replace("http:", "https:");
    for (mistake, words) in [
        ("headers = 'Bearer hunter2'", "line 5: export.otlp.headers: expected name=value"),
        ("headers = { 'Bearer hunter2' = 'x' }", "pair 1 is no valid HTTP header"),
        ("headers = { a = \"hunter2\\nb: c\" }", "pair 1 is no valid HTTP header"),
        ("headers = { a = 'Bearer\u{a0}hunter2' }", "pair 1 is no valid HTTP header"),
        ("headers = { a = 'hunter2 }", "line 5"),
        ("[export.otlp.headers.a]\nb = 'hunter2'", "a table of strings"),
        ("header = 'a=hunter2'", r#"nearest known one is "export.otlp.headers""#),
        ("batch_size = 0", "1 or more"),
        ("certificate = 'config.toml'", "config.toml holds no certificate in PEM"),
        ("client_key = 'key.pem'", "needs client_certificate too"),
    ] {
        configure(&folder, &secure, mistake);
        let output = folder.run("up --port 0");
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{said}");
        assert!(said.contains(words) && !said.contains("hunter2"), "{mistake}: {said}");
    }
}
