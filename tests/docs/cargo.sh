# A release build takes ten minutes, so a page's `cargo` runs the test build of the target that it
# names. The package and the target must exist.

cargo() {
    local verb=$1 package=restitch kind=bin name=restitch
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
            --release | --locked | --quiet | -q | --bins | --examples) ;;
            *) fail "tests/docs/cargo.sh does not know $1" ;;
        esac
        shift
    done
    has_target "$package" "$kind" "$name" || fail "$package has no $kind $name"
    case $verb:$kind in
        build:*) ;;
        run:bin) "$name" "${@:2}" ;;
        run:example) "$BUILD/examples/$name" "${@:2}" ;;
        test:test) (cd "$CHECKOUT/crates/$package" && "$(newest_test "$name")" "${@:2}") ;;
        *) fail "tests/docs/cargo.sh cannot $verb a $kind" ;;
    esac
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

has_target() {
    command cargo metadata --no-deps --offline --format-version 1 --manifest-path "$CHECKOUT/Cargo.toml" |
        python3 -c '
import json, sys
packages = json.load(sys.stdin)["packages"]
targets = [[it["name"], t["kind"][0], t["name"]] for it in packages for t in it["targets"]]
sys.exit(sys.argv[1:] not in targets)' "$@"
}

newest_test() {
    ls -t "$BUILD/deps/$1"-* | grep -Em1 -e '-[0-9a-f]{16}$'
}
