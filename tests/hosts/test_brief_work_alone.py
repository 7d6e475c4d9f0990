"""Threads and processes that live less than a tick get their true share.

Only the tick can sample them. On a crowded core they tend to start just after one, and some of
their time goes to [unsampled], so no other test runs beside these.
"""

import pytest

from catalogue import BRIEF_WORK
from host import RECORD_SETTINGS, check_cpu_recording


@pytest.mark.parametrize("setting", RECORD_SETTINGS, ids=str)
@pytest.mark.parametrize("host", BRIEF_WORK, ids=str)
def test_cpu_profile(host, setting):
    check_cpu_recording(host, setting)
