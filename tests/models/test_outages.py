import pytest

from tests.support.results import ONE_CALL, only_row
from tests.support.server import Raw, Say

QUICK = {"attempts": 2, "first_wait": 0.01, "max_wait": 0.02}


def statuses(results, model="m"):
    return {row["status"] for row in results.trials.to_pylist() if row["model"] == model}


@pytest.mark.parametrize(
    "fault", [Raw(503), Raw(500), Raw(529), Raw(429), Raw(200, "<html>Back soon</html>")]
)
def test_a_provider_that_is_down_is_waited_for_while_another_goes_on(sweep, server, fault, capsys):
    def script(request):
        probes = sum(each.is_ping and each.model == "m" for each in server.requests)
        down = len(server.calls("m")) > 4 and (len(server.calls("live")) < 24 or probes < 6)
        return fault if request.model == "m" and down else "fine"

    server.script_pings, server.script = True, script
    results = sweep(
        models=[server.entry(provider="a"), server.entry("live", provider="b")], tasks=8, retry=QUICK
    )
    assert statuses(results) == statuses(results, "live") == {"scored"}
    assert capsys.readouterr().err.count("It is paused") == 1
    log = (results.path / "run.log").read_text()
    assert "Waiting" in log and "answers again" in log


def test_so_does_another_model_of_the_same_provider(sweep, server):
    server.script_pings = True
    server.script = lambda r: Raw(503) if r.model == "m" and len(server.calls("live")) < 24 else "fine"
    models, limits = [server.entry(), server.entry("live")], {"default": {"concurrency": 1}}
    assert sweep(models=models, tasks=8, retry=QUICK, providers=limits).summary["complete"]


def test_a_limit_that_lets_only_tiny_requests_through_is_an_outage_too(sweep, server):
    server.script = lambda request: Raw(429) if len(server.calls()) <= 40 else "fine"
    assert statuses(sweep(tasks=8, retry=QUICK | {"attempts": 3})) == {"scored"}


def test_an_outage_is_waited_for_only_so_long(sweep, server):
    server.script_pings, server.script = True, lambda request: Raw(503)
    results = sweep(tasks=8, retry=QUICK | {"outage": 0.2})
    assert statuses(results) == {"error"}
    assert all("down for 0.2 s" in error for error in results.trials["error"].to_pylist())


def test_an_address_that_has_never_answered_is_not_waited_for(sweep, server):
    server.close()
    assert statuses(sweep(tasks=4, retry=QUICK)) == {"error"}


@pytest.mark.parametrize("status", [403, 404])
def test_one_stray_refusal_ends_no_model(sweep, server, model, status):
    server.script = lambda request: Raw(status) if len(server.calls()) == 2 else "fine"
    assert statuses(sweep(models=[model])) == {"scored"}


def test_a_model_that_is_really_gone_is_called_no_more(sweep, server):
    server.script_pings, server.script = True, lambda request: Raw(404) if server.calls() else "OK"
    results = sweep(tasks=30, providers={"default": {"concurrency": 1}})
    assert statuses(results) == {"error"} and len(server.calls()) <= 3
    assert "not known to its provider" in results.trials["error"][29].as_py()


def test_no_credit_is_not_taken_for_throttling(sweep, server, model):
    server.script = lambda request: Raw(429, '{"error": {"message": "Over", "code": "insufficient_quota"}}')
    assert "no credit left" in only_row(sweep(models=[model], **ONE_CALL))["error"]
    assert len(server.calls()) == 1


def test_retries_and_waits_are_in_the_log(sweep, server):
    server.script = lambda request: [Raw(500), Say("half", "abort"), "fine"][len(server.calls()) - 1]
    log = (sweep(**ONE_CALL).path / "run.log").read_text()
    assert "HTTP 500" in log and "Retry 1" in log and "after a wait of" in log and "abort" in log
