use super::*;

/// Checks that each line gets its message of that severity, and that nothing else does.
fn assert_reported(outline: impl FnOnce(&str) -> Outline, severity: Severity, lines: &[(&str, &str)]) {
    let found = outline(&lines.iter().map(|(line, _)| format!("{line}\n")).collect::<String>()).diagnostics;
    assert!(severity == Severity::Error || !found.iter().any(|it| it.is_error()), "{found:#?}");
    let found: Vec<_> = found.iter().filter(|it| it.severity == severity).map(|it| (it.line, &*it.message)).collect();
    let wanted = (3..).zip(lines.iter().map(|(_, message)| *message)).filter(|(_, message)| !message.is_empty());
    assert_eq!(found, wanted.collect::<Vec<_>>());
}

fn of_file(body: &str) -> Outline {
    Folder::with(body).outline()
}

#[test]
fn every_error_is_reported_with_its_line() {
    let lines = [
        ("workers: 17", "`workers` must be from 1 to 16"),
        ("input: {required: true}", "`input` needs `description`"),
        ("qa: {model: m}", "`qa` needs `prompt`"),
        ("steps:", ""),
        ("- {id: a, cmd: x, retires: 2}", "unknown key `retires`"),
        ("- {id: a, cmd: x}", "an earlier step has the id `a` too"),
        ("- {id: 7, cmd: x}", "`id` must be text, but is a number"),
        ("- {id: ../b, cmd: x}", "`id` is not a valid name"),
        ("- {cmd: x}", "a step needs `id`"),
        ("- {id: c}", "a step needs `cmd` or `prompt`"),
        ("- just text", "an item of `steps` must be a map of keys and values, but is text"),
        ("- {id: d, cmd: ''}", "`cmd` must not be empty"),
        ("- {id: e, cmd: x, model: m}", "`model` is for a step with a `prompt`, not a `cmd`"),
        ("- {id: f, cmd: x, needs: [g]}", "step `g` is listed later"),
        ("- {id: g, cmd: x, needs: [g]}", "step `g` cannot depend on itself"),
        ("- {id: h, cmd: x, needs: [a, a]}", "`needs` lists this twice"),
        ("- {id: i, prompt: '{step.nope}'}", "unknown step `nope`"),
        ("- {id: j, prompt: x, agent: false}", "`agent` can only be true"),
        ("- {id: k, prompt: x, tools: [read]}", "`tools` must be text, but is a list"),
        ("- {id: l, prompt: x, use: enginer}", "unknown agent `enginer`"),
        ("- {id: m, prompt: x, judge: {prompt: x}}", "`judge` needs `score`"),
        ("- {id: n, cmd: x, retry_on: []}", "`retry_on` must list at least one item"),
        ("- {id: o, cmd: x, retry_jitter: 2}", "`retry_jitter` must be at most 1"),
        ("- {id: p, cmd: x, timeout: 1.5}", "`timeout` must be a whole number"),
        ("- {id: q, cmd: x, schema: {}}", "`schema` needs at least one field"),
        ("- {id: r, cmd: x, schema: {v: text}}", "`v` cannot be `text`"),
        (
            "- {id: s, cmd: x, schema: {v: {type: number, enum: [1, 1.0]}}}",
            "`enum` must list one or more values, each once",
        ),
        ("- {id: t, cmd: x, when: {op: equals, path: /a}}", "`equals` needs `value`"),
        ("- {id: u, cmd: x, when: {op: exists, path: /a, value: 1}}", "`exists` takes no `value`"),
        ("- {id: v, cmd: x, when: {op: exists, path: a}}", "`path` must start with `/`"),
        ("- {id: w, cmd: x, when: {op: not, of: []}}", "the `of` of `not` must be one condition, not a list"),
        ("- {id: x, cmd: x, when: {op: any, of: [{op: is, path: /}]}}", "`op` cannot be `is`"),
        (
            "- {id: y, cmd: x, timeout: 2.0, writes: ['[']}",
            "an item of `writes` is not a valid glob: unclosed character class; missing ']'",
        ),
        (
            "- {id: build, cmd: x, why: Build it}",
            "the `why` of step `build` only restates its name; say what the step is for",
        ),
    ];
    assert_reported(of_file, Severity::Error, &lines);
}

#[test]
fn what_will_fail_or_proves_nothing_is_advice() {
    let lines = [
        ("qa: {prompt: x, model: m}", ""),
        ("steps:", ""),
        ("- {id: a, cmd: x}", "step `a` has no `why`"),
        ("- {why: w, id: A, cmd: x}", "`A` and `a` share one artifact where file names ignore case"),
        ("- {why: w, id: qa, cmd: x}", "this step takes `qa.md`, so QA's reply is only in `__qa__.md`"),
        ("- {why: w, id: log, cmd: x, cmd: y}", "`cmd` is given twice"),
        ("- {why: w, id: b, prompt: x, gate: g}", "this call will fail: no `model` is set"),
        ("- {why: w, id: c, prompt: x, model: m}", "step `c` has no `gate`, so no code checks the model's answer"),
        ("- {why: w, id: d, cmd: x, gate: '[ -s \"$OUT\" ]'}", "this `gate` accepts almost anything"),
        (
            "- {why: w, id: e, prompt: x, model: m, agent: true, gate: grep ok $OUT}",
            "this `gate` checks what the agent said, not what it did",
        ),
        (
            "- {why: w, id: f, prompt: x, use: scout, tools: read, gate: g}",
            "`tools` has no effect, because agent `scout` brings its own",
        ),
        (
            "- {why: w, id: g, cmd: x, needs: [a, b], when: {op: exists, path: /}}",
            "this step will fail: `when` has no one step to look at",
        ),
        (
            "- {why: w, id: h, cmd: x, when: {op: less_than, path: /, value: '2'}}",
            "this step may fail: the `value` of `less_than` must be a number, not \"2\"",
        ),
    ];
    assert_reported(of_file, Severity::Advice, &lines);
}

#[test]
fn a_plan_is_held_to_the_roster_the_sandbox_and_the_tree() {
    let off_roster = "every prompt, judge and QA of a plan must `use` an agent from the roster";
    let lines = [
        ("cwd: ../x", "the `cwd` of a plan must stay inside the work tree"),
        ("qa: {prompt: x, model: m}", off_roster),
        ("steps:", ""),
        ("- {id: a, cmd: x, sandbox: false}", "a step of a plan cannot leave the sandbox"),
        ("- {id: b, prompt: x, model: m, agent: true}", off_roster),
        ("- {id: c, prompt: x, use: scout, judge: {prompt: x, score: 1}}", off_roster),
        ("- {id: d, prompt: x, use: architect}", "unknown agent `architect`"),
    ];
    let of_plan = |body: &str| {
        let plan = Workflow::single("plan", WorkflowKind::Graph, FILE, format!("{HEAD}{body}"));
        assert!(start(&plan, Folder::with("").context()).is_err());
        outline(&plan, &roster()).unwrap()
    };
    assert_reported(of_plan, Severity::Error, &lines);
}

#[test]
fn the_outline_shows_how_each_step_depends() {
    let outline = of_file(
        "model: m\nsteps:\n- {id: a, cmd: \"set -e\\n\\n make\\tall\\nx\"}\n- {id: b, prompt: Hi, tools: read}\n\
         - {id: c, cmd: x, from: a, when: {op: equals, path: /n, value: 1}}",
    );
    let nodes: Vec<_> = outline.nodes.iter().map(|node| (&*node.kind, &*node.why)).collect();
    assert_eq!(nodes, [("command", "Run: make all"), ("tooled", "Ask: Hi"), ("command", "Run: x")]);
    let edges: Vec<_> = outline.edges.iter().map(|it| (&*it.source, &*it.target, it.implicit, &*it.label)).collect();
    assert_eq!(edges, [("a", "b", true, ""), ("a", "c", false, "/n == 1"), ("b", "c", true, "")]);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let folder = Folder::with("steps:\n  - id: a\n    cmd: |\n      one\n      two\n");
    let text = format!("# Does a thing.\n{}", fs::read_to_string(folder.path.join(FILE)).unwrap());
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    fs::write(folder.path.join(FILE), saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let outline = folder.outline();
    assert_eq!((&*outline.description, &*outline.nodes[0].detail), ("Does a thing.", "one\ntwo\n"));
}
