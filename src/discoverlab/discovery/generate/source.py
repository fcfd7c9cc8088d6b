"""Writes a law out as an ordinary submission, which needs only NumPy and SciPy."""

import textwrap
from collections.abc import Mapping, Sequence

from discoverlab.discovery.worlds.mechanisms import Distortion
from discoverlab.discovery.worlds.world import World
from discoverlab.physics.equations import DX, DY, PULL_X, PULL_Y, STATE, TIME, Instruction, Tape
from discoverlab.physics.formulas import Formula, Value, substitute
from discoverlab.physics.parsing import parse

_WRITTEN = {
    "multiply": "{} * {}",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "reciprocal": "1 / {}",
    "reciprocal_sqrt": "{} ** -0.5",
    "power": "{} ** {}",
    "less": "1.0 * ({} < {})",
    "only_if": "np.where({1} != 0, {0}, 0.0)",
    "bessel_k1": "k1({})",
}
"""The other operations have NumPy's names."""
_FINE = 'method="DOP853", rtol=1e-8, atol=1e-8, max_step=1'

_LAW = """\
import numpy as np
from numpy import inf, nan
from scipy.integrate import solve_ivp
from scipy.special import k1

reached = {{}}


def equations({inputs}):
{setup}

    def rates({time}, state):
{step}
        return {rates}

    return {starts}, rates


def discovered_law({arguments}, duration, start_time=0.0, **params):
    inputs = [np.float64(each) for each in [{values}]]
    duration = duration / {time_unit}
    # A law is called once for each time, so it goes on from the last call where it can.
    key = np.hstack(inputs).tobytes()
    state, rates = equations(*inputs)
    t = 0.0
    if key in reached and reached[key][0] <= duration:
        t, state = reached[key]
    if duration > t:
        state = solve_ivp(rates, (t, duration), state, {options}).y[:, -1]
    reached[key] = duration, state
    return {result}
"""


_SENSOR = """

if "sensor" not in globals():

    def sensor(u, **params):
        import numpy as np

        return {formula}
"""


def law_source(
    world: World,
    values: Mapping[str, float] | None = None,
    smooth: bool = True,
    parameters: Sequence[str] = (),
) -> str:
    """The world's law with `values` in place of the true ones. It reads `parameters` from its `params`."""
    law = world.hidden_law(smooth)
    numbers = {name: float(value) for name, value in {**law.truth, **(values or {})}.items()}
    fixed = {key: value for key, value in numbers.items() if key not in parameters}
    equations = law.equations.fixing(fixed)
    tape = equations.tape
    controls, result = law.in_python()
    given = controls | {name: f"params.get({name!r}, {numbers[name]!r})" for name in parameters}
    inputs = [*(given[name] for name in tape.inputs), *map(repr, tape.numbers)]
    state = _listed(range(STATE, STATE + tape.variables))

    if equations.crowd:
        step = [f"{state}, = state.reshape(4, -1)", *_pair_sum(tape, equations.crowd.sources)]
        joined = "np.concatenate(np.broadcast_arrays({}))"
        # Among many sources some always pass close, where a high order gains nothing.
        options = "rtol=1e-5, atol=1e-5" if equations.crowd.sources > 20 else _FINE
    else:
        step = [f"{state}, = state"]
        joined = "np.array([{}])"
        options = _FINE
    arguments = world.apparatus.arguments
    if law.readings:
        names = (
            given | {each: f"state[{row}]" for row, each in enumerate(equations.rates)} | {"t": "duration"}
        )
        readings = [_expression(each, names) for each in substitute(law.readings.values(), fixed)]
        result = f"dict(zip({list(law.readings)}, [{', '.join(readings)}]))"
        arguments = "*"  # the controls come in `params`, so that their names cannot clash with ours
        options = _FINE.replace("DOP853", "LSODA")  # it copes with a rate that is rather stiff
    return _LAW.format(
        inputs=_listed(range(STATE + tape.variables, STATE + tape.variables + len(inputs))),
        setup=textwrap.indent("\n".join(_lines(tape.setup)), " " * 4),
        time=_listed([TIME]),
        step=textwrap.indent("\n".join([*step, *_lines(tape.step)]), " " * 8),
        rates=joined.format(_listed(tape.rates)),
        starts=joined.format(_listed(tape.starts)),
        arguments=arguments,
        time_unit=law.time_unit,
        values=", ".join(inputs),
        options=options,
        result=result,
    )


def sensor_source(distortion: Distortion) -> str:
    """Lines that give a submission the true `sensor`, unless it has one of its own."""
    names = {name: f"({each.value!r})" for name, each in distortion.constants.items()} | {"u": "u"}
    return _SENSOR.format(formula=_expression(parse(distortion.formula), names))


def _pair_sum(tape: Tape, sources: int) -> list[str]:
    pull = f"r{tape.pull_per_distance} * np.broadcast_to(r{tape.strength}, r{STATE}.shape)[:{sources}, None]"
    return [
        f"r{DX} = r{STATE}[:{sources}, None] - r{STATE}",
        f"r{DY} = r{STATE + 1}[:{sources}, None] - r{STATE + 1}",
        *_lines(tape.pair),
        f"pull = {pull}",
        f"r{PULL_X} = np.sum(pull * r{DX}, axis=0)",
        f"r{PULL_Y} = np.sum(pull * r{DY}, axis=0)",
    ]


def _lines(instructions: Sequence[Instruction]) -> list[str]:
    lines = []
    for operation, result, operands in instructions:
        lines.append(f"r{result} = " + _written(operation, [f"r{each}" for each in operands]))
    return lines


def _expression(value: Value, names: Mapping[str, str]) -> str:
    if not isinstance(value, Formula):
        return f"({float(value)!r})"
    if value.operation == "name":
        return names[value.operands[0]]
    return f"({_written(value.operation, [_expression(each, names) for each in value.operands])})"


def _written(operation: str, operands: Sequence[str]) -> str:
    if operation in _WRITTEN:
        return _WRITTEN[operation].format(*operands)
    return f"np.{operation}({', '.join(operands)})"


def _listed(registers: Sequence[int]) -> str:
    return ", ".join(f"r{each}" for each in registers)
