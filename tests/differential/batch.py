"""One seed's share of a long run. It notes a failure and goes on, or else shrinks the first."""

import faulthandler
import gc
import importlib
import sys
import traceback
import warnings
from dataclasses import replace
from pathlib import Path

import hawk
from differential.journal import Journal, key_of
from differential.routes import lacking
from differential.search import search


def main(subject, folder, seed, size, *flags):
    journal, seed, shrinks = Journal(Path(folder)), int(seed), "shrink" in flags
    known = {key for key, entry in journal.entries().items() if not (shrinks and entry["error"])}

    def run(trial):
        if (key := key_of(trial)) in known:
            return
        if "everywhere" in flags:
            trial = replace(trial, also=lacking(trial.routes))
        if shrinks:
            trial.check()
            return
        known.add(key)
        journal.begin(seed, trial)
        try:
            journal.note(seed, key, trial.check())
        except Exception as error:
            labels = ["refused"] * isinstance(error, hawk.HawkError)
            journal.note(seed, key, labels, repr(trial), traceback.format_exc(-2))

    search(importlib.import_module(f"differential.{subject}").trials(), run, int(size), seed)


if __name__ == "__main__":
    faulthandler.enable()
    gc.set_threshold(50_000)
    warnings.simplefilter("error")
    main(*sys.argv[1:])
