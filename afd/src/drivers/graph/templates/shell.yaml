# Count the words of the input, and report if there are any.
version: 1
workflow: example
input: {required: false, description: Any text}
steps:
  - id: count
    why: Measure the input so that later steps can branch on it
    cmd: |
      words=$(cat "$INPUT" 2>/dev/null | wc -w)
      echo "{\"words\": $((words))}"
    schema: {words: integer}
    rerun: true

  # A step follows the one above, unless it says `needs`.
  - id: report
    why: Leave a line for a person to read
    when: {op: greater_than, path: /words, value: 0}
    cmd: echo "The input measures $(cat "$RUN/count.md")"
    gate: grep -q words "$OUT"
    rerun: true
