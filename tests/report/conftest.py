import pytest

from report.pprof_file import PprofFile


@pytest.fixture
def shop(work):
    """100 ms in two processes and three threads, with recursion and an inlined call."""
    ui = {"thread": "ui", "tid": 10, "process": "shop", "pid": 10}
    io = {"thread": "io-1", "tid": 11, "process": "shop", "pid": 10}
    helper = {"thread": "io-2", "tid": 20, "process": "helper", "pid": 20}
    file = PprofFile(source_file="/build/src/shop.c")
    file.add(["main@3", "parse@12 > next@30"], 40, **ui, time=100, route="/a", size=5)
    file.add(["main@3", "parse@14", "parse@14", "parse@11"], 30, **ui, time=2000, route="/b")
    file.add(["main@4", "operator[]@40"], 20, **io, time=3000, route="/a", size=6)
    file.add(["main@5"], 10, **helper, time=9000)
    return file.write(work / "shop.pb.gz")
