"""Shorthands for sweeps of one trial."""

from discoverlab.results.run import Run

KEY = "sk-test-0123456789abcdef"
ONE_CALL = {"tasks": 1, "rounds": 1}


def only_row(results):
    [row] = results.trials.to_pylist()
    return row


def transcript(results):
    run = Run(results.path)
    return run.transcript(run.trials[0])


def replies(results):
    return transcript(results).replies
