"""The one loop in two CPU processes. torchrun runs this same file as the script of each."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch

from fpad_sdk import PadEngine, Sensor, train
from fpad_sdk.datasets.load import load_dataset
from fpad_sdk.network import load_network
from fpad_sdk.simulator import write_dataset

READERS = (Sensor("a", 500), Sensor("b", 500))
SETTINGS = {"steps": 6, "batch": 16, "views": 0, "folds": 2, "cross_validate": False, "objective.id": "arl"}


def test_two_processes_end_with_equal_weights_and_one_model_file(tmp_path):
    for look, reader in enumerate(READERS):
        write_dataset(tmp_path / reader.id, people=2, per_person=2, seed=look, look=look)
    (tmp_path / "out").mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    done = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, __file__, tmp_path],
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-4000:]

    first, second = (torch.load(tmp_path / f"rank-{rank}.pt") for rank in range(2))
    assert first["processes"] == second["processes"] == 2
    assert not torch.equal(first["features"], second["features"]), "each process must draw its own batches"
    assert first["adversary"]["weight"].any(), "the adversary starts at zero, and must have learnt"
    for part in ("network", "adversary"):
        torch.testing.assert_close(first[part], second[part], rtol=0, atol=0)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model.fpad"]
    with PadEngine(tmp_path / "out" / "model.fpad") as engine:
        written = load_network(engine.model.pipeline(engine.model.base), engine.registry)
    # The distance gate's outputs are appended to the heads after the training.
    trained = {
        key: value[: len(second["network"][key])] if "heads" in key else value
        for key, value in written.state_dict().items()
    }
    torch.testing.assert_close(trained, second["network"], rtol=0, atol=0, check_stride=False)


def _train_and_record(folder):
    from fpad_sdk.training import trainer

    fit = trainer.fit

    def recording(network, patches, rows, recipe, run, objective):
        features = []
        hook = network.encoder.register_forward_hook(lambda _, __, output: features.append(output.detach()))
        fit(network, patches, rows, recipe, run, objective)
        hook.remove()
        state = {
            "processes": run.accelerator.num_processes,
            "features": features[0],
            "network": network.state_dict(),
            "adversary": objective.state()["adversary"].state_dict(),
        }
        torch.save(state, folder / f"rank-{run.accelerator.process_index}.pt")

    trainer.fit = recording
    samples = [sample for reader in READERS for sample in load_dataset(folder / reader.id, [reader.id])]
    train(samples, folder / "out" / "model.fpad", sensors=READERS, settings=SETTINGS)


if __name__ == "__main__":
    _train_and_record(Path(sys.argv[1]))
