import pytest

from discoverlab.core.errors import UserError
from discoverlab.hazard.sensors import PAPER
from discoverlab.hazard.settings import SiteSettings
from discoverlab.hazard.snapshot.published import PUBLISHED
from discoverlab.hazard.snapshot.selection import select

CLEAN = "id,co_ppm,co2_ppm,temperature_c,vibration_ms2\nlab,56.5,1640,22,0.07\nhall,5,500,45,0.125\n"
LAB = {"co": 56.5, "co2": 1640, "temperature": 22, "vibration": 0.07}
HALL = {"co": 5, "co2": 500, "temperature": 45, "vibration": 0.125}
LONG = "Scenario,Sensor,Value,Unit\n" + "".join(
    f"{name},{sensor},{value},\n"
    for name, room in (("lab", LAB), ("hall", HALL))
    for sensor, value in room.items()
)
SPREADSHEET = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, suffix=".csv", encoding="utf-8"):
        path = tmp_path / f"my rooms{suffix}"
        path.write_bytes(text.encode(encoding))
        return select([str(path)], 0, PAPER)

    return read


def summary(scenarios):
    return [(scenario.id, scenario.category, scenario.readings) for scenario in scenarios]


def test_published_scenarios_by_id_and_category():
    assert len(select(["published", "A1"], 0, PAPER)) == 60
    assert [s.id for s in select(["b10", "A1"], 0, PAPER)] == ["B10p", "A1"]
    assert len(select(["C", "generated:3", "generated:single:5"], 0, PAPER)) == 20 + 15 + 2


@pytest.mark.parametrize(
    "entry", ["A21", "generated", "generated:0", "generated:D:3", "generated:999999999", "a.xlsx"]
)
def test_an_unknown_source_is_named(entry):
    with pytest.raises(UserError, match=entry):
        select([entry], 0, PAPER)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        LONG,
        SPREADSHEET,
        CLEAN.replace(",", "\t"),
        LONG.replace("lab,co2", "LAB,co2"),
        CLEAN + "Total,61.5,2140,67,0.195\n",
        CLEAN.replace("\n", ",Remarks\n", 1),
        CLEAN.replace("\n", "\n,ppm,,°C,m/s²\n", 1),
        CLEAN.replace("_c,", ",")
        .replace("\n", "\nUnit,,,°F,\n", 1)
        .replace(",22,", ",71.6,")
        .replace(",45,", ",113,"),
        CLEAN.replace("56.5", '"56,5"').replace("0.07", '"0,07"').replace("0.125", '"0,125"'),
        "\ufeffCO and temperature, March;;;;\r\n;;;;\r\n" + SPREADSHEET.replace("\n", "\r\n;;;;\r\n\r\n"),
        "sep=;\n" + SPREADSHEET.replace("1640", "1 640"),
        CLEAN.replace("id,co_ppm,co2_ppm,temperature_c", "ID , Carbon monoxide (PPM),CO₂ [ppm],Temp °C"),
        CLEAN.replace("temperature_c", "Temperature (°F)").replace(",22,", ",71.6,").replace(",45,", ",113,"),
        CLEAN.replace("56.5", "56.5 ppm").replace("0.07", "7e-2").replace("1640", '"1,640.0"'),
        CLEAN.replace("\n", ",Notes\n", 1).replace("0.07\n", '0.07,"stuffy, warm",,\n'),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(read, text):
    assert summary(read(text)) == [("lab", "A", LAB), ("hall", "B", HALL)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encodings(read, encoding):
    assert read("id;PM2,5 (µg/m³)\nbüro;12,5\n", encoding=encoding)[0].readings == {"pm25": 12.5}


def test_fahrenheit_is_rounded_as_a_thermometer_would_show_it(read):
    assert read("id,temperature\nlab,72 F\n")[0].readings == {"temperature": 22.22}


def test_the_reference_table_reads_as_the_published_scenarios(reference):
    assert select([str(reference / "hazard" / "scenarios.csv")], 0, PAPER) == list(PUBLISHED.values())


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ("id,co,sound\nlab,40,50\nLimit,35,\n", ".csv"),
        ("id,sensor,value\nlab,co,40\nlimit,co,35\nlab,sound,50\n", ".csv"),
        ("id,sensor,value\nlab,co,40\nlab,CO limit,35\nlab,sound,50\n", ".csv"),
        ("id,co,CO limit (ppm),sound\nlab,40,35,50\n", ".csv"),
        ("id,sensor,value,unit,threshold\nlab,CO,40000,ppb,35000\nlab,Noise,50,dB(A),100\n", ".csv"),
        ("limits: {co: 35}\nscenarios:\n  - {id: lab, co: 40, sound: 50}\n", ".yaml"),
        (
            "scenarios:\n  lab:\n    readings: {CO: '40', sound_db: 50 dB}\n    thresholds: {co: 3.5e1}\n",
            ".YML",
        ),
        ("- {name: lab, co: 40, co_limit: 35, sound: 50}\n", ".yaml"),
    ],
)
def test_own_thresholds(read, text, suffix):
    (lab,) = read(text, suffix)
    assert (lab.id, lab.category, lab.readings, lab.limits) == (
        "lab",
        "B",
        {"co": 40, "sound": 50},
        {"co": 35, "sound": 100},
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [("l.csv", "Sensor;Limit\nCO;35,0\n"), ("l.csv", "co\n35\n"), ("l.yaml", "limits: {co: 35}")],
)
def test_limits_from_a_file_apply_to_published_scenarios(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (scenario,) = select(["A1"], 0, SiteSettings(limits=tmp_path / name).site())
    assert (scenario.limits["co"], scenario.limits["co2"], scenario.category) == (35, 2000, "B")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nid,co,radon\nlab,5,5\n", "row 2: 'radon' is not a known sensor"),
        ("id,co,humidty\nlab,5,5\n", "did you mean 'humidity'"),
        ("id,co (mg/l)\nlab,5\n", "row 1: 'mg l' is not a known unit of CO"),
        (LONG + "hall,Radon,3,\n", "row 10: 'Radon' is not a known sensor"),
        (LONG + "hall,VOC,3,mg\n", "row 10: 'mg' is not a known unit of VOC"),
        (LONG + "hall,,3,\n", "row 10: the sensor is missing"),
        (CLEAN.replace("\n", "\n,ppb,,,\n", 1), "'ppm ppb' is not a known unit of CO"),
        (LONG + "hall,CO,3,\n", "row 10: CO is given twice"),
        (CLEAN.replace("1640", '"1,640"'), "row 2: the CO2 reading '1,640' is ambiguous"),
        (SPREADSHEET.replace("1640", "1.640"), "row 2: the CO2 reading '1.640' is ambiguous"),
        (CLEAN.replace("\nhall,5,", "\n\nhall,,"), "row 4: the CO reading is missing"),
        (CLEAN.replace(",0.125", ""), "row 3: the Vibration reading is missing"),
        (CLEAN.replace("56.5", "56,5"), "row 2: a value stands under no heading"),
        (CLEAN.replace("56.5", "56 ppb"), "row 2: .* its heading says ppm"),
        *(
            (CLEAN.replace("56.5", bad), "row 2: ")
            for bad in ("n/a", "nan", "<5", "50-60", "-1", "1e999", "1.2.3")
        ),
        ("id,humidity\nlab,140\n", "row 2: .* not possible"),
        ("id,co,co limit\nlab,5,0\n", "row 2: .* above 0"),
        (CLEAN.replace("hall", "lab"), "row 3: the id 'lab' is used twice"),
        (CLEAN.replace("hall", ""), "row 3: the id is missing"),
        ("id,co,CO\nlab,5,6\n", "CO is given twice"),
        ("id,co\n", "holds no scenarios"),
        ("5,500\n", "no header row"),
        ("", "no header row"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {id: a, co: 5}\n- {id: b, radon: 5}", "scenario 2: 'radon' is not a known sensor"),
        ("scenarios: {lab: {co: }}", "scenario lab: the CO reading is missing"),
        ("scenarios: {lab: {co: yes}}", "give one number"),
        ("scenarios: {lab: {co: [1, 2]}}", "needs one value"),
        ("scenarios: {lab: {co: .nan}}", "give one number"),
        ("scenarios: {lab: {}}", "no readings"),
        ("limitz: {co: 5}\nscenarios: []", "'limitz' is not a known key"),
        ("- {id: a, co: 5}\n- {id: a, co: 6}", "Two different scenarios have the id 'a'"),
        ("scenarios: {limits: {co: 35}, lab: {co: 40}}", "limits are no scenario"),
        ("- {id: limit, co: 35}\n- {id: lab, co: 40}", "limits are no scenario"),
        ("just words", "expected keys with values"),
    ],
)
def test_bad_yaml_is_refused_with_its_scenario(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text, ".yaml")
