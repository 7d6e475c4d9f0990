"""Each example gives the profile that it promises."""

from support import BUILD, ROOT, pprof, read_pprof, run


def example(name, work, *arguments):
    run([BUILD / "examples" / name, *arguments], cwd=work)
    return work / f"{name}.pb.gz"


def focused(path, label):
    part = path.with_name("part.pb.gz")
    pprof("-proto", f"-tagfocus={label}", f"-output={part}", path)
    return read_pprof(part)


def test_quick_start(work):
    path = example("quick_start", work)
    assert 200 <= focused(path, "tenant=blue").under("serve") <= 340
    assert 250 <= focused(path, "tenant=green").under("main", "serve") <= 340


def test_milestones(work):
    configured = focused(example("milestones", work), "milestone=configured")
    assert 120 <= configured.under("warm_caches") <= 200
    assert configured.under("read_configuration") + configured.under("serve_first_request") == 0


def test_slow_requests(work):
    path = example("slow_requests", work)
    slow = focused(path, "slow=yes")
    assert slow.under("wait_for_database") >= 270
    assert slow.under("read_cache") < read_pprof(path).under("read_cache") / 2


def test_libuv_loop(work):
    example("libuv_loop", work)

    def time_in(pattern, function):
        return sum(read_pprof(path).under(function) for path in work.glob(pattern))

    assert time_in("loop-main-startup-*", "uv_run") > 0
    assert time_in("loop-main-periodic-*", "reply_on_loop") > 0
    assert time_in("loop-pool-periodic-*", "compute_on_worker") > 0
    assert time_in("loop-pool-*", "main") == 0
    assert "thread_type" in pprof("-tags", *work.glob("loop-*"))


def test_lua_functions_lie_between_the_c_frames(work):
    profile = read_pprof(example("lua_host", work, ROOT / "examples/pages.lua"))
    outer = ["run_script", "luaV_execute", "main chunk (pages.lua)", "render_page (pages.lua:17)"]
    callback = [*outer, "each_row", "luaV_execute", "? (pages.lua:18)"]
    in_c = profile.under(*callback, "compress_row")
    in_script = profile.under(*callback, "checksum (pages.lua:3)")
    assert in_c >= 500 and in_script > 0
    assert in_c + in_script >= 0.85 * profile.total, profile
    assert profile.under("validate (pages.lua:11)", "checksum (pages.lua:3)") == 0
