use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

fn errors<T: DeserializeOwned + std::fmt::Debug>(source: &str) -> Vec<(u32, String)> {
    let error = parse::<T>("f.yaml", source).unwrap_err();
    error.diagnostics.into_iter().map(|found| (found.line, found.message)).collect()
}

#[test]
fn reads_yaml_1_1() {
    let source = "base: &b {on: yes, y: n, k: 1}\nmore:\n  <<: *b\n  k: [off, 'off', 1.5, ~, .inf, nan]\n";
    let more = json!({"on": true, "y": "n", "k": [false, "off", 1.5, null, ".inf", "nan"]});
    assert_eq!(parse::<Value>("f", source).unwrap(), json!({"base": {"on": true, "y": "n", "k": 1}, "more": more}));
}

#[test]
fn text_keeps_its_spelling() {
    let words = parse::<Vec<String>>("f", "[é, &v 1.10, off, 007, *v]").unwrap();
    assert_eq!(words, ["é", "1.10", "off", "007", "1.10"]);
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Sample {
    count: Field<u8>,
    names: Field<Vec<Field<String>>>,
    plain: bool,
}

#[test]
fn goes_on_past_unknown_keys_and_wrong_fields() {
    let source = "cuont: 1\ncount: 300\nnames:\n  - a\n  - [b]\nplain: true\nplain: 3\n";
    let found = errors::<Sample>(source);
    let wanted = [
        (1, "unknown key `cuont`"),
        (2, "`count` is out of range"),
        (5, "an item of `names` must be text, but is a list"),
        (7, "`plain` is given twice"),
        (7, "`plain` must be true or false, but is a number"),
    ];
    assert_eq!(found, wanted.map(|(line, message)| (line, message.to_owned())));

    let (sample, report) = read::<Sample>("f", "count: x\nnames: [a, {}]\nplain: no\nplain: yes", Severity::Advice);
    let sample = sample.into_value().unwrap();
    assert!(sample.count.is_given() && sample.count.get().is_none() && sample.plain);
    assert_eq!(sample.names.items().map(|(name, _)| name).collect::<Vec<_>>(), ["a"]);
    assert_eq!(report.diagnostics().iter().map(|found| found.is_error()).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn syntax_errors_have_their_line() {
    assert_eq!(errors::<Value>("é: 1\nb: c: d\n")[0].0, 2);
    assert_eq!(errors::<Value>("a: 1\n---\nb: 2\n")[0].1, "a second YAML document starts here; the file must hold one");
}

#[test]
fn alias_bombs_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let wide = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    let heavy = format!("a0: &a0 {}\n{}", "x".repeat(100_000), (1..5).map(level).collect::<String>());
    for bomb in [wide, heavy] {
        assert_eq!(errors::<Value>(&bomb)[0].1, "the aliases in this file expand to more data than is allowed");
    }
}

#[test]
fn nesting_has_a_limit() {
    let flow = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    let block = |depth| (0..depth).map(|level| format!("{}a:\n", " ".repeat(level))).collect::<String>();
    for nested in [&flow as &dyn Fn(usize) -> String, &block] {
        assert!(parse::<Value>("f", &nested(64)).is_ok());
        for depth in [65, 1000] {
            assert_eq!(errors::<Value>(&nested(depth))[0].1, "the file nests deeper than the limit of 64 levels");
        }
    }
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let error = parse::<Vec<Field<bool>>>("f", &"- x\n".repeat(1000)).unwrap_err();
    assert_eq!(error.message, "f has 1000 errors");
    assert_eq!(error.diagnostics.last().unwrap().hint.as_deref(), Some("799 more are not shown"));
}
