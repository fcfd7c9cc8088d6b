import pytest

from discoverlab.config.resolve import resolve
from discoverlab.runtime.sweep import run_sweep


@pytest.mark.parametrize(
    ("allowances", "shape"),
    [
        ([60], "2 models × 1 condition × 2 tasks × 3 seeds = 12 trials"),
        ([60, 120], "(1 model × 2 conditions + 1 model × 1 condition) × 2 tasks × 3 seeds = 18 trials"),
    ],
)
def test_a_dry_runs_factors_multiply_to_its_count_of_trials(allowances, shape, server, tmp_path):
    keys = {
        "models": [server.entry(), {"name": "person", "external": True}],
        "worlds": ["gravity", "coulomb"],
        "seeds": 3,
        "interface": "tools",
        "python_tool": True,
        "cpu_allowance": allowances,
        "dry_run": True,
        "run_dir": str(tmp_path / "run"),
    }
    [plan] = run_sweep(resolve(keys, [])).views
    assert plan.title.startswith(f"Plan: {shape};")
