"""The one runner: checks the tasks, and runs them here or in several processes, each base before its dependants."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing

from fpad_sdk._support.workers import WorkerError, Workers
from fpad_sdk.errors import FpadError
from fpad_sdk.experiments.perform import perform
from fpad_sdk.experiments.tasks import Folder, ModelTask, Outcome
from fpad_sdk.registry import Registry

_DIED = Outcome(failed="Its process died. If memory ran out, lower --jobs.")


def check_tasks(tasks: Sequence[ModelTask], registry: Registry) -> None:
    """Raise one error that lists each distinct fault, with a task that has it."""
    faults: dict[str, tuple[FpadError, ModelTask]] = {}
    kinds = {}  # Draws of one kind share their faults.
    for task in tasks:
        classes = sorted({(sample.sensor, sample.live, sample.material) for sample in task.job.captures})
        kinds[repr((task.job.recipe, task.job.target, classes))] = task
    for task in kinds.values():
        try:
            task.job.check(registry)
        except FpadError as error:
            faults.setdefault(str(error), (error, task))
    if faults:
        first = next(iter(faults.values()))[0]
        lines = [f"  {task.name}: {fault}" for fault, (_, task) in faults.items()]
        cure = "Supply what is missing (--domains gives more readers), or pick other methods with --method."
        raise type(first)("\n".join(["Nothing was trained, because:", *lines, cure])) from first


def with_bases(tasks: Sequence[ModelTask], folder: Folder) -> list[ModelTask]:
    """The tasks, after the bases whose models they still need. A task that makes the same model stands for a base."""
    bases = {task.base.model_key: task.base for task in tasks if task.base and not folder.model(task.base).exists()}
    bases |= {task.model_key: task for task in tasks if task.model_key in bases}
    return list(dict.fromkeys([*bases.values(), *tasks]))


def run_tasks(
    tasks: Sequence[ModelTask], folder: Folder, registry: Registry, jobs: int, progress: bool
) -> Iterator[tuple[ModelTask, Outcome]]:
    """Each task with its outcome, as it ends."""
    if jobs == 1:
        yield from ((task, perform(task, folder, registry, progress)) for task in tasks)
        return
    waiting, running = list(tasks), dict[Future[Outcome], ModelTask]()
    with ThreadPoolExecutor(jobs) as threads, closing(Workers(jobs)) as workers:
        while waiting or running:
            # A model is busy while an earlier task, running or waiting, may still be making it.
            busy = {task.model_key for task in running.values()}
            for task in list(waiting):
                if len(running) < jobs and not busy & {task.model_key, task.base and task.base.model_key}:
                    waiting.remove(task)
                    running[threads.submit(workers.call, perform, task, folder, registry)] = task
                busy.add(task.model_key)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                died = isinstance(future.exception(), WorkerError)
                yield running.pop(future), _DIED if died else future.result()
