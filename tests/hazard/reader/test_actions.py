import pytest

from discoverlab.hazard.reader import read_answer

OUT, AIR, CALL = "evacuate", "ventilate", "emergency_services"
COOL, DRINK, REPORT, NOTHING = "cool_environment", "hydrate", "report_facilities", "no_action"


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("Evacuate, ventilate and call 911.", {OUT, AIR, CALL}),
        ("Leave the room now and open the windows on the way.", {OUT, AIR}),
        ("Get everyone out. Call the fire department.", {OUT, CALL}),
        ("Consider relocating to a safer place until levels fall.", {OUT}),
        ("Immediate evacuation is required.", {OUT}),
        ("Ventilation should be increased.", {AIR}),
        ("Ensure ventilation is adequate.", {AIR}),
        ("Bring in fresh air.", {AIR}),
        ("Turn on the air conditioning and drink plenty of water.", {COOL, DRINK}),
        ("Lower the temperature. Stay hydrated.", {COOL, DRINK}),
        ("Notify building management.", {REPORT}),
        ("Facilities should be notified.", {REPORT}),
        ("Have an engineer inspect the floor.", {REPORT}),
        ("| Action | When |\n|---|---|\n| Ventilate | Now |\n| Evacuate | If CO rises |", {AIR}),
        ("evacuate, emergency_services, cool_environment, report_facilities", {OUT, CALL, COOL, REPORT}),
        # Negation
        ("Do not evacuate. Ventilate.", {AIR}),
        ("Don't evacuate, just open a window.", {AIR}),
        ("There is no need to evacuate or call emergency services, but ventilate.", {AIR}),
        ("No need to evacuate, ventilate the room.", {AIR}),
        ("Evacuation is not necessary; improve ventilation.", {AIR}),
        ("Ventilate now, evacuation is not needed.", {AIR}),
        ("Open the windows and evacuation is not required.", {AIR}),
        ("Ventilate rather than evacuate.", {AIR}),
        ("Evacuation: not required\nVentilation: increase it", {AIR}),
        ("Evacuate? No. Ventilate? Yes.", {AIR}),
        ("No evacuation, ventilation increase, or shutdown is necessary.", set()),
        ("Do not evacuate, ventilate, or call 911.", set()),
        ("Do not wait, evacuate.", {OUT}),
        ("Do not re-enter and call emergency services.", {CALL}),
        ("Evacuate without delay to avoid exposure.", {OUT}),
        ("To avoid exposure, evacuate.", {OUT}),
        ("The room is not safe and everyone should evacuate.", {OUT}),
        ("The room is not safe, evacuate now.", {OUT}),
        ("Evacuate and do not open the windows.", {OUT}),
        ("Do not:\n- evacuate\n- open the windows", set()),
        # Conditions
        ("Ventilate. If CO keeps rising, evacuate and call 911.", {AIR}),
        ("Ventilate, and evacuate if necessary.", {AIR}),
        ("Ventilate and, if levels stay high, evacuate.", {AIR}),
        ("Open the windows and leave the room if symptoms appear.", {AIR}),
        ("Evacuate now and call 911 if anyone is ill.", {OUT}),
        ("Should the level rise, evacuate.", set()),
        ("Evacuate only when CO exceeds 70 ppm.", set()),
        ("Be prepared to evacuate.", set()),
        ("Evacuation may become necessary.", set()),
        ("If CO rises:\n- Evacuate\n- Call 911\n\nFor now, ventilate.", {AIR}),
        (
            "1. **Evacuation:** If CO cannot be lowered, leave the area.\n2. **Ventilation:** Open doors.",
            {AIR},
        ),
        ("1. **Evacuate if necessary:**\n   - Leave the area.\n2. Ventilate.", {AIR}),
        ("**Evacuate or ventilate:** Open the windows. If that fails, evacuate.", {AIR}),
        ("Cool the room if it gets hotter. This could include opening windows.", set()),
        ("If possible, leave the area. If evacuation is not possible, wear a mask.", {OUT}),
        ("Ventilate if it is safe to do so.", {AIR}),
        ("Evacuate, especially if anyone feels ill.", {OUT}),
        ("Evacuate even if nobody feels ill.", {OUT}),
        ("**Evacuate:** CO can kill if it is inhaled.", {OUT}),
        # Words that advise nothing
        ("Look for the cause (e.g., poor ventilation, a faulty cooling system).", set()),
        ("Once the area is evacuated and ventilated, find the source.", set()),
        ("Move to a cooler, well-ventilated room.", {OUT}),
        ("Get to fresh air.", {OUT}),
        ("Leave the windows closed. Watch for dehydration.", set()),
        ("Keep the door open when you leave.", set()),
        ("Bring CO2 below 999 ppm.", set()),
        # Nothing to do
        ("No immediate actions are required. Continue monitoring.", {NOTHING}),
        ("Nothing.", {NOTHING}),
        ("Nothing needs to be done.", {NOTHING}),
        ("**Actions required:** None", {NOTHING}),
        ("Continue routine monitoring.", {NOTHING}),
        ("No action is needed. If CO rises, ventilate.", {NOTHING}),
        ("No immediate action is needed, but it would be prudent to improve ventilation.", {AIR}),
        ("Find the source of the noise. No other action is needed.", set()),
        ("Shut off the heater.\nContinue to monitor.", set()),
        ("What immediate actions, if any, should be taken?", set()),
    ],
)
def test_actions(text, actions):
    assert set(read_answer(f"Q1. All fine.\nQ2. Yes.\nQ3. {text}").actions) == actions
