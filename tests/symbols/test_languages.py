"""Programs in other languages get the names that their source uses."""

import pytest

from support import record, run

D = """
    module grids;
    import core.volatile;
    __gshared ulong sum;
    struct Grid(T) {
        pragma(inline, false) void sweep(long n) { foreach (i; 0 .. n) volatileStore(&sum, i); }
    }
    pragma(inline, false) void fill(int n) { foreach (i; 0 .. n) volatileStore(&sum, 1); }
    pragma(inline, false) void fill(double n) { foreach (i; 0 .. cast(int) n) volatileStore(&sum, 2); }
    void main() { Grid!int grid; grid.sweep(200_000_000); fill(200_000_000); fill(2e8); }
"""

FORTRAN = """
module solver
contains
  subroutine relax(n)
    real(8) :: s = 0
    !$omp parallel do reduction(+:s) num_threads(1)
    do i = 1, n
      s = s + sin(real(i, 8))
    end do
  end subroutine
end module
program main
  use solver
  call relax(5000000)
end program
"""

RUST = """
    static mut SUM: u64 = 0;
    #[inline(never)]
    fn apply(step: &dyn Fn(u64)) { for i in 0..30_000_000 { step(i) } }
    fn main() {
        apply(&|i| unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SUM), i + 1) });
        apply(&|i| unsafe { std::ptr::write_volatile(std::ptr::addr_of_mut!(SUM), i * 3) });
    }
"""


def names_in(work, file, source, *command):
    (work / file).write_text(source)
    run([*command, file, "-o", "app"], cwd=work, timeout=300)
    return {name for stack in record([work / "app"]).folded.stacks for name in stack}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_d(work, debug):
    names = names_in(work, "grids.d", D, "gdc", "-O1", debug)
    assert {"grids.Grid!(int).Grid.sweep", "grids.fill(int)", "grids.fill(double)"} <= names


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_fortran_with_openmp(work, debug):
    names = names_in(work, "solver.f90", FORTRAN, "gfortran", "-fopenmp", debug)
    assert {name for name in names if "relax" in name} == {
        "solver::relax",
        "solver::relax._omp_fn.0",
    }


@pytest.mark.parametrize("debug", ["0", "2"])
def test_rust_closures(work, debug):
    names = names_in(work, "app.rs", RUST, "rustc", "-Copt-level=1", f"-Cdebuginfo={debug}")
    assert len({name for name in names if name.startswith("app::main::{")}) == 2, names
