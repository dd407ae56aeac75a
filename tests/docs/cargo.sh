# A release build takes ten minutes, so a page's `cargo` runs the test build of the target that it
# names. The package and the target must exist.

cargo() {
    local verb=$1 package= kind= name= filter=
    case $verb in
        run | test | build) shift ;;
        install) cargo_install "${@:2}"; return ;;
        *) command cargo "$@"; return ;;
    esac
    while [ $# -gt 0 ] && [ "$1" != -- ]; do
        case $1 in
            -p) package=$2; shift ;;
            --example | --test | --bin) kind=${1#--} name=$2; shift ;;
            --features) shift ;;
            --release | --locked | --quiet | -q | --bins | --examples | --workspace) ;;
            -*) fail "tests/docs/cargo.sh does not know $1" ;;
            *) filter=$1 ;;
        esac
        shift
    done
    if [ "$verb" = test ]; then kind=${kind:-test}; else kind=${kind:-bin}; fi
    local targets
    targets=$(all_targets | grep -x -- "${package:-.*} $kind ${name:-.*}") || fail "cargo has no such $kind"
    case $verb:$kind in
        build:*) ;;
        run:bin) "${targets##* }" "${@:2}" ;;
        run:example) "$BUILD/examples/$name" "${@:2}" ;;
        test:test) run_tests "$targets" $filter "${@:2}" ;;
        *) fail "tests/docs/cargo.sh cannot $verb a $kind" ;;
    esac
}

run_tests() {
    local package kind name
    while read -r package kind name; do
        (cd "$CHECKOUT/crates/$package" && CARGO_MANIFEST_DIR=$PWD "$(newest_test "$name")" "${@:2}" </dev/null) || return
    done <<<"$1"
}

# Puts the binary alone in a folder, first on PATH. With `--install`, cargo really builds it.
cargo_install() {
    local root=$SCRATCH/installed
    rm -rf "$root"
    if [ -n "$INSTALL_FLAGS" ]; then
        (cd "$CHECKOUT" && command cargo install "$@" --root "$root" $INSTALL_FLAGS) || return
    else
        case "$*" in
            "--locked --path crates/restitch" | "--locked --git file://"*" restitch") ;;
            *) fail "check this new way to install with --install, then add it to tests/docs/cargo.sh" ;;
        esac
        mkdir -p "$root/bin" && cp "$BUILD/restitch" "$root/bin"
    fi
    PATH=$root/bin:$PATH
}

# Each as its package, kind and name.
all_targets() {
    command cargo metadata --no-deps --offline --format-version 1 --manifest-path "$CHECKOUT/Cargo.toml" |
        python3 -c '
import json, sys
for package in json.load(sys.stdin)["packages"]:
    for target in package["targets"]:
        print(package["name"], target["kind"][0], target["name"])'
}

newest_test() {
    ls -t "$BUILD/deps/$1"-* | grep -Em1 -e '-[0-9a-f]{16}$'
}
