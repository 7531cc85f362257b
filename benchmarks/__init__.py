"""Side-by-side timings, which `make bench` runs on a quiet machine. table.py says how to add one."""
