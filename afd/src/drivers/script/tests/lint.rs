use super::{body, file, roster};
use crate::{
    drivers::{Outline, built_in, script},
    record::Workflow,
};

fn outline(workflow: &Workflow) -> Outline {
    script::outline(workflow, &roster()).unwrap()
}

/// Each diagnostic as "line: message (hint)".
fn findings(workflow: &Workflow) -> Vec<String> {
    let each = outline(workflow).diagnostics.into_iter();
    each.map(|found| format!("{}: {} ({})", found.line, found.message, found.hint.unwrap_or_default())).collect()
}

#[track_caller]
fn assert_findings(workflow: &Workflow, expected: &[(u32, &str)]) {
    let found = findings(workflow);
    let fits = |(found, (line, part)): (&String, &(u32, &str))| {
        found.starts_with(&format!("{line}: ")) && found.contains(part)
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(fits), "{found:#?}\n{}", workflow.text());
}

#[test]
fn every_mistake_is_reported_at_once() {
    let script = file(
        r#"AGENTS = ["enginer"]
def helper(a):
    return a
def workflow(run):
    plan = run.agent("plan", "wizard", why = "Think first", prompt = run.input)
    run.agent("build", "engineer", why = "Write it", promt = "x")
    run.command("test", "true")
    run.commit("commit", why = "Commit the changes", message = pln.reply)
    run.command("echo", "echo " + run.input, why = "Show the input")
    run.comand("x")
    run.command("a/b", "true", why = "Be slow", timeout = "10")
    helper(1, 2)
    run.command("t", run.workspace.tests, why = "Judge it", checks = [checks.nope])
    run.command("t", "true", "Judge it")
    return run.verdict(true, "x")
"#,
    );
    assert_findings(
        &script,
        &[
            (1, "did you mean `engineer`"),
            (5, "`wizard` is not on the roster"),
            (6, "did you mean `prompt`"),
            (7, "needs `why`"),
            (8, "only restates"),
            (8, "`pln` is not defined (did you mean `plan`"),
            (9, "`env = "),
            (10, "did you mean `command`"),
            (11, "cannot name a step"),
            (11, "not str"),
            (12, "Too many positional"),
            (13, "did you mean `test`"),
            (13, "no built-in check `nope`"),
            (14, "too many arguments"),
            (15, "write True"),
        ],
    );
    let rendered = &outline(&script).diagnostics[1].rendered;
    assert!(rendered.contains("w.star:5:30") && rendered.contains("plan = run.agent("), "{rendered}");
}

#[test]
fn python_habits_get_what_to_write_instead() {
    let habits = "import os as system\nwhile True:\n  try:\n    pass\n  except E:\n    pass";
    assert_findings(&body(habits), &[(2, "load("), (3, "range(5)"), (4, "result.ok"), (6, "result.ok")]);
    for (line, hint) in [
        ("x = run.input is None", "== None"),
        ("x = any(y for y in [])", "generator"),
        ("x = ('a' 'b')", "put `+`"),
        ("x = f'{run.round:.2f}'", "no format"),
        ("x = 1 < 2 < 3", "do not chain"),
        ("x = open('f')", "run.command()"),
        ("x = f'{nope}'", "`nope` is not defined"),
        ("x = 'unfinished", "unfinished string"),
    ] {
        assert_findings(&body(line), &[(2, hint)]);
    }
}

#[test]
fn only_a_shell_string_with_values_in_it_is_refused() {
    let refused = |setup: &str, cmd: &str| {
        let mut script = body(&format!("run.command('c', {cmd}, why = 'Try it out')"));
        let text = script.text().replacen('\n', &format!("\n    {setup}\n"), 1);
        script
            .files
            .insert(script.entry.clone(), format!("TOOL = 'make'\ndef echo(x):\n    return 'echo ' + x\n{text}"));
        let found = findings(&script);
        assert!(found.iter().all(|each| each.contains("assembled")), "{found:?}");
        !found.is_empty()
    };
    for (setup, cmd) in [
        ("pass", "f'echo {run.input}'"),
        ("pass", "'echo %s' % run.input"),
        ("pass", "'echo {}'.format(run.args['x'])"),
        ("pass", "run.workspace.test + ' ' + run.input"),
        ("pass", "['bash', '-ec', 'echo ' + run.input]"),
        ("pass", "echo(run.input)"),
        ("c = 'echo ' + run.input", "c"),
        ("c = 'echo '; c += run.input", "c"),
        ("c = ['echo']; c.append(run.input)", "' '.join(c)"),
    ] {
        assert!(refused(setup, cmd), "{setup}; {cmd}");
    }
    for (setup, cmd) in [
        ("pass", "['echo', 'a' + run.input]"),
        ("pass", "['git', 'log'] + run.input.split()"),
        ("pass", "['bash', '-c', 'echo \"$1\"', 'bash', run.input]"),
        ("pass", "TOOL + ' test'"),
        ("pass", "echo('hello')"),
        ("pass", "run.workspace.test + ' --quiet'"),
        ("c = ['echo']; c += [run.input]", "c"),
        ("c = ['echo %d' % n for n in range(3)]", "c[0]"),
    ] {
        assert!(!refused(setup, cmd), "{setup}; {cmd}");
    }
}

#[test]
fn loaded_files_are_checked_too() {
    let with_lib = |load: &str, lib: &str| {
        let mut script = file(&format!("{load}\n{}", body("").text()));
        script.files.insert("lib.star".into(), lib.into());
        script
    };
    assert_findings(&with_lib("load('gone.star', 'a')", ""), &[(1, "no file `gone.star`")]);
    assert_findings(&with_lib("load('lib.star', 'helpr')", "helper = 1"), &[(1, "did you mean `helper`")]);
    assert_findings(&with_lib("load('lib.star', 'a')", "a = 1\nb = c"), &[(2, "`c` is not defined")]);
    let circle = with_lib("load('lib.star', 'a')", "load('w.star', 'workflow')\na = 1");
    assert_findings(&circle, &[(1, "w.star loads lib.star loads w.star")]);
}

#[test]
fn the_entry_point_and_the_settings_are_checked() {
    assert_findings(&file("x = 1"), &[(1, "no function `workflow`")]);
    assert_findings(&file("def workflow():\n    pass"), &[(1, "one argument"), (1, "no verdict")]);
    let with = |top: &str| file(&format!("{top}\n{}", body("").text()));
    assert_findings(&with("AGENTS = 'engineer'"), &[(1, "a list of names")]);
    assert_findings(&with("A = ['nobody']\nAGENTS = A + ['scout']"), &[(2, "`nobody` is not on the roster")]);
    assert_findings(&with("WORKSPACE = 'app'"), &[(1, "True or False")]);
    assert_findings(&with("X = {}['a']"), &[(1, "not found")]);
}

#[test]
fn an_outline_has_what_workflow_can_reach() {
    let outline = outline(&file(
        r#""""Do a thing
in two lines.

More."""
def unused(run):
    return run.workspace.test
def look(run, n):
    return run.agent("look-" + n, "scout", why = "See it", prompt = run.input, wait = False)
def workflow(r):
    r.wait([look(r, "a"), r.command("b", ["ls"], why = "List it", wait = False)])
    r.command("b", "true", why = "Finish")
    return r.verdict(True, "x")
"#,
    ));
    assert_eq!(outline.description, "Do a thing in two lines.");
    assert_eq!((outline.needs_workspace, outline.needs_input, outline.needs_test), (true, true, false));
    assert_eq!(outline.agents, ["scout"]);
    let nodes: Vec<_> = outline.nodes.iter().map(|node| format!("{} {:?}", node.id, node.needs)).collect();
    assert_eq!(nodes, ["look-* []", "b []", r#"b.2 ["look-*", "b"]"#]);
}

#[test]
fn the_built_in_workflows_and_the_template_are_clean() {
    let built_in = |name: &str| built_in::workflow(name).unwrap().unwrap();
    for workflow in built_in::names().map(|name| built_in(&name)).chain([file(script::TEMPLATE)]) {
        assert_findings(&workflow, &[]);
    }
    let needs = |name| {
        let outline = outline(&built_in(name));
        (outline.needs_workspace, outline.needs_input, outline.needs_test)
    };
    assert_eq!(needs("plan_build"), (true, true, true));
    assert_eq!(needs("review_change"), (true, false, false));
    assert_eq!(needs("ask"), (false, true, false));
    let steps: Vec<_> = outline(&built_in("plan_build")).nodes.into_iter().map(|node| node.id).collect();
    assert_eq!(steps, ["plan", "build", "test", "fix", "commit"]);
}

#[test]
fn the_arguments_that_a_script_reads_are_known_unless_it_computes_them() {
    let read = |lines: &str| {
        let args = outline(&body(lines)).args;
        (!args.is_open).then(|| Vec::from_iter(args.names).join(" "))
    };
    assert_eq!(read("pass").unwrap(), "");
    assert_eq!(read("x = [run.args['a'], run.args.get('b', 1), 'c' in run.args]").unwrap(), "a b c");
    assert_eq!(read("given = run.args\nname = 'd'\nx = given.get(name)").unwrap(), "d");
    for open in
        ["x = run.args[run.input]", "x = run.args.items()", "given = run.args\nprint(given)", "getattr(run, 'args')"]
    {
        assert_eq!(read(open), None, "{open}");
    }
    assert_eq!(read("def given(key = 'a'):\n    return run.args.get(key)\nx = given('b')"), None);
    let helped =
        file("def size(r):\n    return r.args['n']\ndef workflow(run):\n    return run.verdict(True, size(run))\n");
    assert!(outline(&helped).args.names.contains("n"));
    for name in built_in::names() {
        assert!(!outline(&built_in::workflow(&name).unwrap().unwrap()).args.is_open, "{name}");
    }
}
