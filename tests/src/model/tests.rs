//! The script's rules. The wire formats are tested by the real CLIs that read them.

use serde_json::{Value, json};

use super::*;

fn ask(model: &Model, prompt: &str) -> Result<String, u16> {
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let body = json!({"model": "m", "system": "Be brief.", "messages": [{"role": "user", "content": prompt}]});
    let request = client.post(format!("{}/v1/messages", model.url())).content_type("application/json");
    match request.header("x-api-key", "dummy").send(body.to_string()) {
        Ok(response) => {
            let message: Value = serde_json::from_reader(response.into_body().into_reader()).unwrap();
            Ok(message["content"][0]["text"].as_str().unwrap().to_owned())
        }
        Err(ureq::Error::StatusCode(status)) => Err(status),
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn a_request_uses_up_the_first_reply_that_matches() {
    let model = Model::start([
        Reply::text("pong").when("ping").always(),
        Reply::fail(429),
        Reply::text("once").tokens(5, 6, 7),
        Reply::shell("no tool is offered for this"),
    ]);
    let answers = ["a", "ping", "b", "ping", "c", "d"].map(|prompt| ask(&model, prompt));
    assert_eq!(answers, [Err(429), Ok("pong".into()), Ok("once".into()), Ok("pong".into()), Err(400), Err(400)]);
    assert_eq!(model.handed_out(), Tokens { input: 205, output: 46, cached: 7 });
    let first = &model.requests()[0];
    assert!(first.prompt() == "a" && first.has(Role::System, "Be brief.") && first.credentials == ["dummy"]);
}

#[test]
fn a_script_reads_from_json() {
    let script = r#"[{"when": "a", "then": {"shell": "ls"}}, {"say": "Half", "then": "hang"}]"#;
    let script: Vec<Reply> = serde_json::from_str(script).unwrap();
    assert_eq!(script, [Reply::shell("ls").when("a"), Reply::hang().saying("Half")]);
}

#[test]
fn only_loopback_counts_as_sealed() {
    let tables = ["Inter-|\n face |\n  lo: 0\n sit0: 0\n", "  lo: 0\n eth0: 0\n", ""];
    assert_eq!(tables.map(clis::only_loopback), [true, false, false]);
}
