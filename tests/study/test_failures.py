"""A GPU that cannot be used, a folder that cannot be written, and a scheduler that is lost."""

import os
import threading
import time

import dask
import pytest
import torch
from distributed import LocalCluster

from ozone import OzoneError, cluster
from ozone.store.staging import check_writable


def test_a_gpu_that_torch_lists_and_cannot_use_is_not_chosen(monkeypatch):
    def no_kernel(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nCompile with...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(*shape))
    assert cluster.resolve_device("auto") == "cuda"
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert cluster.resolve_device("auto") == "cpu"
    with pytest.raises(OzoneError, match=r"no kernel image is available\).*--device cpu"):
        cluster.resolve_device("cuda")


def test_a_folder_that_cannot_be_written_is_tried_once_on_windows(tmp_path, monkeypatch):
    tries = []

    def denied(path, *arguments):
        tries.append(path)
        assert len(tries) == 1, "It keeps trying."
        raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as patch, pytest.raises(OzoneError, match="Cannot write to"):
        patch.setattr(os, "open", denied)
        check_writable(tmp_path)


def test_torch_gets_its_threads_back():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        with pytest.raises(KeyError), cluster.one_thread():
            assert torch.get_num_threads() == 1
            raise KeyError
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)


def test_a_lost_scheduler_is_named_and_a_tasks_own_error_is_not_taken_for_that():
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, processes=False, threads_per_worker=1, **local) as running,
    ):
        address = running.scheduler_address
        with pytest.raises(ZeroDivisionError), cluster.connect(scheduler=address) as client:
            client.submit(divmod, 1, 0).result()
        with (
            pytest.raises(OzoneError, match=f"scheduler at {address} was lost"),
            cluster.connect(scheduler=address) as client,
        ):
            waiting = client.submit(time.sleep, 0, resources={"never": 1})
            threading.Timer(0.2, running.sync, [running.scheduler.close]).start()
            for future in cluster.completed([waiting], "Waiting"):
                future.result()
