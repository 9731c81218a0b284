import torch

# Threads only slow networks this small, and tenfold when the cores are busy. This is not a fixture,
# so that it also holds for the doctests of `models`.
torch.set_num_threads(1)
