# Sourced from the repository's root. Puts the tools that the tests drive on PATH: the user's own
# where they will do, else conda-forge's, installed under .tools/. Sets `missing_tools`.

missing_tools=()

has_jdk() { javac -version 2>&1 | grep -Eq '^javac (1[7-9]|[2-9][0-9])'; }
has_maven() { command -v mvn >/dev/null; }
has_gradle() { command -v gradle >/dev/null; }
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
