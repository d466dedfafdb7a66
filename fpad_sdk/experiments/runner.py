"""The one runner: checks the cells, and runs them here or in several processes, each base before its dependants."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing

from fpad_sdk._support.workers import WorkerError, Workers
from fpad_sdk.errors import FpadError
from fpad_sdk.experiments.jobs import Cell, Folder, Outcome
from fpad_sdk.experiments.worker import perform
from fpad_sdk.registry import Registry

_DIED = Outcome(failed="Its process died. If memory ran out, lower --jobs.")


def check_cells(cells: Sequence[Cell], registry: Registry) -> None:
    """Raise one error that lists each distinct fault, with a cell that has it."""
    faults: dict[str, tuple[FpadError, Cell]] = {}
    kinds = {}  # Draws of one kind share their faults.
    for cell in cells:
        classes = sorted({(sample.sensor, sample.live, sample.material) for sample in cell.job.captures})
        kinds[repr((cell.job.recipe, cell.job.target, classes))] = cell
    for cell in kinds.values():
        try:
            cell.job.check(registry)
        except FpadError as error:
            faults.setdefault(str(error), (error, cell))
    if faults:
        first = next(iter(faults.values()))[0]
        lines = [f"  {cell.name}: {fault}" for fault, (_, cell) in faults.items()]
        cure = "Supply what is missing (--domains gives more readers), or pick other methods with --method."
        raise type(first)("\n".join(["Nothing was trained, because:", *lines, cure])) from first


def with_bases(cells: Sequence[Cell], folder: Folder) -> list[Cell]:
    """The cells, after the bases whose models they still need. A cell that makes the same model stands for a base."""
    bases = {cell.base.model_key: cell.base for cell in cells if cell.base and not folder.model(cell.base).exists()}
    bases |= {cell.model_key: cell for cell in cells if cell.model_key in bases}
    return list(dict.fromkeys([*bases.values(), *cells]))


def run_cells(
    cells: Sequence[Cell], folder: Folder, registry: Registry, jobs: int, progress: bool
) -> Iterator[tuple[Cell, Outcome]]:
    """Each cell with its outcome, as it ends."""
    if jobs == 1:
        yield from ((cell, perform(cell, folder, registry, progress)) for cell in cells)
        return
    waiting, running = list(cells), dict[Future[Outcome], Cell]()
    with ThreadPoolExecutor(jobs) as threads, closing(Workers(jobs)) as workers:
        while waiting or running:
            # A model is busy while an earlier cell, running or waiting, may still be making it.
            busy = {cell.model_key for cell in running.values()}
            for cell in list(waiting):
                if len(running) < jobs and not busy & {cell.model_key, cell.base and cell.base.model_key}:
                    waiting.remove(cell)
                    running[threads.submit(workers.call, perform, cell, folder, registry)] = cell
                busy.add(cell.model_key)
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                died = isinstance(future.exception(), WorkerError)
                yield running.pop(future), _DIED if died else future.result()
