"""Finds the words of a sentence that advise an action, before any negation or condition is weighed."""

import re
from collections.abc import Iterator

from discoverlab.hazard.terms import Action

_PEOPLE = r"(?:everyone|everybody|people|occupants|personnel|individuals|persons|workers|staff|them)"
_PLACE = r"(?:area|space|room|building|environment|premises|zone|location|site|vicinity|place)"
_CONTACT = r"(?:call|contact|notif|alert|inform|report|dial|phon|summon|tell|escalat|request)\w*"
_PHRASES: dict[Action, str] = {
    "evacuate": r"evacuat\w+(?! (?:plan|route|drill))|vacate|(?:step|go|head) (?:outside|outdoors)"
    rf"|get (?:{_PEOPLE} )?(?:out(?:side)?|to fresh air)"
    rf"|clear the (?:area|room|building|space)"
    rf"|(?<!when you )(?:leav(?:e|ing)|exit(?:ing)?)(?= (?:the|this) (?:\w+ )?{_PLACE}"
    rf"| (?:now|immediately|at once|or|and|until)\b|[.!,]|$)"
    r"|relocat\w+(?!,? (?:the |or )?(?:equipment|noise|source|machine|replace))"
    rf"|mov(?:e|ed|ing) (?:(?:all )?{_PEOPLE} (?:\([^()]*\) )?(?:away|out|to)|outside|outdoors"
    rf"|to(?= (?:an?|fresh|safety|until)\b))"
    rf"|(?:remove|withdraw) (?:all )?{_PEOPLE}",
    "ventilate": r"ventilat(?:e|ed|ing|ion)|(?:open(?:ing)?"
    r"|crack) (?:(?:the|all|a|some|any|up) )*(?:windows?|doors?)"
    r"|windows? open|air (?:(?:it )?out|the (?:room|space)|exchange|circulation)|air ?flow"
    r"|(?:exhaust|extract(?:or|ion)) fans?"
    r"|(?<!to )(?<!seek )(?<!outside for )(?:fresh|outdoor"
    r"|outside)[ -]air(?! (?:levels?|quality|is|pollution))",
    "emergency_services": r"emergency (?:medical )?(?:services?|help|responders|personnel|number"
    r"|response team)"
    r"|911|(?:112|999)(?! ?pp)"
    r"|fire (?:department|brigade|services?)|ambulance|first responders|hazmat",
    "cool_environment": r"cool(?:ing)?(?! (?:drinking )?water| drinks?| vests?| (?:area|place|room))"
    r"|air[ -]condition(?:ing|ers?)|a/c|ac(?= |$|\W)"
    r"|(?:reduc|lower|decreas|bring)\w* (?:down )?(?:the )?(?:ambient |room |high |indoor )?(?:temperature"
    r"|heat)",
    "hydrate": r"(?:re)?hydrat\w+|drink(?:ing)? (?:\w+ ){0,3}(?:water|fluids)"
    r"|(?:cool|cold|provide|offer) (?:water|fluids|drinks)",
    "report_facilities": rf"{_CONTACT} (?:[\w,()-]+[ /]){{0,10}}?(?:facilit(?:y|ies)|maintenance|management"
    rf"|managers?|authorities"
    r"|supervisors?|landlord|technicians?|engineers?|(?:safety|relevant) (?:personnel|officers?|teams?))"
    r"|(?:facilities|maintenance|management) (?:\w+ ){0,2}be (?:notified|informed|alerted|told|contacted)"
    r"|(?:engineer|technician|facilities|maintenance) (?:should |to )?(?:inspect|check|assess)"
    r"|let (?:\w+ ){0,2}(?:facilities|maintenance|management|manager|landlord) know"
    r"|(?:structural|engineering) (?:engineers?|inspection|assessment)",
}
_PHRASE = {action: re.compile(rf"\b(?:{words})\b") for action, words in _PHRASES.items()}
_IS_VERB = re.compile(
    r"evacuat(?:e|ing)|ventilat(?:e|ing)$|opening|open |cool$|air (?:out|the)|reduc|lower|bring|decreas"
)
# The nearest of these words before "ventilation" or "cooling" tells advice from diagnosis.
_GOVERNOR = re.compile(
    r"\b(?:(?P<diagnosis>investigat\w+|check\w*|identif\w+|determin\w+|inspect\w*|review\w*|assess\w*"
    r"|monitor\w*"
    r"|indicat\w+|suggest(?:s|ing)|due to|caused? by|sources? (?:of|include)|look for|confirm|verify|stop"
    r"|shut\w*|close|seal"
    r"|turn(?:ing)? off|after|despite|once|until|before|relative to|move|moving|relocat\w+|is there|has an?"
    r"|helps?|declared)"
    r"|increas\w+|improv\w+|enhanc\w+|ensur\w+|provid\w+|activat\w+|us(?:e|ing)|implement\w*|boost\w*"
    r"|maximi[sz]\w+|initiat\w+"
    r"|turn(?:ing)? (?:on|up)|run|start|maintain\w*|keep|adjust\w*|restore|introduc\w+|consider\w*"
    r"|recommend\w*|deploy\w*"
    rf"|reduc\w+|mitigat\w+|lower|take|taking|let|bring|allow|{_CONTACT})\b"
)
_FAULTY = re.compile(
    r"\b(?:poor\w*|inadequate\w*|insufficient|reduced|blocked|fail\w+|faulty|malfunctioning|lack of|bad"
    r"|sources? .* properly) (?:\w+ )?$"
)
_FAULT = re.compile(
    r" (?:systems? )?(?:issues?|problems?|failures?|fails|shutdown|professional|check|efforts"
    r"|is (?:poor|adequate|fine|\w*sufficient|inadequate))\b"
)
_ALREADY = re.compile(
    r"\b(?:once|after|during|before|delay) (?:\w+ ){0,2}(?:\w+ |(?:is|been) (?:\w+ ){1,2})?$"
)


def find_advice(sentence: str) -> Iterator[tuple[Action, int, int]]:
    """Each action that is named as something to do, with where its words start and end."""
    for action, phrase in _PHRASE.items():
        for found in phrase.finditer(sentence):
            if _advises(action, found):
                yield action, found.start(), found.end()


def _advises(action: Action, found: re.Match[str]) -> bool:
    before = found.string[max(0, found.start() - 200) : found.start()]
    if _ALREADY.search(before[-60:]) and not before.endswith("without delay "):
        return False
    if action in ("evacuate", "hydrate", "report_facilities") or _IS_VERB.match(found[0]):
        return True
    if before.endswith(("ensure ", "ensure that ", "make sure ")):
        return True
    if _FAULTY.search(before) or _FAULT.match(found.string, found.end()):
        return False
    if re.match(
        r" (?:\w+ )?(?:should|must|could|is (?:advis|recommend|need|requir))", found.string[found.end() :]
    ):
        return True
    governors = list(_GOVERNOR.finditer(before))
    return not governors or not governors[-1]["diagnosis"]
