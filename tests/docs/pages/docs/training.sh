needs llama-server
cd "$CHECKOUT" && . scripts/training-tools.sh
run_by scripts/training-tools.sh 'pip install -r training/requirements.txt'
in_project
ln -s "$CHECKOUT/training" .
export HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 LLAMA_ARG_THREADS=1 LLAMA_ARG_CTX_SIZE=8192
PYTHONPATH=training/tests python -c '
from pathlib import Path
from conftest import Workshop

workshop = Workshop(Path.cwd())
workshop.records("TRAIN", range(4))
workshop.records("DEV", range(4, 6))
for architecture in ("bert", "llama"):
    workshop.model(architecture, [Path("src/Orders.java").read_text()])'
cp DEV/java/DEV/4/method_before.txt Method.java

block 'kb dataset'
block retriever.py '--out encoder' '--out encoder --model bert --epochs 1' sentence-transformers/all-MiniLM-L6-v2 bert
printed '2 fixes of 1 projects, among 4 known'
block generator.py '--out generator' '--out generator --model llama --epochs 1' \
    local:generator.gguf 'local:generator.gguf --samples 1 --answer-tokens 8 --feedback-rounds 0 --validate analysis'
printed 'kept'
