"""A compile beside Ctrl-C, `fork`, exit and other threads."""

import _thread
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import eagle
import hawk
from hawk.backend import tasks
from hawk.codegen import compiler
from hawk.frontend.source import definitions
from hawk_cuda.codegen import ptx
from hawk_host.codegen import machine
from hawk_host.runtime import jit

TEXT = "define void @kernel(ptr %p) {\n store double 0.5, ptr %p\n ret void\n}"

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")


# A stand-in for a compiler. It holds a lock on the file `path` for as long as its process lives.
STAND_IN = """
import fcntl, os, time

def translate(text, path):
    if text == "crash":
        os.kill(os.getpid(), 9)
    file = open(path, "w")
    fcntl.flock(file, fcntl.LOCK_EX)
    print("working", file=file, flush=True)
    time.sleep(120)
"""


def soon(condition):
    return any(condition() or time.sleep(0.02) for _ in range(3000))


@pytest.fixture
def all_are_long(monkeypatch):
    monkeypatch.setattr(compiler, "_LONG_TEXT", 0)


def test_a_process_of_its_own_gives_the_same_code(monkeypatch):
    expected = jit.translate(TEXT, jit.processor()), ptx.translate(TEXT)
    monkeypatch.setattr(compiler, "_LONG_TEXT", 0)
    monkeypatch.setattr(compiler, "run_on_thread", None)
    assert (jit.translate(TEXT, jit.processor()), ptx.translate(TEXT)) == expected


@pytest.mark.parametrize("executable", [None, "/absent/python", "/an/application"])
def test_a_long_compile_does_without_a_python_to_start(all_are_long, monkeypatch, executable):
    monkeypatch.setattr(sys, "executable", executable)
    assert b".func kernel" in ptx.translate(TEXT)


def test_an_error_in_that_process_reaches_the_caller(all_are_long):
    with pytest.raises(RuntimeError, match="parsing error"):
        jit.translate("no LLVM", jit.processor())


def test_a_compile_does_without_a_thread(monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(tasks._thread, "start_new_thread", refuse)
    assert hawk.kernel("def f(x: Scalar): return x + 0.40625")([1.0]).tolist() == [1.40625]


@needs_fork
@pytest.mark.parametrize("end", ["Ctrl-C", "kill", "exit", "crash"])
def test_a_long_compile_ends_with_its_caller(tmp_path, end):
    import fcntl

    (tmp_path / "stand_in.py").write_text(STAND_IN)
    script = """if True:
        import os, signal, sys, threading, hawk, stand_in
        from hawk.codegen import compiler

        signal.signal(signal.SIGINT, signal.default_int_handler)
        compiler._LONG_TEXT, arguments = 0, (stand_in.translate, *sys.argv[1:])
        try:
            if sys.argv[1] == "exit":
                threading.Thread(target=compiler.translate, args=arguments, daemon=True).start()
                sys.exit(not input())
            compiler.translate(*arguments)
        except (KeyboardInterrupt, hawk.HawkError) as error:
            print(repr(error), flush=True), input()
    """
    path, pipes = tmp_path / "lock", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-c", script, end, path]

    def has_ended():
        with path.open() as file, contextlib.suppress(BlockingIOError):
            return not fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as caller:
        if end == "crash":
            assert "ended by signal 9" in caller.communicate("\n")[0]
            return
        assert soon(lambda: path.exists() and path.read_text()) and not has_ended()
        if end == "exit":
            print("now", file=caller.stdin, flush=True)
        else:
            caller.send_signal(signal.SIGINT if end == "Ctrl-C" else signal.SIGKILL)
        assert soon(has_ended)
        assert caller.stdout.readline() == "KeyboardInterrupt()\n" * (end == "Ctrl-C")
        if end == "Ctrl-C":
            print(file=caller.stdin, flush=True)
    assert caller.returncode == (-signal.SIGKILL if end == "kill" else 0)


def test_ctrl_c_does_not_wait_for_a_short_compile_either(monkeypatch, tmp_path):
    may_end, ended, emit = threading.Event(), [], machine.emit

    def slow(*arguments):
        monkeypatch.undo()
        _thread.interrupt_main()
        ended.append(may_end.wait(60))
        return emit(*arguments)

    kernel = hawk.kernel("def f(x: Scalar): return x + 0.28125")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(machine, "emit", slow)
    with pytest.raises(KeyboardInterrupt):
        eagle.deploy(kernel, targets=["host"], cache_dir=tmp_path)
    signal.signal(signal.SIGINT, handler)
    assert not ended
    may_end.set()
    assert kernel([1.0]).tolist() == [1.28125]


def test_llvm_is_called_only_where_no_signal_is_raised(tmp_path):
    import llvmlite.binding as llvm

    threads = set()
    callbacks = lambda: threads.add(threading.get_ident()), int
    kernel = hawk.kernel("def f(x: Mutable[Scalar]): x += 0.21875")
    llvm.ffi.register_lock_callback(*callbacks)
    try:
        eagle.deploy(kernel, targets=["host"], cache_dir=tmp_path), ptx.translate(TEXT)
    finally:
        llvm.ffi.unregister_lock_callback(*callbacks)
    assert threads and threading.get_ident() not in threads


@needs_fork
@pytest.mark.parametrize(
    "place",
    [
        "frontend/translate.py:<module>",
        "pluggy/__init__.py:<module>",
        "jit.py:<module>",
        "machine.py:emit",
    ],
)
def test_a_child_forked_during_another_threads_first_compile_compiles(run_script, place):
    script = """
        import os, signal, sys, threading, time, hawk
        from hawk.backend import tasks

        def first():
            return hawk.kernel("def f(x: Scalar): return x + 1")([1.0]).item()

        def pause(frame, event, _):
            name = f"{frame.f_code.co_filename}:{frame.f_code.co_name}"
            if not arrived.is_set() and name.endswith(sys.argv[1]):
                arrived.set(), time.sleep(0.3)

        def make(*arguments, make=tasks._Run.make):
            sys.settrace(pause), make(*arguments)

        arrived, tasks._Run.make = threading.Event(), make
        threading.settrace(pause)
        threading.Thread(target=first).start()
        assert arrived.wait(60)
        if not os.fork():
            signal.alarm(30)
            os._exit(int(first()))
        print(os.waitstatus_to_exitcode(os.wait()[1]), first())
    """
    assert run_script(script, place, HAWK_CACHE_DIR="empty") == "2 2.0\n"


@needs_fork
def test_a_child_of_fork_keeps_other_peoples_half_imported_modules(run_script, tmp_path):
    (tmp_path / "theirs.py").write_text("import __main__; __main__.pause()", encoding="utf-8")
    script = """
        import os, sys, threading, hawk

        def pause():
            arrived.set(), forked.wait(60)

        arrived, forked = threading.Event(), threading.Event()
        threading.Thread(target=__import__, args=["theirs"]).start()
        assert arrived.wait(60)
        if not os.fork():
            os._exit(2 if "theirs" in sys.modules else 3)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        forked.set()
    """
    assert run_script(script) == "2\n"


@needs_fork
def test_fork_does_not_wait_for_a_users_module_with_a_name_like_ours(run_script, tmp_path):
    (tmp_path / "eagle_study.py").write_text("import __main__; __main__.pause()", encoding="utf-8")
    script = """
        import os, threading, hawk

        def pause():
            arrived.set(), print(forked.wait(5))

        arrived, forked = threading.Event(), threading.Event()
        threading.Thread(target=__import__, args=["eagle_study"]).start()
        assert arrived.wait(60)
        os.fork() or os._exit(0)
        forked.set()
    """
    assert run_script(script) == "True\n"


def test_threads_that_read_source_at_once_leave_warnings_as_they_were(monkeypatch):
    steps = [threading.Event() for _ in range(3)]

    def overlapping(text, *arguments, **options):
        """The first to begin is also the first to end."""
        turn = "second" in text
        steps[turn].set(), steps[turn + 1].wait(60)
        return compile(text, *arguments, **options)

    before = [*warnings.filters]
    monkeypatch.setattr(definitions, "compile", overlapping, raising=False)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(definitions.Source, "file", "first = 1", 0)
        steps[0].wait(60)
        second = pool.submit(definitions.Source, "file", "second = 2", 0)
        first.result(), steps[2].set(), second.result()
    assert warnings.filters == before
