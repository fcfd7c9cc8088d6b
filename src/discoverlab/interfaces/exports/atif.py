"""A folder with one ATIF trajectory for each trial."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import atif

from discoverlab.core.chat import Reply, as_function
from discoverlab.interfaces.exports.transcripts import Conversation, arguments_of, json_bytes
from discoverlab.results.encoding import decode, readable


def write(conversations: Iterable[Conversation], folder: Path) -> None:
    folder.mkdir()
    for conversation in conversations:
        trajectory = _trajectory(conversation).model_dump(exclude_none=True)
        # An infinite error is spelled out, as JSON has no number for it.
        strict = decode(readable(trajectory).encode())
        (folder / f"{conversation.row['trial_id']}.json").write_bytes(json_bytes(strict))


def _trajectory(conversation: Conversation) -> atif.Trajectory:
    row = conversation.row
    steps = _steps(conversation)
    return atif.Trajectory(
        schema_version="ATIF-v1.8",
        session_id=row["trial_id"],
        agent=atif.Agent(
            name=row["model"],
            version=row["agent_version"] or f"discoverlab {version('discoverlab')}",
            model_name=next((step.model_name for step in steps if step.model_name), None),
            tool_definitions=[as_function(tool) for tool in conversation.tools] or None,
        ),
        steps=steps,
        final_metrics=atif.FinalMetrics(
            total_prompt_tokens=row["input_tokens"],
            total_completion_tokens=row["output_tokens"],
            total_cached_tokens=row["cached_tokens"],
            total_cost_usd=row["cost_usd"],
            total_steps=len(steps),
        ),
        extra=row | conversation.labels,
    )


def _steps(conversation: Conversation) -> list[atif.Step]:
    """A tool's result belongs to the step that called it."""
    steps: list[atif.Step] = []
    for entry in conversation.entries:
        number = len(steps) + 1
        if isinstance(entry, Reply):
            steps.append(_agent_step(number, entry))
        elif entry.role == "tool":
            result = atif.ObservationResult(source_call_id=entry.tool_call_id, content=entry.content)
            earlier = steps[-1].observation.results if steps[-1].observation else []
            steps[-1].observation = atif.Observation(results=[*earlier, result])
        elif entry.role == "assistant":
            steps.append(atif.Step(step_id=number, source="agent", message=entry.content))
        else:
            steps.append(atif.Step(step_id=number, source=entry.role, message=entry.content))
    return steps


def _agent_step(number: int, reply: Reply) -> atif.Step:
    calls = [
        atif.ToolCall(tool_call_id=call.id, function_name=call.name, arguments=arguments_of(call))
        for call in reply.tool_calls
    ]
    metrics = atif.Metrics(
        prompt_tokens=reply.input_tokens,
        completion_tokens=reply.output_tokens,
        cached_tokens=reply.cached_tokens,
        cost_usd=reply.cost_usd,
    )
    return atif.Step(
        step_id=number,
        source="agent",
        model_name=reply.model or None,
        message=reply.text,
        reasoning_content=reply.reasoning or None,
        tool_calls=calls or None,
        metrics=metrics if reply.input_tokens or reply.output_tokens else None,
    )
