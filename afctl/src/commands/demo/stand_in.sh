#!/usr/bin/env bash
# The demo's stand-in for an agent. It calls no model: it plays a fixed part for each step.
prompt=$(cat)
sleep 0.6 # Long enough for a person to see the step at work.

handoff() { # SUMMARY [CHANGED FILE]
  printf '{"status": "success", "summary": "%s", "changed_files": [%s]}\n' "$1" "${2:+\"$2\"}"
}

greet_with() {
  printf '#!/usr/bin/env bash\n%s\n' "$1" >src/greet.sh
}

if [[ $prompt == *"Shout the greeting"* ]]; then
  if [ "$AF_STEP" = plan ]; then
    handoff "Print the greeting in capitals"
  else
    greet_with 'echo "HELLO, ${1:-STRANGER}!"'
    echo 'exit 0' >tests/greet.sh
    handoff "Shout the greeting, and make the tests pass" src/greet.sh
  fi
  exit
fi

case $AF_STEP:$AF_TURN in
plan:1)
  echo "I would take the name from the first argument. That is the whole plan."
  ;;
plan:*)
  handoff "Take the name from the first argument of src/greet.sh"
  ;;
build:*)
  greet_with 'echo "Hello, $1!"'
  handoff "Greet people by name" src/greet.sh
  ;;
fix*)
  greet_with 'echo "Hello, ${1:-stranger}!"'
  handoff "Greet a stranger when no name is given" src/greet.sh
  ;;
build.*)
  echo "# A real agent would act on your feedback here." >>src/greet.sh
  handoff "Leave a comment, since a stand-in cannot read feedback" src/greet.sh
  ;;
*)
  echo '{"status": "failed", "summary": "The stand-in knows only the steps of plan_build"}'
  ;;
esac
