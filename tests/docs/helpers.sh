# What a page's script is written in. tests/README.md describes each helper.

set -eEo pipefail
trap 'echo "the script failed at: $BASH_COMMAND" >&2' ERR
. "$CHECKOUT/tests/docs/fixtures.sh"
. "$CHECKOUT/tests/docs/cargo.sh"

fail() {
    echo "$*" >&2
    exit 1
}

needs() {
    local program
    for program; do
        command -v "$program" >/dev/null || [ -e "$program" ] || { echo "needs $program"; exit 77; }
    done
}

block() {
    local file text
    file=$(block_with "$1")
    text=$(<"$file")
    shift
    while [ $# -gt 0 ]; do
        [[ $text == *"$1"* ]] || fail "the block no longer holds '$1'"
        text=${text//"$1"/"$2"}
        shift 2
    done
    run_block "$file" "$text"
}

blocks() {
    local file
    for file in "$SCRATCH"/blocks/*.sh; do
        [ ! -e "$file" ] || run_block "$file" "$(<"$file")"
    done
}

run_by() {
    local file
    grep -qF -- "$2" "$CHECKOUT/$1" || fail "$1 does not run $2"
    file=$(block_with "$2")
    awk -v command="$2" '{ bare = $0; sub(/ +#.*/, "", bare) } bare != command' "$file" >"$file.new"
    ! cmp -s "$file" "$file.new" || fail "no line of the page is just '$2'"
    if [ -s "$file.new" ]; then mv "$file.new" "$file"; else rm "$file"; fi
}

printed() {
    grep -qF -- "$1" "$SCRATCH/printed" || fail "the block did not print: $1"
}

# Each line of standard input was printed; `...` stands for any text.
printed_lines() {
    local line pattern
    while IFS= read -r line; do
        pattern=$(sed 's/[][\\.*^$]/\\&/g; s/\\\.\\\.\\\./.*/g' <<<"$line")
        grep -qx -- "$pattern" "$SCRATCH/printed" || fail "the block did not print: $line"
    done
}

# Exit status 1 tells of findings. An example that finds none shows nothing, so that fails.
restitch() {
    local status=0
    command restitch "$@" || status=$?
    case "$status: $* " in
        0:*" --apply "* | 0:*baseline*) ;;
        0:\ check\ * | 0:\ fix\ * | 0:\ review\ *) fail "it found nothing" ;;
        1:\ check\ * | 1:\ fix\ * | 1:\ review\ *) ;;
        *) return $status ;;
    esac
}

block_with() {
    local file
    for file in "$SCRATCH"/blocks/*.sh; do
        if grep -qsF -- "$1" "$file"; then
            echo "$file"
            return
        fi
    done
    fail "no block that is still to run holds '$1'"
}

run_block() {
    local file=$1 text=$2 line statement=
    if sed 's/ #.*//; s|http://127\.0\.0\.1:||g' <<<"$text" | grep -E 'https?://'; then
        fail "the page's script must put a mock or a folder in place of this address"
    fi
    : >"$SCRATCH/printed"
    # One by one, since `set -e` lets the first command of `a && b` fail.
    while IFS= read -r line; do
        statement+=$line$'\n'
        if [[ $line != *\\ && -z $(bash -n <<<"$statement" 2>&1) ]]; then
            run_statement "$statement"
            statement=
        fi
    done <<<"$text"
    [ -z "$statement" ] || fail "the block ends inside: $statement"
    printed_lines <"${file%.sh}.out"
    rm "$file"
}

run_statement() {
    local status=0
    printf '$ %s' "$1"
    # A `fail` in the statement ends the shell, and its words must still reach the log.
    exec 9>&1
    trap 'cat "$SCRATCH/last" >&9' EXIT
    eval "$1" </dev/null >"$SCRATCH/last" 2>&1 || status=$?
    trap - EXIT
    tee -a "$SCRATCH/printed" <"$SCRATCH/last"
    [ $status = 0 ] || fail "exit status $status from: $1"
}
