"""Choosing between the CPU and a GPU."""

import torch

from models.errors import ModelError


def resolve_device(name: str) -> torch.device:
    """The torch device called `name`. "auto" is the GPU if it works, and otherwise the CPU."""
    if name == "auto":
        name = "cpu" if gpu_problem() else "cuda"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise ModelError(f"Unknown device {name!r}: use 'auto', 'cpu' or 'cuda'.") from error
    problem = device.type == "cuda" and gpu_problem(device)
    if problem:
        raise ModelError(f"Device {name!r} was asked for, but {problem}. Use 'cpu'.")
    return device


def gpu_problem(device: str | torch.device = "cuda") -> str | None:
    """Why the GPU cannot be used, or None if it can.

    torch calls a GPU available even when it has no kernels for it, so one is tried.
    """
    if not torch.cuda.is_available():
        return "torch finds no GPU"
    try:
        ones = torch.ones(2, 2, device=device)
        (ones @ ones).sum().item()
    except Exception as error:  # Its class depends on the build of torch and on the driver.
        cause = str(error).strip().partition("\n")[0]
        return f"torch cannot use the GPU ({cause})"
    return None
