"""The shipped configs, which are installed as `pcgen.experiments`."""
