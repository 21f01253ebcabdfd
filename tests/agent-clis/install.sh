#!/bin/sh
# Installs the pinned agent CLIs into .cache/agent-clis. Does nothing if they are there already.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
target=$here/../../.cache/agent-clis

# The stamp is written last, so an install that was cut short is done again.
if cmp -s "$here/package-lock.json" "$target/installed.json"; then
    exit 0
fi

echo "Installing the agent CLIs into .cache/agent-clis" >&2
mkdir -p "$target"
cd "$target"
rm -f installed.json
cp "$here/package.json" "$here/package-lock.json" .

# Only two packages need their install scripts, each to put a native binary in place.
npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
npm rebuild --loglevel=error node @anthropic-ai/claude-code
cp package-lock.json installed.json
