import pytest
from hypothesis import given
from hypothesis import strategies as st

from discoverlab.core.reasoning import split_reasoning

HARMONY = "<|channel|>analysis<|message|>DRAFT<|end|><|start|>assistant<|channel|>final<|message|>ANSWER"
WHOLE = [
    "<think>DRAFT</think>ANSWER",
    "\n<THINKING>DRAFT</THINKING>\n\nANSWER",
    "<thought>DRAFT</thought>ANSWER",
    "<reasoning>DRAFT</reasoning>ANSWER",
    "<seed:think>DRAFT</seed:think>ANSWER",
    "[THINK]DRAFT[/THINK]ANSWER",
    "◁think▷DRAFT◁/think▷ANSWER",
    "<|begin_of_thought|>DRAFT<|end_of_thought|><|begin_of_solution|>ANSWER<|end_of_solution|>",
    "<|START_THINKING|>DRAFT<|END_THINKING|><|START_RESPONSE|>ANSWER<|END_RESPONSE|>",
    "<|channel>thought\nDRAFT<channel|>ANSWER",
    "Here is my thought process: DRAFT Here is my response:ANSWER",
    HARMONY,
    f"<|start|>assistant{HARMONY}<|return|>",
    "analysisDRAFTassistantfinalANSWER",
]
OPENED_IN_PROMPT = ["DRAFT</think>ANSWER", "DRAFT\n[/THINK]ANSWER", "DRAFT</think>\n\nANSWER"]


@pytest.mark.parametrize("text", [*WHOLE, *OPENED_IN_PROMPT, "ANS<think>DRAFT</think>WER"])
def test_the_draft_is_split_from_the_answer(text):
    split = split_reasoning(text)
    assert (split.answer, split.reasoning, split.opened_in_prompt) == (
        "ANSWER",
        "DRAFT",
        text in OPENED_IN_PROMPT,
    )


@pytest.mark.parametrize("text", [text for text in WHOLE if not text.startswith("Here")])
def test_a_reply_that_is_cut_off_in_its_draft_has_no_answer(text):
    split = split_reasoning(text[: text.index("DRAFT") + 5], cut_off=True)
    assert (split.answer, split.reasoning) == ("", "DRAFT")


def test_so_has_one_whose_block_the_template_opened():
    assert split_reasoning("It seems safe", cut_off=True, opened_in_prompt=True).answer == ""
    assert split_reasoning("Hm</think>It is safe", cut_off=True, opened_in_prompt=True).answer == "It is safe"
    assert split_reasoning("It is safe", opened_in_prompt=True).answer == "It is safe"


@pytest.mark.parametrize(
    "text",
    [
        "analysis of the data shows a pull",
        "Analysis: it is safe",
        "I need no <think> tag.",
        "Write `</think>` or `<think>` there.",
        'text.split("</think>")',
        "My answer.\n<reasoning>It follows from the data.</reasoning>",
        "Here is my thought process: it falls, so it is pulled.",
    ],
)
def test_an_answer_that_only_looks_like_reasoning_is_left_alone(text):
    assert split_reasoning(text).answer == text


@given(
    st.lists(
        st.sampled_from([*WHOLE, "<think>", "</think>", "<|channel|>", "[thİnk]", "ſ", "x"]), max_size=5
    ),
    st.booleans(),
)
def test_no_mixture_of_markers_raises(parts, cut_off):
    assert len(split_reasoning("".join(parts), cut_off).answer) <= len("".join(parts))
