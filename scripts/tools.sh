# Sourced from the repository's root. Puts the tools that the tests drive on PATH: the user's own
# where they will do, else conda-forge's, installed under .tools/. Sets `missing_tools`.

missing_tools=()

has_jdk() { javac -version 2>&1 | grep -Eq '^javac (1[7-9]|[2-9][0-9])'; }
has_maven() { command -v mvn >/dev/null; }
has_gradle() { command -v gradle >/dev/null; }
has_neovim() { nvim --version 2>/dev/null | grep -Eq '^NVIM v(0\.(1[1-9]|[2-9][0-9])|[1-9])'; }
has_bubblewrap() { [ "$(uname)" != Linux ] || command -v bwrap >/dev/null; }
has_dotnet() { dotnet --list-sdks 2>/dev/null | grep -q '^10\.'; }

# provide CHECK FOLDER MICROMAMBA_ARGUMENT...: FOLDER is where the package keeps its program.
provide() {
    local check=$1 folder=$2 name=${1#has_}
    local prefix=$PWD/.tools/$name
    shift 2
    "$check" && return
    if [ ! -e "$prefix/installed" ] && command -v micromamba >/dev/null; then
        echo "installing $name into .tools/$name" >&2
        micromamba create -q -y -p "$prefix" -c conda-forge "$@" && touch "$prefix/installed"
    fi
    if [ -e "$prefix/installed" ]; then
        export PATH=$prefix/$folder:$PATH
        case $name in
            jdk) export JAVA_HOME=$prefix/lib/jvm ;;
            dotnet) export DOTNET_ROOT=$prefix/$folder ;;
        esac
    fi
    "$check" || missing_tools+=("$name")
}

export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
provide has_jdk lib/jvm/bin 'openjdk=17'
provide has_maven bin --no-deps maven
provide has_gradle bin --no-deps gradle
provide has_dotnet lib/dotnet 'dotnet-sdk=10'
provide has_neovim bin 'nvim>=0.11'
provide has_bubblewrap bin bubblewrap

# Last on PATH, so as to hide no Python of the user's.
export PATH=$PATH:$PWD/.tools/clients/bin
if ! command -v python-with-mcp >/dev/null; then
    echo "installing the MCP client, pre-commit and check-jsonschema into .tools/clients" >&2
    python3 -m venv .tools/clients &&
        .tools/clients/bin/pip install --quiet --disable-pip-version-check \
            mcp==2.3.0 pre-commit==4.7.0 check-jsonschema==0.39.0 &&
        ln -s python .tools/clients/bin/python-with-mcp || missing_tools+=(mcp)
fi

# Chromium comes from the system's packages, which only a CI machine's are ours to change.
if ! command -v chromium >/dev/null && [ -n "${CI:-}" ] && command -v apt-get >/dev/null; then
    as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
    as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
            chromium fonts-dejavu-core >/dev/null || true
fi
command -v chromium >/dev/null || missing_tools+=(chromium)
