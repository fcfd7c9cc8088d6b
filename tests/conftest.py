import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """The original projects' published data, which is not ours to ship."""
    folder = Path(os.environ.get("DISCOVERLAB_REFERENCE", REFERENCE))
    if not folder.is_dir():
        reason = f"the reference data is not at {folder}; set DISCOVERLAB_REFERENCE"
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(reason)
    return folder
