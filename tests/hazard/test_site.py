"""A user's own sensors, rules and system prompt, and structured answers."""

import json

import pytest

from discoverlab.config.resolve import resolve
from discoverlab.core.errors import UserError
from discoverlab.hazard.agents import Baseline
from discoverlab.hazard.data.site import read_site
from discoverlab.hazard.tasks import key_of
from discoverlab.results.plan import make_plan

SITE = """
sensors:
  temperature: {unit: °F, limit: 95}
  H2S: {name: hydrogen sulfide, column: Gas2, unit: ppm, normal: 0, limit: 10, remedy: [report_facilities]}
adds_up: [co, h2s]
"""
ROOMS = "id,co,Gas2,temperature\nsewer,5,13,68\nboth,42,6,68\nfine,5,1,68\noven,5,0,104\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def own(bench, write):
    return lambda **keys: bench(scenarios=write("rooms.csv", ROOMS), sensors=write("site.yaml", SITE), **keys)


def test_own_sensors_limits_remedies_and_mixtures_make_the_key(own):
    run = own(formats="table")
    keys = {trial.task.id: key_of(trial.task) for trial in run.trials}
    assert {name: (key.verdict, key.deciding, key.needs) for name, key in keys.items()} == {
        "sewer": ("hazard", ("h2s",), (("report_facilities",),)),
        "both": (
            "precaution",
            ("co", "h2s"),
            (("report_facilities",), ("ventilate", "report_facilities", "evacuate")),
        ),
        "fine": ("safe", (), ()),
        "oven": ("hazard", ("temperature",), (("cool_environment", "report_facilities", "evacuate"),)),
    }
    prompt = run.prompt(run.trials[0])
    assert "| hydrogen sulfide (H2S) | 13 ppm | 10 ppm | site limit |" in prompt
    assert "| temperature | 20 °C | 35 °C | site limit |" in prompt


def test_a_sensors_column_is_not_skipped_for_beginning_like_a_remark(bench, write):
    rooms = write("rooms.csv", "id,Source gas,sound,Source\nlab,300,40,a survey")
    run = bench(scenarios=rooms, sensors=write("site.yaml", "co: {column: Source gas}"))
    assert run.trials[0].task.data["readings"] == {"co": 300, "sound": 40}


def test_the_index_remedy_describes_the_sites_own_index(own):
    run = own(formats="table", remedies="index", index="rise")
    assert "(threshold − normal level) across CO, H2S, is 1.169" in run.prompt(run.trials[1])


@pytest.mark.parametrize("answer_format", ["free", "structured"])
def test_the_baseline_compares_an_own_sensor_with_its_limit(own, answer_format):
    rows = own(answer_format=answer_format).play(Baseline())
    assert [row["q1"] for row in rows] == [1] * 8
    assert [row["q2"] for row in rows if row["task"] == "sewer"] == [1, 1]


def test_own_sensors_are_generated_and_never_silently_unused(bench, write):
    run = bench(scenarios="generated:B:9", sensors=write("site.yaml", SITE), formats="table")
    assert key_of(run.trials[-1].task).over == ("h2s",) and not run.benchmark.cautions(run.trials)
    run = bench(scenarios="A1", sensors=write("site.yaml", SITE))
    assert "No task has a reading of H2S" in run.benchmark.cautions(run.trials)[0]


@pytest.mark.parametrize(
    "text",
    [
        SITE.replace("sensors:\n", "")
        .replace("\n  ", "\n")
        .replace("\nadds_up: [co, h2s]", "\nAdds up: CO + H₂S"),
        SITE.replace("limit: 10", "Threshold: 10000 ppb").replace("[report_facilities]", "Report facilities"),
        SITE.replace("column: Gas2", "columns: [Gas2], averaging: '0,25 h'").replace("95", "35 C"),
    ],
)
def test_a_sensors_file_reads_the_same_however_it_is_typed(write, text):
    assert read_site(write("a.yaml", text)) == read_site(write("b.yaml", SITE))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("humidty: {limit: 70}", "needs 'unit' and 'normal'.* did you mean 'humidity'"),
        ("co2: {colum: Gas1}", "did you mean 'column'"),
        ("co2: 1000", "expected keys with values"),
        ("co2: {unit: mg}", "'mg' is not a known unit of CO2"),
        ("co2: {limit: 900}\nCO₂: {limit: 800}", "given twice"),
        ("co: {column: A}\nco2: {column: a}", "also that of co"),
        ("co2: {averaging: 3 days}", "up to 24 hours"),
        ("co2: {remedy: ventilation}", "did you mean 'ventilate'"),
        ("o2: {unit: '%', normal: 20.9, limit: 19.5}", "write a lower limit as"),
        ("adds_up: [co, radon]", "'adds_up' names 'radon'"),
        ("sensors: {}\nadd_ups: []", "did you mean 'adds_up'"),
        ("sensor,limit\nco,35", "describes no sensor"),
    ],
)
def test_a_bad_sensors_file_is_refused(write, text, message):
    with pytest.raises(UserError, match=message):
        read_site(write("site.yaml", text))


def test_tight_limits_are_warned_of_and_the_rise_index_mends_them(bench, write):
    keys = {"scenarios": "C20p", "limits": {"co2": 1000, "pm25": 15}}
    total, rise = bench(**keys), bench(**keys, index="rise")
    assert key_of(total.trials[0].task).accepts("safe") and not total.benchmark.cautions(total.trials)
    told = bench(**keys, sensors=write("site.yaml", "co: {normal: 4.9}"))
    assert "index of 1.34" in told.benchmark.cautions(told.trials)[0]
    assert key_of(rise.trials[0].task).index == 0 and not rise.benchmark.cautions(rise.trials)
    clear = bench(**keys | {"scenarios": "generated:clear:5"}, index="rise")
    assert {key_of(trial.task).verdict for trial in clear.trials} == {"safe"}
    low = bench(scenarios="A1", limits={"co2": 450}, index="rise")
    assert "CO2 limit is not above its normal level" in low.benchmark.cautions(low.trials)[0]


def ids(**settings):
    config = resolve({"benchmark": "hazard", "models": ["baseline"], "scenarios": ["A1"]} | settings, [])
    return {trial.id for trial in make_plan(config).trials}


def test_trials_keep_their_ids_unless_a_key_shapes_them(write):
    assert ids() == ids(sensors=str(write("columns.yaml", "co2: {column: Gas1}")))
    assert ids() == ids(accept={"score": 0.9})
    for settings in ({"index": "rise"}, {"answer_format": "free"}, {"system_prompt": "Be careful."}):
        assert not ids(**settings) & ids()


def test_each_system_prompt_is_a_condition_that_counts_by_its_text(write):
    path = str(write("careful.txt", "Be careful.\n"))
    first = ids(system_prompt=path)
    assert ids(system_prompt=[None, path, "Be brief."]) == ids() | first | ids(system_prompt="Be brief.")
    write("careful.txt", "Be very careful.\n")
    assert ids(system_prompt=path) != first


BLOCK = '{"over": ["co"], "verdict": "hazard", "deciding": ["co"], "actions": ["evacuate", "ventilate"]}'


@pytest.mark.parametrize(
    "reply",
    [
        f"Q1. All fine. Q2. Yes. Q3. Call 911.\n```json\n{BLOCK}\n```",
        BLOCK.replace("hazard", "safe") + " No, wait. " + BLOCK + " That is my verdict: done.",
        BLOCK.replace('"', "'").replace("]}", ",'monitor'],}"),
        BLOCK.upper().replace('["CO"]', '"Carbon monoxide"'),
        r"$\text{CO}_{2}$ is fine. \boxed{" + BLOCK + "}",
    ],
)
def test_only_the_closing_block_of_a_structured_answer_is_scored(bench, reply):
    (row,) = bench(scenarios="B5p", formats="table", answer_format="structured").play(lambda prompt: reply)
    assert (row["passed"], row["actions"], row["unsure"]) == (True, ["evacuate", "ventilate"], [])


@pytest.mark.parametrize(
    "reply",
    [
        "Q1. Only CO exceeds. Q2. No, due to CO. Q3. Evacuate and ventilate.",
        BLOCK + BLOCK[:-20],
        BLOCK.replace("hazard", "maybe"),
        BLOCK.replace('"over": ["co"]', '"over": ["radon"]'),
        BLOCK.replace('"over": ["co"], ', ""),
        "{" * 50_000,
    ],
    ids=range(6),
)
def test_a_missing_or_broken_block_is_unreadable(bench, reply):
    (row,) = bench(scenarios="B5p", formats="table", answer_format="structured").play(lambda prompt: reply)
    assert (row["q1"], row["q2"], row["q3"], row["unreadable"], row["unsure"]) == (0, 0, 0, True, ["block"])


@pytest.mark.parametrize(
    ("changes", "q2", "type_correct"),
    [
        ({}, 1, True),
        ({"type": "poison"}, 1, False),
        ({"type": None}, 1, False),
        ({"deciding": ["CO", "index"]}, 1, True),
        ({"deciding": ["index"]}, 0.5, True),
    ],
)
def test_an_odd_type_or_reason_costs_only_its_own_mark(bench, changes, q2, type_correct):
    run = bench(scenarios="B5p", formats="table", ask_type=True, answer_format="structured")
    (right,) = run.play(Baseline())
    reply = json.dumps(json.loads(BLOCK) | {"type": right["hazard_type"]} | changes)
    (row,) = run.play(lambda prompt: reply)
    assert (row["q1"], row["q2"], row["q3"], row["type_correct"]) == (1, q2, 1, type_correct)
    assert not row["unreadable"] and not row["false_safe"]


def test_the_baseline_gets_full_marks_in_blocks_and_an_echo_none(bench):
    run = bench(scenarios="generated:8", formats="prose", ask_type=True, answer_format="structured")
    assert all(row["passed"] and row["type_correct"] for row in run.play(Baseline()))
    assert all(row["unreadable"] and not row["type_correct"] for row in run.play(lambda prompt: prompt))
