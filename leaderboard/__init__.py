"""Trains every model for the same time on ModelNet, and publishes the scores. `make results` runs it."""
