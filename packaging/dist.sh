#!/usr/bin/env bash
# Packs afd and afctl, with completions, man pages and the manual, as a tarball and, where dpkg is, as a .deb.
set -euo pipefail

if [ $# -ne 2 ]; then
  echo "usage: $0 BIN_DIR OUT_DIR" >&2
  exit 2
fi
built=$(cd "$1" && pwd)
mkdir -p "$2"
out=$(cd "$2" && pwd)
packaging=$(cd "$(dirname "$0")" && pwd)
version=$("$built/afctl" --version | cut -d' ' -f2)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

stage() { # DESTDIR PREFIX
  DESTDIR=$1 "$packaging/install.sh" "$built" "$2"
  mkdir -p "$1$2/share/doc/agentflows"
  # The manual, and what it links to.
  tar -C "$packaging/.." -cf - README.md CHANGELOG.md docs examples afd/workflows proto/agentflows.proto |
    tar -C "$1$2/share/doc/agentflows" --no-same-owner --no-same-permissions -xf -
}

name=agentflows-$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
stage "$work" "/$name"
tar -C "$work" --owner=0 --group=0 -czf "$out/$name.tar.gz" "$name"
echo "$out/$name.tar.gz"

if ! command -v dpkg-shlibdeps >/dev/null; then
  echo "No .deb was built: that needs dpkg-dev." >&2
  exit
fi
deb=$work/debian/agentflows
stage "$deb" /usr
gzip -9n "$deb"/usr/share/man/man1/*.1
# Debian's zsh looks here.
mv "$deb/usr/share/zsh/site-functions" "$deb/usr/share/zsh/vendor-completions"
mkdir "$deb/DEBIAN"
touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$deb"/usr/bin/*)
architecture=$(dpkg --print-architecture)
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@LIBRARIES@/${libraries#*=}/" \
  -e "s/@SIZE@/$(du -sk "$deb/usr" | cut -f1)/" "$packaging/deb-control" >"$deb/DEBIAN/control"
package=$out/agentflows_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$deb" "$package" >/dev/null
echo "$package"
