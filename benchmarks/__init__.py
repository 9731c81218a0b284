"""Measurements behind docs/evidence.md. A package, so that no installed one can shadow it."""
