"""The advice on unnamed generated code fits the runtime and its state."""

import re
from pathlib import Path

from support import Process, open_directory, read_folded, record, run, stackbeat

JAVA = """
    public class Spin {
        static long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        public static void main(String[] arguments) {
            for (int i = 0; i < 50; i++) fibonacci(25);
            System.out.println("ready");
            while (fibonacci(30) > 0) {}
        }
    }
"""
NODE = "console.log('ready'); for (let sum = 0; ; ) sum += Math.sqrt(sum + 1)"


def attach(process):
    output = open_directory() / "attached.folded"
    command = [stackbeat(), "record", "--pid", process.pid, "--duration", "500ms", "-o", output]
    return run(command).stderr, read_folded(output)


def test_a_running_jvm_is_asked_for_its_map(work):
    (work / "Spin.java").write_text(JAVA)
    flags = "PreserveFramePointer", "UnlockDiagnosticVMOptions", "DumpPerfMapAtExit"
    with Process(["java", *(f"-XX:+{flag}" for flag in flags), work / "Spin.java"]) as java:
        java.wait_for_output("ready", timeout=120)
        summary, _ = attach(java)
        assert "-XX:" not in summary
        run(re.search("`(jcmd .*)`", summary)[1].split())
        summary, profile = attach(java)
        Path(f"/tmp/perf-{java.pid}.map").unlink()
    assert any("Spin.fibonacci" in stack[-1] for stack in profile.stacks), profile


def test_a_running_node_is_restarted_unless_it_has_its_flag(work):
    with Process(["node", "-e", NODE], cwd=work) as node:
        node.wait_for_output("ready")
        assert "restart node with --perf-basic-prof" in attach(node)[0]
    with Process(["node", "--perf-basic-prof", "-e", NODE], cwd=work) as node:
        node.wait_for_output("ready")
        Path(f"/tmp/perf-{node.pid}.map").unlink()
        summary, _ = attach(node)
        assert "could be read" in summary and "--perf-basic-prof" not in summary


def test_luajits_compiled_code():
    script = "local s = 0 while os.clock() < 0.2 do for i = 1, 1e6 do s = s + i end end"
    assert "run luajit with -joff" in record(["luajit", "-e", script]).stderr
