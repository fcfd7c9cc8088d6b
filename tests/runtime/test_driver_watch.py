import os
import pickle
import subprocess
import sys

import pytest

from discoverlab.runtime.workers.driver_watch import DriverWatch

DRIVER = """
import pickle, sys
from discoverlab.runtime.workers.driver_watch import DriverWatch
pickle.dump(DriverWatch().gone, sys.stdout.buffer)
sys.stdout.flush()
input()
"""


@pytest.fixture
def driver():
    with subprocess.Popen(
        [sys.executable, "-c", DRIVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield process
        process.kill()


@pytest.mark.skipif(not hasattr(os, "waitid"), reason="needs a wait that leaves a zombie")
def test_a_killed_driver_is_gone_before_and_after_its_parent_collects_it(driver):
    gone = pickle.load(driver.stdout)
    assert not gone()
    driver.kill()
    os.waitid(os.P_PID, driver.pid, os.WEXITED | os.WNOWAIT)
    assert gone()
    driver.wait()
    assert gone()


def test_another_containers_process_with_the_drivers_number_is_not_watched(driver):
    watch = DriverWatch()
    watch._pid, watch._started = driver.pid, watch._started - 3600
    assert not watch.gone()
    driver.kill()
    driver.wait()
    assert not watch.gone()
