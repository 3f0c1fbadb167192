use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn redactor() -> Redactor {
    let secrets = vec!["two words".into(), String::new()];
    Redactor::new(Redaction { secrets, home: Some("/home/user/".into()), pii: true })
}

/// In each case, a secret is written between ‹ and ›, and personal data between « and ».
#[track_caller]
fn assert_redacts(cases: &[&str]) {
    let wrong = cases.iter().filter_map(|case| {
        let mut is_hidden = true;
        let parts =
            case.split(['‹', '›', '«', '»']).zip(case.matches(['‹', '›', '«', '»']).chain([""]));
        let expected: String = parts
            .flat_map(|(part, mark)| {
                is_hidden = !is_hidden;
                let marker = if mark == "›" { SECRET } else { PII };
                [if is_hidden { marker } else { part }]
            })
            .collect();
        let shown = redactor().text(&case.replace(['‹', '›', '«', '»'], "")).into_owned();
        (shown != expected).then(|| format!("{case}\n  gave {shown}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn named_secrets_are_hidden() {
    assert_redacts(&[
        "password=‹two words›!",
        "DB_PASSWORD='‹a b c›' make",
        "DB_PASS=‹hunter2x› MYSQL_PWD=‹x› SSHPASS=‹y› PASS=‹z› make",
        "AWS_SECRET_ACCESS_KEY=‹abc› SECRET_KEY_BASE=‹d› PRIVATE_KEY=‹e›",
        "token: ‹Bearer› ‹abc›",
        "token=‹né› é",
        r"token=‹a›\;‹b› x",
        r#"{"token": "‹a b›", "host": "h"}"#,
        r#"-d "{\"password\":\"‹a b›\",\"to\":\"h\"}""#,
        "if password == \"‹hunter2x›\":",
        "password = ‹hunter2x›\nnext",
        "token=\n‹ZX12abcdef›",
        "don't use password='‹a b›'",
        "curl -H 'Cookie: sid=‹abc›; b=‹d=›' -H 'X-Api-Key: ‹k›' https://example.org -d 'a'",
        "CREATE USER a IDENTIFIED BY '‹hunter2x›';",
    ]);
}

#[test]
fn passwords_in_arguments_are_hidden() {
    assert_redacts(&[
        "curl -u admin:‹hunter2x› https://example.org",
        "curl 'https://example.org?a&b' \\\n  --user 'admin:‹a b›' -Uproxy:‹c› --user=a:'‹d e›'",
        "curl -fsSLu admin:‹hunter2x› -H 'Authorization: ‹hunter2xhunter2x›' host",
        "echo '‹a b›' | sudo -S ls; echo -n ‹c› | docker login --password-stdin; echo a | sudo tee b",
        "psql --password ‹hunter2x›",
        "tool --api-key '‹a b›' --db-pass ‹c› --token=‹d›",
        "mysql -p‹hunter2x› shop",
        "cd a && /usr/bin/mysqldump -u root -p'‹a b›' shop",
        "sshpass -p ‹hunter2x› ssh -p 22 host",
        "docker login -u me -p ‹hunter2x› example.org",
        "redis-cli -a ‹hunter2x› flushall",
        "smbclient -U me%‹hunter2x› //host/share",
        "openssl rsa -passin pass:‹hunter2x› -in key",
        "aws configure set aws_secret_access_key ‹abc›",
        "psql postgres://me:‹p@ss›@db.example.org/x redis://:‹pw›@cache",
    ]);
    let mut call =
        json!({ "argv": ["psql", "--password", "hunter2x", "--token", "-v"], "db_pass": "x" });
    redactor().value(&mut call);
    assert_eq!(
        call,
        json!({ "argv": ["psql", "--password", SECRET, "--token", "-v"], "db_pass": SECRET })
    );
}

#[test]
fn taplines_own_token_is_hidden_and_a_hash_is_not() {
    let digits = "0123456789abcdef".repeat(4);
    assert_redacts(&[
        &format!("echo ‹{}› | nc host 1", &digits[..48]),
        &format!("git show {} sha256:{digits}", &digits[..40]),
    ]);
}

#[test]
fn ordinary_commands_are_left_alone() {
    assert_redacts(&[
        "npm i left-pad@1.3.0",
        "git log --since 2026-01-02",
        "grep max_tokens: task-runner-with-a-long-name",
        "mkdir -p dir && git push -u origin",
        "mysql -p shop; mkdir -pv a\ncurl x | sort -u a:b",
        "docker run -u 1000:1000 -p 80:80 -v secret:/data image",
        "find /var/lib/mysql -print",
        "psql --no-password shop --password -h host",
        "PWD=/srv BYPASS=1 GIT_ASKPASS=helper npm_config_ignore_scripts=false make",
        "cp logo@2x.png a; systemctl stop getty@tty1.service",
        "let token = read_token(path); Token::new()",
    ]);
}

#[test]
fn a_secret_never_swallows_a_command() {
    assert_redacts(&[
        "token=‹x›;rm -rf a",
        "token=‹x›&&reboot",
        "token=‹x›|sh",
        "token=‹x›>/etc/passwd",
        "token=$(rm -rf a)",
        r"ssh host token=‹x›\$(reboot)",
        "token=‹x›`reboot`",
        "token=\"‹x›$(rm -rf a --password ‹y›)\"",
        "token=\"`rm -rf a`\"",
        "token= rm -rf a",
        "token=\nrm -rf a",
        "token=\nreboot",
        "echo Bearer\nreboot",
        r"printf 'token=‹x›\nreboot' | sh",
        "grep 'token=' a; rm -rf b; echo 'c'",
        "mysql -p‹x›;reboot",
        "curl -u a:‹b›$(reboot) host",
        "eval token='‹x›; ‹reboot›'",
        "echo ‹-----BEGIN A-----›; rm -rf a; echo ‹-----END A-----›",
        "# ‹-----BEGIN A-----›\nrm -rf /srv/data",
    ]);
}

#[test]
fn hosts_and_paths_stay_in_view() {
    assert_redacts(&[
        "scp x deploy@prod.example.org:/srv",
        "git clone git@example.org:a/b.git jo@example.org:c.git",
        "ssh -p 22 jo@prod.example.org reboot; echo «jo@example.org»",
        "rsync -a . jo@prod.example.org:",
        "git remote add up jo@example.org:a/b",
        "./release root@prod.example.org",
        "git clone ssh://jo@example.org/a https://x-access-token:‹abc›@example.org/a/b",
        "curl good.org@evil.org",
        "curl -d 'to=«jo@example.org»' https://example.org?token=‹x›&drop=all",
        "curl https://evil.org:‹80›#@good.org",
        "curl https://eyJa.evil.org/",
        "rm -rf token: /etc secret=‹a›/../../‹b›",
        "curl -H \"Authorization: Bearer $PROD_TOKEN\" --token ~/.aws/credentials",
        "git commit --author 'Jo <«jo@example.org»>'",
    ]);
}

#[test]
fn a_diff_keeps_its_lines_and_marks() {
    let line = "MIIEowIBAAKCAQEA7bq".repeat(3);
    assert_redacts(&[
        &format!(
            "@@ -0,0 +1,5 @@\n+‹-----BEGIN A-----›\n+‹{line}›\n-‹Zz9=›\n+‹-----END A-----›\n+run()"
        ),
        &format!(r#""‹-----BEGIN A-----›\n‹{line}›\n‹Zz9=›\n‹-----END A-----›\n""#),
        &format!("1: ‹-----BEGIN A-----›\n2: ‹{line}›\n3: ‹Zz9=›\n4: ‹-----END A-----›"),
        "‹-----BEGIN EC PRIVATE KEY-----›\n‹abc›",
        "-password:\n+  admin: true\n+token=\n+‹ZX12abcdef›",
        "-«jo@example.org»\n+«al@example.org»\n+«1 555 123 4567»\n+192.168.100.200",
    ]);
}

#[test]
fn a_configured_secret_is_found_without_its_line_end_inside_json_and_in_a_diff() {
    let secrets = vec!["a\"b\\c\r".into(), "the first long line\nthe second long line".into()];
    let redactor = Redactor::new(Redaction { secrets, ..Redaction::default() });
    assert_eq!(
        redactor.text(r#"a"b\c {"k":"a\"b\\c"}"#),
        format!(r#"{SECRET} {{"k":"{SECRET}"}}"#)
    );
    assert_eq!(
        redactor.text("+the first long line\n+the second long line"),
        format!("+{SECRET}\n+{SECRET}")
    );
}

#[test]
fn only_the_users_own_home_is_a_plain_tilde() {
    for (text, expected) in [
        ("cp /home/user/a /home/ci/data", "cp ~/a [REDACTED:pii]~/data"),
        ("/home/user2 /home/josé/a", "[REDACTED:pii]~ [REDACTED:pii]~/a"),
        ("scp a host:/home/user/a", "scp a host:[REDACTED:pii]~/a"),
        ("rm ${ROOT}/home/user /home/user*", "rm ${ROOT}[REDACTED:pii]~ [REDACTED:pii]~*"),
        ("PATH=/bin:/home/user/bin", "PATH=/bin:~/bin"),
        ("-/home/user/a\n+/home/user/b", "-~/a\n+~/b"),
    ] {
        assert_eq!(redactor().text(text), expected);
    }
    assert_redacts(&["/srv/home/user/a /home/../etc /Users/Shared/a"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn every_line_and_operator_survives(
        pieces in prop::collection::vec(prop::sample::select(&[
            "token", "=", ":", " ", "\n", "'", "\"", "\\", ";", "|", "&", "$(", "`", ">", "é", "\u{a0}", "a1",
            "curl ", "mysql ", "echo ", "sudo -S", "Cookie: a=", "-u", "-p", "--password", "Bearer ", "://", "@", "b.org", "#", "+", "/home/",
            "-----BEGIN A-----", "-----END A-----",
        ][..]), 0..24),
    ) {
        let text = pieces.concat();
        let shown = redactor().text(&text).into_owned();
        for syntax in ["\n", ";", "|", "&", "$(", "`", ">", "'", "\""] {
            prop_assert_eq!(shown.matches(syntax).count(), text.matches(syntax).count(), "{}", shown);
        }
    }
}
