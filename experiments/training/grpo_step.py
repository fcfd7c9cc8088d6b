"""One GRPO step with TRL, on a CPU, to show that the adapter works with the real trainer.

A model of 135 million parameters writes no tool call by itself, and a group that earns nothing has no
gradient. So its decoding is held to a script, in which it chooses only the digits of a law's strength.
"""

import json
import re
from pathlib import Path

import torch
import trl
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer

import discoverlab

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXPERIMENT = {"p1": 1, "p2": 1, "pos2": [3, 0], "velocity2": [0, 1], "measurement_times": [2]}
LAW = """import numpy as np
def discovered_law(p1, p2, pos2, velocity2, duration, **_):
 x, v, h = np.array(pos2), np.array(velocity2), duration / 400
 for _ in range(400):
  v = v - 0.1## * p1 / p2 * x / (x @ x) * h
  x = x + v * h
 return x, v"""
CALLS = [
    ("run_experiments", {"experiments": [EXPERIMENT]}),
    ("submit", {"law": LAW, "explanation": "A pull."}),
]


def hold_to_script(model, tokenizer):
    digits, generate = tokenizer.convert_tokens_to_ids(list("0123456789")), model.generate

    def choices(name, arguments):
        """The tokens that may stand at each place of a turn."""
        text = f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"
        for piece in re.split("(#)", text):
            yield from [digits] if piece == "#" else ([token] for token in tokenizer.encode(piece))

    def scripted(input_ids, **arguments):
        turn = tokenizer.decode(input_ids[0]).count("<tool_response>")
        script = list(choices(*CALLS[turn])) if turn < len(CALLS) else []

        def allowed(_, tokens):
            place = len(tokens) - input_ids.shape[1]
            return script[place] if place < len(script) else [tokenizer.eos_token_id]

        return generate(input_ids=input_ids, prefix_allowed_tokens_fn=allowed, **arguments)

    model.generate = scripted


def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    # Its own template knows no tools. Qwen's has the same marks for turns.
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates" / "qwen2_5.jinja").read_text()
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
    hold_to_script(model, tokenizer)
    before = model.model.layers[0].mlp.up_proj.weight.detach().clone()
    settings = trl.GRPOConfig(
        output_dir="grpo",
        use_cpu=True,
        max_steps=1,
        num_generations=2,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
        max_completion_length=4096,
        learning_rate=1e-3,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    trainer = trl.GRPOTrainer(
        model,
        args=settings,
        processing_class=tokenizer,
        train_dataset=Dataset.from_list([{"prompt": [{"role": "user", "content": ""}], "world": "gravity"}]),
        environment_factory=discoverlab.trl_environment("public", rounds=3, seed=0),
    )
    trainer.train()
    for episode in trainer.environments:
        print({key: episode.info[key] for key in ("world", "noise_seed", "norm_mse", "reward_components")})
    print(
        "Largest change of a weight:", (model.model.layers[0].mlp.up_proj.weight - before).abs().max().item()
    )


if __name__ == "__main__":
    main()
