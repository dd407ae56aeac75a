#!/usr/bin/env bash
# Puts restitch on the job's PATH: the one that is there, else the release that the action's tag
# names, else a build of the action's own source.
set -euo pipefail
command -v restitch >/dev/null && exit

folder=$RUNNER_TEMP/restitch-program
mkdir -p "$folder/bin"
cd "$folder"

if [[ $ACTION_REF =~ ^v[0-9]+\.[0-9]+\.[0-9]+ ]]; then
    archive=restitch-$RUNNER_OS-$RUNNER_ARCH.tar.gz
    release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF
    if curl --fail --silent --show-error --location --remote-name-all "$release/$archive" "$release/$archive.sha256"; then
        if command -v sha256sum >/dev/null; then
            sha256sum -c "$archive.sha256"
        else
            shasum -a 256 -c "$archive.sha256"
        fi
        tar -xzf "$archive" -C bin
        echo "$folder/bin" >>"$GITHUB_PATH"
        exit
    fi
fi

echo "no release to download for '$ACTION_REF'; building restitch, which takes minutes" >&2
cargo install --locked --path "$GITHUB_ACTION_PATH/crates/restitch" --root "$folder"
echo "$folder/bin" >>"$GITHUB_PATH"
