"""A launch of a bound kernel as a call, for a library that is recording launches on a tape."""

from collections.abc import Callable, Mapping
from typing import Any

from eagle.plans.recording import JobRecord, Rerun
from eagle.wrapping import Call, Outcome
from hawk.ir import Role
from hawk.running import Checked, Deployment, Job


class BoundCall(Call):
    """`launch()` runs the `job`, which holds the `arguments`, as the launch numbered `step`."""

    inplace = True

    def __init__(
        self,
        deployment: Deployment,
        job: Job,
        arguments: Mapping[str, Any],
        step: int,
        launch: Callable[[], object],
    ) -> None:
        self._deployment, self._job, self._step, self._launch = deployment, job, step, launch
        self.name, self.arguments, self.options = deployment.signature.name, arguments, {}
        self.slots = {slot.name: slot for slot in deployment.signature.slots}
        self.results = {s.name: s for s in deployment.kernel.program.slots_of(Role.RESULT)}
        self.written = deployment.written

    def check(self) -> None:
        """`bind` has checked the arguments."""

    def run(self) -> Outcome:
        deployment, job, record = self._deployment, self._job, None
        kernel = deployment.kernel.program
        names = [s.name for s in kernel.slots if s.name in self.results or s.name in self.written]
        if self.record:
            arrays, samples, first, _, device = job.arguments
            own = {name: arrays[name] for name in self.slots}
            checked = Checked(job.compiled.backend, own, samples, first, job.precision, device)
            outputs = {name: name for name in names}
            rerun = Rerun(deployment, deployment.program, [kernel], outputs, step=self._step)
            record = JobRecord(self, checked, rerun)
        self._launch()
        return Outcome({name: job.output(name) for name in names}, record)

    def answer(self, outcome: Outcome) -> Any:
        return self._deployment.answer(outcome.outputs.__getitem__)
