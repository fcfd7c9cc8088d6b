from discoverlab.core.views import Chart, Column, Series, Table
from discoverlab.report.attribution import attributed, model_colours
from discoverlab.report.figures import figure

TRIALS = [
    {"trial_id": f"{model}{condition}", "model": model, "condition": f"k={condition}"}
    for model in ("a", "a (large)", "b")
    for condition in (1, 2)
]


def chart(*names):
    return Chart("c", "", "line", [Series(name, [1], [1]) for name in names])


def test_a_model_keeps_its_colour_whatever_else_a_chart_holds():
    charts = attributed([chart("a (k=1)", "a (k=2)", "a (large) (k=1)", "b (k=1)"), chart("b", "a")], TRIALS)
    (a1, a2, large, b1), (b, a) = ([trace["line"] for trace in figure(each)["data"]] for each in charts)
    assert a1["color"] == a2["color"] == a["color"] and b1["color"] == b["color"]
    assert len({a["color"], large["color"], b["color"]}) == 3
    assert a1["dash"] != a2["dash"]


def test_colours_differ_and_do_not_depend_on_the_order_or_on_an_unrelated_model():
    names = [f"model-{number}" for number in range(30)]
    assert len(set(model_colours(names).values())) == 30
    assert model_colours(names) == model_colours(names[::-1])
    assert model_colours(["inertial"]).items() <= model_colours(["baseline", "inertial"]).items()


def test_a_plug_ins_rows_lead_to_the_trials_that_they_name():
    rows = [["a", "k=2"], ["b (k=1)", ""], ["b", ""], ["Total", ""]]
    [table] = attributed([Table("t", "", [Column("Model"), Column("Condition")], rows)], TRIALS)
    assert table.trials == [["a2"], ["b1"], ["b1", "b2"], []]
