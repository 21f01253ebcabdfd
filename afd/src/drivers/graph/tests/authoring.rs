use super::*;

#[test]
fn every_template_passes_strict_validation() {
    for (kind, model) in [("shell", None), ("shell", Some("p/m")), ("agent", None), ("agent", Some("p/m: #1"))] {
        let folder = Folder::with("");
        fs::write(folder.path.join(FILE), template("007", kind, model).unwrap()).unwrap();
        let outline = folder.outline();
        assert_eq!(outline.diagnostics, []);
        assert_eq!(outline.agents.is_empty(), kind == "shell" || model.is_some());
        assert_eq!(load(&folder.path).unwrap().name, "007");
    }
    assert!(template("../x", "shell", None).is_err());
}

const BODY: &str =
    "model: m\nsteps:\n  # First.\n  - id: a\n    prompt: Hi  # short\n    tools: read\n\n  - {id: b, cmd: x}\n";

fn configured(step: &str, set: &[(&str, &str)]) -> Result<(String, Vec<String>)> {
    let folder = Folder::with(BODY);
    let set = set.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    configure(&load(&folder.path)?, step, &set).map(|(text, changed)| (text.replace(HEAD, ""), changed))
}

#[test]
fn configure_changes_only_what_it_is_asked_to() {
    let (text, changed) =
        configured("a", &[("prompt", "Bye"), ("tools", ""), ("thinking", "off"), ("gate", "")]).unwrap();
    assert_eq!(changed, ["prompt", "thinking", "tools"]);
    assert_eq!(text, BODY.replace("Hi", "Bye").replace("tools: read", "thinking: \"off\""));
}

#[test]
fn any_text_survives_configure() {
    for awkward in
        ["a: b # c", "true", "{x}, [y]", " lead\n\ttab \n\n", "'\"\\", "one\ntwo", "a\r\nb", "é\u{85}\u{1b}", "\n"]
    {
        for (step, at) in [("a", 0), ("b", 1)] {
            let (text, changed) = configured(step, &[("gate", awkward)]).unwrap();
            assert_eq!(changed, ["gate"]);
            assert_eq!(yaml::parse::<serde_json::Value>(FILE, &text).unwrap()["steps"][at]["gate"], awkward);
        }
    }
}

#[test]
fn configure_never_gives_an_invalid_file() {
    for (step, key, value) in [("a", "thinking", "hard"), ("a", "prompt", ""), ("b", "model", "m"), ("c", "gate", "g")]
    {
        assert!(configured(step, &[(key, value)]).is_err(), "{key}");
    }
}
