# Sourced after tools.sh. Provides llama-server, and a small chat model for it under .tools/.

has_llama() { command -v llama-server >/dev/null; }
provide has_llama bin 'llama.cpp=*=cpu*'

if [ ! -e .tools/smollm2.gguf ] && has_llama; then
    echo "converting SmolLM2-135M-Instruct into .tools/smollm2.gguf" >&2
    python3 -m venv .tools/gguf &&
        .tools/gguf/bin/pip install --quiet --disable-pip-version-check gguf==0.19.0 &&
        .tools/gguf/bin/python training/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct .tools/smollm2.gguf ||
        missing_tools+=(smollm2)
fi
