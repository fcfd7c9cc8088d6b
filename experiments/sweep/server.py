"""A chat server on loopback that streams if asked: one experiment a round, then a law.

It answers at once, or under /uneven after a delay that varies as a provider's does, but is far shorter.
"""

import asyncio
import json
import random
import re
import socket
from typing import Any

from aiohttp import web

LAW = """
import numpy as np

def fit_parameters():
    return {"k": {"init": 0.1, "bounds": [-5, 5]}}

def discovered_law(duration, k, **state):
    pair = "pos2" in state
    x = np.array(state["pos2" if pair else "positions"])
    v = np.array(state["velocity2" if pair else "velocities"])
    pull = -k * x / (1 + (x * x).sum(-1, keepdims=True))
    end = x + v * duration + pull * duration**2 / 2
    return (end, v + pull * duration) if pair else end
"""


def reply(messages: list[dict[str, Any]]) -> str:
    setup = re.search(r"<setup>(.*)</setup>", messages[1]["content"]) if len(messages) > 1 else None
    if setup is None:
        return "<score>5</score>"
    if "is the last." in messages[-1]["content"]:
        return f"<final_law>{LAW}</final_law><explanation>A pull to the origin.</explanation>"
    experiment = json.loads(setup[1])["example"] | {"measurement_times": list(range(1, 11))}
    return f"<run_experiment>{json.dumps([experiment])}</run_experiment>"


async def complete(request: web.Request) -> web.Response:
    body = await request.json()
    if request.path.startswith("/uneven"):
        await asyncio.sleep(random.lognormvariate(-1.5, 0.7))
    message = {"role": "assistant", "content": reply(body["messages"])}
    head = {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]}
    usage = {"usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}}
    if not body.get("stream"):
        return web.json_response(
            head | usage | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        )
    head["object"] = "chat.completion.chunk"
    choices = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": "stop"}]
    chunks = [*(head | {"choices": [choice]} for choice in choices), head | usage | {"choices": []}]
    text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return web.Response(text=text, content_type="text/event-stream")


if __name__ == "__main__":
    application = web.Application(client_max_size=2**26)
    application.router.add_post("/v1/chat/completions", complete)
    application.router.add_post("/uneven/v1/chat/completions", complete)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(application, sock=listener, print=None)
