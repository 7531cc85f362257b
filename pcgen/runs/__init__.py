"""Training runs: their configs, folders and checkpoints, and what is done with them afterwards."""
