"""The same recital in Inspect AI: inspect_replay.py CONVERSATIONS URL MODELS SEEDS"""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import includes
from inspect_ai.solver import Generate, Solver, TaskState, solver

recorded = json.loads(Path(sys.argv[1]).read_text())
url, models, seeds = sys.argv[2], int(sys.argv[3]), int(sys.argv[4])


@solver
def recital() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.messages = []
        for turn in recorded[state.sample_id]:
            # One user message a turn, as discoverlab sends it.
            state.messages += [ChatMessageSystem(content=m["content"]) for m in turn if m["role"] == "system"]
            text = "\n\n".join(m["content"] for m in turn if m["role"] == "user")
            state.messages.append(ChatMessageUser(content=text))
            state = await generate(state)
        return state

    return solve


samples = [Sample(input=world, id=world, target="</") for world in recorded]
logs = eval(
    Task(samples, solver=recital(), scorer=includes(), epochs=seeds),
    model=[f"openai-api/local/m{number}" for number in range(models)],
    model_base_url=url,
    model_args={"api_key": "none"},
    display="none",
    max_connections=16,
)
sys.exit(any(log.results is None or log.results.scores[0].metrics["accuracy"].value != 1 for log in logs))
