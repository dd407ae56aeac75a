# The places in which a page's commands run, and the data that stands for the user's own.

SAMPLES=$CHECKOUT/crates/restitch-reports/tests/samples

# A git repository on the branch `feature`, which adds the buggy `src/` to `main`.
in_project() {
    local folder=${1:-$SCRATCH/project}
    [ $# -gt 0 ] || rm -rf "$folder"
    mkdir -p "$folder" && cd "$folder"
    cp "$CHECKOUT/tests/docs/project/restitch.toml" .
    git init -q && commit "Start"
    git update-ref refs/remotes/origin/main main
    git checkout -qb feature
    cp -r "$CHECKOUT/tests/docs/project/src" .
    commit "Add orders"
}

# A stand-in for the top of the checkout, where `target/release` holds the test build.
in_checkout() {
    local entry
    rm -rf "$SCRATCH/checkout"
    mkdir -p "$SCRATCH/checkout/target" && cd "$SCRATCH/checkout"
    for entry in "$CHECKOUT"/* "$CHECKOUT/.tools"; do
        [ -e "${entry##*/}" ] || ln -s "$entry" .
    done
    rm examples && cp -r "$CHECKOUT/examples" .
    ln -s "$BUILD" target/debug && ln -s "$BUILD" target/release
}

commit() {
    git add --all && git commit -qm "$1"
}

# move_line FILE WORDS NUMBER: pads the file, so that the line with WORDS has that number.
move_line() {
    local now
    now=$(grep -nFm1 -- "$2" "$1" | cut -d: -f1)
    { printf '\n%.0s' $(seq $(($3 - now))); cat "$1"; } >"$1.new" && mv "$1.new" "$1"
}

# A real recording, with the source that it was made from.
add_flight_recording() {
    cp -r "$SAMPLES/jfr/src/demo" src && cp "$SAMPLES/jfr/cpu.jfr" .
}

# Infer's finding in `src/Orders.java`.
infer_record() {
    echo '{"bug_type": "NULL_DEREFERENCE", "file": "src/Orders.java", "line": 11, "column": -1,
        "procedure": "Orders.width(java.lang.String):int",
        "qualifier": "object `customer` last assigned on line 10 could be null and is dereferenced at line 11."}'
}

# inferredbugs FOLDER: two projects in InferredBugs' layout, each with the one fix `java/NAME/1`.
inferredbugs() {
    local record side
    for record in "$1"/java/{shop,till}/1; do
        mkdir -p "$record"
        infer_record >"$record/bug.json"
        cp "$CHECKOUT/tests/docs/project/src/Orders.java" "$record/file_before.txt"
        sed 's/return customer.length/return customer == null ? 0 : customer.length/' \
            "$record/file_before.txt" >"$record/file_after.txt"
        for side in before after; do sed -n 9,12p "$record/file_$side.txt" >"$record/method_$side.txt"; done
    done
    mkdir -p "$1/csharp"
}

# history FOLDER: a repository whose commits fix a null and a leak, and speed up a method.
history() (
    in_project "$1"
    sed -i.old 's/return customer.length/return customer == null ? 0 : customer.length/' src/Orders.java
    rm src/*.old && commit "Fix the NullPointerException for an unknown customer"
    command restitch fix --quiet --apply --kind leak >/dev/null && commit "Fix a resource leak"
    sed -i.old 's/\.Where(\(.*\))\.Count() > 0/.Any(\1)/' src/Report.cs
    rm src/*.old && commit "perf: stop at the first match"
)

# Makes the shell a CI job for the pull request of the current repository, on a mock of GitHub.
on_github() {
    local variable
    coproc "$BUILD/examples/github_job" "$PWD"
    while read -r variable && [ -n "$variable" ]; do export "$variable"; done <&"${COPROC[0]}"
    [ -n "$GITHUB_TOKEN" ] || fail "the mock of GitHub did not start"
}

# with_packages NAME==VERSION...: makes `python3` one that has them, kept under .tools/docs.
with_packages() {
    local venv=$CHECKOUT/.tools/docs
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
    PATH=$venv/bin:$PATH
}
