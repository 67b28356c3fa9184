"""From a kernel and a caller's arguments to a finished launch.

A `Deployment` checks arguments against a `Signature`, and compiles the programs that `schedule`
makes of its kernel. `Job.of` binds the two, and `run_job` runs that.
"""

from hawk.backend import discovery
from hawk.backend.commands import covered
from hawk.backend.driving import drive
from hawk.backend.walker import Walker
from hawk.declarations import Declaration
from hawk.definition import Definition, Like, Signature
from hawk.passes import draws, schedule, slot_arrays
from hawk.passes.extents import Sizer
from hawk.running.checker import Checked, check, check_param
from hawk.running.compiling import Compiled, compile_program
from hawk.running.deployment import Deployment
from hawk.running.job import Job, run_job
from hawk.running.options import OPTIONS, Settings, split_options, switch, whole_number, wrt_names
from hawk.running.planes import Use
from hawk.running.seeds import SeedParams
from hawk.running.spares import Spares
from hawk.running.steps import refined_step, simulation_step

__all__ = [
    "OPTIONS",
    "Checked",
    "Compiled",
    "Declaration",
    "Definition",
    "Deployment",
    "Job",
    "Like",
    "SeedParams",
    "Settings",
    "Signature",
    "Sizer",
    "Spares",
    "Use",
    "Walker",
    "check",
    "check_param",
    "compile_program",
    "covered",
    "discovery",
    "draws",
    "drive",
    "refined_step",
    "run_job",
    "schedule",
    "simulation_step",
    "slot_arrays",
    "split_options",
    "switch",
    "whole_number",
    "wrt_names",
]
