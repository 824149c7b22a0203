"""Works through a source's tasks in parallel. Running it again takes up whatever is not done."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from proofpatch_bot.evaluation import history, releases, swe_bench
from proofpatch_bot.evaluation.attempt import attempt
from proofpatch_bot.evaluation.results import SUFFIX, Evaluation, Result
from proofpatch_bot.evaluation.task import Task
from proofpatch_bot.inspection.pages import write_page
from proofpatch_runner.errors import Blocked
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.settings.operator import Operator

READERS = {".yaml": releases.read, ".yml": releases.read, ".jsonl": swe_bench.read}
HISTORY_TASKS = 10
# So that a repository whose tests never run is not searched to its first commit.
_CANDIDATES_PER_TASK = 4


@dataclass(frozen=True)
class Selection:
    candidates: list[Task]
    wanted: int
    """Beyond so many, candidates only replace those that prove unsound."""


def select(source: Path, operator: Operator, only: Sequence[str], limit: int | None) -> Selection:
    if source.is_dir():
        tasks: Iterable[Task] = history.read(source, operator)
        limit = limit or len(only) or HISTORY_TASKS
    elif reader := READERS.get(source.suffix.lower()):
        tasks = reader(source)
    else:
        raise Blocked(f"{source} must be a .yaml list of tasks, a SWE-bench .jsonl file or a git repository.")
    matching = (task for task in tasks if not only or any(task.id.startswith(name) for name in only))
    found = list(islice(matching, limit * _CANDIDATES_PER_TASK if limit and source.is_dir() else limit))
    if unknown := [
        name for name in only if len(found) != limit and not any(task.id.startswith(name) for task in found)
    ]:
        raise Blocked(f"{source} has no task {unknown[0]}.")
    if repeated := [id for id, times in Counter(task.id for task in found).items() if times > 1]:
        raise Blocked(f"{source} has the task {repeated[0]} more than once.")
    if not found:
        raise Blocked(f"{source} has no such tasks." + " A commit must change both code and tests." * source.is_dir())
    return Selection(found, min(limit or len(found), len(found)))


@dataclass
class Session:
    runs: Runs
    folder: Path
    evaluation: Evaluation
    reference: bool
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def path(self) -> Path:
        return self.folder / f"{file_name(self.evaluation.name)}{SUFFIX}"

    def resume(self) -> None:
        if self.path.exists():
            earlier = Evaluation.read(self.path)
            if (earlier.model, earlier.source) != (self.evaluation.model, self.evaluation.source):
                raise Blocked(f"{self.path} is of {earlier.model} on {earlier.source}. Give another --name.")
            self.evaluation = earlier

    def work(self, selection: Selection, jobs: int) -> Iterator[Result]:
        """Gives each result as it comes, those of an earlier session too."""
        pool, waiting = ThreadPoolExecutor(jobs), iter(selection.candidates)
        running = {pool.submit(self._result, task) for task in islice(waiting, selection.wanted)}
        try:
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for result in map(Future.result, done):
                    if result.unsound:
                        running |= {pool.submit(self._result, task) for task in islice(waiting, 1)}
                    yield result
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def write_reports(self) -> dict[str, Path]:
        """The page compares all the evaluations in the folder."""
        evaluation, page = self.evaluation, self.folder / "index.html"
        patches = {id: result.patch for id, result in evaluation.results.items() if result.state}
        predictions = self.folder / f"{file_name(evaluation.name)}.predictions.jsonl"
        predictions.write_text(swe_bench.predictions(evaluation.name, patches))
        compared = [Evaluation.read(path) for path in sorted(self.folder.glob(f"*{SUFFIX}"))]
        tasks = {id: result.title for each in compared for id, result in each.results.items()}
        write_page(page, "evaluations.html", evaluations=compared, tasks=dict(sorted(tasks.items())))
        return {"results": self.path, "predictions": predictions, "page": page}

    def _result(self, task: Task) -> Result:
        earlier = self.evaluation.results.get(task.id)
        if not earlier or earlier.version != task.version:
            earlier = Result(task=task.id, title=task.title, version=task.version)
        if earlier.state:
            return earlier
        self._keep(result := attempt(task, self.runs, earlier, self._keep, reference=self.reference))
        return result

    def _keep(self, result: Result) -> None:
        with self._lock:
            self.evaluation.results[result.task] = result
            self.evaluation.write(self.path)


def file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")[:100] or "evaluation"
