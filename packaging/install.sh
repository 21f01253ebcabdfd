#!/usr/bin/env bash
# Installs afd and afctl, with completions and man pages, under PREFIX. DESTDIR stages the install elsewhere.
set -euo pipefail

if [ $# -ne 2 ]; then
  echo "usage: $0 BIN_DIR PREFIX" >&2
  exit 2
fi
built=$1
root=${DESTDIR:-}$2
umask 022

mkdir -p "$root/bin"
for program in afd afctl; do
  # A rename replaces a program that is running, and leaves no moment without one.
  install -m 755 "$built/$program" "$root/bin/.$program.new"
  mv -f "$root/bin/.$program.new" "$root/bin/$program"
done

completions() { # SHELL FILE
  mkdir -p "$(dirname "$root/share/$2")"
  "$built/afctl" completions "$1" >"$root/share/$2"
}
completions bash bash-completion/completions/afctl
completions zsh zsh/site-functions/_afctl
completions fish fish/vendor_completions.d/afctl.fish
"$built/afctl" man "$root/share/man/man1" >/dev/null

if [ -z "${DESTDIR:-}" ]; then
  echo "Installed afd and afctl in $root/bin"
  case :$PATH: in
  *:"$root/bin":*) ;;
  *) echo "That folder is not on your PATH yet." ;;
  esac
  echo "If a daemon is running, move it to this version with: afctl daemon restart"
fi
