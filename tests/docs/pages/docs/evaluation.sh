in_checkout
inferredbugs INFERREDBUGS
printf 'id\tsplit\tgenuine\tfocused\njava/shop/1\ttrain\t1\t1\njava/till/1\tdev\t1\t1\n' >labels.tsv
block openai:MODEL
printed 'copy-nearest'
printed 'model'
block --baselines-only

cat >fix.jsonl <<'END'
{"format":1,"language":"java","kind":"perf","rule":"","project":"shop","origin":"1","message":"","before":"int f(String s) {\nreturn s.toCharArray().length;\n}","after":"int f(String s) {\nreturn s.length();\n}"}
END
restitch kb import fix.jsonl --kb MINED.sqlite
answer() {
    python3 -c '
import json
body = {"choices": [{"message": {"content": json.load(open("fix.jsonl"))["after"]}}]}
print(json.dumps({"custom_id": json.load(open("asked.jsonl"))["custom_id"], "response": {"body": body}}))'
}
block --batch-out asked.jsonl 'asked.jsonl; answer >answers.jsonl'
printed 'Wrote 1 request'
block '--test-share 100'

with_packages codebleu==0.7.0 tree-sitter-java==0.21.0 tree-sitter-c-sharp==0.21.3
block codebleu_agreement
printed 'copy-nearest: 100.0, the package 100.0'
