needs llama-server "$CHECKOUT/.tools/smollm2.gguf"
in_project
ln -s "$CHECKOUT/.tools/smollm2.gguf" coder.gguf
block 'export ANTHROPIC' http://localhost:8000 "$MOCK_MODEL" \
    coder.gguf 'coder.gguf --samples 1 --answer-tokens 8 --feedback-rounds 0 --prompt-tokens 200'
printed '<START_BUG>'
[ "$(grep -c 'Model requests' "$SCRATCH/printed")" = 4 ]

# answers ASKED TEXT: a batch's results, with TEXT for each request.
answers() {
    python3 -c '
import json, sys
for line in open(sys.argv[1]):
    body = {"choices": [{"message": {"content": sys.argv[2]}}]}
    print(json.dumps({"custom_id": json.loads(line)["custom_id"], "response": {"body": body}}))' "$@"
}
block --batch-out \
    'restitch fix --batch-in answers.jsonl --batch-out' \
    'answers asked.jsonl "No idea." >answers.jsonl; restitch fix --batch-in answers.jsonl --batch-out' \
    'restitch fix --batch-in answers.jsonl --batch-in' \
    'answers again.jsonl "$MOCK_ANSWER" >more.jsonl; restitch fix --batch-in answers.jsonl --batch-in'
printed '+        return customer == null ? 0 : customer.length();'

in_checkout
inferredbugs INFERREDBUGS
printf 'java/shop/1\njava/till/1\n' >IDS
restitch kb import INFERREDBUGS --kb KB
with_packages 'tokenizers==0.23.*'
block prompt_size
printed '2 prompts for 2 reports, 2 with a hint'
