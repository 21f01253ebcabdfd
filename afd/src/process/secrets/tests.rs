use serde_json::{Value, json};

use super::*;

fn secrets(values: &[&str]) -> Secrets {
    Secrets::new(&Env::new(), values)
}

#[test]
fn only_secret_looking_variables_are_masked() {
    let is_masked =
        |name: &str, value: &str| Secrets::new(&Env::from([(name.into(), value.into())]), [""; 0]).mask(value) != value;
    for name in ["ANTHROPIC_API_KEY", "GH_TOKEN", "PGPASSWORD", "db_pass", "MYSQL_PWD", "npm_config__authToken", "KEY2"]
    {
        assert!(is_masked(name, "canary-123456"), "{name}");
    }
    for name in ["PWD", "GIT_AUTHOR_NAME", "MAX_THINKING_TOKENS", "GIT_CONFIG_KEY_0", "TOKEN_FILE", "MONKEY", "LANG"] {
        assert!(!is_masked(name, "canary-123456"), "{name}");
    }
    for value in ["", "true", "1", "ollama", "/tmp/key.json", "~/.ssh/id_ed25519"] {
        assert!(!is_masked("API_KEY", value), "{value}");
    }
    assert!(is_masked("AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG/bPxRfiCY"));
}

#[test]
fn a_password_in_a_url_and_a_line_of_a_key_are_masked() {
    let url = "postgres://app:s3cret-pw@db/app";
    let key = "-----BEGIN KEY-----\r\nMIIEvQIBADANBgkqhkiG9w0BAQEF\r\n-----END KEY-----\r\n";
    let secrets = Secrets::new(&Env::from([("DATABASE_URL".into(), url.into())]), [key]);
    assert_eq!(secrets.mask(url), "postgres://app:***@db/app");
    assert_eq!(secrets.mask("2: MIIEvQIBADANBgkqhkiG9w0BAQEF."), "2: ***.");
    assert_eq!(secrets.mask(key), "***\r\n");
}

#[test]
fn a_short_secret_is_masked_only_beside_its_name_or_its_user() {
    let env = [("PGPASSWORD", "tiger"), ("DB", "postgres://app:lion@db/app"), ("USE_AUTH", "true"), ("MY_KEY", "1")];
    let secrets = Secrets::new(&env.map(|(name, value)| (name.into(), value.into())).into(), [""; 0]);
    let dump = env.map(|(name, value)| format!("{name}={value}")).join(" ");
    assert_eq!(secrets.mask(&dump), "*** DB=postgres://***db/app USE_AUTH=true MY_KEY=1");
    assert_eq!(secrets.mask("a tiger and a lion"), "a tiger and a lion");
}

#[test]
fn json_is_masked_and_stays_json() {
    let secret = "pa\"ss\\wörd\\";
    let secrets = secrets(&[secret, "next-1234", "12345678"]);
    let nested = json!({"key": secret}).to_string();
    let line = json!({"plain": secret, "nested": nested, "chance": "\next-1234", "number": 112345678}).to_string();
    let masked: Value = serde_json::from_str(&secrets.mask(&line)).unwrap();
    assert_eq!(masked, json!({"plain": "***", "nested": r#"{"key":"***"}"#, "chance": "\\***", "number": 199999999}));
    assert_eq!(secrets.mask(r#""pa\"ss\\w\u00f6rd\\""#), r#""***""#);
}

#[test]
fn overlapping_secrets_leave_no_part_showing() {
    let secrets = secrets(&["abc-123", "123-xyz", "abc-123456"]);
    assert_eq!(secrets.mask("<abc-123-xyz> <abc-123456> <abc-123abc-123>"), "<***> <***> <******>");
}

#[test]
fn only_the_possible_start_of_a_secret_is_held_back() {
    let mut masker = secrets(&["canary-123"]).masker();
    assert!(matches!(masker.push(b"a line\n"), Cow::Borrowed(b"a line\n")));
    assert_eq!(*masker.push(b"a can"), *b"a ");
    assert_eq!(*masker.push(b"ary-123"), *b"***");
    assert_eq!(*masker.push(b" can"), *b" ");
    assert_eq!(masker.finish(), b"can");
    assert!(matches!(Secrets::default().masker().push(b"can"), Cow::Borrowed(b"can")));
}

#[test]
fn the_result_does_not_depend_on_the_chunks() {
    let mut random = fastrand::Rng::with_seed(48);
    for _ in 0..300 {
        let mut word = |length| (0..length).map(|_| random.choice(['a', '-', '\\']).unwrap()).collect::<String>();
        let values = [word(5) + "-", word(6) + "-", word(8) + "-"];
        let text = [&word(9), &values[0], &values[1][..4], &word(20), &values[2], &values[1], &word(3)].concat();
        let secrets = Secrets::new(&Env::new(), &values);
        let (mut masker, mut streamed) = (secrets.masker(), Vec::new());
        for chunk in text.as_bytes().chunks(random.usize(1..12)) {
            streamed.extend_from_slice(&masker.push(chunk));
        }
        streamed.extend(masker.finish());
        let streamed = String::from_utf8(streamed).unwrap();
        assert_eq!(streamed, secrets.mask(&text), "{values:?} in {text}");
        assert!(values.iter().all(|value| !streamed.contains(value)), "{values:?} in {streamed}");
    }
}
