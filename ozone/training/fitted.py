"""A run's fitted models, held as the bytes of their files so that they travel to any worker."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ozone.errors import SettingsError
from ozone.model.rows import Model
from ozone.runtime.cluster import resolve_device
from ozone.training.plan import TAIL_MODEL, Fit, Plan


@dataclass(frozen=True, eq=False)
class FittedModels:
    """``networks`` names the files that make up each model, and ``covariates`` its inputs.

    ``parts`` are what each refit left out, such as ``"2019"`` or ``"dates-2-of-8"``.
    """

    networks: Mapping[str, tuple[str, ...]]
    covariates: Mapping[str, tuple[str, ...]]
    parts: tuple[str, ...]
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, plan: Plan, files: Mapping[Fit, bytes]) -> FittedModels:
        return cls(
            {name: tuple(fit.name for fit in fits) for name, fits in plan.models.items()},
            {name: plan.covariates[fits[0].network] for name, fits in plan.models.items()},
            tuple(map(str, plan.parts)),
            {fit.name: content for fit, content in files.items()},
        )

    @property
    def names(self) -> list[str]:
        """The models that a user can ask for."""
        return [name for name in self.networks if name != TAIL_MODEL]

    def open(self, name: str, without: str | None = None, device: str = "cpu") -> Model:
        """A model, or its refit without one part. It takes its own columns from any rows."""
        from ozone.model.networks import JoinedLevels
        from ozone.model.storage import loads

        if name not in self.networks:
            raise SettingsError(
                f"This run has no model {name!r}. Choose from: {', '.join(self.names)}."
            )
        stems = [stem + (f".without-{without}" if without else "") for stem in self.networks[name]]
        if not all(stem in self.files for stem in stems):
            raise SettingsError(f"This run has no refit of {name} without {without}.")
        networks = (loads(self.files[stem], f"The saved model {stem}") for stem in stems)
        parts = tuple(replace(network, device=resolve_device(device)) for network in networks)
        return JoinedLevels(parts, self.covariates[name])

    def refits(self, name: str) -> dict[str, Model]:
        """A model's refits, by the part of the record that each left out."""
        return {part: self.open(name, part) for part in self.parts}
