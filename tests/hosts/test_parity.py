"""Every awkward host is unharmed by `record` and by the library, and gets one right profile."""

import json

import pytest

from catalogue import HOSTS, SIGNALS
from host import FULL, INTERFACES, Host, Trial
from support import Setting, run, stackbeat
from support.processes import perf_is_permitted

# Each setting has another clock. A wall profile takes its running samples as a CPU profile does.
QUICK = [("cpu", Setting.USER), ("cpu", Setting.DENIED), ("wall", Setting.PLAIN)]
WAYS = [(mode, setting) for mode in ("cpu", "wall") for setting in Setting] if FULL else QUICK
PLAIN = Host("plain.c")


def check_parity(host, mode, setting):
    recorded, own = (Trial(host, interface, mode, setting) for interface in INTERFACES)
    recorded.check_claims()
    own.check_claims()
    own.check_agreement(recorded)


@pytest.mark.parametrize(("mode", "setting"), WAYS, ids=str)
@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_host(host, mode, setting):
    check_parity(host, mode, setting)


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_filter_that_kills_for_asking_for_perf(mode):
    check_parity(PLAIN, mode, Setting.KILLED)


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("setting", [Setting.PLAIN, Setting.USER], ids=str)
def test_rate_above_the_tick(setting, interface):
    if not perf_is_permitted(setting):
        pytest.skip("perf is not permitted")
    trial = Trial(PLAIN, interface, "cpu", setting, hz=5000)
    trial.check_claims()
    facts = json.loads(run([stackbeat(), "report", "--json", trial.path]).stdout)["profile"]
    assert facts["samples"] >= 0.8 * 5 * sum(map(sum, trial.claims.pieces_ms.values()))


@pytest.mark.parametrize("host", HOSTS if FULL else SIGNALS, ids=str)
@pytest.mark.parametrize(("interface", "hz"), [("record", 20000), ("library", 10000)])
def test_unharmed_at_the_top_rate(host, interface, hz):
    assert Trial(host, interface, "cpu", Setting.PLAIN, hz).all.total > 0
