"""Tiny random models, and data that the binary in `RESTITCH` exports. Nothing is downloaded."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, TokenizersBackend

SPECIAL = ["<s>", "<pad>", "</s>", "<turn>"]
TEMPLATE = (
    "{% for it in messages %}<turn>{{ it.role }}\n{{ it.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)
SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
}
NULL = "String s = System.getenv(key);\n        return s.length();"
LEAK = "Reader r = new FileReader(key);\n        return r.read();"
FIXES = {
    "NULL_DEREFERENCE": (NULL, NULL.replace("return", "return s == null ? 0 :")),
    "RESOURCE_LEAK": (LEAK, "try (Reader r = new FileReader(key)) { return r.read(); }"),
}


@dataclass(frozen=True)
class Workshop:
    folder: Path

    def restitch(self, *args: object, status: int = 0) -> str:
        binary = Path(os.environ.get("RESTITCH", "target/debug/restitch")).resolve()
        private = {"XDG_DATA_HOME": str(self.folder), "RESTITCH_CACHE": str(self.folder / "cache")}
        run = subprocess.run(
            [binary, *map(str, args)],
            cwd=self.folder,
            env=os.environ | private | {"LLAMA_ARG_THREADS": "1", "LLAMA_ARG_CTX_SIZE": "4096"},
            capture_output=True,
            text=True,
            check=False,
        )
        assert run.returncode == status, run.stderr
        return run.stdout

    def records(self, project: str, numbers: range) -> None:
        """In InferredBugs' layout. Even numbers are nulls, and odd ones leaks."""
        for number in numbers:
            rule, bodies = list(FIXES.items())[number % 2]
            before, after = (
                f"int f(String key) throws IOException {{\n        wait({number});\n"
                f"        {body}\n    }}"
                for body in bodies
            )
            report = {"bug_type": rule, "qualifier": "`s` is at fault", "file": "A.java", "line": 6}
            folder = self.folder / project / "java" / project / str(number)
            folder.mkdir(parents=True)
            (folder / "bug.json").write_text(json.dumps(report))
            for side, method in (("before", before), ("after", after)):
                (folder / f"method_{side}.txt").write_text(method)
                source = f"import java.io.*;\nclass A {{\n    {method}\n}}\n"
                (folder / f"file_{side}.txt").write_text(source)

    def dataset(self, name: str, *args: object) -> Path:
        path = self.folder / name
        path.write_text(self.restitch("kb", "dataset", *args))
        return path

    def model(self, architecture: str, texts: list[str], **settings: Any) -> str:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        learner = trainers.BpeTrainer(special_tokens=SPECIAL, initial_alphabet=alphabet)
        tokenizer.train_from_iterator(texts, learner)
        if architecture != "llama":
            ends = [("<s>", 0), ("</s>", 2)]
            tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", None, ends)
        folder = self.folder / architecture
        wrapped = TokenizersBackend(tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>")
        wrapped.chat_template = TEMPLATE if architecture == "llama" else None
        wrapped.save_pretrained(folder)
        torch.manual_seed(0)
        config = AutoConfig.for_model(architecture, vocab_size=len(wrapped), **SIZES, **settings)
        kind = AutoModelForCausalLM if architecture == "llama" else AutoModel
        kind.from_config(config).save_pretrained(folder)
        return str(folder)


@pytest.fixture
def workshop(tmp_path: Path) -> Workshop:
    torch.set_num_threads(1)
    workshop = Workshop(tmp_path)
    workshop.records("shop", range(8))
    return workshop
