"""What the portable archive holds. `make test-dist` runs the checks of this folder."""

import re

from roots import CPU, WORK, unpacked

from support import BUILD, run


def test_size():
    (archive,) = BUILD.glob(f"stackbeat-*-{CPU}.tar.gz")
    assert archive.stat().st_size <= 20e6


def test_what_is_preloaded_needs_only_an_old_libc():
    private = unpacked() / "lib/stackbeat"
    libraries = {".": r"lib(c|dl|pthread|rt)\.so\.\d|ld-linux.*", "musl": r"libc\.so"}
    for name in "agent.so", "heap.so.0", "locks.so.0":
        for folder, allowed in libraries.items():
            text = run(["readelf", "-dV", private / folder / f"libstackbeat-{name}"]).stdout
            needed = re.findall(r"\(NEEDED\).*\[(.*)\]", text)
            assert needed and all(re.fullmatch(allowed, library) for library in needed)
            assert all(int(minor) <= 31 for minor in re.findall(r"GLIBC_2\.(\d+)", text))
            assert "RPATH" not in text and "RUNPATH" not in text


def test_every_library_has_its_licence_and_source():
    documents = unpacked() / "share/doc/stackbeat"
    notice = (documents / "NOTICE").read_text()
    owners = WORK.glob("bookworm.apt/owners/*")
    listings = {path.name.split("_")[0]: path.read_text() for path in owners}
    for library in (unpacked() / "lib/stackbeat/runtime").iterdir():
        name = library.name.replace("libiberty.so", "libiberty.a")
        (package,) = [key for key, files in listings.items() if f"-linux-gnu/{name}\n" in files]
        assert re.search(rf"^{re.escape(package)} +\S+ +\S+=\S+$", notice, re.MULTILINE)
        assert "opyright" in (documents / "packages" / package).read_text(errors="replace")
    assert (documents / "common-licenses/LGPL-3").exists()


def test_manual_and_completions():
    completions = "bash-completion/completions/stackbeat.bash", "zsh/site-functions/_stackbeat"
    for file in "man/man1/stackbeat.1", *completions:
        assert "heap-interval" in (unpacked() / "share" / file).read_text().replace("\\", "")
