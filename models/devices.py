"""Whether torch can compute on this machine's GPU."""

import torch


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
