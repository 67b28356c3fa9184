"""The cache, artifacts and saved results, when their writer is killed or the disk takes nothing."""

import errno
import os
import signal
import subprocess
import sys
import time

import pytest

import eagle
import hawk
from eagle.cli import main
from hawk.system import files

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="they use fork and its limits")

# Each writer stores something that has k in it, unless k is None, and gives the k that it finds.
PRELUDE = """if True:
        import os, resource, signal, sys
        import eagle, hawk, numpy as np

        def times(k):
            return hawk.kernel(f"def f(x: Mutable[Scalar]): x *= {k}")

        def cache(folder, k):
            return eagle.deploy(times(k), targets=["host"], cache_dir=folder).run(np.ones(1)).item()

        def artifact(folder, k):
            if k:
                hawk.artifact.build(times(k), folder, targets=["numpy"])
            return eagle.deploy(hawk.load(folder, "f"), targets=["numpy"]).run(np.ones(1)).item()

        def result(folder, k):
            if k:
                plan = eagle.deploy(times(k), targets=["numpy"])
                eagle.simulate(plan, 1.0, samples=5000, max_steps=1).save(f"{folder}/r.npz")
            return eagle.SimResult.load(f"{folder}/r.npz").x[-1]

        write, folder = globals()[sys.argv[1]], sys.argv[2]
        write(folder, 2)

        def listing():
            return sorted(os.listdir(folder))
"""


@pytest.fixture(params=["cache", "artifact", "result"])
def writer(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "folder").mkdir()
    return tmp_path / "folder"


def test_a_writer_killed_halfway_spoils_nothing_and_the_next_clears_up(run_script, writer, folder):
    source = """
        if not os.fork():
            # Past this size the system ends the process, in the middle of its write.
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
            write(folder, 3)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGXFSZ
        drafts = [name for name in listing() if name.endswith("part")]
        assert [os.path.getsize(f"{folder}/{name}") for name in drafts] == [40]
        assert write is cache or write(folder, None) == 2
        if not os.fork():
            os._exit(int(write(folder, 3)))
        print(os.waitstatus_to_exitcode(os.wait()[1]), *listing())
    """
    value, *names = run_script(PRELUDE + source, writer, folder).split()
    assert value == "3" and not [name for name in names if name.endswith(("part", "lock"))]


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_disk_that_takes_nothing_changes_nothing(run_script, writer, folder, trouble):
    source = """
        before = listing()
        if sys.argv[3] == "full":
            resource.setrlimit(resource.RLIMIT_FSIZE, (40, resource.RLIM_INFINITY))
        else:
            os.chmod(folder, 0o555)
            # Permissions do not stop root, so the calls that they would refuse are refused here.
            def refuse(event, arguments):
                is_ours = event == "open" and folder in os.path.dirname(str(arguments[0]))
                if is_ours and arguments[2] & os.O_CREAT and not os.getuid():
                    raise PermissionError(13, "Permission denied")
            sys.addaudithook(refuse)
        try:
            print(write(folder, 3))
        except hawk.HawkError as error:
            print(isinstance(error, OSError), error.errno, write(folder, None))
        os.chmod(folder, 0o755)
        assert listing() == before
    """
    number = errno.EFBIG if trouble == "full" else errno.EACCES
    output = run_script(PRELUDE + source, writer, folder, trouble)
    assert output.strip() == ("3.0" if writer == "cache" else f"True {number} 2.0")


def test_a_draft_stays_while_its_writer_lives_and_goes_once_that_is_killed(folder, monkeypatch):
    source = (
        "import pathlib, sys; from hawk.system.files import write_whole\n"
        "write_whole(pathlib.Path(sys.argv[1]), lambda _: input('writing\\n'), durable=False)"
    )
    monkeypatch.setenv("HAWK_CACHE_DIR", str(folder))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", source, folder / "file"], **pipes) as child:
        child.stdout.readline()
        main(["cache", "clear"])
        assert len([*folder.iterdir()]) == 1
        child.send_signal(signal.SIGKILL)
    main(["cache", "clear"])
    assert not [*folder.iterdir()]


@pytest.mark.parametrize("whose", ["another machine's", "on a disk without locks"])
def test_a_draft_whose_writer_cannot_be_asked_for_goes_after_a_day(folder, monkeypatch, whose):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    mark = files._machine()
    if whose == "another machine's":
        mark = f"{int(mark, 16) ^ 1:08x}"
    else:
        monkeypatch.setattr("fcntl.flock", flock)
    young, old, theirs = (folder / f"{mark}{end}.hawk-part" for end in ("0" * 24, "1" * 24, ""))
    for path, hours in ((young, 23), (old, 25), (theirs, 25)):
        path.touch()
        os.utime(path, (time.time() - 3600 * hours,) * 2)
    count = hawk.kernel("def count(k: Mutable[Index]): k += 1")
    eagle.simulate(eagle.deploy(count, targets=["numpy"]), [0], max_steps=1).save(folder / "new")
    assert {*folder.iterdir()} == {young, theirs, folder / "new"}


def test_a_draft_that_is_cleared_before_it_is_locked_is_made_again(folder, monkeypatch):
    def overtaken(file, lock=files._lock):
        monkeypatch.undo()
        files.clear_drafts(folder)
        assert not [*folder.iterdir()]
        return lock(file)

    monkeypatch.setattr(files, "_lock", overtaken)
    files.write_whole(folder / "file", lambda stream: stream.write(b"whole"), durable=False)
    assert [path.read_bytes() for path in folder.iterdir()] == [b"whole"]
