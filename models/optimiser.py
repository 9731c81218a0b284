"""AdamW and parameter averaging on a stack's flat tensor."""

from __future__ import annotations

import math

import torch

from models.specs import Schedule
from models.stack import Stack

MOMENTUM, SQUARE_MOMENTUM, EPSILON = 0.9, 0.999, 1e-8


class Optimiser:
    """The update of torch.optim.AdamW, whose overhead per call exceeds a small stack's step.

    Every operation is elementwise, so that members cannot affect each other.
    """

    def __init__(self, stack: Stack, schedule: Schedule) -> None:
        self.stack, self.schedule = stack, schedule
        self.gradient = stack.track_gradient()
        self.mean, self.square, self.average = (torch.zeros_like(stack.values) for _ in range(3))
        self.unaveraged = schedule.steps - round(schedule.average * schedule.steps)
        self.steps = 0

    def step(self) -> None:
        """Apply the gradient that the last backward pass left."""
        rate = self.schedule.rate(self.steps)
        self.steps += 1
        if self.schedule.weight_decay:
            self.stack.weights.mul_(1 - rate * self.schedule.weight_decay)
        self._adam(rate)
        if self.steps > self.unaveraged:
            self.average.lerp_(self.stack.values, 1 / (self.steps - self.unaveraged))

    def finish(self) -> None:
        """Replace the parameters by their average, if the schedule asks for one."""
        if self.steps > self.unaveraged:
            self.stack.values.copy_(self.average)

    def _adam(self, rate: float) -> None:
        self.mean.lerp_(self.gradient, 1 - MOMENTUM)
        self.square.lerp_(self.gradient.square_(), 1 - SQUARE_MOMENTUM)
        correction = math.sqrt(1 - SQUARE_MOMENTUM**self.steps)
        size = torch.sqrt(self.square, out=self.gradient).add_(EPSILON * correction)
        step = rate * correction / (1 - MOMENTUM**self.steps)
        self.stack.values.addcdiv_(self.mean, size, value=-step)
