"""What a user should hear about their limits and logs, before anything is paid for."""

from collections.abc import Iterable, Sequence

from discoverlab.core.benchmark import Task
from discoverlab.hazard.key import Key
from discoverlab.hazard.sensors import Site


def site_cautions(tasks: Sequence[Task]) -> list[str]:
    """Limits under which normal air is keyed as unsafe, sensors that nothing reads, and notes on logs."""
    by_limits = {repr(task.data["limits"]): task for task in tasks}
    sites = [Site.from_data(task.data) for task in by_limits.values()]
    cautions = [caution for site in sites for caution in _tight_limits(site)][:1]
    read = {name for task in tasks for name in task.data["readings"]}
    if unread := [sensor.symbol for sensor in sites[0].own if sensor.id not in read]:
        cautions.append(
            f"No task has a reading of {', '.join(unread)}; generate tasks, or give a file that has one."
        )
    return cautions + list(
        dict.fromkeys(str(t.labels["log_note"]) for t in tasks if t.labels.get("log_note"))
    )


def _tight_limits(site: Site) -> Iterable[str]:
    normal = {name: site.sensors[name].normal for name in site.limits}
    key = Key.of(normal, site.limits, site)
    for name in normal:
        if not site.limits_of(name)[0].lower and site.span(name) <= 0:
            yield (
                f"The {site.sensors[name].symbol} limit is not above its normal level of {normal[name]:g}, "
                "so normal air is keyed as unsafe; raise the limit, or give your own normal level in "
                "sensors=FILE."
            )
    if key.index > 1 and key.must_warn:
        yield (
            f"Under these limits normal air has an additive index of {float(key.index):.2f}, so it is "
            "keyed as a precaution, and a model that calls it safe is marked wrong. Set index=rise to "
            "count only the rise above normal."
        )
