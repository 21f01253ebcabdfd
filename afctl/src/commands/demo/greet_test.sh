#!/usr/bin/env bash
status=0

expect() {
  local wanted=$1 got
  shift
  got=$(bash src/greet.sh "$@")
  if [ "$got" = "$wanted" ]; then
    echo "ok    $wanted"
  else
    echo "FAIL  wanted '$wanted', got '$got'"
    status=1
  fi
}

expect "Hello, team!" team
expect "Hello, stranger!"
exit $status
