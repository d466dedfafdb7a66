"""What every long computation shares: the device, the seed, progress and checkpoints."""

import atexit
import io
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from rich.console import Console
from rich.progress import track

from fpad_sdk._support.atomic import write_atomically

if torch.distributed.is_available():
    # Imported after a process group is made, this would keep it alive in default arguments, past its destruction.
    import torch.distributed.nn

_CHECKPOINT_SECONDS = 20.0


class Run:
    """One training run, in one process or in each of several under `torchrun` or `accelerate launch`.

    Plugins get it as a `TrainingContext`, which documents the members that they may use. `folder` holds the
    checkpoints: without one, nothing is saved.
    """

    def __init__(
        self, seed: int = 0, folder: Path | None = None, progress: bool = False, sheets: Path | None = None
    ) -> None:
        self.seed, self.folder, self.sheets = seed, folder, sheets
        self.accelerator = Accelerator(cpu=not torch.cuda.is_available())
        self.device: torch.device = self.accelerator.device
        self.is_main: bool = self.accelerator.is_main_process
        self.progress = progress and self.is_main
        self.stage = ""
        self._bfloat16 = _has_bfloat16(self.device)
        if self.accelerator.num_processes > 1:
            # A group's threads abort the process if one still holds a tensor when Python shuts down.
            atexit.register(self.accelerator.state.destroy_process_group)

    def rng(self, *key: str | int) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(repr(key).encode())])

    def seed_torch(self, *key: str | int) -> None:
        torch.manual_seed(int(self.rng(*key).integers(2**63)))

    def track[T](self, items: Iterable[T], label: str, total: int) -> Iterable[T]:
        if not self.progress:
            return items
        return track(items, f"{self.stage} {label}".strip(), total=total, console=Console(stderr=True))

    def steps(self, name: str, total: int, state: Mapping[str, Any]) -> Iterator[tuple[int, np.random.Generator]]:
        # One file, replaced atomically: `Accelerator.save_state` writes several in place, which a kill can tear.
        path = self.folder / f"{self.stage} {name}.pt".strip().replace(" ", "-") if self.folder else None
        start = self._restore(path, state) if path and path.exists() else 0
        self.wait_for_everyone()
        saved = time.monotonic()
        for step in self.track(range(start, total), name, total - start):
            rng = self.rng(self.stage, name, step, self.accelerator.process_index)
            seed = int(rng.integers(2**63))
            torch.default_generator.manual_seed(seed)
            if self.device.type == "cuda":
                torch.cuda.manual_seed(seed)
            yield step, rng
            if path and self.is_main and (step + 1 == total or time.monotonic() - saved > _CHECKPOINT_SECONDS):
                path.parent.mkdir(parents=True, exist_ok=True)
                contents = io.BytesIO()  # Writing to the file itself, torch would hide a full disk's OSError.
                torch.save({"step": step + 1, **{k: v.state_dict() for k, v in state.items()}}, contents)
                with write_atomically(path) as file:
                    file.write(contents.getbuffer())
                saved = time.monotonic()

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bfloat16)

    def wait_for_everyone(self) -> None:
        self.accelerator.wait_for_everyone()

    def average_gradients(self, parameters: Iterable[torch.Tensor]) -> None:
        # `Accelerator.prepare` would average in DDP's hooks, which allow one backward pass for each `forward`.
        # Adversarial training runs several, each for a part of the parameters.
        if self.accelerator.num_processes > 1:
            gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
            self.average(gradients)

    def average(self, tensors: list[torch.Tensor]) -> None:
        """Replace each tensor by its mean over the processes."""
        if self.accelerator.num_processes == 1 or not tensors:
            return
        flat = torch.cat([tensor.reshape(-1) for tensor in tensors])
        flat = self.accelerator.reduce(flat, "mean")
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))

    def _restore(self, path: Path, state: Mapping[str, Any]) -> int:
        saved = torch.load(path, map_location=self.device, weights_only=True)
        for key, holder in state.items():
            holder.load_state_dict(saved[key])
        return int(saved["step"])


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16, as on GPUs before Ampere and on most CPUs, is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16", False))
