# Sourced from the repository's root. Puts first on PATH a Python with PyTorch for the CPU and the
# rest of what training/ needs, installed under .tools/.

if [ ! -e .tools/torch/installed ]; then
    echo "installing PyTorch into .tools/torch" >&2
    # PyPI's build for Linux brings gigabytes of CUDA.
    if command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$PWD/.tools/torch" -c conda-forge python=3.12 pip pytorch-cpu=2.13
    else
        python3 -m venv .tools/torch
    fi && touch .tools/torch/installed
fi
export PATH=$PWD/.tools/torch/bin:$PATH PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
[ -e .tools/torch/installed ] || exit 1
pip install -r training/requirements.txt
pip install mypy==2.4.1 pytest==9.2.0
