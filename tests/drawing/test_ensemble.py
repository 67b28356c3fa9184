"""The figure of a run: what its bands, paths, counts and axes say."""

import io

import numpy as np
import pytest

from eagle.drawing import Ensemble
from eagle.plugins import render
from eagle_viz.statistics.scales import spans_decades
from eagle_viz.statistics.summaries import Run, histogram


def ensemble(times, path, ends=None, stopped=False, start=0):
    times, path = np.asarray(times), np.asarray(path)
    each = path.shape[1:]
    ends = np.broadcast_to(np.nanmax(times) if ends is None else ends, each)
    starts, stopped = np.full(each, start), np.broadcast_to(stopped, each)
    return Ensemble("title", "t", starts, ends, stopped, {"x": path[-1]}, times, {"x": path})


def drawn(subject):
    """Overflow, a missing glyph or an empty range would warn, and so fail."""
    figure = render("ensemble", subject)
    figure.savefig(io.BytesIO(), format="raw", dpi=40)
    return figure


def panel(figure, label):
    (axes,) = (axes for axes in figure.axes if label in (axes.get_xlabel(), axes.get_ylabel()))
    return axes


def lines(axes, gid):
    return [line.get_xydata().T.tolist() for line in axes.lines if line.get_gid() == gid]


def test_a_band_describes_the_finite_samples_that_still_run():
    path = np.tile(np.arange(101.0), (4, 1))
    path[2, :60:2], path[2, 1:60:2] = np.nan, np.inf
    ends = np.where(np.arange(101) > 80, 0.5, 2)
    times, levels = Run(ensemble(np.arange(4), path, ends, stopped=True)).quantiles(["x"])["x"]
    assert times.tolist() == [0, 1, 2]
    assert levels.T.tolist() == [[5, 25, 50, 75, 95], [4, 20, 40, 60, 76], [61, 65, 70, 75, 79]]


def test_a_million_samples_are_chosen_fairly_and_the_last_few_are_all_seen():
    values, ends = np.tile(np.arange(100.0), 10_000), np.ones(1_000_000)
    ends[[10, 500_020, 999_930]] = 2
    run = Run(ensemble(np.arange(3), np.broadcast_to(values, (3, len(values))), ends, ends < 2))
    levels = run.quantiles(["x"])["x"].levels
    assert levels[:, 1] == pytest.approx([5, 25, 50, 75, 95], abs=2)
    assert levels[::2, 2].tolist() == [10, 20, 30]
    assert run.running()[1].tolist() == [1_000_000, 3, 3]


@pytest.mark.parametrize("way", [1, -1])
def test_times_of_their_own_are_interpolated_in_either_direction(way):
    times = way * np.array([[0, 0, 0, np.nan], [1, 2, 4, np.nan], [2, np.nan, np.nan, np.nan]])
    subject = ensemble(times, abs(times) * [1, 2, 3, 4], way * np.array([2, 3, 4, 4]), [1, 1, 0, 0])
    finals = {"x": np.array([2.0, 6, 12, 16])}
    figure = drawn(subject._replace(stopped=subject.stopped > 0, finals=finals))
    ((at, median),) = lines(panel(figure, "x"), "median")
    # The second sample counts from its last frame, at 2, until it stops at 3.
    assert sorted(zip(np.abs(at), median, strict=True)) == [(0, 0), (1, 2), (2, 4), (3, 6), (4, 12)]
    assert lines(panel(figure, "t"), "running") == [[[0, 2 * way, 3 * way, 4 * way], [4, 3, 2, 2]]]
    assert panel(figure, "t").xaxis_inverted() == (way < 0)


def test_a_path_goes_on_to_its_stop_unless_frames_ended_long_before():
    path = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 9]])
    run = Run(ensemble([0, 10, 20], path, [13, 90, 90], [True, True, False]))
    assert sorted((p.values.tolist(), p.times.tolist(), p.stops) for p in run.paths("x")) == [
        ([1, 4, 7], [0, 10, 13], True),
        ([2, 5, 8], [0, 10, 20], False),
        ([3, 6, 9], [0, 10, 20], False),
    ]


def test_decades_get_logarithmic_axes():
    times = np.append(0, np.geomspace(1e-6, 1e6, 49))
    figure = drawn(ensemble(times, times[:, None] / (1 + times[:, None] ** 2) * [1, 2, 3]))
    axes = panel(figure, "x")
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")
    assert 1e-7 < axes.get_xlim()[0] < 1e-6 and panel(figure, "final x").get_xscale() == "linear"


def test_what_counts_as_many_decades():
    t = np.linspace(0, 20, 200)
    assert spans_decades(np.exp(-t)) and spans_decades(np.append(np.exp(-t), [0, -1e-12, np.nan]))
    for values in (t, t**3, -np.exp(t), np.exp(-t) * np.cos(t), 0 * t, np.append(t, 1e30), t[:0]):
        assert not spans_decades(values)


def test_a_histogram_accounts_for_every_sample():
    found = histogram(np.append(np.linspace(0, 1, 1000), [np.nan, -np.inf, 1e9, 1.7e308]))
    assert found.not_finite == 2 and found.counts.sum() + found.off_scale == 1002
    assert 2 <= found.off_scale <= 7 and 0.99 < found.edges[-1] <= 1
    assert set(histogram(np.arange(-50, 49)).counts) == {3}
    assert histogram(np.array([True, False, True])).counts.tolist() == [1, 2]
    assert histogram(1e9 + np.array([0, 2e-7, 0])).counts.tolist() == [3]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_that_differ_by_rounding_alone_are_drawn_as_one(dtype):
    def ticks(start, final, **changes):
        subject = ensemble([0, 1], np.array([np.full(1000, start), final], dtype))
        figure = drawn(subject._replace(**changes))
        return [tick.get_text() for tick in panel(figure, "final x").get_xticklabels()], figure

    noise = np.finfo(dtype).eps * -(np.arange(1000, dtype=dtype) % 4)
    assert ticks(85, noise)[0] == ["0"]
    assert ticks(85, noise, paths={}, finals={"x": noise, "v": 20 + noise})[0] == ["0"]
    labels, figure = ticks(2, 2 + noise)
    assert labels == ["2"] and panel(figure, "x").get_ylim() == pytest.approx((1.8, 2.2))
    # A few that are still on their way set the scale, and are not hidden for the noise.
    assert histogram(np.append(noise, dtype(40)), 85).counts[[0, -1]].tolist() == [1000, 1]
    # A decay, and what was always small, keep their spread.
    assert len(ticks(85, np.linspace(1e-20, 2e-20, 1000))[0]) > 1
    assert len(ticks(noise[1], noise)[0]) > 1


def test_awkward_values_and_names_are_drawn_and_the_rest_is_counted():
    wave = np.sin(np.arange(20.0))[:, None] + np.linspace(0, 1, 300)
    wild = np.where(np.arange(300) % 3, wave, np.inf)
    wild[:, 1] = 1.7e308
    paths = {
        "$a_$\n速": wild,
        "nan": wave * np.nan,
        "constant": np.full(wave.shape, 7, np.uint32),
        "bool": wave > 0.5,
        "vast": np.exp(300 * wave - 100),
        "integer": np.iinfo(np.int64).max - (wave > 1),
        "seventh": wave,
    }
    finals = {label: path[-1] for label, path in paths.items()}
    figure = drawn(ensemble(np.arange(20), wave)._replace(paths=paths, finals=finals, title="$_$"))
    assert figure.get_supxlabel() == "6 of 7 components; to see others, name them: plot('seventh')"
    (first,) = (axes for axes in figure.axes if axes.get_ylabel().startswith("$a_$\\n"))
    assert -2 < first.get_ylim()[0] < first.get_ylim()[1] < 3
    assert panel(figure, "final nan").get_title("right") == "300 not finite"
    assert lines(panel(figure, "bool"), "median")[0][1] == paths["bool"].mean(axis=1).tolist()
    assert [tick.get_text() for tick in panel(figure, "final constant").get_xticklabels()] == ["7"]


@pytest.mark.parametrize(("frames", "n"), [(3, 0), (3, 1), (1, 4)])
def test_next_to_nothing_is_drawn(frames, n):
    figure = drawn(ensemble(np.arange(frames), np.zeros((frames, n))))
    assert figure.get_suptitle() == "title"
    medians = [line for axes in figure.axes for line in lines(axes, "median")]
    assert medians == [[[*range(frames)], [0] * frames]] * bool(n)


def test_samples_that_never_ran_have_only_their_final_values():
    figure = drawn(ensemble([0, 1], np.ones((2, 3)), ends=0, stopped=True))
    assert not panel(figure, "x").lines and panel(figure, "final x").patches[0].get_height() == 3


def test_without_frames_there_are_histograms_and_a_notebook_shows_them():
    finals = {f"y[{k}]": np.arange(5.0) for k in range(2)}
    figure = render("ensemble", ensemble([9], np.ones((1, 5)))._replace(finals=finals, paths={}))
    assert {axes.get_xlabel() for axes in figure.axes} == {"t", "final y[0]", "final y[1]"}
    assert figure._repr_png_().startswith(b"\x89PNG")
